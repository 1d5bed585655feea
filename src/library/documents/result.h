/* result.h: what the server says of one operation in a batch or a bulk request. */
#pragma once

#include "json/json.h"

/* A number that it lacks is 0. */
struct batch_result {
    unsigned status;
    unsigned substatus;
    uint64_t retry_after_ms;
    struct slice message; /* Borrowed. May be absent. */
};

struct batch_result batch_result_read(const struct json *result);

/* Of one that is a failure. */
void batch_result_describe(const struct batch_result *result, struct err *out);
