/* node.h: $cbs and $management, which take requests on one link and answer on another.
 * Private to this folder. */
#pragma once

#include "message/sections.h"
#include "servicebus/link.h"

struct request {
    struct link *link;
    struct buffer message_id; /* Encoded, so that it goes back in the type that it came in. */
    char *reply_to;
    const struct operation *operation; /* Of $management. NULL if there is no such one. */
    uint64_t transaction;              /* 0 outside one. */
    bool found_nothing;                /* Success is then told as 204. */
};

/* Ends the request. `body` is an encoded value, or absent. */
void request_answer(struct request *request, struct err *result, struct slice body);

size_t request_memory(const struct request *request);

/* The limit of the entity that a $management request is for. */
size_t request_max_message_size(const struct request *request);

/* Each sees to it that the request is answered. */
void cbs_serve(struct request *request, const struct amqp_message *message);
void hub_properties_serve(struct request *request, const struct amqp_message *message);
void management_serve(struct request *request, const struct amqp_message *message);
