/* keys.h: the layout of every key in the store.
 *
 *     shard (4 bytes) | range (4) | kind (1) | what the kind adds
 *
 * A range is the unit of placement: a part of a container, a broker namespace, or the catalog.
 * All its keys, in every family, share the first eight bytes. */
#pragma once

#include "base/binary.h"
#include "store/batch.h"

struct range_id {
    uint32_t shard;
    uint32_t range;
};

/* Shard numbers. Each container's record names the shards of its ranges. */
enum {
    SHARD_CATALOG = 0,
    SHARD_DEFAULT_NAMESPACE = 1,
    SHARD_FIRST_FOR_ITEMS = 2,
    SHARD_FIRST_FOR_EVENTS = 100,
    SHARD_CHECKPOINTS = 200,
    SHARD_KEYS = 201, /* Only in a cluster. */
    SHARD_AUDIT = 202,
    SHARD_NAMESPACE_DIRECTORY = 1000000,
    SHARD_FIRST_FOR_NAMESPACES = 1000001, /* The directory names the shard of each. */
};

enum shard_use {
    SHARD_FOR_CATALOG,
    SHARD_FOR_NAMESPACE,
    SHARD_FOR_ITEMS,
    SHARD_FOR_EVENTS,
    SHARD_FOR_CHECKPOINTS,
    SHARD_FOR_KEYS,
    SHARD_FOR_AUDIT,
    SHARD_FOR_DIRECTORY,
};

enum shard_use shard_use_of(uint32_t shard);

/* Such as "items", for people. */
const char *shard_use_name(enum shard_use use);

/* These values are stored. */
enum key_kind {
    /* In any range. */
    KEY_LOG_STATE = 'L',   /* data */
    KEY_LOG_ENTRY = 'e',   /* log: + last position */
    KEY_LOG_SEGMENT = 's', /* log: + last position */
    KEY_LOG_MARK = 'k',    /* log: + position */
    KEY_STINTS = 'Y',      /* data: see lineage.h */

    /* In range 0 of any shard. */
    KEY_PROBE = 'Z', /* data: when a health check last committed */

    /* In the range of a shard's journal. */
    KEY_FOLLOWER_NOTE = 'F', /* data */

    /* In the catalog. */
    KEY_ACCOUNT = 'A',       /* data */
    KEY_RESTORATION = 'O',   /* data: only in a store that a restore has begun to fill */
    KEY_RESOURCE = 'R',      /* data: + number; a database, container, user or permission */
    KEY_DROPPED_RANGE = 'X', /* data: + shard + range; a range that has yet to be cleared */

    /* In the shard for keys. */
    KEY_SHARED_KEYS = 'K', /* data */

    /* In the shard for the audit log. */
    KEY_AUDIT_BOUNDS = 'W', /* data: the numbers of the oldest entry and of the next */
    KEY_AUDIT_ENTRY = 'a',  /* data: + number */
    KEY_AUDIT_NUMBER = 'd', /* data: + an entry's id */

    /* In the directory of namespaces. */
    KEY_NAMESPACE_RECORD = 'n', /* data: + the namespace's shard */

    /* In the shard for checkpoints. */
    KEY_BLOB_VERSION = 'V',   /* data: the last that was given out */
    KEY_BLOB_CONTAINER = 'C', /* data: + name */
    KEY_BLOB_RECORD = 'B',    /* data: + container + "/" + name */
    KEY_BLOB_BODY = 'y',      /* bodies: + container + "/" + version */

    /* In a container's range. The first five replicate, and nothing may come between them. */
    KEY_PARKED = 'f',       /* data: + number; a record of the outbox that could not be delivered */
    KEY_OUTBOX = 'g',       /* data: see documents/outbox/records.h */
    KEY_CONFLICT = 'h',     /* data: + number */
    KEY_ITEM = 'i',         /* data: + place, which is the effective partition key and the id */
    KEY_INBOX = 'j',        /* data: see documents/outbox/inbox.h */
    KEY_SIBLINGS = 'v',     /* data: + the kind and the rest of any key above */
    KEY_UNTIDY = 'w',       /* data: + position; names a record that has siblings */
    KEY_TENURE = 'T',       /* data: + origin; the position at which it stopped writing the log */
    KEY_BACKLOG = 'G',      /* data: the tally of the outbox's records */
    KEY_UNIQUE_VALUE = 'u', /* data: + digest */
    KEY_INDEX_STATE = 'I',  /* data */
    KEY_TERM = 't',         /* index: + slot + term */

    /* In range 0 of a shard for events, and in a hub's partition, whose log is its events. */
    KEY_LAST_PARTITION = 'H', /* data */
    KEY_PARTITION = 'P',      /* data: + range */
    KEY_RECEIPTS = 'o',       /* data: + the source of an outbox's records */
    KEY_PRODUCER = 'p',       /* data: + producer id */

    /* In range 0 of a namespace's shard. It says which range has the keys below. */
    KEY_PAIRING = 'J', /* data */

    /* In a namespace. */
    KEY_NAMESPACE = 'N',    /* data */
    KEY_ENTITY = 'Q',       /* data: + entity number; a queue, topic or subscription */
    KEY_ENTITY_STATE = 'S', /* data: + entity number */
    KEY_RULE = 'r',         /* data: + entity number + name */
    KEY_CONTENT = 'm',      /* data: + entity number + one of the parts in broker/records.h */
    KEY_DROPPED_SUBSCRIPTION = 'D', /* data: + entity number; it has yet to let go of its bodies */
    KEY_SPENT_BODIES = 'x',         /* data: + the position of the commit that spent them */
    KEY_BODY = 'b',                 /* bodies: + number of a queue or topic + body number */
};

enum {
    KEY_FIRST_REPLICATED = KEY_PARKED,
    KEY_LAST_REPLICATED = KEY_INBOX
};

enum {
    KEY_RANGE_SIZE = 2 * sizeof(uint32_t),
    KEY_PREFIX_SIZE = KEY_RANGE_SIZE + 1,
    SHORT_KEY_CAPACITY = 40,
};

/* A prefix and a few numbers, built on the stack. */
struct short_key {
    size_t len;
    char bytes[SHORT_KEY_CAPACITY];
};

static inline void key_add(struct short_key *key, uint64_t value, size_t width)
{
    binary_store(key->bytes + key->len, value, width);
    key->len += width;
}

/* The bytes must fit. */
static inline struct short_key key_from(struct slice bytes)
{
    struct short_key key = {bytes.len};
    if (bytes.len > 0) {
        memcpy(key.bytes, bytes.ptr, bytes.len);
    }
    return key;
}

static inline struct short_key key_of_range(struct range_id id)
{
    struct short_key key = {0};
    key_add(&key, id.shard, sizeof id.shard);
    key_add(&key, id.range, sizeof id.range);
    return key;
}

static inline struct short_key key_of_kind(struct range_id id, enum key_kind kind)
{
    struct short_key key = key_of_range(id);
    key_add(&key, kind, 1);
    return key;
}

static inline struct short_key key_numbered(struct range_id id, enum key_kind kind, uint64_t number)
{
    struct short_key key = key_of_kind(id, kind);
    key_add(&key, number, sizeof number);
    return key;
}

static inline struct slice key_slice(const struct short_key *key)
{
    return slice_of(key->bytes, key->len);
}

/* The number that a key ends with. */
static inline uint64_t key_last_number(struct slice key)
{
    return binary_load(key.ptr + key.len - sizeof(uint64_t), sizeof(uint64_t));
}

/* The two parts one after the other, in the arena. */
struct slice key_join(struct arena *arena, struct slice prefix, struct slice suffix);

/* Every key that starts with the prefix. The span lives in the arena. */
struct key_span key_span_of(struct arena *arena, struct slice prefix);
