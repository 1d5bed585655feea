/* messages.c: workloads on a queue or topic, over one connection with a window of messages in
 * flight. A message's id is the time at which it was sent, and so is its delivery tag. */
#include "base/clock.h"
#include "bench/entities.h"
#include "message/compose.h"
#include "message/encode.h"
#include "message/sections.h"

#define BACKLOG_QUEUE "bench-backlog"

/* A session's or a subscription's name is one of these letters. */
static const char RECEIVER_NAMES[] = "abcdefghijklmnop";
enum {
    MAX_RECEIVERS = sizeof RECEIVER_NAMES - 1,
    SUBSCRIPTIONS = 10
};

enum spread {
    SPREAD_NONE,
    SPREAD_SESSIONS,     /* Each receiver takes a share of the messages. */
    SPREAD_SUBSCRIPTIONS /* Each receiver takes them all. */
};

struct plan {
    const char *settings; /* NULL to use the backlog that is there, and send nothing. */
    size_t receivers;
    enum spread spread;
    bool is_backlog; /* It ends by a count, and its queue has a fixed name. */
};

struct receiver {
    struct client_link link;
    struct load *load;
};

struct load {
    const struct bench_settings *settings;
    const struct plan *plan;
    struct meter *meter;
    struct messaging_client client;
    struct client_link sender;
    struct receiver receivers[MAX_RECEIVERS];
    uint64_t sent;
    uint64_t last_id;
    struct buffer body;
    struct buffer message;
};

static struct slice receiver_name(size_t index)
{
    return slice_of(RECEIVER_NAMES + index, 1);
}

static void record(struct load *load, const struct amqp_outcome *outcome)
{
    meter_record(load->meter, bench_tag_time(outcome->tag));
}

static void on_stored(struct client_link *link, const struct amqp_outcome *outcome)
{
    struct load *load = CONTAINER_OF(link, struct load, sender);
    if (messaging_expect_accepted(link, outcome) && load->plan->receivers == 0) {
        record(load, outcome);
    }
}

static void on_received(struct client_link *link, const struct amqp_incoming *incoming)
{
    const struct load *load = CONTAINER_OF(link, struct receiver, link)->load;
    struct amqp_message message;
    struct amqp_value id;
    if (amqp_message_split(incoming->payload, &message, &link->client->failure) == RC_OK) {
        amqp_fields(&message.properties, &id, 1);
        uint64_t started_ns = load->plan->is_backlog ? clock_steady_ns() : id.number;
        amqp_link_propose(link->amqp, incoming->id, bench_tag(started_ns).bytes, AMQP_ACCEPTED,
                          NULL);
    }
}

static void on_completed(struct client_link *link, const struct amqp_outcome *outcome)
{
    if (messaging_expect_accepted(link, outcome)) {
        record(CONTAINER_OF(link, struct receiver, link)->load, outcome);
    }
}

static void send_one(struct load *load)
{
    struct buffer *message = &load->message;
    load->last_id = max_u64(clock_steady_ns(), load->last_id + 1);
    load->body.len = 0;
    bench_write_filler(&load->body, load->settings->size, load->sent++);
    message->len = 0;
    size_t mark = amqp_open_composite(message, AMQP_PROPERTIES);
    amqp_put_ulong(message, load->last_id);
    if (load->plan->spread == SPREAD_SESSIONS) {
        for (size_t i = PROPERTY_MESSAGE_ID + 1; i < PROPERTY_GROUP_ID; i++) {
            amqp_put_null(message);
        }
        amqp_put_string(message, receiver_name(load->sent % load->plan->receivers));
    }
    amqp_close_list(message, mark);
    compose_data(message, buffer_slice(&load->body));
    amqp_link_send(load->sender.amqp, bench_tag(load->last_id).bytes, 0, buffer_slice(message));
}

/* Operations that have begun and have not been counted. */
static uint64_t in_flight(const struct load *load)
{
    size_t copies = load->plan->spread == SPREAD_SUBSCRIPTIONS ? load->plan->receivers : 1;
    uint64_t begun = load->sent * copies;
    return begun - min_u64(begun, load->meter->count);
}

static bool has_more_to_send(const struct load *load)
{
    return !load->plan->is_backlog || load->sent < load->settings->backlog;
}

static bool is_ahead_of_rate(const struct load *load, uint64_t started_ms)
{
    uint64_t rate = load->settings->rate;
    return rate > 0 && !load->plan->is_backlog &&
           load->sent * SECOND_MS > (clock_steady_ms() - started_ms) * rate;
}

static enum rc drive(struct load *load, struct err *err)
{
    uint32_t window = (uint32_t)load->settings->window;
    uint64_t started_ms = clock_steady_ms();
    for (;;) {
        bool running = meter_is_running(load->meter);
        if (meter_interrupted || (!(running && has_more_to_send(load)) && in_flight(load) == 0)) {
            return RC_OK;
        }
        if (in_flight(load) == 0 && is_ahead_of_rate(load, started_ms)) {
            clock_sleep_ms(1);
            continue;
        }
        while (running && has_more_to_send(load) && in_flight(load) < window &&
               !is_ahead_of_rate(load, started_ms) &&
               load->client.channel.output.len < BENCH_MAX_UNSENT_BYTES &&
               amqp_link_can_send(load->sender.amqp)) {
            send_one(load);
        }
        for (size_t i = 0; i < load->plan->receivers; i++) {
            if (amqp_link_credit(load->receivers[i].link.amqp) <= window) {
                amqp_link_grant(load->receivers[i].link.amqp, 2 * window);
            }
        }
        TRY(messaging_pump(&load->client, messaging_deadline(&load->client), err));
    }
}

static enum rc attach_receiver(struct load *load, size_t index, const char *entity, struct err *err)
{
    struct receiver *receiver = &load->receivers[index];
    struct slice name = receiver_name(index);
    *receiver = (struct receiver){{.message = on_received, .outcome = on_completed}, load};
    if (load->plan->spread != SPREAD_SUBSCRIPTIONS) {
        struct buffer filters = {0};
        struct amqp_link_request request = {false, slice_from(entity)};
        if (load->plan->spread == SPREAD_SESSIONS) {
            messaging_write_session_filter(&filters, name);
            request.filters = buffer_slice(&filters);
        }
        enum rc rc = messaging_attach(&load->client, &receiver->link, request, 0, err);
        buffer_free(&filters);
        return rc;
    }
    char *path = mem_printf("%s/Subscriptions/%.*s", entity, SLICE_ARG(name));
    enum rc rc =
        remote_namespace_create(load->client.space, "Subscription", slice_from(path), "", err);
    if (rc == RC_OK) {
        rc = messaging_attach(&load->client, &receiver->link,
                              (struct amqp_link_request){false, slice_from(path)}, 0, err);
    }
    free(path);
    return rc;
}

static enum rc measure(struct load *load, const struct remote_namespace *space, const char *entity,
                       struct err *err)
{
    const struct plan *plan = load->plan;
    TRY(messaging_connect(&load->client, space, slice_from(entity), err));
    TRY(messaging_attach(&load->client, &load->sender,
                         (struct amqp_link_request){true, slice_from(entity)}, 0, err));
    for (size_t i = 0; i < plan->receivers; i++) {
        TRY(attach_receiver(load, i, entity, err));
    }
    load->sent = plan->settings ? 0 : load->settings->backlog;
    meter_start(load->meter, load->meter->label,
                plan->is_backlog ? NEVER : load->settings->duration_ms);
    return drive(load, err);
}

static enum rc measure_in_entity(struct load *load, const struct remote_namespace *space,
                                 const char *entity, struct err *err)
{
    const struct plan *plan = load->plan;
    const char *kind = plan->spread == SPREAD_SUBSCRIPTIONS ? "Topic" : "Queue";
    if (plan->settings) {
        TRY(remote_namespace_create(space, kind, slice_from(entity), plan->settings, err));
    }
    enum rc rc = measure(load, space, entity, err);
    messaging_close(&load->client);
    if (plan->is_backlog && plan->settings && rc == RC_OK && !meter_interrupted) {
        return RC_OK;
    }
    return bench_delete_entity(space, slice_from(entity), rc, err);
}

static enum rc run(const struct bench_settings *settings, struct plan plan, struct meter *meter,
                   struct err *err)
{
    struct load load = {
        .settings = settings, .plan = &plan, .meter = meter, .sender.outcome = on_stored};
    struct remote_namespace space;
    char *entity = plan.is_backlog ? mem_string(SLICE(BACKLOG_QUEUE)) : bench_unique_name();
    enum rc rc = bench_open_namespace(settings, &space, err);
    if (rc == RC_OK) {
        rc = measure_in_entity(&load, &space, entity, err);
    }
    remote_namespace_close(&space);
    buffer_free(&load.body);
    buffer_free(&load.message);
    free(entity);
    return rc;
}

enum rc bench_send(const struct bench_settings *settings, struct meter *meter, struct err *err)
{
    return run(settings, (struct plan){BENCH_ROOMY_QUEUE}, meter, err);
}

enum rc bench_queue(const struct bench_settings *settings, struct meter *meter, struct err *err)
{
    return run(settings, (struct plan){BENCH_ROOMY_QUEUE, 1}, meter, err);
}

/* The locks are not renewed, so a run must be shorter than they are. */
enum rc bench_sessions(const struct bench_settings *settings, struct meter *meter, struct err *err)
{
    const char *queue = BENCH_ROOMY_QUEUE
        "<RequiresSession>true</RequiresSession><LockDuration>PT5M</LockDuration>";
    return run(settings, (struct plan){queue, MAX_RECEIVERS, SPREAD_SESSIONS}, meter, err);
}

enum rc bench_dedup(const struct bench_settings *settings, struct meter *meter, struct err *err)
{
    const char *queue =
        BENCH_ROOMY_QUEUE "<RequiresDuplicateDetection>true</RequiresDuplicateDetection>";
    return run(settings, (struct plan){queue, 1}, meter, err);
}

enum rc bench_topic(const struct bench_settings *settings, struct meter *meter, struct err *err)
{
    return run(settings, (struct plan){BENCH_ROOMY_QUEUE, SUBSCRIPTIONS, SPREAD_SUBSCRIPTIONS},
               meter, err);
}

enum rc bench_fill(const struct bench_settings *settings, struct meter *meter, struct err *err)
{
    return run(settings, (struct plan){BENCH_ROOMY_QUEUE, .is_backlog = true}, meter, err);
}

enum rc bench_drain(const struct bench_settings *settings, struct meter *meter, struct err *err)
{
    return run(settings, (struct plan){.receivers = 1, .is_backlog = true}, meter, err);
}
