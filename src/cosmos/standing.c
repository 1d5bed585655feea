/* standing.c: what a region answers when it is not to serve, and the faults that a drill injects.
 */
#include "base/random.h"
#include "cosmos/call.h"

/* On either of the first two, SDKs read the account again and go to another region. */
enum {
    SUBSTATUS_WRITE_FORBIDDEN = 3,
    SUBSTATUS_REGION_NOT_FOUND = 1008,
    SUBSTATUS_RATE_TOO_LARGE = 3200
};

enum {
    INJECTED_RETRY_MS = 100,
    LONGEST_PAUSE_MS = 250
};

enum rc call_check_region_serves(struct call *call)
{
    if (documents_check_serving(call->service->documents, &call->err) == RC_OK) {
        return RC_OK;
    }
    call->substatus =
        call->verb >= VERB_CREATE ? SUBSTATUS_WRITE_FORBIDDEN : SUBSTATUS_REGION_NOT_FOUND;
    return call->err.code = RC_FORBIDDEN;
}

enum rc call_reply_throttled(struct call *call, uint64_t wait_ms)
{
    cosmos_write_error(&call->exchange->body, HTTP_STATUS_TOO_MANY_REQUESTS, &call->err);
    call->charge = 0;
    call_reply_status(call, HTTP_STATUS_TOO_MANY_REQUESTS);
    http_reply_number_header(call->exchange, "x-ms-substatus", SUBSTATUS_RATE_TOO_LARGE);
    http_reply_number_header(call->exchange, "x-ms-retry-after-ms", wait_ms);
    return call_reply_end(call);
}

static bool is_struck(const struct drill *drill)
{
    uint32_t chance = 0;
    random_fill(&chance, sizeof chance);
    return clock_wall_ms() < drill->fault_until_ms && chance % WHOLE_RATE < drill->fault_rate;
}

/* In steps, so that neither healing the region nor stopping it has to wait the latency out. */
static enum rc hold_back(struct call *call)
{
    uint64_t now_ms = clock_steady_ms();
    if (now_ms >= call->held_until_ms || atomic_load(&call->service->is_stopping) ||
        !documents_view(call->service->documents).injects_faults) {
        return call->after_waiting(call);
    }
    call_after(call, min_u64(call->held_until_ms - now_ms, LONGEST_PAUSE_MS), hold_back);
    return RC_OK;
}

enum rc call_suffer_drill(struct call *call, call_step then)
{
    struct documents *documents = call->service->documents;
    if (!documents_view(documents).injects_faults) {
        return then(call);
    }
    struct drill drill = documents_drill(documents);
    switch (is_struck(&drill) ? drill.fault : FAULT_NONE) {
    case FAULT_THROTTLE:
        err_set(&call->err, RC_QUOTA, "Request rate is large: a drill injects this fault");
        return call_reply_throttled(call, INJECTED_RETRY_MS);
    case FAULT_UNAVAILABLE:
        return err_set(&call->err, RC_UNAVAILABLE, "a drill injects this fault");
    case FAULT_LATENCY:
        call->held_until_ms = clock_steady_ms() + drill.latency_ms;
        call->after_waiting = then;
        return hold_back(call);
    default:
        return then(call);
    }
}
