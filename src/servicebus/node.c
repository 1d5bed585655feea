#include "servicebus/node.h"

#include "message/encode.h"
#include "servicebus/transaction.h"

/* Answers wait for credit, up to this much on one connection and one answer more. */
static const size_t MAX_WAITING_BYTES = MIB;

/* A request to schedule a message of the largest size is this much larger still. */
static const size_t REQUEST_OVERHEAD = 64 * KIB;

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
    if (waiting->len == 0) {
        buffer_free(waiting);
    }
    if (waiting->len == 0 && amqp_link_is_draining(link->amqp)) {
        amqp_link_drain(link->amqp);
    }
}

static void free_reply_link(struct link *link)
{
    drop_waiting(link, reply_link_of(link)->waiting.len);
    buffer_free(&reply_link_of(link)->waiting);
}

static void accept_reply_link(struct link *link)
{
    link_accept(link, (struct amqp_acceptance){0});
    send_waiting(link);
}

const struct link_type reply_type = {
    .size = sizeof(struct reply_link),
    .rights = ALL_RIGHTS,
    .purpose = FOR_MANAGING,
    .opened = accept_reply_link,
    .flow = send_waiting,
    .free = free_reply_link,
};

const struct link_type open_reply_type = {
    .size = sizeof(struct reply_link),
    .opened = accept_reply_link,
    .flow = send_waiting,
    .free = free_reply_link,
};

/* Anyone may attach to these. They also spell their answers in their own way. */
static bool is_open(const struct link *origin)
{
    return origin->type == &open_request_type;
}

/* Python's SDK gives no reply-to, and expects the answer on the request's own session. */
static struct link *find_reply_link(const struct request *request)
{
    const struct link *origin = request->link;
    const struct link_type *type = is_open(origin) ? &open_reply_type : &reply_type;
    struct link *best = NULL;
    int best_score = 0;
    LIST_EACH (node, &origin->peer->links) {
        struct link *link = link_at(node);
        if (link->type != type || strcasecmp(link->path, origin->path) != 0) {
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

    bool uses_dashes = is_open(request->link);
    struct amqp_error error = {.description = SLICE("OK")};
    if (result->code != RC_OK) {
        error = link_error(request->link, result);
    }
    amqp_put_descriptor(out, AMQP_APPLICATION_PROPERTIES);
    mark = amqp_open_map(out);
    amqp_put_string(out, uses_dashes ? SLICE("status-code") : SLICE("statusCode"));
    bool is_empty = result->code == RC_OK && request->found_nothing;
    amqp_put_int(out, is_empty ? HTTP_STATUS_NO_CONTENT : (int32_t)http_status_of(result->code));
    amqp_put_string(out, uses_dashes ? SLICE("status-description") : SLICE("statusDescription"));
    amqp_put_string(out, error.description);
    if (error.condition.ptr) {
        amqp_put_string(out, uses_dashes ? SLICE("error-condition") : SLICE("errorCondition"));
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
    if (link->peer->waiting_reply_bytes > MAX_WAITING_BYTES) {
        struct err cause;
        err_set(&cause, RC_QUOTA, "too many answers are waiting for link credit");
        link_fail(link, &cause);
        return;
    }
    put_sized(waiting, answer);
    link->peer->waiting_reply_bytes += waiting->len - before;
    if (link->accepted) {
        send_waiting(link);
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

static void serve(struct link *link, const struct amqp_message *message, uint64_t transaction)
{
    struct amqp_value properties[PROPERTY_REPLY_TO + 1];
    amqp_fields(&message->properties, properties, COUNT_OF(properties));
    struct request *request = NEW(struct request);
    request->link = link;
    request->transaction = transaction;
    request->reply_to = mem_string(amqp_text(&properties[PROPERTY_REPLY_TO]));
    amqp_put_value(&request->message_id, &properties[PROPERTY_MESSAGE_ID]);
    if (!is_open(link)) {
        management_serve(request, message);
    } else if (strcasecmp(link->path, "$cbs") == 0) {
        cbs_serve(request, message);
    } else {
        hub_properties_serve(request, message);
    }
}

static void on_request(struct link *link, const struct amqp_incoming *incoming)
{
    struct amqp_message message;
    struct receipt receipt = receipt_for(incoming);
    struct err result = {RC_OK};
    bool valid = link_check_size(link, incoming, &result) == RC_OK &&
                 amqp_message_parse(incoming->payload, &message, &result) == RC_OK;
    link_answer(link, &receipt, &result);
    if (valid) {
        serve(link, &message, incoming->transaction);
    } else {
        transaction_spoil(link->peer, incoming->transaction, &result);
    }
    link_grant_requests(link);
}

static void accept_request_link(struct link *link)
{
    link->max_message_size += is_open(link) ? 0 : REQUEST_OVERHEAD;
    link_accept(link, (struct amqp_acceptance){0});
    link_grant_requests(link);
}

const struct link_type request_type = {
    .size = sizeof(struct link),
    .rights = ALL_RIGHTS,
    .purpose = FOR_MANAGING,
    .opened = accept_request_link,
    .message = on_request,
};

const struct link_type open_request_type = {
    .size = sizeof(struct link),
    .opened = accept_request_link,
    .message = on_request,
};

size_t request_memory(const struct request *request)
{
    return sizeof *request + request->message_id.capacity + strlen(request->reply_to);
}

size_t request_max_message_size(const struct request *request)
{
    return request->link->max_message_size - REQUEST_OVERHEAD;
}
