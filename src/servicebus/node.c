#include "servicebus/node.h"

#include "message/encode.h"

enum {
    REQUEST_CREDIT = 256
};

/* Answers wait for credit, up to this much on one connection. */
static const size_t MAX_WAITING_BYTES = MIB;

struct reply_link {
    struct link link;
    struct buffer waiting; /* Encoded messages, each with its length. */
};

static struct reply_link *reply_link_of(struct link *link)
{
    return CONTAINER_OF(link, struct reply_link, link);
}

static void drop_waiting(struct link *link, size_t len)
{
    buffer_consume(&reply_link_of(link)->waiting, len);
    link->peer->waiting_reply_bytes -= len;
}

static void send_waiting(struct link *link)
{
    struct buffer *waiting = &reply_link_of(link)->waiting;
    struct reader reader = {.rest = buffer_slice(waiting)};
    while (reader.rest.len > 0 && amqp_link_can_send(link->amqp)) {
        amqp_link_send(link->amqp, NULL, 0, take_sized(&reader));
    }
    drop_waiting(link, waiting->len - reader.rest.len);
    if (waiting->len == 0 && amqp_link_is_draining(link->amqp)) {
        amqp_link_drain(link->amqp);
    }
}

static void free_reply_link(struct link *link)
{
    drop_waiting(link, reply_link_of(link)->waiting.len);
    buffer_free(&reply_link_of(link)->waiting);
}

const struct link_type reply_type = {
    .size = sizeof(struct reply_link),
    .accepted = send_waiting,
    .flow = send_waiting,
    .free = free_reply_link,
};

/* Python's SDK gives no reply-to, and expects the answer on the request's own session. */
static struct link *find_reply_link(const struct request *request)
{
    const struct link *origin = request->link;
    struct link *best = NULL;
    int best_score = 0;
    LIST_EACH (node, &origin->peer->links) {
        struct link *link = CONTAINER_OF(node, struct link, node);
        if (link->type != &reply_type || strcasecmp(link->path, origin->path) != 0) {
            continue;
        }
        bool named = *request->reply_to && strcmp(link->client_address, request->reply_to) == 0;
        bool near = origin->amqp && amqp_links_share_session(link->amqp, origin->amqp);
        int score = (named ? 2 : 0) + (near ? 1 : 0);
        if (score > best_score) {
            best = link;
            best_score = score;
        }
    }
    return best;
}

static void write_answer(struct buffer *out, const struct request *request, struct err *result,
                         struct slice body)
{
    size_t mark = amqp_open_composite(out, AMQP_PROPERTIES);
    for (size_t i = 0; i < PROPERTY_CORRELATION_ID; i++) {
        amqp_put_null(out);
    }
    buffer_append(out, buffer_slice(&request->message_id));
    amqp_close_composite(out, mark, PROPERTY_FIELDS);

    bool is_cbs = request->link->is_cbs;
    struct amqp_error error = {.description = SLICE("OK")};
    if (result->code != RC_OK) {
        error = link_error(request->link, result);
    }
    amqp_put_descriptor(out, AMQP_APPLICATION_PROPERTIES);
    mark = amqp_open_map(out);
    amqp_put_string(out, is_cbs ? SLICE("status-code") : SLICE("statusCode"));
    amqp_put_int(out, (int32_t)http_status_of(result->code));
    amqp_put_string(out, is_cbs ? SLICE("status-description") : SLICE("statusDescription"));
    amqp_put_string(out, error.description);
    if (error.condition.ptr) {
        amqp_put_string(out, is_cbs ? SLICE("error-condition") : SLICE("errorCondition"));
        amqp_put_symbol(out, error.condition);
    }
    amqp_close_map(out, mark);

    amqp_put_descriptor(out, AMQP_VALUE);
    amqp_put_value(out, &(struct amqp_value){.encoded = body});
}

static void queue_answer(struct link *link, struct slice answer)
{
    struct buffer *waiting = &reply_link_of(link)->waiting;
    size_t before = waiting->len;
    put_sized(waiting, answer);
    link->peer->waiting_reply_bytes += waiting->len - before;
    if (link->accepted) {
        send_waiting(link);
    }
    if (link->peer->waiting_reply_bytes > MAX_WAITING_BYTES) {
        struct err cause;
        err_set(&cause, RC_QUOTA, "too many answers are waiting for link credit");
        link_fail(link, &cause);
    }
}

void request_answer(struct request *request, struct err *result, struct slice body)
{
    struct link *reply_link = find_reply_link(request);
    if (reply_link) {
        struct buffer answer = {0};
        write_answer(&answer, request, result, body);
        queue_answer(reply_link, buffer_slice(&answer));
        buffer_free(&answer);
    }
    buffer_free(&request->message_id);
    free(request->reply_to);
    free(request);
}

static void renew_credit(struct link *link)
{
    if (link->amqp && amqp_link_credit(link->amqp) <= REQUEST_CREDIT / 2) {
        amqp_link_grant(link->amqp, REQUEST_CREDIT);
    }
}

static void serve(struct link *link, const struct amqp_message *message)
{
    struct amqp_value properties[PROPERTY_REPLY_TO + 1];
    amqp_fields(&message->properties, properties, COUNT_OF(properties));
    struct request *request = NEW(struct request);
    request->link = link;
    request->reply_to = mem_string(amqp_text(&properties[PROPERTY_REPLY_TO]));
    amqp_put_value(&request->message_id, &properties[PROPERTY_MESSAGE_ID]);

    struct err err;
    if ((link->is_cbs ? cbs_serve : management_serve)(request, message, &err) != RC_OK) {
        request_answer(request, &err, SLICE_NONE);
    }
}

static void on_request(struct link *link, const struct amqp_incoming *incoming)
{
    struct amqp_message message;
    struct err result = {RC_OK};
    bool valid = link_check_size(link, incoming, &result) == RC_OK &&
                 amqp_message_parse(incoming->payload, &message, &result) == RC_OK;
    link_answer(link, incoming, &result);
    if (valid) {
        serve(link, &message);
    }
    renew_credit(link);
}

const struct link_type request_type = {
    .size = sizeof(struct link),
    .accepted = renew_credit,
    .message = on_request,
};
