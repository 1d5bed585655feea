#include "documents/replica/lookout.h"

static const uint64_t RETRY_MS = 100;

/* A busy shard is looked at no more often, so that both regions handle many writes at a time and
 * their own clients hardly notice. A write after a pause goes at once. */
static const uint64_t PACE_MS = 5;

static uint32_t spread_of(const struct lookout *lookout)
{
    return documents_host(lookout->documents)->spread;
}

static void on_answer(struct shard_op *op)
{
    struct sentry *sentry = CONTAINER_OF(op, struct sentry, watch.op);
    struct lookout *lookout = sentry->lookout;
    struct lookout_post *post = &lookout->posts[sentry->index];
    const struct shard_watch *watch = &sentry->watch;
    lookout->ops_out--;
    sentry->is_out = false;
    sentry->has_failed = op->err.code != RC_OK;
    if (!sentry->has_failed) {
        post->changes = max_u64(watch->changes, post->epoch == watch->epoch ? post->changes : 0);
        post->epoch = watch->epoch;
        lookout->saw(lookout, SHARD_FIRST_FOR_ITEMS + sentry->index, watch);
    }
    arena_free(&sentry->watch.arena);
    if (!sentry->has_failed && sentry == &post->polling && --lookout->unanswered_polls == 0) {
        lookout->polled(lookout);
    }
}

static void send_out(struct lookout *lookout, uint32_t index, struct sentry *sentry)
{
    struct lookout_post *post = &lookout->posts[index];
    *sentry = (struct sentry){
        .watch = {.op = {.reply_to = lookout->executor, .done = on_answer},
                  .waits = sentry == &post->waiting,
                  .epoch = post->epoch,
                  .changes = post->changes},
        .lookout = lookout,
        .index = index,
        .is_out = true,
    };
    lookout->ops_out++;
    shard_watch_submit(lookout->documents, index, &sentry->watch);
}

void lookout_poll(struct lookout *lookout)
{
    lookout->unanswered_polls = spread_of(lookout);
    for (uint32_t index = 0; index < spread_of(lookout); index++) {
        send_out(lookout, index, &lookout->posts[index].polling);
    }
}

static void send_if_due(struct lookout *lookout, uint32_t index, struct sentry *sentry,
                        uint64_t now_ms, uint64_t *due_ms)
{
    uint64_t sends_at_ms = sentry->sent_ms + (sentry->has_failed ? RETRY_MS : PACE_MS);
    if (now_ms < sends_at_ms) {
        *due_ms = min_u64(*due_ms, sends_at_ms);
        return;
    }
    send_out(lookout, index, sentry);
    sentry->sent_ms = now_ms;
}

void lookout_work(struct lookout *lookout, uint64_t now_ms, uint64_t *due_ms)
{
    for (uint32_t index = 0; index < spread_of(lookout); index++) {
        struct lookout_post *post = &lookout->posts[index];
        if (!post->waiting.is_out) {
            send_if_due(lookout, index, &post->waiting, now_ms, due_ms);
        }
        if (post->polling.has_failed) {
            send_if_due(lookout, index, &post->polling, now_ms, due_ms);
        }
    }
}
