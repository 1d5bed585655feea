#include "support/amqp_script.h"

#include "amqp/connection.h"
#include "message/encode.h"
#include "support/check.h"

static const char *const names[AMQP_FOOTER + 1] = {
    [AMQP_OPEN] = "open",         [AMQP_BEGIN] = "begin",
    [AMQP_ATTACH] = "attach",     [AMQP_FLOW] = "flow",
    [AMQP_TRANSFER] = "transfer", [AMQP_DISPOSITION] = "disposition",
    [AMQP_DETACH] = "detach",     [AMQP_END] = "end",
    [AMQP_CLOSE] = "close",       [AMQP_RECEIVED] = "received",
    [AMQP_ACCEPTED] = "accepted", [AMQP_REJECTED] = "rejected",
    [AMQP_RELEASED] = "released", [AMQP_SOURCE] = "source",
    [AMQP_TARGET] = "target",     [AMQP_SASL_MECHANISMS] = "mechanisms",
    [AMQP_SASL_INIT] = "init",    [AMQP_SASL_OUTCOME] = "outcome",
};

static enum amqp_descriptor descriptor_named(struct slice name)
{
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        if (names[i] && slice_is(name, names[i])) {
            return (enum amqp_descriptor)i;
        }
    }
    fail_msg("nothing is called %.*s", SLICE_ARG(name));
    return AMQP_UNDESCRIBED;
}

static void write_binary(struct buffer *out, struct slice text)
{
    amqp_put_binary(out, text);
    for (size_t i = out->len - text.len; i < out->len; i++) {
        if (out->data[i] == '.') {
            out->data[i] = '\0';
        }
    }
}

static void write_field(struct buffer *out, struct slice word)
{
    struct slice rest = slice_after(word, 1);
    uint64_t number = 0;
    switch (word.ptr[0]) {
    case '_':
        amqp_put_null(out);
        break;
    case 'T':
    case 'F':
        amqp_put_boolean(out, word.ptr[0] == 'T');
        break;
    case '\'':
        amqp_put_string(out, rest);
        break;
    case ':':
        amqp_put_symbol(out, rest);
        break;
    case '#':
        write_binary(out, rest);
        break;
    case '@':
        amqp_close_composite(out, amqp_open_composite(out, descriptor_named(rest)), 0);
        break;
    default:
        assert_true(slice_to_u64(word, &number));
        amqp_put_uint(out, (uint32_t)number);
    }
}

void script_write(struct buffer *out, struct script_frame frame)
{
    struct slice words = slice_from(frame.text);
    enum amqp_descriptor performative = descriptor_named(slice_cut(&words, ' '));
    size_t start = out->len;
    put_fixed(out, 0, 4);
    buffer_byte(out, 2);
    buffer_byte(out, performative >= AMQP_SASL_MECHANISMS);
    put_fixed(out, frame.channel, 2);
    size_t mark = amqp_open_composite(out, performative);
    while (words.len > 0) {
        write_field(out, slice_cut(&words, ' '));
    }
    amqp_close_composite(out, mark, 0);
    buffer_append(out, frame.payload);
    binary_store(out->data + start, out->len - start, 4);
}

static void describe_field(struct buffer *out, const struct amqp_value *field)
{
    struct amqp_items items = amqp_items_of(field);
    if (field->descriptor == AMQP_ERROR) {
        buffer_append(out, amqp_error_of(field).condition);
    } else if (field->descriptor != AMQP_UNDESCRIBED) {
        buffer_printf(out, "@%s", names[field->descriptor]);
    } else if (field->type == AMQP_BOOLEAN) {
        buffer_byte(out, field->number ? 'T' : 'F');
    } else if (field->type == AMQP_UNSIGNED) {
        buffer_decimal(out, field->number);
    } else if (field->type == AMQP_STRING || field->type == AMQP_SYMBOL) {
        buffer_byte(out, field->type == AMQP_STRING ? '\'' : ':');
        buffer_append(out, field->bytes);
    } else if (field->type == AMQP_ARRAY) {
        for (struct amqp_value item; amqp_next(&items, &item);) {
            describe_field(out, &item);
        }
    } else if (field->type == AMQP_MAP) {
        buffer_text(out, "{}");
    } else {
        buffer_byte(out, field->type == AMQP_NULL ? '_' : '#');
    }
}

static void describe_body(struct buffer *out, struct slice bytes)
{
    struct reader body = {.rest = bytes};
    struct amqp_value performative = amqp_take(&body);
    assert_true(amqp_is_well_formed(&performative));
    buffer_text(out, names[performative.descriptor]);
    size_t without_nulls = out->len;
    struct amqp_items fields = amqp_items_of(&performative);
    for (struct amqp_value field; amqp_next(&fields, &field);) {
        buffer_byte(out, ' ');
        describe_field(out, &field);
        without_nulls = field.type == AMQP_NULL ? without_nulls : out->len;
    }
    out->len = without_nulls;
    if (body.rest.len > 0) {
        buffer_printf(out, " +%zu", body.rest.len);
    }
}

void script_describe(struct buffer *out, struct slice frames)
{
    while (frames.len > 0) {
        bool is_header = slice_starts_with(frames, SLICE("AMQP"));
        size_t size = is_header ? 8 : binary_load(frames.ptr, 4);
        assert_in_range(size, 8, frames.len);
        if (is_header) {
            buffer_printf(out, "AMQP%d", frames.ptr[4]);
        } else if (size == 8) {
            buffer_text(out, "heartbeat");
        } else {
            describe_body(out, slice_after(slice_head(frames, size), 8));
        }
        buffer_text(out, "; ");
        frames = slice_after(frames, size);
    }
}
