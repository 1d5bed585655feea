#include "base/report.h"
#include "cluster/plan.h"
#include "cluster/state.h"
#include "shard/keys.h"
#include "tls/shared_key.h"
#include "json/json.h"

#include <inttypes.h>
#include <unistd.h>

static const uint64_t START_TIMEOUT_MS = 30 * SECOND_MS;
static const uint64_t HANDOVER_TIMEOUT_MS = 10 * SECOND_MS;
static const uint64_t POLL_MS = 2;

/* Longer than a dead owner takes to be replaced, or the loss of one node would fail all the others.
 */
static const uint64_t UNHEALTHY_AFTER_MS = 6 * SECOND_MS;

void cluster_wait(struct cluster *cluster, uint64_t until_ms)
{
    uint64_t now_ms = clock_uptime_ms();
    condition_wait(&cluster->changed, &cluster->mutex,
                   clock_steady_ms() + (max_u64(until_ms, now_ms) - now_ms));
}

void cluster_hurry(struct cluster *cluster)
{
    pthread_mutex_lock(&cluster->mutex);
    cluster->wants_round = true;
    pthread_cond_broadcast(&cluster->changed);
    pthread_mutex_unlock(&cluster->mutex);
}

enum rc cluster_open(const struct cluster_config *config, struct roster *roster,
                     struct cluster **out, struct err *err)
{
    struct cluster *cluster = NEW(struct cluster);
    cluster->router.adopt = route_adopt;
    cluster->config = *config;
    cluster->roster = roster;
    cluster->dialing_tls = tls_shared_key_client(&cluster->config.secret);
    cluster->listening_tls = tls_shared_key_server(&cluster->config.secret);
    pthread_mutex_init(&cluster->mutex, NULL);
    pthread_cond_init(&cluster->changed, NULL);
    *out = cluster;
    return listener_open(&cluster->listener, config->listen_address, config->port, err);
}

struct shard_router *cluster_router(struct cluster *cluster)
{
    return &cluster->router;
}

/* With the mutex held: tries until it succeeds, fails in a way that will not pass, or time is up.
 */
static enum rc wait_for(struct cluster *cluster, enum rc (*check)(struct cluster *, struct err *),
                        uint64_t timeout_ms, struct err *err)
{
    uint64_t deadline_ms = clock_uptime_ms() + timeout_ms;
    enum rc rc = check(cluster, err);
    while (rc == RC_UNAVAILABLE && clock_uptime_ms() < deadline_ms) {
        cluster_wait(cluster, clock_uptime_ms() + POLL_MS);
        rc = check(cluster, err);
    }
    return rc;
}

static enum rc check_ready(struct cluster *cluster, struct err *err)
{
    EACH_ROUTE(route, cluster)
    {
        if (shard_check_last_turn(route->shard, err) != RC_OK) {
            return err_wrap(err, "load shard %" PRIu32, route->number);
        }
    }
    EACH_ROUTE(route, cluster)
    {
        TRY(route_check_reachable(route, 0, err));
        TRY(shard_check_copy(route->shard, err));
        if (route_state(route) == ROUTE_HERE) {
            TRY(shard_check_stamp(route->shard, shard_stamp(route->shard), err));
        }
    }
    return RC_OK;
}

enum rc cluster_start(struct cluster *cluster, struct pool *timers, struct err *err)
{
    cluster->timers = timers;
    TRY(rounds_join(cluster, err));
    cluster->has_started = true;
    listener_start(&cluster->listener, visitors_admit);
    thread_start(&cluster->rounding, rounds_run, cluster);
    pthread_mutex_lock(&cluster->mutex);
    enum rc rc = wait_for(cluster, check_ready, START_TIMEOUT_MS, err);
    pthread_mutex_unlock(&cluster->mutex);
    return rc == RC_OK ? RC_OK : err_wrap(err, "join the cluster");
}

enum rc cluster_check_health(struct cluster *cluster, struct err *err)
{
    pthread_mutex_lock(&cluster->mutex);
    bool is_retiring = cluster->is_retiring;
    pthread_mutex_unlock(&cluster->mutex);
    if (is_retiring) {
        return err_set(err, RC_UNAVAILABLE, "this node is stopping");
    }
    EACH_ROUTE(route, cluster)
    {
        TRY(shard_check_lease(route->shard, err));
        TRY(route_check_reachable(route, UNHEALTHY_AFTER_MS, err));
    }
    return RC_OK;
}

static void write_lease(struct buffer *out, const struct roster_lease *lease,
                        const struct roster_node *owner)
{
    json_write_separator(out);
    buffer_printf(out, "{\"shard\":%" PRIu32 ",\"holds\":\"%s\"", lease->shard,
                  shard_use_name(shard_use_of(lease->shard)));
    if (owner) {
        buffer_printf(out, ",\"node\":%" PRIu64 ",\"address\":", owner->number);
        json_write_string(out, owner->address);
    } else {
        buffer_text(out, ",\"node\":null,\"address\":null");
    }
    buffer_printf(out, ",\"term\":%" PRIu64 "}", lease->term);
}

void cluster_write_leases(struct cluster *cluster, struct buffer *out)
{
    const struct roster_view *view = &cluster->view;
    buffer_byte(out, '[');
    pthread_mutex_lock(&cluster->mutex);
    for (size_t i = 0; i < view->lease_count; i++) {
        write_lease(out, &view->leases[i], view_node(view, view->leases[i].node));
    }
    pthread_mutex_unlock(&cluster->mutex);
    buffer_byte(out, ']');
}

static enum rc check_handed_over(struct cluster *cluster, struct err *err)
{
    const struct roster_view *view = &cluster->view;
    if (clock_uptime_ms() >= cluster->until_ms) {
        return err_set(err, RC_TIMEOUT, "its leases have lapsed");
    }
    for (size_t i = 0; i < view->lease_count; i++) {
        const struct roster_lease *lease = &view->leases[i];
        for (size_t other = 0; lease->node == cluster->node && other < view->node_count; other++) {
            const struct roster_node *node = &view->nodes[other];
            if (node->number != cluster->node && node_offers(node, lease->shard)) {
                return err_set(err, RC_UNAVAILABLE, "it still has shard %" PRIu32, lease->shard);
            }
        }
    }
    return RC_OK;
}

void cluster_retire(struct cluster *cluster)
{
    struct err err;
    pthread_mutex_lock(&cluster->mutex);
    cluster->is_retiring = true;
    cluster->wants_round = true;
    pthread_cond_broadcast(&cluster->changed);
    if (cluster->has_started &&
        wait_for(cluster, check_handed_over, HANDOVER_TIMEOUT_MS, &err) != RC_OK) {
        report(SEVERITY_WARNING, "this node stops without a handover: %s", err.text);
    }
    pthread_mutex_unlock(&cluster->mutex);
}

static enum rc check_stood_down(struct cluster *cluster, struct err *err)
{
    EACH_ROUTE(route, cluster)
    {
        if (route_state(route) != ROUTE_AWAY) {
            return err_set(err, RC_UNAVAILABLE, "shard %" PRIu32 " is in a turn", route->number);
        }
    }
    return RC_OK;
}

void cluster_stop(struct cluster *cluster)
{
    if (!cluster || !cluster->has_started) {
        return;
    }
    struct err err;
    EACH_ROUTE(route, cluster)
    {
        route_close(route);
    }
    pthread_mutex_lock(&cluster->mutex);
    enum rc rc = wait_for(cluster, check_stood_down, HANDOVER_TIMEOUT_MS, &err);
    cluster->is_stopping = true;
    pthread_cond_broadcast(&cluster->changed);
    pthread_mutex_unlock(&cluster->mutex);
    pthread_join(cluster->rounding, NULL);

    /* If this fails, the others will take it for dead. */
    if (rc == RC_OK &&
        roster_remove(cluster->roster, cluster->node, ROSTER_ANY_BEAT, &err) == RC_OK) {
        pthread_mutex_lock(&cluster->mutex);
        peers_tell_of_leases(cluster);
        pthread_mutex_unlock(&cluster->mutex);
    }
    visitors_stop(cluster);
    peers_stop(cluster);
}

void cluster_free(struct cluster *cluster)
{
    if (!cluster) {
        return;
    }
    for (struct route *route; (route = route_at(map_first(&cluster->routes)));) {
        route_free(route);
    }
    listener_close(&cluster->listener);
    arena_free(&cluster->view.arena);
    SSL_CTX_free(cluster->dialing_tls);
    SSL_CTX_free(cluster->listening_tls);
    pthread_cond_destroy(&cluster->changed);
    pthread_mutex_destroy(&cluster->mutex);
    free(cluster);
}
