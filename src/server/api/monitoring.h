/* monitoring.h: what the areas that ask the monitor have in common. Private to this folder. */
#pragma once

#include "server/api/areas.h"

/* Reads a parameter that is a number of seconds. Leaves *ms as it is if that is not given. */
enum rc monitoring_read_seconds(struct api_request request, const char *name, uint64_t *ms,
                                struct err *err);
