/* cbs.c: the node to which a client puts its tokens. */
#include "servicebus/node.h"

enum rc cbs_serve(struct request *request, const struct amqp_message *message, struct err *err)
{
    struct peer *peer = request->link->peer;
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
    struct grant grant;
    TRY(sas_verify(peer->service->key, token, path_of_address(audience.bytes), clock_wall_ms(),
                   &grant, err));
    TRY(peer_add_claim(peer, &grant, err));
    request_answer(request, &(struct err){RC_OK}, SLICE_NONE);
    return RC_OK;
}
