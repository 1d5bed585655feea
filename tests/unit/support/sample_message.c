#include "support/sample_message.h"

#include "base/calendar.h"
#include "base/clock.h"
#include "message/encode.h"
#include "support/check.h"

static const uint64_t NOON_MS = 1709294400000;
static const int64_t NOON_DOTNET_TICKS = 638448912000000000;

static const char *const ENCODED[][2] = {
    {"yes", "41"},  /* true */
    {"no", "5600"}, /* false */
    {"nothing", "40"},
    {"sbyte", "51f9"},    /* -7 */
    {"byte", "50c8"},     /* 200 */
    {"short", "61fed4"},  /* -300 */
    {"ushort", "60ea60"}, /* 60000 */
    {"int", "5407"},      /* 7 */
    {"maxint", "717fffffff"},
    {"minint", "7180000000"},
    {"zero", "43"},
    {"uint", "5203"}, /* 3 */
    {"maxuint", "70ffffffff"},
    {"long", "55fe"},  /* -2 */
    {"ulong", "5309"}, /* 9 */
    {"maxulong", "80ffffffffffffffff"},
    {"float", "723dcccccd"},          /* 0.1 */
    {"double", "824004000000000000"}, /* 2.5 */
    {"nan", "827ff8000000000000"},
    {"char", "7300000041"},   /* A */
    {"symbol", "a303726564"}, /* red */
    {"guid", "9800112233445566778899aabbccddeeff"},
    {"binary", "a0020102"},
    {"list", "45"},
    {"price", "94303c000000000000000000000000041a"},      /* 10.50 */
    {"shortprice", "94303e0000000000000000000000000069"}, /* 10.5 */
    {"noon", "830000018df9e2b200"},                       /* 2024-03-01T12:00:00Z */
    {"midnight", "830000018df74f8400"},                   /* 2024-03-01T00:00:00Z */
};

static const char *const TEXTS[][2] = {
    {"color", "red"},    {"which", "Color"},  {"empty", ""},        {"digits", "27"},
    {"sale", "50%_off"}, {"two words", "x"},  {"a]b", "bracket"},   {"a\"b", "quote"},
    {"Größe", "groß"},   {"owner", "O'Neil"}, {"set", "a keyword"}, {"Shop.Kind", "dotted"},
    {"twin", "lower"},   {"TWIN", "upper"},   {"lines", "a\nb"},
};

void put_hex_entry(struct buffer *out, const char *name, const char *hex)
{
    amqp_put_string(out, slice_from(name));
    assert_true(hex_decode(out, slice_from(hex)));
}

void put_text_entry(struct buffer *out, const char *name, struct slice text)
{
    amqp_put_string(out, slice_from(name));
    amqp_put_string(out, text);
}

static void start_described_entry(struct buffer *out, const char *name, const char *descriptor)
{
    put_hex_entry(out, name, "00");
    amqp_put_symbol(out, slice_from(descriptor));
}

static void put_application_properties(struct buffer *out)
{
    amqp_put_descriptor(out, AMQP_APPLICATION_PROPERTIES);
    size_t mark = amqp_open_map(out);
    for (size_t i = 0; i < COUNT_OF(ENCODED); i++) {
        put_hex_entry(out, ENCODED[i][0], ENCODED[i][1]);
    }
    for (size_t i = 0; i < COUNT_OF(TEXTS); i++) {
        put_text_entry(out, TEXTS[i][0], slice_from(TEXTS[i][1]));
    }
    start_described_entry(out, "offset", "com.microsoft:datetime-offset");
    amqp_put_long(out, NOON_DOTNET_TICKS);
    start_described_entry(out, "halfday", "com.microsoft:timespan");
    amqp_put_long(out, 12 * HOUR_TICKS);
    start_described_entry(out, "uri", "com.microsoft:uri");
    amqp_put_string(out, SLICE("https://shop.example/"));

    static char big[20 * KIB];
    put_text_entry(out, "big", slice_of(memset(big, 'a', sizeof big), sizeof big));
    amqp_close_map(out, mark);
}

void sample_message_write(struct buffer *out)
{
    amqp_put_descriptor(out, AMQP_MESSAGE_ANNOTATIONS);
    size_t mark = amqp_open_map(out);
    amqp_put_symbol(out, SLICE("x-opt-partition-key"));
    amqp_put_string(out, SLICE("north"));
    amqp_close_map(out, mark);

    mark = amqp_open_composite(out, AMQP_PROPERTIES);
    amqp_put_string(out, SLICE("m-1"));
    amqp_put_null(out);
    amqp_put_string(out, SLICE("depot"));
    amqp_put_string(out, SLICE("new order"));
    amqp_put_null(out); /* It has no reply-to. */
    amqp_put_ulong(out, 77);
    amqp_put_symbol(out, SLICE("text/plain"));
    for (int field = PROPERTY_CONTENT_ENCODING; field < PROPERTY_GROUP_ID; field++) {
        amqp_put_null(out);
    }
    amqp_put_string(out, SLICE("s-1"));
    amqp_put_null(out);
    amqp_put_string(out, SLICE("s-2"));
    amqp_close_composite(out, mark, PROPERTY_FIELDS);

    put_application_properties(out);
    amqp_put_descriptor(out, AMQP_DATA);
    amqp_put_binary(out, SLICE("body"));
}

void sample_message_open(struct sample_message *sample)
{
    assert_ok(amqp_message_parse(buffer_slice(&sample->encoded), &sample->message, &test_err));
    assert_true(amqp_fields(&sample->message.properties, sample->fields, PROPERTY_FIELDS));
    sample->subject = (struct rule_subject){
        .message = &sample->message,
        .fields = sample->fields,
        .sequence = 42,
        .enqueued_ms = NOON_MS,
        .time_to_live_ms = HOUR_MS,
        .size = 512,
        .arena = &sample->arena,
    };
}

void sample_message_free(struct sample_message *sample)
{
    buffer_free(&sample->encoded);
    arena_free(&sample->arena);
}
