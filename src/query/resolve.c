/* resolve.c: gives every name in the tree its meaning, and folds what is constant. */
#include "query/syntax.h"

#include "base/map.h"
#include "query/evaluate.h"
#include "query/function.h"

enum {
    /* Folding has no clock. Whatever is left after this many checks is computed for each item. */
    MAX_FOLDING_CLOCK_CHECKS = 256
};

/* The aliases in sight, innermost first. */
struct scope {
    const struct source *source;
    const struct scope *outer;
};

struct named {
    struct map_node node;
    const struct json *value;
};

struct resolver {
    struct compilation *compilation;
    struct map parameters;
    const struct scope *scope;
    struct select *aggregating; /* NULL where an aggregate may not stand. */
    struct run folding;
    size_t folding_clock_checks;
};

static void resolve(struct resolver *resolver, struct expr *expr);

/* False if the name is there already. */
static bool add_name(struct arena *arena, struct map *map, struct slice name,
                     const struct json *value)
{
    if (map_find(map, name)) {
        return false;
    }
    struct named *named = ARENA_NEW(arena, struct named);
    named->value = value;
    map_add(map, &named->node, name);
    return true;
}

static enum rc index_parameters(struct resolver *resolver, const struct json *parameters)
{
    struct compilation *compilation = resolver->compilation;
    if (!parameters || !json_is_set(parameters)) {
        return RC_OK;
    }
    if (parameters->type != JSON_ARRAY) {
        return err_set(compilation->err, RC_INVALID, "a query's parameters must be an array");
    }
    for (uint32_t i = 0; i < parameters->count; i++) {
        const struct json *parameter = &parameters->items[i];
        struct slice name = json_get_string(parameter, "name");
        if (!slice_starts_with(name, SLICE("@"))) {
            return err_set(compilation->err, RC_INVALID,
                           "query parameter %u needs a name that starts with '@'", i + 1);
        }
        if (!add_name(compilation->arena, &resolver->parameters, name,
                      json_get(parameter, SLICE("value")))) {
            return err_set(compilation->err, RC_INVALID,
                           "the query parameter '%.*s' is given twice", QUOTED(name));
        }
    }
    return RC_OK;
}

static void become_constant(struct expr *expr, struct json value)
{
    expr->kind = EXPR_CONSTANT;
    expr->value = value;
    expr->first = expr->last = NULL;
    expr->count = 0;
    expr->name = SLICE_NONE;
}

static void resolve_parameter(struct resolver *resolver, struct expr *expr)
{
    struct map_node *node = map_find(&resolver->parameters, expr->name);
    if (!node) {
        compile_error(resolver->compilation, expr->span, "SC2001",
                      "The parameter '%.*s' was not given.", QUOTED(expr->name));
        return;
    }
    become_constant(expr, *CONTAINER_OF(node, struct named, node)->value);
}

static void point_at(struct expr *alias, const struct source *source)
{
    alias->source = source;
    alias->slot = source->slot;
}

static void resolve_alias(struct resolver *resolver, struct expr *expr)
{
    for (const struct scope *scope = resolver->scope; scope; scope = scope->outer) {
        if (slice_equal(scope->source->alias, expr->name)) {
            point_at(expr, scope->source);
            return;
        }
    }
    compile_error(resolver->compilation, expr->span, "SC2001",
                  "Identifier '%.*s' could not be resolved.", QUOTED(expr->name));
}

static void resolve_operands(struct resolver *resolver, struct expr *expr)
{
    for (struct expr *operand = expr->first; operand; operand = operand->next) {
        resolve(resolver, operand);
    }
}

static void resolve_aggregate(struct resolver *resolver, struct expr *expr)
{
    struct select *select = resolver->aggregating;
    if (!select) {
        compile_error(resolver->compilation, expr->span, "SC2101",
                      "The aggregate %s may stand only in a selection, outside other aggregates.",
                      expr->function->name);
        return;
    }
    expr->kind = EXPR_AGGREGATE;
    expr->slot = resolver->compilation->slot_count++;
    expr->next_aggregate = select->aggregates;
    select->aggregates = expr;
    select->aggregate_count++;
    resolver->aggregating = NULL;
    resolve_operands(resolver, expr);
    resolver->aggregating = select;
}

static void resolve_call(struct resolver *resolver, struct expr *expr)
{
    struct compilation *compilation = resolver->compilation;
    const struct function *function = function_find(expr->name);
    expr->function = function;
    if (!function) {
        compile_error(compilation, expr->span, "SC2005",
                      "'%.*s' is not a recognized built-in function name.", QUOTED(expr->name));
    } else if (function->refused_as) {
        compile_refuse(compilation, expr->span, function->refused_as);
    } else if (!function_takes(function, expr->count)) {
        compile_error(compilation, expr->span, "SC2050",
                      "The %s function cannot take %u argument%s.", function->name, expr->count,
                      expr->count == 1 ? "" : "s");
    } else if (function->is_aggregate) {
        resolve_aggregate(resolver, expr);
    } else {
        resolve_operands(resolver, expr);
    }
}

static void check_labels(struct compilation *compilation, const struct expr *object)
{
    struct map labels = {0};
    for (const struct expr *member = object->first; member; member = member->next) {
        if (!add_name(compilation->arena, &labels, member->label, NULL)) {
            compile_error(compilation, member->span, "SC2020",
                          "The property name '%.*s' is used more than once.",
                          QUOTED(member->label));
        }
    }
    map_clear(&labels);
}

static bool folding_must_stop(void *context)
{
    struct resolver *resolver = context;
    return ++resolver->folding_clock_checks > MAX_FOLDING_CLOCK_CHECKS;
}

static void fold(struct resolver *resolver, struct expr *expr)
{
    if (resolver->compilation->rc != RC_OK || expr->kind == EXPR_AGGREGATE ||
        (expr->function && expr->function->is_volatile)) {
        return;
    }
    for (const struct expr *operand = expr->first; operand; operand = operand->next) {
        if (operand->kind != EXPR_CONSTANT) {
            return;
        }
    }
    struct json value = evaluate(&resolver->folding, expr);
    if (resolver->folding.rc == RC_OK) {
        become_constant(expr, value);
    }
}

/* c["a"] is c.a. */
static void simplify_index(struct expr *expr)
{
    if (expr->last->kind == EXPR_CONSTANT && expr->last->value.type == JSON_STRING) {
        expr->kind = EXPR_MEMBER;
        expr->name = expr->last->value.text;
        expr->last = expr->first;
        expr->first->next = NULL;
        expr->count = 1;
    }
}

static void resolve_select(struct resolver *resolver, struct select *select, bool leads);

static void resolve(struct resolver *resolver, struct expr *expr)
{
    if (!expr || expr->kind == EXPR_CONSTANT || expr->kind == EXPR_ITEM) {
        return;
    }
    if (expr->select) {
        resolve_select(resolver, expr->select, false);
    } else if (expr->kind == EXPR_PARAMETER) {
        resolve_parameter(resolver, expr);
    } else if (expr->kind == EXPR_ALIAS) {
        resolve_alias(resolver, expr);
    } else if (expr->kind == EXPR_CALL) {
        resolve_call(resolver, expr);
        fold(resolver, expr);
    } else {
        resolve_operands(resolver, expr);
        if (expr->kind == EXPR_OBJECT) {
            check_labels(resolver->compilation, expr);
        } else if (expr->kind == EXPR_INDEX) {
            simplify_index(expr);
        }
        fold(resolver, expr);
    }
}

/* The first name in a query is the container's, whatever it is. */
static void resolve_leading_source(struct resolver *resolver, struct select *select)
{
    struct source *source = select->sources;
    if (source->expr->select) {
        resolve_select(resolver, source->expr->select, true);
        select->reads_items = source->expr->select->reads_items;
        return;
    }
    struct expr *root = source->expr;
    while (root->first) {
        root = root->first;
    }
    root->kind = EXPR_ITEM;
    source->reads_container = true;
    select->reads_items = true;
    resolve(resolver, source->expr);
}

static void declare(struct resolver *resolver, const struct select *select, struct source *source)
{
    struct compilation *compilation = resolver->compilation;
    for (const struct source *earlier = select->sources; earlier != source;
         earlier = earlier->next) {
        if (source->alias.len > 0 && slice_equal(earlier->alias, source->alias)) {
            compile_error(compilation, source->span, "SC2002",
                          "The alias '%.*s' is used more than once.", QUOTED(source->alias));
        }
    }
    source->owner = select;
    source->slot = compilation->slot_count++;
    struct scope *scope = ARENA_NEW(compilation->arena, struct scope);
    *scope = (struct scope){source, resolver->scope};
    resolver->scope = scope;
}

static void resolve_selection(struct resolver *resolver, struct select *select)
{
    struct expr *value = select->value;
    resolver->aggregating = select;
    if (select->selection == SELECTION_VALUE) {
        resolve(resolver, value);
    } else if (select->selection == SELECTION_COLUMNS) {
        /* Not folded as a whole, since a plan names each column. */
        resolve_operands(resolver, value);
        check_labels(resolver->compilation, value);
    } else if (!select->sources || select->sources->next) {
        compile_error(resolver->compilation, value->span, "SC2040",
                      "'SELECT *' is only valid with a single input set.");
    } else {
        point_at(value, select->sources);
    }
}

/* A select leads if nothing comes before its first source, which then reads the container. */
static void resolve_select(struct resolver *resolver, struct select *select, bool leads)
{
    const struct scope *outer_scope = resolver->scope;
    struct select *outer_aggregating = resolver->aggregating;
    resolver->aggregating = NULL;
    for (struct source *source = select->sources; source; source = source->next) {
        if (leads && source == select->sources) {
            resolve_leading_source(resolver, select);
        } else {
            resolve(resolver, source->expr);
        }
        declare(resolver, select, source);
    }
    resolve(resolver, select->filter);
    struct expr *lists[] = {select->group_keys, select->sort_keys};
    for (size_t i = 0; i < COUNT_OF(lists); i++) {
        if (lists[i]) {
            resolve_operands(resolver, lists[i]);
        }
    }
    resolve(resolver, select->top);
    resolve(resolver, select->offset);
    resolve(resolver, select->limit);
    resolve_selection(resolver, select);
    if (select_is_grouped(select) && resolver->compilation->rc == RC_OK) {
        syntax_bind_group_keys(resolver->compilation, select);
    }
    resolver->scope = outer_scope;
    resolver->aggregating = outer_aggregating;
}

enum rc syntax_resolve(struct compilation *compilation, const struct json *parameters)
{
    struct resolver resolver = {.compilation = compilation};
    struct err ignored; /* What fails to fold fails again when the query runs. */
    run_init(&resolver.folding, 0, 0, &ignored);
    resolver.folding.must_stop = folding_must_stop;
    resolver.folding.clock = &resolver;
    resolver.folding.for_item.arena = compilation->arena;

    compilation->rc = index_parameters(&resolver, parameters);
    if (compilation->rc == RC_OK) {
        compilation->select->outermost = true;
        resolve_select(&resolver, compilation->select, true);
    }
    map_clear(&resolver.parameters);
    run_finish(&resolver.folding);
    return compilation->rc;
}
