/* library.c: workloads through libholdfast's public calls, which block, so each client is a thread.
 */
#include "base/thread.h"
#include "bench/driver.h"
#include "bench/entities.h"
#include "bench/product.h"
#include "client/operations.h"

#include <stdatomic.h>

enum {
    MESSAGES_PER_BATCH = 100,
    POLL_MS = 5
};

static const size_t MAX_BATCH_BYTES = 900 * KIB;

/* What a run's threads share. */
struct trial {
    const struct bench_settings *settings;
    struct hf_container *container;
    struct hf_namespace *space;
    struct hf_sender *sender;
    char *source; /* The names of two entities. */
    char *target;
    _Atomic uint64_t next_number;

    enum hf_code (*call)(struct trial *trial, struct buffer *scratch, struct hf_error *error);
    pthread_mutex_t mutex; /* Guards the rest. */
    struct meter *meter;
    struct hf_error failure;
};

/* Returns whether to go on. */
static bool record(struct trial *trial, uint64_t started_ns, const struct hf_error *failure)
{
    pthread_mutex_lock(&trial->mutex);
    if (failure) {
        trial->failure = *failure;
    } else {
        meter_record(trial->meter, started_ns);
    }
    bool goes_on = trial->failure.code == HF_OK && meter_is_running(trial->meter);
    pthread_mutex_unlock(&trial->mutex);
    return goes_on;
}

static void *keep_calling(void *context)
{
    struct trial *trial = context;
    struct buffer scratch = {0};
    struct hf_error error;
    for (bool goes_on = true; goes_on;) {
        uint64_t started_ns = clock_steady_ns();
        scratch.len = 0;
        goes_on = record(trial, started_ns, trial->call(trial, &scratch, &error) ? &error : NULL);
    }
    buffer_free(&scratch);
    return NULL;
}

static enum hf_code call_from_threads(struct trial *trial, const char *label,
                                      struct hf_error *error)
{
    size_t count = trial->settings->clients;
    pthread_t *threads = mem_zeroed(count, sizeof *threads);
    meter_start(trial->meter, label, trial->settings->duration_ms);
    for (size_t i = 0; i < count; i++) {
        thread_start(&threads[i], keep_calling, trial);
    }
    for (size_t i = 0; i < count; i++) {
        pthread_join(threads[i], NULL);
    }
    free(threads);
    *error = trial->failure;
    return error->code;
}

static enum hf_code read_one(struct trial *trial, struct buffer *id, struct hf_error *error)
{
    product_write_id(id, bench_scramble(trial->next_number++) % trial->settings->items);
    buffer_byte(id, '\0');
    struct hf_item item;
    enum hf_code code = hf_read(trial->container, hf_string(id->data), id->data, &item, error);
    hf_item_free(&item);
    return code;
}

enum rc bench_library_read(const struct bench_settings *settings, struct meter *meter,
                           struct err *err)
{
    const char *label = meter->label;
    TRY(bench_load_once(settings, meter, err));
    struct trial trial = {settings, .call = read_one, PTHREAD_MUTEX_INITIALIZER, meter};
    struct hf_error cause;
    enum hf_code code = hf_container_open(settings->loaded->account, settings->loaded->name,
                                          BENCH_CONTAINER, &trial.container, &cause);
    if (code == HF_OK) {
        code = call_from_threads(&trial, label, &cause);
    }
    hf_container_close(trial.container);
    return pass_back(code, &cause, err);
}

static enum hf_code send_one(struct trial *trial, struct buffer *body, struct hf_error *error)
{
    bench_write_filler(body, trial->settings->size, trial->next_number++);
    return hf_send(trial->sender, &(struct hf_message){.body = {body->data, body->len}}, 1, error);
}

static enum rc measure_sends(struct trial *trial, struct err *err)
{
    struct hf_error cause;
    trial->call = send_one;
    return pass_back(call_from_threads(trial, trial->meter->label, &cause), &cause, err);
}

/* Each message's id is that of the product in its body. */
static enum hf_code fill(struct trial *trial, struct hf_error *error)
{
    const struct bench_settings *settings = trial->settings;
    size_t per_batch = max_u64(1, min_u64(MESSAGES_PER_BATCH, MAX_BATCH_BYTES / settings->size));
    struct arena arena = {0};
    struct buffer text = {0};
    enum hf_code code = HF_OK;
    for (uint64_t sent = 0; sent < settings->backlog && code == HF_OK && !meter_interrupted;) {
        struct hf_message batch[MESSAGES_PER_BATCH];
        size_t count = 0;
        for (; count < per_batch && sent < settings->backlog; count++, sent++) {
            text.len = 0;
            product_write_id(&text, sent);
            batch[count] = (struct hf_message){arena_copy(&arena, buffer_slice(&text)).ptr};
            text.len = 0;
            product_write(&text, sent, 0, settings->size);
            batch[count].body =
                (struct hf_bytes){arena_copy(&arena, buffer_slice(&text)).ptr, text.len};
        }
        code = hf_send(trial->sender, batch, count, error);
        arena_reset(&arena, MIB);
    }
    arena_free(&arena);
    buffer_free(&text);
    return code;
}

/* What is timed is a thread's whole round, from one message to its next. */
static enum hf_code store_and_tell(void *context, const struct hf_message *message,
                                   struct hf_work *work, struct hf_error *error)
{
    static _Thread_local uint64_t round_started_ns;
    struct trial *trial = context;
    uint64_t now_ns = clock_steady_ns();
    record(trial, round_started_ns > 0 ? round_started_ns : now_ns, NULL);
    round_started_ns = now_ns;
    TRY_HF(hf_work_begin(work, trial->container, hf_string(message->id), error));
    TRY_HF(
        hf_work_write(work, &(struct hf_operation){HF_CREATE, .json = message->body.data}, error));
    return hf_work_send(work, &(struct hf_outgoing){trial->target, "\"stored\""}, error);
}

static enum hf_code process(struct trial *trial, struct hf_error *error)
{
    const struct bench_settings *settings = trial->settings;
    struct hf_processor_options options = {trial->space,
                                           trial->source,
                                           .threads = (uint32_t)settings->clients,
                                           .handler = store_and_tell,
                                           .context = trial,
                                           &trial->container,
                                           1};
    struct hf_processor *processor = NULL;
    meter_start(trial->meter, trial->meter->label, settings->duration_ms);
    TRY_HF(hf_processor_start(&options, &processor, error));
    struct hf_processor_counts counts = {0};
    while (counts.handled < settings->backlog && clock_steady_ns() < trial->meter->ends_ns &&
           counts.retried + counts.dead_lettered == 0 && !meter_interrupted) {
        clock_sleep_ms(POLL_MS);
        counts = hf_processor_counts(processor);
    }
    hf_processor_stop(processor);
    return counts.retried + counts.dead_lettered == 0
               ? HF_OK
               : fail(error, HF_FAILED, "a message was not handled at its first attempt");
}

static enum rc enable_relay(const struct trial *trial, const char *database, struct err *err)
{
    struct container_call call = {"outbox",
                                  "enable",
                                  true,
                                  slice_from(database),
                                  SLICE(BENCH_CONTAINER),
                                  .targets = trial->target};
    struct arena arena = {0};
    struct json status;
    enum rc rc = operations_call_container(trial->settings->operations, call, &arena, &status, err);
    arena_free(&arena);
    return rc;
}

static enum rc measure_processing(struct trial *trial, bool relays, struct err *err)
{
    struct bench_database database;
    struct hf_error cause;
    enum rc rc = bench_database_create(&database, trial->settings, err);
    if (rc == RC_OK && relays) {
        rc = enable_relay(trial, database.name, err);
    }
    if (rc == RC_OK) {
        bool has_failed = hf_container_open(database.account, database.name, BENCH_CONTAINER,
                                            &trial->container, &cause) != HF_OK ||
                          fill(trial, &cause) != HF_OK || process(trial, &cause) != HF_OK;
        rc = has_failed ? pass_back(cause.code, &cause, err) : RC_OK;
    }
    hf_container_close(trial->container);
    return bench_database_close(&database, rc, err);
}

static enum rc measure_with_relay(struct trial *trial, struct err *err)
{
    return measure_processing(trial, true, err);
}

static enum rc measure_without_relay(struct trial *trial, struct err *err)
{
    return measure_processing(trial, false, err);
}

typedef enum rc (*trial_measure)(struct trial *trial, struct err *err);

static enum rc measure_with_sender(struct trial *trial, trial_measure measure, struct err *err)
{
    const struct bench_settings *settings = trial->settings;
    struct hf_transport transport = bench_transport(settings);
    /* Of two settings with one name, the first counts. */
    char *target =
        mem_printf("%s%s", settings->force_tls ? "UseDevelopmentEmulator=false;" : "",
                   json_get_string(settings->environment, "SERVICEBUS_CONNECTION_STRING").ptr);
    struct hf_error cause;
    enum rc rc =
        pass_back(hf_namespace_open(target, &transport, &trial->space, &cause), &cause, err);
    if (rc == RC_OK) {
        trial->sender = hf_sender_open(trial->space, trial->source);
        rc = measure(trial, err);
    }
    hf_sender_close(trial->sender);
    hf_namespace_close(trial->space);
    free(target);
    return rc;
}

static enum rc measure_in_queues(struct trial *trial, const struct remote_namespace *space,
                                 trial_measure measure, struct err *err)
{
    TRY(remote_namespace_create(space, "Queue", slice_from(trial->source), BENCH_ROOMY_QUEUE, err));
    enum rc rc =
        remote_namespace_create(space, "Queue", slice_from(trial->target), BENCH_ROOMY_QUEUE, err);
    if (rc == RC_OK) {
        rc = bench_delete_entity(space, slice_from(trial->target),
                                 measure_with_sender(trial, measure, err), err);
    }
    return bench_delete_entity(space, slice_from(trial->source), rc, err);
}

static enum rc run(const struct bench_settings *settings, trial_measure measure,
                   struct meter *meter, struct err *err)
{
    struct trial trial = {settings, .source = bench_unique_name(), .target = bench_unique_name(),
                          .mutex = PTHREAD_MUTEX_INITIALIZER, meter};
    struct remote_namespace space;
    enum rc rc = bench_open_namespace(settings, &space, err);
    if (rc == RC_OK) {
        rc = measure_in_queues(&trial, &space, measure, err);
    }
    remote_namespace_close(&space);
    free(trial.source);
    free(trial.target);
    return rc;
}

enum rc bench_library_send(const struct bench_settings *settings, struct meter *meter,
                           struct err *err)
{
    return run(settings, measure_sends, meter, err);
}

enum rc bench_process(const struct bench_settings *settings, struct meter *meter, struct err *err)
{
    return run(settings, measure_with_relay, meter, err);
}

enum rc bench_unrelayed(const struct bench_settings *settings, struct meter *meter, struct err *err)
{
    return run(settings, measure_without_relay, meter, err);
}
