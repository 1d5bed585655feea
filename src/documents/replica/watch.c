/* watch.c: tells feeders which of a shard's ranges have new writes, once those are durable. */
#include "documents/forms.h"
#include "documents/state.h"
#include "documents/writer.h"

/* So short that a watch never has to be called back. */
static const uint64_t MAX_WAIT_MS = 500;

static enum rc park(struct shard_op *op, struct turn *turn)
{
    struct shard_watch *watch = CONTAINER_OF(op, struct shard_watch, op);
    op->parked = true;
    watch->until_ms = turn->now_ms + MAX_WAIT_MS;
    list_append(&((struct range_shard *)turn->tenant)->watches, &watch->node);
    return RC_OK;
}

void shard_watch_submit(struct documents *documents, uint32_t index, struct shard_watch *watch)
{
    watch->op.apply = park;
    watch->op.form = &range_forms[FORM_WATCH];
    shard_submit(documents->item_shards[index].shard, &watch->op);
}

static void put_changed_since(const struct range_shard *home, uint64_t changes, struct buffer *out)
{
    for (struct list_node *node = home->by_last_change.last; node; node = node->previous) {
        const struct range *range = CONTAINER_OF(node, struct range, state.replica.change_node);
        if (range->state.replica.last_change <= changes) {
            return;
        }
        put_varint(out, range->id.range);
        put_varint(out, range->state.log.last_position);
        put_sized(out, buffer_slice(&range->state.replica.progress.held));
        put_varint(out, range->state.replica.ceiling.len == 0);
    }
}

bool watched_range_take(struct reader *ranges, struct watched_range *out)
{
    if (ranges->rest.len == 0) {
        return false;
    }
    out->number = (uint32_t)take_varint(ranges);
    out->position = take_varint(ranges);
    out->held = take_sized(ranges);
    out->is_whole = take_varint(ranges) != 0;
    return !ranges->failed;
}

static void answer(struct range_shard *home, struct turn *turn, struct shard_watch *watch)
{
    home->scratch.len = 0;
    watch->is_complete = watch->epoch == home->incarnation;
    if (watch->is_complete) {
        put_changed_since(home, watch->changes, &home->scratch);
    }
    watch->ranges = arena_copy(&watch->arena, buffer_slice(&home->scratch));
    watch->epoch = home->incarnation;
    watch->changes = home->change_count;
    list_remove(&home->watches, &watch->node);
    turn_finish(turn, &watch->op);
}

void watches_answer(struct turn *turn)
{
    struct range_shard *home = turn->tenant;
    LIST_EACH (node, &home->watches) {
        struct shard_watch *watch = CONTAINER_OF(node, struct shard_watch, node);
        /* The clock may have been set back. */
        bool is_over =
            watch->until_ms <= turn->now_ms || watch->until_ms > turn->now_ms + MAX_WAIT_MS;
        if (!watch->waits || is_over || watch->epoch != home->incarnation ||
            watch->changes != home->change_count) {
            answer(home, turn, watch);
        } else {
            turn_wake_at(turn, watch->until_ms);
        }
    }
}

void watches_abandon(struct turn *turn)
{
    struct range_shard *home = turn->tenant;
    for (struct list_node *node; (node = list_shift(&home->watches));) {
        turn_finish(turn, &CONTAINER_OF(node, struct shard_watch, node)->op);
    }
}
