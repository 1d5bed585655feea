#include "documents/index/terms.h"

#include "base/clock.h"
#include "documents/index/sort_key.h"

#include <xxhash.h>

/* Set in every index but the system's. */
static const uint64_t USER_INDEX_BIT = (uint64_t)1 << 63;

enum {
    ROOT_SEED = 0,
    COMPOSITE_SEED = 1
};

static uint64_t hash_step(uint64_t parent, struct slice step)
{
    return XXH3_64bits_withSeed(step.ptr, step.len, step.ptr ? parent : ~parent) | USER_INDEX_BIT;
}

uint64_t index_of_path(struct query_path path)
{
    uint64_t index = ROOT_SEED;
    for (size_t i = 0; i < path.count; i++) {
        index = hash_step(index, path.steps[i]);
    }
    return index;
}

uint64_t index_of_composite(const struct composite_index *composite)
{
    uint64_t index = COMPOSITE_SEED;
    for (size_t i = 0; i < composite->count; i++) {
        char part[TERM_INDEX_SIZE + 1];
        binary_store(part, index_of_path(composite->parts[i].path), TERM_INDEX_SIZE);
        part[TERM_INDEX_SIZE] = (char)composite->parts[i].descending;
        index = hash_step(index, slice_of(part, sizeof part));
    }
    return index;
}

/* The count if it is not there. */
static size_t usual_place(const struct usual_paths *usual, uint64_t index)
{
    size_t place = 0;
    while (place < usual->count && usual->indexes[place] != index) {
        place++;
    }
    return place;
}

bool usual_paths_hold(const struct usual_paths *usual, uint64_t index)
{
    return usual_place(usual, index) < usual->count;
}

struct walk {
    struct term_list *list;
    const struct index_policy *policy;
    struct usual_paths *usual;
    uint64_t number;
    uint64_t usual_seen; /* A bit for each. */
    size_t term_start;
};

/* Open a term, append its value to the buffer, and close it. */
static struct buffer *open_term(struct walk *walk, uint64_t index)
{
    struct buffer *bytes = &walk->list->bytes;
    walk->term_start = bytes->len;
    put_fixed(bytes, index, TERM_INDEX_SIZE);
    return bytes;
}

static void close_term(struct walk *walk, bool billable)
{
    struct buffer *bytes = &walk->list->bytes;
    bytes->len = min_u64(bytes->len, walk->term_start + TERM_INDEX_SIZE + TERM_MAX_VALUE_SIZE);
    put_fixed(bytes, walk->number, TERM_NUMBER_SIZE);
    /* Its key is placed once the bytes have stopped moving. */
    struct term term = {.key.len = bytes->len - walk->term_start, .billable = billable};
    buffer_append(&walk->list->array, slice_of(&term, sizeof term));
}

static void add_term(struct walk *walk, uint64_t index, const struct json *value, bool billable)
{
    sort_key_put(open_term(walk, index), value, TERM_MAX_VALUE_SIZE);
    close_term(walk, billable);
}

static void add_system_term(struct walk *walk, enum system_index index, uint64_t value)
{
    put_fixed(open_term(walk, index), value, sizeof value);
    close_term(walk, false);
}

/* Returns true if the path is a usual one. */
static bool note_usual(struct walk *walk, uint64_t index, bool may_become_usual)
{
    struct usual_paths *usual = walk->usual;
    size_t place = usual_place(usual, index);
    if (place == usual->count && !usual->chosen && may_become_usual && place < MAX_USUAL_PATHS) {
        usual->indexes[usual->count++] = index;
    }
    if (place < usual->count) {
        walk->usual_seen |= (uint64_t)1 << place;
    }
    return place < usual->count;
}

static void walk_value(struct walk *walk, const struct json *value, const struct rule_match *match,
                       uint64_t index, bool in_array)
{
    if (value->type < JSON_ARRAY) {
        if (match->indexes_value) {
            add_term(walk, index, value, true);
            note_usual(walk, index, !in_array);
        }
        return;
    }
    if (!in_array && note_usual(walk, index, false)) {
        add_term(walk, index, value, false);
    }
    bool is_array = value->type == JSON_ARRAY;
    for (uint32_t i = 0; i < value->count; i++) {
        struct slice step = is_array ? SLICE_NONE : value->members[i].name;
        struct rule_match inner = index_policy_step(match, step);
        walk_value(walk, is_array ? &value->items[i] : &value->members[i].value, &inner,
                   hash_step(index, step), in_array || is_array);
    }
}

static void add_policy_terms(struct walk *walk, const struct indexed_item *item)
{
    uint64_t seconds = item->version->written_ms / SECOND_MS;
    const struct json timestamp = {.type = JSON_NUMBER, .number = (double)seconds};
    uint64_t timestamp_index = hash_step(ROOT_SEED, SLICE("_ts"));
    add_term(walk, timestamp_index, &timestamp, false);
    note_usual(walk, timestamp_index, true);
    struct rule_match root = rules_match_root(walk->policy->rules);
    walk_value(walk, item->body, &root, ROOT_SEED, false);

    for (size_t i = 0; i < walk->usual->count; i++) {
        if (!(walk->usual_seen >> i & 1)) {
            add_term(walk, walk->usual->indexes[i], &(struct json){0}, false);
        }
    }
    for (size_t i = 0; i < walk->policy->composite_count; i++) {
        const struct composite_index *composite = &walk->policy->composites[i];
        struct buffer *key = open_term(walk, index_of_composite(composite));
        for (size_t part = 0; part < composite->count; part++) {
            struct query_path path = composite->parts[part].path;
            const struct json *value =
                path_is_property(path, "_ts") ? &timestamp : path_follow(path, item->body);
            sort_key_put_part(key, value, composite->parts[part].descending, TERM_MAX_VALUE_SIZE);
        }
        close_term(walk, true);
    }
}

void terms_of_item(struct term_list *list, const struct index_policy *policy, bool lists_expiry,
                   struct usual_paths *usual, const struct indexed_item *item)
{
    list->array.len = 0;
    list->bytes.len = 0;
    struct walk walk = {.list = list, .policy = policy, .usual = usual, .number = item->number};

    const struct version *version = item->version;
    open_term(&walk, INDEX_OF_ITEMS);
    close_term(&walk, false);
    add_system_term(&walk, INDEX_OF_CHANGES, version->position);
    if (lists_expiry && version->ttl != TTL_NEVER) {
        add_system_term(&walk,
                        version->ttl == TTL_UNSET ? INDEX_OF_WRITE_TIMES : INDEX_OF_EXPIRY_TIMES,
                        version->written_ms / SECOND_MS + (uint64_t)version->ttl);
    }
    if (policy->enabled) {
        add_policy_terms(&walk, item);
    }
    usual->chosen = true;

    list->terms = (struct term *)(void *)list->array.data;
    list->count = list->array.len / sizeof(struct term);
    const char *next = list->bytes.data;
    for (size_t i = 0; i < list->count; i++) {
        list->terms[i].key.ptr = next;
        next += list->terms[i].key.len;
    }
}

static int compare_terms(const void *a, const void *b)
{
    return slice_compare(((const struct term *)a)->key, ((const struct term *)b)->key);
}

void term_list_sort(struct term_list *list)
{
    qsort(list->terms, list->count, sizeof *list->terms, compare_terms);
    size_t kept = 0;
    for (size_t i = 0; i < list->count; i++) {
        if (kept == 0 || !slice_equal(list->terms[kept - 1].key, list->terms[i].key)) {
            list->terms[kept++] = list->terms[i];
        }
    }
    list->count = kept;
}

void term_list_free(struct term_list *list)
{
    buffer_free(&list->array);
    buffer_free(&list->bytes);
    list->count = 0;
}
