/* session.c: sessions, their windows, and the routing of frames to links. */
#include "amqp/state.h"

#define FIELD_TYPE(field, expected) (fields[field].type == (expected))

static struct amqp_link *link_of(struct list_node *node)
{
    return CONTAINER_OF(node, struct amqp_link, node);
}

static struct amqp_session *session_of(struct map_node *node)
{
    return node ? CONTAINER_OF(node, struct amqp_session, node) : NULL;
}

static struct amqp_session *begin(struct amqp_connection *connection, uint16_t channel)
{
    struct amqp_session *session = NEW(struct amqp_session);
    session->connection = connection;
    session->channel = channel;

    struct frame frame = frame_open(connection, channel, AMQP_BEGIN);
    if (connection->config.is_server) {
        amqp_put_ushort(frame.out, channel);
    } else {
        amqp_put_null(frame.out);
    }
    amqp_put_uint(frame.out, session->next_outgoing_transfer);
    frame_put_window(frame.out);
    frame_put_window(frame.out);
    amqp_put_uint(frame.out, UINT32_MAX); /* Any handle will do; it is their number we limit. */
    frame_close(frame, BEGIN_FIELDS, SLICE_NONE);
    return session;
}

void session_begin_own(struct amqp_connection *connection)
{
    connection->own_session = begin(connection, 0);
}

static struct violation on_begin(struct amqp_connection *connection, uint16_t channel,
                                 const struct amqp_value *fields)
{
    bool is_server = connection->config.is_server;
    if (map_find(&connection->sessions, KEY_OF(channel)) ||
        (!is_server && (!connection->own_session || amqp_is_ready(connection)))) {
        return (struct violation){"amqp:not-allowed", "a begin came on a channel that is in use"};
    }
    if (channel >= AMQP_MAX_LINKS) {
        return (struct violation){"amqp:connection:framing-error", "a channel is over channel-max"};
    }
    struct amqp_session *session = is_server ? begin(connection, channel) : connection->own_session;
    session->peer_channel = channel;
    session->next_incoming_transfer = (uint32_t)fields[BEGIN_NEXT_OUTGOING].number;
    session->peer_window = (uint32_t)fields[BEGIN_INCOMING_WINDOW].number;
    map_add(&connection->sessions, &session->node, KEY_OF(session->peer_channel));
    return NO_VIOLATION;
}

static void retire_links(struct amqp_session *session, const struct amqp_error *error)
{
    LIST_EACH (node, &session->links) {
        link_retire(link_of(node), error);
    }
}

static void free_session(struct amqp_session *session)
{
    struct amqp_connection *connection = session->connection;
    LIST_EACH (node, &session->links) {
        link_free(link_of(node));
    }
    map_remove(&connection->sessions, &session->node);
    if (connection->own_session == session) {
        connection->own_session = NULL;
    }
    free(session);
}

void sessions_retire_links(struct amqp_connection *connection, const struct amqp_error *error)
{
    for (struct map_node *node = map_first(&connection->sessions); node; node = map_next(node)) {
        retire_links(session_of(node), error);
    }
}

void sessions_free(struct amqp_connection *connection)
{
    for (struct map_node *node; (node = map_first(&connection->sessions));) {
        free_session(session_of(node));
    }
    free(connection->own_session); /* One that the server never answered. */
}

static void on_end(struct amqp_session *session, const struct amqp_value *fields)
{
    struct amqp_error error = amqp_error_of(&fields[0]);
    retire_links(session, &error);
    /* Opening a frame also flushes any acceptances, which point to the session. */
    frame_close(frame_open(session->connection, session->channel, AMQP_END), 1, SLICE_NONE);
    free_session(session);
}

static struct amqp_link *find_link(const struct amqp_session *session,
                                   const struct amqp_value *field)
{
    uint32_t handle = (uint32_t)field->number;
    struct map_node *node = map_find(&session->links_by_peer_handle, KEY_OF(handle));
    return node ? CONTAINER_OF(node, struct amqp_link, by_peer_handle) : NULL;
}

static const struct violation UNATTACHED_HANDLE = {"amqp:session:unattached-handle",
                                                   "a frame names a handle that is not attached"};

static struct violation on_flow(struct amqp_session *session, const struct amqp_value *fields)
{
    struct amqp_link *link = NULL;
    if (!FIELD_TYPE(FLOW_HANDLE, AMQP_NULL)) {
        link = find_link(session, &fields[FLOW_HANDLE]);
        if (!link) {
            return UNATTACHED_HANDLE;
        }
    }
    /* A message is interrupted only while the window is closed. */
    bool was_closed = session->peer_window == 0;
    uint32_t seen = (uint32_t)amqp_number_or(&fields[FLOW_NEXT_INCOMING], 0);
    uint32_t in_flight = session->next_outgoing_transfer - seen;
    uint32_t window = (uint32_t)fields[FLOW_INCOMING_WINDOW].number;
    session->peer_window = in_flight < window ? window - in_flight : 0;
    transfer_resume(session);

    if (link) {
        link_on_flow(link, fields);
    } else if (amqp_is_true(&fields[FLOW_ECHO])) {
        frame_write_flow(session, NULL);
    }
    if (was_closed && session->peer_window > 0) {
        LIST_EACH (node, &session->links) {
            link_tell_flow(link_of(node));
        }
    } else if (link) {
        link_tell_flow(link);
    }
    return NO_VIOLATION;
}

static bool has_mandatory_fields(enum amqp_descriptor performative, const struct amqp_value *fields)
{
    switch (performative) {
    case AMQP_BEGIN:
        return FIELD_TYPE(BEGIN_NEXT_OUTGOING, AMQP_UNSIGNED) &&
               FIELD_TYPE(BEGIN_INCOMING_WINDOW, AMQP_UNSIGNED);
    case AMQP_ATTACH:
        return FIELD_TYPE(ATTACH_NAME, AMQP_STRING) && FIELD_TYPE(ATTACH_HANDLE, AMQP_UNSIGNED) &&
               FIELD_TYPE(ATTACH_ROLE, AMQP_BOOLEAN);
    case AMQP_FLOW:
        return FIELD_TYPE(FLOW_INCOMING_WINDOW, AMQP_UNSIGNED);
    case AMQP_TRANSFER:
    case AMQP_DETACH:
        return FIELD_TYPE(TRANSFER_HANDLE, AMQP_UNSIGNED);
    case AMQP_DISPOSITION:
        return FIELD_TYPE(DISPOSITION_ROLE, AMQP_BOOLEAN) &&
               FIELD_TYPE(DISPOSITION_FIRST, AMQP_UNSIGNED);
    default:
        return true;
    }
}

static struct violation on_link_frame(struct amqp_session *session,
                                      enum amqp_descriptor performative,
                                      const struct amqp_value *fields, struct slice payload)
{
    struct amqp_link *link = find_link(session, &fields[TRANSFER_HANDLE]);
    if (!link) {
        return UNATTACHED_HANDLE;
    }
    if (performative == AMQP_DETACH) {
        link_on_detach(link, fields);
        return NO_VIOLATION;
    }
    session->next_incoming_transfer++;
    return transfer_on_frame(link, fields, payload);
}

struct violation session_on_frame(struct amqp_connection *connection, uint16_t channel,
                                  const struct amqp_value *performative, struct slice payload)
{
    struct amqp_value fields[ATTACH_FIELDS];
    if (!amqp_fields(performative, fields, COUNT_OF(fields))) {
        return (struct violation){"amqp:decode-error", "a performative's fields are malformed"};
    }
    if (!has_mandatory_fields(performative->descriptor, fields)) {
        return (struct violation){"amqp:invalid-field", "a performative lacks a mandatory field"};
    }
    if (performative->descriptor == AMQP_BEGIN) {
        return on_begin(connection, channel, fields);
    }
    struct amqp_session *session = session_of(map_find(&connection->sessions, KEY_OF(channel)));
    if (!session) {
        return (struct violation){"amqp:not-allowed", "a frame came on a channel with no session"};
    }
    switch (performative->descriptor) {
    case AMQP_ATTACH:
        return link_on_attach(session, performative, fields);
    case AMQP_FLOW:
        return on_flow(session, fields);
    case AMQP_DISPOSITION:
        transfer_on_disposition(session, fields);
        return NO_VIOLATION;
    case AMQP_END:
        on_end(session, fields);
        return NO_VIOLATION;
    default:
        return on_link_frame(session, performative->descriptor, fields, payload);
    }
}
