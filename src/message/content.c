#include "message/content.h"

#include "message/compose.h"
#include "message/encode.h"
#include "message/json_values.h"

/* The body's sections, and what follows them. */
struct body {
    enum content_kind kind;
    struct amqp_value first;
    struct slice sections;
    struct slice footer;
};

static enum content_kind kind_of(const struct amqp_value *first)
{
    if (first->descriptor != AMQP_VALUE) {
        return first->descriptor == AMQP_SEQUENCE ? CONTENT_SEQUENCE : CONTENT_DATA;
    }
    if (first->type == AMQP_STRING) {
        return CONTENT_STRING;
    }
    return first->type == AMQP_BINARY ? CONTENT_BINARY : CONTENT_VALUE;
}

static struct body body_of(const struct amqp_message *message)
{
    struct body body = {.first = amqp_message_value(message), .sections = message->body};
    body.kind = kind_of(&body.first);
    for (struct reader reader = {message->body}; reader.rest.len > 0 && !reader.failed;) {
        struct amqp_value section = amqp_take(&reader);
        if (section.descriptor == AMQP_FOOTER) {
            body.footer = section.encoded;
            body.sections.len -= section.encoded.len;
        }
    }
    return body;
}

/* False if one of them is malformed. */
static bool join_sections(struct buffer *out, const struct body *body)
{
    buffer_text(out, body->kind == CONTENT_SEQUENCE ? "[" : "");
    for (struct reader reader = {body->sections}; reader.rest.len > 0;) {
        struct amqp_value section = amqp_take(&reader);
        if (reader.failed || !amqp_is_well_formed(&section)) {
            return false;
        }
        struct amqp_items items = amqp_items_of(&section);
        if (body->kind == CONTENT_DATA) {
            buffer_append(out, section.bytes);
        } else if (body->kind == CONTENT_VALUE) {
            amqp_write_json(out, &section);
        }
        for (struct amqp_value item; body->kind == CONTENT_SEQUENCE && amqp_next(&items, &item);) {
            json_write_separator(out);
            amqp_write_json(out, &item);
        }
    }
    buffer_text(out, body->kind == CONTENT_SEQUENCE ? "]" : "");
    return true;
}

static bool is_json(enum content_kind kind)
{
    return kind == CONTENT_VALUE || kind == CONTENT_SEQUENCE;
}

struct content content_read(const struct amqp_message *message, struct buffer *scratch)
{
    struct body body = body_of(message);
    if (!is_json(body.kind) && body.first.encoded.len == body.sections.len) {
        return (struct content){body.kind, body.first.bytes};
    }
    scratch->len = 0;
    return (struct content){body.kind,
                            join_sections(scratch, &body) ? buffer_slice(scratch) : body.sections};
}

static enum rc put_from_json(struct buffer *out, enum content_kind kind, struct slice text,
                             struct err *err)
{
    struct arena arena = {0};
    struct json value;
    enum rc rc = json_parse(text, &arena, &value, err);
    if (rc != RC_OK) {
        err_prefix(err, "the body is an AMQP %s, so its correction must be JSON",
                   content_kind_name(kind));
    } else if (kind == CONTENT_SEQUENCE && value.type != JSON_ARRAY) {
        rc = err_set(err, RC_INVALID,
                     "the body is an AMQP sequence, so its correction must be a JSON array");
    } else {
        amqp_put_descriptor(out, kind == CONTENT_SEQUENCE ? AMQP_SEQUENCE : AMQP_VALUE);
        amqp_put_json(out, &value);
    }
    arena_free(&arena);
    return rc;
}

static enum rc put_body(struct buffer *out, enum content_kind kind, struct slice bytes,
                        struct err *err)
{
    if (is_json(kind)) {
        return put_from_json(out, kind, bytes, err);
    }
    if (kind == CONTENT_DATA) {
        compose_data(out, bytes);
        return RC_OK;
    }
    if (kind == CONTENT_STRING && !slice_is_utf8(bytes)) {
        return err_set(err, RC_INVALID,
                       "the body is an AMQP string, so its correction must be UTF-8");
    }
    amqp_put_descriptor(out, AMQP_VALUE);
    (kind == CONTENT_STRING ? amqp_put_string : amqp_put_binary)(out, bytes);
    return RC_OK;
}

enum rc content_replace(struct buffer *out, const struct amqp_message *message, struct slice bytes,
                        struct err *err)
{
    struct body body = body_of(message);
    buffer_append(out, message->header.encoded);
    buffer_append(out, message->delivery_annotations.encoded);
    buffer_append(out, message->annotations.encoded);
    buffer_append(out, message->properties.encoded);
    buffer_append(out, message->application_properties.encoded);
    TRY(put_body(out, body.kind, bytes, err));
    buffer_append(out, body.footer);
    return RC_OK;
}

const char *content_kind_name(enum content_kind kind)
{
    static const char *const names[] = {
        [CONTENT_DATA] = "data",   [CONTENT_STRING] = "string",     [CONTENT_BINARY] = "binary",
        [CONTENT_VALUE] = "value", [CONTENT_SEQUENCE] = "sequence",
    };
    return names[kind];
}
