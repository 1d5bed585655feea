/* layouts.h: which elements describe each kind of entity. */
#pragma once

#include "broker/settings.h"

struct layout {
    const char *name; /* Such as "QueueDescription". */
    const char *feed_title;
    const char *const *elements;
    size_t count;

    /* The settings that an update keeps if it leaves them out. The others get their defaults. */
    const char *const *kept;
    size_t kept_count;
};

const struct layout *layout_of(enum entity_kind kind);
