/* events.c: workloads on a hub. Its writer and its reader each have a connection. */
#include "base/clock.h"
#include "bench/entities.h"
#include "message/compose.h"

#include <pthread.h>
#include <stdatomic.h>

enum {
    PARTITIONS = 4,
    EVENTS_PER_BATCH = 100,
    READER_CREDIT = 4000
};

static const size_t MAX_BATCH_BYTES = 900 * KIB;

struct hub {
    const struct bench_settings *settings;
    const struct remote_namespace *space;
    struct slice name;
};

struct writer {
    struct client_link link;
    struct meter *meter;
    size_t batch_size;
    uint64_t sent;
    struct buffer body;
    struct buffer event;
    struct buffer batch;
};

static void on_stored(struct client_link *link, const struct amqp_outcome *outcome)
{
    struct writer *writer = CONTAINER_OF(link, struct writer, link);
    if (messaging_expect_accepted(link, outcome)) {
        meter_record_many(writer->meter, bench_tag_time(outcome->tag), writer->batch_size);
    }
}

static void send_batch(struct writer *writer, size_t event_size)
{
    writer->batch.len = 0;
    for (size_t i = 0; i < writer->batch_size; i++) {
        writer->body.len = 0;
        writer->event.len = 0;
        bench_write_filler(&writer->body, event_size, writer->sent++);
        compose_data(&writer->event, buffer_slice(&writer->body));
        compose_data(&writer->batch, buffer_slice(&writer->event));
    }
    bool is_single = writer->batch_size == 1;
    amqp_link_send(writer->link.amqp, bench_tag(clock_steady_ns()).bytes,
                   is_single ? 0 : AMQP_FORMAT_BATCH,
                   buffer_slice(is_single ? &writer->event : &writer->batch));
}

static enum rc drive_writer(struct writer *writer, const struct hub *hub, uint64_t max_count,
                            struct err *err)
{
    struct messaging_client *client = writer->link.client;
    for (;;) {
        bool running = meter_is_running(writer->meter);
        while (running && writer->sent < max_count &&
               writer->sent - writer->meter->count < hub->settings->window &&
               client->channel.output.len < BENCH_MAX_UNSENT_BYTES &&
               amqp_link_can_send(writer->link.amqp)) {
            send_batch(writer, hub->settings->size);
        }
        bool has_more = running && writer->sent < max_count;
        if (meter_interrupted || (!has_more && writer->sent == writer->meter->count)) {
            return RC_OK;
        }
        TRY(messaging_pump(client, messaging_deadline(client), err));
    }
}

/* Until the meter stops, or at least `max_count` have been stored. */
static enum rc append(const struct hub *hub, size_t batch_size, uint64_t max_count,
                      struct meter *meter, struct err *err)
{
    struct messaging_client client;
    struct writer writer = {.link.outcome = on_stored, .meter = meter};
    writer.batch_size = max_u64(min_u64(batch_size, MAX_BATCH_BYTES / hub->settings->size), 1);
    enum rc rc = messaging_connect(&client, hub->space, hub->name, err);
    if (rc == RC_OK) {
        rc = messaging_attach(&client, &writer.link, (struct amqp_link_request){true, hub->name}, 0,
                              err);
    }
    if (rc == RC_OK) {
        rc = drive_writer(&writer, hub, max_count, err);
    }
    messaging_close(&client);
    buffer_free(&writer.body);
    buffer_free(&writer.event);
    buffer_free(&writer.batch);
    return rc;
}

static enum rc fill(const struct hub *hub, struct meter *meter, struct err *err)
{
    meter_start(meter, meter->label, NEVER);
    return append(hub, EVENTS_PER_BATCH, hub->settings->backlog, meter, err);
}

struct reading {
    const struct hub *hub;
    atomic_bool is_over;
    struct meter *meter; /* NULL to measure nothing. */
    struct err result;
};

struct partition_reader {
    struct client_link link;
    uint64_t *count;
};

static void on_event(struct client_link *link, const struct amqp_incoming *incoming)
{
    (void)incoming;
    (*CONTAINER_OF(link, struct partition_reader, link)->count)++;
}

static enum rc drive_readers(struct reading *reading, struct messaging_client *client,
                             struct partition_reader readers[PARTITIONS], const uint64_t *count)
{
    while (*count < reading->hub->settings->backlog && !reading->is_over && !meter_interrupted) {
        uint64_t count_before = *count;
        uint64_t asked_ns = clock_steady_ns();
        for (size_t i = 0; i < PARTITIONS; i++) {
            if (amqp_link_credit(readers[i].link.amqp) <= READER_CREDIT / 2) {
                amqp_link_grant(readers[i].link.amqp, READER_CREDIT);
            }
        }
        TRY(messaging_pump(client, messaging_deadline(client), &reading->result));
        if (reading->meter && meter_is_running(reading->meter)) {
            meter_record_many(reading->meter, asked_ns, *count - count_before);
        }
    }
    return RC_OK;
}

/* From the start of every partition, until it has had as many events as the backlog. */
static enum rc read_backlog(struct reading *reading)
{
    const struct hub *hub = reading->hub;
    struct messaging_client client;
    struct partition_reader readers[PARTITIONS];
    uint64_t count = 0;
    enum rc rc = messaging_connect(&client, hub->space, hub->name, &reading->result);
    for (size_t i = 0; i < PARTITIONS && rc == RC_OK; i++) {
        char *path =
            mem_printf("%.*s/ConsumerGroups/$Default/Partitions/%zu", SLICE_ARG(hub->name), i);
        readers[i] = (struct partition_reader){{.message = on_event}, &count};
        rc = messaging_attach(&client, &readers[i].link,
                              (struct amqp_link_request){false, slice_from(path)}, 0,
                              &reading->result);
        free(path);
    }
    if (rc == RC_OK) {
        rc = drive_readers(reading, &client, readers, &count);
    }
    messaging_close(&client);
    return rc;
}

static enum rc measure_appends(const struct hub *hub, struct meter *meter, struct err *err)
{
    meter_start(meter, meter->label, hub->settings->duration_ms);
    return append(hub, EVENTS_PER_BATCH, UINT64_MAX, meter, err);
}

static enum rc measure_single_appends(const struct hub *hub, struct meter *meter, struct err *err)
{
    meter_start(meter, meter->label, hub->settings->duration_ms);
    return append(hub, 1, UINT64_MAX, meter, err);
}

static enum rc measure_reads(const struct hub *hub, struct meter *meter, struct err *err)
{
    struct reading reading = {.hub = hub, .meter = meter};
    TRY(fill(hub, meter, err));
    meter_start(meter, meter->label, NEVER);
    enum rc rc = read_backlog(&reading);
    *err = reading.result;
    return rc;
}

static void *stay_behind(void *context)
{
    struct reading *reading = context;
    while (!reading->is_over && !meter_interrupted && reading->result.code == RC_OK) {
        read_backlog(reading);
    }
    return NULL;
}

static enum rc measure_beside_reader(const struct hub *hub, struct meter *meter, struct err *err)
{
    struct reading reading = {.hub = hub};
    pthread_t reader;
    TRY(fill(hub, meter, err));
    if (pthread_create(&reader, NULL, stay_behind, &reading) != 0) {
        return err_set(err, RC_UNAVAILABLE, "cannot start the reader's thread");
    }
    enum rc rc = measure_appends(hub, meter, err);
    reading.is_over = true;
    pthread_join(reader, NULL);
    if (rc == RC_OK) {
        *err = reading.result;
    }
    return err->code;
}

static enum rc run(const struct bench_settings *settings,
                   enum rc (*measure)(const struct hub *, struct meter *, struct err *),
                   struct meter *meter, struct err *err)
{
    struct remote_namespace space;
    char *name = bench_unique_name();
    char *description =
        mem_printf(BENCH_LARGE_MESSAGES "<PartitionCount>%d</PartitionCount>", PARTITIONS);
    struct hub hub = {settings, &space, slice_from(name)};
    enum rc rc = bench_open_namespace(settings, &space, err);
    if (rc == RC_OK) {
        rc = remote_namespace_create(&space, "EventHub", hub.name, description, err);
    }
    if (rc == RC_OK) {
        rc = bench_delete_entity(&space, hub.name, measure(&hub, meter, err), err);
    }
    remote_namespace_close(&space);
    free(description);
    free(name);
    return rc;
}

enum rc bench_append(const struct bench_settings *settings, struct meter *meter, struct err *err)
{
    return run(settings, measure_appends, meter, err);
}

enum rc bench_event(const struct bench_settings *settings, struct meter *meter, struct err *err)
{
    return run(settings, measure_single_appends, meter, err);
}

enum rc bench_replay(const struct bench_settings *settings, struct meter *meter, struct err *err)
{
    return run(settings, measure_reads, meter, err);
}

enum rc bench_behind(const struct bench_settings *settings, struct meter *meter, struct err *err)
{
    return run(settings, measure_beside_reader, meter, err);
}
