/* queue.c: takes messages from a queue or subscription. Each worker has a receiver of its own and
 * handles one message at a time. While it does, the keeper uses that receiver to renew the lock. */
#include "library/processor/processor.h"

#include "base/clock.h"
#include "base/thread.h"
#include "library/messaging/receiver.h"

enum {
    KEEPER_INTERVAL_MS = 50
};

struct worker {
    struct hf_processor *processor;
    pthread_t thread;
    struct hf_receiver *receiver;
    pthread_mutex_t mutex;   /* Guards `held`, and the receiver while there is one. */
    struct hf_message *held; /* NULL unless its handler is at work. */
};

struct queue_intake {
    struct intake intake;
    struct worker *workers;
    size_t count;
    pthread_t keeper;
    atomic_bool is_over; /* Only once the last handler has returned. */
};

static void hold(struct worker *worker, struct hf_message *message)
{
    pthread_mutex_lock(&worker->mutex);
    worker->held = message;
    pthread_mutex_unlock(&worker->mutex);
}

static enum hf_code settle(struct worker *worker, struct hf_message *message, enum fate fate,
                           const struct hf_error *cause, struct hf_error *error)
{
    if (fate == FATE_DONE) {
        return hf_complete(worker->receiver, &message, 1, error);
    }
    if (fate == FATE_INTERRUPTED) {
        return receiver_release(worker->receiver, message, error);
    }
    TRY_HF(hf_dead_letter(worker->receiver, message, poison_reason(cause), cause->message, error));
    worker->processor->dead_lettered++;
    give_warning("a message from %s is a dead letter: %s", worker->processor->options.entity,
                 cause->message);
    return HF_OK;
}

static void handle(struct worker *worker, struct hf_message *message)
{
    struct hf_processor *processor = worker->processor;
    struct hf_error cause = {HF_OK};
    struct hf_error error;
    hold(worker, message);
    enum fate fate = process_message(processor, received_of(message), SLICE_NONE, &cause);
    hold(worker, NULL);
    if (settle(worker, message, fate, &cause, &error) != HF_OK) {
        give_warning("a message from %s may come again: %s", processor->options.entity,
                     error.message);
    }
    hf_messages_free(&message, 1);
}

static void *run_worker(void *context)
{
    struct worker *worker = context;
    struct hf_processor *processor = worker->processor;
    retry_until_set(&processor->is_stopping);
    for (struct backoff backoff = backoff_start(NEVER); !processor->is_stopping;) {
        struct hf_message *message = NULL;
        size_t count = 0;
        struct hf_error error;
        if (hf_receive(worker->receiver, &message, 1, STOP_CHECK_MS, &count, &error) == HF_OK) {
            backoff = backoff_start(NEVER);
        } else if (backoff_pause(&backoff, 0)) {
            give_warning("%s", error.message);
        }
        if (count > 0) {
            handle(worker, message);
        }
    }
    return NULL;
}

static void keep_lock(struct worker *worker)
{
    struct hf_error error;
    pthread_mutex_lock(&worker->mutex);
    if (worker->held && receiver_should_renew(worker->receiver, worker->held) &&
        hf_renew_lock(worker->receiver, worker->held, &error) == HF_LOCK_LOST) {
        give_warning("a message from %s may come again: %s", worker->processor->options.entity,
                     error.message);
        worker->held = NULL;
    }
    pthread_mutex_unlock(&worker->mutex);
}

static void *run_keeper(void *context)
{
    struct queue_intake *queue = context;
    while (!queue->is_over) {
        for (size_t i = 0; i < queue->count; i++) {
            keep_lock(&queue->workers[i]);
        }
        clock_sleep_ms(KEEPER_INTERVAL_MS);
    }
    return NULL;
}

static void free_intake(struct queue_intake *queue)
{
    for (size_t i = 0; i < queue->count; i++) {
        hf_receiver_close(queue->workers[i].receiver);
        pthread_mutex_destroy(&queue->workers[i].mutex);
    }
    free(queue->workers);
    free(queue);
}

static void finish(struct intake *intake)
{
    struct queue_intake *queue = CONTAINER_OF(intake, struct queue_intake, intake);
    for (size_t i = 0; i < queue->count; i++) {
        pthread_join(queue->workers[i].thread, NULL);
    }
    queue->is_over = true;
    pthread_join(queue->keeper, NULL);
    free_intake(queue);
}

enum hf_code queue_intake_start(struct hf_processor *processor, struct hf_error *error)
{
    const struct hf_processor_options *options = &processor->options;
    struct hf_receiver_options source = {options->entity,
                                         .takes_any_session = options->uses_sessions};
    struct queue_intake *queue = NEW(struct queue_intake);
    queue->intake.finish = finish;
    queue->workers = mem_zeroed(options->threads, sizeof(struct worker));
    while (queue->count < options->threads) {
        struct worker *worker = &queue->workers[queue->count++];
        worker->processor = processor;
        pthread_mutex_init(&worker->mutex, NULL);
        if (hf_receiver_open(options->space, &source, &worker->receiver, error) != HF_OK) {
            free_intake(queue);
            return error->code;
        }
    }
    for (size_t i = 0; i < queue->count; i++) {
        thread_start(&queue->workers[i].thread, run_worker, &queue->workers[i]);
    }
    thread_start(&queue->keeper, run_keeper, queue);
    processor->intake = &queue->intake;
    return HF_OK;
}
