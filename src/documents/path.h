/* path.h: paths into an item, as a container's settings spell them. */
#pragma once

#include "query/query.h"

/* Such as /address/city or /"odd name". The steps live in the arena. */
enum rc path_parse_property(struct slice text, struct arena *arena, struct query_path *out,
                            struct err *err);

/* Such as /tags/[]/? for one value, or a path with a final star for all that is below it. */
enum rc path_parse_pattern(struct slice text, struct arena *arena, struct query_path *out,
                           bool *includes_below, struct err *err);

/* Takes a path without array steps. Never NULL. */
const struct json *path_follow(struct query_path path, const struct json *item);

/* True for the path of the item's own property of that name. */
bool path_is_property(struct query_path path, const char *name);

void path_write(struct buffer *out, struct query_path path);
