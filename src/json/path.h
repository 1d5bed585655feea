/* path.h: paths into an item, such as /address/city or /"odd name". */
#pragma once

#include "json/json.h"

/* The steps live in the arena. Empty text has none, and the step [] is absent. */
bool json_path_parse(struct slice text, struct arena *arena, const struct slice **out,
                     size_t *count);

/* Takes steps that are all names. Never NULL. */
const struct json *json_follow(const struct json *item, const struct slice *steps, size_t count);
