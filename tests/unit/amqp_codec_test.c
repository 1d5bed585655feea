#include "message/encode.h"
#include "message/sections.h"
#include "support/check.h"
#include "support/dice.h"

static struct amqp_value decode(struct slice bytes)
{
    struct reader reader = {.rest = bytes};
    struct amqp_value value = amqp_take(&reader);
    assert_false(reader.failed);
    assert_int_equal(reader.rest.len, 0);
    assert_slice_equal(value.encoded, bytes);
    return value;
}

static bool is_valid(struct slice bytes)
{
    struct reader reader = {.rest = bytes};
    struct amqp_value value = amqp_take(&reader);
    return !reader.failed && amqp_is_well_formed(&value);
}

static void scalars_are_written_as_the_specification_says(void **state UNUSED)
{
    struct buffer out = {0};
    amqp_put_null(&out);
    amqp_put_boolean(&out, true);
    amqp_put_ubyte(&out, 200);
    amqp_put_ushort(&out, 0x102);
    amqp_put_uint(&out, 0x1020304);
    amqp_put_ulong(&out, 5);
    amqp_put_int(&out, -2);
    amqp_put_long(&out, INT64_MIN);
    amqp_put_timestamp(&out, 0x106);
    amqp_put_binary(&out, SLICE(""));
    amqp_put_string(&out, SLICE("s"));
    amqp_put_symbol(&out, SLICE("y"));
    assert_slice_equal(buffer_slice(&out),
                       SLICE("\x40\x41\x50\xc8\x60\1\2\x70\1\2\3\4\x80\0\0\0\0\0\0\0\5"
                             "\x71\xff\xff\xff\xfe\x81\x80\0\0\0\0\0\0\0\x83\0\0\0\0\0\0\1\6"
                             "\xa0\0\xa1\1s\xa3\1y"));
    buffer_free(&out);
}

static void numbers_are_read_in_every_width(void **state UNUSED)
{
    static const struct {
        struct slice bytes;
        enum amqp_type type;
        int64_t number;
    } cases[] = {
        {SLICE_INIT("\x42"), AMQP_BOOLEAN, 0},
        {SLICE_INIT("\x56\1"), AMQP_BOOLEAN, 1},
        {SLICE_INIT("\x43"), AMQP_UNSIGNED, 0},
        {SLICE_INIT("\x44"), AMQP_UNSIGNED, 0},
        {SLICE_INIT("\x52\xff"), AMQP_UNSIGNED, 255},
        {SLICE_INIT("\x53\xff"), AMQP_UNSIGNED, 255},
        {SLICE_INIT("\x70\xff\xff\xff\xff"), AMQP_UNSIGNED, UINT32_MAX},
        {SLICE_INIT("\x51\x80"), AMQP_SIGNED, -128},
        {SLICE_INIT("\x54\xff"), AMQP_SIGNED, -1},
        {SLICE_INIT("\x55\x7f"), AMQP_SIGNED, 127},
        {SLICE_INIT("\x61\xff\0"), AMQP_SIGNED, -256},
        {SLICE_INIT("\x71\x80\0\0\0"), AMQP_SIGNED, INT32_MIN},
        {SLICE_INIT("\x81\x80\0\0\0\0\0\0\0"), AMQP_SIGNED, INT64_MIN},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct amqp_value value = decode(cases[i].bytes);
        assert_int_equal(value.type, cases[i].type);
        assert_int_equal(amqp_number_or(&value, 77), cases[i].number);
    }
    struct amqp_value real = decode(SLICE("\x72\x3f\x80\0\0"));
    assert_int_equal(amqp_number_or(&real, 77), 77);
}

static void descriptors_may_be_numbers_or_names(void **state UNUSED)
{
    assert_int_equal(decode(SLICE("\0\x53\x24\x45")).descriptor, AMQP_ACCEPTED);
    assert_int_equal(decode(SLICE("\0\x80\0\0\0\0\0\0\0\x24\x45")).descriptor, AMQP_ACCEPTED);
    assert_int_equal(decode(SLICE("\0\xa3\22amqp:accepted:list\x45")).descriptor, AMQP_ACCEPTED);
    assert_int_equal(decode(SLICE("\0\x80\0\0\1\x37\0\0\0\x24\x45")).descriptor,
                     AMQP_OTHER_DESCRIPTOR);
    assert_int_equal(decode(SLICE("\0\x53\x77\0\x53\x24\x45")).descriptor, AMQP_VALUE);
}

static void lists_are_padded_and_maps_are_searched(void **state UNUSED)
{
    struct buffer out = {0};
    size_t list = amqp_open_composite(&out, AMQP_ERROR);
    size_t map = amqp_open_map(&out);
    amqp_put_symbol(&out, SLICE("first"));
    amqp_put_string(&out, SLICE("second"));
    amqp_put_string(&out, SLICE("second"));
    amqp_put_uint(&out, 2);
    amqp_close_map(&out, map);
    size_t array = amqp_open_array(&out, CODE_SMALL_UINT);
    buffer_text(&out, "\7\10");
    amqp_close_array(&out, array, 2);
    amqp_close_composite(&out, list, 3);

    struct amqp_value value = decode(buffer_slice(&out));
    assert_int_equal(value.number, 3);
    struct amqp_value fields[4];
    assert_true(amqp_fields(&value, fields, 4));
    assert_int_equal(amqp_lookup(&fields[0], "second").number, 2);
    assert_int_equal(amqp_lookup(&fields[0], "third").type, AMQP_NULL);
    assert_int_equal(fields[3].type, AMQP_NULL);
    struct amqp_items items = amqp_items_of(&fields[1]);
    for (uint64_t expected = 7; expected <= 8; expected++) {
        assert_true(amqp_next(&items, &value));
        assert_int_equal(value.number, expected);
    }
    assert_false(amqp_next(&items, &value));
    assert_false(amqp_fields(&fields[0], &value, 1));
    buffer_free(&out);
}

static void put_random(struct dice *dice, struct buffer *out, int depth)
{
    size_t kind = dice_below(dice, depth < 4 ? 3 : 2);
    if (kind == 0) {
        amqp_put_long(out, (int64_t)dice_roll(dice));
    } else if (kind == 1) {
        struct buffer bytes = {0};
        dice_bytes(dice, &bytes, 253 + dice_below(dice, 5));
        amqp_put_binary(out, buffer_slice(&bytes));
        buffer_free(&bytes);
    } else {
        size_t mark = amqp_open_composite(out, AMQP_SEQUENCE);
        for (size_t left = dice_below(dice, 5); left > 0; left--) {
            put_random(dice, out, depth + 1);
        }
        amqp_close_composite(out, mark, 0);
    }
}

static void put_again(struct buffer *out, const struct amqp_value *value)
{
    if (value->type == AMQP_SIGNED) {
        amqp_put_long(out, (int64_t)value->number);
    } else if (value->type == AMQP_BINARY) {
        amqp_put_binary(out, value->bytes);
    } else {
        size_t mark = amqp_open_composite(out, value->descriptor);
        struct amqp_items items = amqp_items_of(value);
        for (struct amqp_value item; amqp_next(&items, &item);) {
            put_again(out, &item);
        }
        amqp_close_composite(out, mark, 0);
    }
}

static void random_values_survive_a_round_trip_and_no_prefix_is_valid(void **state UNUSED)
{
    struct dice dice = dice_new();
    for (int trial = 0; trial < 1000; trial++) {
        struct buffer first = {0};
        struct buffer second = {0};
        put_random(&dice, &first, 0);
        struct amqp_value value = decode(buffer_slice(&first));
        assert_true(amqp_is_well_formed(&value));
        put_again(&second, &value);
        assert_slice_equal(buffer_slice(&second), buffer_slice(&first));
        assert_false(is_valid(slice_head(buffer_slice(&first), dice_below(&dice, first.len))));
        buffer_free(&first);
        buffer_free(&second);
    }
}

static void malformed_values_are_refused(void **state UNUSED)
{
    static const struct slice cases[] = {
        SLICE_INIT("\x57"),                             /* An unassigned code. */
        SLICE_INIT("\0\x53\x24"),                       /* A descriptor of nothing. */
        SLICE_INIT("\xb0\xff\xff\xff\xff"),             /* A size beyond the input. */
        SLICE_INIT("\xa1\2\xc3("),                      /* Not UTF-8. */
        SLICE_INIT("\xc0\0"),                           /* No room for the count. */
        SLICE_INIT("\xc0\2\2\x40"),                     /* Too few items. */
        SLICE_INIT("\xc0\3\1\x40\x40"),                 /* Too many. */
        SLICE_INIT("\xc0\3\1\xa0\1x"),                  /* An item that overruns its list. */
        SLICE_INIT("\xc1\2\1\x40"),                     /* A key without a value. */
        SLICE_INIT("\xe0\1\1"),                         /* Elements without a type. */
        SLICE_INIT("\xf0\0\0\0\5\xff\xff\xff\xff\x40"), /* Four billion nulls. */
        SLICE_INIT("\xe0\21\5\xe0\2\xff\x40\2\xff\x40\2\xff\x40\2\xff\x40\2\xff\x40"), /* Nested. */
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        if (is_valid(cases[i])) {
            fail_msg("case %zu passed as valid", i);
        }
    }
    assert_true(is_valid(SLICE("\xe0\2\0\xa3")));
    assert_true(is_valid(SLICE("\xe0\2\xff\x40")));
}

static void nesting_is_limited(void **state UNUSED)
{
    for (size_t depth = 32; depth <= 33; depth++) {
        struct buffer lists = {0};
        struct buffer descriptors = {0};
        size_t marks[33];
        for (size_t i = 0; i < depth; i++) {
            marks[i] = amqp_open_composite(&lists, AMQP_SEQUENCE);
            amqp_put_descriptor(&descriptors, AMQP_VALUE);
        }
        for (size_t i = depth; i > 0; i--) {
            amqp_close_composite(&lists, marks[i - 1], 0);
        }
        amqp_put_null(&descriptors);
        assert_int_equal(is_valid(buffer_slice(&lists)), depth == 32);
        assert_int_equal(is_valid(buffer_slice(&descriptors)), depth == 32);
        buffer_free(&lists);
        buffer_free(&descriptors);
    }
}

#define HEADER "\0\x53\x70\x45"
#define PROPERTIES "\0\x53\x73\xc0\4\1\xa1\1i"
#define DATA "\0\x53\x75\xa0\1x"
#define VALUE "\0\x53\x77\xa1\1v"
#define FOOTER "\0\x53\x78\xc1\1\0"
#define BAD_MAP "\0\x53\x74\xc1\2\1\x40"

static void a_message_is_split_into_its_sections(void **state UNUSED)
{
    struct amqp_message message;
    assert_ok(amqp_message_parse(SLICE(HEADER PROPERTIES DATA DATA FOOTER), &message, &test_err));
    assert_slice_equal(message.header.encoded, SLICE(HEADER));
    assert_slice_equal(message.properties.encoded, SLICE(PROPERTIES));
    assert_int_equal(message.annotations.type, AMQP_NULL);
    assert_slice_equal(message.body, SLICE(DATA DATA FOOTER));
    assert_slice_is(amqp_message_value(&message).bytes, "x");

    /* The JavaScript SDK sends a data section that holds null. */
    assert_ok(amqp_message_parse(SLICE("\0\x53\x75\x40"), &message, &test_err));
    assert_ok(amqp_message_split(SLICE(BAD_MAP), &message, &test_err));
}

static void a_malformed_message_is_told_where(void **state UNUSED)
{
    static const struct {
        struct slice bytes;
        const char *words;
    } cases[] = {
        {SLICE_INIT(PROPERTIES HEADER), "byte 9 is of an unknown kind or out of order"},
        {SLICE_INIT(HEADER HEADER), "byte 4 is of an unknown kind"},
        {SLICE_INIT(VALUE VALUE), "out of order"},
        {SLICE_INIT(DATA VALUE), "out of order"},
        {SLICE_INIT(FOOTER DATA), "out of order"},
        {SLICE_INIT("\xa1\1x"), "unknown kind"},
        {SLICE_INIT("\0\x53\x24\x45"), "unknown kind"},
        {SLICE_INIT(HEADER "\0\x53\x75\xa0\2x"), "byte 4 is cut short"},
        {SLICE_INIT("\0\x53\x70\xa1\0"), "malformed contents"},
        {SLICE_INIT(BAD_MAP), "malformed contents"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct amqp_message message;
        assert_fails(amqp_message_parse(cases[i].bytes, &message, &test_err), RC_INVALID,
                     cases[i].words);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(scalars_are_written_as_the_specification_says),
        cmocka_unit_test(numbers_are_read_in_every_width),
        cmocka_unit_test(descriptors_may_be_numbers_or_names),
        cmocka_unit_test(lists_are_padded_and_maps_are_searched),
        cmocka_unit_test(random_values_survive_a_round_trip_and_no_prefix_is_valid),
        cmocka_unit_test(malformed_values_are_refused),
        cmocka_unit_test(nesting_is_limited),
        cmocka_unit_test(a_message_is_split_into_its_sections),
        cmocka_unit_test(a_malformed_message_is_told_where),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
