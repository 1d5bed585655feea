/* state.h: the state machine's insides. Private to this folder.
 * Calls go one way: connection.c, session.c, transfer.c, link.c, frame.c. */
#pragma once

#include "amqp/connection.h"
#include "base/error.h"
#include "base/list.h"
#include "base/map.h"
#include "message/encode.h"

enum frame_type {
    FRAME_AMQP,
    FRAME_SASL
};

enum {
    FRAME_HEADER_SIZE = 8,
    FRAME_WORD = 4
};

enum connection_phase {
    AWAITING_FIRST_HEADER,
    AWAITING_SASL,
    AWAITING_AMQP_HEADER,
    AWAITING_OPEN,
    OPENED,
    CLOSED,
};

/* Acceptances with consecutive ids, which go out as one disposition. */
struct accepted_run {
    struct amqp_session *session; /* NULL if there are none. */
    bool as_receiver;
    bool settled;
    uint32_t first;
    uint32_t last;
};

struct amqp_connection {
    struct amqp_config config;
    enum connection_phase phase;
    bool sent_open;
    struct err failure;

    uint32_t peer_max_frame;
    uint64_t heartbeat_ms; /* 0 if the peer wants none. */
    uint64_t heartbeat_due_ms;
    uint64_t give_up_at_ms;

    struct map sessions; /* By the peer's channel. */
    size_t link_count;
    size_t unsettled_count;
    size_t partial_bytes;
    struct accepted_run accepted;

    /* Clients only. */
    struct amqp_session *own_session;
    uint32_t links_opened;
};

struct outgoing_delivery {
    uint32_t id;
    uint32_t format;
    bool settled;
    char tag[AMQP_TAG_SIZE];
};

/* A server uses the peer's channel and handle numbers as its own. */
struct amqp_session {
    struct map_node node;
    struct amqp_connection *connection;
    uint16_t peer_channel;
    uint16_t channel;

    uint32_t next_incoming_transfer;
    uint32_t next_outgoing_transfer;
    uint32_t next_delivery;
    uint32_t peer_window; /* How many more transfer frames the peer will take. */

    struct list links;
    struct map links_by_peer_handle;
    struct map awaited[2]; /* Deliveries by id; indexed by whether we sent them. */

    struct outgoing_delivery outgoing; /* The latest. */
    /* The rest of a message for which the window closed. Nothing else is sent until it has gone. */
    struct amqp_link *interrupted_link;
    struct buffer interrupted;
    size_t interrupted_sent;
};

enum link_phase {
    LINK_OFFERED,   /* The peer has attached and we have not. */
    LINK_REQUESTED, /* We have attached and the peer has not. */
    LINK_ATTACHED,
    LINK_DETACHING, /* We have detached and the peer has not. */
};

struct amqp_link {
    struct list_node node;
    struct map_node by_peer_handle;
    struct amqp_session *session;
    void *user;
    enum link_phase phase;
    bool we_send;
    uint32_t handle;
    uint32_t number; /* Clients only: its name is made from this. */
    uint32_t peer_handle;
    bool has_peer_handle;
    struct buffer peer_attach; /* Encoded; kept until we have answered it. */

    uint32_t delivery_count;
    uint32_t credit;
    bool draining;
    bool owes_flow; /* Once its interrupted message has gone. */
    struct list awaited;

    /* The message that is arriving. */
    size_t max_message_size;
    bool mid_message;
    struct amqp_incoming incoming;
    struct buffer partial;
};

/* A delivery whose outcome we have yet to hear. */
struct awaited_delivery {
    struct map_node by_id;
    struct list_node node;
    struct amqp_link *link;
    uint32_t id;
    char tag[AMQP_TAG_SIZE];
    uint64_t confirmed_in; /* The transaction that has its outcome already; or 0. */
};

/* The peer broke the protocol, and the connection is to close. */
struct violation {
    const char *condition; /* NULL if all is well. */
    const char *description;
};

#define NO_VIOLATION ((struct violation){NULL, NULL})

/* frame.c. Open a frame, put the performative's fields, and close it. */
struct frame {
    const struct amqp_connection *connection;
    struct buffer *out;
    size_t start;
    size_t fields;
};

struct frame frame_open(struct amqp_connection *connection, uint16_t channel,
                        enum amqp_descriptor performative);
void frame_close(struct frame frame, size_t field_count, struct slice payload);
void frame_write_heartbeat(struct amqp_connection *connection);
void frame_put_error(struct frame frame, const struct amqp_error *error);
void frame_write_flow(struct amqp_session *session, const struct amqp_link *link);
void frame_write_disposition(struct accepted_run run, enum amqp_descriptor outcome,
                             const struct amqp_error *error);
void frame_write_transactional_disposition(struct accepted_run run, uint64_t transaction,
                                           enum amqp_descriptor outcome);
void frame_add_accepted(struct accepted_run one);
void frame_put_window(struct buffer *out);

/* link.c */
struct violation link_on_attach(struct amqp_session *session, const struct amqp_value *attach,
                                const struct amqp_value *fields);
void link_on_detach(struct amqp_link *link, const struct amqp_value *fields);
void link_on_flow(struct amqp_link *link, const struct amqp_value *fields);
void link_tell_flow(struct amqp_link *link);
struct awaited_delivery *link_await(struct amqp_link *link, uint32_t id, const char *tag);
void link_stop_awaiting(struct awaited_delivery *delivery);
void link_drop_partial(struct amqp_link *link);

/* Tells the user that the link is gone and lets go of its deliveries, but keeps its handle. */
void link_retire(struct amqp_link *link, const struct amqp_error *error);
void link_free(struct amqp_link *link);

/* transfer.c */
struct violation transfer_on_frame(struct amqp_link *link, const struct amqp_value *fields,
                                   struct slice payload);
void transfer_on_disposition(struct amqp_session *session, const struct amqp_value *fields);
void transfer_resume(struct amqp_session *session);

/* session.c */
void session_begin_own(struct amqp_connection *connection);
struct violation session_on_frame(struct amqp_connection *connection, uint16_t channel,
                                  const struct amqp_value *performative, struct slice payload);
void sessions_retire_links(struct amqp_connection *connection, const struct amqp_error *error);
void sessions_free(struct amqp_connection *connection);

/* sasl.c. A frame gives false if the exchange has failed, with the cause in connection->failure. */
void sasl_start(struct amqp_connection *connection);
bool sasl_on_frame(struct amqp_connection *connection, const struct amqp_value *performative);
