/* atomic.h: what <stdatomic.h> lacks. */
#pragma once

#include <stdatomic.h>
#include <stdint.h>

/* Leaves it at the higher of the two. */
static inline void atomic_raise(_Atomic uint64_t *number, uint64_t at_least)
{
    uint64_t seen = atomic_load(number);
    while (seen < at_least && !atomic_compare_exchange_weak(number, &seen, at_least)) {
    }
}
