/* messaging.h: an AMQP connection to a namespace. One thread uses it, and its links through
 * amqp/connection.h. Hooks run inside the calls below. After a call has failed, only close it,
 * unless its comment says otherwise. */
#pragma once

#include "amqp/connection.h"
#include "client/namespace.h"

/* Embed it in the user's own state, and set the hooks that apply. */
struct client_link {
    void (*accepted)(struct client_link *link, const struct amqp_attach *attach);
    void (*message)(struct client_link *link, const struct amqp_incoming *incoming);
    void (*outcome)(struct client_link *link, const struct amqp_outcome *outcome);
    /* Where to say why the server closed it. If NULL, that is a failure of the connection. */
    struct err *ending;

    struct messaging_client *client;
    struct amqp_link *amqp; /* NULL once detached. */
    bool attached;
};

/* The two links to an address that answers requests, such as $cbs. */
struct client_node {
    struct client_link requests;
    struct client_link replies;
    struct buffer answer; /* Empty until it has come. */
};

/* It must not move once connected. */
struct messaging_client {
    struct channel channel;
    struct amqp_connection *amqp;
    const struct remote_namespace *space;
    struct err failure; /* The first. Hooks may set it too. */

    char *name;
    char *entity;
    uint64_t token_put_ms; /* Wall time. */
    struct client_node tokens;
    struct client_node management; /* For the user, to one address. */
};

/* Blocks until it has put a token for the entity. Call messaging_close whatever the result. */
enum rc messaging_connect(struct messaging_client *client, const struct remote_namespace *space,
                          struct slice entity, struct err *err);
void messaging_close(struct messaging_client *client);

/* Puts a new token if the last is getting old. */
enum rc messaging_keep_token(struct messaging_client *client, struct err *err);

/* The steady time by which what is asked now should have been answered. */
uint64_t messaging_deadline(const struct messaging_client *client);

/* Blocks until the link is attached, or has been refused. The server may take `extra_ms` over that.
 */
enum rc messaging_attach(struct messaging_client *client, struct client_link *link,
                         struct amqp_link_request request, uint64_t extra_ms, struct err *err);

/* No hook is called from then on. Accepts one that is not attached. */
void messaging_detach(struct client_link *link);

/* Appends a source's filters that ask for a session. An absent id asks for the next. */
void messaging_write_session_filter(struct buffer *out, struct slice id);

/* Sends what has been written, waits for more to arrive, and runs its hooks. Gives RC_TIMEOUT once
 * the steady time has passed, and may then be called again. */
enum rc messaging_pump(struct messaging_client *client, uint64_t deadline_ms, struct err *err);

/* Fails with the server's cause unless the outcome is the one that was expected, with no error. */
enum rc messaging_check_outcome(const struct amqp_outcome *outcome, enum amqp_descriptor expected,
                                struct err *err);

/* Records a failure unless the outcome is "accepted". Returns true if it is. */
bool messaging_expect_accepted(struct client_link *link, const struct amqp_outcome *outcome);

/* Fills in `err` from the server's own words, after `what`. */
enum rc messaging_describe(const char *what, struct amqp_error error, struct err *err);
