/* record.h: what is kept about a container or a blob, the rules for their names, and their keys. */
#pragma once

#include "base/error.h"
#include "shard/keys.h"

enum {
    BLOB_MAX_NAME_SIZE = 1024,
    BLOB_MAX_BODY_SIZE = 1024 * 1024,
};

/* A container's has no body and no properties. Its slices borrow. */
struct blob_record {
    uint64_t version; /* Higher with each write to the account, and never used again. */
    uint64_t created_ms;
    uint64_t modified_ms;
    uint64_t size;
    uint64_t body_version;   /* Of the write that brought the body. */
    struct slice properties; /* Pairs that describe the body, and are replaced with it. */
    struct slice metadata;   /* The user's pairs. */
};

void blob_record_put(struct buffer *out, const struct blob_record *record);

/* The record points into `stored`. */
enum rc blob_record_decode(struct slice stored, struct blob_record *out, struct err *err);

struct pair {
    struct slice name;
    struct slice value;
};

void pair_put(struct buffer *pairs, struct pair pair);

/* Removes the first pair. False if there is none. */
bool pair_take(struct slice *pairs, struct pair *out);

/* Ignores the name's case. Absent if there is none. */
struct slice pair_find(struct slice pairs, struct slice name);

enum rc blob_check_container_name(struct slice name, struct err *err);

/* Also for a part of a name, such as a prefix. */
enum rc blob_check_name(struct slice name, struct err *err);

/* These live in the arena. With an empty last argument, each is the prefix of all such keys. */
struct slice blob_container_key(struct arena *arena, struct slice container);
struct slice blob_record_key(struct arena *arena, struct slice container, struct slice name);
struct slice blob_body_key(struct arena *arena, struct slice container, struct slice version);

/* Points into a record's key. */
struct slice blob_name_in_key(struct slice key);

#define CHECKPOINTS_RANGE ((struct range_id){.shard = SHARD_CHECKPOINTS})
