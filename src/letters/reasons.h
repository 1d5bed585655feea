/* reasons.h: counts dead letters by their reason. It blocks. */
#pragma once

#include "letters/selection.h"

enum {
    MAX_REASONS = 1000 /* Some consumers put an id into each. */
};

struct reason_count {
    struct slice reason;
    uint64_t count;
};

/* The commonest first. It lives in the arena. */
struct reason_tally {
    struct reason_count *items;
    size_t count;
    uint64_t others; /* Letters whose reasons came after MAX_REASONS different ones. */
};

enum rc reasons_count(struct selector *selector, struct arena *arena, struct reason_tally *out,
                      struct err *err);
