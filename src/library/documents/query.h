/* query.h: a query's rows as trees, a page at a time, for the library's own use and the commands.
 */
#pragma once

#include "library/error.h"
#include "json/json.h"

/* Gives an array that may be empty, and lasts until the next call; or NULL after the last. */
enum hf_code query_next_page(struct hf_query *query, const struct json **rows,
                             struct hf_error *error);
