#include "program.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    COMMAND_SIZE = 4096
};

struct json_object *parse_options(int argc, char **argv)
{
    struct json_object *options = argc == 2 ? json_tokener_parse(argv[1]) : NULL;
    if (!options) {
        fprintf(stderr, "usage: %s OPTIONS-AS-JSON\n", argv[0]);
        exit(2);
    }
    return options;
}

struct json_object *member(struct json_object *object, const char *name)
{
    return json_object_object_get(object, name);
}

const char *text_member(struct json_object *object, const char *name)
{
    return json_object_get_string(member(object, name));
}

const char *json_member(struct json_object *object, const char *name)
{
    struct json_object *value = member(object, name);
    return value ? json_object_to_json_string_ext(value, JSON_C_TO_STRING_PLAIN) : NULL;
}

uint32_t number_member(struct json_object *object, const char *name)
{
    return (uint32_t)json_object_get_int(member(object, name));
}

bool flag_member(struct json_object *object, const char *name)
{
    return json_object_get_boolean(member(object, name));
}

struct hf_value value_of(struct json_object *json)
{
    switch (json_object_get_type(json)) {
    case json_type_null:
        return hf_null();
    case json_type_boolean:
        return hf_boolean(json_object_get_boolean(json));
    case json_type_int:
        return hf_integer(json_object_get_int64(json));
    case json_type_double:
        return hf_number(json_object_get_double(json));
    case json_type_string:
        return hf_string(json_object_get_string(json));
    default:
        return hf_json(json_object_to_json_string(json));
    }
}

size_t length_of(struct json_object *array)
{
    return array ? json_object_array_length(array) : 0;
}

struct json_object *event_new(const char *name)
{
    struct json_object *event = json_object_new_object();
    event_add_text(event, "event", name);
    return event;
}

void event_add_text(struct json_object *event, const char *name, const char *text)
{
    json_object_object_add(event, name, text ? json_object_new_string(text) : NULL);
}

void event_add_number(struct json_object *event, const char *name, int64_t number)
{
    json_object_object_add(event, name, json_object_new_int64(number));
}

void report(struct json_object *event)
{
    printf("%s\n", json_object_to_json_string(event));
    fflush(stdout);
    json_object_put(event);
}

void report_outcome(const char *name, enum hf_code code, const struct hf_error *error)
{
    struct json_object *event = event_new(name);
    event_add_text(event, "code", hf_code_name(code));
    event_add_text(event, "message", code == HF_OK ? NULL : error->message);
    report(event);
}

void require(enum hf_code code, const struct hf_error *error)
{
    if (code != HF_OK) {
        fprintf(stderr, "%s: %s\n", hf_code_name(code), error->message);
        /* What is still open is no leak of the library's. */
        _Exit(1);
    }
}

const char *next_command(void)
{
    static char line[COMMAND_SIZE];
    if (!fgets(line, sizeof line, stdin)) {
        return NULL;
    }
    line[strcspn(line, "\n")] = '\0';
    return line;
}

static struct hf_transport transport_of(struct json_object *options)
{
    return (struct hf_transport){.patience_ms = number_member(options, "patienceMs")};
}

struct hf_namespace *open_namespace(struct json_object *options, const char *name)
{
    struct hf_transport transport = transport_of(options);
    struct hf_namespace *space;
    struct hf_error error;
    require(hf_namespace_open(text_member(options, name), &transport, &space, &error), &error);
    return space;
}

struct hf_account *open_account(struct json_object *options)
{
    struct hf_account_options wanted = {
        .endpoint = text_member(options, "endpoint"),
        .key = text_member(options, "key"),
        .stays_at_endpoint = true,
        .transport = transport_of(options),
    };
    struct hf_account *account;
    struct hf_error error;
    require(hf_account_open(&wanted, &account, &error), &error);
    return account;
}

struct hf_container *open_container(struct hf_account *account, struct json_object *options,
                                    size_t index)
{
    struct json_object *names = json_object_array_get_idx(member(options, "containers"), index);
    const char *database = text_member(names, "database");
    struct hf_container *container;
    struct hf_error error;
    require(hf_container_open(account, database, text_member(names, "id"), &container, &error),
            &error);
    return container;
}
