/* routing.h: what a shard and a cluster ask of each other.
 * In a cluster every node opens every shard, and a lease says which of them takes its turns. */
#pragma once

#include "shard/shard.h"

/* The cluster's side of one shard. */
struct shard_route {
    /* Takes every op that is submitted. Any thread may call. */
    void (*submit)(struct shard_route *route, struct shard_op *op);

    /* These two in a turn. The first numbers a piece of news, and the second tells the other nodes
     * to read the shard again. None serves from an older copy once it returns. */
    enum rc (*raise_news)(struct shard_route *route, uint64_t *news, struct err *err);
    void (*spread_news)(struct shard_route *route, uint64_t news);

    /* The shard has been told to stop, and has. None of these ops has had any effect. */
    void (*stood_down)(struct shard_route *route, struct list *ops);
};

struct shard_router {
    /* The route must last until the shard is closed. */
    struct shard_route *(*adopt)(struct shard_router *router, struct shard *shard);
};

/* What a shard is to do, as of the cluster's last look at the leases. */
struct shard_orders {
    /* 0 unless it is to take turns. After a term, neither it nor `until_ms` may rise until the
     * shard has stood down. */
    uint64_t term;
    uint64_t news;
    uint64_t until_ms; /* By clock_uptime_ms. After that another node may own it, or have news. */
};

/* Any thread may make these calls. */
void shard_give_orders(struct shard *shard, struct shard_orders orders);

/* True if this node's copy has that news. If not, it soon will. */
bool shard_hear_news(struct shard *shard, uint64_t news);

/* Only while its orders have a term. */
void shard_enqueue(struct shard *shard, struct shard_op *op);

/* Fails once its orders have run out. */
enum rc shard_check_lease(struct shard *shard, struct err *err);

/* The failure of its last turn, if that failed. */
enum rc shard_check_last_turn(struct shard *shard, struct err *err);

uint32_t shard_number(const struct shard *shard);

/* The forms that it takes are its tenant's, and then the probe's. NULL for any other number. */
const struct op_form *shard_form_numbered(const struct shard *shard, uint64_t number);
uint64_t shard_form_number(const struct shard *shard, const struct op_form *form);

/* Submits an op that has come from another node in that form. */
void shard_submit_carried(struct shard *shard, const struct op_form *form, struct shard_op *op);

void *shard_tenant(const struct shard *shard);
