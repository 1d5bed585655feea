/* item.h: an item's address, its body as it is stored, and its JSON as clients see it. */
#pragma once

#include "documents/resource.h"

enum {
    ITEM_MAX_SIZE = 2 * 1024 * 1024,
    ITEM_MAX_ID_SIZE = 1023
};

struct item_address {
    struct range *range;
    struct slice key;
};

/* Keys live in the arena. */
struct slice item_key(const struct range *range, struct slice place, struct arena *arena);
enum rc item_locate(const struct resource *container, const struct partition *partition,
                    struct slice id, struct arena *arena, struct item_address *out,
                    struct err *err);

static inline struct slice item_place(struct item_address address)
{
    return slice_after(address.key, KEY_PREFIX_SIZE);
}

/* A range replicates its items, and hidden records such as conflicts, which have addresses too.
 * The name of either is its key's kind and its place. */
static inline struct slice record_name(struct item_address address)
{
    return slice_after(address.key, KEY_RANGE_SIZE);
}

static inline bool names_item(struct slice name)
{
    return name.len > 0 && name.ptr[0] == KEY_ITEM;
}

struct item_address record_address(struct range *range, struct slice name, struct arena *arena);

/* The last part of its _rid. */
static inline uint64_t item_number(const struct range *range, const struct version *version)
{
    return rid_child_of_item(version->created, range->ordinal);
}

/* Such a property is made when an item is read, and dropped when one is written. */
bool item_is_system_property(struct slice name);

/* An item that a client wants to write. */
struct item_draft {
    struct slice id;
    struct partition partition;
    int32_t ttl;
    struct slice body; /* As it will be stored. */
    struct json tree;  /* The same. */
    struct item_effects effects;
};

/* Checks a client's item. The draft lives in the arena. */
enum rc item_draft_make(const struct resource *container, const struct json *item,
                        struct arena *arena, struct item_draft *out, struct err *err);

/* The version in a stored record, which it points into. */
enum rc item_decode(struct slice record, struct version *out, struct err *err);

/* Its body as a tree in the arena. */
enum rc item_parse(const struct version *version, struct arena *arena, struct json *out,
                   struct err *err);

/* Appends the item with its system properties. */
void item_write_json(struct buffer *out, const struct resource *container,
                     const struct range *range, const struct version *version);
