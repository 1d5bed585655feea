/* moves.h: asks for shards to be moved between stores, and tells how that is going.
 * The home keeps the requests, and any node's keeper carries them out. Every call blocks, and any
 * thread may make it. */
#pragma once

#include "store/layout.h"

/* The moves of one request, which are numbered from `first` up to, and not including, `end`. */
struct move_numbers {
    uint64_t first;
    uint64_t end;
};

/* `plan` sets `moving_to` in the layout, which cannot change meanwhile. The shards that go from
 * one store to one other make one move. Refused while any earlier move is not over. */
enum rc moves_request(struct store *store,
                      enum rc (*plan)(void *context, struct layout *layout, struct err *err),
                      void *context, struct move_numbers *out, struct err *err);

struct move_report {
    uint64_t number;
    struct slice shards; /* As in "2,3". */
    uint32_t source;
    uint32_t target;
    /* "waiting", "copying", and then for good either "switched" or "undone". */
    struct slice stage;
    bool is_over;        /* Nothing is left to tidy up. */
    struct slice reason; /* Why it was undone, or what holds up its end; absent if nothing. */
    uint64_t rows_copied;
    uint64_t rows_expected; /* An estimate. */
};

/* In order, of those that the home still remembers. The slices last for the call. */
enum rc moves_each(struct store *store, struct move_numbers numbers,
                   void (*visit)(void *context, const struct move_report *move), void *context,
                   struct err *err);
