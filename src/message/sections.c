#include "message/sections.h"

static bool is_body(enum amqp_descriptor section)
{
    return section >= AMQP_DATA && section <= AMQP_VALUE;
}

static bool may_follow(enum amqp_descriptor previous, enum amqp_descriptor section)
{
    if (is_body(previous) && is_body(section)) {
        return section == previous && section != AMQP_VALUE;
    }
    return section >= AMQP_HEADER && section > previous;
}

static bool has_right_type(const struct amqp_value *section)
{
    if (is_body(section->descriptor) || section->type == AMQP_NULL) {
        return true;
    }
    bool is_list = section->descriptor == AMQP_HEADER || section->descriptor == AMQP_PROPERTIES;
    return section->type == (is_list ? AMQP_LIST : AMQP_MAP);
}

static enum rc read_sections(struct slice encoded, bool thorough, struct amqp_message *out,
                             struct err *err)
{
    *out = (struct amqp_message){0};
    struct amqp_value *before_body[] = {
        &out->header,     &out->delivery_annotations,   &out->annotations,
        &out->properties, &out->application_properties,
    };
    struct reader reader = {.rest = encoded};
    for (enum amqp_descriptor previous = AMQP_UNDESCRIBED; reader.rest.len > 0;) {
        struct slice rest = reader.rest;
        struct amqp_value section = amqp_take(&reader);
        const char *fault = NULL;
        if (reader.failed) {
            fault = "is cut short or has an unknown format code";
        } else if (!may_follow(previous, section.descriptor)) {
            fault = "is of an unknown kind or out of order";
        } else if (!has_right_type(&section) ||
                   (thorough && !is_body(section.descriptor) && !amqp_is_well_formed(&section))) {
            fault = "has malformed contents";
        }
        if (fault) {
            return err_set(err, RC_INVALID, "malformed AMQP message: the section at byte %zu %s",
                           encoded.len - rest.len, fault);
        }
        if (section.descriptor < AMQP_DATA) {
            *before_body[section.descriptor - AMQP_HEADER] = section;
        } else if (!out->body.ptr) {
            out->body = rest;
        }
        previous = section.descriptor;
    }
    return RC_OK;
}

enum rc amqp_message_split(struct slice encoded, struct amqp_message *out, struct err *err)
{
    return read_sections(encoded, false, out, err);
}

enum rc amqp_message_parse(struct slice encoded, struct amqp_message *out, struct err *err)
{
    return read_sections(encoded, true, out, err);
}

struct amqp_value amqp_message_value(const struct amqp_message *message)
{
    return amqp_decode(message->body);
}
