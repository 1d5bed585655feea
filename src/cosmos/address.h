/* address.h: what a request's path names. Paths alternate kinds and names:
 * /dbs/shop/colls/orders is a container, and /dbs/shop/colls/orders/docs is a feed of its items. */
#pragma once

#include "base/arena.h"
#include "base/error.h"

enum {
    ADDRESS_MAX_SEGMENTS = 8
};

/* The places of names among the segments. */
enum {
    SEGMENT_DATABASE = 1,
    SEGMENT_CONTAINER = 3,
    SEGMENT_CHILD = 5
};

struct address {
    size_t count;
    struct slice segments[ADDRESS_MAX_SEGMENTS]; /* Decoded. */
    bool by_rid;                                 /* Its names are resource ids. */
};

enum rc address_parse(struct slice path, struct arena *arena, struct address *out, struct err *err);

/* A pattern is the path with "*" for each name. One that ends in "..." also matches anything
 * below it. */
bool address_matches(const struct address *address, const char *pattern);
