/* call.h: a request that has found its route, and the functions that answer one.
 * Many threads call them at once. */
#pragma once

#include "api/health.h"
#include "api/http.h"
#include "common/stamp.h"

struct api {
    const struct stamp *stamp;
    struct hf_sender *writes;
    struct health *health;
    const char *key;
};

struct call {
    const struct api *api;
    const struct request *request;
    struct reference target; /* An id that the path does not have is NULL. */
    json_object *document;   /* From the body, and checked. The function may change it. */
};

/* reads.c */
struct reply get_document(const struct call *call);
struct reply list_items(const struct call *call);
struct reply list_comments(const struct call *call);
struct reply sum_up_ratings(const struct call *call);

/* writes.c: an item is stored before the answer, and the rest is left to the worker. */
struct reply store_item(const struct call *call);
struct reply update_item(const struct call *call);
struct reply accept_feedback(const struct call *call);
struct reply accept_delete(const struct call *call);
