#include "cli/region_report.h"

#include "cli/rows.h"

#include <stdio.h>

static const double MS_PER_SECOND = 1000;
static const double PERCENT = 100;

/* Appends the separator that the next phrase of a list needs, and returns the cell. */
static struct buffer *next_phrase(struct buffer *cell)
{
    buffer_text(cell, cell->len > 0 ? ", " : "");
    return cell;
}

static void write_lag_time(struct buffer *out, double ms)
{
    if (ms < MS_PER_SECOND) {
        buffer_printf(out, "%.0f ms", ms);
    } else {
        buffer_printf(out, "%.1f s", ms / MS_PER_SECOND);
    }
}

static void describe_name(struct buffer *cell, const struct json *region)
{
    buffer_append(cell, json_get_string(region, "region"));
}

static void describe_state(struct buffer *cell, const struct json *region)
{
    buffer_append(cell, json_get_string(region, "state"));
    if (json_get_boolean(region, "hub")) {
        buffer_text(next_phrase(cell), "hub");
    }
    if (json_get_boolean(region, "here")) {
        buffer_text(next_phrase(cell), "here");
    }
}

static void describe_lag(struct buffer *cell, const struct json *region)
{
    const struct json *lag = json_get(region, SLICE("lagMs"));
    if (slice_is(json_get_string(region, "state"), "removed")) {
        return;
    }
    if (!json_get_boolean(region, "reachable")) {
        buffer_text(cell, "unreachable");
    } else if (lag->type == JSON_NUMBER) {
        write_lag_time(cell, lag->number);
    }
}

static void describe_broken_links(struct buffer *cell, const struct json *region)
{
    const struct json *links = json_get(region, SLICE("links"));
    for (uint32_t i = 0; links->type == JSON_ARRAY && i < links->count; i++) {
        if (!json_get_boolean(&links->items[i], "connected")) {
            buffer_append(next_phrase(cell), json_get_string(&links->items[i], "from"));
        }
    }
}

static void describe_fault(struct buffer *cell, const struct json *fault)
{
    struct slice kind = json_get_string(fault, "kind");
    if (slice_is(kind, "latency")) {
        buffer_printf(cell, "%.0f ms ", json_get_number(fault, "latencyMs"));
    }
    buffer_printf(cell, "%.*s on %g%% for %.0f s", SLICE_ARG(kind),
                  json_get_number(fault, "rate") * PERCENT, json_get_number(fault, "secondsLeft"));
}

static void describe_drills(struct buffer *cell, const struct json *region)
{
    if (json_get_boolean(region, "failed")) {
        buffer_text(next_phrase(cell), "failed");
    } else if (json_get_boolean(region, "isolated")) {
        buffer_text(next_phrase(cell), "isolated");
    }
    if (json_get_number(region, "delayMs") > 0) {
        buffer_printf(next_phrase(cell), "delay %.0f ms", json_get_number(region, "delayMs"));
    }
    const struct json *fault = json_get(region, SLICE("fault"));
    if (fault->type == JSON_OBJECT) {
        describe_fault(next_phrase(cell), fault);
    }
}

static void describe_endpoint(struct buffer *cell, const struct json *region)
{
    buffer_append(cell, json_get_string(region, "endpoint"));
}

static void describe_namespace(struct buffer *cell, const struct json *side)
{
    buffer_append(cell, json_get_string(side, "namespace"));
}

static void describe_role(struct buffer *cell, const struct json *side)
{
    buffer_append(cell, json_get_string(side, "role"));
    if (json_get_boolean(side, "definitionsOnly")) {
        buffer_text(next_phrase(cell), "definitions only");
    }
}

static void describe_partner(struct buffer *cell, const struct json *side)
{
    struct slice partner = json_get_string(side, "partner");
    buffer_append(cell, partner.len > 0 ? partner : SLICE("removed"));
    if (!json_get_boolean(side, "connected")) {
        buffer_text(next_phrase(cell), "out of touch");
    } else if (json_get_boolean(side, "copying")) {
        buffer_text(next_phrase(cell), "copying");
    }
}

void pairing_describe_lag(struct buffer *out, const struct json *side)
{
    write_lag_time(out, json_get_number(side, "lagMs"));
    buffer_printf(out, ", %.0f messages, %.0f events", json_get_number(side, "lagMessages"),
                  json_get_number(side, "lagEvents"));
}

/* A zeroed one ends a list. */
struct column {
    const char *heading;
    void (*describe)(struct buffer *cell, const struct json *subject);
};

static const struct column REGION_COLUMNS[] = {
    {"region", describe_name},
    {"state", describe_state},
    {"lag", describe_lag},
    {"cut off from", describe_broken_links},
    {"drills", describe_drills},
    {"endpoint", describe_endpoint},
    {0},
};

static const struct column PAIRING_COLUMNS[] = {
    {"namespace", describe_namespace}, {"region", describe_name},     {"role", describe_role},
    {"partner", describe_partner},     {"lag", pairing_describe_lag}, {0},
};

static struct json row_for(const struct json *subject, const struct column *columns,
                           struct arena *arena)
{
    struct json row = {.type = JSON_OBJECT};
    while (columns[row.count].heading) {
        row.count++;
    }
    row.members = arena_alloc(arena, row.count * sizeof *row.members);
    struct buffer cell = {0};
    for (uint32_t i = 0; i < row.count; i++) {
        cell.len = 0;
        columns[i].describe(&cell, subject);
        struct json text = {.type = JSON_STRING, .text = arena_copy(arena, buffer_slice(&cell))};
        row.members[i] = (struct json_member){slice_from(columns[i].heading), text};
    }
    buffer_free(&cell);
    return row;
}

static enum rc print(const struct json *subjects, const struct column *columns, bool as_json,
                     struct err *err)
{
    if (as_json) {
        return rows_print(subjects, true, err);
    }
    struct arena arena = {0};
    struct json rows = {.type = JSON_ARRAY, .count = subjects->count};
    rows.items = arena_alloc(&arena, rows.count * sizeof *rows.items);
    for (uint32_t i = 0; i < rows.count; i++) {
        rows.items[i] = row_for(&subjects->items[i], columns, &arena);
    }
    enum rc rc = rows_print(&rows, false, err);
    arena_free(&arena);
    return rc;
}

static struct json side_in(const struct json *region, const struct json *pairing,
                           struct arena *arena)
{
    static const char *const inherited[] = {"region", "here"};
    struct json side = {.type = JSON_OBJECT};
    side.members =
        arena_alloc(arena, (COUNT_OF(inherited) + pairing->count) * sizeof *side.members);
    for (size_t i = 0; i < COUNT_OF(inherited); i++) {
        struct slice name = slice_from(inherited[i]);
        side.members[side.count++] = (struct json_member){name, *json_get(region, name)};
    }
    for (uint32_t i = 0; pairing->type == JSON_OBJECT && i < pairing->count; i++) {
        side.members[side.count++] = pairing->members[i];
    }
    return side;
}

struct json pairing_sides(const struct json *regions, struct arena *arena)
{
    struct buffer sides = {0};
    for (uint32_t i = 0; i < regions->count; i++) {
        const struct json *pairings = json_get(&regions->items[i], SLICE("pairings"));
        for (uint32_t j = 0; pairings->type == JSON_ARRAY && j < pairings->count; j++) {
            struct json side = side_in(&regions->items[i], &pairings->items[j], arena);
            buffer_append(&sides, slice_of(&side, sizeof side));
        }
    }
    struct json all = {.type = JSON_ARRAY, .count = (uint32_t)(sides.len / sizeof all)};
    all.items = (void *)arena_copy(arena, buffer_slice(&sides)).ptr;
    buffer_free(&sides);
    return all;
}

enum rc pairing_report(const struct json *sides, bool as_json, struct err *err)
{
    return print(sides, PAIRING_COLUMNS, as_json, err);
}

enum rc region_report(const struct json *regions, bool as_json, struct err *err)
{
    TRY(print(regions, REGION_COLUMNS, as_json, err));
    struct arena arena = {0};
    struct json sides = pairing_sides(regions, &arena);
    enum rc rc = RC_OK;
    if (!as_json && sides.count > 0) {
        putchar('\n');
        rc = pairing_report(&sides, false, err);
    }
    arena_free(&arena);
    return rc;
}
