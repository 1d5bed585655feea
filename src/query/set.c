/* set.c: values hashed by their keys. */
#include "query/set.h"

#include <xxhash.h>

/* The key lasts until run->text is used again. */
static struct slice key_of(struct run *run, const struct json *values, size_t count)
{
    for (size_t i = 0; i < count && run_has_room(run, run->scratch, run->text.len); i++) {
        value_write_key(&run->text, &values[i]);
    }
    struct slice key = buffer_slice(&run->text);
    run->text.len = 0;
    run_step(run, 1 + key.len / BYTES_PER_STEP);
    return key;
}

static struct set_entry *entry_of(struct map_node *node)
{
    return node ? CONTAINER_OF(node, struct set_entry, node) : NULL;
}

struct set_entry *set_add(struct run *run, struct scratch *scratch, struct value_set *set,
                          const struct json *values, size_t count, bool *added)
{
    struct slice key = key_of(run, values, count);
    struct set_entry *entry = entry_of(map_find(&set->entries, key));
    *added = !entry;
    if (!entry) {
        entry = scratch_alloc(run, scratch, sizeof *entry);
        *entry = (struct set_entry){.key = scratch_copy(run, scratch, key)};
        map_add(&set->entries, &entry->node, entry->key);
    }
    return entry;
}

bool set_has(struct run *run, const struct value_set *set, const struct json *value)
{
    return map_find(&set->entries, key_of(run, value, 1)) != NULL;
}

struct set_entry *set_first(const struct value_set *set)
{
    return entry_of(map_first(&set->entries));
}

struct set_entry *set_next(const struct set_entry *entry)
{
    return entry_of(map_next(&entry->node));
}

void set_clear(struct value_set *set)
{
    map_clear(&set->entries);
}

static void digest_key(struct slice key, char digest[DIGEST_SIZE])
{
    XXH128_canonical_t canonical;
    XXH128_canonicalFromHash(&canonical, XXH3_128bits(key.ptr, key.len));
    memcpy(digest, canonical.digest, DIGEST_SIZE);
}

void value_digest(struct run *run, const struct json *value, char digest[DIGEST_SIZE])
{
    digest_key(key_of(run, value, 1), digest);
}

static int compare_ranks(const void *a, const void *b)
{
    return memcmp(((const struct ranked_entry *)a)->rank, ((const struct ranked_entry *)b)->rank,
                  RANK_SIZE);
}

struct ranked_entry *set_rank(struct run *run, struct scratch *scratch, const struct value_set *set)
{
    size_t count = map_count(&set->entries);
    if (!run_has_room(run, scratch, count * sizeof(struct ranked_entry))) {
        return NULL;
    }
    struct ranked_entry *ranked = scratch_alloc(run, scratch, count * sizeof *ranked);
    struct ranked_entry *next = ranked;
    for (const struct set_entry *entry = set_first(set); entry; entry = set_next(entry), next++) {
        *next = (struct ranked_entry){.entry = entry};
        memcpy(next->rank, entry->key.ptr, min_u64(entry->key.len, RANK_PREFIX_SIZE));
        digest_key(entry->key, next->rank + RANK_PREFIX_SIZE);
    }
    qsort(ranked, count, sizeof *ranked, compare_ranks);
    return ranked;
}
