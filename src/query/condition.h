/* condition.h: joins conditions with ALL or ANY, keeping the result flat and tight. */
#pragma once

#include "query/query.h"

#define ALWAYS ((struct condition){.kind = CONDITION_ALL})
#define NEVER_TRUE ((struct condition){.kind = CONDITION_ANY})

/* Zero it and set `kind`. */
struct junction {
    enum condition_kind kind;
    bool decided; /* ALL has met a false part, or ANY a true one. */
    struct buffer parts;
};

void junction_add(struct junction *junction, struct condition part);

/* Frees the junction. The result is true of just the same items. */
struct condition junction_finish(struct junction *junction, struct arena *arena);
