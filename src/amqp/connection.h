/* connection.h: one AMQP 1.0 connection, for either end, as a pure state machine.
 * Bytes and the time go in; bytes and events come out. It does no I/O, reads no clock and knows
 * nothing of queues. One thread uses it. Sessions stay inside: the application sees only links. */
#pragma once

#include "message/decode.h"

enum {
    AMQP_MAX_FRAME_SIZE = 64 * 1024,
    AMQP_MAX_LINKS = 5000, /* And as many sessions. */
    AMQP_MAX_UNSETTLED = 250000,
    AMQP_TAG_SIZE = 16,
    AMQP_LINK_NAME_SIZE = 16,
};

struct amqp_connection;
struct amqp_link;

struct amqp_error {
    struct slice condition;
    struct slice description;
    struct amqp_value info; /* May be null. */
};

/* Decodes an error field. Its condition is absent if there is no error. */
struct amqp_error amqp_error_of(const struct amqp_value *field);

/* Transactions are named by numbers above 0. An id of any other form gives UINT64_MAX. */
uint64_t amqp_transaction_number(const struct amqp_value *id);

/* What the peer's attach said. */
struct amqp_attach {
    struct slice name;
    bool we_send;
    enum amqp_sender_settles sender_settles;
    struct amqp_value source;
    struct amqp_value target;
    struct amqp_value desired_capabilities;
    struct amqp_value properties;
};

bool amqp_attach_desires(const struct amqp_attach *attach, const char *capability);

struct amqp_incoming {
    uint32_t id;
    uint32_t format;
    char tag[AMQP_TAG_SIZE]; /* Cut, or filled with zeros. */
    bool settled;
    uint64_t transaction; /* 0 outside one. */
    size_t size;
    struct slice payload; /* Absent if the size is over the link's limit. */
};

/* What the peer made of a delivery that we sent unsettled. Told once per delivery, and once more
 * after each amqp_link_confirm_in. */
struct amqp_outcome {
    uint32_t id;
    const char *tag;         /* AMQP_TAG_SIZE bytes. */
    struct amqp_value state; /* In a transaction, the outcome that it wraps. */
    uint64_t transaction;    /* 0 outside one. */
    bool settled;            /* If not, the peer waits for amqp_link_settle. */
};

/* What events are given lasts for the call. They may call any function below but amqp_receive and
 * amqp_free. `context` is the connection's; `user` is what amqp_link_set_user was given. */
struct amqp_events {
    /* Servers only: judges the credentials of SASL PLAIN. `host` may be absent. */
    bool (*check_password)(void *context, struct slice host, struct slice name,
                           struct slice password);

    /* On a server, a request to accept or close, now or later. On a client, the server's consent.
     */
    void (*attached)(void *context, struct amqp_link *link, const struct amqp_attach *attach);

    /* A sending link's credit, window or drain flag has changed. */
    void (*flow)(void *user);

    void (*message)(void *user, const struct amqp_incoming *incoming);
    void (*outcome)(void *user, const struct amqp_outcome *outcome);

    /* The link is gone, whichever side ended it and however. Told once, to links with a user. */
    void (*detached)(void *user, const struct amqp_error *error);
};

struct amqp_config {
    bool is_server;
    const char *host; /* Clients only. */
    /* Its container-id, which a client must not share with others. Borrowed; may be NULL. */
    const char *name;
    const struct amqp_events *events;
    void *context;
    struct buffer *output; /* Borrowed. The caller sends and removes what appears here. */
};

struct amqp_connection *amqp_new(const struct amqp_config *config, uint64_t now_ms);

/* Detaches any links that are left. */
void amqp_free(struct amqp_connection *connection);

/* Returns how many bytes it used: whole frames only, so the caller keeps less than one frame. */
size_t amqp_receive(struct amqp_connection *connection, struct slice bytes, uint64_t now_ms);

/* Writes what has been held back to be merged. Call it before sending the output. */
void amqp_flush(struct amqp_connection *connection);

/* Sends a heartbeat or gives up on a silent peer, if due. Returns when to call it again; that can
 * come sooner after amqp_receive. */
uint64_t amqp_tick(struct amqp_connection *connection, uint64_t now_ms);

/* Takes NULL for a close without an error. */
void amqp_close(struct amqp_connection *connection, const struct amqp_error *error);

/* Once true, send the output and close the socket. */
bool amqp_is_closed(const struct amqp_connection *connection);

/* Why it closed, for people; empty if nothing went wrong. */
const char *amqp_close_reason(const struct amqp_connection *connection);

/* Clients only: true once links can be opened. */
bool amqp_is_ready(const struct amqp_connection *connection);

/* Memory held for messages that have arrived in part. */
size_t amqp_partial_bytes(const struct amqp_connection *connection);

/* Appends the bytes by which a server tells a client to come back with TLS. */
void amqp_write_tls_demand(struct buffer *out);

struct amqp_link_request {
    bool we_send;
    struct slice address;
    size_t max_message_size; /* Of what we receive. */
    struct slice filters;    /* Of the source: an encoded map, or absent. */
    struct slice properties; /* Likewise. */
};

/* Clients only. Deliveries are unsettled, and receivers settle second. */
struct amqp_link *amqp_link_open(struct amqp_connection *connection,
                                 const struct amqp_link_request *request, void *user);

/* Clients only. */
struct slice amqp_link_name(const struct amqp_link *link, char room[AMQP_LINK_NAME_SIZE]);

void amqp_link_set_user(struct amqp_link *link, void *user);
void *amqp_link_user(const struct amqp_link *link);

struct amqp_acceptance {
    size_t max_message_size;
    /* Encoded values. Where they are absent, the peer's source is echoed and there are no
     * properties. */
    struct slice source;
    struct slice properties;
    bool sends_settled; /* Whatever the peer asked for. */
};

/* Servers only. Echoes the peer's target and settle modes. */
void amqp_link_accept(struct amqp_link *link, const struct amqp_acceptance *acceptance);

/* Refuses a link that has not been accepted, or closes one that has. The error may be NULL. */
void amqp_link_close(struct amqp_link *link, const struct amqp_error *error);

bool amqp_links_share_session(const struct amqp_link *a, const struct amqp_link *b);

/* How many more messages the sending side may send. */
uint32_t amqp_link_credit(const struct amqp_link *link);

/* Receiving links: it has credit, or a message has arrived in part. */
bool amqp_link_expects_more(const struct amqp_link *link);

/* Receiving links: sets the credit. */
void amqp_link_grant(struct amqp_link *link, uint32_t credit);

/* Receiving links: asks for what is ready. It expects no more once that has come. */
void amqp_link_ask_to_drain(struct amqp_link *link);

/* Sending links: it has credit, and its session has room. */
bool amqp_link_can_send(const struct amqp_link *link);

/* Only while amqp_link_can_send. A NULL tag sends it settled, and no outcome follows. With too
 * many deliveries unsettled the link is closed instead, and the result is false. */
bool amqp_link_send(struct amqp_link *link, const char *tag, uint32_t format, struct slice payload);

/* The peer wants what there is, and then the rest of its credit used up by amqp_link_drain. */
bool amqp_link_is_draining(const struct amqp_link *link);
void amqp_link_drain(struct amqp_link *link);

/* Settles a delivery in either direction. Only AMQP_REJECTED takes an error, which may be NULL. */
void amqp_link_settle(struct amqp_link *link, uint32_t id, enum amqp_descriptor outcome,
                      const struct amqp_error *error);

/* The same, as a part of a transaction. With AMQP_DECLARED it announces that transaction. */
void amqp_link_settle_in(struct amqp_link *link, uint32_t id, uint64_t transaction,
                         enum amqp_descriptor outcome);

/* Sending links: confirms an outcome that a transaction may yet undo. The delivery stays unsettled
 * until amqp_link_settle_in, or until the peer gives it another outcome. */
void amqp_link_confirm_in(struct amqp_link *link, uint32_t id, const char *tag,
                          uint64_t transaction, enum amqp_descriptor outcome);

/* Receiving links: gives a delivery its outcome, and waits for the sender to settle it. That is
 * told as an outcome, with this tag. */
void amqp_link_propose(struct amqp_link *link, uint32_t id, const char *tag,
                       enum amqp_descriptor outcome, const struct amqp_error *error);
