/* sample.h: the region at about one moment, as any of its nodes sees it.
 * It is immutable once it has been taken, and counts its references; any thread may hold one. */
#pragma once

#include "broker/namespace.h"
#include "broker/survey.h"
#include "checkpoints/checkpoints.h"
#include "documents/account.h"
#include "monitor/flow.h"
#include "pairing/side.h"

struct partition_sample {
    uint64_t lag;
    uint64_t lag_ms;
};

struct entity_sample {
    struct list_node node;
    struct map_node by_path; /* The key begins with its namespace. */
    const struct namespace *space;
    struct surveyed_entity facts;
    uint64_t oldest_ms; /* The age of its first message that is ready. */

    /* For a hub, if its partitions have answered. */
    bool has_events;
    uint64_t events; /* Ever sent to it. */

    /* For a queue or a subscription; or for a consumer group, likewise. */
    bool has_flow;
    struct flow flow;
    struct partition_sample *partitions; /* These two for a group. */
    bool is_unused;                      /* It has no checkpoint and no owner. */
};

struct container_sample {
    struct list_node node;
    const struct resource *database;
    const struct resource *container;
    bool has_outbox;
    struct backlog_totals outbox;
    uint64_t outbox_age_ms;
};

struct link_sample {
    char from[REGION_NAME_SIZE];
    bool is_connected;
    uint64_t lag_ms;
};

struct pair_sample {
    struct list_node node;
    const struct namespace *space;
    struct pair_report report;
};

struct region_totals {
    /* Since this node took its first sample. */
    uint64_t messages_in;
    uint64_t messages_out;
    uint64_t events_in;

    uint64_t active_messages;
    uint64_t dead_letters;
    uint64_t outbox_backlog;
    uint64_t replication_lag_ms;
};

struct sample {
    atomic_size_t references;
    uint64_t taken_ms;  /* Steady time, when it was begun. */
    struct err failure; /* The first, if some part is missing. */

    struct list entities;
    struct list containers;
    struct list pairs;
    struct resource_list resources; /* The databases and containers. */
    struct link_sample links[MAX_REGIONS];
    size_t link_count;
    struct region_totals totals;

    bool has_backup;
    uint64_t backup_age_ms;
    uint64_t backup_interval_ms; /* 0 if the last one had no schedule. */

    struct map entities_by_path;
    struct arena arena;
};

/* What is sampled. */
struct sample_sources {
    struct documents *documents;
    struct checkpoints *checkpoints;
    const struct namespaces *namespaces;
};

/* With nothing in it, and one reference. */
struct sample *sample_new(void);

/* Blocks, but gives up soon once `is_stopping` is set. Flows and totals go on from `previous`. */
struct sample *sample_take(struct sample_sources sources, const struct sample *previous,
                           const atomic_bool *is_stopping);

struct sample *sample_share(struct sample *sample);
void sample_release(struct sample *sample);

/* NULL if there is none. Case never matters. */
const struct entity_sample *sample_find(const struct sample *sample, const struct namespace *space,
                                        struct slice path);

static inline const struct entity_sample *entity_sample_at(const struct list_node *node)
{
    return CONTAINER_OF(node, struct entity_sample, node);
}

static inline const struct container_sample *container_sample_at(const struct list_node *node)
{
    return CONTAINER_OF(node, struct container_sample, node);
}

static inline const struct pair_sample *pair_sample_at(const struct list_node *node)
{
    return CONTAINER_OF(node, struct pair_sample, node);
}

static inline uint64_t dead_letters_of(const struct entity_sample *entity)
{
    return entity->facts.counts.dead_letters + entity->facts.counts.transfer_dead_letters;
}
