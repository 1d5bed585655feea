/* plan.c: tells an SDK how to run a query on each key range and merge the results.
 * The rewritten query is put together from pieces of the original text. */
#include "query/compiled.h"

#include "query/aggregate.h"
#include "query/function.h"

static const char *const MERGE_NAMES[] = {
    [AGGREGATE_COUNT] = "Count", [AGGREGATE_COUNT_IF] = "Count", /* They add up alike, and every SDK
                                                                    knows this one. */
    [AGGREGATE_SUM] = "Sum",     [AGGREGATE_AVERAGE] = "Average", [AGGREGATE_MIN] = "Min",
    [AGGREGATE_MAX] = "Max",     [AGGREGATE_LIST] = "MakeList",   [AGGREGATE_SET] = "MakeSet",
};

/* What the client has to do. Whatever it can leave to the server is absent. */
struct plan {
    const char *distinct;
    struct json top;
    struct json offset;
    struct json limit;
    const struct expr *sort_keys;
    const struct expr *group_keys;
    const struct expr *grouped_columns;
    const struct expr *value_aggregate;
    bool selects_value;
    struct buffer rewritten;
};

static struct slice text_of(const struct query *query, const struct expr *expr)
{
    return span_text(query->text, expr->span);
}

/* Writes the form, with the expression's text in place of each "#". */
static void write_form(struct buffer *out, const struct query *query, const char *form,
                       const struct expr *expr)
{
    for (; *form != '\0'; form++) {
        buffer_append(out, *form == '#' ? text_of(query, expr) : slice_of(form, 1));
    }
}

static void write_list(struct buffer *out, const struct query *query, const char *form,
                       const struct expr *list)
{
    for (const struct expr *expr = list->first; expr; expr = expr->next) {
        write_form(out, query, form, expr);
        buffer_text(out, expr->next ? ", " : "");
    }
}

/* One range's share of an aggregate. */
static void write_partial(struct buffer *out, const struct query *query, const struct expr *call)
{
    switch (call->function->variant) {
    case AGGREGATE_AVERAGE:
        write_form(out, query, "{\"item\": {\"sum\": SUM(#), \"count\": COUNT(#)}}", call->first);
        break;
    case AGGREGATE_MIN:
        write_form(out, query,
                   "{\"item\": MIN(#), \"item2\": {\"min\": MIN(#), \"count\": COUNT(#)}}",
                   call->first);
        break;
    case AGGREGATE_MAX:
        write_form(out, query,
                   "{\"item\": MAX(#), \"item2\": {\"max\": MAX(#), \"count\": COUNT(#)}}",
                   call->first);
        break;
    default:
        write_form(out, query, "{\"item\": #}", call);
    }
}

static void write_payload(struct buffer *out, const struct query *query)
{
    const struct select *select = query->select;
    const struct expr *value = select->value;
    if (select->selection == SELECTION_STAR) {
        buffer_append(out, select->sources->alias);
    } else if (value->kind == EXPR_AGGREGATE) {
        buffer_text(out, "[");
        write_partial(out, query, value);
        buffer_text(out, "]");
    } else if (select->selection == SELECTION_VALUE) {
        write_form(out, query, "#", value);
    } else {
        buffer_text(out, "{");
        for (const struct expr *column = value->first; column; column = column->next) {
            json_write_string(out, column->label);
            buffer_text(out, ": ");
            if (column->kind == EXPR_AGGREGATE) {
                write_partial(out, query, column);
            } else {
                write_form(out, query, "#", column);
            }
            buffer_text(out, column->next ? ", " : "}");
        }
    }
}

static void write_from_where(struct buffer *out, const struct query *query)
{
    buffer_text(out, " FROM ");
    buffer_append(out, span_text(query->text, query->select->from));
    if (query->select->filter) {
        write_form(out, query, " WHERE (#)", query->select->filter);
    }
}

static void rewrite_grouped(struct buffer *out, const struct query *query)
{
    const struct select *select = query->select;
    buffer_text(out, "SELECT ");
    if (select->group_keys) {
        buffer_text(out, "[");
        write_list(out, query, "{\"item\": #}", select->group_keys);
        buffer_text(out, "] AS groupByItems, ");
    }
    bool is_bare = select->selection == SELECTION_VALUE && !select->group_keys;
    buffer_text(out, is_bare ? "VALUE " : "");
    /* The JavaScript SDK would take a range without values for the least of all. */
    if (is_bare && select->value->function->variant == AGGREGATE_MIN) {
        write_form(out, query, "COUNT(#) = 0 ? undefined : ", select->value->first);
    }
    write_payload(out, query);
    buffer_text(out, is_bare ? "" : " AS payload");
    write_from_where(out, query);
    if (select->group_keys) {
        buffer_text(out, " GROUP BY ");
        write_list(out, query, "#", select->group_keys);
    }
}

static uint64_t window_end(const struct query *query)
{
    return min_u64(query->offset + query->limit, UINT32_MAX);
}

static void write_window(struct buffer *out, const struct query *query)
{
    buffer_text(out, " OFFSET 0 LIMIT ");
    buffer_decimal(out, window_end(query));
}

static void rewrite_sorted(struct buffer *out, const struct query *query)
{
    const struct select *select = query->select;
    const struct source *source = select->sources;
    buffer_text(out, "SELECT ");
    /* With DISTINCT, only the client can tell how many rows it needs. */
    if (select->top && !select->distinct) {
        write_form(out, query, "TOP # ", select->top);
    }
    bool names_item = source->expr->kind == EXPR_ITEM && !source->iterates;
    buffer_append(out, names_item ? source->alias : SLICE("$item"));
    buffer_text(out, "._rid, [");
    write_list(out, query, "{\"item\": #}", select->sort_keys);
    buffer_text(out, "] AS orderByItems, ");
    write_payload(out, query);
    buffer_text(out, " AS payload");
    write_from_where(out, query);
    buffer_text(out, select->filter ? " AND " : " WHERE ");
    buffer_text(out, "({documentdb-formattableorderbyquery-filter})");
    if (!select_is_always_defined(select)) {
        write_form(out, query, " AND IS_DEFINED(#)", select->value);
    }
    buffer_text(out, " ORDER BY ");
    for (const struct expr *key = select->sort_keys->first; key; key = key->next) {
        write_form(out, query, key->descending ? "# DESC" : "#", key);
        buffer_text(out, key->next ? ", " : "");
    }
    if (select->limit && !select->distinct) {
        write_window(out, query);
    }
}

static void rewrite_window(struct buffer *out, const struct query *query)
{
    const struct select *select = query->select;
    buffer_text(out, select->distinct ? "SELECT DISTINCT " : "SELECT ");
    if (select->selection == SELECTION_STAR) {
        buffer_text(out, "*");
    } else {
        buffer_text(out, "VALUE ");
        write_payload(out, query);
    }
    write_from_where(out, query);
    write_window(out, query);
}

static enum rc check_mergeable(const struct query *query, struct err *err)
{
    const struct select *select = query->select;
    for (const struct select *inner = select_feeder(select); inner; inner = select_feeder(inner)) {
        if (select_gathers(inner)) {
            return err_set(err, RC_INVALID,
                           "a client cannot merge key ranges for a subquery that has DISTINCT, "
                           "GROUP BY or aggregates; give the query a partition key");
        }
    }
    uint32_t bare = select->value->kind == EXPR_AGGREGATE;
    for (const struct expr *column = select->value->first;
         column && select->selection == SELECTION_COLUMNS; column = column->next) {
        bare += column->kind == EXPR_AGGREGATE;
    }
    if (bare != select->aggregate_count) {
        return err_set(err, RC_INVALID,
                       "Compositions of aggregates and other expressions are not allowed when a "
                       "client merges key ranges; select each aggregate by itself");
    }
    return RC_OK;
}

static void plan_merge(struct plan *plan, const struct query *query)
{
    const struct select *select = query->select;
    if (select->distinct) {
        plan->distinct = query->repeats_are_adjacent ? "Ordered" : "Unordered";
    }
    if (select->top) {
        plan->top = value_number((double)query->limit);
    } else if (select->limit) {
        plan->offset = value_number((double)query->offset);
        plan->limit = value_number((double)query->limit);
    }
    plan->selects_value = select->selection == SELECTION_VALUE;
    if (select_is_grouped(select)) {
        plan->group_keys = select->group_keys;
        plan->grouped_columns = select->selection == SELECTION_COLUMNS ? select->value : NULL;
        plan->value_aggregate = select->value->kind == EXPR_AGGREGATE ? select->value : NULL;
        plan->selects_value = !plan->grouped_columns;
        rewrite_grouped(&plan->rewritten, query);
    } else if (select->sort_keys) {
        plan->sort_keys = select->sort_keys;
        rewrite_sorted(&plan->rewritten, query);
    } else if (select->limit) {
        rewrite_window(&plan->rewritten, query);
    }
}

static void write_count(struct buffer *out, const char *name, struct json count)
{
    json_write_name(out, name);
    json_write(out, &count);
}

static struct slice direction_of(const struct query *query, const struct expr *key)
{
    (void)query;
    return key->descending ? SLICE("Descending") : SLICE("Ascending");
}

static struct slice label_of(const struct query *query, const struct expr *column)
{
    (void)query;
    return column->label;
}

static void write_strings(struct buffer *out, const char *name, const struct query *query,
                          const struct expr *list,
                          struct slice (*describe)(const struct query *, const struct expr *))
{
    json_write_name(out, name);
    buffer_byte(out, '[');
    for (const struct expr *expr = list ? list->first : NULL; expr; expr = expr->next) {
        json_write_separator(out);
        json_write_string(out, describe(query, expr));
    }
    buffer_byte(out, ']');
}

static void write_merge_name(struct buffer *out, const struct expr *expr)
{
    if (expr->kind == EXPR_AGGREGATE) {
        json_write_string(out, slice_from(MERGE_NAMES[expr->function->variant]));
    } else {
        buffer_text(out, "null");
    }
}

static void write_aggregates(struct buffer *out, const struct plan *plan)
{
    json_write_name(out, "aggregates");
    buffer_byte(out, '[');
    if (plan->value_aggregate) {
        write_merge_name(out, plan->value_aggregate);
    }
    buffer_byte(out, ']');
    json_write_name(out, "groupByAliasToAggregateType");
    buffer_byte(out, '{');
    const struct expr *columns = plan->grouped_columns;
    for (const struct expr *column = columns ? columns->first : NULL; column;
         column = column->next) {
        json_write_separator(out);
        json_write_string(out, column->label);
        buffer_byte(out, ':');
        write_merge_name(out, column);
    }
    buffer_byte(out, '}');
}

enum rc query_write_plan(struct buffer *out, const struct query *query, bool pass_through,
                         struct err *err)
{
    struct plan plan = {.distinct = "None"};
    if (!pass_through && query->select->reads_items) {
        TRY(check_mergeable(query, err));
        plan_merge(&plan, query);
    } else if (!pass_through) {
        /* Every range gives the same answer, and without sources that is at most one row. */
        if (query->select->sources) {
            return err_unsupported(err, "merging key ranges for a FROM that reads no container");
        }
        plan.top = value_number(1);
    }
    buffer_byte(out, '{');
    json_write_name(out, "distinctType");
    json_write_string(out, slice_from(plan.distinct));
    write_count(out, "top", plan.top);
    write_count(out, "offset", plan.offset);
    write_count(out, "limit", plan.limit);
    write_strings(out, "orderBy", query, plan.sort_keys, direction_of);
    write_strings(out, "orderByExpressions", query, plan.sort_keys, text_of);
    write_strings(out, "groupByExpressions", query, plan.group_keys, text_of);
    write_strings(out, "groupByAliases", query, plan.grouped_columns, label_of);
    write_aggregates(out, &plan);
    json_write_name(out, "rewrittenQuery");
    json_write_string(out, buffer_slice(&plan.rewritten));
    buffer_printf(out, ",\"hasSelectValue\":%s,\"hasNonStreamingOrderBy\":false}",
                  plan.selects_value ? "true" : "false");
    buffer_free(&plan.rewritten);
    return RC_OK;
}
