/* partition.h: how clients name a hub's partitions and places in them. Private to servicebus.
 * An event's offset is its sequence number. */
#pragma once

#include "servicebus/link.h"
#include "streams/streams.h"

/* The hub's partition with that id. */
enum rc partition_named(const struct hub_facts *hub, struct slice id, struct partition_id *out,
                        struct err *err);

/* The partition in the link's path, which must be that of an entity of the kind. */
enum rc partition_of_link(const struct link *link, enum entity_kind kind, struct partition_id *out,
                          struct err *err);

/* Appends the entries of a map that tell of the last event. `put_key` puts a string or a symbol. */
void partition_put_last_event(struct buffer *out, const struct partition_state *state,
                              void (*put_key)(struct buffer *out, struct slice key));

void partition_put_offset(struct buffer *out, int64_t sequence);

/* Where a reader begins. */
struct start {
    bool is_at_end;
    uint64_t sequence;
    uint64_t not_before_ms;
};

/* From the filter of a link's source. Without one it is the first event. */
enum rc start_read(const struct amqp_value *source, struct start *out, struct err *err);
