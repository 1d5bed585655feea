#include "broker/session.h"

#include "base/random.h"
#include "broker/chores.h"
#include "broker/entity.h"
#include "broker/lane.h"
#include "broker/records.h"
#include "broker/settling.h"

enum {
    TICKET_ROWS = 4
};

static struct slice session_key(const struct entity *entity, struct turn *turn, struct slice id)
{
    return named_key(turn, part_prefix(entity->broker, entity->number, PART_SESSION), id);
}

static struct slice ticket_key(const struct entity *entity, struct turn *turn, uint64_t ticket)
{
    return numbered_key(turn, part_prefix(entity->broker, entity->number, PART_TICKET), ticket);
}

static bool has_messages(const struct session *session)
{
    const struct shelf *shelves = session->lane.shelves;
    return shelves[MESSAGE_READY].count + shelves[MESSAGE_DEFERRED].count > 0;
}

static void store(const struct session *session, struct turn *turn)
{
    struct slice key = session_key(session->lane.entity, turn, session->id);
    if (!has_messages(session) && session->ticket == 0 && session->state_set_ms == 0) {
        record_delete(turn, key);
        return;
    }
    struct buffer *record = &session->lane.entity->broker->record;
    lane_put(record, &session->lane);
    put_varint(record, session->ticket);
    put_varint(record, session->state_size);
    put_varint(record, session->state_set_ms);
    record_store(turn, key);
}

static bool decode(struct slice record, struct session *session)
{
    struct reader reader = {.rest = record};
    lane_take(&reader, &session->lane);
    session->ticket = take_varint(&reader);
    session->state_size = take_varint(&reader);
    session->state_set_ms = take_varint(&reader);
    return !reader.failed;
}

bool session_summarise(struct slice record, struct session_summary *out)
{
    struct session session = {0};
    bool valid = decode(record, &session);
    *out = (struct session_summary){has_messages(&session), session.state_set_ms};
    return valid;
}

static struct session *load(struct entity *entity, struct turn *turn, struct slice id)
{
    struct session *session = mem_zeroed(1, sizeof *session + id.len);
    session->id = slice_of(memcpy(session->text, id.ptr, id.len), id.len);
    lane_init(&session->lane, entity, SUBQUEUE_ACTIVE);
    session->lane.session = session;
    map_add(&entity->sessions, &session->by_id, session->id);
    struct slice record = record_get(turn, session_key(entity, turn, id));
    if (record.ptr && !decode(record, session)) {
        struct err err;
        turn_corrupt(turn, "a session", &err);
    }
    turn->other_bytes += sizeof *session;
    return session;
}

static void touch(struct session *session)
{
    struct entity *entity = session->lane.entity;
    if (!session->touched) {
        session->touched = true;
        list_append(&entity->touched_sessions, &session->touched_node);
        entity_touch(entity, false);
    }
}

struct session *session_get(struct entity *entity, struct turn *turn, struct slice id)
{
    struct map_node *node = map_find(&entity->sessions, id);
    struct session *session =
        node ? CONTAINER_OF(node, struct session, by_id) : load(entity, turn, id);
    touch(session);
    return session;
}

void session_foresee(const struct entity *entity, struct turn *turn, struct slice id)
{
    if (!map_find(&entity->sessions, id)) {
        turn_want(turn, session_key(entity, turn, id));
    }
}

bool sessions_may_be_free(const struct entity *entity)
{
    return entity->ticket_cursor < entity->next_ticket;
}

/* Tickets are given out only as a turn is sealed, so all of them are committed by now. */
struct session *session_next_free(struct entity *entity, struct turn *turn)
{
    while (sessions_may_be_free(entity) && chore_begin(turn)) {
        struct slice first = ticket_key(entity, turn, entity->ticket_cursor);
        struct rows rows =
            rows_read(turn, span_from_numbered(&turn->arena, first), TICKET_ROWS, VIEW_CURRENT);
        for (size_t i = 0; i < rows.count; i++) {
            struct session *session = session_get(entity, turn, rows.items[i].value);
            entity->ticket_cursor = key_last_number(rows.items[i].key) + 1;
            if (session->lock == 0 && session->lane.shelves[MESSAGE_READY].count > 0) {
                return session;
            }
            /* If it is free and gets a message in this turn, it needs a ticket ahead again. */
            session->was_released |= session->lock == 0;
        }
        if (!rows.more) {
            entity->ticket_cursor = entity->next_ticket;
        }
    }
    return NULL;
}

void session_lock(struct session *session, const struct turn *turn)
{
    const struct entity *entity = session->lane.entity;
    struct broker *broker = entity->broker;
    if (session->lock == 0) {
        /* Random, so that a lock from before a reload is not taken for one from after it. */
        while (session->lock == 0 || map_find(&broker->sessions_by_lock, KEY_OF(session->lock))) {
            random_fill(&session->lock, sizeof session->lock);
        }
        map_add(&broker->sessions_by_lock, &session->by_lock, KEY_OF(session->lock));
    }
    heap_set(&broker->session_expiries, &session->lock_expiry,
             turn->now_ms + entity->settings.lock_ms);
}

static void end_lock(struct session *session, struct turn *turn, const struct err *cause)
{
    struct broker *broker = session->lane.entity->broker;
    if (session->lock != 0) {
        map_remove(&broker->sessions_by_lock, &session->by_lock);
        heap_remove(&broker->session_expiries, &session->lock_expiry);
        session->lock = 0;
        lane_fail_waiting(&session->lane, turn, cause);
    }
}

void session_unlock(struct session *session, struct turn *turn, bool expired)
{
    struct err cause;
    err_set(&cause, RC_SESSION_LOST, "the lock on the session '%.*s' has %s",
            SLICE_ARG(session->id), expired ? "expired" : "been released");
    end_lock(session, turn, &cause);
    session->was_released = true;
    touch(session);

    /* Unlocking changes the heap, so the locked ones are gathered first. */
    const struct heap *held = &session->lane.held;
    struct held_message **locked = arena_alloc(&turn->arena, held->count * sizeof(void *));
    size_t count = 0;
    for (size_t i = 0; i < held->count; i++) {
        locked[count] = CONTAINER_OF(held->nodes[i], struct held_message, in_lane);
        count += locked[count]->locked;
    }
    for (size_t i = 0; i < count; i++) {
        message_settle(locked[i], turn, expired ? SETTLE_ABANDON : SETTLE_RELEASE, SLICE_NONE);
    }
}

static void free_session(struct session *session)
{
    lane_free(&session->lane);
    map_remove(&session->lane.entity->sessions, &session->by_id);
    free(session);
}

/* A locked session keeps its ticket even while it is empty, so that a busy one seldom needs
 * another. It needs one at all because its lock does not outlive a restart. */
static void update_ticket(struct session *session, struct turn *turn)
{
    struct entity *entity = session->lane.entity;
    bool has_ready = session->lane.shelves[MESSAGE_READY].count > 0;
    if (session->ticket != 0 && (session->was_released || (!has_ready && session->lock == 0))) {
        record_delete(turn, ticket_key(entity, turn, session->ticket));
        session->ticket = 0;
        session->changed = true;
    }
    if (session->ticket == 0 && has_ready) {
        session->ticket = entity->next_ticket++;
        session->changed = true;
        entity->changed = true;
        buffer_append(&entity->broker->record, session->id);
        record_store(turn, ticket_key(entity, turn, session->ticket));
        lane_stir(&entity->lanes[SUBQUEUE_ACTIVE]);
    }
}

void sessions_seal(struct entity *entity, struct turn *turn)
{
    for (struct list_node *node; (node = list_shift(&entity->touched_sessions));) {
        struct session *session = CONTAINER_OF(node, struct session, touched_node);
        lane_seal(&session->lane);
        update_ticket(session, turn);
        if (session->changed) {
            store(session, turn);
        }
        session->touched = false;
        session->changed = false;
        session->was_released = false;
        if (session->lock == 0) {
            free_session(session);
        }
    }
}

void sessions_unload(struct entity *entity, struct turn *turn, const struct err *cause)
{
    for (struct map_node *node; (node = map_first(&entity->sessions));) {
        struct session *session = CONTAINER_OF(node, struct session, by_id);
        end_lock(session, turn, cause);
        free_session(session);
    }
    entity->touched_sessions = (struct list){0};
}
