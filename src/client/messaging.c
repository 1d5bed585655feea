#include "client/messaging.h"

#include "base/clock.h"
#include "message/encode.h"
#include "message/sections.h"

enum {
    FIRST_SUCCESS_STATUS = 200,
    FIRST_REDIRECT_STATUS = 300
};
static const size_t MAX_MESSAGE_SIZE = 128 * MIB;

static void note_failure(struct messaging_client *client, const char *what, struct amqp_error error)
{
    if (client->failure.code == RC_OK) {
        err_set(&client->failure, RC_UNAVAILABLE, "%s: %.*s: %.*s", what,
                SLICE_ARG(error.condition), SLICE_ARG(error.description));
    }
}

static void on_attached(void *context, struct amqp_link *amqp, const struct amqp_attach *attach)
{
    (void)context;
    (void)attach;
    ((struct client_link *)amqp_link_user(amqp))->attached = true;
}

/* Users look at the credit after each pump. */
static void on_flow(void *user)
{
    (void)user;
}

static void on_message(void *user, const struct amqp_incoming *incoming)
{
    struct client_link *link = user;
    link->message(link, incoming);
}

static void on_outcome(void *user, const struct amqp_outcome *outcome)
{
    struct client_link *link = user;
    link->outcome(link, outcome);
}

static void on_detached(void *user, const struct amqp_error *error)
{
    struct client_link *link = user;
    link->amqp = NULL;
    note_failure(link->client, "the server closed a link", *error);
}

static const struct amqp_events events = {
    .attached = on_attached,
    .flow = on_flow,
    .message = on_message,
    .outcome = on_outcome,
    .detached = on_detached,
};

bool messaging_expect_accepted(struct client_link *link, const struct amqp_outcome *outcome)
{
    if (outcome->state.descriptor == AMQP_ACCEPTED) {
        return true;
    }
    struct amqp_value error;
    amqp_fields(&outcome->state, &error, 1);
    note_failure(link->client, "the server refused", amqp_error_of(&error));
    return false;
}

enum rc messaging_pump(struct messaging_client *client, int timeout_ms, struct err *err)
{
    struct buffer *input = &client->channel.input;
    amqp_tick(client->amqp, clock_steady_ms());
    amqp_flush(client->amqp);
    enum rc rc = channel_exchange(&client->channel, timeout_ms, err);
    buffer_consume(input, amqp_receive(client->amqp, buffer_slice(input), clock_steady_ms()));
    if (client->failure.code != RC_OK) {
        *err = client->failure;
        return err->code;
    }
    if (amqp_is_closed(client->amqp)) {
        return err_set(err, RC_UNAVAILABLE, "the connection closed: %s",
                       amqp_close_reason(client->amqp));
    }
    return rc;
}

enum rc messaging_attach(struct messaging_client *client, struct client_link *link, bool we_send,
                         struct slice address, struct err *err)
{
    struct amqp_link_request request = {we_send, address, MAX_MESSAGE_SIZE};
    struct buffer filters = {0};
    if (link->session.ptr) {
        size_t map = amqp_open_map(&filters);
        amqp_put_symbol(&filters, SLICE(AMQP_SESSION_FILTER));
        amqp_put_string(&filters, link->session);
        amqp_close_map(&filters, map);
        request.filters = buffer_slice(&filters);
    }
    link->client = client;
    link->amqp = amqp_link_open(client->amqp, &request, link);
    buffer_free(&filters);
    while (!link->attached) {
        TRY(messaging_pump(client, CLIENT_TIMEOUT_MS, err));
    }
    return RC_OK;
}

struct token_exchange {
    struct client_link requests;
    struct client_link replies;
    bool answered;
};

static void on_token_answer(struct client_link *link, const struct amqp_incoming *incoming)
{
    CONTAINER_OF(link, struct token_exchange, replies)->answered = true;
    struct amqp_message answer;
    if (amqp_message_parse(incoming->payload, &answer, &link->client->failure) != RC_OK) {
        return;
    }
    const struct amqp_value *properties = &answer.application_properties;
    uint64_t status = amqp_lookup(properties, "status-code").number;
    if (status < FIRST_SUCCESS_STATUS || status >= FIRST_REDIRECT_STATUS) {
        note_failure(link->client, "the server refused the token",
                     (struct amqp_error){amqp_lookup(properties, "error-condition").bytes,
                                         amqp_lookup(properties, "status-description").bytes});
    }
}

static void write_token_request(struct buffer *out, const struct remote_namespace *space,
                                struct slice entity)
{
    size_t mark = amqp_open_composite(out, AMQP_PROPERTIES);
    amqp_put_string(out, SLICE("token"));
    for (size_t i = PROPERTY_MESSAGE_ID + 1; i < PROPERTY_REPLY_TO; i++) {
        amqp_put_null(out);
    }
    amqp_put_string(out, SLICE("$cbs"));
    amqp_close_composite(out, mark, PROPERTY_FIELDS);

    struct buffer text = {0};
    remote_namespace_write_url(&text, space, entity);
    amqp_put_descriptor(out, AMQP_APPLICATION_PROPERTIES);
    mark = amqp_open_map(out);
    amqp_put_string(out, SLICE("operation"));
    amqp_put_string(out, SLICE("put-token"));
    amqp_put_string(out, SLICE("type"));
    amqp_put_string(out, SLICE("servicebus.windows.net:sastoken"));
    amqp_put_string(out, SLICE("name"));
    amqp_put_string(out, buffer_slice(&text));
    amqp_close_map(out, mark);

    text.len = 0;
    remote_namespace_write_token(&text, space, entity);
    amqp_put_descriptor(out, AMQP_VALUE);
    amqp_put_string(out, buffer_slice(&text));
    buffer_free(&text);
}

static enum rc exchange_token(struct messaging_client *client, struct token_exchange *exchange,
                              struct slice entity, struct err *err)
{
    TRY(messaging_attach(client, &exchange->requests, true, SLICE("$cbs"), err));
    TRY(messaging_attach(client, &exchange->replies, false, SLICE("$cbs"), err));
    amqp_link_grant(exchange->replies.amqp, 1);
    while (!amqp_link_can_send(exchange->requests.amqp)) {
        TRY(messaging_pump(client, CLIENT_TIMEOUT_MS, err));
    }
    struct buffer request = {0};
    write_token_request(&request, client->space, entity);
    amqp_link_send(exchange->requests.amqp, NULL, 0, buffer_slice(&request));
    buffer_free(&request);
    while (!exchange->answered) {
        TRY(messaging_pump(client, CLIENT_TIMEOUT_MS, err));
    }
    return RC_OK;
}

static void close_link(struct client_link *link)
{
    if (link->amqp) {
        amqp_link_set_user(link->amqp, NULL);
        amqp_link_close(link->amqp, NULL);
    }
}

enum rc messaging_connect(struct messaging_client *client, const struct remote_namespace *space,
                          struct slice entity, struct err *err)
{
    *client = (struct messaging_client){.space = space};
    TRY(channel_connect(&client->channel, &space->endpoint, err));
    struct amqp_config config = {
        .host = space->endpoint.host, .events = &events, .output = &client->channel.output};
    client->amqp = amqp_new(&config, clock_steady_ms());
    while (!amqp_is_ready(client->amqp)) {
        TRY(messaging_pump(client, CLIENT_TIMEOUT_MS, err));
    }
    struct token_exchange exchange = {.replies.message = on_token_answer};
    enum rc rc = exchange_token(client, &exchange, entity, err);
    close_link(&exchange.requests);
    close_link(&exchange.replies);
    return rc;
}

void messaging_close(struct messaging_client *client)
{
    if (client->amqp) {
        struct err ignored; /* The server finds out either way. */
        amqp_close(client->amqp, NULL);
        channel_write(&client->channel, &ignored);
        amqp_free(client->amqp);
    }
    channel_close(&client->channel);
}
