#include "documents/units.h"

#include "base/clock.h"

/* Fitted to Azure's published figures: 1 unit to read 1 KB and 10 to read 100 KB, about 5.5 to
 * insert 1 KB without an index, and twice that to replace it. */
enum {
    FURTHER_KILOBYTES_PER_UNIT = 11,
    WRITE_FACTOR_IN_TENTHS = 55,
    TENTHS = 10,
    CHARGE_PER_TERM = 20,
    PAGE_BASE_CHARGE = 250,
    INDEX_ROWS_PER_CHARGE = 10,
    CHARGE_PER_ITEM = 2,
    CHARGE_PER_KILOBYTE = 2,
};

enum {
    MANUAL_MINIMUM = 400,
    MANUAL_STEP = 100,
    AUTOSCALE_STEP = 1000,
    MAX_UNITS_PER_SECOND = 100000000,
    MILLISECOND_US = 1000,
};

uint64_t charge_for_read(size_t bytes)
{
    uint64_t further_kilobytes = bytes == 0 ? 0 : (bytes - 1) / KIB;
    return CHARGE_PER_UNIT + further_kilobytes * CHARGE_PER_UNIT / FURTHER_KILOBYTES_PER_UNIT;
}

uint64_t charge_for_write(size_t bytes, bool replaces, size_t terms)
{
    uint64_t base = charge_for_read(bytes) * WRITE_FACTOR_IN_TENTHS / TENTHS;
    return (replaces ? 2 * base : base) + terms * CHARGE_PER_TERM;
}

uint64_t charge_for_page(uint64_t index_rows, uint64_t items, uint64_t bytes)
{
    return PAGE_BASE_CHARGE + index_rows / INDEX_ROWS_PER_CHARGE + items * CHARGE_PER_ITEM +
           bytes / KIB * CHARGE_PER_KILOBYTE;
}

void charge_write(struct buffer *out, uint64_t charge)
{
    buffer_decimal(out, charge / CHARGE_PER_UNIT);
    uint64_t hundredths = charge % CHARGE_PER_UNIT;
    if (hundredths > 0) {
        buffer_byte(out, '.');
        buffer_decimal(out, hundredths / TENTHS);
    }
    if (hundredths % TENTHS > 0) {
        buffer_decimal(out, hundredths % TENTHS);
    }
}

enum rc throughput_check(struct throughput throughput, struct err *err)
{
    uint64_t units = throughput.units_per_second;
    unsigned minimum = throughput.autoscale ? AUTOSCALE_STEP : MANUAL_MINIMUM;
    unsigned step = throughput.autoscale ? AUTOSCALE_STEP : MANUAL_STEP;
    if (units < minimum || units > MAX_UNITS_PER_SECOND || units % step != 0) {
        return err_set(err, RC_INVALID, "%s throughput must be from %u to %d, in steps of %u",
                       throughput.autoscale ? "autoscale" : "manual", minimum, MAX_UNITS_PER_SECOND,
                       step);
    }
    return RC_OK;
}

uint64_t budget_wait_ms(struct budget *budget, uint64_t steady_ms)
{
    uint64_t paid_until_ms = atomic_load(&budget->paid_until_us) / MILLISECOND_US;
    uint64_t allowed_ms = steady_ms + SECOND_MS;
    return paid_until_ms < allowed_ms ? 0 : paid_until_ms - allowed_ms + 1;
}

void budget_charge(struct budget *budget, struct throughput throughput, uint64_t charge,
                   uint64_t steady_ms)
{
    uint64_t cost_us =
        charge * SECOND_MS * MILLISECOND_US / CHARGE_PER_UNIT / throughput.units_per_second;
    uint_fast64_t paid_until_us = atomic_load(&budget->paid_until_us);
    while (!atomic_compare_exchange_weak(&budget->paid_until_us, &paid_until_us,
                                         max_u64(paid_until_us, steady_ms * MILLISECOND_US) +
                                             cost_us)) {
    }
}
