/* gather.h: the waiting and retrying that receivers and readers share. */
#pragma once

#include "library/messaging/incoming.h"
#include "library/messaging/line.h"

/* The hooks find their owner through its line. Times are steady. */
struct gatherer {
    struct line *line;
    struct list *arrived;
    enum rc (*attach)(struct line *line, uint64_t until_ms, struct err *err);
    /* Adds to what has arrived. It succeeds too if the time passes first. */
    enum rc (*listen)(struct line *line, size_t max, uint64_t until_ms, struct err *err);
};

/* Attaches, so that a wrong address or key is told at once. */
enum hf_code gather_begin(struct gatherer gatherer, struct hf_error *error);

/* As hf_receive. */
enum hf_code gather(struct gatherer gatherer, struct hf_message **messages, size_t max,
                    uint32_t wait_ms, size_t *count, struct hf_error *error);
