/* puppet.h: a program that makes one call of the library for each line of JSON that it reads, and
 * prints a line with the outcome. Handles travel as their addresses. */
#pragma once

#include "members.h"

struct order {
    json_object *given;
    json_object *result;
    struct hf_error error;
};

struct action {
    const char *name; /* NULL after the last. */
    enum hf_code (*run)(struct order *order);
};

extern const struct action document_actions[];
extern const struct action messaging_actions[];

void *handle_in(json_object *object, const char *name); /* NULL if it is missing. */
void *as_handle(json_object *number);
json_object *from_handle(const void *handle);
