/* The parts of base/ that turn bytes and numbers into text, and back. */
#include "base/binary.h"
#include "base/clock.h"
#include "base/duration.h"
#include "base/encoding.h"
#include "base/signature.h"
#include "support/check.h"
#include "support/dice.h"

#include <errno.h>

static struct buffer out;

/* What has been appended to `out` since the last call. */
static struct slice written(void)
{
    struct slice text = buffer_slice(&out);
    out.len = 0;
    return text;
}

static void base64_matches_rfc_4648(void **state UNUSED)
{
    const char *const encoded[] = {"", "Zg==", "Zm8=", "Zm9v", "Zm9vYg==", "Zm9vYmE=", "Zm9vYmFy"};
    for (size_t len = 0; len < COUNT_OF(encoded); len++) {
        base64_encode(&out, slice_of("foobar", len));
        assert_slice_is(written(), encoded[len]);
        assert_true(base64_decode(&out, slice_from(encoded[len])));
        assert_slice_equal(written(), slice_of("foobar", len));
    }
    const char *const bad[] = {"Zg", "Zg=", "Z===", "====", "Zg==Zg==", "Z=g=", " Zm8", "Zm-_"};
    for (size_t i = 0; i < COUNT_OF(bad); i++) {
        assert_false(base64_decode(&out, slice_from(bad[i])));
    }
}

static void percent_encoding_escapes_all_but_the_unreserved(void **state UNUSED)
{
    percent_encode(&out, SLICE("aZ9-._~ +/\0\xe9"));
    assert_slice_is(written(), "aZ9-._~%20%2B%2F%00%E9");
    assert_true(percent_decode(&out, SLICE("a+%2f%2F%2525")));
    assert_slice_is(written(), "a+//%25");
    const char *const bad[] = {"%", "a%", "%2", "%2g", "%g2", "%%20"};
    for (size_t i = 0; i < COUNT_OF(bad); i++) {
        assert_false(percent_decode(&out, slice_from(bad[i])));
    }
    written();
}

static void random_bytes_survive_each_encoding(void **state UNUSED)
{
    struct dice dice = dice_new();
    for (size_t len = 0; len < 300; len++) {
        struct buffer bytes = {0};
        struct buffer text = {0};
        dice_bytes(&dice, &bytes, len);
        base64_encode(&text, buffer_slice(&bytes));
        assert_true(base64_decode(&out, buffer_slice(&text)));
        assert_slice_equal(written(), buffer_slice(&bytes));
        text.len = 0;
        percent_encode(&text, buffer_slice(&bytes));
        assert_true(percent_decode(&out, buffer_slice(&text)));
        assert_slice_equal(written(), buffer_slice(&bytes));
        buffer_free(&bytes);
        buffer_free(&text);
    }
}

static void a_uuid_is_grouped_hex(void **state UNUSED)
{
    uuid_encode(&out, "\x00\x11\x22\x33\x44\x55\x66\x77\x88\x99\xaa\xbb\xcc\xdd\xee\xff");
    assert_slice_is(written(), "00112233-4455-6677-8899-aabbccddeeff");
}

static void varints_round_trip_and_a_short_one_fails_the_reader(void **state UNUSED)
{
    put_varint(&out, 300);
    assert_slice_is(written(), "\xac\x02");
    for (unsigned bits = 0; bits < 64; bits++) {
        put_varint(&out, UINT64_MAX >> bits);
        struct reader whole = {.rest = written()};
        struct reader cut = {.rest = slice_head(whole.rest, whole.rest.len - 1)};
        assert_int_equal(take_varint(&whole), UINT64_MAX >> bits);
        assert_int_equal(take_varint(&cut), 0);
        assert_true(!whole.failed && whole.rest.len == 0 && cut.failed);
    }
    struct reader overlong = {.rest = SLICE("\x80\x80\x80\x80\x80\x80\x80\x80\x80\x80\1")};
    take_varint(&overlong);
    assert_true(overlong.failed);
    struct reader sized = {.rest = SLICE("\3ab")};
    assert_slice_equal(take_sized(&sized), SLICE_NONE);
}

static void durations_are_read_and_written(void **state UNUSED)
{
    static const struct {
        const char *text;
        uint64_t ms;
        const char *canonical;
    } cases[] = {
        {"PT0S", 0, "PT0S"},
        {"PT90S", 90000, "PT1M30S"},
        {"PT0.0019S", 1, "PT0.001S"},
        {"PT59.999S", 59999, "PT59.999S"},
        {"PT1.5H", 90 * MINUTE_MS, "PT1H30M"},
        {"P1W", 7 * DAY_MS, "P7D"},
        {"P1Y1MT1M", 395 * DAY_MS + MINUTE_MS, "P395DT1M"},
        {"P10675199DT2H48M5.4775807S", 922337203685477, "P10675199DT2H48M5.477S"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        uint64_t ms = 0;
        assert_true(duration_parse(slice_from(cases[i].text), &ms));
        assert_int_equal(ms, cases[i].ms);
        duration_write(&out, ms);
        assert_slice_is(written(), cases[i].canonical);
    }
}

static void malformed_durations_are_refused(void **state UNUSED)
{
    const char *const bad[] = {
        "",     "P",      "PT",     "P1DT",  "1S",    "PT1",   "PTS",    "P1S",
        "PT1D", "PT1S1M", "PT1M1M", "-PT1S", "PT-1S", "PT.5S", "PT1S x", "P999999999999999D"};
    for (size_t i = 0; i < COUNT_OF(bad); i++) {
        uint64_t ms = 0;
        if (duration_parse(slice_from(bad[i]), &ms)) {
            fail_msg("'%s' was accepted", bad[i]);
        }
    }
}

static void dates_are_read_and_written(void **state UNUSED)
{
    const uint64_t leap_day_ms = 1709210096000;
    clock_write_iso_date(&out, leap_day_ms + 7);
    assert_slice_is(written(), "2024-02-29T12:34:56.007Z");
    clock_write_http_date(&out, leap_day_ms + 999);
    assert_slice_is(written(), "Thu, 29 Feb 2024 12:34:56 GMT");

    /* The last date is remembered, so each follows one that it could be mistaken for. */
    const struct slice bad[] = {SLICE("Thu, 29 Feb 2024 12:34:56 GMT\0x"), SLICE(""),
                                SLICE("Thu, 29 Feb 2024 12:34:56"), SLICE("2024-02-29")};
    for (size_t i = 0; i < COUNT_OF(bad); i++) {
        uint64_t ms = 0;
        assert_false(clock_parse_http_date(bad[i], &ms));
        assert_true(clock_parse_http_date(SLICE("Thu, 29 Feb 2024 12:34:56 GMT"), &ms));
        assert_int_equal(ms, leap_day_ms);
    }
}

static void slices_are_cut_compared_and_read(void **state UNUSED)
{
    struct slice rest = SLICE("a,,b");
    assert_slice_is(slice_cut(&rest, ','), "a");
    assert_slice_is(slice_cut(&rest, ','), "");
    assert_slice_is(slice_cut(&rest, ','), "b");
    assert_int_equal(rest.len, 0);
    assert_slice_equal(slice_trim(SLICE(" \0a "), " "), SLICE("\0a"));
    assert_true(slice_compare(SLICE("\x80"), SLICE("\x7f\xff")) > 0);
    assert_true(slice_is_nocase(SLICE("AbC"), "aBc"));
    assert_false(slice_is_nocase(SLICE("["), "{"));

    uint64_t number = 0;
    assert_true(slice_to_u64(SLICE("18446744073709551615"), &number));
    assert_int_equal(number, UINT64_MAX);
    const char *const not_numbers[] = {"", "18446744073709551616", "-1", "+1", " 1", "1x"};
    for (size_t i = 0; i < COUNT_OF(not_numbers); i++) {
        assert_false(slice_to_u64(slice_from(not_numbers[i]), &number));
    }

    assert_true(slice_is_utf8(SLICE("a\0\xc3\xa9\xf0\x9f\x98\x80")));
    const char *const not_utf8[] = {"\x80", "\xc3", "\xc0\x80", "\xed\xa0\x80", "\xf4\x90\x80\x80"};
    for (size_t i = 0; i < COUNT_OF(not_utf8); i++) {
        assert_false(slice_is_utf8(slice_from(not_utf8[i])));
    }
}

static void error_texts_are_always_printable(void **state UNUSED)
{
    struct err err;
    err_set(&err, RC_INVALID, "%s", "a\r\nb\x1b\xc2\x85 \xff \xef\xbf\xbf \xc3\xa9");
    assert_string_equal(err.text, "a  b    ? ??? \xc3\xa9");

    for (int i = 0; i < ERR_TEXT_SIZE; i++) {
        buffer_text(&out, "\xe2\x82\xac");
    }
    struct slice euros = written();
    err_set(&err, RC_QUOTA, "%.*s", SLICE_ARG(euros));
    for (int i = 0; i < 3; i++) {
        assert_int_equal(err_wrap(&err, "%s", "xy"), RC_QUOTA);
        assert_int_equal(strlen(err.text), ERR_TEXT_SIZE - 1);
        assert_true(slice_is_utf8(slice_from(err.text)));
    }

    errno = EACCES;
    assert_int_equal(err_system(&err, "open %s", "keys"), RC_UNAVAILABLE);
    err_prefix(&err, "start");
    assert_string_equal(err.text, "start: open keys: Permission denied");
}

static void signatures_match_rfc_4231(void **state UNUSED)
{
    struct signing_key *key = signing_key_new(SLICE("Jefe"));
    struct slice message = SLICE("what do ya want for nothing?");
    struct buffer signature = {0};
    struct buffer digest = {0};
    signature_write(&signature, key, message);
    assert_true(base64_decode(&digest, buffer_slice(&signature)));
    hex_encode(&out, buffer_slice(&digest));
    assert_slice_is(written(), "5bdcc146bf60754e6a042426089575c75a003f089d2739839dec58b964ec3843");

    assert_true(signature_matches(key, message, buffer_slice(&signature)));
    assert_false(signature_matches(key, SLICE("another"), buffer_slice(&signature)));
    assert_false(signature_matches(key, message, slice_head(buffer_slice(&signature), 43)));
    assert_false(signature_matches(key, message, SLICE_NONE));
    signing_key_free(key);

    key = signing_key_new(SLICE("jefe"));
    assert_false(signature_matches(key, message, buffer_slice(&signature)));
    signing_key_free(key);
    buffer_free(&signature);
    buffer_free(&digest);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(base64_matches_rfc_4648),
        cmocka_unit_test(percent_encoding_escapes_all_but_the_unreserved),
        cmocka_unit_test(random_bytes_survive_each_encoding),
        cmocka_unit_test(a_uuid_is_grouped_hex),
        cmocka_unit_test(varints_round_trip_and_a_short_one_fails_the_reader),
        cmocka_unit_test(durations_are_read_and_written),
        cmocka_unit_test(malformed_durations_are_refused),
        cmocka_unit_test(dates_are_read_and_written),
        cmocka_unit_test(slices_are_cut_compared_and_read),
        cmocka_unit_test(error_texts_are_always_printable),
        cmocka_unit_test(signatures_match_rfc_4231),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
