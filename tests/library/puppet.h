/* puppet.h: a program that makes one call of the library for each line of JSON that it reads, and
 * prints a line with the outcome. Handles travel as their addresses. */
#pragma once

#include <holdfast.h>
#include <json.h>

enum {
    MAX_LIST = 200
};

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

/* Members that are missing give NULL, 0, false or HF_ABSENT. */
json_object *member(json_object *object, const char *name);
const char *text_in(json_object *object, const char *name);
int64_t number_in(json_object *object, const char *name);
void *handle_in(json_object *object, const char *name);
struct hf_value value_in(json_object *object, const char *name);
struct hf_transport transport_in(json_object *object);

/* Returns how many it has set. */
size_t pairs_in(json_object *object, const char *name, struct hf_pair out[MAX_LIST]);

void *as_handle(json_object *number);
json_object *from_handle(const void *handle);
json_object *from_text(const char *text); /* Takes NULL. */
