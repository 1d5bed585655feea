/* change.h: one write to an item, as its range's log holds it. */
#pragma once

#include "base/error.h"
#include "documents/version.h"

struct item_change {
    bool expired; /* The item's time ran out. Other regions find that out for themselves. */
    struct slice place;
    struct version version; /* Its body is empty for a deletion. */
    struct slice replaced;  /* The record that was there; empty if none was. */
};

/* Appends all but `replaced`, which follows it in the log. */
void item_change_put(struct buffer *out, const struct item_change *change);

/* The change points into the bytes. */
enum rc item_change_decode(struct slice bytes, struct item_change *out, struct err *err);
