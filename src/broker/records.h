/* records.h: a namespace's keys, and its one way to write and scan data. Private to this folder.
 * Keys and rows last for the turn. */
#pragma once

#include "broker/state.h"

/* What follows KEY_CONTENT and an entity's number. These values are stored. */
enum part {
    PART_MESSAGE = 'm',         /* + subqueue + state + sequence number */
    PART_SESSION_MESSAGE = 'g', /* + session with its length + state + sequence number; a copy */
    PART_SESSION = 'G',         /* + session */
    PART_SESSION_STATE = 'z',   /* + session */
    PART_TICKET = 'k',          /* + ticket */
    PART_TIMER = 't',           /* + time + sequence number */
    PART_SEEN_ID = 'd',         /* + generation + message id */
    PART_RECEIPTS = 'o',        /* + the source of an outbox's records */
    PART_BODY_SHARES = 'c',     /* + body number */
};

struct short_key part_prefix(const struct broker *broker, uint64_t entity, enum part part);
struct slice numbered_key(struct turn *turn, struct short_key prefix, uint64_t number);
struct slice named_key(struct turn *turn, struct short_key prefix, struct slice name);

/* Stores what has been put in broker->record, and empties that. */
void record_store(struct turn *turn, struct slice key);
void record_delete(struct turn *turn, struct slice key);

/* Removes every key of the family that starts with the prefix, which is never used again. */
void records_clear(struct turn *turn, enum family family, struct short_key prefix);

/* Stores the entity's receipt for that many records. Returns how many of the first it has had. */
size_t record_check_in(struct turn *turn, uint64_t entity, struct consignment consignment,
                       size_t count);

/* Absent if there is none. */
struct slice record_get(struct turn *turn, struct slice key);

/* For times and positions that are often NEVER, which these keep short. */
void put_varint_or_never(struct buffer *out, uint64_t value);
uint64_t take_varint_or_never(struct reader *reader);

struct row {
    struct slice key;
    struct slice value;
};

struct rows {
    struct row *items;
    size_t count;
    bool more; /* There may be some after the last. */
};

/* Neither view has the keys that this turn has added. */
enum view {
    VIEW_COMMITTED,
    VIEW_CURRENT /* With this turn's changes to committed keys. */
};

/* It gives fewer rows than asked for where they are very many or very large. */
struct rows rows_read(struct turn *turn, struct key_span span, size_t max_count, enum view view);

/* From a key on, through all that share its first `prefix_len` bytes. */
struct key_span span_from(struct arena *arena, struct slice first, size_t prefix_len);

/* From a key that ends in a number, through all that differ from it only in that number. */
struct key_span span_from_numbered(struct arena *arena, struct slice first);
