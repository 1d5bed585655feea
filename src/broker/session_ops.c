/* session_ops.c: what a session's holder can do with it, and the list of an entity's sessions. */
#include "broker/change.h"
#include "broker/entity.h"
#include "broker/lane.h"
#include "broker/records.h"
#include "broker/session.h"

static struct session_op *session_op_of(struct change *change)
{
    return CONTAINER_OF(change, struct session_op, change);
}

static struct slice state_key(const struct session *session, struct turn *turn)
{
    const struct entity *entity = session->lane.entity;
    return named_key(turn, part_prefix(entity->broker, entity->number, PART_SESSION_STATE),
                     session->id);
}

static enum rc check_use(struct change *change, struct turn *turn, struct err *err)
{
    const struct session_op *use = session_op_of(change);
    struct lane *lane = NULL;
    TRY(lane_find(turn->tenant, use->source, &lane, err));
    if (!lane->session) {
        return err_set(err, RC_SESSION_LOST, "no session is locked");
    }
    if (use->action != SESSION_SET_STATE || use->state.len <= lane->session->state_size) {
        return RC_OK;
    }
    const struct entity *owner = owner_of(lane->entity);
    size_t max_size = owner->settings.max_message_kilobytes * KIB;
    if (use->state.len > max_size) {
        return err_set(err, RC_TOO_BIG, "the session's state has %zu bytes and the limit is %zu",
                       use->state.len, max_size);
    }
    return entity_check_room(owner, use->state.len - lane->session->state_size, err);
}

static void count_state(struct entity *entity, uint64_t old_size, uint64_t new_size)
{
    entity->bytes = entity->bytes - old_size + new_size;
    entity_touch(entity, true);
}

static void set_state(struct session *session, struct turn *turn, struct slice state)
{
    struct entity *entity = session->lane.entity;
    if (state.ptr) {
        buffer_append(&entity->broker->record, state);
        record_store(turn, state_key(session, turn));
    } else {
        record_delete(turn, state_key(session, turn));
    }
    count_state(entity, session->state_size, state.len);
    if (entity->topic) {
        count_state(entity->topic, session->state_size, state.len);
    }
    session->state_size = state.len;
    session->state_set_ms = state.ptr ? turn->now_ms : 0;
    session->changed = true;
}

static void make_use(struct change *change, struct turn *turn)
{
    struct session_op *use = session_op_of(change);
    struct lane *lane = NULL;
    if (lane_find(turn->tenant, use->source, &lane, &change->op.err) != RC_OK) {
        return;
    }
    struct session *session = session_get(lane->entity, turn, lane->session->id);
    entity_access(lane->entity, turn);
    switch (use->action) {
    case SESSION_RENEW:
        session_lock(session, turn);
        use->locked_until_ms = session->lock_expiry.key;
        break;
    case SESSION_RELEASE:
        session_unlock(session, turn, false);
        break;
    case SESSION_GET_STATE:
        use->state = record_get(turn, state_key(session, turn));
        use->state = use->state.ptr ? arena_copy(&use->arena, use->state) : SLICE_NONE;
        break;
    case SESSION_SET_STATE:
        set_state(session, turn, use->state);
        break;
    }
}

const struct change_type use_session_change = {.check = check_use, .make = make_use};

void broker_use_session(struct broker *broker, struct session_op *use)
{
    change_submit(broker, &use->change, FORM_USE_SESSION);
}

static size_t session_prefix_len(const struct session_list_op *list)
{
    return part_prefix(list->broker, list->entity, PART_SESSION).len;
}

static bool add_if_wanted(void *context, struct slice key, struct slice record)
{
    struct session_list_op *list = context;
    struct session_summary session;
    if (!session_summarise(record, &session)) {
        err_set(&list->op.err, RC_CORRUPT, "the stored record of a session is damaged");
        return false;
    }
    bool wanted = list->updated_after_ms == NEVER ? session.has_messages
                                                  : session.state_set_ms > list->updated_after_ms;
    if (wanted && list->skipped < list->skip) {
        list->skipped++;
    } else if (wanted) {
        put_sized(&list->ids, slice_after(key, session_prefix_len(list)));
        list->count++;
    }
    return list->count < list->max_count;
}

static enum rc scan_sessions(void *context, struct store *store, struct store_snapshot *snapshot,
                             struct err *err)
{
    struct session_list_op *list = context;
    struct arena arena = {0};
    struct short_key prefix = part_prefix(list->broker, list->entity, PART_SESSION);
    struct store_scan scan = {
        .snapshot = snapshot,
        .family = FAMILY_DATA,
        .span = key_span_of(&arena, key_slice(&prefix)),
        .read_once = true,
        .visit = add_if_wanted,
        .context = list,
    };
    list->op.err.code = RC_OK;
    enum rc rc = store_scan(store, &scan, err);
    arena_free(&arena);
    return rc;
}

/* On a searcher: there may be millions to step over. */
static void list_sessions(struct task *task)
{
    struct session_list_op *list = CONTAINER_OF(task, struct session_list_op, op.task);
    struct err err;
    if (shard_read_snapshot(list->broker->shard, scan_sessions, list, &err) != RC_OK) {
        list->op.err = err;
    }
    shard_op_answer(&list->op);
}

void broker_list_sessions(struct broker *broker, struct session_list_op *list)
{
    list->broker = broker;
    executor_post(pool_executor(broker->host->searchers), &list->op.task, list_sessions);
}
