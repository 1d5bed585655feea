/* terms.h: the keys under which an item appears in its range's index.
 *
 *     prefix | index (8 bytes) | sort key, cut to TERM_MAX_VALUE_SIZE | item number (8)
 *
 * An index is a path, a composite index, or one of the system's own. An item's number is the last
 * part of its _rid, so equal values are in the order in which their items were created. */
#pragma once

#include "documents/settings.h"
#include "documents/version.h"
#include "shard/keys.h"
#include "store/store.h"

enum {
    TERM_PREFIX_SIZE = KEY_PREFIX_SIZE + 1, /* The range's, and the slot. */
    TERM_INDEX_SIZE = 8,
    TERM_NUMBER_SIZE = STORE_INDEX_SUFFIX_SIZE,
    TERM_MAX_VALUE_SIZE = 128, /* A value of just this size may have been cut. */
    MAX_USUAL_PATHS = 64,
};

enum system_index {
    INDEX_OF_ITEMS = 1,    /* No value. */
    INDEX_OF_CHANGES,      /* The position of the item's last write. */
    INDEX_OF_WRITE_TIMES,  /* Its second, for items that the container's time to live governs. */
    INDEX_OF_EXPIRY_TIMES, /* The second at which an item with its own time to live expires. */
};

uint64_t index_of_path(struct query_path path);
uint64_t index_of_composite(const struct composite_index *composite);

/* The paths at which a range's first item had values. An item with no string, number, boolean or
 * null at one of them gets a term that says so. Such a path's index therefore holds every item,
 * and ORDER BY need not search for those that lack it. */
struct usual_paths {
    bool chosen;
    size_t count;
    uint64_t indexes[MAX_USUAL_PATHS];
};

bool usual_paths_hold(const struct usual_paths *usual, uint64_t index);

/* One version of an item. */
struct indexed_item {
    const struct version *version;
    const struct json *body;
    uint64_t number;
};

struct term {
    struct slice key; /* Without the prefix. */
    bool billable;    /* It is of a value that the item has. */
};

/* A zeroed list is empty. Its terms last until it is next filled. */
struct term_list {
    struct term *terms;
    size_t count;
    struct buffer array;
    struct buffer bytes;
};

/* Fills the list, in no order and perhaps with repeats. Chooses the usual paths if need be. */
void terms_of_item(struct term_list *list, const struct index_policy *policy, bool lists_expiry,
                   struct usual_paths *usual, const struct indexed_item *item);

/* Sorts it and drops the repeats. */
void term_list_sort(struct term_list *list);
void term_list_free(struct term_list *list);
