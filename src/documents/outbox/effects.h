/* effects.h: the $inbox and $outbox of an item that is written to a container with an outbox.
 * They leave the item, and are committed with it as hidden records. Any thread may call. */
#pragma once

#include "json/json.h"

enum {
    MAX_OUTBOX_RECORDS = 100, /* Of one item. */
    MAX_OUTBOX_TARGETS = 32,
    MAX_INBOX_ID_SIZE = 1024,
    MAX_OUTBOX_ID_CHARACTERS = 128 /* As for a message's id, session and partition key. */
};

struct outbox_settings {
    struct slice space;   /* The namespace's name; empty for the default one. */
    struct slice targets; /* Entities' names with commas between them. Empty while it is off. */
    bool was_enabled;     /* Ever. If so, the container may have hidden records. */
    bool is_paused;       /* Records are taken, and wait. */
};

/* Zeroed, there are none. */
struct item_effects {
    struct slice inbox; /* Absent if there is none. */
    const struct json *records;
    size_t count;
};

static inline bool outbox_is_enabled(const struct outbox_settings *settings)
{
    return settings->targets.len > 0;
}

/* For a write that must not leave the two properties in its items. */
enum rc outbox_check_enabled(const struct outbox_settings *settings, struct err *err);

static inline bool is_effect_property(struct slice name)
{
    return slice_is(name, "$inbox") || slice_is(name, "$outbox");
}

static inline size_t effects_count(const struct item_effects *effects)
{
    return effects->count + (effects->inbox.ptr ? 1 : 0);
}

/* Checks all that can be known without the broker. The effects point into the item. */
enum rc effects_read(const struct outbox_settings *settings, const struct json *item,
                     struct item_effects *out, struct err *err);
