/* state.h: what a shard keeps. Private to this folder. */
#pragma once

#include "shard/journal.h"
#include "shard/routing.h"

#include <pthread.h>
#include <stdatomic.h>

struct shard {
    const struct shard_host *host;
    const struct tenant_type *type;
    uint32_t number;
    struct shard_route *route; /* NULL outside a cluster. */

    _Atomic uint64_t stamp;
    _Atomic uint64_t lease_until_ms; /* These two are by clock_uptime_ms, or NEVER. */
    _Atomic uint64_t copy_until_ms;

    pthread_mutex_t mutex; /* Guards this group. */
    struct list waiting;
    bool running; /* A turn is under way, or `task` is on its way to start one. */
    bool woken;   /* The alarm has rung since the last turn began. */
    struct shard_orders orders;
    bool must_stand_down;
    uint64_t known_news; /* That the tenant's copy has. */
    struct err last_failure;

    struct task task;
    struct alarm alarm;

    /* For the running turn only. */
    struct turn turn;
    struct journal journal;
    uint64_t last_stamp;
};

/* standing.c */
void shard_note_news(struct shard *shard, uint64_t news);
