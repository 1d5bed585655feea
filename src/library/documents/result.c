#include "library/documents/result.h"

#include "base/clock.h"

static uint64_t whole_number(const struct json *object, const char *name, uint64_t max)
{
    const struct json *value = json_get(object, slice_from(name));
    bool usable = value->type == JSON_NUMBER && value->number > 0;
    return usable ? (uint64_t)(value->number < (double)max ? value->number : (double)max) : 0;
}

struct batch_result batch_result_read(const struct json *result)
{
    return (struct batch_result){
        .status = (unsigned)whole_number(result, "statusCode", UINT16_MAX),
        .substatus = (unsigned)whole_number(result, "subStatusCode", UINT16_MAX),
        .retry_after_ms = whole_number(result, "retryAfterMilliseconds", MINUTE_MS),
        .message = json_get_string(result, "message"),
    };
}

void batch_result_describe(const struct batch_result *result, struct err *out)
{
    err_set(out, RC_INVALID, "the server answered %u%s%.*s", result->status,
            result->message.ptr ? ": " : "", SLICE_ARG(result->message));
}
