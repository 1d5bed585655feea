#include "client/messaging.h"

#include "base/random.h"
#include "client/request.h"
#include "message/azure.h"
#include "message/encode.h"

#include <limits.h>

static const size_t MAX_MESSAGE_SIZE = 128 * MIB;

enum rc messaging_describe(const char *what, struct amqp_error error, struct err *err)
{
    return err_set(err, azure_code_of(error.condition), "%s: %.*s: %.*s", what,
                   SLICE_ARG(error.condition), SLICE_ARG(error.description));
}

static void on_attached(void *context, struct amqp_link *amqp, const struct amqp_attach *attach)
{
    (void)context;
    struct client_link *link = amqp_link_user(amqp);
    link->attached = true;
    if (link->accepted) {
        link->accepted(link, attach);
    }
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
    link->attached = false;
    if (link->ending || link->client->failure.code == RC_OK) {
        messaging_describe("the server closed a link", *error,
                           link->ending ? link->ending : &link->client->failure);
    }
}

static const struct amqp_events events = {
    .attached = on_attached,
    .flow = on_flow,
    .message = on_message,
    .outcome = on_outcome,
    .detached = on_detached,
};

enum rc messaging_check_outcome(const struct amqp_outcome *outcome, enum amqp_descriptor expected,
                                struct err *err)
{
    struct amqp_value error = {0};
    if (outcome->state.descriptor == AMQP_REJECTED) {
        amqp_fields(&outcome->state, &error, 1);
    }
    if (outcome->state.descriptor == expected && error.type == AMQP_NULL) {
        return RC_OK;
    }
    return messaging_describe("the server refused", amqp_error_of(&error), err);
}

bool messaging_expect_accepted(struct client_link *link, const struct amqp_outcome *outcome)
{
    struct err err;
    bool is_accepted = messaging_check_outcome(outcome, AMQP_ACCEPTED, &err) == RC_OK;
    if (!is_accepted && link->client->failure.code == RC_OK) {
        link->client->failure = err;
    }
    return is_accepted;
}

uint64_t messaging_deadline(const struct messaging_client *client)
{
    return clock_steady_ms() + (uint64_t)client->space->endpoint.timeout_ms;
}

enum rc messaging_pump(struct messaging_client *client, uint64_t deadline_ms, struct err *err)
{
    struct buffer *input = &client->channel.input;
    uint64_t now_ms = clock_steady_ms();
    uint64_t wake_ms = min_u64(amqp_tick(client->amqp, now_ms), deadline_ms);
    uint64_t wait_ms = amqp_is_closed(client->amqp) ? 0 : max_u64(wake_ms, now_ms) - now_ms;
    amqp_flush(client->amqp);
    enum rc rc = channel_exchange(&client->channel, (int)min_u64(wait_ms, INT_MAX), err);
    buffer_consume(input, amqp_receive(client->amqp, buffer_slice(input), clock_steady_ms()));
    if (client->failure.code != RC_OK) {
        *err = client->failure;
        return err->code;
    }
    if (amqp_is_closed(client->amqp)) {
        return err_set(err, RC_UNAVAILABLE, "the connection closed: %s",
                       amqp_close_reason(client->amqp));
    }
    return rc == RC_TIMEOUT && wake_ms < deadline_ms ? RC_OK : rc;
}

void messaging_write_session_filter(struct buffer *out, struct slice id)
{
    size_t map = amqp_open_map(out);
    amqp_put_symbol(out, SLICE(AMQP_SESSION_FILTER));
    if (id.ptr) {
        amqp_put_string(out, id);
    } else {
        amqp_put_null(out);
    }
    amqp_close_map(out, map);
}

enum rc messaging_attach(struct messaging_client *client, struct client_link *link,
                         struct amqp_link_request request, uint64_t extra_ms, struct err *err)
{
    uint64_t deadline_ms = messaging_deadline(client) + extra_ms;
    request.max_message_size = MAX_MESSAGE_SIZE;
    link->client = client;
    link->amqp = amqp_link_open(client->amqp, &request, link);
    while (link->amqp && !link->attached) {
        TRY(messaging_pump(client, deadline_ms, err));
    }
    return RC_OK;
}

void messaging_detach(struct client_link *link)
{
    if (link->amqp) {
        amqp_link_set_user(link->amqp, NULL);
        amqp_link_close(link->amqp, NULL);
    }
    link->amqp = NULL;
    link->attached = false;
}

enum rc messaging_keep_token(struct messaging_client *client, struct err *err)
{
    uint64_t now_ms = clock_wall_ms();
    if (now_ms < client->token_put_ms + TOKEN_LIFE_MS / 2) {
        return RC_OK;
    }
    struct buffer audience = {0};
    struct buffer token = {0};
    struct buffer body = {0};
    remote_namespace_write_url(&audience, client->space, slice_from(client->entity));
    remote_namespace_write_token(&token, client->space, slice_from(client->entity));
    amqp_put_string(&body, buffer_slice(&token));
    struct node_request request = {
        .address = SLICE("$cbs"),
        .purpose = "the token",
        .properties = {{"operation", SLICE("put-token")},
                       {"type", SLICE("servicebus.windows.net:sastoken")},
                       {"name", buffer_slice(&audience)}},
        .body = buffer_slice(&body),
    };
    struct amqp_value answer;
    enum rc rc = node_ask(client, &client->tokens, &request, &answer, err);
    client->token_put_ms = rc == RC_OK ? now_ms : client->token_put_ms;
    buffer_free(&audience);
    buffer_free(&token);
    buffer_free(&body);
    return rc;
}

enum rc messaging_connect(struct messaging_client *client, const struct remote_namespace *space,
                          struct slice entity, struct err *err)
{
    *client = (struct messaging_client){
        .space = space, .name = random_uuid_text(), .entity = mem_string(entity)};
    TRY(channel_connect(&client->channel, &space->endpoint, err));
    struct amqp_config config = {.host = space->endpoint.host,
                                 .name = client->name,
                                 .events = &events,
                                 .output = &client->channel.output};
    client->amqp = amqp_new(&config, clock_steady_ms());
    for (uint64_t deadline_ms = messaging_deadline(client); !amqp_is_ready(client->amqp);) {
        TRY(messaging_pump(client, deadline_ms, err));
    }
    return messaging_keep_token(client, err);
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
    buffer_free(&client->tokens.answer);
    buffer_free(&client->management.answer);
    free(client->name);
    free(client->entity);
}
