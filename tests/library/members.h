/* members.h: between the JSON that tests give and what the library takes. What is given out
 * borrows from the object. */
#pragma once

#include <holdfast.h>
#include <json.h>

enum {
    MAX_LIST = 200
};

/* Members that are missing give NULL, 0 or HF_ABSENT. */
json_object *member(json_object *object, const char *name);
const char *text_in(json_object *object, const char *name);
int64_t number_in(json_object *object, const char *name);
struct hf_value value_in(json_object *object, const char *name);
struct hf_transport transport_in(json_object *object);

/* Returns how many it has set. */
size_t pairs_in(json_object *object, const char *name, struct hf_pair out[MAX_LIST]);

json_object *from_text(const char *text); /* Takes NULL. */
