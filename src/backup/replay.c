#include "backup/replay.h"

#include "documents/replica/exchange.h"

static const size_t MAX_WAITING_BYTES = 16 * MIB;

enum {
    WRITER_THREADS = 8
};

/* The clock stands still at the plan's moment, so nothing expires that was alive then. */
static uint64_t moment_ms;

static uint64_t tell_moment(void)
{
    return moment_ms;
}

struct waiting_range {
    struct map_node node;
    uint32_t number;
    struct resource *container;
    struct buffer pieces;
    struct slice untaken;
    struct range_merge merge;
};

struct replay {
    const struct restore_plan *plan;
    uint32_t peer;
    struct shard_host host;
    struct documents *documents; /* NULL until there is a write. */

    struct map waiting;
    size_t waiting_bytes;
    struct short_key commit; /* Of the last write. */
};

static struct waiting_range *waiting_at(struct map_node *node)
{
    return node ? CONTAINER_OF(node, struct waiting_range, node) : NULL;
}

static void forget_waiting(struct replay *replay)
{
    for (struct waiting_range *range; (range = waiting_at(map_first(&replay->waiting)));) {
        map_remove(&replay->waiting, &range->node);
        resource_release(range->container);
        buffer_free(&range->pieces);
        free(range);
    }
    replay->waiting_bytes = 0;
}

/* Gives every range one turn's worth, and says how many had any left. */
static size_t submit_round(struct replay *replay)
{
    struct shard_wait wait;
    size_t count = 0;
    shard_wait_begin(&wait);
    for (struct map_node *node = map_first(&replay->waiting); node; node = map_next(node)) {
        struct waiting_range *range = waiting_at(node);
        range->merge = (struct range_merge){
            .container = range->container,
            .range = &range->container->ranges->ranges[range->number % MAX_RANGES_PER_CONTAINER],
            .member = replay->peer,
            .subscription = 1,
            .pieces = range->untaken,
        };
        if (range->untaken.len > 0) {
            shard_wait_add(&wait, &range->merge.op);
            range_merge_submit(&range->merge);
            count++;
        }
    }
    shard_wait_end(&wait);
    return count;
}

static enum rc merge_waiting(struct replay *replay, struct err *err)
{
    enum rc rc = RC_OK;
    while (rc == RC_OK && submit_round(replay) > 0) {
        for (struct map_node *node = map_first(&replay->waiting); node; node = map_next(node)) {
            struct waiting_range *range = waiting_at(node);
            range->untaken = slice_after(range->untaken, range->merge.taken);
            arena_free(&range->merge.arena);
            if (range->merge.op.err.code != RC_OK) {
                *err = range->merge.op.err;
                rc = err->code;
            }
        }
    }
    forget_waiting(replay);
    return rc;
}

static enum rc find_waiting(struct replay *replay, uint32_t number, struct waiting_range **out,
                            struct err *err)
{
    *out = waiting_at(map_find(&replay->waiting, KEY_OF(number)));
    if (*out) {
        return RC_OK;
    }
    if (!replay->documents) {
        TRY(documents_open(&replay->host, (struct documents_config){1}, &replay->documents, err));
    }
    struct waiting_range *range = NEW(struct waiting_range);
    range->number = number;
    range->container = documents_find(replay->documents, number >> ORDINAL_BITS);
    map_add(&replay->waiting, &range->node, KEY_OF(range->number));
    *out = range;
    return RC_OK;
}

static enum rc take_write(void *context, const struct backup_record *record, struct err *err)
{
    struct replay *replay = context;
    struct slice commit = slice_head(record->key, SHORT_KEY_CAPACITY);
    if (record->kind == RECORD_PART) {
        replay->commit.len = 0;
        return RC_OK;
    }
    if (take_fixed(&(struct reader){commit}, sizeof(uint64_t)) > replay->plan->writes_until_ms) {
        return RC_OK;
    }
    /* Between commits only, so that every transaction arrives whole. */
    if (replay->waiting_bytes >= MAX_WAITING_BYTES &&
        !slice_equal(commit, key_slice(&replay->commit))) {
        TRY(merge_waiting(replay, err));
    }
    struct waiting_range *range = NULL;
    TRY(find_waiting(replay, record->id.range, &range, err));
    buffer_append(&range->pieces, record->value);
    range->untaken = buffer_slice(&range->pieces);
    replay->waiting_bytes += record->value.len;
    replay->commit = key_from(commit);
    return RC_OK;
}

enum rc replay_writes(const struct restore_plan *plan, struct store *store, uint32_t peer,
                      struct read_meter *meter, struct err *err)
{
    struct pool *threads = pool_new("writer", WRITER_THREADS);
    struct replay replay = {
        plan, peer, {store, threads, threads, threads, threads, tell_moment, plan->spread}};
    moment_ms = plan->moment_ms;
    enum rc rc =
        restore_plan_read(plan, (struct plan_reading){true, take_write, &replay, meter}, err);
    if (rc == RC_OK) {
        rc = merge_waiting(&replay, err);
    }
    forget_waiting(&replay);
    pool_free(threads);
    documents_close(replay.documents);
    return rc;
}
