/* members.c: finds which of an item's members a query looks at, so that only those are parsed. */
#include "query/compiled.h"

enum {
    MAX_LISTED_MEMBERS = 16 /* Each is compared with each of an item's. */
};

struct finder {
    const struct expr *passed_on; /* An item that goes into the result as its text; or NULL. */
    struct slice *names;
    size_t count;
    bool needs_all;
};

static bool is_bare_item(const struct source *source)
{
    return source->expr->kind == EXPR_ITEM && !source->iterates;
}

static bool is_item(const struct expr *expr)
{
    return expr->kind == EXPR_ITEM || (expr->kind == EXPR_ALIAS && is_bare_item(expr->source));
}

static void add_name(struct finder *finder, struct slice name)
{
    for (size_t i = 0; i < finder->count; i++) {
        if (slice_equal(finder->names[i], name)) {
            return;
        }
    }
    if (finder->count == MAX_LISTED_MEMBERS) {
        finder->needs_all = true;
    } else {
        finder->names[finder->count++] = name;
    }
}

static void search_select(struct finder *finder, const struct select *select);

static void search(struct finder *finder, const struct expr *expr)
{
    if (!expr || expr == finder->passed_on) {
        return;
    }
    if (expr->kind == EXPR_MEMBER && is_item(expr->first)) {
        add_name(finder, expr->name);
        return;
    }
    finder->needs_all |= is_item(expr);
    if (expr->select) {
        search_select(finder, expr->select);
    }
    for (const struct expr *operand = expr->first; operand; operand = operand->next) {
        search(finder, operand);
    }
}

static void search_select(struct finder *finder, const struct select *select)
{
    for (const struct source *source = select->sources; source; source = source->next) {
        if (!is_bare_item(source)) {
            search(finder, source->expr);
        }
    }
    search(finder, select->filter);
    search(finder, select->group_keys);
    search(finder, select->sort_keys);
    search(finder, select->value);
}

void query_find_members(struct query *query, struct arena *arena)
{
    struct finder finder = {
        .passed_on = query->needs.returns_items ? query->select->value : NULL,
        .names = arena_alloc(arena, MAX_LISTED_MEMBERS * sizeof(struct slice)),
    };
    search_select(&finder, query->select);
    query->needs.parses_whole_items = finder.needs_all;
    query->needs.members = (struct json_names){finder.names, finder.count};
}

enum rc query_parse_item(const struct query_needs *needs, struct slice text, struct arena *arena,
                         struct json *out, struct err *err)
{
    return needs->parses_whole_items ? json_parse(text, arena, out, err)
                                     : json_parse_members(text, needs->members, arena, out, err);
}
