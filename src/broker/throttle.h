/* throttle.h: holds a namespace to the messaging units that were provisioned for it.
 * Any thread may call. Times are steady. A zeroed throttle has no units, and never holds back. */
#pragma once

#include "base/error.h"

#include <stdatomic.h>

enum direction {
    DIRECTION_IN,
    DIRECTION_OUT,
    DIRECTIONS
};

struct throttle {
    uint64_t units;                             /* Set before it is shared. */
    _Atomic uint64_t paid_until_us[DIRECTIONS]; /* When what was charged will have been earned. */

    _Atomic uint64_t delays;   /* How often credit or messages were held back. */
    _Atomic uint64_t refusals; /* How many sends were refused. */
};

/* For one transfer, or one batch of deliveries. */
void throttle_charge(struct throttle *throttle, enum direction direction, size_t bytes,
                     uint64_t now_ms);

/* How long to hold back before allowing more. Anything but 0 is counted as a delay. */
uint64_t throttle_delay_ms(struct throttle *throttle, enum direction direction, uint64_t now_ms);

/* Charges for a send, or fails with RC_UNAVAILABLE if holding back has not been enough. */
enum rc throttle_admit(struct throttle *throttle, size_t bytes, uint64_t now_ms, struct err *err);
