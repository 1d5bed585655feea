/* sending.c: sends and schedules messages, and cancels scheduled ones. */
#include "broker/change.h"
#include "broker/duplicates.h"
#include "broker/entity.h"
#include "broker/entries.h"
#include "broker/session.h"

#include <inttypes.h>

/* Of one send's messages times its topic's rules. This bounds the copies that it can make. */
enum {
    MAX_EVALUATIONS = 500000
};

static struct send_op *send_op_of(struct change *change)
{
    return CONTAINER_OF(change, struct send_op, change);
}

static uint64_t size_of(const struct send_op *send)
{
    uint64_t bytes = 0;
    for (size_t i = 0; i < send->count; i++) {
        bytes += send->messages[i].len;
    }
    return bytes;
}

static enum rc check_destination(const struct send_op *send, const struct turn *turn,
                                 struct entity **out, struct err *err)
{
    TRY(entity_numbered(turn->tenant, send->entity, out, err));
    TRY(entity_check_sendable(*out, err));
    return entity_check_room(*out, size_of(send), err);
}

static enum rc check_messages(const struct send_op *send, struct entity *entity, struct err *err)
{
    if (send->count * entity->rule_count > MAX_EVALUATIONS) {
        return err_set(err, RC_TOO_BIG,
                       "the topic '%s' has %zu rules, so a batch may have %zu messages",
                       entity->path, entity->rule_count, MAX_EVALUATIONS / entity->rule_count);
    }
    for (size_t i = 0; entity->settings.requires_session && i < send->count; i++) {
        struct arrival arrival;
        arrival_read(&arrival, entity, send->messages[i]);
        TRY(arrival_check(&arrival, err));
    }
    return RC_OK;
}

/* The queue that keeps what the destination cannot take; NULL if there is none. */
static struct entity *find_via(const struct send_op *send, const struct turn *turn)
{
    struct entity *via = NULL;
    struct err none;
    bool exists =
        !send->sequences && entity_numbered(turn->tenant, send->via, &via, &none) == RC_OK;
    return exists && via->kind == ENTITY_QUEUE ? via : NULL;
}

static enum rc check_send(struct change *change, struct turn *turn, struct err *err)
{
    const struct send_op *send = send_op_of(change);
    struct entity *entity = NULL;
    if (check_destination(send, turn, &entity, err) != RC_OK) {
        const struct entity *via = find_via(send, turn);
        TRY(via ? entity_check_room(via, size_of(send), err) : err->code);
    }
    /* Even for a destination that is full: a transaction's earlier changes may make room. */
    return entity ? check_messages(send, entity, err) : RC_OK;
}

static void reserve_sequences(struct change *change, struct turn *turn)
{
    struct send_op *send = send_op_of(change);
    struct entity *entity = NULL;
    if (send->sequences &&
        entity_numbered(turn->tenant, send->entity, &entity, &change->op.err) == RC_OK) {
        for (size_t i = 0; i < send->count; i++) {
            send->sequences[i] = entity->next_sequence++;
        }
        entity_touch(entity, true);
    }
}

static void send_one(struct send_op *send, struct turn *turn, struct entity *entity, size_t index)
{
    struct arrival arrival;
    arrival_read(&arrival, entity, send->messages[index]);
    uint64_t reserved = send->sequences ? send->sequences[index] : 0;
    uint64_t sequence = reserved != 0 ? reserved : entity->next_sequence;
    uint64_t original = duplicates_check_in(&arrival, turn, sequence);
    if (send->sequences) {
        send->sequences[index] = original != 0 ? original : sequence;
    }
    if (original != 0) {
        entity_access(entity, turn);
        return;
    }
    entity->next_sequence += reserved == 0;
    if (send->sequences || arrival_due_ms(&arrival) > turn->now_ms) {
        arrival_schedule(&arrival, turn, sequence);
    } else {
        arrival_enqueue(&arrival, turn, sequence);
    }
}

/* Returns how many of the first messages the entity has had already. */
static size_t check_in(const struct send_op *send, struct turn *turn)
{
    bool is_consigned = send->consignment.source != 0;
    return is_consigned ? record_check_in(turn, send->entity, send->consignment, send->count) : 0;
}

static void make_send(struct change *change, struct turn *turn)
{
    struct send_op *send = send_op_of(change);
    struct entity *entity = NULL;
    struct entity *via = find_via(send, turn);
    struct err cause;
    if (via && check_destination(send, turn, &entity, &cause) != RC_OK) {
        for (size_t i = 0; i < send->count; i++) {
            struct arrival arrival;
            arrival_read(&arrival, via, send->messages[i]);
            arrival_keep_undelivered(&arrival, turn, via->next_sequence++, send->entity, &cause);
        }
    } else if (entity_numbered(turn->tenant, send->entity, &entity, &cause) == RC_OK) {
        for (size_t i = check_in(send, turn); i < send->count; i++) {
            send_one(send, turn, entity, i);
        }
    }
}

static void foresee_send(struct shard_op *op, struct turn *turn)
{
    const struct send_op *send = CONTAINER_OF(op, struct send_op, change.op);
    struct entity *entity = NULL;
    struct err later;
    if (send->change.trial ||
        entity_numbered(turn->tenant, send->entity, &entity, &later) != RC_OK ||
        (!entity->settings.detects_duplicates && !entity->settings.requires_session)) {
        return;
    }
    for (size_t i = 0; i < send->count; i++) {
        struct arrival arrival;
        arrival_read(&arrival, entity, send->messages[i]);
        duplicates_foresee(&arrival, turn);
        if (entity->settings.requires_session) {
            session_foresee(entity, turn, amqp_text(&arrival.fields[PROPERTY_GROUP_ID]));
        }
    }
}

const struct change_type send_change = {check_send, reserve_sequences, make_send};

void broker_send(struct broker *broker, struct send_op *send)
{
    send->change.op.foresee = foresee_send;
    change_submit(broker, &send->change, FORM_SEND);
}

static enum rc check_cancel(struct change *change, struct turn *turn, struct err *err)
{
    const struct cancel_op *cancel = CONTAINER_OF(change, struct cancel_op, change);
    struct entity *entity = NULL;
    TRY(entity_numbered(turn->tenant, cancel->entity, &entity, err));
    TRY(entity_check_sendable(entity, err));
    for (size_t i = 0; i < cancel->count; i++) {
        struct entry entry;
        if (!entry_get(&entity->lanes[SUBQUEUE_ACTIVE], turn, MESSAGE_SCHEDULED,
                       cancel->sequences[i], &entry)) {
            return err_set(err, RC_NO_MESSAGE,
                           "'%s' has no scheduled message %" PRIu64
                           "; it may have been enqueued or cancelled already",
                           entity->path, cancel->sequences[i]);
        }
    }
    return RC_OK;
}

static void make_cancel(struct change *change, struct turn *turn)
{
    const struct cancel_op *cancel = CONTAINER_OF(change, struct cancel_op, change);
    struct entity *entity = NULL;
    if (entity_numbered(turn->tenant, cancel->entity, &entity, &change->op.err) != RC_OK) {
        return;
    }
    entity_access(entity, turn);
    for (size_t i = 0; i < cancel->count; i++) {
        struct entry entry;
        if (entry_get(&entity->lanes[SUBQUEUE_ACTIVE], turn, MESSAGE_SCHEDULED,
                      cancel->sequences[i], &entry)) {
            entry_destroy(entity, turn, &entry);
        }
    }
}

const struct change_type cancel_change = {.check = check_cancel, .make = make_cancel};

void broker_cancel_scheduled(struct broker *broker, struct cancel_op *cancel)
{
    change_submit(broker, &cancel->change, FORM_CANCEL);
}
