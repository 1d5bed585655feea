/* shelf.c: the plainest source that keeps the promises in query.h. */
#include "support/shelf.h"

#include "query/value.h"
#include "support/check.h"

enum {
    MAX_PAGES = 10000
};

struct slice shelf_quoted(struct shelf *shelf, const char *text)
{
    size_t len = strlen(text);
    char *copy = arena_alloc(&shelf->arena, len + 1);
    for (size_t i = 0; i <= len; i++) {
        copy[i] = (char)(text[i] == '\'' ? '"' : text[i]);
    }
    return slice_of(copy, len);
}

struct json shelf_json(struct shelf *shelf, struct slice text)
{
    struct json value;
    assert_ok(json_parse(text, &shelf->arena, &value, &test_err));
    return value;
}

void shelf_add(struct shelf *shelf, const char *item)
{
    assert_true(shelf->count < SHELF_CAPACITY);
    shelf->texts[shelf->count] = shelf_quoted(shelf, item);
    shelf->items[shelf->count] = shelf_json(shelf, shelf->texts[shelf->count]);
    shelf->count++;
}

void shelf_free(struct shelf *shelf)
{
    leftovers_free(shelf->leftovers);
    arena_free(&shelf->arena);
    *shelf = (struct shelf){0};
}

static bool is_within(const struct json *value, const struct query_bound *bound, int inward)
{
    int order = value_compare(value, &bound->value) * inward;
    return !value_is_defined(&bound->value) ||
           (value->type == bound->value.type && (order > 0 || (order == 0 && bound->inclusive)));
}

static bool holds_along(const struct json *value, const struct condition *condition, size_t step)
{
    if (step < condition->path.count && condition->path.steps[step].ptr) {
        return holds_along(json_get(value, condition->path.steps[step]), condition, step + 1);
    }
    if (step < condition->path.count) {
        for (uint32_t i = 0; value->type == JSON_ARRAY && i < value->count; i++) {
            if (holds_along(&value->items[i], condition, step + 1)) {
                return true;
            }
        }
        return false;
    }
    if (condition->kind == CONDITION_PREFIX) {
        return value->type == JSON_STRING &&
               slice_starts_with(value->text, condition->low.value.text);
    }
    if (condition->kind == CONDITION_EQUAL) {
        return value_is_scalar(value) && value_compare(value, &condition->low.value) == 0;
    }
    return is_within(value, &condition->low, 1) && is_within(value, &condition->high, -1);
}

bool item_satisfies(const struct json *item, const struct condition *condition)
{
    if (condition->kind != CONDITION_ALL && condition->kind != CONDITION_ANY) {
        return holds_along(item, condition, 0);
    }
    bool decisive = condition->kind == CONDITION_ANY;
    for (size_t i = 0; i < condition->part_count; i++) {
        if (item_satisfies(item, &condition->parts[i]) == decisive) {
            return decisive;
        }
    }
    return !decisive;
}

static const struct json *follow(const struct json *value, struct query_path path)
{
    for (size_t i = 0; i < path.count; i++) {
        value = json_get(value, path.steps[i]);
    }
    return value;
}

/* An item's position is one byte, its number. */
static int compare_positions(const void *first, const void *second, void *context)
{
    const struct shelf *shelf = context;
    uint8_t a = *(const uint8_t *)first;
    uint8_t b = *(const uint8_t *)second;
    for (size_t i = 0; i < shelf->needs->order_count; i++) {
        const struct query_order *key = &shelf->needs->order[i];
        int order =
            value_compare(follow(&shelf->items[a], key->path), follow(&shelf->items[b], key->path));
        if (order != 0) {
            return key->descending ? -order : order;
        }
    }
    /* A query that claims not to mind the order gets another one for every other page. */
    return shelf->needs->takes_any_order && shelf->pages % 2 ? b - a : a - b;
}

static bool is_found(const struct shelf *shelf, size_t number)
{
    return shelf->texts[number].ptr &&
           (!shelf->has_index || item_satisfies(&shelf->items[number], &shelf->needs->condition));
}

static enum rc visit_items(void *context, struct slice from, UNUSED size_t expected,
                           source_visitor visit, void *visitor, struct err *err)
{
    struct shelf *shelf = context;
    if (from.len > 1 || (from.len == 1 && (uint8_t)from.ptr[0] >= shelf->count)) {
        return err_set(err, RC_INVALID, "no such position");
    }
    uint8_t positions[SHELF_CAPACITY];
    for (size_t i = 0; i < shelf->count; i++) {
        positions[i] = (uint8_t)i;
    }
    qsort_r(positions, shelf->count, 1, compare_positions, shelf);
    for (size_t i = 0; i < shelf->count; i++) {
        const uint8_t *position = &positions[i];
        if (!is_found(shelf, *position) ||
            (from.len > 0 && compare_positions(position, from.ptr, shelf) < 0)) {
            continue;
        }
        shelf->visited++;
        struct source_item item = {slice_of(position, 1), shelf->texts[*position],
                                   shelf->has_index};
        if (!visit(visitor, &item)) {
            break;
        }
    }
    return RC_OK;
}

static enum rc count_items(void *context, bool *counted, uint64_t *count, UNUSED struct err *err)
{
    const struct shelf *shelf = context;
    *counted = shelf->has_index;
    *count = 0;
    for (size_t i = 0; i < shelf->count; i++) {
        *count += is_found(shelf, i);
    }
    return RC_OK;
}

static bool should_pause(void *shelf)
{
    return ((struct shelf *)shelf)->pauses;
}

static bool must_stop(void *shelf)
{
    return ((struct shelf *)shelf)->stops;
}

enum rc shelf_compile(struct shelf *shelf, const char *sql, struct query **query)
{
    struct json parameters = UNDEFINED;
    if (shelf->parameters) {
        parameters = shelf_json(shelf, shelf_quoted(shelf, shelf->parameters));
    }
    shelf->visited = shelf->pages = 0;
    return query_compile(slice_from(sql), &parameters, &shelf->arena, query, &test_err);
}

enum rc shelf_page(struct shelf *shelf, struct query *query, struct slice *continuation,
                   struct buffer *rows)
{
    struct query_source source = {visit_items, count_items, shelf};
    struct query_page page = {
        .continuation = *continuation,
        .max_rows = shelf->max_rows ? shelf->max_rows : SIZE_MAX,
        .max_bytes = shelf->max_bytes ? shelf->max_bytes : SIZE_MAX,
        .now_ms = shelf->now_ms,
        .should_pause = should_pause,
        .must_stop = must_stop,
        .clock = shelf,
        .leftovers = shelf->leftovers,
        .question = shelf->question,
        .rows = rows,
    };
    shelf->needs = query_needs(query);
    size_t start = rows->len;
    enum rc rc = query_run_page(query, &source, &page, &test_err);
    assert_true(++shelf->pages < MAX_PAGES);
    assert_true(page.row_count <= page.max_rows);
    assert_true(page.row_count <= 1 || rows->len - start <= page.max_bytes);
    *continuation = arena_copy(&shelf->arena, buffer_slice(&page.next));
    buffer_free(&page.next);
    return rc;
}

enum rc shelf_query(struct shelf *shelf, const char *sql, struct slice *rows)
{
    struct query *query = NULL;
    TRY(shelf_compile(shelf, sql, &query));
    struct buffer all = {0};
    buffer_byte(&all, '[');
    struct slice continuation = SLICE_NONE;
    enum rc rc = RC_OK;
    do {
        rc = shelf_page(shelf, query, &continuation, &all);
    } while (rc == RC_OK && continuation.len > 0);
    buffer_byte(&all, ']');
    *rows = arena_copy(&shelf->arena, buffer_slice(&all));
    buffer_free(&all);
    return rc;
}

void shelf_expect(struct shelf *shelf, const char *sql, const char *rows)
{
    struct slice found = SLICE_NONE;
    if (shelf_query(shelf, sql, &found) != RC_OK) {
        fail_msg("%s: %s", sql, test_err.text);
    }
    if (!slice_equal(found, shelf_quoted(shelf, rows))) {
        fail_msg("%s gave %.*s, not %s", sql, SLICE_ARG(found), rows);
    }
}
