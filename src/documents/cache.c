#include "documents/cache.h"

#include <xxhash.h>

enum {
    SEGMENTS = 64,
    /* Of an entry. The processor fetches the rest by itself once it is being read. */
    PREFETCHED_BYTES = 384
};

/* A larger one would push out hundreds, and hold its segment's lock while it is copied. */
static const size_t MAX_RECORD_SIZE = 512 * KIB;

struct entry {
    struct map_node by_key;
    struct list_node by_age;
    struct cache_moment written;
    uint32_t key_len;
    uint32_t record_len;
    bool used; /* Since it was last passed over for eviction. */
    char bytes[];
};

struct segment {
    pthread_mutex_t mutex; /* Guards the rest. */
    struct map entries;
    struct list oldest_first;
    size_t bytes;
};

struct item_cache {
    size_t max_segment_bytes;
    struct segment segments[SEGMENTS];
};

struct item_cache *item_cache_new(size_t max_bytes)
{
    struct item_cache *cache = NEW(struct item_cache);
    cache->max_segment_bytes = max_bytes / SEGMENTS;
    for (size_t i = 0; i < SEGMENTS; i++) {
        pthread_mutex_init(&cache->segments[i].mutex, NULL);
    }
    return cache;
}

static size_t size_of(const struct entry *entry)
{
    return sizeof *entry + entry->key_len + entry->record_len;
}

static void remove_entry(struct segment *segment, struct entry *entry)
{
    map_remove(&segment->entries, &entry->by_key);
    list_remove(&segment->oldest_first, &entry->by_age);
    segment->bytes -= size_of(entry);
    free(entry);
}

static void shrink(struct segment *segment, size_t max_bytes)
{
    while (segment->bytes > max_bytes) {
        struct entry *oldest = CONTAINER_OF(segment->oldest_first.first, struct entry, by_age);
        if (oldest->used) {
            oldest->used = false;
            list_remove(&segment->oldest_first, &oldest->by_age);
            list_append(&segment->oldest_first, &oldest->by_age);
        } else {
            remove_entry(segment, oldest);
        }
    }
}

void item_cache_free(struct item_cache *cache)
{
    for (size_t i = 0; i < SEGMENTS; i++) {
        shrink(&cache->segments[i], 0);
        pthread_mutex_destroy(&cache->segments[i].mutex);
    }
    free(cache);
}

static uint64_t hash_of(struct slice key)
{
    return XXH3_64bits(key.ptr, key.len);
}

static struct segment *lock_segment(struct item_cache *cache, uint64_t hash)
{
    struct segment *segment = &cache->segments[hash % SEGMENTS];
    pthread_mutex_lock(&segment->mutex);
    return segment;
}

/* Locks the key's segment, and looks in it. */
struct lookup {
    struct segment *segment;
    struct entry *entry; /* NULL if there is none. */
    size_t stripe;
};

static struct lookup look_up(struct item_cache *cache, struct slice key)
{
    uint64_t hash = hash_of(key);
    struct lookup found = {lock_segment(cache, hash), .stripe = hash % WRITE_STRIPES};
    struct map_node *node = map_find(&found.segment->entries, key);
    found.entry = node ? CONTAINER_OF(node, struct entry, by_key) : NULL;
    return found;
}

void item_cache_expect(struct item_cache *cache, const struct slice *keys, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        struct segment *segment = lock_segment(cache, hash_of(keys[i]));
        map_prefetch_bucket(&segment->entries, keys[i]);
        pthread_mutex_unlock(&segment->mutex);
    }
    for (size_t i = 0; i < count; i++) {
        struct segment *segment = lock_segment(cache, hash_of(keys[i]));
        map_prefetch_member(&segment->entries, keys[i], PREFETCHED_BYTES);
        pthread_mutex_unlock(&segment->mutex);
    }
}

struct cache_moment item_cache_moment(struct range *range)
{
    uint64_t stamp = shard_stamp(range->home->shard);
    return (struct cache_moment){stamp, atomic_load(&range->committed_position)};
}

struct slice item_cache_find(struct item_cache *cache, struct slice key,
                             struct cache_moment visible_through, struct arena *arena)
{
    struct lookup found = look_up(cache, key);
    struct entry *entry = found.entry;
    struct slice record = SLICE_NONE;
    if (entry && entry->written.stamp == visible_through.stamp &&
        entry->written.position <= visible_through.position) {
        entry->used = true;
        record = arena_copy(arena, slice_of(entry->bytes + entry->key_len, entry->record_len));
    }
    pthread_mutex_unlock(&found.segment->mutex);
    return record;
}

void item_cache_add(struct item_cache *cache, struct item_address address, struct slice record,
                    struct cache_moment read_after)
{
    struct reader reader = {.rest = record};
    uint64_t position = version_take(&reader).position;
    if (reader.failed || read_after.stamp == 0 || record.len > MAX_RECORD_SIZE) {
        return;
    }
    struct slice key = address.key;
    struct lookup found = look_up(cache, key);
    if (found.entry && found.entry->written.stamp < read_after.stamp) {
        remove_entry(found.segment, found.entry);
        found.entry = NULL;
    }
    if (!found.entry &&
        atomic_load(&address.range->last_writes[found.stripe]) <= read_after.position) {
        struct entry *entry = mem_alloc(sizeof *entry + key.len + record.len);
        *entry = (struct entry){.written = {read_after.stamp, position},
                                .key_len = (uint32_t)key.len,
                                .record_len = (uint32_t)record.len};
        memcpy(entry->bytes, key.ptr, key.len);
        memcpy(entry->bytes + key.len, record.ptr, record.len);
        map_add(&found.segment->entries, &entry->by_key, slice_of(entry->bytes, key.len));
        list_append(&found.segment->oldest_first, &entry->by_age);
        found.segment->bytes += size_of(entry);
        shrink(found.segment, cache->max_segment_bytes);
    }
    pthread_mutex_unlock(&found.segment->mutex);
}

void item_cache_forget(struct item_cache *cache, struct item_address address, uint64_t position)
{
    struct lookup found = look_up(cache, address.key);
    atomic_store(&address.range->last_writes[found.stripe], position);
    if (found.entry) {
        remove_entry(found.segment, found.entry);
    }
    pthread_mutex_unlock(&found.segment->mutex);
}

bool item_may_be_changing(struct item_address address)
{
    size_t stripe = hash_of(address.key) % WRITE_STRIPES;
    uint64_t written = atomic_load(&address.range->last_writes[stripe]);
    return written > atomic_load(&address.range->committed_position);
}
