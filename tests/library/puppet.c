#include "puppet.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

json_object *member(json_object *object, const char *name)
{
    return json_object_object_get(object, name);
}

const char *text_in(json_object *object, const char *name)
{
    return json_object_get_string(member(object, name));
}

int64_t number_in(json_object *object, const char *name)
{
    return json_object_get_int64(member(object, name));
}

void *as_handle(json_object *number)
{
    int64_t address = json_object_get_int64(number);
    void *handle = NULL;
    memcpy(&handle, &address, sizeof handle);
    return handle;
}

void *handle_in(json_object *object, const char *name)
{
    return as_handle(member(object, name));
}

json_object *from_handle(const void *handle)
{
    return json_object_new_int64((int64_t)(uintptr_t)handle);
}

json_object *from_text(const char *text)
{
    return text ? json_object_new_string(text) : NULL;
}

struct hf_value value_in(json_object *object, const char *name)
{
    json_object *value = NULL;
    if (!json_object_object_get_ex(object, name, &value)) {
        return (struct hf_value){HF_ABSENT};
    }
    switch (json_object_get_type(value)) {
    case json_type_null:
        return hf_null();
    case json_type_boolean:
        return hf_boolean(json_object_get_boolean(value));
    case json_type_int:
        return hf_integer(json_object_get_int64(value));
    case json_type_double:
        return hf_number(json_object_get_double(value));
    case json_type_string:
        return hf_string(json_object_get_string(value));
    default:
        return hf_json(json_object_get_string(value));
    }
}

size_t pairs_in(json_object *object, const char *name, struct hf_pair out[MAX_LIST])
{
    json_object *pairs = member(object, name);
    size_t count = 0;
    struct lh_entry *entry = pairs ? lh_table_head(json_object_get_object(pairs)) : NULL;
    for (; entry && count < MAX_LIST; entry = lh_entry_next(entry)) {
        out[count++] = (struct hf_pair){lh_entry_k(entry), value_in(pairs, lh_entry_k(entry))};
    }
    return count;
}

struct hf_transport transport_in(json_object *object)
{
    return (struct hf_transport){text_in(object, "caFile"),
                                 (uint32_t)number_in(object, "patienceMs"),
                                 (uint32_t)number_in(object, "timeoutMs")};
}

static const struct action *find(const struct action *action, const char *name)
{
    while (action->name && strcmp(action->name, name) != 0) {
        action++;
    }
    return action->name ? action : NULL;
}

static void obey(const char *line)
{
    struct order order = {json_tokener_parse(line)};
    const char *name = text_in(order.given, "call");
    const struct action *action = find(document_actions, name);
    action = action ? action : find(messaging_actions, name);
    enum hf_code code = action ? action->run(&order)
                               : hf_fail(&order.error, HF_FAILED, "there is no call %s", name);
    json_object *outcome = json_object_new_object();
    json_object_object_add(outcome, "code", from_text(hf_code_name(code)));
    json_object_object_add(outcome, "message", from_text(order.error.message));
    json_object_object_add(outcome, "result", order.result);
    puts(json_object_to_json_string(outcome));
    fflush(stdout);
    json_object_put(outcome);
    json_object_put(order.given);
}

int main(void)
{
    char *line = NULL;
    for (size_t size = 0; getline(&line, &size, stdin) > 0;) {
        obey(line);
    }
    free(line);
    return 0;
}
