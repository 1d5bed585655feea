/* dispatch.c: finds a $management request's operation, and checks what all of them need. */
#include "message/encode.h"
#include "servicebus/consumer.h"
#include "servicebus/envelope.h"
#include "servicebus/management/operation.h"
#include "servicebus/transaction.h"

#include <inttypes.h>

enum rc operation_number(struct call *call, const struct amqp_value *body, const char *key,
                         int64_t min, uint64_t *out)
{
    struct amqp_value value = amqp_lookup(body, key);
    if ((value.type != AMQP_SIGNED && value.type != AMQP_UNSIGNED) || (int64_t)value.number < min) {
        return err_set(&call->op.err, RC_INVALID, "%s must be a whole number of at least %" PRId64,
                       key, min);
    }
    *out = value.number;
    return RC_OK;
}

static const struct operation *operation_named(struct slice name)
{
    static const struct operation *const lists[] = {message_operations, session_operations,
                                                    rule_operations};
    if (!slice_strip_prefix(&name, "com.microsoft:")) {
        return NULL;
    }
    for (size_t i = 0; i < COUNT_OF(lists); i++) {
        for (const struct operation *operation = lists[i]; operation->name; operation++) {
            if (slice_is(name, operation->name)) {
                return operation;
            }
        }
    }
    return NULL;
}

static void answer(struct call *call)
{
    const struct operation *operation = call->request->operation;
    struct buffer body = {0};
    if (call->op.err.code == RC_OK && operation->write) {
        size_t map = amqp_open_map(&body);
        operation->write(call, &body);
        amqp_close_map(&body, map);
    }
    if (operation && operation->free) {
        operation->free(call);
    }
    request_answer(call->request, &call->op.err, buffer_slice(&body));
    link_follow_entity(call->link, &call->op.err);
    buffer_free(&body);
}

/* Go's SDK names a session only by the link that holds it. */
static enum rc find_source(const struct link *link, const struct amqp_message *message,
                           const struct amqp_value *body, struct source *out, struct err *err)
{
    struct amqp_value id = amqp_lookup(body, "session-id");
    struct amqp_value holder =
        amqp_lookup(&message->application_properties, "associated-link-name");
    TRY(envelope_check_id("session-id", &id, err));
    *out = link->source;
    if (id.type == AMQP_NULL) {
        session_claim_find_by_link(link->peer, amqp_text(&holder), out);
    } else if (!session_claim_find_by_id(link->peer, id.bytes, out) && id.bytes.len > 0) {
        return err_set(err, RC_SESSION_LOST, "this connection holds no lock on the session '%.*s'",
                       SLICE_ARG(id.bytes));
    }
    return RC_OK;
}

static enum rc start(struct call *call, const struct amqp_message *message, struct slice name)
{
    const struct request *request = call->request;
    const struct operation *operation = request->operation;
    const struct link *link = call->link;
    struct err *err = &call->op.err;
    if (!operation) {
        return err_unsupported(err, "the management operation '%.*s'", SLICE_ARG(name));
    }
    if (request->transaction != 0 && operation->participation == REFUSES_TRANSACTION) {
        return err_set(err, RC_FORBIDDEN, "%s cannot be a part of a transaction", operation->name);
    }
    TRY(transaction_join(call, request->transaction));
    TRY(claims_check(&link->peer->claims, slice_from(link->path), operation->rights,
                     clock_wall_ms(), err));
    struct amqp_value body = amqp_message_value(message);
    if (!amqp_is_well_formed(&body)) {
        return err_set(err, RC_INVALID, "the request's body is malformed");
    }
    struct source source;
    TRY(find_source(link, message, &body, &source, err));
    return operation->start(call, &body, source);
}

void management_serve(struct request *request, const struct amqp_message *message)
{
    struct slice name = amqp_lookup(&message->application_properties, "operation").bytes;
    struct call *call = call_new(request->link, answer);
    request->operation = operation_named(name);
    if (request->operation && request->operation->participation == IGNORES_TRANSACTION) {
        request->transaction = 0;
    }
    call->request = request;
    call->memory += request_memory(request);
    if (start(call, message, name) != RC_OK) {
        transaction_spoil(request->link->peer, request->transaction, &call->op.err);
        call_refuse(call);
    }
}
