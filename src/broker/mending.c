#include "broker/mending.h"

#include "broker/arrival.h"
#include "broker/bodies.h"
#include "broker/duplicates.h"
#include "broker/entity.h"
#include "broker/entries.h"
#include "broker/forms.h"
#include "broker/lane.h"
#include "broker/session.h"
#include "message/edits.h"
#include "message/encode.h"

#include <inttypes.h>

static struct mend_op *mend_op_of(struct shard_op *op)
{
    return CONTAINER_OF(op, struct mend_op, op);
}

/* For a subscription or a consumer group, its topic or hub must take messages too. */
static enum rc check_open(struct entity *entity, struct err *err)
{
    TRY(entity_check_status(owner_of(entity), STATUS_SEND_DISABLED, err));
    return entity_check_status(entity, STATUS_SEND_DISABLED, err);
}

/* Only growth needs room, so an entity that is full still takes its own letters back. */
static enum rc check_replacement(const struct entity *owner, uint64_t size, uint64_t freed,
                                 struct err *err)
{
    uint64_t limit = owner->settings.max_message_kilobytes * KIB;
    if (size > limit && size > freed) {
        return err_set(err, RC_TOO_BIG,
                       "the corrected message has %" PRIu64 " bytes, and '%s' takes %" PRIu64, size,
                       owner->path, limit);
    }
    return size > freed ? entity_check_room(owner, size - freed, err) : RC_OK;
}

/* It never got as far as its destination, so it arrives there as a new message does. */
static enum rc send_on(const struct mend_op *mend, struct entity *via, struct turn *turn,
                       const struct entry *letter, const struct entry *mended, struct err *err)
{
    struct entity *target = NULL;
    if (entity_numbered(turn->tenant, letter->bound_for, &target, err) != RC_OK) {
        return err_set(err, RC_NOT_FOUND, "the entity that it was bound for has been deleted");
    }
    struct slice stored = mend->replacement.ptr ? mend->replacement : body_read(via, turn, letter);
    struct arrival arrival;
    arrival_read(&arrival, target, message_with_edits(turn, stored, mended->edits));
    arrival.resubmissions = mended->resubmissions;
    arrival.born = mended->born;
    TRY(entity_check_sendable(target, err));
    TRY(check_replacement(target, mend->replacement.len, 0, err));
    TRY(entity_check_room(target, arrival.bytes.len, err));
    TRY(arrival_check(&arrival, err));
    entry_destroy(via, turn, letter);
    duplicates_check_in(&arrival, turn, target->next_sequence);
    arrival_enqueue(&arrival, turn, target->next_sequence++);
    return RC_OK;
}

static enum rc settle_session(const struct entity *entity, struct entry *mended, struct err *err)
{
    struct amqp_value id;
    if (!entity->settings.requires_session) {
        return RC_OK;
    }
    if (edits_find_field(mended->edits, PROPERTY_GROUP_ID, &id)) {
        mended->session = amqp_text(&id);
    }
    if (!mended->session.ptr) {
        return err_set(err, RC_FORBIDDEN,
                       "'%s' requires sessions, and it has no SessionId; resubmit it with one",
                       entity->path);
    }
    return RC_OK;
}

/* Other subscriptions keep the body that they shared with it. */
static void replace_body(struct entity *entity, struct turn *turn, struct entry *mended,
                         struct slice replacement)
{
    struct entity *owner = owner_of(entity);
    body_release(owner, turn, mended);
    mended->body = entity->topic ? owner->next_sequence++ : mended->sequence;
    mended->size = replacement.len;
    mended->shares_body = false;
    body_store(owner, turn, mended, replacement, 1);
}

static enum rc send_back(const struct mend_op *mend, struct entity *entity, struct turn *turn,
                         const struct entry *letter, struct entry *mended, struct err *err)
{
    TRY(check_open(entity, err));
    TRY(settle_session(entity, mended, err));
    if (mend->replacement.ptr) {
        TRY(check_replacement(owner_of(entity), mend->replacement.len,
                              letter->shares_body ? 0 : letter->size, err));
    }
    entry_remove(entity, turn, letter);
    mended->sequence = entity->next_sequence++;
    if (mend->replacement.ptr) {
        replace_body(entity, turn, mended, mend->replacement);
    }
    entry_insert(entity, turn, mended);
    entity->traffic.enqueued++;
    return RC_OK;
}

static void ready_for_hub(struct entity *group, struct turn *turn, struct entry *mended)
{
    struct buffer edits = {0};
    edits_set_property(&edits, SLICE(RESUBMITTED_FOR));
    amqp_put_string(&edits, group->name);
    entry_edit(mended, turn, buffer_slice(&edits));
    buffer_free(&edits);
    mended->expires_ms = NEVER;
    atomic_store(&group->broker->has_returns, true);
}

static enum rc resubmit(const struct mend_op *mend, struct entity *entity, struct turn *turn,
                        const struct entry *letter, uint64_t time_to_live_ms, struct err *err)
{
    struct entry mended = *letter;
    mended.subqueue = SUBQUEUE_ACTIVE;
    mended.state = MESSAGE_READY;
    mended.deliveries = 0;
    mended.hops = 0;
    mended.resubmissions++;
    mended.enqueued_ms = turn->now_ms;
    entry_edit(&mended, turn, mend->edits);
    if (mended.edits.len > MAX_EDITS_SIZE) {
        return err_set(err, RC_TOO_BIG, "a message's changed properties may have %d bytes",
                       MAX_EDITS_SIZE);
    }
    if (entity->kind == ENTITY_CONSUMER_GROUP) {
        ready_for_hub(entity, turn, &mended);
    } else {
        mended.expires_ms = expiry_in(entity, turn, time_to_live_ms, mended.edits);
    }
    return letter->bound_for != 0 ? send_on(mend, entity, turn, letter, &mended, err)
                                  : send_back(mend, entity, turn, letter, &mended, err);
}

static void mend_one(struct mend_op *mend, struct lane *lane, struct turn *turn,
                     const struct chosen_letter *chosen)
{
    struct mending_outcome *outcome = &mend->outcome;
    struct entry letter;
    if (!entry_get(lane, turn, MESSAGE_READY, chosen->sequence, &letter) &&
        !entry_get(lane, turn, MESSAGE_DEFERRED, chosen->sequence, &letter)) {
        outcome->missing++;
        return;
    }
    const struct held_message *held = message_held(lane->entity, letter.sequence);
    struct err err;
    enum rc rc = RC_OK;
    if (held && held->locked) {
        rc = err_set(&err, RC_EXISTS, "a receiver has it locked");
    } else if (mend->action == MEND_RESUBMIT) {
        rc = resubmit(mend, lane->entity, turn, &letter, chosen->time_to_live_ms, &err);
    } else {
        entry_destroy(lane->entity, turn, &letter);
    }
    if (rc == RC_OK) {
        outcome->count++;
    } else if (outcome->refused++ == 0) {
        err_prefix(&err, "the dead letter %" PRIu64, letter.sequence);
        outcome->first_refusal = err;
    }
}

static enum rc mend_letters(struct shard_op *op, struct turn *turn)
{
    struct mend_op *mend = mend_op_of(op);
    struct lane *lane = NULL;
    TRY(lane_find(turn->tenant, mend->source, &lane, &op->err));
    /* Transfer dead letters may be bound for other entities. */
    if (mend->action == MEND_RESUBMIT && lane->subqueue == SUBQUEUE_DEAD_LETTERS) {
        TRY(check_open(lane->entity, &op->err));
    }
    entity_access(lane->entity, turn);
    mend->outcome = (struct mending_outcome){0};
    for (size_t i = 0; i < mend->count && !turn_has_failed(turn); i++) {
        mend_one(mend, lane, turn, &mend->letters[i]);
    }
    if (mend->outcome.count > 0) {
        lane_pass_removed(lane, turn, mend->letters[mend->count - 1].sequence + 1);
    }
    return RC_OK;
}

static void foresee_mending(struct shard_op *op, struct turn *turn)
{
    const struct mend_op *mend = mend_op_of(op);
    struct lane *lane = NULL;
    struct err later;
    if (lane_find(turn->tenant, mend->source, &lane, &later) != RC_OK) {
        return;
    }
    for (size_t i = 0; i < mend->count; i++) {
        turn_want(turn, entry_key(lane, turn, MESSAGE_READY, mend->letters[i].sequence));
        if (mend->action == MEND_RESUBMIT && mend->letters[i].session.ptr) {
            session_foresee(lane->entity, turn, mend->letters[i].session);
        }
    }
}

void broker_mend(struct broker *broker, struct mend_op *mend)
{
    mend->op.foresee = foresee_mending;
    broker_submit(broker, &mend->op, FORM_MEND, mend_letters);
}

bool broker_take_news_of_returns(struct broker *broker)
{
    return atomic_exchange(&broker->has_returns, false);
}
