#include "documents/index/policy.h"

enum {
    MAX_RULES = 1500,
    MAX_COMPOSITES = 100
};

#define ETAG_PATTERN "/\"_etag\"/?"

static enum rc get_array(const struct json *object, const char *name, size_t max_count,
                         const struct json **out, struct err *err)
{
    *out = json_get(object, slice_from(name));
    if (json_is_set(*out) && ((*out)->type != JSON_ARRAY || (*out)->count > max_count)) {
        return err_set(err, RC_INVALID, "%s must be an array of at most %zu entries", name,
                       max_count);
    }
    return RC_OK;
}

/* Adds the rule, and writes it unless it repeats one. */
static enum rc add_rule(struct index_policy *policy, struct slice pattern, bool indexed,
                        struct arena *arena, struct buffer *text, struct err *err)
{
    struct index_rule rule = {.indexed = indexed};
    TRY(path_parse_pattern(pattern, arena, &rule.path, &rule.includes_below, err));
    const struct index_rule *known = rules_find(policy->rules, &rule);
    if (known && known->indexed != indexed && !slice_is(pattern, ETAG_PATTERN)) {
        return err_set(err, RC_INVALID, "the path '%.*s' is both included and excluded",
                       SLICE_ARG(pattern));
    }
    if (!known) {
        rules_add(&policy->rules, &rule);
        json_write_separator(text);
        buffer_text(text, "{\"path\":");
        json_write_string(text, pattern);
        buffer_byte(text, '}');
    }
    return RC_OK;
}

static enum rc parse_rules(const struct json *definition, struct arena *arena,
                           struct index_policy *out, struct buffer *text, struct err *err)
{
    const struct json *included = NULL;
    const struct json *excluded = NULL;
    TRY(get_array(definition, "includedPaths", MAX_RULES, &included, err));
    TRY(get_array(definition, "excludedPaths", MAX_RULES, &excluded, err));
    size_t given = included->count + excluded->count;
    if (!out->enabled && given > 0) {
        return err_set(err, RC_INVALID, "the indexingMode none takes no paths");
    }
    out->rules.rules = arena_alloc(arena, (given + 2) * sizeof(struct index_rule));

    buffer_text(text, ",\"includedPaths\":[");
    if (out->enabled && given == 0) {
        TRY(add_rule(out, SLICE("/*"), true, arena, text, err));
    }
    for (uint32_t i = 0; i < included->count; i++) {
        TRY(add_rule(out, json_get_string(&included->items[i], "path"), true, arena, text, err));
    }
    buffer_text(text, "],\"excludedPaths\":[");
    for (uint32_t i = 0; i < excluded->count; i++) {
        TRY(add_rule(out, json_get_string(&excluded->items[i], "path"), false, arena, text, err));
    }
    if (out->enabled) {
        TRY(add_rule(out, SLICE(ETAG_PATTERN), false, arena, text, err));
    }
    buffer_byte(text, ']');
    if (out->enabled && !rules_find(out->rules, &(struct index_rule){.includes_below = true})) {
        return err_set(err, RC_INVALID, "the path /* must be either included or excluded");
    }
    return RC_OK;
}

static enum rc parse_composite(const struct json *parts, struct arena *arena,
                               struct composite_index *out, struct buffer *text, struct err *err)
{
    if (parts->type != JSON_ARRAY || parts->count < 2 || parts->count > COMPOSITE_MAX_PATHS) {
        return err_set(err, RC_INVALID, "a composite index needs 2 to %d paths",
                       COMPOSITE_MAX_PATHS);
    }
    out->count = parts->count;
    json_write_separator(text);
    buffer_byte(text, '[');
    for (size_t i = 0; i < out->count; i++) {
        struct slice path = json_get_string(&parts->items[i], "path");
        struct slice order = json_get_string(&parts->items[i], "order");
        out->parts[i].descending = slice_is_nocase(order, "descending");
        if (order.ptr && !out->parts[i].descending && !slice_is_nocase(order, "ascending")) {
            return err_set(err, RC_INVALID, "a composite path's order is ascending or descending");
        }
        TRY(path_parse_property(path, arena, &out->parts[i].path, err));
        json_write_separator(text);
        buffer_text(text, "{\"path\":");
        json_write_string(text, path);
        buffer_printf(text, ",\"order\":\"%s\"}",
                      out->parts[i].descending ? "descending" : "ascending");
    }
    buffer_byte(text, ']');
    bool reversed = out->parts[out->count - 1].descending;
    for (size_t i = 0; i < out->count; i++) {
        out->parts[i].descending ^= reversed;
    }
    return RC_OK;
}

static enum rc parse_composites(const struct json *definition, struct arena *arena,
                                struct index_policy *out, struct buffer *text, struct err *err)
{
    const struct json *composites = NULL;
    TRY(get_array(definition, "compositeIndexes", out->enabled ? MAX_COMPOSITES : 0, &composites,
                  err));
    if (composites->count == 0) {
        return RC_OK;
    }
    out->composite_count = composites->count;
    out->composites = arena_alloc(arena, composites->count * sizeof *out->composites);
    buffer_text(text, ",\"compositeIndexes\":[");
    for (uint32_t i = 0; i < composites->count; i++) {
        TRY(parse_composite(&composites->items[i], arena, &out->composites[i], text, err));
    }
    buffer_byte(text, ']');
    return RC_OK;
}

static enum rc parse_mode(const struct json *definition, struct index_policy *out,
                          struct buffer *text, struct err *err)
{
    static const char *const known[] = {"indexingMode",  "automatic",        "includedPaths",
                                        "excludedPaths", "compositeIndexes", NULL};
    if (json_is_set(definition) && definition->type != JSON_OBJECT) {
        return err_set(err, RC_INVALID, "it must be an object");
    }
    struct slice unknown = json_find_other_member(definition, known);
    if (unknown.ptr) {
        return err_unsupported(err, "the setting '%.*s'", SLICE_ARG(unknown));
    }
    struct slice mode = json_get_string(definition, "indexingMode");
    out->enabled = !slice_is_nocase(mode, "none");
    if (mode.ptr && out->enabled && !slice_is_nocase(mode, "consistent")) {
        return err_unsupported(err, "the indexingMode '%.*s'; use consistent or none",
                               SLICE_ARG(mode));
    }
    const struct json *automatic = json_get(definition, SLICE("automatic"));
    if (out->enabled && automatic->type == JSON_BOOLEAN && !automatic->boolean) {
        return err_unsupported(err, "indexing that is not automatic");
    }
    buffer_printf(text, "{\"indexingMode\":\"%s\",\"automatic\":%s",
                  out->enabled ? "consistent" : "none", out->enabled ? "true" : "false");
    return RC_OK;
}

enum rc index_policy_parse(const struct json *definition, struct arena *arena,
                           struct index_policy *out, struct err *err)
{
    *out = (struct index_policy){0};
    struct buffer text = {0};
    bool valid = parse_mode(definition, out, &text, err) == RC_OK &&
                 parse_rules(definition, arena, out, &text, err) == RC_OK &&
                 parse_composites(definition, arena, out, &text, err) == RC_OK;
    buffer_byte(&text, '}');
    out->text = arena_copy(arena, buffer_slice(&text));
    buffer_free(&text);
    return valid ? RC_OK : err_wrap(err, "indexingPolicy");
}

struct rule_match index_policy_step(const struct rule_match *parent, struct slice step)
{
    struct rule_match match = rules_match_step(parent, step);
    if (!match.indexes_value && match.depth == 1) {
        match.indexes_value = slice_is(step, "id") || slice_is(step, "_ts");
    }
    return match;
}

bool index_policy_covers(const struct index_policy *policy, struct query_path path)
{
    if (!policy->enabled) {
        return false;
    }
    struct rule_match match = rules_match_root(policy->rules);
    for (size_t i = 0; i < path.count; i++) {
        match = index_policy_step(&match, path.steps[i]);
    }
    return match.indexes_value;
}

bool composite_serves(const struct composite_index *composite, size_t skipped,
                      const struct query_order *order, size_t count)
{
    for (size_t i = 0; i < count && skipped + count == composite->count; i++) {
        const struct query_order *part = &composite->parts[skipped + i];
        bool descending = order[i].descending != order[count - 1].descending;
        if (part->descending != descending || !paths_equal(part->path, order[i].path)) {
            return false;
        }
    }
    return skipped + count == composite->count;
}

enum rc index_policy_check_order(const struct index_policy *policy, const struct query_order *order,
                                 size_t count, struct err *err)
{
    if (count == 1 && !index_policy_covers(policy, order[0].path)) {
        return err_set(err, RC_INVALID,
                       "The index path corresponding to the specified order-by item is excluded.");
    }
    for (size_t i = 0; count > 1 && i < policy->composite_count; i++) {
        if (composite_serves(&policy->composites[i], 0, order, count)) {
            return RC_OK;
        }
    }
    return count <= 1 ? RC_OK
                      : err_set(err, RC_INVALID,
                                "The order by query does not have a corresponding composite index "
                                "that it can be served from.");
}
