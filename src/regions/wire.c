#include "regions/wire.h"

#include <inttypes.h>

/* Probes come twice a second, and even the longest delay of a drill at both ends is less. */
static const uint64_t SILENCE_MS = 30 * SECOND_MS;

enum {
    LONGEST_WAIT_MS = 250
};

struct delayed_frame {
    struct list_node node;
    uint64_t since_ms;
    size_t len;
    char bytes[];
};

/* Returns false if there is no reason to. */
static bool delay(struct wire *wire, struct slice frame)
{
    if (atomic_load(&wire->conditions->delay_ms) == 0 && wire->delayed.count == 0) {
        return false;
    }
    struct delayed_frame *delayed = mem_alloc(sizeof *delayed + frame.len);
    *delayed = (struct delayed_frame){.since_ms = clock_steady_ms(), .len = frame.len};
    memcpy(delayed->bytes, frame.ptr, frame.len);
    list_append(&wire->delayed, &delayed->node);
    return true;
}

static bool is_isolated(const struct wire *wire)
{
    return atomic_load(&wire->conditions->is_isolated);
}

static void send_now(struct wire *wire, struct slice frame)
{
    if (!is_isolated(wire)) {
        trunk_send_bytes(&wire->trunk, WIRE_LINK, frame);
    } else {
        trunk_cut(&wire->trunk); /* A link must not go on with a frame missing. */
    }
}

static void send_frame(struct link_outlet *outlet, struct slice frame)
{
    struct wire *wire = CONTAINER_OF(outlet, struct wire, outlet);
    if (!wire->end.feeds || !delay(wire, frame)) {
        send_now(wire, frame);
    }
}

void wire_init(struct wire *wire, const struct wire_conditions *conditions)
{
    *wire = (struct wire){.outlet = {&wire->trunk.executor, send_frame}, .conditions = conditions};
    trunk_init(&wire->trunk);
}

void wire_destroy(struct wire *wire)
{
    trunk_destroy(&wire->trunk);
}

static struct slice address_at(struct slice addresses, size_t place)
{
    struct slice address = slice_cut(&addresses, ',');
    for (; place > 0; place--) {
        address = slice_cut(&addresses, ',');
    }
    return address;
}

enum rc wire_dial(struct trunk *trunk, struct slice addresses, size_t *next, SSL_CTX *context,
                  struct err *err)
{
    size_t count = 1;
    for (size_t i = 0; i < addresses.len; i++) {
        count += addresses.ptr[i] == ',' ? 1 : 0;
    }
    enum rc rc = RC_UNAVAILABLE;
    for (size_t tried = 0; tried < count && rc != RC_OK; tried++) {
        rc = trunk_dial(trunk, address_at(addresses, (*next)++ % count), WIRE_CONNECT_SECONDS,
                        context, err);
    }
    return rc == RC_OK ? RC_OK : (err->code = RC_UNAVAILABLE);
}

enum rc wire_check_version(struct reader *frame, struct err *err)
{
    uint64_t version = take_varint(frame);
    if (version != REPLICATION_VERSION) {
        return err_set(err, RC_UNSUPPORTED,
                       "one speaks version %" PRIu64
                       " of the protocol between regions, and the other %d",
                       version, REPLICATION_VERSION);
    }
    return RC_OK;
}

enum rc wire_take_outcome(struct reader *frame, struct err *err)
{
    struct courier courier = {.in = *frame};
    carry_failure(&courier, err);
    *frame = courier.in;
    return frame->failed ? err_set(err, RC_UNAVAILABLE, "its answer is malformed") : err->code;
}

static enum rc check_not_cut_off(const struct wire *wire, struct err *err)
{
    return is_isolated(wire) ? err_set(err, RC_UNAVAILABLE, "a drill has isolated the region")
                             : RC_OK;
}

void wire_carry(struct wire *wire, struct link_end end)
{
    wire->heard_ms = clock_steady_ms();
    wire->end = end;
}

enum rc wire_take(void *context, unsigned kind, struct reader frame, struct err *err)
{
    struct wire *wire = context;
    wire->heard_ms = clock_steady_ms();
    TRY(check_not_cut_off(wire, err));
    if (kind == WIRE_ANSWER) {
        TRY(wire_take_outcome(&frame, err));
    }
    if (kind != WIRE_LINK) {
        return err_set(err, RC_INVALID, "a frame is out of place");
    }
    bool is_held_back = !wire->end.feeds && delay(wire, frame.rest);
    return is_held_back ? RC_OK : wire->end.take(wire->end.machine, frame.rest, err);
}

static enum rc release_delayed(struct wire *wire, uint64_t *due_ms, struct err *err)
{
    enum rc rc = RC_OK;
    while (wire->delayed.first && rc == RC_OK) {
        struct delayed_frame *next = CONTAINER_OF(wire->delayed.first, struct delayed_frame, node);
        uint64_t until_ms = next->since_ms + atomic_load(&wire->conditions->delay_ms);
        if (until_ms > clock_steady_ms()) {
            *due_ms = min_u64(*due_ms, until_ms);
            break;
        }
        list_shift(&wire->delayed);
        if (wire->end.feeds) {
            send_now(wire, slice_of(next->bytes, next->len));
        } else {
            rc = wire->end.take(wire->end.machine, slice_of(next->bytes, next->len), err);
            *due_ms = 0;
        }
        free(next);
    }
    return rc;
}

enum rc wire_drive(struct wire *wire, struct err *err)
{
    trunk_run_tasks(&wire->trunk);
    uint64_t now_ms = clock_steady_ms();
    uint64_t due_ms = NEVER;
    TRY(check_not_cut_off(wire, err));
    TRY(wire->end.work(wire->end.machine, now_ms, &due_ms, err));
    TRY(release_delayed(wire, &due_ms, err));
    now_ms = clock_steady_ms();
    uint64_t wait_ms = min_u64(max_u64(due_ms, now_ms) - now_ms, LONGEST_WAIT_MS);
    TRY(trunk_transfer(&wire->trunk, (int)wait_ms, wire_take, wire, err));
    if (clock_steady_ms() - wire->heard_ms > SILENCE_MS) {
        return err_set(err, RC_TIMEOUT, "it has fallen silent");
    }
    return RC_OK;
}

void wire_end(struct wire *wire)
{
    trunk_hang_up(&wire->trunk);
    while (wire->end.machine && !wire->end.end(wire->end.machine)) {
        trunk_idle(&wire->trunk, LONGEST_WAIT_MS);
    }
    wire->end = (struct link_end){0};
    for (struct list_node *node; (node = list_shift(&wire->delayed));) {
        free(CONTAINER_OF(node, struct delayed_frame, node));
    }
}
