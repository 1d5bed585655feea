/* A stint is stored as its name and the position after which it began, the oldest first. */
#include "shard/lineage.h"

#include "base/random.h"

enum {
    FIELD_SIZE = sizeof(uint64_t),
    STINT_SIZE = 2 * FIELD_SIZE,
    /* A copy that has missed more than this many seems to have nothing in common. */
    MAX_STINTS = 256
};

static uint64_t name_at(struct lineage lineage, size_t index)
{
    return binary_load(lineage.stints.ptr + index * STINT_SIZE, FIELD_SIZE);
}

static uint64_t start_at(struct lineage lineage, size_t index)
{
    return binary_load(lineage.stints.ptr + index * STINT_SIZE + FIELD_SIZE, FIELD_SIZE);
}

/* A follower's list may name stints whose changes it has yet to get. Those do not count. */
static size_t count_of(struct lineage lineage)
{
    size_t count = lineage.stints.len / STINT_SIZE;
    while (count > 0 && start_at(lineage, count - 1) >= lineage.end) {
        count--;
    }
    return count;
}

enum rc lineage_begin_stint(struct turn *turn, struct range_id range, uint64_t end, struct err *err)
{
    struct short_key key = key_of_kind(range, KEY_STINTS);
    struct lineage so_far = {.end = end};
    TRY(turn_get(turn, FAMILY_DATA, key_slice(&key), &so_far.stints, err));
    size_t count = count_of(so_far);
    size_t forgotten = count >= MAX_STINTS ? 1 : 0;
    uint64_t name = 0;
    random_fill(&name, sizeof name);
    struct buffer record = {0};
    buffer_append(&record, slice_after(slice_head(so_far.stints, count * STINT_SIZE),
                                       forgotten * STINT_SIZE));
    put_fixed(&record, name, FIELD_SIZE);
    put_fixed(&record, end, FIELD_SIZE);
    batch_put(&turn->batch, FAMILY_DATA, key_slice(&key), buffer_slice(&record));
    buffer_free(&record);
    return RC_OK;
}

enum rc lineage_fetch(struct store *store, struct store_snapshot *snapshot, struct range_id range,
                      struct arena *arena, struct slice *stints, struct err *err)
{
    struct short_key room = key_of_kind(range, KEY_STINTS);
    struct slice key = key_slice(&room);
    return store_get(store, &(struct store_get){snapshot, FAMILY_DATA, 1, &key, stints, arena},
                     err);
}

uint64_t lineage_shared(struct lineage a, struct lineage b)
{
    size_t a_count = count_of(a);
    size_t b_count = count_of(b);
    /* Starts rise, and a shared stint has the same in both. So the later of two is not shared. */
    while (a_count > 0 && b_count > 0 && name_at(a, a_count - 1) != name_at(b, b_count - 1)) {
        if (start_at(a, a_count - 1) >= start_at(b, b_count - 1)) {
            a.end = start_at(a, --a_count);
        } else {
            b.end = start_at(b, --b_count);
        }
    }
    return a_count > 0 && b_count > 0 ? min_u64(a.end, b.end) : 0;
}

uint64_t lineage_last_stint(struct lineage lineage)
{
    size_t count = count_of(lineage);
    return count > 0 ? name_at(lineage, count - 1) : 0;
}

void carry_lineage(struct courier *courier, struct lineage *lineage)
{
    carry_slice(courier, &lineage->stints);
    CARRY(courier, lineage->end);
}
