/* hybridrow.h: batches in HybridRow, the binary form that the .NET SDK sends and expects back.
 * Knows the bytes of the two batch schemas, and nothing of what the operations mean. */
#pragma once

#include "base/arena.h"
#include "base/buffer.h"
#include "base/error.h"

enum batch_row_operation {
    BATCH_ROW_CREATE = 0,
    BATCH_ROW_PATCH = 1,
    BATCH_ROW_READ = 2,
    BATCH_ROW_DELETE = 4,
    BATCH_ROW_REPLACE = 5,
    BATCH_ROW_UPSERT = 20,
};

/* A slice is absent if its field was not sent. All but the body are valid UTF-8. */
struct batch_request_row {
    int32_t operation_type;     /* As sent, so not always an enum batch_row_operation. */
    struct slice partition_key; /* A JSON array. */
    struct slice id;
    struct slice body;
    struct slice if_match;
    struct slice if_none_match;
    bool minimal_return;
    const char *unsupported_field; /* Any other option that was set, else NULL. */
};

/* Absent slices and a retry_after_ms of 0 are left out. */
struct batch_result_row {
    unsigned status;
    unsigned substatus;
    struct slice etag;
    struct slice body;
    uint32_t retry_after_ms;
    double request_charge;
};

/* True if the body starts as HybridRow does, which JSON never can. */
bool hybridrow_is_stream(struct slice body);

/* The rows live in the arena and point into the body. RC_INVALID beyond max_count. */
enum rc hybridrow_read_requests(struct slice body, size_t max_count, struct arena *arena,
                                struct batch_request_row **rows, size_t *count, struct err *err);

/* A reply is the start, and then one result for each operation. */
void hybridrow_write_start(struct buffer *out);
void hybridrow_write_result(struct buffer *out, const struct batch_result_row *row);
