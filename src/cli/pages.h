/* pages.h: lists that come a page at a time, from a query or from the operations API. */
#pragma once

#include "cli/remote.h"

/* Takes one page: an array that may be empty, and that lasts until the call returns. */
typedef enum rc (*page_taker)(void *context, const struct json *rows, struct err *err);

/* Calls `take` with each of its pages. */
typedef enum rc (*page_source)(void *source, page_taker take, void *context, struct err *err);

/* Prints them to standard output as they come, as one JSON array or else as a table. */
enum rc pages_print_from(page_source produce, void *source, bool as_json, struct err *err);

/* It waits out throttling for as long as that lasts. */
enum rc pages_of_query(struct hf_container *container, const struct hf_query_options *options,
                       page_taker take, void *context, struct err *err);

/* Each page starts after the last row of the one before, as its member `id_name` names that. */
enum rc pages_print(const struct remote *remote, struct container_call call, const char *id_name,
                    bool as_json, struct err *err);

/* Calls `take` with each page. */
enum rc pages_take(const struct remote *remote, struct container_call call, const char *id_name,
                   page_taker take, void *context, struct err *err);
