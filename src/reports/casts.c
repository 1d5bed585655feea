#include "reports/casts.h"

#include "reports/view.h"

enum {
    MAX_PLAN_DEPTH = 800
};

struct search {
    struct arena *arena;
    struct miscast *out;
};

typedef bool (*node_test)(const struct json *node);

/* The first part of the plan that passes; NULL if none does. */
static const struct json *find_node(const struct json *node, node_test passes)
{
    if (!node || passes(node)) {
        return node;
    }
    const struct json *found = NULL;
    bool has_parts = node->type == JSON_ARRAY || node->type == JSON_OBJECT;
    for (uint32_t i = 0; has_parts && i < node->count && !found; i++) {
        found =
            find_node(node->type == JSON_ARRAY ? &node->items[i] : &node->members[i].value, passes);
    }
    return found;
}

/* A struct's type lists its members as pairs of a name and a type. */
static bool lists_mixed_members(const struct json *node)
{
    if (node->type != JSON_ARRAY || node->count != MIXED_MEMBER_COUNT) {
        return false;
    }
    for (uint32_t i = 0; i < node->count; i++) {
        if (!slice_is(json_get_string(&node->items[i], "first"), view_mixed_member(i))) {
            return false;
        }
    }
    return true;
}

static bool holds_mixed(const struct json *expression)
{
    return find_node(json_get(expression, SLICE("return_type")), lists_mixed_members) != NULL;
}

static bool is_mistaken_cast(const struct json *node)
{
    return slice_is(json_get_string(node, "expression_class"), "BOUND_CAST") &&
           holds_mixed(json_get(node, SLICE("child"))) && !holds_mixed(node);
}

static enum rc search_plan(void *context, struct slice text, struct err *err)
{
    const struct search *search = context;
    struct json plan;
    struct buffer valid = {0};
    engine_append_json(&valid, text);
    enum rc rc =
        json_parse_wrapped(buffer_slice(&valid), MAX_PLAN_DEPTH, search->arena, &plan, err);
    buffer_free(&valid);
    if (rc != RC_OK) {
        return err_set(err, RC_TOO_BIG, "the query is nested too deeply to check its casts");
    }
    const struct json *cast = find_node(&plan, is_mistaken_cast);
    if (cast) {
        *search->out =
            (struct miscast){true, json_get_string(json_get(cast, SLICE("child")), "alias")};
    }
    return RC_OK;
}

enum rc casts_find_mistaken(struct engine *engine, struct slice query, struct arena *arena,
                            struct miscast *out, struct err *err)
{
    *out = (struct miscast){0};
    struct buffer sql = {0};
    buffer_text(&sql, "SELECT json_serialize_plan(");
    sql_string(&sql, query);
    buffer_text(&sql, ", optimize := false, skip_null := true, skip_empty := true)");
    buffer_byte(&sql, '\0');
    enum rc rc = engine_read(engine, sql.data, search_plan, &(struct search){arena, out}, err);
    buffer_free(&sql);
    return rc;
}
