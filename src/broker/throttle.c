#include "broker/throttle.h"

#include "base/clock.h"

#include <inttypes.h>

/* Azure's guide for a premium messaging unit, in each direction. */
static const uint64_t UNIT_BYTES_PER_SECOND = 4 * MIB;
static const uint64_t MIN_CHARGE = KIB;

/* A namespace may run this far ahead of its units before it is held back, and then refused. */
static const uint64_t BURST_MS = SECOND_MS;
static const uint64_t REFUSAL_MS = 3 * SECOND_MS;

static const uint64_t MILLISECOND_US = 1000;

void throttle_charge(struct throttle *throttle, enum direction direction, size_t bytes,
                     uint64_t now_ms)
{
    if (throttle->units == 0) {
        return;
    }
    uint64_t cost_us = max_u64(bytes, MIN_CHARGE) * SECOND_MS * MILLISECOND_US /
                       (throttle->units * UNIT_BYTES_PER_SECOND);
    _Atomic uint64_t *paid_until = &throttle->paid_until_us[direction];
    uint64_t before = atomic_load(paid_until);
    uint64_t after = 0;
    do {
        after = max_u64(before, now_ms * MILLISECOND_US) + cost_us;
    } while (!atomic_compare_exchange_weak(paid_until, &before, after));
}

static uint64_t ms_ahead(struct throttle *throttle, enum direction direction, uint64_t now_ms)
{
    uint64_t paid_until_ms = atomic_load(&throttle->paid_until_us[direction]) / MILLISECOND_US;
    return max_u64(paid_until_ms, now_ms) - now_ms;
}

uint64_t throttle_delay_ms(struct throttle *throttle, enum direction direction, uint64_t now_ms)
{
    uint64_t ahead_ms = ms_ahead(throttle, direction, now_ms);
    if (ahead_ms <= BURST_MS) {
        return 0;
    }
    atomic_fetch_add(&throttle->delays, 1);
    return ahead_ms - BURST_MS;
}

enum rc throttle_admit(struct throttle *throttle, size_t bytes, uint64_t now_ms, struct err *err)
{
    if (ms_ahead(throttle, DIRECTION_IN, now_ms) > REFUSAL_MS) {
        atomic_fetch_add(&throttle->refusals, 1);
        return err_set(err, RC_UNAVAILABLE,
                       "the namespace is throttled: senders have gone beyond its %" PRIu64
                       " messaging units. Wait a few seconds and try again",
                       throttle->units);
    }
    throttle_charge(throttle, DIRECTION_IN, bytes, now_ms);
    return RC_OK;
}
