/* reply.h: an answer to a request. It owns its body, which is JSON. */
#pragma once

#include "common/documents.h"
#include "holdfast.h"

#include <microhttpd.h>

#define ITEMS_PATH "/api/1.0/catalogitem"

enum {
    HEADER_SIZE = 128
};

struct reply {
    unsigned status;
    char *body;
    const char *header_name; /* NULL if it has no header of its own. */
    char header[HEADER_SIZE];
};

/* Copies the JSON. */
struct reply reply_json(unsigned status, const char *json);

/* Takes the database's own properties out of the document, and copies the rest. */
struct reply reply_document(unsigned status, json_object *document);

struct reply reply_with_header(const char *name, const char *value, struct reply reply);

/* Adds a Location header. */
struct reply reply_at(struct reference reference, struct reply reply);

/* Tells the client what is wrong with its request, as {"error": …}. */
struct reply reply_refusal(unsigned status, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

struct reply reply_missing(struct reference reference);

/* For a failure of the database or the broker. Its details are logged, and not sent. */
struct reply reply_failure(const struct hf_error *error);
