#include "filter/definition.h"

void rule_definition_put(struct buffer *out, const struct rule_definition *definition)
{
    put_sized(out, definition->name);
    put_varint(out, definition->created_ms);
    put_varint(out, definition->kind);
    put_optional(out, definition->expression);
    for (size_t i = 0; i < CORRELATION_FIELDS; i++) {
        put_optional(out, definition->fields[i]);
    }
    put_optional(out, definition->values);
    put_optional(out, definition->action);
    put_optional(out, definition->action_parameters);
}

void rule_definition_take(struct reader *reader, struct rule_definition *out)
{
    out->name = take_sized(reader);
    out->created_ms = take_varint(reader);
    out->kind = (enum filter_kind)take_below(reader, FILTER_KINDS);
    out->expression = take_optional(reader);
    for (size_t i = 0; i < CORRELATION_FIELDS; i++) {
        out->fields[i] = take_optional(reader);
    }
    out->values = take_optional(reader);
    out->action = take_optional(reader);
    out->action_parameters = take_optional(reader);
}
