/* parse.h: reads JSON as people write it, with comments and trailing commas. */
#pragma once

#include "settings/node.h"

/* The tree lives in the arena. `path` names the file in errors, and must outlive the tree. */
enum rc node_parse(const char *path, struct slice text, struct arena *arena,
                   const struct node **out, struct err *err);
