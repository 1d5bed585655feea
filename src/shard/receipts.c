/* The receipts are pairs of an origin and a number, the latest first. */
#include "shard/receipts.h"

/* A relay is done with an origin long before this many more have come. */
enum {
    MAX_RECEIPTS = 32
};

void carry_consignment(struct courier *courier, struct consignment *consignment, size_t count)
{
    CARRY(courier, consignment->source);
    if (consignment->source != 0) {
        CARRY(courier, consignment->origin);
        consignment->numbers = carry_numbers(courier, consignment->numbers, &count);
    }
}

size_t receipts_check_in(struct slice stored, struct consignment consignment, size_t count,
                         struct buffer *updated)
{
    struct buffer others = {0};
    struct reader receipts = {.rest = stored};
    uint64_t through = 0;
    for (size_t kept = 1; receipts.rest.len > 0 && !receipts.failed;) {
        uint64_t origin = take_varint(&receipts);
        uint64_t number = take_varint(&receipts);
        if (origin == consignment.origin) {
            through = number;
        } else if (kept++ < MAX_RECEIPTS) {
            put_varint(&others, origin);
            put_varint(&others, number);
        }
    }
    size_t repeats = 0;
    while (repeats < count && consignment.numbers[repeats] <= through) {
        repeats++;
    }
    put_varint(updated, consignment.origin);
    put_varint(updated, repeats < count ? consignment.numbers[count - 1] : through);
    buffer_append(updated, buffer_slice(&others));
    buffer_free(&others);
    return repeats;
}
