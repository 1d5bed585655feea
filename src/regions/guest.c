/* guest.c: a connection from another region, on a thread of its own. It follows, or makes a call.
 */
#include "base/thread.h"
#include "pairing/link.h"
#include "regions/state.h"

#include <unistd.h>

enum {
    /* Until a guest's first frame proves that it has the secret, and after its answer. */
    PATIENCE_MS = 5000,
    MAX_STRANGERS = 64
};

struct guest {
    struct list_node node;
    struct regions *regions;
    pthread_t thread;
    struct wire wire;
    atomic_bool is_known;
    uint64_t leaves_at_ms;
};

static struct guest *guest_at(struct list_node *node)
{
    return CONTAINER_OF(node, struct guest, node);
}

static enum rc take_follower(struct guest *guest, unsigned kind, struct reader frame,
                             struct err *err)
{
    struct wire *wire = &guest->wire;
    TRY(wire_check_version(&frame, err));
    TRY(check_not_isolated(guest->regions, err));
    if (kind == WIRE_FOLLOW) {
        wire_carry(wire, feeder_as_end(feeder_new(guest->regions->documents, &wire->outlet)));
        return RC_OK;
    }
    struct side side;
    TRY(side_named(guest->regions, frame.rest, &side, err));
    wire_carry(wire, pair_feeder_new(side, &wire->outlet));
    return RC_OK;
}

static enum rc take_frame(void *context, unsigned kind, struct reader frame, struct err *err)
{
    struct guest *guest = context;
    if (guest->wire.end.machine) {
        return wire_take(&guest->wire, kind, frame, err);
    }
    if (atomic_exchange(&guest->is_known, true)) {
        return RC_OK; /* It has yet to see that it was refused. */
    }
    struct buffer answer = {0};
    struct err refusal;
    if (kind != WIRE_FOLLOW && kind != WIRE_FOLLOW_PAIR) {
        call_serve(guest->regions, frame, &answer);
    } else if (take_follower(guest, kind, frame, &refusal) != RC_OK) {
        carry_failure(&(struct courier){.out = &answer}, &refusal);
    }
    if (answer.len > 0) {
        trunk_send_bytes(&guest->wire.trunk, WIRE_ANSWER, buffer_slice(&answer));
    }
    buffer_free(&answer);
    guest->leaves_at_ms = clock_steady_ms() + PATIENCE_MS;
    return RC_OK;
}

static void *run(void *context)
{
    struct guest *guest = context;
    struct wire *wire = &guest->wire;
    struct err err;
    enum rc rc = RC_OK;
    pthread_setname_np(pthread_self(), "feeder");
    thread_become_unhurried();
    trunk_secure(&wire->trunk, guest->regions->listening_tls, false);
    guest->leaves_at_ms = clock_steady_ms() + PATIENCE_MS;
    while (rc == RC_OK && !wire->end.machine && clock_steady_ms() < guest->leaves_at_ms) {
        rc = trunk_exchange(&wire->trunk, PATIENCE_MS, take_frame, guest, &err);
        /* A long answer has as long as it takes, while it is being read. */
        if (guest->is_known && wire->trunk.channel.wire.len > 0) {
            guest->leaves_at_ms = clock_steady_ms() + PATIENCE_MS;
        }
    }
    while (rc == RC_OK && wire->end.machine) {
        rc = wire_drive(wire, &err);
    }
    /* Such as the alert which tells a region that its secret is wrong. */
    channel_write(&wire->trunk.channel, &err);
    wire_end(wire);
    return NULL;
}

static void free_guest(struct list *guests, struct guest *guest)
{
    list_remove(guests, &guest->node);
    wire_destroy(&guest->wire);
    free(guest);
}

void guests_admit(struct listener *listener, int fd)
{
    struct regions *regions = CONTAINER_OF(listener, struct regions, listener);
    size_t strangers = 0;
    pthread_mutex_lock(&regions->mutex);
    LIST_EACH (node, &regions->guests) {
        if (pthread_tryjoin_np(guest_at(node)->thread, NULL) == 0) {
            free_guest(&regions->guests, guest_at(node));
        } else {
            strangers += guest_at(node)->is_known ? 0 : 1;
        }
    }
    if (strangers < MAX_STRANGERS) {
        struct guest *guest = NEW(struct guest);
        guest->regions = regions;
        wire_init(&guest->wire, &regions->conditions);
        guest->wire.trunk.channel.fd = fd;
        list_append(&regions->guests, &guest->node);
        thread_start(&guest->thread, run, guest);
    } else {
        close(fd);
    }
    pthread_mutex_unlock(&regions->mutex);
}

void guests_wake(struct regions *regions)
{
    LIST_EACH (node, &regions->guests) {
        trunk_wake(&guest_at(node)->wire.trunk);
    }
}

void guests_stop(struct regions *regions)
{
    listener_close(&regions->listener);
    LIST_EACH (node, &regions->guests) {
        trunk_cut(&guest_at(node)->wire.trunk);
    }
    LIST_EACH (node, &regions->guests) {
        pthread_join(guest_at(node)->thread, NULL);
        free_guest(&regions->guests, guest_at(node));
    }
}
