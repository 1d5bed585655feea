/* request.h: one request and its answer, over AMQP, as $cbs and $management take them. */
#pragma once

#include "client/messaging.h"

enum {
    NODE_MAX_PROPERTIES = 5
};

struct node_request {
    struct slice address;
    const char *purpose; /* What the server refused, if it does. */
    struct {
        const char *name; /* NULL after the last. */
        struct slice value;
    } properties[NODE_MAX_PROPERTIES];
    struct slice body; /* An encoded value. */
};

/* Attaches the node's links if need be. The answer's body lasts until the next request. A refusal
 * leaves client->failure as it was, and the connection may then be used further. */
enum rc node_ask(struct messaging_client *client, struct client_node *node,
                 const struct node_request *request, struct amqp_value *answer, struct err *err);
