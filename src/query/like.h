/* like.h: LIKE patterns, with % _ [a-f] [^a] and an optional escape character. */
#pragma once

#include "query/run.h"

struct like_pattern {
    struct slice text;
    int32_t escape; /* Negative if there is none. */
};

/* `escape` is NULL without ESCAPE. False unless the pattern is a string and the escape a string of
 * one character. */
bool like_pattern_of(const struct json *pattern, const struct json *escape,
                     struct like_pattern *out);

bool like_matches(struct run *run, struct like_pattern pattern, struct slice text);

enum like_tail {
    LIKE_NOTHING_MORE,
    LIKE_ANYTHING,
    LIKE_SOME_PATTERN,
};

/* Sets *prefix to what every match starts with, and says what the pattern asks of the rest. */
enum like_tail like_prefix(struct like_pattern pattern, struct arena *arena, struct slice *prefix);
