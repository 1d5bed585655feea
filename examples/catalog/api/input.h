/* input.h: checks what clients send. An error's message is fit to be shown to them. */
#pragma once

#include "common/documents.h"
#include "holdfast.h"

/* `name` is what an error calls it. */
enum hf_code input_integer(const char *name, const char *text, unsigned min, unsigned max,
                           unsigned *out, struct hf_error *error);
enum hf_code input_id(const char *name, const char *text, struct id *out, struct hf_error *error);

enum extent {
    WHOLE_DOCUMENT,
    SOME_FIELDS,
};

/* Gives a new document with the fields that a client may set, and no others. Release it
 * even if this fails. */
enum hf_code input_document(struct hf_bytes body, enum kind kind, enum extent extent,
                            json_object **out, struct hf_error *error);
