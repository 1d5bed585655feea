/* news.c: how an owner makes sure that no node serves from an old copy of its shard.
 * The news is first counted in the roster, where a node's next beat finds it. So each node either
 * says that it has read the shard again, or stops relying on its copy within one lease. */
#include "cluster/state.h"

static const uint64_t FIRST_REMINDER_MS = 2;
static const uint64_t LONGEST_REMINDER_MS = 100;

static bool is_informed(const struct route *route, uint64_t node)
{
    for (struct reader nodes = {buffer_slice(&route->informed)}; nodes.rest.len > 0;) {
        if (take_varint(&nodes) == node) {
            return true;
        }
    }
    return false;
}

void news_note_informed(struct cluster *cluster, uint64_t node, uint64_t shard, uint64_t news)
{
    struct route *route = route_find(cluster, shard);
    pthread_mutex_lock(&cluster->mutex);
    if (route && route->news == news && !is_informed(route, node)) {
        put_varint(&route->informed, node);
        pthread_cond_broadcast(&cluster->changed);
    }
    pthread_mutex_unlock(&cluster->mutex);
}

/* These two with the cluster's mutex held. */
static void remind_peers(const struct route *route)
{
    LIST_EACH (node, &route->cluster->peers) {
        struct peer *peer = CONTAINER_OF(node, struct peer, node);
        if (peer->is_up && !is_informed(route, peer->number)) {
            trunk_send(&peer->trunk, FRAME_NEWS, route->number, route->news);
        }
    }
}

static bool all_are_informed(const struct route *route)
{
    const struct cluster *cluster = route->cluster;
    for (size_t i = 0; i < cluster->view.node_count; i++) {
        uint64_t node = cluster->view.nodes[i].number;
        if (node != cluster->node && !is_informed(route, node)) {
            return false;
        }
    }
    return true;
}

/* A node may have joined just before the news, so the list of nodes is read again after it. */
static void wait_until_known(struct route *route)
{
    struct cluster *cluster = route->cluster;
    uint64_t earlier_rounds = cluster->rounds_begun;
    uint64_t reminded_ms = clock_uptime_ms();
    uint64_t deadline_ms = reminded_ms + DEAD_AFTER_MS;
    uint64_t pause_ms = FIRST_REMINDER_MS;
    cluster->wants_round = true;
    pthread_cond_broadcast(&cluster->changed);
    while (cluster->view_round <= earlier_rounds || !all_are_informed(route)) {
        cluster_wait(cluster, reminded_ms + pause_ms);
        uint64_t now_ms = clock_uptime_ms();
        if (now_ms >= deadline_ms) {
            return;
        }
        if (now_ms >= reminded_ms + pause_ms) {
            remind_peers(route);
            reminded_ms = now_ms;
            pause_ms = min_u64(2 * pause_ms, LONGEST_REMINDER_MS);
        }
    }
}

enum rc news_raise(struct shard_route *base, uint64_t *news, struct err *err)
{
    struct route *route = CONTAINER_OF(base, struct route, base);
    pthread_mutex_lock(&route->mutex);
    struct roster_lease lease = {route->number, .term = route->term};
    pthread_mutex_unlock(&route->mutex);
    TRY(roster_raise_news(route->cluster->roster, &lease, err));
    *news = lease.news;
    return RC_OK;
}

void news_spread(struct shard_route *base, uint64_t news)
{
    struct route *route = CONTAINER_OF(base, struct route, base);
    pthread_mutex_lock(&route->cluster->mutex);
    route->news = news;
    route->informed.len = 0;
    remind_peers(route);
    wait_until_known(route);
    pthread_mutex_unlock(&route->cluster->mutex);
}
