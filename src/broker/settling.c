#include "broker/settling.h"

#include "broker/change.h"
#include "broker/entity.h"
#include "broker/entries.h"
#include "broker/lane.h"

#include <inttypes.h>
#include <stdio.h>

enum {
    DESCRIPTION_SIZE = 96
};

/* A deferred message goes back to being in the store only. */
static void leave_in_place(struct lane *lane, struct turn *turn, struct entry *entry)
{
    struct entity *entity = lane->entity;
    lane_stir(lane);
    if (entry->state != MESSAGE_READY) {
        return;
    }
    if (entry_has_expired(entry, turn)) {
        entry_expire(entity, turn, entry);
        return;
    }
    message_hold(lane, entry);
    if (entry->subqueue == SUBQUEUE_ACTIVE && !lane->session) {
        entity->expiry_check_ms = min_u64(entity->expiry_check_ms, entry->expires_ms);
        entity_touch(entity, false);
    }
}

static void abandon(struct lane *lane, struct turn *turn, struct entry *entry)
{
    struct entity *entity = lane->entity;
    entry->deliveries++;
    if (entry->deliveries < entity->settings.max_deliveries || entry->subqueue != SUBQUEUE_ACTIVE) {
        entry_store(entity, turn, entry);
        leave_in_place(lane, turn, entry);
        return;
    }
    char description[DESCRIPTION_SIZE];
    snprintf(description, sizeof description,
             "Message could not be consumed after %" PRIu64 " delivery attempts.",
             entry->deliveries);
    entry_give_reason(entry, turn, "MaxDeliveryCountExceeded", description);
    entry_dead_letter(entity, turn, entry);
}

void message_settle(struct held_message *message, struct turn *turn, enum settlement action,
                    struct slice edits)
{
    struct lane *lane = message->lane;
    struct entry entry = message_take(message, turn);
    entry_edit(&entry, turn, edits);
    switch (action) {
    case SETTLE_COMPLETE:
        entity_count_taking(lane->entity, turn, &entry, true);
        entry_destroy(lane->entity, turn, &entry);
        break;
    case SETTLE_ABANDON:
        abandon(lane, turn, &entry);
        break;
    case SETTLE_DEFER:
        entry.deliveries++;
        entry_move(lane->entity, turn, &entry, entry.subqueue, MESSAGE_DEFERRED);
        break;
    case SETTLE_DEAD_LETTER:
        entry_dead_letter(lane->entity, turn, &entry);
        break;
    default:
        leave_in_place(lane, turn, &entry);
    }
}

static struct settle_op *settle_op_of(struct change *change)
{
    return CONTAINER_OF(change, struct settle_op, change);
}

static enum rc check_edits(const struct held_message *message, struct turn *turn,
                           struct slice edits, struct err *err)
{
    struct entry edited = message->entry;
    if (edits.len == 0 || edited.edits.len + edits.len <= MAX_EDITS_SIZE) {
        return RC_OK;
    }
    entry_edit(&edited, turn, edits);
    if (edited.edits.len > MAX_EDITS_SIZE) {
        return err_set(err, RC_INVALID,
                       "a message's changed properties, with any dead-letter reason and "
                       "description, may have %d bytes",
                       MAX_EDITS_SIZE);
    }
    return RC_OK;
}

static enum rc check_settlement(struct change *change, struct turn *turn, struct err *err)
{
    const struct settle_op *settle = settle_op_of(change);
    const struct broker *broker = turn->tenant;
    struct lane *lane = NULL;
    TRY(lane_find(broker, settle->source, &lane, err));
    if (settle->action == SETTLE_DEAD_LETTER && lane->subqueue != SUBQUEUE_ACTIVE) {
        return err_set(err, RC_FORBIDDEN, "a dead letter cannot be dead-lettered again");
    }
    if (settle->action == SETTLE_RENEW && (lane->session || lane_needs_session(lane))) {
        return err_set(err, RC_FORBIDDEN,
                       "a session's messages are locked with it; renew the session's lock");
    }
    for (size_t i = 0; settle->action != SETTLE_RELEASE && i < settle->count; i++) {
        struct held_message *message = message_locked_by(lane, &settle->tokens[i]);
        if (!message || message->checked_round == broker->check_round) {
            return err_set(err, RC_LOCK_LOST,
                           "the lock has expired, or the message has been settled already");
        }
        TRY(check_edits(message, turn, settle->edits, err));
    }
    /* Only now, as one settlement may name a lock twice. */
    for (size_t i = 0; settle->action != SETTLE_RENEW && i < settle->count; i++) {
        struct held_message *message = message_locked_by(lane, &settle->tokens[i]);
        if (message) {
            message->checked_round = broker->check_round;
        }
    }
    return RC_OK;
}

static void make_settlement(struct change *change, struct turn *turn)
{
    struct settle_op *settle = settle_op_of(change);
    struct lane *lane = NULL;
    if (lane_find(turn->tenant, settle->source, &lane, &change->op.err) != RC_OK) {
        return;
    }
    entity_access(lane->entity, turn);
    for (size_t i = 0; i < settle->count; i++) {
        struct held_message *message = message_locked_by(lane, &settle->tokens[i]);
        if (message && settle->action == SETTLE_RENEW) {
            settle->locked_until_ms = message_renew(message, turn);
        } else if (message) {
            message_settle(message, turn, settle->action, settle->edits);
        }
    }
}

const struct change_type settle_change = {.check = check_settlement, .make = make_settlement};

void broker_settle(struct broker *broker, struct settle_op *settle)
{
    change_submit(broker, &settle->change, FORM_SETTLE);
}
