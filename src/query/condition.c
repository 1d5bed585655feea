/* condition.c: flattens junctions and merges the ranges in them. */
#include "query/condition.h"

#include "query/compiled.h"
#include "query/value.h"

enum {
    MAX_PARTS_SEARCHED = 64 /* For a range to merge with, so that long chains take linear time. */
};

static struct condition *parts_of(const struct junction *junction, size_t *count)
{
    *count = junction->parts.len / sizeof(struct condition);
    return (struct condition *)(void *)junction->parts.data;
}

static enum json_type range_type(const struct condition *range)
{
    return value_is_defined(&range->low.value) ? range->low.value.type : range->high.value.type;
}

/* `inward` is 1 for a lower bound and -1 for an upper one. */
static void tighten(struct query_bound *bound, const struct query_bound *other, int inward)
{
    if (!value_is_defined(&other->value)) {
        return;
    }
    int order = value_compare(&other->value, &bound->value);
    if (!value_is_defined(&bound->value) || (inward > 0 ? order > 0 : order < 0)) {
        *bound = *other;
    } else if (order == 0) {
        bound->inclusive = bound->inclusive && other->inclusive;
    }
}

static bool range_is_empty(const struct condition *range)
{
    if (!value_is_defined(&range->low.value) || !value_is_defined(&range->high.value)) {
        return false;
    }
    int order = value_compare(&range->low.value, &range->high.value);
    return order > 0 || (order == 0 && !(range->low.inclusive && range->high.inclusive));
}

/* On a path with array steps, two ranges may be met by two different values. */
static bool merge_range(struct junction *all, const struct condition *range)
{
    if (path_has_array_step(range->path)) {
        return false;
    }
    size_t count = 0;
    struct condition *parts = parts_of(all, &count);
    for (size_t i = count - min_u64(count, MAX_PARTS_SEARCHED); i < count; i++) {
        struct condition *known = &parts[i];
        if (known->kind == CONDITION_RANGE && paths_equal(known->path, range->path)) {
            all->decided |= range_type(known) != range_type(range);
            tighten(&known->low, &range->low, 1);
            tighten(&known->high, &range->high, -1);
            all->decided |= range_is_empty(known);
            return true;
        }
    }
    return false;
}

void junction_add(struct junction *junction, struct condition part)
{
    if (part.kind == CONDITION_RANGE && range_is_empty(&part)) {
        part = NEVER_TRUE;
    }
    bool is_junction = part.kind == CONDITION_ALL || part.kind == CONDITION_ANY;
    if (part.kind == junction->kind) {
        for (size_t i = 0; i < part.part_count; i++) {
            junction_add(junction, part.parts[i]);
        }
    } else if (is_junction && part.part_count == 0) {
        junction->decided = true;
    } else if (junction->kind != CONDITION_ALL || part.kind != CONDITION_RANGE ||
               !merge_range(junction, &part)) {
        buffer_append(&junction->parts, slice_of(&part, sizeof part));
    }
}

struct condition junction_finish(struct junction *junction, struct arena *arena)
{
    struct condition result = {.kind = junction->kind};
    size_t count = 0;
    const struct condition *parts = parts_of(junction, &count);
    if (junction->decided) {
        result = junction->kind == CONDITION_ALL ? NEVER_TRUE : ALWAYS;
    } else if (count == 1) {
        result = parts[0];
    } else if (count > 1) {
        result.parts = memcpy(arena_alloc(arena, junction->parts.len), parts, junction->parts.len);
        result.part_count = count;
    }
    buffer_free(&junction->parts);
    return result;
}
