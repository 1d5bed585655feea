/* stream.c: takes events from a hub. The steward's thread claims partitions, keeps a worker going
 * for each that it has, and writes their checkpoints. */
#include "library/processor/partition.h"

#include "base/clock.h"
#include "base/thread.h"

enum {
    RENEWALS_PER_OWNERSHIP = 6
};

struct slot {
    struct partition_worker worker;
    bool is_running;
    int64_t saved_sequence;
};

struct stream_intake {
    struct intake intake;
    struct hf_processor *processor;
    struct hf_sender *dead_letters;
    pthread_t steward;

    /* The rest is the steward's. The arrays have one entry for each partition. */
    struct group_register group;
    struct slot *slots;
    bool *is_ours;
    struct checkpoint *checkpoints;
};

static uint32_t partition_count(const struct stream_intake *stream)
{
    return stream->group.hub.partition_count;
}

static void warn_of(const struct stream_intake *stream, const char *what, enum rc rc,
                    const struct err *cause)
{
    if (rc != RC_OK) {
        give_warning("%s of %s: %s", what, stream->processor->options.entity, cause->text);
    }
}

static void save_checkpoints(struct stream_intake *stream)
{
    struct err cause;
    enum rc rc = RC_OK;
    for (uint32_t i = 0; i < partition_count(stream) && rc == RC_OK; i++) {
        struct slot *slot = &stream->slots[i];
        struct checkpoint reached = partition_worker_reached(&slot->worker);
        if (stream->is_ours[i] && reached.sequence != slot->saved_sequence) {
            rc = register_write_checkpoint(&stream->group, i, &reached, &cause);
            slot->saved_sequence = rc == RC_OK ? reached.sequence : slot->saved_sequence;
        }
    }
    warn_of(stream, "write the checkpoints", rc, &cause);
}

static void join_worker(struct slot *slot)
{
    if (slot->is_running) {
        pthread_join(slot->worker.thread, NULL);
        slot->is_running = false;
    }
}

static void start_worker(struct slot *slot, struct checkpoint checkpoint)
{
    slot->worker.should_stop = false;
    slot->worker.has_ended = false;
    slot->worker.reached = checkpoint;
    slot->saved_sequence = checkpoint.sequence;
    slot->is_running = true;
    thread_start(&slot->worker.thread, partition_worker_run, &slot->worker);
}

/* Where the register cannot be reached, the workers go on: the markers keep any overlap harmless.
 */
static enum rc rebalance(struct stream_intake *stream, struct err *err)
{
    TRY(register_balance(&stream->group, stream->is_ours, err));
    bool needs_workers = false;
    for (uint32_t i = 0; i < partition_count(stream); i++) {
        struct slot *slot = &stream->slots[i];
        if (!stream->is_ours[i]) {
            slot->worker.should_stop = true;
        }
        if (slot->worker.has_ended) {
            join_worker(slot);
        }
        needs_workers |= stream->is_ours[i] && !slot->is_running;
    }
    if (!needs_workers) {
        return RC_OK;
    }
    TRY(register_read_checkpoints(&stream->group, stream->checkpoints, err));
    for (uint32_t i = 0; i < partition_count(stream); i++) {
        if (stream->is_ours[i] && !stream->slots[i].is_running) {
            start_worker(&stream->slots[i], stream->checkpoints[i]);
        }
    }
    return RC_OK;
}

static void wind_down(struct stream_intake *stream)
{
    for (uint32_t i = 0; i < partition_count(stream); i++) {
        stream->slots[i].worker.should_stop = true;
    }
    for (uint32_t i = 0; i < partition_count(stream); i++) {
        join_worker(&stream->slots[i]);
    }
    save_checkpoints(stream);
    struct err cause;
    warn_of(stream, "give up the partitions", register_leave(&stream->group, &cause), &cause);
}

static void *run_steward(void *context)
{
    struct stream_intake *stream = context;
    const struct hf_stream_options *options = stream->processor->options.stream;
    retry_until_set(&stream->processor->is_stopping);
    uint64_t save_at_ms = 0;
    uint64_t balance_at_ms = 0;
    uint64_t now_ms = 0;
    do {
        if (clock_steady_ms() >= save_at_ms) {
            save_checkpoints(stream);
            save_at_ms = clock_steady_ms() + options->checkpoint_ms;
        }
        if (clock_steady_ms() >= balance_at_ms) {
            struct err cause;
            warn_of(stream, "share the partitions", rebalance(stream, &cause), &cause);
            balance_at_ms = clock_steady_ms() + options->ownership_ms / RENEWALS_PER_OWNERSHIP + 1;
        }
        now_ms = clock_steady_ms();
    } while (pause_for(max_u64(min_u64(save_at_ms, balance_at_ms), now_ms) - now_ms));
    wind_down(stream);
    return NULL;
}

static void free_intake(struct stream_intake *stream)
{
    for (uint32_t i = 0; stream->slots && i < partition_count(stream); i++) {
        pthread_mutex_destroy(&stream->slots[i].worker.mutex);
    }
    register_close(&stream->group);
    hf_sender_close(stream->dead_letters);
    free(stream->slots);
    free(stream->is_ours);
    free(stream->checkpoints);
    free(stream);
}

static void finish(struct intake *intake)
{
    struct stream_intake *stream = CONTAINER_OF(intake, struct stream_intake, intake);
    pthread_join(stream->steward, NULL);
    free_intake(stream);
}

static struct hf_sender *open_dead_letters(const struct hf_processor_options *options)
{
    char *own = mem_printf("%s/ConsumerGroups/%s/$DeadLetterQueue", options->entity,
                           options->stream->consumer_group);
    const char *chosen = options->stream->dead_letter_entity;
    struct hf_sender *sender = hf_sender_open(options->space, chosen ? chosen : own);
    free(own);
    return sender;
}

/* A reader that an owner shuts out has found the group, too. */
static enum hf_code check_group(const struct hf_processor_options *options, struct hf_error *error)
{
    struct hf_reader_options trial = {options->entity, options->stream->consumer_group};
    struct hf_reader *reader = NULL;
    enum hf_code code = hf_reader_open(options->space, &trial, &reader, error);
    hf_reader_close(reader);
    return code == HF_LOCK_LOST ? HF_OK : code;
}

enum hf_code stream_intake_start(struct hf_processor *processor, struct hf_error *error)
{
    const struct hf_processor_options *options = &processor->options;
    struct stream_intake *stream = NEW(struct stream_intake);
    stream->intake.finish = finish;
    stream->processor = processor;
    if (register_open(&stream->group, options, error) != HF_OK ||
        check_group(options, error) != HF_OK) {
        free_intake(stream);
        return error->code;
    }
    stream->dead_letters = open_dead_letters(options);
    stream->slots = mem_zeroed(partition_count(stream), sizeof *stream->slots);
    stream->is_ours = mem_zeroed(partition_count(stream), sizeof *stream->is_ours);
    stream->checkpoints = mem_zeroed(partition_count(stream), sizeof *stream->checkpoints);
    for (uint32_t i = 0; i < partition_count(stream); i++) {
        stream->slots[i].worker = (struct partition_worker){processor, stream->dead_letters, i};
        pthread_mutex_init(&stream->slots[i].worker.mutex, NULL);
    }
    thread_start(&stream->steward, run_steward, stream);
    processor->intake = &stream->intake;
    return HF_OK;
}
