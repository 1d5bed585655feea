/* receipts.h: how a shard takes each record of a relay once, however often it is sent.
 * It commits, together with the records, how far it has had each origin of their source. */
#pragma once

#include "shard/courier.h"

/* Records from one origin of one source, by rising numbers. Zeroed, it stands for none. */
struct consignment {
    uint64_t source; /* Whatever sends its records in their order. */
    uint32_t origin;
    const uint64_t *numbers; /* One for each record. */
};

void carry_consignment(struct courier *courier, struct consignment *consignment, size_t count);

/* `stored` is what an earlier call appended to `updated` for the same source, or absent. Returns
 * how many of the first records have come before. */
size_t receipts_check_in(struct slice stored, struct consignment consignment, size_t count,
                         struct buffer *updated);
