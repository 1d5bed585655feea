/* processor.c: starts and stops a processor, and sweeps its containers. */
#include "library/processor/processor.h"

#include "base/clock.h"
#include "base/thread.h"
#include "library/messaging/hub.h"

enum {
    DEFAULT_THREADS = 8,
    MAX_THREADS = 1000,
    DEFAULT_MAX_ATTEMPTS = 5,
    DEFAULT_MARKER_SECONDS = 7 * 24 * 60 * 60,
    DEFAULT_CHECKPOINT_MS = 1000,
    DEFAULT_OWNERSHIP_MS = 30000,
    SWEEP_INTERVAL_MS = 10000
};

static enum hf_code check_options(const struct hf_processor_options *options,
                                  struct hf_error *error)
{
    if (!options->space || !options->entity || !options->handler) {
        return fail(error, HF_INVALID, "a processor needs a namespace, an entity and a handler");
    }
    if (options->threads > MAX_THREADS) {
        return fail(error, HF_INVALID, "a processor has at most %d threads", MAX_THREADS);
    }
    if (options->stream && (options->uses_sessions || !options->stream->blob_connection_string)) {
        return fail(error, HF_INVALID,
                    "a hub's processor needs a blob connection string, and has no sessions");
    }
    for (size_t i = 0; i < options->container_count; i++) {
        if (!options->containers || !options->containers[i]) {
            return fail(error, HF_INVALID, "the processor's container %zu is NULL", i);
        }
    }
    return HF_OK;
}

static const char *copy_or(struct arena *arena, const char *text, const char *fallback)
{
    text = text ? text : fallback;
    return text ? arena_copy(arena, slice_from(text)).ptr : NULL;
}

static uint32_t number_or(uint32_t number, uint32_t fallback)
{
    return number > 0 ? number : fallback;
}

static struct hf_stream_options *keep_stream_options(const struct hf_stream_options *given,
                                                     struct arena *arena)
{
    struct hf_stream_options *kept = ARENA_NEW(arena, struct hf_stream_options);
    *kept = (struct hf_stream_options){
        .consumer_group = copy_or(arena, given->consumer_group, DEFAULT_CONSUMER_GROUP),
        .blob_connection_string = copy_or(arena, given->blob_connection_string, NULL),
        .blob_container = copy_or(arena, given->blob_container, "checkpoints"),
        .checkpoint_ms = number_or(given->checkpoint_ms, DEFAULT_CHECKPOINT_MS),
        .ownership_ms = number_or(given->ownership_ms, DEFAULT_OWNERSHIP_MS),
        .instance = copy_or(arena, given->instance, NULL),
        .dead_letter_entity = copy_or(arena, given->dead_letter_entity, NULL),
    };
    return kept;
}

/* Entities' names ignore case, so the default name does. */
static const char *default_name(const struct hf_processor_options *options, struct arena *arena)
{
    struct buffer name = {0};
    buffer_lowercase(&name, slice_from(options->entity));
    if (options->stream) {
        buffer_text(&name, "/consumergroups/");
        buffer_lowercase(&name, slice_from(options->stream->consumer_group));
    }
    const char *copy = arena_copy(arena, buffer_slice(&name)).ptr;
    buffer_free(&name);
    return copy;
}

static struct hf_processor_options keep_options(const struct hf_processor_options *given,
                                                struct arena *arena)
{
    struct hf_processor_options kept = *given;
    size_t containers_size = given->container_count * sizeof(struct hf_container *);
    kept.containers =
        (const void *)arena_copy(arena, slice_of(given->containers, containers_size)).ptr;
    kept.entity = copy_or(arena, given->entity, NULL);
    kept.stream = given->stream ? keep_stream_options(given->stream, arena) : NULL;
    kept.name = copy_or(arena, given->name, default_name(&kept, arena));
    kept.threads = number_or(given->threads, DEFAULT_THREADS);
    kept.max_attempts = number_or(given->max_attempts, DEFAULT_MAX_ATTEMPTS);
    kept.marker_seconds = number_or(given->marker_seconds, DEFAULT_MARKER_SECONDS);
    return kept;
}

/* True if there is no need to look again while the container has the relay. Under an indexing
 * policy that leaves the ledgers out, each look reads every item. */
static bool sweep_container(struct hf_processor *processor, struct hf_container *container)
{
    bool relays = container->relays;
    bool finds_any = false;
    struct hf_error error;
    enum hf_code code = dispatch_leftovers(&processor->dispatcher, container, &finds_any, &error);
    if (code != HF_OK && !processor->is_stopping) {
        give_warning("look for messages that were left unsent: %s", error.message);
    }
    return relays && code == HF_OK && !finds_any;
}

/* Sends the records that were refused, and those of messages that never came again. */
static void *sweep(void *context)
{
    struct hf_processor *processor = context;
    const struct hf_processor_options *options = &processor->options;
    bool *is_clean = mem_zeroed(options->container_count, sizeof *is_clean);
    retry_until_set(&processor->is_stopping);
    do {
        for (size_t i = 0; i < options->container_count; i++) {
            if (!is_clean[i] || !options->containers[i]->relays) {
                is_clean[i] = sweep_container(processor, options->containers[i]);
            }
        }
    } while (pause_for(SWEEP_INTERVAL_MS));
    free(is_clean);
    return NULL;
}

static void free_processor(struct hf_processor *processor)
{
    dispatcher_free(&processor->dispatcher);
    arena_free(&processor->arena);
    free(processor);
}

enum hf_code hf_processor_start(const struct hf_processor_options *options,
                                struct hf_processor **out, struct hf_error *error)
{
    *out = NULL;
    TRY_HF(check_options(options, error));
    struct hf_processor *processor = NEW(struct hf_processor);
    processor->options = keep_options(options, &processor->arena);
    dispatcher_init(&processor->dispatcher, options->space);
    enum hf_code code = options->stream ? stream_intake_start(processor, error)
                                        : queue_intake_start(processor, error);
    if (code != HF_OK) {
        free_processor(processor);
        return code;
    }
    thread_start(&processor->sweeper, sweep, processor);
    *out = processor;
    return HF_OK;
}

struct hf_processor_counts hf_processor_counts(const struct hf_processor *processor)
{
    return (struct hf_processor_counts){processor->handled, processor->repeated,
                                        processor->dead_lettered, processor->retried};
}

void hf_processor_stop(struct hf_processor *processor)
{
    if (processor) {
        processor->is_stopping = true;
        processor->intake->finish(processor->intake);
        pthread_join(processor->sweeper, NULL);
        free_processor(processor);
    }
}
