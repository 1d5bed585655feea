/* pages.h: prints a list that the operations API gives a page at a time. */
#pragma once

#include "cli/remote.h"

/* Each page starts after the last row of the one before, as its member `id_name` names that. */
enum rc pages_print(const struct remote *remote, struct container_call call, const char *id_name,
                    bool as_json, struct err *err);

/* Calls `take` with each page. */
enum rc pages_take(const struct remote *remote, struct container_call call, const char *id_name,
                   page_taker take, void *context, struct err *err);
