/* settings.h: what a client may say of a database or a container, checked and completed. */
#pragma once

#include "documents/partition.h"

struct settings {
    struct slice name;
    struct partition_scheme partitioning; /* Containers only. */
    /* The settings as a JSON object, defaults included. Parsing it gives the same settings. */
    struct slice text;
};

/* Everything lives in the arena. A setting that would have no effect is refused by name. */
enum rc settings_parse_database(struct slice text, struct arena *arena, struct settings *out,
                                struct err *err);
enum rc settings_parse_container(struct slice text, struct arena *arena, struct settings *out,
                                 struct err *err);

/* Refuses a change to what is fixed when a container is created. */
enum rc settings_check_change(const struct settings *before, const struct settings *after,
                              struct err *err);
