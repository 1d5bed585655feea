/* partition.h: the thread that handles one partition's events, in order. Private to this folder. */
#pragma once

#include "library/processor/ownership.h"
#include "library/processor/processor.h"

struct partition_worker {
    struct hf_processor *processor;
    struct hf_sender *dead_letters;
    uint32_t index;
    pthread_t thread;
    atomic_bool should_stop;
    atomic_bool has_ended; /* It also ends if another reader takes its partition. */

    pthread_mutex_t mutex; /* Guards `reached`. */
    struct checkpoint reached;
};

/* The thread's function. It starts after `reached`. */
void *partition_worker_run(void *context);

struct checkpoint partition_worker_reached(struct partition_worker *worker);
