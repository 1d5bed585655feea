#include "support/letter.h"

#include "broker/messaging.h"
#include "message/edits.h"
#include "message/encode.h"
#include "support/check.h"

static struct slice move_to_arena(struct arena *arena, struct buffer *bytes)
{
    struct slice moved = arena_copy(arena, buffer_slice(bytes));
    buffer_free(bytes);
    return moved;
}

static void put_header(struct buffer *out, uint64_t ttl_ms)
{
    size_t mark = amqp_open_composite(out, AMQP_HEADER);
    for (size_t field = 0; field < HEADER_TTL; field++) {
        amqp_put_null(out);
    }
    amqp_put_uint(out, (uint32_t)ttl_ms);
    amqp_close_composite(out, mark, HEADER_FIELDS);
}

static void put_annotations(struct buffer *out, uint64_t due_ms)
{
    amqp_put_descriptor(out, AMQP_MESSAGE_ANNOTATIONS);
    size_t mark = amqp_open_map(out);
    amqp_put_symbol(out, SLICE(ANNOTATION_SCHEDULED_TIME));
    amqp_put_timestamp(out, due_ms);
    amqp_close_map(out, mark);
}

static void put_properties(struct buffer *out, const struct letter *letter)
{
    const char *fields[PROPERTY_FIELDS] = {
        [PROPERTY_MESSAGE_ID] = letter->id,
        [PROPERTY_SUBJECT] = letter->subject,
        [PROPERTY_GROUP_ID] = letter->session,
    };
    size_t mark = amqp_open_composite(out, AMQP_PROPERTIES);
    for (size_t i = 0; i < PROPERTY_FIELDS; i++) {
        if (fields[i]) {
            amqp_put_string(out, slice_from(fields[i]));
        } else {
            amqp_put_null(out);
        }
    }
    amqp_close_composite(out, mark, PROPERTY_FIELDS);
}

struct letter letter_of_size(struct arena *arena, size_t size)
{
    const size_t section_head_size = 8;
    size_t text_size = size - section_head_size;
    return (struct letter){slice_of(arena_zeroed(arena, text_size), text_size)};
}

struct slice letter_write(struct arena *arena, struct letter letter)
{
    struct buffer out = {0};
    if (letter.ttl_ms != 0) {
        put_header(&out, letter.ttl_ms);
    }
    if (letter.due_ms != 0) {
        put_annotations(&out, letter.due_ms);
    }
    if (letter.id || letter.subject || letter.session) {
        put_properties(&out, &letter);
    }
    amqp_put_descriptor(&out, AMQP_DATA);
    amqp_put_binary(&out, letter.text);
    return move_to_arena(arena, &out);
}

static struct amqp_message sections_of(struct slice message)
{
    struct amqp_message sections;
    assert_ok(amqp_message_parse(message, &sections, &test_err));
    return sections;
}

struct slice letter_text(struct slice message)
{
    struct amqp_message sections = sections_of(message);
    return amqp_message_value(&sections).bytes;
}

struct slice letter_property(struct arena *arena, struct slice message, struct slice edits,
                             const char *name)
{
    struct amqp_message sections = sections_of(message);
    struct buffer edited = {0};
    edits_write_message(&edited, &sections, edits);
    sections = sections_of(move_to_arena(arena, &edited));
    struct amqp_value value = amqp_lookup(&sections.application_properties, name);
    return amqp_text(&value);
}

struct slice letter_edit(struct arena *arena, const char *name, struct slice text)
{
    struct buffer edits = {0};
    edits_set_property(&edits, slice_from(name));
    amqp_put_string(&edits, text);
    return move_to_arena(arena, &edits);
}
