/* patch.h: partial updates of an item: add, set, replace, remove, incr and move.
 * Knows JSON only. The caller checks the condition, and the result's partition key and size. */
#pragma once

#include "json/json.h"

enum {
    PATCH_MAX_OPERATIONS = 10
};

struct patch;

/* Takes the array of operations. The patch lives in the arena and borrows the JSON. */
enum rc patch_parse(const struct json *operations, struct arena *arena, struct patch **out,
                    struct err *err);

/* Changes the tree, which a failure leaves partly changed. The result borrows text from the patch,
 * and the patch can be applied again. */
enum rc patch_apply(const struct patch *patch, struct json *item, struct arena *arena,
                    struct err *err);
