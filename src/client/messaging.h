/* messaging.h: an AMQP connection to a namespace. One thread uses it, and its links through
 * amqp/connection.h. Hooks run inside the calls below. */
#pragma once

#include "amqp/connection.h"
#include "client/namespace.h"

/* It must not move once connected. */
struct messaging_client {
    struct channel channel;
    struct amqp_connection *amqp;
    const struct remote_namespace *space;
    struct err failure; /* The first. Hooks may set it too. */
};

/* Embed it in the user's own state, and set the hooks that apply. */
struct client_link {
    void (*message)(struct client_link *link, const struct amqp_incoming *incoming);
    void (*outcome)(struct client_link *link, const struct amqp_outcome *outcome);
    struct slice session; /* To receive from; absent for none. */

    struct messaging_client *client;
    struct amqp_link *amqp; /* NULL once detached, which is a failure unless we asked for it. */
    bool attached;
};

/* Blocks until it has put a token for the entity. Call messaging_close whatever the result. */
enum rc messaging_connect(struct messaging_client *client, const struct remote_namespace *space,
                          struct slice entity, struct err *err);
void messaging_close(struct messaging_client *client);

/* Blocks until the link is attached. */
enum rc messaging_attach(struct messaging_client *client, struct client_link *link, bool we_send,
                         struct slice address, struct err *err);

/* Sends what has been written, waits up to the timeout for more to arrive, and runs its hooks. */
enum rc messaging_pump(struct messaging_client *client, int timeout_ms, struct err *err);

/* Records a failure unless the outcome is "accepted". Returns true if it is. */
bool messaging_expect_accepted(struct client_link *link, const struct amqp_outcome *outcome);
