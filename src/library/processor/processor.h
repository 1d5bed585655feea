/* processor.h: what the parts of the processor share. Private to this folder.
 *
 * queue.c and stream.c take messages in, and settle them. attempts.c runs the handler until there
 * is a verdict; work.c holds what it stages, and commit.c stores that. */
#pragma once

#include "library/messaging/incoming.h"
#include "library/processor/dispatch.h"

enum {
    /* The longest that a thread waits for a message before it looks whether it should stop. */
    STOP_CHECK_MS = 250
};

/* Where messages come from. */
struct intake {
    /* Joins its threads, which have been told to stop, and frees it. */
    void (*finish)(struct intake *intake);
};

struct hf_processor {
    /* With their defaults, and pointing into the arena. Immutable once it has started. */
    struct hf_processor_options options;
    struct arena arena;

    struct dispatcher dispatcher;
    struct intake *intake;
    pthread_t sweeper;
    atomic_bool is_stopping;

    _Atomic uint64_t handled;
    _Atomic uint64_t repeated;
    _Atomic uint64_t dead_lettered;
    _Atomic uint64_t retried;
};

enum hf_code queue_intake_start(struct hf_processor *processor, struct hf_error *error);
enum hf_code stream_intake_start(struct hf_processor *processor, struct hf_error *error);

enum fate {
    FATE_DONE,
    FATE_POISON,     /* The error says why. */
    FATE_INTERRUPTED /* The thread was told to stop first. */
};

/* `partition` is absent for a queue's message. */
enum fate process_message(struct hf_processor *processor, const struct received *received,
                          struct slice partition, struct hf_error *error);

/* The reason of a dead letter. Its description is the error's message. */
const char *poison_reason(const struct hf_error *error);
