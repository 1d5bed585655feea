#include "library/processor/partition.h"

#include "base/clock.h"
#include "library/messaging/sender.h"
#include "message/compose.h"
#include "message/edits.h"
#include "message/encode.h"

#include <inttypes.h>
#include <stdio.h>

enum {
    EVENTS_AT_ONCE = 64
};

struct checkpoint partition_worker_reached(struct partition_worker *worker)
{
    pthread_mutex_lock(&worker->mutex);
    struct checkpoint reached = worker->reached;
    pthread_mutex_unlock(&worker->mutex);
    return reached;
}

static void reach(struct partition_worker *worker, const struct received *event)
{
    struct slice offset =
        slice_is_alphanumeric_or(event->offset, "-:.") ? event->offset : SLICE_NONE;
    pthread_mutex_lock(&worker->mutex);
    worker->reached.sequence = event->message.sequence;
    snprintf(worker->reached.offset, OFFSET_SIZE, "%.*s", SLICE_ARG(offset));
    pthread_mutex_unlock(&worker->mutex);
}

static void set_text(struct buffer *edits, struct slice name, struct slice text)
{
    edits_set_property(edits, name);
    amqp_put_string(edits, text);
}

/* The encoded event, with where it came from and what was wrong. */
static void write_dead_letter(struct buffer *out, struct slice encoded, int64_t sequence,
                              struct slice partition, const struct hf_error *cause)
{
    struct amqp_message message = {0};
    struct err malformed;
    amqp_message_split(encoded, &message, &malformed);
    message.delivery_annotations = (struct amqp_value){0};
    message.annotations = (struct amqp_value){0};
    struct buffer edits = {0};
    set_text(&edits, SLICE(PARKED_PARTITION), partition);
    edits_set_property(&edits, SLICE(PARKED_SEQUENCE));
    amqp_put_long(&edits, sequence);
    set_text(&edits, SLICE(DEAD_LETTER_REASON), slice_from(poison_reason(cause)));
    set_text(&edits, SLICE(DEAD_LETTER_DESCRIPTION), slice_from(cause->message));
    edits_write_message(out, &message, buffer_slice(&edits));
    buffer_free(&edits);
}

/* An event that leaves no room for the additions stays in the hub, and its letter is empty. */
static enum hf_code send_dead_letter(struct hf_sender *sender, const struct received *event,
                                     struct slice partition, const struct hf_error *cause,
                                     struct hf_error *error)
{
    struct buffer letter = {0};
    write_dead_letter(&letter, event->encoded, event->message.sequence, partition, cause);
    enum hf_code code = sender_send_encoded(sender, 0, buffer_slice(&letter), error);
    if (code == HF_TOO_BIG) {
        struct buffer empty = {0};
        struct hf_error told = *cause;
        compose_data(&empty, SLICE(""));
        error_prefix(&told, "the event is too big to be copied here");
        letter.len = 0;
        write_dead_letter(&letter, buffer_slice(&empty), event->message.sequence, partition, &told);
        code = sender_send_encoded(sender, 0, buffer_slice(&letter), error);
        buffer_free(&empty);
    }
    buffer_free(&letter);
    return code;
}

/* The partition goes no further until the letter has been accepted. */
static bool park(struct partition_worker *worker, const struct received *event,
                 struct slice partition, const struct hf_error *cause)
{
    const char *hub = worker->processor->options.entity;
    struct backoff backoff = backoff_start(NEVER);
    struct hf_error error;
    bool is_parked = false;
    do {
        is_parked =
            send_dead_letter(worker->dead_letters, event, partition, cause, &error) == HF_OK;
        give_warning("event %" PRId64 " of %s, partition %" PRIu32 ", %s: %s",
                     event->message.sequence, hub, worker->index,
                     is_parked ? "is a dead letter" : "cannot be parked",
                     is_parked ? cause->message : error.message);
    } while (!is_parked && backoff_pause(&backoff, 0));
    worker->processor->dead_lettered += is_parked;
    return is_parked;
}

/* Only being told to stop keeps it from handling all. */
static void handle_events(struct partition_worker *worker, struct hf_message **events, size_t count)
{
    char digits[DECIMAL_MAX_SIZE];
    struct slice partition = decimal_of(worker->index, digits);
    for (size_t i = 0; i < count && !worker->should_stop; i++) {
        const struct received *event = received_of(events[i]);
        struct hf_error cause = {HF_OK};
        enum fate fate = process_message(worker->processor, event, partition, &cause);
        if (fate == FATE_DONE || (fate == FATE_POISON && park(worker, event, partition, &cause))) {
            reach(worker, event);
        }
    }
}

/* A checkpoint past the end was made for other events, so none of these has been handled. */
static enum hf_code open_reader(struct partition_worker *worker, struct hf_reader **out,
                                struct hf_error *error)
{
    const struct hf_processor_options *options = &worker->processor->options;
    struct hf_reader_options start = {options->entity, options->stream->consumer_group,
                                      worker->index, partition_worker_reached(worker).sequence + 1,
                                      .is_exclusive = true};
    if (hf_reader_open(options->space, &start, out, error) != HF_INVALID) {
        return *out ? HF_OK : error->code;
    }
    int64_t end = 0;
    struct hf_error ignored;
    if (hub_next_sequence(options->space, options->entity, worker->index, &end, &ignored) !=
            HF_OK ||
        start.first_sequence <= end) {
        return error->code;
    }
    give_warning("the checkpoint of %s, partition %" PRIu32 ", is past its end; reading it all",
                 options->entity, worker->index);
    start.first_sequence = 0;
    return hf_reader_open(options->space, &start, out, error);
}

static enum hf_code read_until_trouble(struct partition_worker *worker, struct hf_error *error)
{
    struct hf_reader *reader = NULL;
    enum hf_code code = open_reader(worker, &reader, error);
    while (code == HF_OK && !worker->should_stop) {
        struct hf_message *events[EVENTS_AT_ONCE];
        size_t count = 0;
        code = hf_read_events(reader, events, EVENTS_AT_ONCE, STOP_CHECK_MS, &count, error);
        handle_events(worker, events, count);
        hf_messages_free(events, count);
    }
    hf_reader_close(reader);
    return code;
}

void *partition_worker_run(void *context)
{
    struct partition_worker *worker = context;
    struct hf_error error;
    retry_until_set(&worker->should_stop);
    enum hf_code code = read_until_trouble(worker, &error);
    if (code != HF_OK && code != HF_LOCK_LOST && !worker->should_stop) {
        give_warning("%s", error.message);
    }
    worker->has_ended = true;
    return NULL;
}
