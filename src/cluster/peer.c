#include "base/report.h"
#include "cluster/plan.h"
#include "cluster/state.h"
#include "shard/courier.h"

#include <inttypes.h>

enum {
    CONNECT_SECONDS = 1,
    HELLO_TIMEOUT_MS = 3000,
    FIRST_REDIAL_MS = 5,
    LONGEST_REDIAL_MS = 200
};

static struct peer *peer_at(struct list_node *node)
{
    return CONTAINER_OF(node, struct peer, node);
}

bool peer_send(struct peer *peer, struct flight *flight, uint64_t term)
{
    struct shard_op *op = flight->op;
    const struct route *route = flight->route;
    pthread_mutex_lock(&peer->trunk.mutex);
    bool is_up = peer->is_up;
    if (is_up) {
        struct courier courier = {.out = trunk_begin_frame(&peer->trunk, FRAME_OP)};
        flight->name = (uintptr_t)op;
        map_add(&peer->flights, &flight->by_name, KEY_OF(flight->name));
        put_varint(courier.out, flight->name);
        put_varint(courier.out, route->number);
        put_varint(courier.out, term);
        put_varint(courier.out, shard_form_number(route->shard, op->form));
        op->form->carry_request(&courier, op);
        trunk_end_frame(&peer->trunk);
    }
    pthread_mutex_unlock(&peer->trunk.mutex);
    return is_up;
}

/* Takes the first if the name is absent. NULL if there is none. */
static struct flight *take_flight(struct peer *peer, struct slice name)
{
    pthread_mutex_lock(&peer->trunk.mutex);
    struct map_node *node = name.ptr ? map_find(&peer->flights, name) : map_first(&peer->flights);
    if (node) {
        map_remove(&peer->flights, node);
    }
    pthread_mutex_unlock(&peer->trunk.mutex);
    return node ? CONTAINER_OF(node, struct flight, by_name) : NULL;
}

static enum rc take_answer(struct peer *peer, struct reader frame, struct err *err)
{
    struct courier courier = {.in = frame};
    uint64_t name = take_varint(&courier.in);
    struct flight *flight = take_flight(peer, KEY_OF(name));
    if (!flight) {
        return err_set(err, RC_INVALID, "it answered an op that was not sent");
    }
    struct shard_op *op = flight->op;
    bool has_results = false;
    CARRY(&courier, flight->is_returned);
    if (!flight->is_returned) {
        carry_failure(&courier, &op->err);
        CARRY(&courier, has_results);
    }
    if (has_results) {
        op->form->carry_answer(&courier, op);
    }
    if (courier.in.failed) {
        err_set(&op->err, RC_UNAVAILABLE, "the answer from %s is malformed", peer->address);
    }
    route_land(flight);
    return RC_OK;
}

static void set_up(struct peer *peer, bool is_up)
{
    pthread_mutex_lock(&peer->trunk.mutex);
    peer->is_up = is_up;
    pthread_mutex_unlock(&peer->trunk.mutex);
}

static enum rc take_hello(struct peer *peer, struct reader frame, struct err *err)
{
    uint64_t number = 0;
    TRY(frame_read_hello(frame, &number, err));
    if (number != peer->number) {
        return err_set(err, RC_UNAVAILABLE, "another node answers there");
    }
    set_up(peer, true);
    EACH_ROUTE(route, peer->cluster)
    {
        route_stir(route);
    }
    return RC_OK;
}

static enum rc take_frame(void *context, unsigned kind, struct reader frame, struct err *err)
{
    struct peer *peer = context;
    if (kind == FRAME_HELLO) {
        return take_hello(peer, frame, err);
    }
    if (kind == FRAME_NEWS) {
        uint64_t shard = take_varint(&frame);
        news_note_informed(peer->cluster, peer->number, shard, take_varint(&frame));
        return RC_OK;
    }
    return take_answer(peer, frame, err);
}

static enum rc dial(struct peer *peer, struct err *err)
{
    TRY(trunk_dial(&peer->trunk, slice_from(peer->address), CONNECT_SECONDS,
                   peer->cluster->dialing_tls, err));
    trunk_send(&peer->trunk, FRAME_HELLO, COURIER_VERSION, peer->cluster->node);
    uint64_t deadline_ms = clock_uptime_ms() + HELLO_TIMEOUT_MS;
    while (!peer->is_up) {
        if (clock_uptime_ms() >= deadline_ms) {
            return err_set(err, RC_TIMEOUT, "it does not answer");
        }
        TRY(trunk_exchange(&peer->trunk, HELLO_TIMEOUT_MS, take_frame, peer, err));
    }
    return RC_OK;
}

static void fail_flights(struct peer *peer)
{
    set_up(peer, false);
    for (struct flight *flight; (flight = take_flight(peer, SLICE_NONE));) {
        err_set(&flight->op->err, RC_UNAVAILABLE, "the node at %s was lost before it answered",
                peer->address);
        route_land(flight);
    }
}

/* A failure is reported once it has lasted, and then no more until the node has been reached. */
static void *run(void *context)
{
    struct peer *peer = context;
    pthread_setname_np(pthread_self(), "peer");
    int pause_ms = FIRST_REDIAL_MS;
    while (!peer->is_dismissed) {
        struct err err;
        enum rc rc = dial(peer, &err);
        pause_ms = rc == RC_OK ? FIRST_REDIAL_MS : pause_ms;
        while (rc == RC_OK && !peer->is_dismissed) {
            rc = trunk_exchange(&peer->trunk, -1, take_frame, peer, &err);
        }
        fail_flights(peer);
        trunk_hang_up(&peer->trunk);
        if (pause_ms < LONGEST_REDIAL_MS && 2 * pause_ms >= LONGEST_REDIAL_MS) {
            report(SEVERITY_WARNING, "cannot reach the node at %s: %s", peer->address, err.text);
        }
        trunk_idle(&peer->trunk, peer->is_dismissed ? 0 : pause_ms);
        pause_ms = (int)min_u64(2 * (uint64_t)pause_ms, LONGEST_REDIAL_MS);
    }
    return NULL;
}

struct peer *peer_for(struct cluster *cluster, const struct roster_node *node)
{
    LIST_EACH (known, &cluster->peers) {
        if (peer_at(known)->number == node->number) {
            return peer_at(known);
        }
    }
    struct peer *peer = NEW(struct peer);
    peer->cluster = cluster;
    peer->number = node->number;
    peer->address = mem_string(node->address);
    trunk_init(&peer->trunk);
    list_append(&cluster->peers, &peer->node);
    thread_start(&peer->thread, run, peer);
    return peer;
}

static void dismiss(struct peer *peer)
{
    peer->is_dismissed = true;
    trunk_cut(&peer->trunk);
}

static void free_peer(struct peer *peer)
{
    list_remove(&peer->cluster->peers, &peer->node);
    trunk_destroy(&peer->trunk);
    free(peer->address);
    free(peer);
}

void peers_dismiss_absent(struct cluster *cluster)
{
    LIST_EACH (node, &cluster->peers) {
        struct peer *peer = peer_at(node);
        if (view_node(&cluster->view, peer->number)) {
            continue;
        }
        dismiss(peer);
        if (pthread_tryjoin_np(peer->thread, NULL) == 0) {
            free_peer(peer);
        }
    }
}

void peers_tell_of_leases(struct cluster *cluster)
{
    LIST_EACH (node, &cluster->peers) {
        if (peer_at(node)->is_up) {
            trunk_send(&peer_at(node)->trunk, FRAME_LEASES, 0, 0);
        }
    }
}

void peers_stop(struct cluster *cluster)
{
    LIST_EACH (node, &cluster->peers) {
        dismiss(peer_at(node));
    }
    LIST_EACH (node, &cluster->peers) {
        pthread_join(peer_at(node)->thread, NULL);
        pthread_mutex_lock(&cluster->mutex);
        free_peer(peer_at(node));
        pthread_mutex_unlock(&cluster->mutex);
    }
}
