#include "members.h"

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

json_object *from_text(const char *text)
{
    return text ? json_object_new_string(text) : NULL;
}
