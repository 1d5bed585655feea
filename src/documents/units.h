/* units.h: what requests cost, and the throughput that a database or container has paid for. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

#include <stdatomic.h>

/* Charges are in hundredths of a request unit. */
enum {
    CHARGE_PER_UNIT = 100,
    MINIMUM_CHARGE = CHARGE_PER_UNIT
};

uint64_t charge_for_read(size_t bytes);

/* `terms` counts the indexed values that the write adds or removes. */
uint64_t charge_for_write(size_t bytes, bool replaces, size_t terms);

/* Of a page of a query or a change feed. */
uint64_t charge_for_page(uint64_t index_rows, uint64_t items, uint64_t bytes);

/* Appends it in request units, such as "5.7". */
void charge_write(struct buffer *out, uint64_t charge);

struct throughput {
    uint64_t units_per_second; /* 0 if none was provisioned. For autoscale, the maximum. */
    bool autoscale;
};

enum rc throughput_check(struct throughput throughput, struct err *err);

/* Requests are charged once their cost is known, and wait while the debt is over a second's worth.
 * Any thread may use a budget, and a zeroed one has no debt. */
struct budget {
    atomic_uint_fast64_t paid_until_us;
};

/* 0 if a request may go ahead; otherwise how long until one may. */
uint64_t budget_wait_ms(struct budget *budget, uint64_t steady_ms);
void budget_charge(struct budget *budget, struct throughput throughput, uint64_t charge,
                   uint64_t steady_ms);
