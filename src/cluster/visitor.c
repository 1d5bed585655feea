#include "cluster/plan.h"
#include "cluster/state.h"
#include "shard/courier.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/socket.h>
#include <unistd.h>

enum {
    MAX_STRANGERS = 64, /* Connections that have yet to show the secret. */
    HELLO_TIMEOUT_MS = 3000,
};

struct visitor {
    struct list_node node;
    struct cluster *cluster;
    pthread_t thread;
    _Atomic uint64_t number; /* Of its node; 0 until it has said hello. */
    uint64_t hello_round;    /* The last that had begun by then. Under the cluster's mutex. */
    struct trunk trunk;

    /* For its thread. */
    struct map parcels; /* Those not yet answered, by name. */
    size_t parcel_count;
};

/* An op from another node, with all that it points to. */
struct parcel {
    struct visitor *visitor;
    struct route *route;
    const struct op_form *form; /* NULL for an op of our own, which ends another's wait. */
    uint64_t name;
    struct map_node by_name;
    struct arena arena;

    /* An op that names another keeps that in memory, so that no later op gets its address. */
    size_t holds;
    struct parcel *named[2];
    size_t named_count;

    max_align_t op[];
};

static struct visitor *visitor_at(struct list_node *node)
{
    return CONTAINER_OF(node, struct visitor, node);
}

static struct shard_op *op_in(struct parcel *parcel)
{
    return (struct shard_op *)parcel->op;
}

static void hold_named(struct parcel *parcel, struct parcel *named)
{
    named->holds++;
    parcel->named[parcel->named_count++] = named;
}

static void let_go(struct parcel *parcel)
{
    if (--parcel->holds == 0) {
        parcel->visitor->parcel_count--;
        free(parcel);
    }
}

static void send_answer(struct parcel *parcel)
{
    struct trunk *trunk = &parcel->visitor->trunk;
    const struct op_form *form = parcel->form;
    struct shard_op *op = op_in(parcel);
    bool has_results = form->carry_answer && (op->err.code == RC_OK || form->answers_failures);
    pthread_mutex_lock(&trunk->mutex);
    struct courier courier = {.out = trunk_begin_frame(trunk, FRAME_ANSWER)};
    CARRY(&courier, parcel->name);
    CARRY(&courier, op->is_returned);
    if (!op->is_returned) {
        carry_failure(&courier, &op->err);
        bool announced = has_results; /* A copy, since CARRY may write to what it is given. */
        CARRY(&courier, announced);
        if (has_results) {
            form->carry_answer(&courier, op);
        }
    }
    trunk_end_frame(trunk);
    pthread_mutex_unlock(&trunk->mutex);
}

static void on_done(struct shard_op *op)
{
    struct parcel *parcel = (void *)((char *)op - offsetof(struct parcel, op));
    const struct op_form *form = parcel->form;
    if (form) {
        send_answer(parcel);
        map_remove(&parcel->visitor->parcels, &parcel->by_name);
    }
    if (form && form->arena_offset > 0) {
        arena_free((struct arena *)((char *)op + form->arena_offset));
    }
    if (form && form->release) {
        form->release(op);
    }
    for (size_t i = 0; i < parcel->named_count; i++) {
        let_go(parcel->named[i]);
    }
    arena_free(&parcel->arena);
    let_go(parcel);
}

static struct parcel *new_parcel(struct visitor *visitor, struct route *route, size_t op_size,
                                 uint64_t term)
{
    struct parcel *parcel = mem_zeroed(1, sizeof *parcel + op_size);
    parcel->visitor = visitor;
    parcel->route = route;
    parcel->holds = 1;
    op_in(parcel)->reply_to = &visitor->trunk.executor;
    op_in(parcel)->done = on_done;
    op_in(parcel)->sent_to_term = term;
    visitor->parcel_count++;
    return parcel;
}

struct unpacking {
    struct courier courier;
    struct parcel *parcel;
};

static const struct shard_op *find_named(struct courier *courier, uint64_t name)
{
    struct parcel *parcel = CONTAINER_OF(courier, struct unpacking, courier)->parcel;
    struct map_node *node = map_find(&parcel->visitor->parcels, KEY_OF(name));
    if (!node || parcel->named_count == COUNT_OF(parcel->named)) {
        return NULL;
    }
    struct parcel *named = CONTAINER_OF(node, struct parcel, by_name);
    hold_named(parcel, named);
    return op_in(named);
}

static enum rc take_op(struct visitor *visitor, struct reader frame, struct err *err)
{
    uint64_t name = take_varint(&frame);
    struct route *route = route_find(visitor->cluster, take_varint(&frame));
    uint64_t term = take_varint(&frame);
    uint64_t form_number = take_varint(&frame);
    const struct op_form *form = route ? shard_form_numbered(route->shard, form_number) : NULL;
    if (!form || frame.failed || term == 0 || map_find(&visitor->parcels, KEY_OF(name))) {
        return err_set(err, RC_INVALID, "an op is malformed");
    }
    struct parcel *parcel = new_parcel(visitor, route, form->size, term);
    struct shard_op *op = op_in(parcel);
    struct unpacking unpacking = {
        {.in = frame, .tenant = shard_tenant(route->shard), .find = find_named}, parcel};
    parcel->form = form;
    parcel->name = name;
    courier_unload_into(&unpacking.courier, &parcel->arena);
    parcel->form->carry_request(&unpacking.courier, op);
    map_add(&visitor->parcels, &parcel->by_name, KEY_OF(parcel->name));
    if (unpacking.courier.in.failed) {
        err_set(&op->err, RC_UNAVAILABLE, "an op from another node is malformed");
    }
    if (op->err.code == RC_OK) {
        shard_submit_carried(route->shard, form, op);
    } else {
        on_done(op);
    }
    return RC_OK;
}

static enum rc take_hello(struct visitor *visitor, struct reader frame, struct err *err)
{
    uint64_t number = 0;
    trunk_send(&visitor->trunk, FRAME_HELLO, COURIER_VERSION, visitor->cluster->node);
    /* Over a version that differs, it is the other node that hangs up, once it has seen ours. */
    if (frame_read_hello(frame, &number, err) == RC_OK) {
        pthread_mutex_lock(&visitor->cluster->mutex);
        visitor->number = number;
        visitor->hello_round = visitor->cluster->rounds_begun;
        pthread_mutex_unlock(&visitor->cluster->mutex);
        cluster_hurry(visitor->cluster); /* It may be new. */
    }
    return RC_OK;
}

/* A node without the shard has no copy of it to be out of date. */
static void take_news(struct visitor *visitor, struct reader frame)
{
    uint64_t shard = take_varint(&frame);
    uint64_t news = take_varint(&frame);
    struct route *route = route_find(visitor->cluster, shard);
    if (!route || shard_hear_news(route->shard, news)) {
        trunk_send(&visitor->trunk, FRAME_NEWS, shard, news);
    }
}

static enum rc take_frame(void *context, unsigned kind, struct reader frame, struct err *err)
{
    struct visitor *visitor = context;
    if (visitor->number == 0) {
        return take_hello(visitor, frame, err);
    }
    if (kind == FRAME_OP) {
        return take_op(visitor, frame, err);
    }
    if (kind == FRAME_NEWS) {
        take_news(visitor, frame);
    } else {
        cluster_hurry(visitor->cluster);
    }
    return RC_OK;
}

static void abandon_parcels(struct visitor *visitor)
{
    for (struct map_node *node = map_first(&visitor->parcels); node; node = map_next(node)) {
        struct parcel *waiting = CONTAINER_OF(node, struct parcel, by_name);
        if (waiting->form->abandon) {
            struct parcel *ending = new_parcel(visitor, waiting->route, waiting->form->abandon_size,
                                               op_in(waiting)->sent_to_term);
            hold_named(ending, waiting);
            waiting->form->abandon(shard_tenant(waiting->route->shard), op_in(waiting),
                                   op_in(ending));
        }
    }
}

static void *run(void *context)
{
    struct visitor *visitor = context;
    struct err err;
    pthread_setname_np(pthread_self(), "visitor");
    trunk_secure(&visitor->trunk, visitor->cluster->listening_tls, false);
    uint64_t deadline_ms = clock_uptime_ms() + HELLO_TIMEOUT_MS;
    enum rc rc = RC_OK;
    while (rc == RC_OK && (visitor->number != 0 || clock_uptime_ms() < deadline_ms)) {
        int timeout_ms = visitor->number != 0 ? -1 : HELLO_TIMEOUT_MS;
        rc = trunk_exchange(&visitor->trunk, timeout_ms, take_frame, visitor, &err);
    }
    trunk_hang_up(&visitor->trunk);
    abandon_parcels(visitor);
    while (visitor->parcel_count > 0) {
        trunk_idle(&visitor->trunk, -1);
    }
    return NULL;
}

void visitors_admit(struct listener *listener, int fd)
{
    struct cluster *cluster = CONTAINER_OF(listener, struct cluster, listener);
    size_t strangers = 0;
    pthread_mutex_lock(&cluster->mutex);
    LIST_EACH (node, &cluster->visitors) {
        strangers += visitor_at(node)->number == 0 ? 1 : 0;
    }
    if (strangers < MAX_STRANGERS) {
        struct visitor *visitor = NEW(struct visitor);
        visitor->cluster = cluster;
        trunk_init(&visitor->trunk);
        visitor->trunk.channel.fd = fd;
        list_append(&cluster->visitors, &visitor->node);
        thread_start(&visitor->thread, run, visitor);
    } else {
        close(fd);
    }
    pthread_mutex_unlock(&cluster->mutex);
}

static void free_visitor(struct visitor *visitor)
{
    list_remove(&visitor->cluster->visitors, &visitor->node);
    trunk_destroy(&visitor->trunk);
    free(visitor);
}

/* A node joins before it says hello, so any later view that lacks it has seen it removed. */
void visitors_dismiss_absent(struct cluster *cluster)
{
    const struct roster_view *view = &cluster->view;
    LIST_EACH (node, &cluster->visitors) {
        struct visitor *visitor = visitor_at(node);
        uint64_t number = visitor->number;
        if (number != 0 && visitor->hello_round < cluster->view_round && !view_node(view, number)) {
            trunk_cut(&visitor->trunk);
        }
        if (pthread_tryjoin_np(visitor->thread, NULL) == 0) {
            free_visitor(visitor);
        }
    }
}

void visitors_stop(struct cluster *cluster)
{
    listener_close(&cluster->listener);
    LIST_EACH (node, &cluster->visitors) {
        trunk_cut(&visitor_at(node)->trunk);
    }
    LIST_EACH (node, &cluster->visitors) {
        pthread_join(visitor_at(node)->thread, NULL);
        free_visitor(visitor_at(node));
    }
}
