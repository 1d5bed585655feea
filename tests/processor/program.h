/* program.h: what these programs share. Each takes its options as one JSON argument and its
 * commands as lines of input, and reports events as lines of JSON. Any thread may report. */
#ifndef TESTS_PROCESSOR_PROGRAM_H
#define TESTS_PROCESSOR_PROGRAM_H

#include <holdfast.h>
#include <json.h>

/* Ends the program unless there are any. The caller owns them. */
struct json_object *parse_options(int argc, char **argv);

/* These give NULL, 0 or false for a member that is missing. What they give is the object's. */
struct json_object *member(struct json_object *object, const char *name);
const char *text_member(struct json_object *object, const char *name);
const char *json_member(struct json_object *object, const char *name);
uint32_t number_member(struct json_object *object, const char *name);
bool flag_member(struct json_object *object, const char *name);

/* Borrows any text. */
struct hf_value value_of(struct json_object *json);

/* 0 for a member that is missing. */
size_t length_of(struct json_object *array);

struct json_object *event_new(const char *name);
void event_add_text(struct json_object *event, const char *name, const char *text);
void event_add_number(struct json_object *event, const char *name, int64_t number);

/* Prints the event and frees it. */
void report(struct json_object *event);

/* Reports an event with the code's name, and any error's message. */
void report_outcome(const char *name, enum hf_code code, const struct hf_error *error);

/* Ends the program unless the code is HF_OK. */
void require(enum hf_code code, const struct hf_error *error);

/* Gives a line without its end, which lasts until the next call; or NULL after the last. */
const char *next_command(void);

/* These end the program if they fail. */
struct hf_namespace *open_namespace(struct json_object *options, const char *name);
struct hf_account *open_account(struct json_object *options);
struct hf_container *open_container(struct hf_account *account, struct json_object *options,
                                    size_t index);

#endif
