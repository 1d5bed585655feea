/* link.c: a link's life from attach to detach, and its credit. */
#include "amqp/state.h"

#include <inttypes.h>
#include <stdio.h>

enum {
    MAX_ATTACH_SIZE = 8192
};

static const struct amqp_events *events_of(const struct amqp_link *link)
{
    return link->session->connection->config.events;
}

static struct amqp_link *new_link(struct amqp_session *session, bool we_send, uint32_t handle)
{
    struct amqp_link *link = NEW(struct amqp_link);
    link->session = session;
    link->we_send = we_send;
    link->handle = handle;
    list_append(&session->links, &link->node);
    session->connection->link_count++;
    return link;
}

static struct frame open_frame(struct amqp_link *link, enum amqp_descriptor performative)
{
    return frame_open(link->session->connection, link->session->channel, performative);
}

static void put_attach_start(struct buffer *out, const struct amqp_link *link, struct slice name)
{
    amqp_put_string(out, name);
    amqp_put_uint(out, link->handle);
    amqp_put_boolean(out, !link->we_send);
}

/* Everything after the target. Python's SDK needs the properties, even when empty. */
static void finish_attach(struct frame frame, const struct amqp_link *link, struct slice properties)
{
    amqp_put_null(frame.out);
    amqp_put_boolean(frame.out, false);
    if (link->we_send) {
        amqp_put_uint(frame.out, 0);
    } else {
        amqp_put_null(frame.out);
    }
    amqp_put_ulong(frame.out, link->max_message_size);
    amqp_put_null(frame.out);
    amqp_put_null(frame.out);
    if (properties.ptr) {
        buffer_append(frame.out, properties);
    } else {
        amqp_close_map(frame.out, amqp_open_map(frame.out));
    }
    frame_close(frame, ATTACH_FIELDS, SLICE_NONE);
}

static void put_terminus(struct buffer *out, enum amqp_descriptor kind,
                         const struct amqp_link_request *request)
{
    size_t mark = amqp_open_composite(out, kind);
    amqp_put_string(out, request->address);
    if (kind == AMQP_SOURCE && request->filters.ptr) {
        for (size_t i = TERMINUS_ADDRESS + 1; i < SOURCE_FILTER; i++) {
            amqp_put_null(out);
        }
        buffer_append(out, request->filters);
    }
    amqp_close_composite(out, mark, kind == AMQP_SOURCE ? SOURCE_FIELDS : TARGET_FIELDS);
}

struct slice amqp_link_name(const struct amqp_link *link, char room[AMQP_LINK_NAME_SIZE])
{
    return slice_of(room,
                    (size_t)snprintf(room, AMQP_LINK_NAME_SIZE, "link-%" PRIu32, link->number));
}

/* A server takes none above its handle-max, however few are in use. */
static uint32_t lowest_free_handle(const struct amqp_session *session)
{
    size_t count = session->links.count;
    bool *is_used = mem_zeroed(count + 1, sizeof *is_used);
    LIST_EACH (node, &session->links) {
        uint32_t used = CONTAINER_OF(node, struct amqp_link, node)->handle;
        if (used < count) {
            is_used[used] = true;
        }
    }
    uint32_t handle = 0;
    while (is_used[handle]) {
        handle++;
    }
    free(is_used);
    return handle;
}

struct amqp_link *amqp_link_open(struct amqp_connection *connection,
                                 const struct amqp_link_request *request, void *user)
{
    struct amqp_session *session = connection->own_session;
    struct amqp_link *link = new_link(session, request->we_send, lowest_free_handle(session));
    link->number = connection->links_opened++;
    link->phase = LINK_REQUESTED;
    link->user = user;
    link->max_message_size = request->max_message_size;

    char room[AMQP_LINK_NAME_SIZE];
    struct frame frame = open_frame(link, AMQP_ATTACH);
    put_attach_start(frame.out, link, amqp_link_name(link, room));
    amqp_put_ubyte(frame.out, AMQP_SENDS_UNSETTLED);
    amqp_put_ubyte(frame.out, link->we_send ? AMQP_SETTLES_FIRST : AMQP_SETTLES_SECOND);
    put_terminus(frame.out, AMQP_SOURCE, request);
    put_terminus(frame.out, AMQP_TARGET, request);
    finish_attach(frame, link, request->properties);
    return link;
}

/* Refuses if there is no acceptance. */
static void answer_attach(struct amqp_link *link, const struct amqp_acceptance *acceptance)
{
    struct amqp_value attach = amqp_decode(buffer_slice(&link->peer_attach));
    struct amqp_value fields[ATTACH_FIELDS];
    amqp_fields(&attach, fields, ATTACH_FIELDS);

    struct frame frame = open_frame(link, AMQP_ATTACH);
    put_attach_start(frame.out, link, fields[ATTACH_NAME].bytes);
    uint64_t asked = amqp_number_or(&fields[ATTACH_SENDER_SETTLES], AMQP_SENDS_MIXED);
    amqp_put_ubyte(frame.out,
                   acceptance && acceptance->sends_settled ? AMQP_SENDS_SETTLED : (uint8_t)asked);
    amqp_put_ubyte(frame.out,
                   (uint8_t)amqp_number_or(&fields[ATTACH_RECEIVER_SETTLES], AMQP_SETTLES_FIRST));
    const struct amqp_value none = {0};
    if (acceptance && acceptance->source.ptr) {
        fields[ATTACH_SOURCE].encoded = acceptance->source;
    }
    amqp_put_value(frame.out, acceptance ? &fields[ATTACH_SOURCE] : &none);
    amqp_put_value(frame.out, acceptance ? &fields[ATTACH_TARGET] : &none);
    finish_attach(frame, link, acceptance ? acceptance->properties : SLICE_NONE);
    buffer_free(&link->peer_attach);
    link->phase = LINK_ATTACHED;
}

void amqp_link_accept(struct amqp_link *link, const struct amqp_acceptance *acceptance)
{
    link->max_message_size = acceptance->max_message_size;
    answer_attach(link, acceptance);
}

void amqp_link_set_user(struct amqp_link *link, void *user)
{
    link->user = user;
}

void *amqp_link_user(const struct amqp_link *link)
{
    return link->user;
}

static struct amqp_link *find_requested(const struct amqp_session *session, struct slice name)
{
    char room[AMQP_LINK_NAME_SIZE];
    LIST_EACH (node, &session->links) {
        struct amqp_link *link = CONTAINER_OF(node, struct amqp_link, node);
        if (!link->has_peer_handle && slice_equal(amqp_link_name(link, room), name)) {
            return link;
        }
    }
    return NULL;
}

/* The field holds one symbol, or several. */
bool amqp_attach_desires(const struct amqp_attach *attach, const char *capability)
{
    bool found = slice_is(amqp_text(&attach->desired_capabilities), capability);
    struct amqp_items items = amqp_items_of(&attach->desired_capabilities);
    for (struct amqp_value item; !found && amqp_next(&items, &item);) {
        found = slice_is(amqp_text(&item), capability);
    }
    return found;
}

static struct violation check_attach(const struct amqp_session *session,
                                     const struct amqp_value *attach, uint32_t handle)
{
    if (attach->encoded.len > MAX_ATTACH_SIZE) {
        return (struct violation){"amqp:resource-limit-exceeded", "an attach is over 8192 bytes"};
    }
    if (!amqp_is_well_formed(attach)) {
        return (struct violation){"amqp:decode-error", "an attach has malformed fields"};
    }
    if (map_find(&session->links_by_peer_handle, KEY_OF(handle))) {
        return (struct violation){"amqp:session:handle-in-use", "an attach reuses a live handle"};
    }
    if (session->connection->link_count >= AMQP_MAX_LINKS) {
        return (struct violation){"amqp:resource-limit-exceeded",
                                  "the connection has too many links"};
    }
    return NO_VIOLATION;
}

struct violation link_on_attach(struct amqp_session *session, const struct amqp_value *attach,
                                const struct amqp_value *fields)
{
    const struct amqp_config *config = &session->connection->config;
    uint32_t handle = (uint32_t)fields[ATTACH_HANDLE].number;
    struct violation violation = check_attach(session, attach, handle);
    if (violation.condition) {
        return violation;
    }
    struct amqp_attach described = {
        .name = fields[ATTACH_NAME].bytes,
        .we_send = amqp_is_true(&fields[ATTACH_ROLE]),
        .sender_settles = amqp_number_or(&fields[ATTACH_SENDER_SETTLES], AMQP_SENDS_MIXED),
        .source = fields[ATTACH_SOURCE],
        .target = fields[ATTACH_TARGET],
        .desired_capabilities = fields[ATTACH_DESIRED],
        .properties = fields[ATTACH_PROPERTIES],
    };
    struct amqp_link *link = config->is_server ? new_link(session, described.we_send, handle)
                                               : find_requested(session, fields[ATTACH_NAME].bytes);
    if (!link) {
        return (struct violation){"amqp:not-allowed", "the server attached a link of its own"};
    }
    link->peer_handle = handle;
    link->has_peer_handle = true;
    map_add(&session->links_by_peer_handle, &link->by_peer_handle, KEY_OF(link->peer_handle));
    if (!link->we_send) {
        link->delivery_count = (uint32_t)amqp_number_or(&fields[ATTACH_DELIVERY_COUNT], 0);
    }

    /* A server refuses by leaving its own end out, and a detach follows. */
    bool refused = (link->we_send ? described.target : described.source).type == AMQP_NULL;
    if (config->is_server) {
        buffer_append(&link->peer_attach, attach->encoded);
        config->events->attached(config->context, link, &described);
    } else if (link->phase == LINK_REQUESTED && !refused) {
        link->phase = LINK_ATTACHED;
        config->events->attached(config->context, link, &described);
    }
    return NO_VIOLATION;
}

struct awaited_delivery *link_await(struct amqp_link *link, uint32_t id, const char *tag)
{
    struct awaited_delivery *delivery = mem_alloc(sizeof *delivery);
    delivery->link = link;
    delivery->id = id;
    delivery->confirmed_in = 0;
    memcpy(delivery->tag, tag, AMQP_TAG_SIZE);
    list_append(&link->awaited, &delivery->node);
    map_add(&link->session->awaited[link->we_send], &delivery->by_id, KEY_OF(delivery->id));
    link->session->connection->unsettled_count++;
    return delivery;
}

void link_stop_awaiting(struct awaited_delivery *delivery)
{
    struct amqp_link *link = delivery->link;
    list_remove(&link->awaited, &delivery->node);
    map_remove(&link->session->awaited[link->we_send], &delivery->by_id);
    link->session->connection->unsettled_count--;
    free(delivery);
}

void link_drop_partial(struct amqp_link *link)
{
    link->session->connection->partial_bytes -= link->partial.len;
    buffer_free(&link->partial);
}

void link_retire(struct amqp_link *link, const struct amqp_error *error)
{
    static const struct amqp_error no_error;
    link->phase = LINK_DETACHING;
    LIST_EACH (node, &link->awaited) {
        link_stop_awaiting(CONTAINER_OF(node, struct awaited_delivery, node));
    }
    if (link->session->interrupted_link == link) {
        link->session->interrupted_link = NULL;
        buffer_free(&link->session->interrupted);
    }
    void *user = link->user;
    link->user = NULL;
    if (user) {
        events_of(link)->detached(user, error ? error : &no_error);
    }
}

void link_free(struct amqp_link *link)
{
    struct amqp_session *session = link->session;
    if (link->has_peer_handle) {
        map_remove(&session->links_by_peer_handle, &link->by_peer_handle);
    }
    list_remove(&session->links, &link->node);
    session->connection->link_count--;
    link_drop_partial(link);
    buffer_free(&link->peer_attach);
    free(link);
}

static void write_detach(struct amqp_link *link, bool closed, const struct amqp_error *error)
{
    if (link->phase == LINK_OFFERED) {
        answer_attach(link, NULL);
    }
    struct frame frame = open_frame(link, AMQP_DETACH);
    amqp_put_uint(frame.out, link->handle);
    amqp_put_boolean(frame.out, closed);
    frame_put_error(frame, error);
    frame_close(frame, DETACH_FIELDS, SLICE_NONE);
}

void amqp_link_close(struct amqp_link *link, const struct amqp_error *error)
{
    if (link->phase != LINK_DETACHING) {
        write_detach(link, true, error);
        link_retire(link, error);
    }
}

void link_on_detach(struct amqp_link *link, const struct amqp_value *fields)
{
    if (link->phase != LINK_DETACHING) {
        struct amqp_error error = amqp_error_of(&fields[DETACH_ERROR]);
        write_detach(link, amqp_is_true(&fields[DETACH_CLOSED]), NULL);
        link_retire(link, &error);
    }
    link_free(link);
}

bool amqp_links_share_session(const struct amqp_link *a, const struct amqp_link *b)
{
    return a->session == b->session;
}

uint32_t amqp_link_credit(const struct amqp_link *link)
{
    return link->credit;
}

bool amqp_link_expects_more(const struct amqp_link *link)
{
    return link->credit > 0 || link->mid_message;
}

void amqp_link_grant(struct amqp_link *link, uint32_t credit)
{
    link->credit = credit;
    link->draining = false;
    frame_write_flow(link->session, link);
}

void amqp_link_ask_to_drain(struct amqp_link *link)
{
    link->draining = true;
    frame_write_flow(link->session, link);
}

bool amqp_link_is_draining(const struct amqp_link *link)
{
    return link->draining;
}

/* A flow counts the interrupted message as sent, so it must not overtake it. */
static void write_flow_in_order(struct amqp_link *link)
{
    link->owes_flow = link->session->interrupted_link == link;
    if (!link->owes_flow) {
        frame_write_flow(link->session, link);
    }
}

void amqp_link_drain(struct amqp_link *link)
{
    link->delivery_count += link->credit;
    link->credit = 0;
    write_flow_in_order(link);
    link->draining = link->owes_flow;
}

void link_tell_flow(struct amqp_link *link)
{
    if (link->phase == LINK_ATTACHED && link->we_send && link->user) {
        events_of(link)->flow(link->user);
    }
}

/* What is left of `credit` once the sender's count has moved on by `used`. */
static uint32_t credit_after(uint32_t credit, uint32_t used)
{
    return used < credit ? credit - used : 0;
}

void link_on_flow(struct amqp_link *link, const struct amqp_value *fields)
{
    if (link->we_send) {
        uint32_t seen = (uint32_t)amqp_number_or(&fields[FLOW_DELIVERY_COUNT], 0);
        uint32_t credit = (uint32_t)amqp_number_or(&fields[FLOW_CREDIT], 0);
        link->credit = credit_after(credit, link->delivery_count - seen);
        link->draining = amqp_is_true(&fields[FLOW_DRAIN]);
    } else if (link->draining) {
        uint32_t count =
            (uint32_t)amqp_number_or(&fields[FLOW_DELIVERY_COUNT], link->delivery_count);
        link->credit = credit_after(link->credit, count - link->delivery_count);
        link->delivery_count = count;
    }
    if (amqp_is_true(&fields[FLOW_ECHO]) && link->phase == LINK_ATTACHED) {
        write_flow_in_order(link);
    }
}
