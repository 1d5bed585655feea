#include "replication/lookout.h"

static const uint64_t RETRY_MS = 100;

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

void lookout_work(struct lookout *lookout, uint64_t now_ms, uint64_t *due_ms)
{
    bool may_retry = now_ms >= lookout->retry_at_ms;
    for (uint32_t index = 0; index < spread_of(lookout); index++) {
        struct lookout_post *post = &lookout->posts[index];
        struct sentry *sentries[] = {&post->waiting, &post->polling};
        for (size_t i = 0; i < COUNT_OF(sentries); i++) {
            struct sentry *sentry = sentries[i];
            if (sentry->has_failed && !may_retry) {
                *due_ms = min_u64(*due_ms, lookout->retry_at_ms);
            } else if (sentry->has_failed) {
                lookout->retry_at_ms = now_ms + RETRY_MS;
                send_out(lookout, index, sentry);
            } else if (!sentry->is_out && sentry == &post->waiting) {
                send_out(lookout, index, sentry);
            }
        }
    }
}
