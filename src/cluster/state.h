/* state.h: what makes up a node of a cluster. Private to this folder.
 * Mutexes are taken in this order: the cluster's, a route's, and a trunk's or a shard's.
 * Times are by clock_uptime_ms. */
#pragma once

#include "base/thread.h"
#include "cluster/cluster.h"
#include "cluster/frames.h"
#include "trunk/listener.h"

#include <stdatomic.h>

/* A node relies on its leases for this long after it began its last beat. Another removes it once
 * it has seen no beat for the longer time; the difference allows for the rates of their clocks. */
static const uint64_t LEASE_MS = 2500;
static const uint64_t DEAD_AFTER_MS = 3000;

struct cluster {
    struct shard_router router;
    struct cluster_config config;
    struct roster *roster;
    SSL_CTX *dialing_tls;
    SSL_CTX *listening_tls;
    struct pool *timers;
    struct map routes; /* By shard. It does not change once the cluster has started. */

    _Atomic uint64_t node; /* Its number. It gets another if it is taken for dead. */
    _Atomic uint64_t until_ms;

    struct listener listener;
    pthread_t rounding;
    bool has_started;

    pthread_mutex_t mutex; /* Guards the rest. */
    pthread_cond_t changed;
    struct roster_view view;
    uint64_t rounds_begun;
    uint64_t view_round; /* That in which the view was read. */
    bool wants_round;
    bool is_retiring;
    bool is_stopping;
    struct list peers;
    struct list visitors;
};

/* cluster.c. With the mutex held: waits until something changes, or until that time. */
void cluster_wait(struct cluster *cluster, uint64_t until_ms);

/* With no mutex held: has the leases read now. */
void cluster_hurry(struct cluster *cluster);

/* rounds.c */
enum rc rounds_join(struct cluster *cluster, struct err *err);
void *rounds_run(void *context); /* The context is the cluster. */

/* route.c: where the ops for one shard go. */
enum route_state {
    ROUTE_AWAY,
    ROUTE_HERE,
    ROUTE_LEAVING
};

struct route {
    struct shard_route base;
    struct cluster *cluster;
    struct shard *shard;
    uint32_t number;
    struct map_node by_number;
    struct alarm patience;

    /* Under the cluster's mutex: the nodes that have the news that this one is spreading. */
    uint64_t news;
    struct buffer informed;

    pthread_mutex_t mutex; /* Guards the rest. */
    enum route_state state;
    struct roster_lease lease;
    struct peer *owner;    /* NULL unless another node has the lease. */
    uint64_t term;         /* The last that the shard has had here. */
    uint64_t refused_term; /* The last whose owner has returned an op. */
    bool is_closed;

    struct list backlog;  /* Ops that have nowhere to go yet. */
    uint64_t stranded_ms; /* Since when some have waited, or would have had to; 0 if none would. */

    /* Ops that have been sent, in order, and all to one owner. None goes elsewhere until each is
     * answered or returned, so that they are applied in order. */
    struct list flights;
    struct peer *flights_peer;
    uint64_t flights_term;
    size_t returned_count;
};

struct flight {
    struct shard_op *op;
    struct route *route;
    struct list_node in_route;
    bool is_returned;

    uint64_t name;
    struct map_node by_name; /* In its peer. */
};

static inline struct route *route_at(struct map_node *node)
{
    return node ? CONTAINER_OF(node, struct route, by_number) : NULL;
}

#define EACH_ROUTE(route, cluster)                                                  \
    for (struct route * (route) = route_at(map_first(&(cluster)->routes)); (route); \
         (route) = route_at(map_next(&(route)->by_number)))

struct shard_route *route_adopt(struct shard_router *router, struct shard *shard);
struct route *route_find(struct cluster *cluster, uint64_t shard);
void route_free(struct route *route);

/* Takes up the lease if it is this node's and it `keeps` it, and otherwise stands down. Returns
 * true if the lease is this node's to give on. */
bool route_follow_lease(struct route *route, struct roster_lease lease, struct peer *owner,
                        bool keeps);

/* Sends on whatever can now go. */
void route_stir(struct route *route);

/* Ends a flight, whose op has its outcome unless it has been returned. */
void route_land(struct flight *flight);

/* Stands down for good. Later ops fail. */
void route_close(struct route *route);

enum route_state route_state(struct route *route);

/* Fails if its ops have had nowhere to go for that long. */
enum rc route_check_reachable(struct route *route, uint64_t patience_ms, struct err *err);

/* news.c */
enum rc news_raise(struct shard_route *base, uint64_t *news, struct err *err);
void news_spread(struct shard_route *base, uint64_t news);
void news_note_informed(struct cluster *cluster, uint64_t node, uint64_t shard, uint64_t news);

/* peer.c: the connection on which this node sends to another. It has a thread of its own. */
struct peer {
    struct list_node node;
    struct cluster *cluster;
    uint64_t number;
    char *address;
    pthread_t thread;
    atomic_bool is_dismissed;
    atomic_bool is_up; /* It changes under the trunk's mutex, which also guards `flights`. */
    struct map flights;
    struct trunk trunk;
};

/* All but the last with the cluster's mutex held. A peer lasts while a route or a flight names it.
 */
struct peer *peer_for(struct cluster *cluster, const struct roster_node *node);
void peers_dismiss_absent(struct cluster *cluster);
void peers_tell_of_leases(struct cluster *cluster);
void peers_stop(struct cluster *cluster);

/* False if the connection is down. */
bool peer_send(struct peer *peer, struct flight *flight, uint64_t term);

/* visitor.c: a connection on which another node sends to this one. It has a thread of its own. */
void visitors_admit(struct listener *listener, int fd);
void visitors_dismiss_absent(struct cluster *cluster); /* With the cluster's mutex held. */
void visitors_stop(struct cluster *cluster);
