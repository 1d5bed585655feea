/* lag.h: how far each consumer group's checkpoints are behind its hub's partitions. */
#pragma once

#include "broker/namespace.h"
#include "checkpoints/checkpoints.h"

/* Why a partition's checkpoint does not count. */
enum lag_doubt {
    DOUBT_NONE,
    DOUBT_OLDER_THAN_HUB, /* It is left from a deleted hub of the same name. */
    DOUBT_PAST_THE_END,
    DOUBT_SHARED_HOST, /* It may be another namespace's. */
};

/* Its slices last for the visit. */
struct lag {
    const struct namespace *space;
    struct slice hub;
    struct slice group;
    uint32_t partition;

    uint64_t next_sequence; /* One more than the last event's. */
    bool has_checkpoint;
    uint64_t checkpoint;
    enum lag_doubt doubt;

    uint64_t events;    /* Those that are retained and come after the checkpoint. */
    uint64_t age_ms;    /* Of the oldest of them; 0 if there is none. */
    struct slice owner; /* Absent if nobody has claimed the partition lately. */
};

struct lag_query {
    struct checkpoints *checkpoints;
    const struct namespaces *namespaces;
    uint64_t (*wall_ms)(void);

    /* Each narrows the query unless it is NULL or absent. Case never matters. */
    const struct namespace *space;
    struct slice hub;
    struct slice group;

    /* In order of namespace, hub, group and partition. A failure ends the query. */
    enum rc (*visit)(void *context, const struct lag *lag, struct err *err);
    void *context;
};

/* RC_NOT_FOUND if it names a hub or group that is not there. It waits for writers and searchers, so
 * neither those nor an event loop may call. */
enum rc lag_measure(const struct lag_query *query, struct err *err);
