/* path.c: finds where in the item an expression's value comes from. */
#include "query/compiled.h"

/* Tracing goes from the value back to the item, so it fills the steps from the end. */
struct trace {
    struct slice steps[JSON_MAX_DEPTH];
    size_t first;
};

static bool prepend(struct trace *trace, struct slice step)
{
    if (trace->first == 0) {
        return false;
    }
    trace->steps[--trace->first] = step;
    return true;
}

/* A step into an object that the query made leads to that member's expression. */
static const struct expr *enter_object(struct trace *trace, const struct expr *object)
{
    if (trace->first == JSON_MAX_DEPTH || !trace->steps[trace->first].ptr) {
        return NULL;
    }
    struct slice name = trace->steps[trace->first++];
    const struct expr *member = object->first;
    while (member && !slice_equal(member->label, name)) {
        member = member->next;
    }
    return member;
}

static const struct expr *enter_source(struct trace *trace, const struct source *source)
{
    const struct select *subquery = source->expr->select;
    if ((source->iterates && !prepend(trace, SLICE_NONE)) ||
        (subquery && select_is_grouped(subquery))) {
        return NULL;
    }
    return subquery ? subquery->value : source->expr;
}

/* One move towards the item; NULL if the trail is lost. */
static const struct expr *step_back(struct trace *trace, const struct expr *expr)
{
    switch (expr->kind) {
    case EXPR_MEMBER:
        return prepend(trace, expr->name) ? expr->first : NULL;
    case EXPR_ALIAS:
        return enter_source(trace, expr->source);
    case EXPR_OBJECT:
        return enter_object(trace, expr);
    default:
        return NULL;
    }
}

bool path_of_expr(const struct expr *expr, struct arena *arena, struct query_path *path)
{
    struct trace trace;
    trace.first = JSON_MAX_DEPTH;
    for (size_t moves = 0; expr->kind != EXPR_ITEM; moves++) {
        expr = step_back(&trace, expr);
        if (!expr || moves > MAX_QUERY_DEPTH) {
            return false;
        }
    }
    size_t count = JSON_MAX_DEPTH - trace.first;
    struct slice *steps = arena_alloc(arena, count * sizeof *steps);
    *path =
        (struct query_path){memcpy(steps, trace.steps + trace.first, count * sizeof *steps), count};
    return true;
}

bool path_has_array_step(struct query_path path)
{
    for (size_t i = 0; i < path.count; i++) {
        if (!path.steps[i].ptr) {
            return true;
        }
    }
    return false;
}

static bool steps_equal(struct slice a, struct slice b)
{
    return a.ptr && b.ptr ? slice_equal(a, b) : a.ptr == b.ptr;
}

bool paths_equal(struct query_path a, struct query_path b)
{
    for (size_t i = 0; i < a.count && a.count == b.count; i++) {
        if (!steps_equal(a.steps[i], b.steps[i])) {
            return false;
        }
    }
    return a.count == b.count;
}
