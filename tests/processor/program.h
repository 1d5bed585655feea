/* program.h: what these programs share. Each takes its options as one JSON argument, and reports
 * events as lines of JSON. Any thread may report. */
#pragma once

#include "members.h"

/* Ends the program unless there are any. The caller owns them. */
json_object *parse_options(int argc, char **argv);

/* These give 0 for a member that is missing. */
uint32_t count_in(json_object *object, const char *name);
size_t length_of(json_object *array);

json_object *event_new(const char *name);
void event_add_text(json_object *event, const char *name, const char *text);
void event_add_number(json_object *event, const char *name, int64_t number);

/* Prints the event and frees it. */
void report(json_object *event);

/* Reports an event with the code's name, and any error's message. */
void report_outcome(const char *name, enum hf_code code, const struct hf_error *error);

/* Ends the program unless the code is HF_OK. */
void require(enum hf_code code, const struct hf_error *error);

/* These end the program if they fail. */
struct hf_namespace *open_namespace(json_object *options);
struct hf_account *open_account(json_object *options);
struct hf_container *open_container(struct hf_account *account, json_object *options, size_t index);
