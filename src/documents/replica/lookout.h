/* lookout.h: watches every shard for items on behalf of one thread, such as a feeder's. */
#pragma once

#include "documents/replica/exchange.h"

struct lookout;

struct sentry {
    struct shard_watch watch;
    struct lookout *lookout;
    uint32_t index;
    uint64_t sent_ms;
    bool is_out;
    bool has_failed;
};

struct lookout_post {
    struct sentry waiting;
    struct sentry polling;
    uint64_t epoch; /* How far either has got. */
    uint64_t changes;
};

/* Zero it, and set the first four. */
struct lookout {
    struct documents *documents;
    struct executor *executor;
    /* These run as tasks. The second when every shard has answered a poll. */
    void (*saw)(struct lookout *lookout, uint32_t shard, const struct shard_watch *watch);
    void (*polled)(struct lookout *lookout);

    struct lookout_post posts[MAX_SPREAD];
    size_t ops_out;
    size_t unanswered_polls;
};

/* Sends out what is not out, and lowers *due_ms if it must try again. */
void lookout_work(struct lookout *lookout, uint64_t now_ms, uint64_t *due_ms);

/* Asks every shard for what it has committed by now. Call only once the last poll is over. */
void lookout_poll(struct lookout *lookout);
