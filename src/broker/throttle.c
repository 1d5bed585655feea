#include "broker/throttle.h"

#include "base/clock.h"

#include <inttypes.h>

/* What a unit allows in a second: Azure's guide for messaging units, and its rule for the others.
 */
static const struct {
    const char *name;
    struct traffic allowance[DIRECTIONS];
} unit_kinds[UNIT_KINDS] = {
    [MESSAGING_UNITS] = {"messaging", {{4 * MIB, 4096}, {4 * MIB, 4096}}},
    [THROUGHPUT_UNITS] = {"throughput", {{MIB, 1000}, {2 * MIB, 4096}}},
};

/* A namespace may run this far ahead of its units before it is held back, and then refused. */
static const uint64_t BURST_MS = SECOND_MS;
static const uint64_t REFUSAL_MS = 3 * SECOND_MS;

static const uint64_t MILLISECOND_US = 1000;

struct traffic unit_allowance(enum unit_kind kind, enum direction direction)
{
    return unit_kinds[kind].allowance[direction];
}

static uint64_t cost_us(const struct throttle *throttle, enum direction direction,
                        struct traffic traffic)
{
    struct traffic allowance = unit_allowance(throttle->kind, direction);
    uint64_t second_us = SECOND_MS * MILLISECOND_US;
    uint64_t at_one_unit = max_u64(traffic.bytes * second_us / allowance.bytes,
                                   traffic.count * second_us / allowance.count);
    return at_one_unit / throttle->units;
}

uint64_t throttle_times_per_second(const struct throttle *throttle, enum direction direction,
                                   struct traffic traffic)
{
    if (throttle->units == 0) {
        return 0;
    }
    return SECOND_MS * MILLISECOND_US / max_u64(cost_us(throttle, direction, traffic), 1);
}

static uint64_t ms_ahead(struct throttle *throttle, enum direction direction, uint64_t now_ms)
{
    uint64_t paid_until_ms = atomic_load(&throttle->paid_until_us[direction]) / MILLISECOND_US;
    return max_u64(paid_until_ms, now_ms) - now_ms;
}

/* The debt goes with the new unit, so the next is added only if this one is not enough. */
static void inflate(struct throttle *throttle, enum direction direction, uint64_t now_ms)
{
    uint64_t units = throttle->units;
    if (units < throttle->max_units && ms_ahead(throttle, direction, now_ms) > BURST_MS &&
        atomic_compare_exchange_strong(&throttle->units, &units, units + 1)) {
        atomic_store(&throttle->paid_until_us[direction], now_ms * MILLISECOND_US);
    }
}

void throttle_charge(struct throttle *throttle, enum direction direction, struct traffic traffic,
                     uint64_t now_ms)
{
    if (throttle->units == 0) {
        return;
    }
    uint64_t cost = cost_us(throttle, direction, traffic);
    _Atomic uint64_t *paid_until = &throttle->paid_until_us[direction];
    uint64_t before = atomic_load(paid_until);
    uint64_t after = 0;
    do {
        after = max_u64(before, now_ms * MILLISECOND_US) + cost;
    } while (!atomic_compare_exchange_weak(paid_until, &before, after));
    atomic_fetch_add(&throttle->spent_us[direction], cost);
    inflate(throttle, direction, now_ms);
}

uint64_t throttle_delay_ms(struct throttle *throttle, enum direction direction, uint64_t now_ms)
{
    uint64_t ahead_ms = ms_ahead(throttle, direction, now_ms);
    if (ahead_ms <= BURST_MS) {
        return 0;
    }
    atomic_fetch_add(&throttle->delays, 1);
    atomic_store(&throttle->last_hindered_ms, now_ms);
    return ahead_ms - BURST_MS;
}

enum rc throttle_admit(struct throttle *throttle, struct traffic traffic, uint64_t now_ms,
                       struct err *err)
{
    if (ms_ahead(throttle, DIRECTION_IN, now_ms) > REFUSAL_MS) {
        atomic_fetch_add(&throttle->refusals, 1);
        atomic_store(&throttle->last_hindered_ms, now_ms);
        return err_set(err, RC_UNAVAILABLE,
                       "the namespace is throttled: senders have gone beyond its %" PRIu64
                       " %s units. Wait a few seconds and try again",
                       atomic_load(&throttle->units), unit_kinds[throttle->kind].name);
    }
    throttle_charge(throttle, DIRECTION_IN, traffic, now_ms);
    return RC_OK;
}
