#include "documents/mirror.h"

#include "documents/state.h"
#include "documents/writer.h"

static const uint64_t SWEEP_MS = 10 * SECOND_MS;

/* It holds a reference to its range's set. */
struct mirror {
    struct list_node node;
    struct range *range;
    size_t users;
    bool was_used; /* Since the last sweep. */

    pthread_mutex_t mutex; /* Guards the rest, and is held while the log is read. */
    struct index *index;
    struct buffer record; /* That the index was made from. */
    uint64_t position;    /* Up to which its tail goes. All of that is durable. */
};

static void drop(struct mirrors *mirrors, struct mirror *mirror)
{
    list_remove(&mirrors->all, &mirror->node);
    mirror->range->mirror = NULL;
    range_set_release(mirror->range->set);
    index_release(mirror->index);
    buffer_free(&mirror->record);
    pthread_mutex_destroy(&mirror->mutex);
    free(mirror);
}

static void sweep(struct alarm *alarm)
{
    struct mirrors *mirrors = CONTAINER_OF(alarm, struct mirrors, sweep);
    pthread_mutex_lock(&mirrors->mutex);
    LIST_EACH (node, &mirrors->all) {
        struct mirror *mirror = CONTAINER_OF(node, struct mirror, node);
        if (mirror->users == 0 && !mirror->was_used) {
            drop(mirrors, mirror);
        } else {
            mirror->was_used = false;
        }
    }
    if (mirrors->all.count > 0) {
        pool_set_alarm(mirrors->host->readers, alarm, SWEEP_MS);
    }
    pthread_mutex_unlock(&mirrors->mutex);
}

void mirrors_init(struct mirrors *mirrors, const struct shard_host *host)
{
    *mirrors = (struct mirrors){.host = host, .sweep.ring = sweep};
    pthread_mutex_init(&mirrors->mutex, NULL);
}

void mirrors_destroy(struct mirrors *mirrors)
{
    LIST_EACH (node, &mirrors->all) {
        drop(mirrors, CONTAINER_OF(node, struct mirror, node));
    }
    pthread_mutex_destroy(&mirrors->mutex);
}

static struct mirror *take(struct mirrors *mirrors, struct range *range)
{
    pthread_mutex_lock(&mirrors->mutex);
    if (!range->mirror) {
        range->mirror = NEW(struct mirror);
        range->mirror->range = range;
        pthread_mutex_init(&range->mirror->mutex, NULL);
        range_set_share(range->set);
        list_append(&mirrors->all, &range->mirror->node);
        pool_set_alarm(mirrors->host->readers, &mirrors->sweep, SWEEP_MS);
    }
    struct mirror *mirror = range->mirror;
    mirror->users++;
    pthread_mutex_unlock(&mirrors->mutex);
    pthread_mutex_lock(&mirror->mutex);
    return mirror;
}

static void give_back(struct mirrors *mirrors, struct mirror *mirror)
{
    pthread_mutex_unlock(&mirror->mutex);
    pthread_mutex_lock(&mirrors->mutex);
    mirror->users--;
    mirror->was_used = true;
    pthread_mutex_unlock(&mirrors->mutex);
}

enum rc shared_snapshot_settle(struct shared_snapshot *shared, struct err *err)
{
    if (!shared->is_settled) {
        TRY(store_snapshot_settle(shared->store, shared->snapshot, err));
        shared->is_settled = true;
    }
    return RC_OK;
}

/* An index goes with one record. Should queries' snapshots differ in it, each starts afresh. */
static enum rc start_afresh(struct mirror *mirror, const struct resource *container,
                            struct slice record, struct err *err)
{
    struct range *range = mirror->range;
    bool spare_slot_is_used = false;
    TRY(indexing_decode(range, record, container->settings.text, &spare_slot_is_used,
                        &mirror->index, err));
    mirror->record.len = 0;
    buffer_append(&mirror->record, record);
    mirror->position = mirror->index->stored_through;
    if (!range_wants_index(range, mirror->index, &container->settings)) {
        range_announce(range, container); /* A new owner builds nothing until it is asked. */
    }
    return RC_OK;
}

static enum rc catch_up(struct mirror *mirror, const struct resource *container,
                        struct slice record, uint64_t position, struct shared_snapshot *shared,
                        struct err *err)
{
    /* A range that was never written to has no record, and takes the settings as they now are. */
    if (!mirror->index || !slice_equal(record, buffer_slice(&mirror->record)) ||
        (!record.ptr && !range_wants_index(mirror->range, mirror->index, &container->settings))) {
        index_release(mirror->index);
        mirror->index = NULL;
        TRY(shared_snapshot_settle(shared, err));
        TRY(start_afresh(mirror, container, record, err));
    }
    if (mirror->position < position) {
        TRY(shared_snapshot_settle(shared, err));
        TRY(indexing_replay(mirror->range, mirror->index, shared->store, shared->snapshot,
                            mirror->position, err));
        mirror->position = position;
    }
    return RC_OK;
}

enum rc mirror_open_view(struct mirrors *mirrors, const struct resource *container,
                         struct range *range, struct range_records records,
                         struct shared_snapshot *shared, struct index_view *view, struct err *err)
{
    struct mirror *mirror = take(mirrors, range);
    view->position = log_position_in(records.log);
    enum rc rc = catch_up(mirror, container, records.indexing, view->position, shared, err);
    if (rc == RC_OK) {
        view->index = index_share(mirror->index);
    } else {
        index_release(mirror->index); /* Its tail may have a part of the changes. */
        mirror->index = NULL;
    }
    give_back(mirrors, mirror);
    return rc;
}
