/* node.h: $cbs and $management, which take requests on one link and answer on another.
 * Private to this folder. */
#pragma once

#include "message/sections.h"
#include "servicebus/peer.h"

struct request {
    struct link *link;
    struct buffer message_id; /* Encoded, so that it goes back in the type that it came in. */
    char *reply_to;
};

/* Ends the request. `body` is an encoded value, or absent. */
void request_answer(struct request *request, struct err *result, struct slice body);

/* Each either sees to it that the request is answered, or fails and leaves that to its caller. */
enum rc cbs_serve(struct request *request, const struct amqp_message *message, struct err *err);
enum rc management_serve(struct request *request, const struct amqp_message *message,
                         struct err *err);
