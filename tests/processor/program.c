#include "program.h"

#include <stdio.h>
#include <stdlib.h>

json_object *parse_options(int argc, char **argv)
{
    json_object *options = argc == 2 ? json_tokener_parse(argv[1]) : NULL;
    if (!options) {
        fprintf(stderr, "usage: %s OPTIONS-AS-JSON\n", argv[0]);
        exit(2);
    }
    return options;
}

uint32_t count_in(json_object *object, const char *name)
{
    return (uint32_t)number_in(object, name);
}

size_t length_of(json_object *array)
{
    return array ? json_object_array_length(array) : 0;
}

json_object *event_new(const char *name)
{
    json_object *event = json_object_new_object();
    event_add_text(event, "event", name);
    return event;
}

void event_add_text(json_object *event, const char *name, const char *text)
{
    json_object_object_add(event, name, from_text(text));
}

void event_add_number(json_object *event, const char *name, int64_t number)
{
    json_object_object_add(event, name, json_object_new_int64(number));
}

void report(json_object *event)
{
    printf("%s\n", json_object_to_json_string(event));
    fflush(stdout);
    json_object_put(event);
}

void report_outcome(const char *name, enum hf_code code, const struct hf_error *error)
{
    json_object *event = event_new(name);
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

struct hf_namespace *open_namespace(json_object *options)
{
    struct hf_transport transport = transport_in(options);
    struct hf_namespace *space;
    struct hf_error error;
    require(hf_namespace_open(text_in(options, "namespace"), &transport, &space, &error), &error);
    return space;
}

struct hf_account *open_account(json_object *options)
{
    struct hf_account_options wanted = {
        .endpoint = text_in(options, "endpoint"),
        .key = text_in(options, "key"),
        .stays_at_endpoint = true,
        .transport = transport_in(options),
    };
    struct hf_account *account;
    struct hf_error error;
    require(hf_account_open(&wanted, &account, &error), &error);
    return account;
}

struct hf_container *open_container(struct hf_account *account, json_object *options, size_t index)
{
    json_object *names = json_object_array_get_idx(member(options, "containers"), index);
    const char *database = text_in(names, "database");
    struct hf_container *container;
    struct hf_error error;
    require(hf_container_open(account, database, text_in(names, "id"), &container, &error), &error);
    return container;
}
