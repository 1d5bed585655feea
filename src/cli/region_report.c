#include "cli/region_report.h"

#include "cli/rows.h"

static const double MS_PER_SECOND = 1000;
static const double PERCENT = 100;

/* Appends the separator that the next phrase of a list needs, and returns the cell. */
static struct buffer *next_phrase(struct buffer *cell)
{
    buffer_text(cell, cell->len > 0 ? ", " : "");
    return cell;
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
    } else if (lag->type == JSON_NUMBER && lag->number < MS_PER_SECOND) {
        buffer_printf(cell, "%.0f ms", lag->number);
    } else if (lag->type == JSON_NUMBER) {
        buffer_printf(cell, "%.1f s", lag->number / MS_PER_SECOND);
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

static const struct column {
    const char *heading;
    void (*describe)(struct buffer *cell, const struct json *region);
} columns[] = {
    {"region", describe_name},   {"state", describe_state},
    {"lag", describe_lag},       {"cut off from", describe_broken_links},
    {"drills", describe_drills}, {"endpoint", describe_endpoint},
};

static struct json row_for(const struct json *region, struct arena *arena)
{
    struct json row = {.type = JSON_OBJECT, .count = COUNT_OF(columns)};
    row.members = arena_alloc(arena, row.count * sizeof *row.members);
    struct buffer cell = {0};
    for (uint32_t i = 0; i < row.count; i++) {
        cell.len = 0;
        columns[i].describe(&cell, region);
        struct json text = {.type = JSON_STRING, .text = arena_copy(arena, buffer_slice(&cell))};
        row.members[i] = (struct json_member){slice_from(columns[i].heading), text};
    }
    buffer_free(&cell);
    return row;
}

enum rc region_report(const struct json *regions, bool as_json, struct err *err)
{
    if (as_json) {
        return rows_print(regions, true, err);
    }
    struct arena arena = {0};
    struct json rows = {.type = JSON_ARRAY, .count = regions->count};
    rows.items = arena_alloc(&arena, rows.count * sizeof *rows.items);
    for (uint32_t i = 0; i < rows.count; i++) {
        rows.items[i] = row_for(&regions->items[i], &arena);
    }
    enum rc rc = rows_print(&rows, false, err);
    arena_free(&arena);
    return rc;
}
