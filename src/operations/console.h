/* console.h: serves the console's files, which hold no data, and signs browsers in. It runs on an
 * event loop and needs no store, so that it works while the rest does not. */
#pragma once

#include "operations/service.h"

struct console_file {
    const char *path;
    const char *content_type;
    struct slice bytes;
};

/* Written by console/build.js. Ends with a zeroed entry. */
extern const struct console_file console_files[];

/* NULL if there is none. */
const struct console_file *console_find_file(struct slice path);

/* Answers the request if it is one of the console's own, and says whether it was. */
bool console_answer(const struct operations_service *service, struct http_exchange *exchange);
