#include "documents/index/tail.h"

#include <endian.h>

enum {
    PREFETCH_DISTANCE = 8
};

/* Immutable, and in key order. */
struct tail_block {
    atomic_size_t references;
    size_t count;
    struct tail_change changes[];
};

struct tail *tail_new(void)
{
    struct tail *tail = NEW(struct tail);
    tail->references = 1;
    pthread_mutex_init(&tail->mutex, NULL);
    return tail;
}

struct tail *tail_share(struct tail *tail)
{
    atomic_fetch_add(&tail->references, 1);
    return tail;
}

static struct tail_block *new_block(size_t count)
{
    struct tail_block *block = mem_alloc(sizeof *block + count * sizeof(struct tail_change));
    block->references = 1;
    block->count = count;
    return block;
}

static void release_block(struct tail_block *block)
{
    if (atomic_fetch_sub(&block->references, 1) == 1) {
        free(block);
    }
}

void tail_release(struct tail *tail)
{
    if (!tail || atomic_fetch_sub(&tail->references, 1) > 1) {
        return;
    }
    while (tail->block_count > 0) {
        release_block(tail->blocks[--tail->block_count]);
    }
    buffer_free(&tail->unsorted);
    arena_free(&tail->keys);
    pthread_mutex_destroy(&tail->mutex);
    free(tail);
}

void tail_add(struct tail *tail, const struct tail_update *update)
{
    struct slice prefix = update->prefix;
    size_t size = update->place.len;
    for (size_t i = 0; i < update->count; i++) {
        size += prefix.len + update->terms[i].key.len;
    }
    pthread_mutex_lock(&tail->mutex);
    char *room = arena_alloc(&tail->keys, size);
    struct tail_change change = {.position = update->position};
    if (update->place.ptr) {
        change.place = memcpy(room, update->place.ptr, update->place.len);
        change.place_len = (uint32_t)update->place.len;
        room += update->place.len;
    }
    for (size_t i = 0; i < update->count; i++) {
        struct slice key = update->terms[i].key;
        change.key = memcpy(room, prefix.ptr, prefix.len);
        change.key_len = (uint32_t)(prefix.len + key.len);
        memcpy(room + prefix.len, key.ptr, key.len);
        room += change.key_len;
        memset(change.head, 0, sizeof change.head);
        memcpy(change.head, key.ptr, min_u64(key.len, sizeof change.head));
        for (size_t word = 0; word < TAIL_HEAD_WORDS; word++) {
            change.head[word] = be64toh(change.head[word]);
        }
        buffer_append(&tail->unsorted, slice_of(&change, sizeof change));
    }
    tail->newest_position = update->position;
    pthread_mutex_unlock(&tail->mutex);
    tail->bytes += size + update->count * sizeof change;
}

static inline int compare_keys(const struct tail_change *a, const struct tail_change *b)
{
    for (size_t word = 0; word < TAIL_HEAD_WORDS; word++) {
        if (a->head[word] != b->head[word]) {
            return a->head[word] < b->head[word] ? -1 : 1;
        }
    }
    return slice_compare(tail_change_key(a), tail_change_key(b));
}

static size_t length_of(struct tail_slice slice)
{
    return (size_t)(slice.end - slice.first);
}

static void merge(struct tail_slice a, struct tail_slice b, struct tail_change *out)
{
    bool overlap = a.first < a.end && b.first < b.end && compare_keys(a.end - 1, b.first) > 0;
    while (overlap && a.first < a.end && b.first < b.end) {
        *out++ = compare_keys(a.first, b.first) <= 0 ? *a.first++ : *b.first++;
    }
    memcpy(out, a.first, length_of(a) * sizeof *out);
    memcpy(out + length_of(a), b.first, length_of(b) * sizeof *out);
}

/* A merge sort. Both arrays start with the same changes, and `out` ends up with them in order. */
static void sort_into(struct tail_change *out, struct tail_change *spare, size_t count)
{
    if (count < 2) {
        return;
    }
    size_t half = count / 2;
    sort_into(spare, out, half);
    sort_into(spare + half, out + half, count - half);
    merge((struct tail_slice){spare, spare + half},
          (struct tail_slice){spare + half, spare + count}, out);
}

static struct tail_slice whole(const struct tail_block *block)
{
    return (struct tail_slice){block->changes, block->changes + block->count};
}

/* Call with the mutex held. */
static void sort_new_changes(struct tail *tail)
{
    struct tail_change *unsorted = (struct tail_change *)(void *)tail->unsorted.data;
    struct tail_block *block = new_block(tail->unsorted.len / sizeof *unsorted);
    memcpy(block->changes, unsorted, tail->unsorted.len);
    sort_into(block->changes, unsorted, block->count);
    buffer_free(&tail->unsorted);

    while (tail->block_count > 0 && tail->blocks[tail->block_count - 1]->count < 2 * block->count) {
        struct tail_block *older = tail->blocks[--tail->block_count];
        struct tail_block *merged = new_block(older->count + block->count);
        merge(whole(older), whole(block), merged->changes);
        release_block(older);
        release_block(block);
        block = merged;
    }
    tail->blocks[tail->block_count++] = block;
}

void tail_view_add(struct tail_view *view, struct tail *tail)
{
    pthread_mutex_lock(&tail->mutex);
    if (tail->unsorted.len > 0) {
        sort_new_changes(tail);
    }
    view->newest_position = max_u64(view->newest_position, tail->newest_position);
    for (size_t i = 0; i < tail->block_count; i++) {
        view->blocks[view->block_count++] = tail->blocks[i];
        atomic_fetch_add(&tail->blocks[i]->references, 1);
    }
    pthread_mutex_unlock(&tail->mutex);
}

void tail_view_close(struct tail_view *view)
{
    while (view->block_count > 0) {
        release_block(view->blocks[--view->block_count]);
    }
    view->newest_position = 0;
}

static const struct tail_change *first_not_below(struct tail_slice slice, struct slice key)
{
    while (slice.first < slice.end) {
        const struct tail_change *middle = slice.first + length_of(slice) / 2;
        if (slice_compare(tail_change_key(middle), key) < 0) {
            slice.first = middle + 1;
        } else {
            slice.end = middle;
        }
    }
    return slice.first;
}

void tail_cursor_open(struct tail_cursor *cursor, const struct tail_view *view,
                      struct key_span span, bool descending, uint64_t visible_through)
{
    cursor->count = 0;
    cursor->descending = descending;
    cursor->visible_through = visible_through;
    for (size_t i = 0; i < view->block_count; i++) {
        struct tail_slice slice = whole(view->blocks[i]);
        slice.first = first_not_below(slice, span.first);
        if (slice.first < slice.end && slice_compare(tail_change_key(slice.first), span.end) < 0) {
            slice.end = first_not_below(slice, span.end);
            cursor->left[cursor->count++] = slice;
        }
    }
}

/* NULL if the slice is empty. */
static const struct tail_change *front(const struct tail_cursor *cursor, struct tail_slice slice)
{
    if (slice.first == slice.end) {
        return NULL;
    }
    return cursor->descending ? slice.end - 1 : slice.first;
}

static const struct tail_change *next_key(const struct tail_cursor *cursor)
{
    const struct tail_change *best = NULL;
    for (size_t i = 0; i < cursor->count; i++) {
        const struct tail_change *change = front(cursor, cursor->left[i]);
        if (change && (!best || (compare_keys(change, best) > 0) == cursor->descending)) {
            best = change;
        }
    }
    return best;
}

/* Keys and places lie in the order of their writes, so each would otherwise be a wait for memory.
 */
static void step(const struct tail_cursor *cursor, struct tail_slice *left)
{
    left->first += cursor->descending ? 0 : 1;
    left->end -= cursor->descending ? 1 : 0;
    if (length_of(*left) > PREFETCH_DISTANCE) {
        const struct tail_change *soon =
            cursor->descending ? left->end - PREFETCH_DISTANCE : left->first + PREFETCH_DISTANCE;
        __builtin_prefetch(soon->key);
        __builtin_prefetch(soon->key + soon->key_len - 1);
        __builtin_prefetch(soon->place);
    }
}

const struct tail_change *tail_cursor_next(struct tail_cursor *cursor)
{
    const struct tail_change *newest = NULL;
    for (const struct tail_change *key; !newest && (key = next_key(cursor));) {
        for (size_t i = 0; i < cursor->count; i++) {
            struct tail_slice *left = &cursor->left[i];
            for (const struct tail_change *change;
                 (change = front(cursor, *left)) &&
                 (change == key || compare_keys(change, key) == 0);) {
                if (change->position <= cursor->visible_through &&
                    (!newest || change->position > newest->position)) {
                    newest = change;
                }
                step(cursor, left);
            }
        }
    }
    return newest;
}
