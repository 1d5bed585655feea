/* messages.c: workloads on a queue, over one connection with a window of messages in flight.
 * A message's id is the time at which it was sent, and so is its delivery tag. */
#include "base/clock.h"
#include "bench/workload.h"
#include "client/messaging.h"
#include "message/encode.h"
#include "message/sections.h"

static const char QUEUE_SETTINGS[] = "<MaxSizeInMegabytes>1048576</MaxSizeInMegabytes>"
                                     "<MaxMessageSizeInKilobytes>16384</MaxMessageSizeInKilobytes>";

/* No more is written while this much is unsent. */
static const size_t MAX_UNSENT_BYTES = MIB;

struct load {
    const struct bench_settings *settings;
    struct meter *meter;
    bool completes;
    struct messaging_client client;
    struct client_link sender;
    struct client_link receiver;
    uint64_t sent;
    struct buffer body;
    struct buffer message;
};

struct tag {
    char bytes[AMQP_TAG_SIZE];
};

static struct tag tag_of(uint64_t sent_ns)
{
    struct tag tag = {0};
    binary_store(tag.bytes, sent_ns, sizeof sent_ns);
    return tag;
}

static void record(struct load *load, const struct amqp_outcome *outcome)
{
    meter_record(load->meter, binary_load(outcome->tag, sizeof(uint64_t)));
}

static void on_stored(struct client_link *link, const struct amqp_outcome *outcome)
{
    struct load *load = CONTAINER_OF(link, struct load, sender);
    if (messaging_expect_accepted(link, outcome) && !load->completes) {
        record(load, outcome);
    }
}

static void on_received(struct client_link *link, const struct amqp_incoming *incoming)
{
    struct amqp_message message;
    struct amqp_value id;
    if (amqp_message_split(incoming->payload, &message, &link->client->failure) == RC_OK) {
        amqp_fields(&message.properties, &id, 1);
        amqp_link_propose_accepted(link->amqp, incoming->id, tag_of(id.number).bytes);
    }
}

static void on_completed(struct client_link *link, const struct amqp_outcome *outcome)
{
    if (messaging_expect_accepted(link, outcome)) {
        record(CONTAINER_OF(link, struct load, receiver), outcome);
    }
}

static void send_one(struct load *load)
{
    struct buffer *message = &load->message;
    uint64_t now_ns = clock_steady_ns();
    load->body.len = 0;
    bench_write_filler(&load->body, load->settings->size, load->sent++);
    message->len = 0;
    size_t mark = amqp_open_composite(message, AMQP_PROPERTIES);
    amqp_put_ulong(message, now_ns);
    amqp_close_composite(message, mark, 1);
    amqp_put_descriptor(message, AMQP_DATA);
    amqp_put_binary(message, buffer_slice(&load->body));
    amqp_link_send(load->sender.amqp, tag_of(now_ns).bytes, 0, buffer_slice(message));
}

static enum rc drive(struct load *load, struct err *err)
{
    uint32_t window = (uint32_t)load->settings->window;
    for (;;) {
        bool running = meter_is_running(load->meter);
        if (!running && load->meter->count >= load->sent) {
            return RC_OK;
        }
        while (running && load->sent - load->meter->count < window &&
               load->client.channel.output.len < MAX_UNSENT_BYTES &&
               amqp_link_can_send(load->sender.amqp)) {
            send_one(load);
        }
        if (load->completes && amqp_link_credit(load->receiver.amqp) <= window) {
            amqp_link_grant(load->receiver.amqp, 2 * window);
        }
        TRY(messaging_pump(&load->client, CLIENT_TIMEOUT_MS, err));
    }
}

static enum rc measure(struct load *load, const struct namespace *namespace, struct slice queue,
                       struct err *err)
{
    TRY(messaging_connect(&load->client, namespace, queue, err));
    TRY(messaging_attach(&load->client, &load->sender, true, queue, err));
    if (load->completes) {
        TRY(messaging_attach(&load->client, &load->receiver, false, queue, err));
    }
    meter_start(load->meter, load->meter->label, load->settings->duration_ms);
    return drive(load, err);
}

static enum rc measure_in_new_queue(struct load *load, const struct namespace *namespace,
                                    struct slice queue, struct err *err)
{
    TRY(namespace_create_queue(namespace, queue, QUEUE_SETTINGS, err));
    enum rc rc = measure(load, namespace, queue, err);
    messaging_close(&load->client);
    struct err later;
    enum rc deleted = namespace_delete_queue(namespace, queue, rc == RC_OK ? err : &later);
    return rc == RC_OK ? deleted : rc;
}

static enum rc run(const struct bench_settings *settings, bool completes, struct meter *meter,
                   struct err *err)
{
    struct load load = {
        .settings = settings,
        .meter = meter,
        .completes = completes,
        .sender.outcome = on_stored,
        .receiver = {.message = on_received, .outcome = on_completed},
    };
    struct namespace namespace;
    char *queue = bench_unique_name();
    enum rc rc = namespace_open(
        &namespace, json_get_string(settings->environment, "SERVICEBUS_CONNECTION_STRING"),
        settings->authority_file, err);
    namespace.endpoint.use_tls |= settings->force_tls;
    if (rc == RC_OK) {
        rc = measure_in_new_queue(&load, &namespace, slice_from(queue), err);
    }
    namespace_close(&namespace);
    buffer_free(&load.body);
    buffer_free(&load.message);
    free(queue);
    return rc;
}

enum rc bench_send(const struct bench_settings *settings, struct meter *meter, struct err *err)
{
    return run(settings, false, meter, err);
}

enum rc bench_queue(const struct bench_settings *settings, struct meter *meter, struct err *err)
{
    return run(settings, true, meter, err);
}
