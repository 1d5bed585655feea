/* receiving.c: ops that take messages or sessions. Those that wait are served in turn. */
#include "broker/bodies.h"
#include "broker/chores.h"
#include "broker/dispatch.h"
#include "broker/entity.h"
#include "broker/entries.h"
#include "broker/forms.h"
#include "broker/lane.h"
#include "broker/session.h"
#include "broker/spent.h"
#include "broker/transcribing.h"

#include <inttypes.h>

/* A lane hands out no more while this many of its messages are locked. */
enum {
    MAX_LOCKS_PER_LANE = 250000
};
static const size_t MAX_DEFERRED_BYTES = 32 * MIB; /* In one answer. */

static enum rc check_sending(const struct entity *entity, enum subqueue subqueue, struct err *err)
{
    if (entity->kind == ENTITY_CONSUMER_GROUP && subqueue == SUBQUEUE_DEAD_LETTERS) {
        return RC_OK;
    }
    if (subqueue != SUBQUEUE_ACTIVE) {
        return err_set(err, RC_FORBIDDEN, "messages cannot be sent to a dead-letter queue");
    }
    return entity->kind == ENTITY_HUB ? RC_OK : entity_check_sendable(entity, err);
}

static enum rc open_entity(struct shard_op *op, struct turn *turn)
{
    struct open_op *open = CONTAINER_OF(op, struct open_op, op);
    struct entity *entity = NULL;
    TRY(entity_find(turn->tenant, open->name, &entity, &op->err));
    if (open->purpose == FOR_SENDING) {
        TRY(check_sending(entity, open->subqueue, &op->err));
    } else if (open->purpose != FOR_MANAGING) {
        TRY(lane_check_receivable(&entity->lanes[open->subqueue],
                                  open->purpose == FOR_RECEIVING_SESSIONS, &op->err));
    }
    const struct entity *owner = owner_of(entity);
    open->kind = entity->kind;
    open->hub = (struct hub_facts){owner->number, entity->broker->number,
                                   (uint32_t)owner->settings.partition_count, owner->created_ms};
    open->entity = entity->number;
    open->extent = lane_extent(&entity->lanes[open->subqueue]);
    open->max_message_size = owner->settings.max_message_kilobytes * KIB;
    return RC_OK;
}

void broker_open_entity(struct broker *broker, struct open_op *open)
{
    broker_submit(broker, &open->op, FORM_OPEN, open_entity);
}

/* Waiting */

static enum rc find_receivable(struct turn *turn, struct source source, bool wants_session,
                               struct lane **out, struct err *err)
{
    TRY(lane_find(turn->tenant, source, out, err));
    TRY(lane_check_receivable(*out, wants_session, err));
    entity_access((*out)->entity, turn);
    return RC_OK;
}

static void park(struct lane *lane, struct waiting_op *waiting)
{
    waiting->op.parked = true;
    list_append(&lane->waiting, &waiting->op.task.node);
    lane->has_impatient |= !waiting->wait;
    lane_stir(lane);
}

static enum rc stop_waiting(struct shard_op *op, struct turn *turn)
{
    const struct stop_waiting_op *stop = CONTAINER_OF(op, struct stop_waiting_op, op);
    struct lane *lane = NULL;
    TRY(lane_find(turn->tenant, stop->source, &lane, &op->err));
    /* Unless it is found here, the op is back with its submitter and must not be touched. */
    struct list_node *node = lane->waiting.first;
    while (node && waiting_at(node) != stop->waiting) {
        node = node->next;
    }
    if (node && stop->cancels) {
        err_set(&waiting_at(node)->op.err, RC_TIMEOUT, "the wait was cancelled");
        lane_finish_waiting(lane, turn, waiting_at(node));
    } else if (node) {
        waiting_at(node)->wait = false;
        lane->has_impatient = true;
        lane_stir(lane);
    }
    return RC_OK;
}

void broker_stop_waiting(struct broker *broker, struct stop_waiting_op *stop)
{
    broker_submit(broker, &stop->op, FORM_STOP_WAITING, stop_waiting);
}

/* Messages */

static enum rc start_receiving(struct shard_op *op, struct turn *turn)
{
    struct waiting_op *waiting = CONTAINER_OF(op, struct waiting_op, op);
    struct lane *lane = NULL;
    TRY(find_receivable(turn, waiting->source, false, &lane, &op->err));
    park(lane, waiting);
    return RC_OK;
}

void broker_receive(struct broker *broker, struct receive_op *receive)
{
    receive->deliveries.count = 0;
    broker_submit(broker, &receive->waiting.op, FORM_RECEIVE, start_receiving);
}

static void lock_and_add(struct deliveries *deliveries, struct held_message *message,
                         const struct turn *turn)
{
    struct delivery *delivery = &deliveries->items[deliveries->count++];
    delivery->entry = entry_in_arena(&message->entry, &deliveries->arena);
    delivery->locked_until_ms = message_lock(message, turn);
    delivery->token = message_token(message);
}

static void hand_over(struct entity *entity, struct turn *turn, struct deliveries *deliveries,
                      bool deletes)
{
    bodies_read(owner_of(entity), turn, deliveries, VIEW_CURRENT);
    for (size_t i = 0; i < deliveries->count; i++) {
        entity_count_taking(entity, turn, &deliveries->items[i].entry, deletes);
    }
    for (size_t i = 0; deletes && i < deliveries->count; i++) {
        entry_destroy(entity, turn, &deliveries->items[i].entry);
        deliveries->items[i].locked_until_ms = 0;
    }
}

enum supply {
    SUPPLY_LASTS,
    SUPPLY_ENDED,
    SUPPLY_UNKNOWN /* The turn had no time left to find out. */
};

static enum supply serve_receive(struct lane *lane, struct turn *turn, struct receive_op *receive)
{
    struct deliveries *deliveries = &receive->deliveries;
    size_t locked = min_u64(lane->held.count - lane->available.count, MAX_LOCKS_PER_LANE);
    size_t max_count = min_u64(min_u64(receive->max_count, MAX_LOCKS_PER_LANE - locked),
                               lane->shelves[MESSAGE_READY].count);
    if (max_count == 0) {
        return receive->max_count == 0 ? SUPPLY_LASTS : SUPPLY_ENDED;
    }
    if (!lane_first_unexpired(lane, turn, max_count)) {
        return lane->available.count > 0 ? SUPPLY_UNKNOWN : SUPPLY_ENDED;
    }
    deliveries->items = arena_alloc(&deliveries->arena, max_count * sizeof(struct delivery));
    for (size_t bytes = 0; deliveries->count < max_count;) {
        struct held_message *message =
            lane_first_unexpired(lane, turn, max_count - deliveries->count);
        bytes += message ? message->entry.size + entry_text_size(&message->entry) : 0;
        if (!message || (deliveries->count > 0 && bytes > receive->max_bytes)) {
            break;
        }
        lock_and_add(deliveries, message, turn);
    }
    hand_over(lane->entity, turn, deliveries, receive->deletes);
    return lane_may_have_more(lane) ? SUPPLY_LASTS : SUPPLY_ENDED;
}

static enum rc put_messages_back(struct shard_op *op, struct turn *turn)
{
    const struct put_back_op *put_back = CONTAINER_OF(op, struct put_back_op, op);
    struct entity *entity = NULL;
    TRY(entity_numbered(turn->tenant, put_back->entity, &entity, &op->err));
    struct entity *owner = owner_of(entity);
    for (size_t i = 0; i < put_back->count; i++) {
        struct entry entry = put_back->deliveries[i].entry;
        entry.born = transcript_birth(entity->broker); /* A partner may have seen it deleted. */
        if (entry.shares_body || spent_bodies_linger(entity->broker)) {
            entry.body = owner->next_sequence++;
            entry.shares_body = false;
        }
        body_store(owner, turn, &entry, put_back->deliveries[i].message, 1);
        entry_insert(entity, turn, &entry);
        /* Later messages may be available already, and must not go first. */
        if (entry.state == MESSAGE_READY) {
            message_hold(entry_lane(entity, turn, &entry), &entry);
        }
    }
    return RC_OK;
}

void broker_put_back(struct broker *broker, struct put_back_op *put_back)
{
    broker_submit(broker, &put_back->op, FORM_PUT_BACK, put_messages_back);
}

/* A deferred message expires only when it is asked for. */
static enum rc find_deferred(struct lane *lane, struct turn *turn, uint64_t sequence,
                             struct entry *out, struct err *err)
{
    const char *fault = NULL;
    if (!entry_get(lane, turn, MESSAGE_DEFERRED, sequence, out)) {
        fault = "is not there or is not deferred";
    } else if (message_held(lane->entity, sequence)) {
        fault = "is locked";
    } else if (entry_has_expired(out, turn)) {
        entry_expire(lane->entity, turn, out);
        fault = "has expired";
    }
    if (fault) {
        return err_set(err, RC_NO_MESSAGE, "the message %" PRIu64 " of '%s' %s", sequence,
                       lane->entity->path, fault);
    }
    return RC_OK;
}

static enum rc receive_deferred(struct shard_op *op, struct turn *turn)
{
    struct receive_deferred_op *receive = CONTAINER_OF(op, struct receive_deferred_op, op);
    struct deliveries *deliveries = &receive->deliveries;
    struct lane *lane = NULL;
    TRY(lane_find(turn->tenant, receive->source, &lane, &op->err));
    /* Those deferred before forwarding was set could not be reached otherwise. */
    TRY(lane_forward_target(lane).len > 0 ? entity_check_readable(lane->entity, &op->err)
                                          : lane_check_receivable(lane, false, &op->err));
    entity_access(lane->entity, turn);
    struct entry *entries = arena_alloc(&turn->arena, receive->count * sizeof *entries);
    size_t bytes = 0;
    for (size_t i = 0; i < receive->count; i++) {
        TRY(find_deferred(lane, turn, receive->sequences[i], &entries[i], &op->err));
        bytes += entries[i].size + entry_text_size(&entries[i]);
        if (bytes > MAX_DEFERRED_BYTES) {
            return err_set(&op->err, RC_QUOTA, "the messages have over %zu MB; ask for fewer",
                           MAX_DEFERRED_BYTES / MIB);
        }
    }
    deliveries->items = arena_alloc(&deliveries->arena, receive->count * sizeof(struct delivery));
    for (size_t i = 0; i < receive->count; i++) {
        if (!message_held(lane->entity, entries[i].sequence)) { /* It may be asked for twice. */
            lock_and_add(deliveries, message_hold(lane, &entries[i]), turn);
        }
    }
    hand_over(lane->entity, turn, deliveries, receive->deletes);
    return RC_OK;
}

void broker_receive_deferred(struct broker *broker, struct receive_deferred_op *receive)
{
    broker_submit(broker, &receive->op, FORM_RECEIVE_DEFERRED, receive_deferred);
}

/* Sessions */

static void grant_session(struct accept_op *accept, struct session *session, struct turn *turn)
{
    session_lock(session, turn);
    accept->session = arena_copy(&accept->arena, session->id);
    accept->session_lock = session->lock;
    accept->locked_until_ms = session->lock_expiry.key;
}

static enum rc start_accepting(struct shard_op *op, struct turn *turn)
{
    struct accept_op *accept = CONTAINER_OF(op, struct accept_op, waiting.op);
    struct lane *lane = NULL;
    TRY(find_receivable(turn, accept->waiting.source, true, &lane, &op->err));
    if (!accept->session.ptr) {
        park(lane, &accept->waiting);
        return RC_OK;
    }
    struct session *session = session_get(lane->entity, turn, accept->session);
    if (session->lock != 0) {
        return err_set(&op->err, RC_SESSION_HELD,
                       "the session '%.*s' is locked by another receiver", SLICE_ARG(session->id));
    }
    grant_session(accept, session, turn);
    return RC_OK;
}

void broker_accept_session(struct broker *broker, struct accept_op *accept)
{
    accept->session_lock = 0;
    broker_submit(broker, &accept->waiting.op, FORM_ACCEPT_SESSION, start_accepting);
}

/* Dispatch. Each of these two offers what there is, and finishes the op if it is done waiting. */

static enum supply offer_session(struct lane *lane, struct turn *turn, struct waiting_op *waiting,
                                 enum supply supply)
{
    struct session *session = supply == SUPPLY_LASTS ? session_next_free(lane->entity, turn) : NULL;
    if (session) {
        grant_session(CONTAINER_OF(waiting, struct accept_op, waiting), session, turn);
        lane_finish_waiting(lane, turn, waiting);
        return SUPPLY_LASTS;
    }
    if (sessions_may_be_free(lane->entity)) {
        return SUPPLY_UNKNOWN;
    }
    if (!waiting->wait) {
        err_set(&waiting->op.err, RC_TIMEOUT, "no session of '%s' became free in time",
                lane->entity->path);
        lane_finish_waiting(lane, turn, waiting);
    }
    return SUPPLY_ENDED;
}

static enum supply offer_messages(struct lane *lane, struct turn *turn, struct waiting_op *waiting,
                                  enum supply supply)
{
    struct receive_op *receive = CONTAINER_OF(waiting, struct receive_op, waiting);
    if (supply == SUPPLY_LASTS) {
        supply = serve_receive(lane, turn, receive);
    }
    if (receive->deliveries.count > 0 || (!waiting->wait && supply != SUPPLY_UNKNOWN)) {
        receive->exhausted = supply == SUPPLY_ENDED;
        lane_finish_waiting(lane, turn, waiting);
    }
    return supply;
}

bool dispatch_to_waiting(struct lane *lane, struct turn *turn)
{
    bool for_sessions = lane_needs_session(lane);
    struct err cause;
    if (lane->waiting.count > 0 && lane_check_receivable(lane, for_sessions, &cause) != RC_OK) {
        lane_fail_waiting(lane, turn, &cause);
    }
    enum supply supply = SUPPLY_LASTS;
    LIST_EACH (node, &lane->waiting) {
        supply =
            (for_sessions ? offer_session : offer_messages)(lane, turn, waiting_at(node), supply);
        if (supply == SUPPLY_UNKNOWN || turn_has_failed(turn)) {
            return false;
        }
        if (supply == SUPPLY_ENDED && !lane->has_impatient) {
            break;
        }
    }
    lane->has_impatient = false;
    return true;
}
