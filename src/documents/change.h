/* change.h: one position in a range's log. It may hold a write for other regions, a change in what
 * this region's readers see, or both: a write from elsewhere can lose, and expiry is no write. */
#pragma once

#include "base/error.h"
#include "documents/version.h"

struct item_change {
    struct slice name;      /* Of the record. */
    struct version written; /* Its origin is 0 if there is none. */
    /* A vector of writes that came by a copy, which followers must have before they go on. */
    struct slice needs;

    bool alters_item; /* The rest counts only then. */
    bool expired;
    struct version version; /* Its body is empty if the item is now absent. */
    struct slice replaced;  /* The record that was there; empty if none was. */
};

static inline struct slice change_place(const struct item_change *change)
{
    return slice_after(change->name, 1);
}

/* Appends all but `replaced`, which follows it in the log. */
void item_change_put(struct buffer *out, const struct item_change *change);

/* The change points into the bytes. */
enum rc item_change_decode(struct slice bytes, struct item_change *out, struct err *err);
