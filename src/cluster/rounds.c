/* rounds.c: the thread that keeps this node alive in the roster, and acts on what it finds there.
 * No node leads. Each removes those that it has seen fall silent, gives free leases to where the
 * plan wants them, and hands on its own. The roster lets only one such change win. */
#include "base/report.h"
#include "cluster/plan.h"
#include "cluster/state.h"

#include <inttypes.h>

static const uint64_t ROUND_MS = 250;
static const uint64_t RETRY_MS = 100;
static const uint64_t CATCHING_UP_MS = 5;
static const uint64_t SILENT_AFTER_MS = SECOND_MS;

/* When the store comes back, the others get this long to beat before any is taken for dead. */
static const uint64_t GRACE_MS = 600;

/* The last beat that this node has seen of another, and when it first did. */
struct sighting {
    uint64_t node;
    uint64_t beat;
    uint64_t seen_ms;
};

struct rounds {
    struct cluster *cluster;
    struct sighting *sightings; /* By the nodes' places in the last view. */
    size_t sighting_count;
    uint64_t steady_since_ms; /* When rounds last began to succeed in good time. */
    uint64_t last_success_ms;
    bool has_caught_up;
    bool offers_shards;
    bool is_failing;
};

static enum rc offer(struct cluster *cluster, bool offers_shards, struct err *err)
{
    uint32_t *shards = mem_zeroed(map_count(&cluster->routes), sizeof *shards);
    size_t count = 0;
    EACH_ROUTE(route, cluster)
    {
        shards[count++] = route->number;
    }
    qsort(shards, count, sizeof *shards, compare_shards);
    enum rc rc =
        roster_offer(cluster->roster, cluster->node, shards, offers_shards ? count : 0, err);
    free(shards);
    return rc;
}

enum rc rounds_join(struct cluster *cluster, struct err *err)
{
    uint64_t number = 0;
    TRY(roster_join(cluster->roster, cluster->config.identity, cluster->config.address, &number,
                    err));
    cluster->node = number;
    return RC_OK;
}

static void note_sightings(struct rounds *rounds, const struct roster_view *view, uint64_t now_ms)
{
    struct sighting *sightings = mem_zeroed(view->node_count, sizeof *sightings);
    for (size_t i = 0; i < view->node_count; i++) {
        const struct roster_node *node = &view->nodes[i];
        sightings[i] = (struct sighting){node->number, node->beat, node->seen_ms};
        for (size_t known = 0; known < rounds->sighting_count; known++) {
            const struct sighting *before = &rounds->sightings[known];
            if (before->node == sightings[i].node && before->beat == sightings[i].beat) {
                sightings[i].seen_ms = before->seen_ms;
            }
        }
    }
    free(rounds->sightings);
    rounds->sightings = sightings;
    rounds->sighting_count = view->node_count;
    if (now_ms > rounds->last_success_ms + SILENT_AFTER_MS) {
        rounds->steady_since_ms = now_ms;
    }
    rounds->last_success_ms = now_ms;
}

static enum rc remove_the_dead(const struct rounds *rounds, uint64_t began_ms, bool *has_changed,
                               struct err *err)
{
    for (size_t i = 0; i < rounds->sighting_count; i++) {
        const struct sighting *sighting = &rounds->sightings[i];
        if (began_ms >= sighting->seen_ms + DEAD_AFTER_MS &&
            began_ms >= rounds->steady_since_ms + GRACE_MS) {
            report(SEVERITY_WARNING, "taking node %" PRIu64 " for dead", sighting->node);
            TRY(roster_remove(rounds->cluster->roster, sighting->node, sighting->beat, err));
            *has_changed = true;
        }
    }
    return RC_OK;
}

/* A node that is retiring keeps a shard that nobody else will have. Call with the mutex held. */
static void obey_leases(struct cluster *cluster, const struct roster_lease *planned, size_t count,
                        struct buffer *gifts)
{
    const struct roster_view *view = &cluster->view;
    EACH_ROUTE(route, cluster)
    {
        const struct roster_lease *held =
            find_lease(view->leases, view->lease_count, route->number);
        const struct roster_lease *wanted = find_lease(planned, count, route->number);
        struct roster_lease lease = held ? *held : (struct roster_lease){route->number};
        struct roster_lease gift = lease;
        gift.node = wanted && wanted->node != 0 ? wanted->node : lease.node;
        const struct roster_node *owner =
            lease.node != cluster->node ? view_node(view, lease.node) : NULL;
        bool can_give = route_follow_lease(route, lease, owner ? peer_for(cluster, owner) : NULL,
                                           gift.node == cluster->node);
        if (can_give || (lease.node == 0 && gift.node != 0)) {
            buffer_append(gifts, slice_of(&gift, sizeof gift));
        }
    }
}

/* Takes ownership of the view, and appends the leases that this node should now give. */
static void adopt_view(struct rounds *rounds, struct roster_view view, uint64_t round,
                       struct buffer *gifts)
{
    struct cluster *cluster = rounds->cluster;
    bool *is_silent = arena_alloc(&view.arena, view.node_count * sizeof *is_silent);
    for (size_t i = 0; i < view.node_count; i++) {
        is_silent[i] = rounds->last_success_ms >= rounds->sightings[i].seen_ms + SILENT_AFTER_MS;
    }
    size_t count = 0;
    const struct roster_lease *planned = plan_leases(&view, is_silent, &view.arena, &count);

    pthread_mutex_lock(&cluster->mutex);
    arena_free(&cluster->view.arena);
    cluster->view = view;
    cluster->view_round = round;
    for (size_t i = 0; i < view.node_count; i++) {
        if (view.nodes[i].number != cluster->node) {
            peer_for(cluster, &view.nodes[i]);
        }
    }
    obey_leases(cluster, planned, count, gifts);
    peers_dismiss_absent(cluster);
    visitors_dismiss_absent(cluster);
    pthread_cond_broadcast(&cluster->changed);
    pthread_mutex_unlock(&cluster->mutex);
}

/* A shard's ops need the node's copies of others, so it offers for none until it has those. */
static bool has_every_copy(struct cluster *cluster)
{
    const struct roster_view *view = &cluster->view;
    for (size_t i = 0; i < view->lease_count; i++) {
        const struct route *route = route_find(cluster, view->leases[i].shard);
        struct err err;
        if (route && view->leases[i].news > 0 && shard_check_copy(route->shard, &err) != RC_OK) {
            return false;
        }
    }
    return true;
}

static enum rc beat(struct rounds *rounds, struct roster_view *view, struct err *err)
{
    struct cluster *cluster = rounds->cluster;
    enum rc rc = roster_beat(cluster->roster, cluster->node, view, err);
    if (rc == RC_OK) {
        return RC_OK;
    }
    arena_free(&view->arena);
    if (rc != RC_NOT_FOUND) {
        return rc;
    }
    report(SEVERITY_WARNING, "this node joins afresh: %s", err->text);
    rounds->offers_shards = false;
    rounds->has_caught_up = false;
    TRY(rounds_join(cluster, err));
    return roster_beat(cluster->roster, cluster->node, view, err);
}

static enum rc do_round(struct rounds *rounds, uint64_t round, bool offers_shards,
                        bool *has_changed, struct err *err)
{
    struct cluster *cluster = rounds->cluster;
    if (rounds->offers_shards != offers_shards) {
        TRY(offer(cluster, offers_shards, err));
        rounds->offers_shards = offers_shards;
        *has_changed = true;
    }
    struct roster_view view;
    struct buffer gifts = {0};
    uint64_t began_ms = clock_uptime_ms();
    TRY(beat(rounds, &view, err));
    cluster->until_ms = began_ms + LEASE_MS;
    note_sightings(rounds, &view, clock_uptime_ms());
    adopt_view(rounds, view, round, &gifts);
    if (!rounds->has_caught_up && has_every_copy(cluster)) {
        rounds->has_caught_up = true;
        *has_changed = true;
    }

    enum rc rc = remove_the_dead(rounds, began_ms, has_changed, err);
    if (rc == RC_OK && gifts.len > 0) {
        rc = roster_give(cluster->roster, cluster->node, (const void *)gifts.data,
                         gifts.len / sizeof(struct roster_lease), err);
        *has_changed = true;
    }
    buffer_free(&gifts);
    return rc;
}

static void report_outcome(struct rounds *rounds, enum rc rc, const struct err *err)
{
    if (rc != RC_OK && !rounds->is_failing) {
        report(SEVERITY_ERROR, "cannot renew this node's leases: %s", err->text);
    } else if (rc == RC_OK && rounds->is_failing) {
        report(SEVERITY_INFO, "this node renews its leases again");
    }
    rounds->is_failing = rc != RC_OK;
}

static uint64_t pause_after(const struct rounds *rounds)
{
    if (rounds->is_failing) {
        return RETRY_MS;
    }
    bool has_just_begun = clock_uptime_ms() < rounds->steady_since_ms + SECOND_MS;
    return has_just_begun && !rounds->has_caught_up ? CATCHING_UP_MS : ROUND_MS;
}

void *rounds_run(void *context)
{
    struct cluster *cluster = context;
    struct rounds rounds = {cluster};
    pthread_setname_np(pthread_self(), "leases");
    pthread_mutex_lock(&cluster->mutex);
    while (!cluster->is_stopping) {
        uint64_t round = ++cluster->rounds_begun;
        bool offers_shards =
            rounds.has_caught_up && !cluster->config.is_gateway && !cluster->is_retiring;
        cluster->wants_round = false;
        pthread_mutex_unlock(&cluster->mutex);

        struct err err;
        bool has_changed = false;
        uint64_t began_ms = clock_uptime_ms();
        enum rc rc = do_round(&rounds, round, offers_shards, &has_changed, &err);
        report_outcome(&rounds, rc, &err);

        /* From its start, as the leases are, so that a slow round is followed up at once. */
        uint64_t next_ms = began_ms + pause_after(&rounds);
        pthread_mutex_lock(&cluster->mutex);
        if (has_changed && rc == RC_OK) {
            peers_tell_of_leases(cluster);
            cluster->wants_round = true;
        }
        while (!cluster->is_stopping && !(cluster->wants_round && rc == RC_OK) &&
               clock_uptime_ms() < next_ms) {
            cluster_wait(cluster, next_ms);
        }
    }
    pthread_mutex_unlock(&cluster->mutex);
    free(rounds.sightings);
    return NULL;
}
