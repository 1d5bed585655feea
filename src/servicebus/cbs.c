/* cbs.c: the node to which a client puts its tokens. */
#include "servicebus/node.h"

static enum rc put_token(struct peer *peer, const struct amqp_message *message, struct err *err)
{
    struct amqp_value operation = amqp_lookup(&message->application_properties, "operation");
    struct amqp_value type = amqp_lookup(&message->application_properties, "type");
    struct amqp_value audience = amqp_lookup(&message->application_properties, "name");
    if (!slice_is(operation.bytes, "put-token")) {
        return err_unsupported(err, "the $cbs operation '%.*s'", SLICE_ARG(operation.bytes));
    }
    /* Some SDKs call a shared access signature a JWT, so the token itself decides. */
    struct slice token = amqp_message_value(message).bytes;
    if (slice_is(type.bytes, "jwt") && !slice_starts_with(token, SLICE("SharedAccessSignature"))) {
        token = SLICE("Bearer ");
    }
    return peer_put_token(peer, token, path_of_address(audience.bytes), err);
}

void cbs_serve(struct request *request, const struct amqp_message *message)
{
    struct err result = {RC_OK};
    put_token(request->link->peer, message, &result);
    request_answer(request, &result, SLICE_NONE);
}
