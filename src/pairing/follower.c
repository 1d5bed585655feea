/* follower.c: the passive side's end. It stores each frame before it takes the next. */
#include "base/report.h"
#include "pairing/frames.h"
#include "pairing/handback.h"

#include <inttypes.h>

enum stage {
    STAGE_NEW,
    STAGE_GREETED,
    STAGE_HANDING_BACK,
    STAGE_FOLLOWING
};

struct pair_follower {
    struct side side;
    struct pair_outlet outlet;
    enum stage stage;
    struct pair_terms terms; /* Its own, after the meeting. */
    bool has_been_unpaired;
    struct handback *handback;
    uint64_t letter_count;
    uint32_t draft;
};

static enum rc take_welcome(struct pair_follower *follower, struct courier *frame, struct err *err)
{
    struct pair_op meeting = greeting_take(&frame->in, PAIR_MEET);
    struct partners_holdings theirs = {0};
    carry_lineage(frame, &theirs.transcript);
    carry_partition_list(frame, &theirs.partitions);
    TRY(frame_check(frame, err));
    TRY(side_act(&follower->side, &meeting, err));
    follower->terms = meeting.standing.terms;
    if (meeting.terms.role == ROLE_PASSIVE) {
        return err_set(err, RC_DISABLED, "it is passive there too; force the promotion of either");
    }
    follower->has_been_unpaired = meeting.terms.role == ROLE_UNPAIRED;
    follower->stage = STAGE_HANDING_BACK;
    return handback_begin(&follower->side, &theirs, &follower->handback, err);
}

static enum rc take_replay(struct pair_follower *follower, struct courier *frame, struct err *err)
{
    struct replay_op replay = {0};
    carry_replay(frame, &replay);
    TRY(frame_check(frame, err));
    replay.term = follower->terms.term;
    replay.draft = follower->draft;
    SHARD_AWAIT(&replay.op, broker_replay(follower->side.space->broker, &replay));
    follower->draft = replay.draft;
    *err = replay.op.err;
    return err->code;
}

static enum rc take_pieces(struct pair_follower *follower, struct courier *frame, struct err *err)
{
    struct buffer ops = {0};
    while (frame->in.rest.len > 0 && !frame->in.failed) {
        struct mirror_op mirror = {0};
        carry_piece(frame, &mirror.piece);
        frame->in.failed |= mirror.piece.through < mirror.piece.after;
        buffer_append(&ops, slice_of(&mirror, sizeof mirror));
    }
    enum rc rc = frame_check(frame, err);
    if (rc == RC_OK) {
        rc =
            side_mirror(&follower->side, (void *)ops.data, ops.len / sizeof(struct mirror_op), err);
    }
    buffer_free(&ops);
    return rc;
}

static enum rc take_round(struct pair_follower *follower, struct courier *frame, struct err *err)
{
    struct round round = {0};
    carry_round(frame, &round);
    TRY(frame_check(frame, err));
    struct courier echo = outlet_begin(&follower->outlet, FRAME_ECHO);
    carry_round(&echo, &round);
    frame_send(&follower->outlet.framer);

    uint64_t now_ms = side_wall_ms(&follower->side);
    struct pair_op note = {.action = PAIR_NOTE, .terms = follower->terms};
    note.progress = round.progress;
    note.progress.heard_ms = now_ms;
    note.progress.synced_ms = now_ms - min_u64(round.lag_ms, now_ms);
    TRY(side_act(&follower->side, &note, err));
    struct pair_op take_over = {.action = PAIR_TAKE_OVER, .terms = follower->terms};
    return round.is_last ? side_act(&follower->side, &take_over, err) : RC_OK;
}

static enum rc take_frame(struct pair_follower *follower, struct courier *frame, struct err *err)
{
    static const enum stage stages[PAIR_FRAMES] = {
        [FRAME_WELCOME] = STAGE_GREETED,  [FRAME_STORED] = STAGE_HANDING_BACK,
        [FRAME_REPLAY] = STAGE_FOLLOWING, [FRAME_PIECES] = STAGE_FOLLOWING,
        [FRAME_MARKS] = STAGE_FOLLOWING,  [FRAME_ROUND] = STAGE_FOLLOWING,
    };
    struct slice bytes = frame->in.rest;
    enum pair_frame kind = (enum pair_frame)take_below(&frame->in, PAIR_FRAMES);
    frame->in.failed |= kind < FRAME_STORED || stages[kind] != follower->stage;
    TRY(frame_check(frame, err));
    switch (kind) {
    case FRAME_WELCOME:
        return take_welcome(follower, frame, err);
    case FRAME_STORED:
        outlet_hear_stored(&follower->outlet, &frame->in);
        return RC_OK;
    case FRAME_ROUND:
        return take_round(follower, frame, err);
    case FRAME_REPLAY:
        TRY(take_replay(follower, frame, err));
        break;
    case FRAME_PIECES:
        TRY(take_pieces(follower, frame, err));
        break;
    default:
        TRY(checkpoints_mirror(follower->side.checkpoints, frame->in.rest, err));
    }
    outlet_tell_stored(&follower->outlet, bytes);
    return RC_OK;
}

static enum rc take(void *follower, struct slice bytes, struct err *err)
{
    struct arena arena = {0};
    enum rc rc = take_frame(follower, &(struct courier){.in.rest = bytes, .arena = &arena}, err);
    arena_free(&arena);
    return rc;
}

static enum rc greet(struct pair_follower *follower, struct err *err)
{
    TRY(side_greet(&follower->side, outlet_begin(&follower->outlet, FRAME_HELLO).out, err));
    frame_send(&follower->outlet.framer);
    follower->stage = STAGE_GREETED;
    return RC_OK;
}

/* Even without any, so that the link is not silent while it looks through a long backlog. */
static enum rc send_letters(struct pair_follower *follower, struct err *err)
{
    struct take_back_op letters;
    TRY(handback_next(follower->handback, &letters, err));
    if (!handback_is_done(follower->handback)) {
        struct courier frame = outlet_begin(&follower->outlet, FRAME_LETTERS);
        carry_take_back(&frame, &letters);
        outlet_send_to_be_stored(&follower->outlet);
        follower->letter_count += letters.count;
    }
    return RC_OK;
}

static enum rc subscribe(struct pair_follower *follower, const struct pair_op *described,
                         struct err *err)
{
    struct buffer marks = {0};
    struct subscription subscription = {handback_needs_copy(follower->handback),
                                        {described->position, described->arrivals}};
    enum rc rc =
        side_list_shipped(&follower->side, follower->terms, true, &subscription.partitions, err);
    if (rc == RC_OK) {
        rc = own_marks_collect(side_marks(&follower->side), &marks, err);
    }
    if (rc == RC_OK) {
        struct courier frame = outlet_begin(&follower->outlet, FRAME_SUBSCRIBE);
        subscription.marks = buffer_slice(&marks);
        carry_subscription(&frame, &subscription);
        frame_send(&follower->outlet.framer);
        follower->stage = STAGE_FOLLOWING;
    }
    arena_free(&subscription.partitions.arena);
    buffer_free(&marks);
    return rc;
}

static enum rc finish_handing_back(struct pair_follower *follower, struct err *err)
{
    struct pair_op described;
    if (follower->letter_count > 0) {
        report(SEVERITY_WARNING,
               "%" PRIu64 " messages and events of the namespace '%.*s' were never replicated, and "
               "are now its partner's dead letters",
               follower->letter_count, SLICE_ARG(follower->side.space->name));
    }
    TRY(side_describe(&follower->side, &described, err));
    if (follower->has_been_unpaired) {
        return side_release(&follower->side, &described.standing, err);
    }
    TRY(handback_finish(follower->handback, err));
    TRY(subscribe(follower, &described, err));
    handback_free(follower->handback);
    follower->handback = NULL;
    return RC_OK;
}

static enum rc work(void *context, uint64_t now_ms, uint64_t *due_ms, struct err *err)
{
    struct pair_follower *follower = context;
    *due_ms = NEVER;
    if (follower->stage != STAGE_HANDING_BACK) {
        return follower->stage == STAGE_NEW ? greet(follower, err) : RC_OK;
    }
    if (handback_is_done(follower->handback)) {
        return follower->outlet.unstored_bytes == 0 ? finish_handing_back(follower, err) : RC_OK;
    }
    if (!outlet_has_room(&follower->outlet)) {
        return RC_OK;
    }
    *due_ms = now_ms;
    return send_letters(follower, err);
}

static bool end(void *context)
{
    struct pair_follower *follower = context;
    if (follower->stage == STAGE_FOLLOWING) {
        note_parting(&follower->side, follower->terms);
    }
    handback_free(follower->handback);
    buffer_free(&follower->outlet.framer.frame);
    free(follower);
    return true;
}

struct link_end pair_follower_new(struct side side, struct link_outlet *outlet)
{
    struct pair_follower *follower = NEW(struct pair_follower);
    follower->side = side;
    follower->outlet.framer.outlet = outlet;
    return (struct link_end){follower, take, work, end};
}
