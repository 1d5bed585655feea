/* identity.h: the resource ids and ETags by which clients know things. */
#pragma once

#include "documents/version.h"

/* Each level's value is its size in bytes. */
enum rid_level {
    RID_OFFER = 3,
    RID_DATABASE = 4,
    RID_CONTAINER = 8,
    RID_CHILD = 16
};

struct rid {
    uint32_t database;
    uint32_t container; /* Or a user. */
    uint64_t child;     /* An item, a range or a permission. */
    bool is_user;
};

uint64_t rid_child_of_item(struct version_name created, uint32_t range_ordinal);
uint64_t rid_child_of_conflict(struct version_name loser, uint32_t range_ordinal);
uint64_t rid_child_of_range(uint32_t range_ordinal);

void rid_write(struct buffer *out, struct rid rid, enum rid_level level);
bool rid_parse(struct slice text, enum rid_level level, struct rid *out);

/* A range's ordinal is part of its items' and conflicts' resource ids, as their last bits. */
enum {
    ORDINAL_BITS = 8,
    MAX_RANGES_PER_CONTAINER = 1 << ORDINAL_BITS
};

/* Appends the ETag of a write to a range, without its quotes. */
void etag_write(struct buffer *out, struct version_name name, uint32_t range);

/* Takes a condition as a client sent it: "*", or an ETag with or without quotes. */
bool etag_matches(struct slice condition, struct version_name name, uint32_t range);

/* What a client may demand of the current version before a write. Each may be absent. */
struct precondition {
    struct slice if_match;
    struct slice if_none_match;
};

bool precondition_holds(struct precondition precondition, struct version_name name, uint32_t range);
