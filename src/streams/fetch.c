/* fetch.c: reads events from the store, on other threads than the writers', and on any node.
 * It goes no further than the owner has said is durable. */
#include "streams/state.h"

enum {
    FAR_BEHIND_EVENTS = 20000
};

struct event event_take(struct reader *reader)
{
    struct event event = {.sequence = take_varint(reader)};
    event.enqueued_ms = take_varint(reader);
    struct reader stored = {.rest = take_sized(reader)};
    event.key = take_optional(&stored);
    event.message = stored.rest;
    return event;
}

static bool add_event(void *context, const struct log_change *change)
{
    struct fetch_op *fetch = context;
    put_varint(&fetch->events, change->position - 1);
    put_varint(&fetch->events, change->committed_ms);
    put_sized(&fetch->events, change->bytes);
    fetch->from = change->position;
    bool is_full = change->ends_entry && fetch->events.len >= fetch->max_bytes;
    return !is_full && fetch->from < fetch->state.next;
}

/* What is missing counts as trimmed, which a deposed primary of PostgreSQL must not get to say. */
static enum rc skip_to_time(struct fetch_op *fetch, struct store *store, uint64_t wall_ms)
{
    uint64_t stored = 0;
    TRY(log_last_position(store, NULL, fetch->state.range, &stored, &fetch->op.err));
    if (stored < fetch->state.next) {
        return err_set(&fetch->op.err, RC_UNAVAILABLE,
                       "the hub has been deleted, or the store is behind the partition's node");
    }
    return log_last_before(store, fetch->state.range, wall_ms, fetch->from, fetch->state.next,
                           &fetch->from, &fetch->op.err);
}

static enum rc read_events(struct fetch_op *fetch, struct store *store)
{
    fetch->from = max_u64(fetch->from, fetch->state.first);
    if (fetch->not_before_ms > 0) {
        TRY(skip_to_time(fetch, store, fetch->not_before_ms));
    }
    while (fetch->from < fetch->state.next && fetch->events.len == 0) {
        uint64_t from = fetch->from;
        struct log_scan scan = {fetch->state.range, from, add_event, fetch,
                                .expected_bytes = max_u64(fetch->max_bytes, 1)};
        enum rc rc = log_read(store, &scan, &fetch->op.err);
        if (rc != RC_OK && rc != RC_NOT_FOUND) {
            return rc;
        }
        if (fetch->events.len > 0) {
            break;
        }
        /* They have been trimmed since the watch, or it is in a gap. Nothing else is before the
         * time 0. */
        TRY(skip_to_time(fetch, store, 0));
        if (fetch->from == from) {
            return err_set(&fetch->op.err, RC_CORRUPT, "a partition's stored events have a gap");
        }
    }
    return RC_OK;
}

static void run_fetch(struct task *task)
{
    struct fetch_op *fetch = CONTAINER_OF(task, struct fetch_op, op.task);
    fetch->op.err.code = read_events(fetch, fetch->streams->host->store);
    shard_op_answer(&fetch->op);
}

void streams_fetch(struct streams *streams, struct fetch_op *fetch)
{
    fetch->streams = streams;
    fetch->events.len = 0;
    bool is_far_behind =
        max_u64(fetch->from, fetch->state.first) + FAR_BEHIND_EVENTS < fetch->state.next;
    struct pool *pool = is_far_behind ? streams->host->stragglers : streams->host->searchers;
    executor_post(pool_executor(pool), &fetch->op.task, run_fetch);
}
