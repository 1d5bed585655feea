/* throttle.h: holds a namespace to the units that were provisioned for it.
 * Any thread may call. Times are steady. A zeroed throttle has no units, and never holds back. */
#pragma once

#include "base/error.h"

#include <stdatomic.h>

enum direction {
    DIRECTION_IN,
    DIRECTION_OUT,
    DIRECTIONS
};

enum unit_kind {
    MESSAGING_UNITS,  /* For queues and topics. */
    THROUGHPUT_UNITS, /* For hubs. */
    UNIT_KINDS
};

struct throttle {
    /* These three are set before it is shared. */
    enum unit_kind kind;
    _Atomic uint64_t units;
    uint64_t max_units; /* Up to which it adds units rather than hold back. */

    _Atomic uint64_t paid_until_us[DIRECTIONS]; /* When what was charged will have been earned. */

    _Atomic uint64_t spent_us[DIRECTIONS]; /* How long all that was charged takes to earn. */

    _Atomic uint64_t delays;           /* How often credit or messages were held back. */
    _Atomic uint64_t refusals;         /* How many sends were refused. */
    _Atomic uint64_t last_hindered_ms; /* In either way; 0 if never. */
};

struct traffic {
    size_t bytes;
    size_t count; /* Of events; or of transfers, for messaging units. */
};

/* What one unit allows in a second. */
struct traffic unit_allowance(enum unit_kind kind, enum direction direction);

void throttle_charge(struct throttle *throttle, enum direction direction, struct traffic traffic,
                     uint64_t now_ms);

/* How long to hold back before allowing more. Anything but 0 is counted as a delay. */
uint64_t throttle_delay_ms(struct throttle *throttle, enum direction direction, uint64_t now_ms);

/* Charges for a send, or fails with RC_UNAVAILABLE if holding back has not been enough. */
enum rc throttle_admit(struct throttle *throttle, struct traffic traffic, uint64_t now_ms,
                       struct err *err);

/* How much such traffic the units allow in a second. 0 without units. */
uint64_t throttle_times_per_second(const struct throttle *throttle, enum direction direction,
                                   struct traffic traffic);
