/* feeder.c: the serving side's end. It asks the shards where they stand once a round, and reads the
 * rest from the store, so it costs the writers next to nothing and can run on any node. */
#include "pairing/inventory.h"
#include "pairing/shipping.h"

/* Between rounds that leave nothing over. Waiting gathers many commits into one frame. */
static const uint64_t BUSY_INTERVAL_MS = 20;
static const uint64_t IDLE_INTERVAL_MS = 100;

struct pair_feeder {
    struct side side;
    struct pair_outlet outlet;
    struct pair_op met; /* The side as the link began. */
    bool has_met;
    bool is_subscribed;

    struct shipping shipping;
    struct partition_list partitions;
    struct pair_progress progress;
    bool has_yielded;
    uint64_t due_ms;
};

static enum rc welcome(struct pair_feeder *feeder, struct arena *arena, struct err *err)
{
    struct lineage transcript = {0};
    if (feeder->has_met) {
        TRY(side_describe(&feeder->side, &feeder->met, err));
        TRY(transcript_fetch_lineage(feeder->side.space->broker, &feeder->met, arena, &transcript,
                                     err));
        TRY(side_list_shipped(&feeder->side, feeder->met.standing.terms, true, &feeder->partitions,
                              err));
    }
    struct courier frame = outlet_begin(&feeder->outlet, FRAME_WELCOME);
    TRY(side_greet(&feeder->side, frame.out, err));
    carry_lineage(&frame, &transcript);
    carry_partition_list(&frame, &feeder->partitions);
    frame_send(&feeder->outlet.framer);
    return RC_OK;
}

/* A stranger is greeted too, and so learns why it gets no more. */
static enum rc take_hello(struct pair_feeder *feeder, struct courier *frame, struct err *err)
{
    struct pair_op meeting = greeting_take(&frame->in, PAIR_MEET);
    TRY(frame_check(frame, err));
    enum rc rc = side_act(&feeder->side, &meeting, err);
    TRY(rc == RC_NOT_FOUND ? RC_OK : rc);
    feeder->has_met = rc == RC_OK;
    return welcome(feeder, frame->arena, err);
}

static enum rc take_letters(struct pair_feeder *feeder, struct courier *frame, struct err *err)
{
    struct take_back_op take_back = {0};
    carry_take_back(frame, &take_back);
    TRY(frame_check(frame, err));
    SHARD_AWAIT(&take_back.op, broker_take_back(feeder->side.space->broker, &take_back));
    *err = take_back.op.err;
    return err->code;
}

static enum rc take_subscription(struct pair_feeder *feeder, struct courier *frame, struct err *err)
{
    struct subscription subscription = {0};
    carry_subscription(frame, &subscription);
    frame->in.failed |= feeder->is_subscribed;
    TRY(frame_check(frame, err));
    shipping_begin(&feeder->shipping, &subscription);
    feeder->is_subscribed = true;
    feeder->progress.held.messages = subscription.wants_copy
                                         ? feeder->met.standing.progress.held.messages
                                         : subscription.cursor.arrivals;
    return RC_OK;
}

static void take_echo(struct pair_feeder *feeder, struct courier *frame)
{
    struct round round = {0};
    carry_round(frame, &round);
    round.progress.synced_ms = round.is_complete ? round.began_ms : feeder->progress.synced_ms;
    round.progress.heard_ms = side_wall_ms(&feeder->side);
    feeder->progress = round.progress;
}

static enum rc take_frame(struct pair_feeder *feeder, struct courier *frame, struct err *err)
{
    struct slice bytes = frame->in.rest;
    enum pair_frame kind = (enum pair_frame)take_below(&frame->in, FRAME_WELCOME);
    frame->in.failed |= (kind == FRAME_HELLO) == feeder->has_met;
    TRY(frame_check(frame, err));
    switch (kind) {
    case FRAME_HELLO:
        return take_hello(feeder, frame, err);
    case FRAME_LETTERS:
        TRY(take_letters(feeder, frame, err));
        outlet_tell_stored(&feeder->outlet, bytes);
        return RC_OK;
    case FRAME_SUBSCRIBE:
        return take_subscription(feeder, frame, err);
    case FRAME_ECHO:
        take_echo(feeder, frame);
        return frame_check(frame, err);
    default:
        outlet_hear_stored(&feeder->outlet, &frame->in);
        return RC_OK;
    }
}

static enum rc take(void *feeder, struct slice bytes, struct err *err)
{
    struct arena arena = {0};
    enum rc rc = take_frame(feeder, &(struct courier){.in.rest = bytes, .arena = &arena}, err);
    arena_free(&arena);
    return rc;
}

/* After a load the store may be an older one, and what the two share must be worked out again. */
static enum rc look_at_side(struct pair_feeder *feeder, struct pair_op *out, struct err *err)
{
    struct pair_terms met = feeder->met.standing.terms;
    *out = (struct pair_op){.action = PAIR_NOTE, .terms = met, .progress = feeder->progress};
    TRY(side_act(&feeder->side, out, err));
    struct pair_terms now = out->standing.terms;
    if (out->load != feeder->met.load || now.id != met.id || now.term != met.term ||
        (now.role != ROLE_ACTIVE && now.role != ROLE_YIELDING)) {
        return err_set(err, RC_PRECONDITION, "the namespace's standing has changed");
    }
    return RC_OK;
}

/* The partitions are listed first, so the follower has each one's hub by the time it gets events.
 * And only a round that begins after the side has yielded can be the last. */
static enum rc ship(struct pair_feeder *feeder, struct round *round, struct err *err)
{
    struct shipping *shipping = &feeder->shipping;
    struct pair_terms terms = feeder->met.standing.terms;
    struct pair_op described;
    TRY(side_list_shipped(&feeder->side, terms, false, &feeder->partitions, err));
    TRY(look_at_side(feeder, &described, err));
    uint64_t rest_ms = REST_FACTOR * (side_wall_ms(&feeder->side) - round->began_ms);
    feeder->due_ms += min_u64(rest_ms, SECOND_MS / 2);
    TRY(ship_transcript(shipping, &described, &round->is_complete, err));
    if (round->is_complete && !terms.definitions_only) {
        TRY(ship_events(shipping, &feeder->partitions, &round->is_complete, err));
        TRY(ship_checkpoints(shipping, feeder->has_yielded, err));
    }
    round->is_last = round->is_complete && feeder->has_yielded;
    feeder->has_yielded = described.standing.terms.role == ROLE_YIELDING;

    bool is_copying = shipping->copy != COPY_NONE;
    round->lag_ms =
        round->began_ms - min_u64(described.standing.progress.synced_ms, round->began_ms);
    round->progress = (struct pair_progress){
        .position = shipping->cursor.position,
        .made = {described.arrivals, events_in(&feeder->partitions)},
        .held = {is_copying ? feeder->progress.held.messages : shipping->cursor.arrivals,
                 events_shipped(shipping, &feeder->partitions)},
        .is_copying = is_copying,
    };
    return RC_OK;
}

static enum rc send_round(struct pair_feeder *feeder, uint64_t now_ms, struct err *err)
{
    struct round round = {side_wall_ms(&feeder->side)};
    uint64_t unstored_bytes = feeder->outlet.unstored_bytes;
    feeder->due_ms = now_ms;
    TRY(ship(feeder, &round, err));
    struct courier frame = outlet_begin(&feeder->outlet, FRAME_ROUND);
    carry_round(&frame, &round);
    frame_send(&feeder->outlet.framer);
    bool is_busy = feeder->outlet.unstored_bytes > unstored_bytes || feeder->has_yielded;
    uint64_t due_ms = now_ms + (is_busy ? BUSY_INTERVAL_MS : IDLE_INTERVAL_MS);
    feeder->due_ms = round.is_complete || !is_busy ? max_u64(feeder->due_ms, due_ms) : now_ms;
    return RC_OK;
}

static enum rc work(void *context, uint64_t now_ms, uint64_t *due_ms, struct err *err)
{
    struct pair_feeder *feeder = context;
    if (feeder->is_subscribed && outlet_has_room(&feeder->outlet) && now_ms >= feeder->due_ms) {
        TRY(send_round(feeder, now_ms, err));
    }
    *due_ms = feeder->is_subscribed && outlet_has_room(&feeder->outlet) ? feeder->due_ms : NEVER;
    return RC_OK;
}

static bool end(void *context)
{
    struct pair_feeder *feeder = context;
    if (feeder->is_subscribed) {
        note_parting(&feeder->side, feeder->met.standing.terms);
    }
    shipping_free(&feeder->shipping);
    arena_free(&feeder->partitions.arena);
    buffer_free(&feeder->outlet.framer.frame);
    free(feeder);
    return true;
}

struct link_end pair_feeder_new(struct side side, struct link_outlet *outlet)
{
    struct pair_feeder *feeder = NEW(struct pair_feeder);
    feeder->side = side;
    feeder->outlet.framer.outlet = outlet;
    feeder->shipping = (struct shipping){&feeder->side, &feeder->outlet};
    return (struct link_end){feeder, take, work, end, .feeds = true};
}
