#include "client/request.h"

#include "client/http.h"
#include "message/compose.h"
#include "message/encode.h"
#include "message/sections.h"

static void on_answer(struct client_link *link, const struct amqp_incoming *incoming)
{
    buffer_set(&CONTAINER_OF(link, struct client_node, replies)->answer, incoming->payload);
    if (!incoming->settled) {
        amqp_link_settle(link->amqp, incoming->id, AMQP_ACCEPTED, NULL);
    }
}

/* A request is sent unsettled, as its link was attached. */
static void on_taken(struct client_link *link, const struct amqp_outcome *outcome)
{
    messaging_expect_accepted(link, outcome);
}

static void write_request(struct buffer *out, const struct node_request *request)
{
    struct buffer properties = {0};
    for (size_t i = 0; i < NODE_MAX_PROPERTIES && request->properties[i].name; i++) {
        amqp_put_string(&properties, slice_from(request->properties[i].name));
        amqp_put_string(&properties, request->properties[i].value);
    }
    /* There is only ever one at a time, so one id will do. */
    compose_head(out, &(struct message_parts){.fields[PROPERTY_MESSAGE_ID] = SLICE("request"),
                                              .fields[PROPERTY_REPLY_TO] = request->address,
                                              .properties = buffer_slice(&properties)});
    amqp_put_descriptor(out, AMQP_VALUE);
    buffer_append(out, request->body);
    buffer_free(&properties);
}

static enum rc exchange(struct messaging_client *client, struct client_node *node,
                        const struct node_request *request, struct err *err)
{
    if (!node->requests.amqp) {
        node->requests.outcome = on_taken;
        node->replies.message = on_answer;
        TRY(messaging_attach(client, &node->requests,
                             (struct amqp_link_request){true, request->address}, 0, err));
        TRY(messaging_attach(client, &node->replies,
                             (struct amqp_link_request){false, request->address}, 0, err));
    }
    uint64_t deadline_ms = messaging_deadline(client);
    amqp_link_grant(node->replies.amqp, 1);
    while (!amqp_link_can_send(node->requests.amqp)) {
        TRY(messaging_pump(client, deadline_ms, err));
    }
    struct buffer encoded = {0};
    write_request(&encoded, request);
    amqp_link_send(node->requests.amqp, (char[AMQP_TAG_SIZE]){0}, 0, buffer_slice(&encoded));
    buffer_free(&encoded);
    for (node->answer.len = 0; node->answer.len == 0;) {
        TRY(messaging_pump(client, deadline_ms, err));
    }
    return RC_OK;
}

/* Service Bus spells them one way for an entity's $management, and another elsewhere. */
static struct amqp_value either(const struct amqp_message *answer, const char *name,
                                const char *other_name)
{
    struct amqp_value value = amqp_lookup(&answer->application_properties, name);
    return value.type != AMQP_NULL ? value
                                   : amqp_lookup(&answer->application_properties, other_name);
}

enum rc node_ask(struct messaging_client *client, struct client_node *node,
                 const struct node_request *request, struct amqp_value *answer, struct err *err)
{
    struct amqp_message message;
    if (exchange(client, node, request, err) != RC_OK ||
        amqp_message_parse(buffer_slice(&node->answer), &message, err) != RC_OK) {
        client->failure = *err;
        return err->code;
    }
    uint64_t status = either(&message, "status-code", "statusCode").number;
    if (status >= HTTP_STATUS_OK && status < HTTP_STATUS_MULTIPLE_CHOICES) {
        *answer = amqp_message_value(&message);
        return RC_OK;
    }
    struct amqp_error cause = {either(&message, "error-condition", "errorCondition").bytes,
                               either(&message, "status-description", "statusDescription").bytes};
    char *what = mem_printf("the server refused %s", request->purpose);
    messaging_describe(what, cause, err);
    free(what);
    if (status == HTTP_STATUS_UNAUTHORIZED || cause.condition.len == 0) {
        err->code = http_failure_of((unsigned)status);
    }
    return err->code;
}
