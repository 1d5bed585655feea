/* settings.h: what a client may choose about a queue. */
#pragma once

#include "base/binary.h"
#include "base/error.h"

enum {
    ENTITY_MAX_NAME_SIZE = 260,
    QUEUE_MAX_METADATA_SIZE = 1024
};

/* Azure's default, and the largest that a queue may raise it to. */
enum {
    DEFAULT_MESSAGE_KILOBYTES = 256,
    MAX_MESSAGE_KILOBYTES = 16 * 1024
};

struct queue_settings {
    uint64_t lock_ms;
    uint64_t max_deliveries;
    uint64_t max_megabytes;
    uint64_t max_message_kilobytes;
    char metadata[QUEUE_MAX_METADATA_SIZE + 1];

    /* Kept for clients to read back. Each qualifies a feature that cannot be turned on, or, in the
     * case of batching, one that is always on and cannot be observed. */
    uint64_t duplicate_window_ms;
    bool dead_letters_expired;
    bool batches_operations;
};

struct queue_settings queue_settings_default(void);
enum rc queue_settings_check(const struct queue_settings *settings, struct err *err);
enum rc entity_name_check(struct slice name, struct err *err);

void queue_settings_put(struct buffer *out, const struct queue_settings *settings);
void queue_settings_take(struct reader *reader, struct queue_settings *out);
