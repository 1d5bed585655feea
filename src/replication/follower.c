/* follower.c: takes a feeder's frames, and probes how far behind it this region is. */
#include "replication/intakes.h"

static const uint64_t PROBE_INTERVAL_MS = 500;

/* The nodes of a cluster hear that it is leaving one after another, so one echo is not enough. */
enum {
    ECHOES_UNTIL_DRAINED = 2
};

enum probe_stage {
    PROBE_NONE,
    PROBE_SENT,
    PROBE_ECHOED
};

struct clock_errand {
    struct peer_clock clock;
    struct follower *follower;
};

struct follower {
    struct documents *documents;
    struct link_state *state;
    struct link_outlet silent; /* In place of the real one, once it is ending. */
    struct framer framer;
    struct intakes intakes;
    bool has_catalog;
    uint64_t catalog_changes; /* As of the last look. */

    enum probe_stage probe;
    uint64_t probe_at_ms;
    uint64_t probe_lapses; /* The intakes' count when it was sent. Another one voids it. */
    uint64_t echo_wall_ms;
    enum member_state echo_state;
    uint16_t echo_peers;
    size_t echoes_of_leaving;

    struct clock_errand clocks[MAX_SPREAD];
    size_t clocks_out;
};

static void post_state(const struct follower *follower)
{
    documents_post_link(follower->documents, follower->intakes.member, *follower->state);
}

struct follower *follower_new(struct documents *documents, uint32_t member,
                              struct link_state *state, struct link_outlet *outlet)
{
    struct follower *follower = NEW(struct follower);
    follower->documents = documents;
    follower->state = state;
    follower->framer.outlet = outlet;
    follower->intakes = (struct intakes){documents, &follower->framer, member};

    struct topology topology;
    struct buffer vector = {0};
    struct buffer *hello = frame_begin(&follower->framer, LINK_HELLO);
    documents_put_catalog_vector(documents, &vector);
    documents_topology(documents, &topology);
    put_sized(hello, buffer_slice(&vector));
    topology_put(hello, &topology);
    frame_send(&follower->framer);
    buffer_free(&vector);
    return follower;
}

/* An address may have come to lead to another region, whose reports must not pass for the member's.
 */
static enum rc take_topology(const struct follower *follower, struct reader frame,
                             struct topology *out, struct err *err)
{
    topology_take(&frame, out);
    if (frame.failed || out->own != follower->intakes.member) {
        return err_set(err, RC_FORBIDDEN, "another region answers at its address");
    }
    return RC_OK;
}

static enum rc take_catalog(struct follower *follower, struct reader frame, struct err *err)
{
    struct topology theirs;
    TRY(take_topology(follower, frame, &theirs, err));
    TRY(documents_merge_catalog(follower->documents, frame.rest, err));
    follower->has_catalog = true;
    follower->state->is_connected = true;
    post_state(follower);
    return RC_OK;
}

static enum rc take_dismissal(struct follower *follower, struct reader frame, struct err *err)
{
    struct topology theirs;
    TRY(take_topology(follower, frame, &theirs, err));
    TRY(documents_merge_topology(follower->documents, &theirs, err));
    return err_set(err, RC_FORBIDDEN, "this region has been removed from the account");
}

enum rc follower_take(struct follower *follower, struct slice bytes, struct err *err)
{
    struct reader frame = {.rest = bytes};
    enum link_frame kind = (enum link_frame)take_below(&frame, LINK_FRAMES);
    if (kind == LINK_CATALOG) {
        return take_catalog(follower, frame, err);
    }
    if (kind == LINK_DISMISSAL) {
        return take_dismissal(follower, frame, err);
    }
    if (kind == LINK_PIECES) {
        struct stream_name stream = stream_name_take(&frame);
        intakes_take_pieces(&follower->intakes, stream, frame.rest);
    } else if (kind == LINK_REFUSAL) {
        intakes_take_refusal(&follower->intakes, stream_name_take(&frame));
    } else if (kind == LINK_ECHO && follower->probe == PROBE_SENT) {
        follower->probe = PROBE_ECHOED;
        follower->echo_wall_ms = take_varint(&frame);
        follower->echo_state = (enum member_state)take_below(&frame, MEMBER_STATES);
        follower->echo_peers = (uint16_t)take_varint(&frame);
        intakes_take_debts(&follower->intakes);
    } else {
        frame.failed = true;
    }
    return frame.failed ? err_set(err, RC_INVALID, "a feeder's frame is malformed") : RC_OK;
}

static void on_clock_told(struct shard_op *op)
{
    CONTAINER_OF(op, struct clock_errand, clock.op)->follower->clocks_out--;
}

static void tell_clock(struct follower *follower)
{
    uint32_t spread = documents_host(follower->documents)->spread;
    if (follower->clocks_out > 0) {
        return;
    }
    follower->clocks_out = spread;
    for (uint32_t index = 0; index < spread; index++) {
        struct clock_errand *errand = &follower->clocks[index];
        *errand = (struct clock_errand){
            .clock = {.op = {.reply_to = follower->framer.outlet->executor, .done = on_clock_told},
                      .member = follower->intakes.member,
                      .wall_ms = follower->echo_wall_ms,
                      .peers = follower->echo_peers},
            .follower = follower,
        };
        peer_clock_submit(follower->documents, index, &errand->clock);
    }
}

static void end_probe(struct follower *follower, uint64_t now_ms)
{
    struct link_state *state = follower->state;
    follower->probe = PROBE_NONE;
    if (follower->probe_lapses != follower->intakes.lapses) {
        return;
    }
    follower->echoes_of_leaving += follower->echo_state >= MEMBER_LEAVING ? 1 : 0;
    state->is_drained = follower->echoes_of_leaving >= ECHOES_UNTIL_DRAINED;
    state->has_caught_up |= follower->echo_state == MEMBER_ACTIVE;
    state->lag_ms = now_ms - follower->probe_at_ms;
    state->probing_since_ms = 0;
    follower->probe_at_ms = now_ms + PROBE_INTERVAL_MS;
    post_state(follower);
    tell_clock(follower);
}

static void probe(struct follower *follower, uint64_t now_ms, uint64_t *due_ms)
{
    if (follower->probe == PROBE_ECHOED && follower->intakes.owing == 0) {
        end_probe(follower, now_ms);
    }
    if (follower->probe != PROBE_NONE) {
        return;
    }
    if (now_ms < follower->probe_at_ms) {
        *due_ms = min_u64(*due_ms, follower->probe_at_ms);
        return;
    }
    if (follower->state->probing_since_ms == 0) {
        follower->state->probing_since_ms = now_ms;
        post_state(follower);
    }
    if (follower->has_catalog && follower->intakes.unsubscribed == 0) {
        follower->probe = PROBE_SENT;
        follower->probe_at_ms = now_ms;
        follower->probe_lapses = follower->intakes.lapses;
        frame_begin(&follower->framer, LINK_PROBE);
        frame_send(&follower->framer);
    }
}

enum rc follower_work(struct follower *follower, uint64_t now_ms, uint64_t *due_ms, struct err *err)
{
    TRY(documents_check_catalog(follower->documents, err));
    uint64_t changes = documents_catalog_changes(follower->documents);
    if (follower->has_catalog && changes != follower->catalog_changes) {
        follower->catalog_changes = changes;
        intakes_follow_catalog(&follower->intakes);
    }
    *due_ms = NEVER;
    intakes_work(&follower->intakes, now_ms, due_ms);
    probe(follower, now_ms, due_ms);
    return RC_OK;
}

static void send_nothing(struct link_outlet *outlet, struct slice frame)
{
    (void)outlet;
    (void)frame;
}

bool follower_end(struct follower *follower)
{
    follower->silent = (struct link_outlet){follower->framer.outlet->executor, send_nothing};
    follower->framer.outlet = &follower->silent;
    struct link_state *state = follower->state;
    state->is_connected = false;
    state->probing_since_ms =
        state->probing_since_ms > 0 ? state->probing_since_ms : follower->intakes.now_ms;
    post_state(follower);
    if (follower->intakes.out.count > 0 || follower->clocks_out > 0) {
        return false;
    }
    intakes_free(&follower->intakes);
    buffer_free(&follower->framer.frame);
    free(follower);
    return true;
}
