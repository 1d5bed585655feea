#include "cluster/state.h"
#include "shard/courier.h"

#include <inttypes.h>

/* Long enough for a dead owner to be replaced. */
static const uint64_t PATIENCE_MS = 5 * SECOND_MS;

static struct shard_op *op_at(struct list_node *node)
{
    return CONTAINER_OF(node, struct shard_op, task.node);
}

static struct route *route_of(struct shard_route *base)
{
    return CONTAINER_OF(base, struct route, base);
}

static enum rc explain_stranding(const struct route *route, struct err *err)
{
    if (route->is_closed) {
        return err_set(err, RC_UNAVAILABLE, "this node is stopping");
    }
    TRY(shard_check_copy(route->shard, err));
    if (route->owner) {
        return err_set(err, RC_UNAVAILABLE,
                       "the owner of shard %" PRIu32 ", at %s, is out of reach", route->number,
                       route->owner->address);
    }
    return err_set(err, RC_UNAVAILABLE, "no node has shard %" PRIu32, route->number);
}

static void fail(const struct route *route, struct shard_op *op)
{
    explain_stranding(route, &op->err);
    shard_op_answer(op);
}

/* Each of these two returns false if the op has to wait. */
static bool place_visiting(struct route *route, struct shard_op *op)
{
    if (route->state == ROUTE_HERE && op->sent_to_term == route->term) {
        shard_enqueue(route->shard, op);
        return true;
    }
    bool is_over = op->sent_to_term <= route->term && route->state != ROUTE_LEAVING;
    if (is_over || op->sent_to_term < route->lease.term || route->is_closed) {
        op->is_returned = true;
        shard_op_answer(op);
        return true;
    }
    return false;
}

static bool can_forward(const struct route *route)
{
    struct err err;
    return route->state == ROUTE_AWAY && route->owner && route->lease.term > route->refused_term &&
           shard_check_copy(route->shard, &err) == RC_OK;
}

static bool forward(struct route *route, struct shard_op *op)
{
    struct flight *flight = NEW(struct flight);
    flight->op = op;
    flight->route = route;
    if (!peer_send(route->owner, flight, route->lease.term)) {
        free(flight);
        return false;
    }
    list_append(&route->flights, &flight->in_route);
    route->flights_peer = route->owner;
    route->flights_term = route->lease.term;
    return true;
}

static bool place_own(struct route *route, struct shard_op *op)
{
    bool has_flights = route->flights.count > 0;
    /* Without a lease, a turn may be stuck on the store, and nothing must queue up behind it. */
    bool has_lapsed = clock_uptime_ms() >= route->cluster->until_ms;
    bool ends_wait = op->form && op->form->ends_wait;
    if (route->state == ROUTE_HERE && !has_flights && (!has_lapsed || ends_wait)) {
        shard_enqueue(route->shard, op);
        return true;
    }
    bool is_cut_off = has_lapsed && !has_flights && route->state != ROUTE_LEAVING;
    if (route->is_closed || is_cut_off || (!op->form && can_forward(route))) {
        fail(route, op);
        return true;
    }
    if (has_flights && route->flights_term != route->lease.term) {
        return false;
    }
    return can_forward(route) && forward(route, op);
}

static bool place(struct route *route, struct shard_op *op)
{
    return op->sent_to_term != 0 ? place_visiting(route, op) : place_own(route, op);
}

static void note_stranding(struct route *route)
{
    bool is_reachable = route->state == ROUTE_HERE || (can_forward(route) && route->owner->is_up);
    if (is_reachable && route->backlog.count == 0) {
        route->stranded_ms = 0;
    } else if (route->stranded_ms == 0) {
        route->stranded_ms = clock_uptime_ms();
    }
    if (route->backlog.count > 0) {
        uint64_t waited_ms = clock_uptime_ms() - route->stranded_ms;
        pool_set_alarm(route->cluster->timers, &route->patience,
                       PATIENCE_MS - min_u64(waited_ms, PATIENCE_MS));
    }
}

/* Once one of this node's own has to wait, so do those after it. */
static void work_off_backlog(struct route *route)
{
    struct list waiting = {0};
    bool own_must_wait = false;
    for (struct list_node *node; (node = list_shift(&route->backlog));) {
        bool is_own = op_at(node)->sent_to_term == 0;
        if ((is_own && own_must_wait) || !place(route, op_at(node))) {
            own_must_wait |= is_own;
            list_append(&waiting, node);
        }
    }
    route->backlog = waiting;
    note_stranding(route);
}

static void put_in_front(struct route *route, struct list *ops)
{
    list_splice(ops, &route->backlog);
    list_splice(&route->backlog, ops);
}

/* What is in flight goes too, since an op that fails here may have been meant to end its wait. */
static void lose_patience(struct alarm *alarm)
{
    struct route *route = CONTAINER_OF(alarm, struct route, patience);
    pthread_mutex_lock(&route->mutex);
    if (route->backlog.count > 0 && clock_uptime_ms() >= route->stranded_ms + PATIENCE_MS) {
        for (struct list_node *node; (node = list_shift(&route->backlog));) {
            fail(route, op_at(node));
        }
        if (route->flights.count > 0) {
            trunk_cut(&route->flights_peer->trunk);
        }
    }
    note_stranding(route);
    pthread_mutex_unlock(&route->mutex);
}

static void submit(struct shard_route *base, struct shard_op *op)
{
    struct route *route = route_of(base);
    pthread_mutex_lock(&route->mutex);
    bool is_first_to_wait = route->backlog.count == 0 && !place(route, op);
    if (is_first_to_wait || route->backlog.count > 0) {
        list_append(&route->backlog, &op->task.node);
        note_stranding(route);
    }
    pthread_mutex_unlock(&route->mutex);
}

static void stood_down(struct shard_route *base, struct list *ops)
{
    struct route *route = route_of(base);
    pthread_mutex_lock(&route->mutex);
    route->state = ROUTE_AWAY;
    put_in_front(route, ops);
    work_off_backlog(route);
    pthread_mutex_unlock(&route->mutex);
    cluster_hurry(route->cluster);
}

void route_stir(struct route *route)
{
    pthread_mutex_lock(&route->mutex);
    work_off_backlog(route);
    pthread_mutex_unlock(&route->mutex);
}

static void take_back_returned(struct route *route)
{
    struct list ops = {0};
    for (struct list_node *node; (node = list_shift(&route->flights));) {
        struct flight *flight = CONTAINER_OF(node, struct flight, in_route);
        list_append(&ops, &flight->op->task.node);
        free(flight);
    }
    route->returned_count = 0;
    put_in_front(route, &ops);
    work_off_backlog(route);
}

void route_land(struct flight *flight)
{
    struct route *route = flight->route;
    pthread_mutex_lock(&route->mutex);
    if (flight->is_returned) {
        route->returned_count++;
        route->refused_term = route->flights_term;
    } else {
        list_remove(&route->flights, &flight->in_route);
        shard_op_answer(flight->op);
        free(flight);
    }
    if (route->flights.count == route->returned_count &&
        route->returned_count + route->backlog.count > 0) {
        take_back_returned(route);
    }
    pthread_mutex_unlock(&route->mutex);
}

static void give_orders(struct route *route, bool has_lease)
{
    bool has_lost_it = route->state == ROUTE_LEAVING && !has_lease;
    struct shard_orders orders = {
        .term = route->state == ROUTE_HERE ? route->term : 0,
        .news = route->lease.news,
        .until_ms = has_lost_it ? 0 : route->cluster->until_ms,
    };
    shard_give_orders(route->shard, orders);
    work_off_backlog(route);
}

bool route_follow_lease(struct route *route, struct roster_lease lease, struct peer *owner,
                        bool keeps)
{
    bool is_ours = lease.node == route->cluster->node;
    pthread_mutex_lock(&route->mutex);
    route->lease = lease;
    route->owner = route->is_closed ? NULL : owner;
    keeps &= is_ours && !route->is_closed;
    if (route->state == ROUTE_HERE && (!keeps || lease.term != route->term)) {
        route->state = ROUTE_LEAVING;
    } else if (route->state == ROUTE_AWAY && keeps && lease.term > route->term) {
        route->state = ROUTE_HERE;
        route->term = lease.term;
    }
    give_orders(route, is_ours && lease.term == route->term);
    bool can_give = is_ours && route->state == ROUTE_AWAY && !route->is_closed;
    pthread_mutex_unlock(&route->mutex);
    return can_give;
}

void route_close(struct route *route)
{
    pthread_mutex_lock(&route->mutex);
    bool was_here = route->state == ROUTE_HERE;
    route->is_closed = true;
    route->state = was_here ? ROUTE_LEAVING : route->state;
    route->owner = NULL;
    give_orders(route, was_here);
    pthread_mutex_unlock(&route->mutex);
}

enum route_state route_state(struct route *route)
{
    pthread_mutex_lock(&route->mutex);
    enum route_state state = route->state;
    pthread_mutex_unlock(&route->mutex);
    return state;
}

enum rc route_check_reachable(struct route *route, uint64_t patience_ms, struct err *err)
{
    pthread_mutex_lock(&route->mutex);
    note_stranding(route);
    bool is_stranded =
        route->stranded_ms != 0 && clock_uptime_ms() >= route->stranded_ms + patience_ms;
    enum rc rc = is_stranded ? explain_stranding(route, err) : RC_OK;
    pthread_mutex_unlock(&route->mutex);
    return rc;
}

struct shard_route *route_adopt(struct shard_router *router, struct shard *shard)
{
    struct route *route = NEW(struct route);
    route->base = (struct shard_route){submit, news_raise, news_spread, stood_down};
    route->cluster = CONTAINER_OF(router, struct cluster, router);
    route->shard = shard;
    route->number = shard_number(shard);
    route->patience.ring = lose_patience;
    pthread_mutex_init(&route->mutex, NULL);
    map_add(&route->cluster->routes, &route->by_number, KEY_OF(route->number));
    return &route->base;
}

struct route *route_find(struct cluster *cluster, uint64_t shard)
{
    uint32_t number = (uint32_t)shard;
    return route_at(map_find(&cluster->routes, KEY_OF(number)));
}

void route_free(struct route *route)
{
    map_remove(&route->cluster->routes, &route->by_number);
    buffer_free(&route->informed);
    pthread_mutex_destroy(&route->mutex);
    free(route);
}
