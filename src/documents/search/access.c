#include "documents/search/access.h"

#include "documents/index/sort_key.h"

enum {
    /* A longer list of values is cheaper to check against each item. */
    MAX_SPANS = 10000,
    /* Each span takes a seek in each range, and a merge keeps a cursor for every seek. */
    MAX_MERGED_SEEKS = 16384
};

bool path_can_have_terms(struct query_path path)
{
    /* System properties are not in the stored body, and of them only the time has terms. */
    return path.count > 0 &&
           (!item_is_system_property(path.steps[0]) || path_is_property(path, "_ts"));
}

bool reading_indexes_path(const struct reading *reading, struct query_path path)
{
    if (!path_can_have_terms(path)) {
        return false;
    }
    for (size_t i = 0; i < reading->range_count; i++) {
        if (!index_policy_covers(&reading->ranges[i].view.index->settings.indexing, path)) {
            return false;
        }
    }
    return true;
}

/* A range whose usual paths have yet to be chosen had no items when the snapshot was taken. */
bool reading_lists_every_item(const struct reading *reading, uint64_t path_index)
{
    for (size_t i = 0; i < reading->range_count; i++) {
        const struct index *index = reading->ranges[i].view.index;
        if (atomic_load(&index->usual_chosen) && !usual_paths_hold(&index->usual, path_index)) {
            return false;
        }
    }
    return true;
}

static bool has_composite(const struct index_policy *policy, uint64_t index)
{
    for (size_t i = 0; i < policy->composite_count; i++) {
        if (index_of_composite(&policy->composites[i]) == index) {
            return true;
        }
    }
    return false;
}

bool reading_indexes_composite(const struct reading *reading, uint64_t index)
{
    for (size_t i = 0; i < reading->range_count; i++) {
        if (!has_composite(&reading->ranges[i].view.index->settings.indexing, index)) {
            return false;
        }
    }
    return true;
}

struct key_span terms_starting_with(uint64_t index, struct slice value, struct arena *arena)
{
    char head[TERM_INDEX_SIZE];
    binary_store(head, index, sizeof head);
    value = slice_head(value, TERM_MAX_VALUE_SIZE);
    return key_span_of(arena, key_join(arena, slice_of(head, sizeof head), value));
}

/* The terms of one value, or of its whole type if it is undefined. */
static struct key_span terms_of_value(uint64_t index, const struct json *value, enum json_type type,
                                      bool is_prefix, struct arena *arena, bool *cut)
{
    struct buffer key = {0};
    if (value->type == JSON_UNDEFINED) {
        sort_key_put_type(&key, type);
    } else if (is_prefix) {
        sort_key_put_prefix(&key, value->text, TERM_MAX_VALUE_SIZE);
    } else {
        sort_key_put(&key, value, TERM_MAX_VALUE_SIZE);
    }
    *cut = key.len >= TERM_MAX_VALUE_SIZE;
    struct key_span terms = terms_starting_with(index, buffer_slice(&key), arena);
    buffer_free(&key);
    return terms;
}

static void access_to_leaf(const struct condition *leaf, struct arena *arena, struct access *out)
{
    uint64_t index = index_of_path(leaf->path);
    const struct json *low = &leaf->low.value;
    const struct json *high = &leaf->high.value;
    enum json_type type = low->type != JSON_UNDEFINED ? low->type : high->type;
    bool low_cut = false;
    bool high_cut = false;
    struct key_span terms =
        terms_of_value(index, low, type, leaf->kind == CONDITION_PREFIX, arena, &low_cut);
    if (leaf->kind == CONDITION_RANGE) {
        struct key_span upper = terms_of_value(index, high, type, false, arena, &high_cut);
        bool takes_low = low->type == JSON_UNDEFINED || leaf->low.inclusive || low_cut;
        bool takes_high = high->type == JSON_UNDEFINED || leaf->high.inclusive || high_cut;
        terms = (struct key_span){takes_low ? terms.first : terms.end,
                                  takes_high ? upper.end : upper.first};
    }
    out->by_number = leaf->kind == CONDITION_EQUAL;
    out->exact = !low_cut && !high_cut;
    out->distinct = out->by_number || !path_has_array_step(leaf->path);
    out->count = 1;
    out->spans = arena_alloc(arena, sizeof *out->spans);
    *out->spans = (struct term_span){terms, out->by_number ? terms.first.len : TERM_INDEX_SIZE,
                                     out->by_number};
}

bool condition_repeats_path(const struct condition *whole, size_t part)
{
    const struct condition *parts = whole->parts;
    return part > 0 && parts[part].kind >= CONDITION_EQUAL &&
           parts[part - 1].kind >= CONDITION_EQUAL &&
           paths_equal(parts[part].path, parts[part - 1].path);
}

static bool access_to_any(const struct reading *reading, const struct condition *any,
                          struct arena *arena, struct access *out)
{
    struct buffer spans = {0};
    bool usable = true;
    out->by_number = true;
    out->exact = true;
    for (size_t i = 0; i < any->part_count && usable; i++) {
        struct access part = {0};
        if (condition_repeats_path(any, i)) {
            access_to_leaf(&any->parts[i], arena, &part);
        } else {
            usable = access_for(reading, &any->parts[i], arena, &part);
        }
        usable = usable && out->count + part.count <= MAX_SPANS;
        if (usable) {
            buffer_append(&spans, slice_of(part.spans, part.count * sizeof *part.spans));
            out->count += part.count;
            out->by_number &= part.by_number;
            out->exact &= part.exact;
        }
    }
    out->spans = (struct term_span *)arena_copy(arena, buffer_slice(&spans)).ptr;
    buffer_free(&spans);
    uint64_t seeks = out->count * reading->range_count;
    if (seeks > MAX_MERGED_SEEKS) {
        out->by_number = false;
        return usable && seeks <= reading_most_items(reading);
    }
    return usable;
}

/* Any one part will do. An equality is the likeliest to be narrow. */
static bool access_to_all(const struct reading *reading, const struct condition *all,
                          struct arena *arena, struct access *out)
{
    bool usable = false;
    for (size_t i = 0; i < all->part_count && !(usable && out->by_number); i++) {
        struct access part;
        if (access_for(reading, &all->parts[i], arena, &part) && (!usable || part.by_number)) {
            *out = part;
            out->exact &= all->part_count == 1;
            usable = true;
        }
    }
    return usable;
}

bool access_for(const struct reading *reading, const struct condition *condition,
                struct arena *arena, struct access *out)
{
    *out = (struct access){.condition = condition};
    if (condition->kind == CONDITION_ALL) {
        return access_to_all(reading, condition, arena, out);
    }
    if (condition->kind == CONDITION_ANY) {
        return access_to_any(reading, condition, arena, out);
    }
    if (!reading_indexes_path(reading, condition->path)) {
        return false;
    }
    access_to_leaf(condition, arena, out);
    return true;
}

struct access access_to_all_items(struct arena *arena)
{
    struct term_span *span = arena_alloc(arena, sizeof *span);
    *span =
        (struct term_span){terms_starting_with(INDEX_OF_ITEMS, SLICE_NONE, arena), TERM_INDEX_SIZE};
    return (struct access){span, 1, .by_number = true, .distinct = true};
}

struct conjuncts conjuncts_of(const struct condition *condition)
{
    return condition->kind == CONDITION_ALL
               ? (struct conjuncts){condition->parts, condition->part_count}
               : (struct conjuncts){condition, 1};
}

const struct json *conjuncts_fix(struct conjuncts conjuncts, struct query_path path)
{
    for (size_t i = 0; i < conjuncts.count; i++) {
        if (conjuncts.parts[i].kind == CONDITION_EQUAL &&
            paths_equal(conjuncts.parts[i].path, path)) {
            return &conjuncts.parts[i].low.value;
        }
    }
    return NULL;
}
