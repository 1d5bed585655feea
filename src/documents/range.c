#include "documents/range.h"

#include "base/atomic.h"
#include "documents/documents.h"

struct range_set *range_set_new(uint32_t container, size_t count)
{
    struct range_set *set = mem_zeroed(1, sizeof *set + count * sizeof(struct range));
    set->references = 1;
    set->count = count;
    pthread_mutex_init(&set->mutex, NULL);
    for (uint32_t i = 0; i < count; i++) {
        set->ranges[i].set = set;
        set->ranges[i].ordinal = i;
        set->ranges[i].id.range = range_number(container, i);
    }
    return set;
}

struct range_set *range_set_share(struct range_set *set)
{
    atomic_fetch_add(&set->references, 1);
    return set;
}

void range_set_release(struct range_set *set)
{
    if (set && atomic_fetch_sub(&set->references, 1) == 1) {
        for (size_t i = 0; i < set->count; i++) {
            index_release(set->ranges[i].index);
        }
        pthread_mutex_destroy(&set->mutex);
        free(set);
    }
}

struct horizon range_set_horizon(struct range_set *set, uint64_t now_ms)
{
    pthread_mutex_lock(&set->mutex);
    horizon_advance(&set->horizon, set->default_ttl, now_ms);
    struct horizon horizon = set->horizon;
    pthread_mutex_unlock(&set->mutex);
    return horizon;
}

void range_set_pass(struct range_set *set, struct horizon stored)
{
    pthread_mutex_lock(&set->mutex);
    set->default_ttl = TTL_UNSET;
    set->horizon.due_through = max_u64(set->horizon.due_through, stored.due_through);
    set->horizon.written_through = max_u64(set->horizon.written_through, stored.written_through);
    pthread_mutex_unlock(&set->mutex);
}

void range_set_agree(struct range_set *set, struct horizon stored, int32_t default_ttl,
                     uint64_t now_ms)
{
    pthread_mutex_lock(&set->mutex);
    set->default_ttl = default_ttl;
    set->horizon = stored;
    horizon_advance(&set->horizon, default_ttl, now_ms);
    pthread_mutex_unlock(&set->mutex);
}

void range_set_use_ttl(struct range_set *set, int32_t default_ttl, uint64_t now_ms)
{
    pthread_mutex_lock(&set->mutex);
    horizon_advance(&set->horizon, set->default_ttl, now_ms);
    set->default_ttl = default_ttl;
    horizon_advance(&set->horizon, set->default_ttl, now_ms);
    pthread_mutex_unlock(&set->mutex);
}

struct horizon range_horizon(const struct range *range, uint64_t now_ms)
{
    struct err err;
    bool knows_default = documents_check_catalog(range->home->documents, &err) == RC_OK;
    return range_set_horizon(range->set, knows_default ? now_ms : 0);
}

struct range *range_set_find(struct range_set *set, struct slice place)
{
    size_t low = 0;
    for (size_t high = set->count; high - low > 1;) {
        size_t middle = low + (high - low) / 2;
        if (slice_compare(partition_slice(&set->ranges[middle].first), place) <= 0) {
            low = middle;
        } else {
            high = middle;
        }
    }
    return &set->ranges[low];
}

struct key_span range_places(const struct range *range)
{
    bool is_last = range->ordinal + 1 == range->set->count;
    return (struct key_span){partition_slice(&range->first),
                             is_last ? SLICE_NONE : partition_slice(&range[1].first)};
}

static void raise_numbers(_Atomic uint64_t *numbers, struct slice vector)
{
    for (size_t i = 0; i < vector_count(vector); i++) {
        struct version_name name = vector_entry(vector, i);
        atomic_raise(&numbers[origin_member(name.origin)], name.number);
    }
}

void range_learn(struct range *range, const struct range_note *note)
{
    raise_numbers(range->shown_numbers, note->ceiling);
    raise_numbers(range->shown_numbers, note->held);
    raise_numbers(range->held_numbers, note->held);
}

enum rc range_check_whole(struct slice ceiling, struct err *err)
{
    if (ceiling.len > 0) {
        return err_set(err, RC_UNAVAILABLE,
                       "this region is copying these items from another, and cannot read them yet");
    }
    return RC_OK;
}

struct index *range_share_index(struct range *range)
{
    pthread_mutex_lock(&range->set->mutex);
    struct index *index = range->index ? index_share(range->index) : NULL;
    pthread_mutex_unlock(&range->set->mutex);
    return index;
}

bool range_may_expire(const struct range *range)
{
    return horizon_has_moved(range_set_horizon(range->set, 0));
}

bool range_wants_index(const struct range *range, const struct index *index,
                       const struct settings *settings)
{
    return slice_equal(index->settings.indexing.text, settings->indexing.text) &&
           index->lists_expiry == range_may_expire(range);
}

void range_replace_index(struct range *range, struct index *index)
{
    struct index *old = range->index;
    pthread_mutex_lock(&range->set->mutex);
    range->index = index;
    pthread_mutex_unlock(&range->set->mutex);
    index_release(old);
}
