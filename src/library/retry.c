#include "library/retry.h"

#include "base/clock.h"
#include "base/random.h"

#include <limits.h>

enum {
    DEFAULT_PATIENCE_MS = 30000,
    DEFAULT_TIMEOUT_MS = 15000,
    FIRST_PAUSE_MS = 10,
    LONGEST_PAUSE_MS = 2000,
    FIRST_SHUNNING_MS = 500,
    LONGEST_SHUNNING_MS = 16000,
    FLAG_CHECK_MS = 50
};

static _Thread_local const atomic_bool *stop_flag;

void transport_init(struct transport *transport, const struct hf_transport *given)
{
    struct hf_transport chosen = given ? *given : (struct hf_transport){0};
    int timeout_ms = (int)min_u64(chosen.timeout_ms, INT_MAX);
    *transport = (struct transport){
        .ca_file = chosen.ca_file ? mem_string(slice_from(chosen.ca_file)) : NULL,
        .patience_ms = chosen.patience_ms > 0 ? chosen.patience_ms : DEFAULT_PATIENCE_MS,
        .timeout_ms = timeout_ms > 0 ? timeout_ms : DEFAULT_TIMEOUT_MS,
        .query_timeout_ms = timeout_ms > 0 ? timeout_ms : CLIENT_TIMEOUT_MS,
    };
}

void transport_free(struct transport *transport)
{
    free(transport->ca_file);
}

void transport_apply(const struct transport *transport, struct endpoint *endpoint)
{
    uint64_t seconds = ((uint64_t)transport->timeout_ms + SECOND_MS - 1) / SECOND_MS;
    endpoint->authority_file = transport->ca_file;
    endpoint->timeout_ms = transport->timeout_ms;
    endpoint->connect_seconds = (int)min_u64(seconds, (uint64_t)endpoint->connect_seconds);
}

void retry_until_set(const atomic_bool *flag)
{
    stop_flag = flag;
}

bool pause_for(uint64_t ms)
{
    if (!stop_flag) {
        clock_sleep_ms(ms);
        return true;
    }
    for (uint64_t left_ms = ms; left_ms > 0 && !*stop_flag;) {
        uint64_t step_ms = min_u64(left_ms, FLAG_CHECK_MS);
        clock_sleep_ms(step_ms);
        left_ms -= step_ms;
    }
    return !*stop_flag;
}

struct backoff backoff_start(uint64_t patience_ms)
{
    return (struct backoff){patience_ms == NEVER ? NEVER : clock_steady_ms() + patience_ms,
                            FIRST_PAUSE_MS};
}

bool backoff_pause(struct backoff *backoff, uint64_t at_least_ms)
{
    uint64_t now_ms = clock_steady_ms();
    if (now_ms >= backoff->deadline_ms) {
        return false;
    }
    uint32_t chance = 0;
    random_fill(&chance, sizeof chance);
    uint64_t full_ms = backoff->next_pause_ms;
    backoff->next_pause_ms = min_u64(2 * full_ms, LONGEST_PAUSE_MS);
    uint64_t pause_ms = max_u64(full_ms - chance % (full_ms / 2), at_least_ms);
    uint64_t left_ms = backoff->deadline_ms - now_ms;
    return pause_for(min_u64(pause_ms, left_ms)) && at_least_ms <= left_ms;
}

bool standing_allows(struct standing *standing)
{
    uint64_t until_ms = standing->shunned_until_ms;
    if (until_ms == 0) {
        return true;
    }
    uint64_t now_ms = clock_steady_ms();
    return now_ms >= until_ms &&
           atomic_compare_exchange_strong(&standing->shunned_until_ms, &until_ms,
                                          now_ms + LONGEST_SHUNNING_MS);
}

bool standing_note_failure(struct standing *standing)
{
    uint64_t now_ms = clock_steady_ms();
    uint64_t since_ms = 0;
    bool was_well = atomic_compare_exchange_strong(&standing->failing_since_ms, &since_ms, now_ms);
    uint64_t outage_ms = was_well ? 0 : max_u64(now_ms, since_ms) - since_ms;
    standing->shunned_until_ms =
        now_ms + min_u64(FIRST_SHUNNING_MS + outage_ms / 2, LONGEST_SHUNNING_MS);
    return was_well;
}

void standing_note_success(struct standing *standing)
{
    if (standing->shunned_until_ms != 0) {
        standing->shunned_until_ms = 0;
        standing->failing_since_ms = 0;
    }
}
