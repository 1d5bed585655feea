/* delivery.h: hands a run of records to their entity. It blocks. */
#pragma once

#include "broker/messaging.h"
#include "broker/namespace.h"
#include "documents/outbox/records.h"

struct destination {
    const struct namespace *space;
    struct open_op entity;
};

enum rc destination_open(const struct namespaces *namespaces, struct slice space,
                         struct slice target, struct destination *out, struct err *err);

/* A record as a message. */
struct parcel {
    uint64_t number;
    uint64_t partition;
    struct slice key; /* Its partitionKey; absent if it has none. */
    struct slice message;
};

/* The parcel lives in the arena. */
enum rc parcel_make(const struct outbox_record *record, uint64_t number, struct arena *arena,
                    struct parcel *out, struct err *err);

/* They are from one origin of one source, in order; the source 0 keeps no receipts. After a
 * failure, any of them may have arrived; but none has if it is one of those that will not pass. */
enum rc destination_deliver(const struct destination *destination, uint64_t source, uint32_t origin,
                            const struct parcel *parcels, size_t count, struct err *err);

/* False for a failure that may pass by itself, such as a full or disabled queue. */
bool failure_is_lasting(enum rc rc);
