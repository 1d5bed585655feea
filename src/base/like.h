/* like.h: LIKE patterns, with % and _, an optional escape character, and optional sets. */
#pragma once

#include "base/arena.h"

enum {
    LIKE_NO_ESCAPE = -1
};

struct like_pattern {
    struct slice text;
    int32_t escape;
    bool has_sets; /* Brackets mean a set, such as [a-f] or [^a], and not themselves. */
};

/* False unless the text is one character. */
bool like_set_escape(struct like_pattern *pattern, struct slice text);

/* Is told of the work as it is done, in characters compared. False gives the match up. */
typedef bool like_meter(void *context, size_t steps);

bool like_matches(struct like_pattern pattern, struct slice text, like_meter *meter, void *context);

enum like_tail {
    LIKE_NOTHING_MORE,
    LIKE_ANYTHING,
    LIKE_SOME_PATTERN,
};

/* Sets *prefix to what every match starts with, and says what the pattern asks of the rest. */
enum like_tail like_prefix(struct like_pattern pattern, struct arena *arena, struct slice *prefix);
