/* value.h: the caller's values and JSON text, checked and turned into trees. */
#pragma once

#include "library/error.h"
#include "json/json.h"

/* The tree lives in the arena. HF_ABSENT is undefined. */
enum hf_code value_to_json(struct hf_value value, struct arena *arena, struct json *out,
                           struct hf_error *error);

/* `what` names the text in an error, such as "the item". JSON_UNDEFINED allows any type. */
enum hf_code parse_given_json(const char *text, const char *what, enum json_type type,
                              struct arena *arena, struct json *out, struct hf_error *error);

/* Fails unless it can be a message's property. */
enum hf_code property_check(const struct hf_pair *property, struct hf_error *error);

/* Accepts NULL. */
enum hf_code text_check(const char *text, const char *what, struct hf_error *error);

/* The text lives in the arena, and a NUL follows it. */
struct slice json_to_text(const struct json *value, struct arena *arena);
