/* sessions.c: the operations on sessions. */
#include "message/encode.h"
#include "servicebus/management/operation.h"

enum {
    MAX_LISTED = 1000
};

/* The start of the year 9999. SDKs ask for the sessions with messages by giving their last date. */
static const int64_t LAST_YEAR_MS = 253370764800000;

static enum rc use(struct call *call, struct source source, enum session_action action)
{
    call->session.source = source;
    call->session.action = action;
    broker_use_session(call_start(call), &call->session);
    return RC_OK;
}

static enum rc renew(struct call *call, const struct amqp_value *body, struct source source)
{
    (void)body;
    return use(call, source, SESSION_RENEW);
}

static void write_expiration(struct call *call, struct buffer *out)
{
    amqp_put_string(out, SLICE("expiration"));
    amqp_put_timestamp(out, call->session.locked_until_ms);
}

static enum rc set_state(struct call *call, const struct amqp_value *body, struct source source)
{
    struct amqp_value state = amqp_lookup(body, "session-state");
    if (state.type != AMQP_NULL && state.type != AMQP_BINARY) {
        return err_set(&call->op.err, RC_INVALID, "session-state must be binary or null");
    }
    /* Go's SDK clears the state by sending an empty one. */
    if (state.bytes.len > 0) {
        buffer_append(&call->bytes, state.bytes);
        call->session.state = buffer_slice(&call->bytes);
    }
    return use(call, source, SESSION_SET_STATE);
}

static enum rc get_state(struct call *call, const struct amqp_value *body, struct source source)
{
    (void)body;
    call->memory += request_max_message_size(call->request);
    return use(call, source, SESSION_GET_STATE);
}

static void write_state(struct call *call, struct buffer *out)
{
    amqp_put_string(out, SLICE("session-state"));
    if (call->session.state.ptr) {
        amqp_put_binary(out, call->session.state);
    } else {
        amqp_put_null(out);
    }
}

static void free_state(struct call *call)
{
    arena_free(&call->session.arena);
}

static enum rc list(struct call *call, const struct amqp_value *body, struct source source)
{
    struct session_list_op *op = &call->session_list;
    struct amqp_value updated = amqp_lookup(body, "last-updated-time");
    uint64_t skip = 0;
    uint64_t top = 0;
    TRY(operation_number(call, body, "skip", 0, &skip));
    TRY(operation_number(call, body, "top", 1, &top));
    if (updated.type != AMQP_TIMESTAMP) {
        return err_set(&call->op.err, RC_INVALID, "last-updated-time must be a timestamp");
    }
    int64_t updated_ms = (int64_t)updated.number > 0 ? (int64_t)updated.number : 0;
    op->entity = source.entity;
    op->updated_after_ms = updated_ms >= LAST_YEAR_MS ? NEVER : (uint64_t)updated_ms;
    op->skip = skip;
    op->max_count = min_u64(top, MAX_LISTED);
    broker_list_sessions(call_start(call), op);
    return RC_OK;
}

static void write_ids(struct call *call, struct buffer *out)
{
    const struct session_list_op *op = &call->session_list;
    call->request->found_nothing = op->count == 0;
    amqp_put_string(out, SLICE("skip"));
    amqp_put_int(out, (int32_t)min_u64(op->skip + op->count, INT32_MAX));
    amqp_put_string(out, SLICE("sessions-ids"));
    size_t array = amqp_open_array(out, CODE_STRING32);
    for (struct reader ids = {buffer_slice(&op->ids)}; ids.rest.len > 0;) {
        amqp_put_string_element(out, take_sized(&ids));
    }
    amqp_close_array(out, array, op->count);
}

static void free_ids(struct call *call)
{
    buffer_free(&call->session_list.ids);
}

const struct operation session_operations[] = {
    {"renew-session-lock", RIGHT_LISTEN, IGNORES_TRANSACTION, renew, write_expiration},
    {"set-session-state", RIGHT_LISTEN, JOINS_TRANSACTION, set_state},
    {"get-session-state", RIGHT_LISTEN, IGNORES_TRANSACTION, get_state, write_state, free_state},
    {"get-message-sessions", RIGHT_LISTEN, IGNORES_TRANSACTION, list, write_ids, free_ids},
    {0},
};
