/* conflicts.h: versions that have lost to concurrent ones. Each is kept as a hidden record of its
 * range, which replicates like an item. Any thread may call, and those that can fail block. */
#pragma once

#include "documents/documents.h"
#include "documents/item.h"

/* Under the custom policy, they are kept until they are dismissed. */
#define CONFLICT_RETENTION_MS (30 * DAY_MS)

/* These values are stored. */
enum conflict_cause {
    LOST_TO_WRITE,
    LOST_TO_DELETE,
    LOST_UNIQUE_KEY,
    CONFLICT_CAUSES
};

struct conflict {
    const struct range *range;
    uint64_t number;       /* The last part of its resource id. They rise with the losers' times. */
    struct version record; /* Its own name, and when it was found. */
    enum conflict_cause cause;
    struct slice place; /* The item's. */
    struct version loser;
};

/* The conflict lasts for the call. Returns false to stop. */
typedef bool (*conflict_visitor)(void *context, const struct conflict *conflict);

/* Visits a container's conflicts, range by range and each range's in the order of their numbers.
 * `from` is 0, or a conflict's number to go on at. */
enum rc conflicts_list_all(const struct resource *container, uint64_t from, conflict_visitor visit,
                           void *context, struct err *err);

/* The conflict lives in the arena. */
enum rc conflict_read(const struct resource *container, uint64_t number, struct arena *arena,
                      struct conflict *out, struct err *err);

enum rc conflict_dismiss(const struct resource *container, uint64_t number, struct err *err);

/* Writes the loser over whatever the item is now, and dismisses the conflict. */
enum rc conflict_restore(const struct resource *container, uint64_t number, struct err *err);

/* For the writer: where a loser is kept, in the arena, and the body that it is kept with. */
struct item_address conflict_address(struct range *range, struct version_name loser,
                                     struct arena *arena);
void conflict_put_body(struct buffer *out, enum conflict_cause cause, struct slice place,
                       const struct version *loser);

/* The conflict points into the record. */
enum rc conflict_decode(const struct range *range, const struct version *record,
                        struct conflict *out, struct err *err);
