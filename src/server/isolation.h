/* isolation.h: refuses settings that would let a client into a namespace that it did not mean, or
 * let anyone in at all. */
#pragma once

#include "settings/declarations.h"

struct isolation {
    const struct declarations *declarations;
    struct slice own_host; /* For connection strings of namespaces without a host name. */
    struct slice root_key; /* Of the default namespace. */
    bool allows_public_keys;
};

enum rc isolation_check(const struct isolation *isolation, struct err *err);
