/* compile.c: from a query's text to what it needs and how it will run. */
#include "query/compiled.h"

#include "query/aggregate.h"
#include "query/function.h"

static const size_t MAX_QUERY_SIZE = 512 * KIB;

static uint64_t row_count_of(struct compilation *compilation, const struct expr *count)
{
    int64_t value = 0;
    if (!value_to_integer(&count->value, &value) || value < 0 || value > UINT32_MAX) {
        compile_error(compilation, count->span, "SC2062",
                      "The count of TOP, OFFSET or LIMIT must be an integer from 0 to %u.",
                      UINT32_MAX);
    }
    return (uint64_t)value;
}

static void find_window(struct compilation *compilation, struct query *query)
{
    const struct select *select = query->select;
    if (select->top && select->offset) {
        compile_error(compilation, select->top->span, "SC2061",
                      "TOP cannot be used in the same query as OFFSET LIMIT.");
    }
    const struct expr *limit = select->top ? select->top : select->limit;
    query->limit = limit ? row_count_of(compilation, limit) : NO_LIMIT;
    query->offset = select->offset ? row_count_of(compilation, select->offset) : 0;
}

static bool lists_values(const struct select *select)
{
    for (const struct expr *call = select->aggregates; call; call = call->next_aggregate) {
        if (call->function->variant == AGGREGATE_LIST || call->function->variant == AGGREGATE_SET) {
            return true;
        }
    }
    return false;
}

static void find_gatherer(struct query *query)
{
    bool keeps_order = false;
    for (const struct select *select = query->select; select && select->reads_items;
         select = select_feeder(select)) {
        if (!query->gatherer && select_gathers(select)) {
            query->gatherer = select;
        }
        keeps_order |= lists_values(select);
    }
    query->needs.takes_any_order = query->gatherer && !keeps_order;
}

/* The expression of the only value in a row. */
static const struct expr *only_column(const struct select *select)
{
    const struct expr *value = select->value;
    return select->selection == SELECTION_COLUMNS && value->count == 1 ? value->first : value;
}

static void find_order(struct compilation *compilation, struct query *query)
{
    const struct select *select = query->select;
    const struct expr *keys = select->sort_keys;
    if (select->group_keys) {
        compile_error(compilation, keys->span, "SC2103",
                      "ORDER BY is not supported with GROUP BY.");
    } else if (query->gatherer && query->gatherer != select) {
        compile_error(compilation, keys->span, "SC2206",
                      "ORDER BY is not supported over a subquery that groups or has DISTINCT.");
    }
    struct query_order *order = arena_zeroed(compilation->arena, keys->count * sizeof *order);
    size_t count = 0;
    for (const struct expr *key = keys->first; key; key = key->next, count++) {
        order[count].descending = key->descending;
        struct query_path *path = &order[count].path;
        if (!path_of_expr(key, compilation->arena, path) || path->count == 0 ||
            path_has_array_step(*path)) {
            compile_error(compilation, key->span, "SC2206",
                          "Unsupported ORDER BY clause. ORDER BY item expression could not be "
                          "mapped to a document path.");
        }
    }
    /* One row of aggregates has no order, unless it lists the values. */
    if (!query->needs.takes_any_order) {
        query->needs.order = order;
        query->needs.order_count = count;
    }
    query->repeats_are_adjacent =
        select->distinct && count == 1 && expr_same(query->text, only_column(select), keys->first);
}

static bool only_counts(const struct select *select)
{
    for (const struct expr *call = select->aggregates; call; call = call->next_aggregate) {
        const struct expr *counted = call->first;
        bool is_always_defined = counted->kind == EXPR_ALIAS || value_is_defined(&counted->value);
        if (call->function->variant != AGGREGATE_COUNT || !is_always_defined) {
            return false;
        }
    }
    return select->aggregates && !select->group_keys;
}

static void find_extremes(struct query *query, struct arena *arena)
{
    const struct select *select = query->select;
    if (select->filter || select->group_keys) {
        return;
    }
    struct query_path *paths = arena_alloc(arena, select->aggregate_count * sizeof *paths);
    struct query_path *path = paths;
    for (const struct expr *call = select->aggregates; call; call = call->next_aggregate, path++) {
        unsigned kind = call->function->variant;
        if ((kind != AGGREGATE_MIN && kind != AGGREGATE_MAX) ||
            !path_of_expr(call->first, arena, path) || path_has_array_step(*path)) {
            return;
        }
    }
    query->needs.extremes = paths;
    query->needs.extreme_count = select->aggregate_count;
}

static void find_condition(struct query *query, struct arena *arena)
{
    const struct select *select = query->select;
    const struct source *source = select->sources;
    query->needs.reads_items = select->reads_items;
    if (!select->reads_items) {
        return;
    }
    bool exact = false;
    query->needs.condition = condition_of_select(select, arena, &exact);
    bool reads_bare_items = source->expr->kind == EXPR_ITEM && !source->iterates && !source->next;
    query->filter_is_condition = reads_bare_items && exact;
    query->needs.condition_is_exact =
        query->filter_is_condition &&
        (select_is_grouped(select) || select_is_always_defined(select));
    query->needs.returns_items =
        reads_bare_items && select->value->kind == EXPR_ALIAS && !select->distinct;
    query->only_counts = reads_bare_items && only_counts(select);
    if (reads_bare_items) {
        find_extremes(query, arena);
    }
}

static enum rc compile(struct slice text, bool is_filter, const struct json *parameters,
                       struct arena *arena, struct query **out, struct err *err)
{
    if (text.len > MAX_QUERY_SIZE) {
        return err_set(err, RC_INVALID, "the query's text is %zu bytes, and the limit is %zu KB",
                       text.len, MAX_QUERY_SIZE / KIB);
    }
    if (!slice_is_utf8(text)) {
        return err_set(err, RC_INVALID, "the query's text is not valid UTF-8");
    }
    struct compilation compilation = {.text = arena_copy(arena, text), .arena = arena, .err = err};
    TRY(syntax_parse(&compilation, is_filter));
    TRY(syntax_resolve(&compilation, parameters));

    struct query *query = ARENA_NEW(arena, struct query);
    query->text = compilation.text;
    query->select = compilation.select;
    query->slot_count = compilation.slot_count;
    find_window(&compilation, query);
    find_gatherer(query);
    if (query->select->sort_keys) {
        find_order(&compilation, query);
    }
    TRY(compilation.rc);
    find_condition(query, arena);
    query_find_members(query, arena);
    *out = query;
    return RC_OK;
}

enum rc query_compile(struct slice text, const struct json *parameters, struct arena *arena,
                      struct query **out, struct err *err)
{
    return compile(text, false, parameters, arena, out, err);
}

enum rc query_compile_filter(struct slice text, struct arena *arena, struct query **out,
                             struct err *err)
{
    return compile(text, true, NULL, arena, out, err);
}

const struct query_needs *query_needs(const struct query *query)
{
    return &query->needs;
}
