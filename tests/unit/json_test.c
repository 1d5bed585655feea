#include "support/check.h"
#include "support/dice.h"
#include "json/json.h"

#include <inttypes.h>

static struct arena arena;
static struct json parsed;

static enum rc parse(struct slice text)
{
    return json_parse(text, &arena, &parsed, &test_err);
}

static struct slice rewritten(struct slice text)
{
    assert_ok(parse(text));
    struct buffer out = {0};
    json_write(&out, &parsed);
    struct slice copy = arena_copy(&arena, buffer_slice(&out));
    buffer_free(&out);
    return copy;
}

static void numbers_keep_their_spelling(void **state UNUSED)
{
    static const struct {
        const char *text;
        double value;
    } cases[] = {
        {"0", 0},
        {"-0", 0},
        {"1.0", 1},
        {"1E+2", 100},
        {"0.1000", 0.1},
        {"9007199254740993", 9007199254740992.0},
        {"-9223372036854775809", -9223372036854775808.0},
        {"100000000000000000000", 1e20},
        {"1.7976931348623157e308", 1.7976931348623157e308},
        {"5e-324", 5e-324},
        {"1e-999", 0},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        char *spaced = mem_printf(" %s \r\n", cases[i].text);
        assert_slice_is(rewritten(slice_from(spaced)), cases[i].text);
        assert_true(parsed.type == JSON_NUMBER && parsed.number == cases[i].value);
        free(spaced);
    }
}

static void strings_are_unescaped_and_escaped_again(void **state UNUSED)
{
    assert_slice_is(rewritten(SLICE("\"\\u0000\\u001f\\b\\f\\n\\r\\t\\\"\\\\\\/\\ud83d\\ude00\"")),
                    "\"\\u0000\\u001f\\b\\f\\n\\r\\t\\\"\\\\/\xf0\x9f\x98\x80\"");
    assert_slice_equal(parsed.text, SLICE("\0\x1f\b\f\n\r\t\"\\/\xf0\x9f\x98\x80"));
}

static void members_are_found_by_name_and_outlive_the_text(void **state UNUSED)
{
    char text[] = "{ \"a\\u0062\" : \"x\", \"n\" : null, \"\" : [ 1 , { } , [ ] ] }";
    assert_slice_is(rewritten(slice_from(text)), "{\"ab\":\"x\",\"n\":null,\"\":[1,{},[]]}");
    memset(text, 0, sizeof text);
    struct json object = parsed;
    assert_ok(parse(SLICE("[\"another document, which reuses the parser\"]")));
    assert_slice_is(json_get_string(&object, "ab"), "x");
    assert_slice_equal(json_get_string(&object, "n"), SLICE_NONE);
    assert_false(json_is_set(json_get(&object, SLICE("n"))));
    assert_int_equal(json_get(&object, SLICE("a"))->type, JSON_UNDEFINED);
    assert_int_equal(json_get(&parsed, SLICE("ab"))->type, JSON_UNDEFINED);

    object.members[0].value = (struct json){0};
    struct buffer out = {0};
    json_write(&out, &object);
    assert_slice_is(buffer_slice(&out), "{\"n\":null,\"\":[1,{},[]]}");
    buffer_free(&out);
}

static enum rc parse_nested(size_t depth, const char *opening, const char *closing)
{
    struct buffer text = {0};
    for (size_t i = 0; i < depth; i++) {
        buffer_text(&text, opening);
    }
    buffer_text(&text, "0");
    for (size_t i = 0; i < depth; i++) {
        buffer_text(&text, closing);
    }
    enum rc rc = parse(buffer_slice(&text));
    buffer_free(&text);
    return rc;
}

static void chosen_members_are_parsed_alone(void **state UNUSED)
{
    const struct slice names[] = {SLICE("b"), SLICE("absent"), SLICE("a\"")};
    struct slice text = SLICE("{\"x\":{\"b\":0},\"a\\\"\":[1.0,{}],\"y\":\"b\",\"b\":null}");
    static const char *const expected[] = {"{}", "{\"b\":null}", "{\"b\":null}",
                                           "{\"a\\\"\":[1.0,{}],\"b\":null}"};
    for (size_t count = 0; count <= COUNT_OF(names); count++) {
        struct json_names wanted = {names, count};
        assert_ok(json_parse_members(text, wanted, &arena, &parsed, &test_err));
        struct buffer out = {0};
        json_write(&out, &parsed);
        assert_slice_is(buffer_slice(&out), expected[count]);
        buffer_free(&out);
    }
}

static void nesting_is_limited(void **state UNUSED)
{
    assert_ok(parse_nested(JSON_MAX_DEPTH, "[", "]"));
    assert_ok(parse_nested(JSON_MAX_DEPTH, "{\"a\":", "}"));
    assert_fails(parse_nested(JSON_MAX_DEPTH + 1, "[", "]"), RC_INVALID, "deeper than 128");
    assert_fails(parse_nested(100000, "{\"a\":", "}"), RC_INVALID, "deeper than 128");
}

static void repeated_names_are_refused_in_objects_of_any_size(void **state UNUSED)
{
    assert_ok(parse(SLICE("{\"a\":{\"a\":1},\"A\":2,\"a\\u0000\":3}")));
    for (int others = 0; others < 40; others++) {
        struct buffer text = {0};
        buffer_text(&text, "{\"id\":0");
        for (int i = others; i > 0; i--) {
            buffer_printf(&text, ",\"m%d\":0", i);
        }
        buffer_text(&text, "}");
        assert_slice_equal(rewritten(buffer_slice(&text)), buffer_slice(&text));
        text.len--;
        buffer_text(&text, ",\"\\u0069d\":1}");
        assert_fails(parse(buffer_slice(&text)), RC_INVALID, "'id' appears twice");
        buffer_free(&text);
    }
}

static void check_refused(const char *format, const char *fragment)
{
    struct slice after = slice_from(format);
    struct slice before = slice_cut(&after, '?');
    char *text = mem_printf("%.*s%s%.*s", SLICE_ARG(before), fragment, SLICE_ARG(after));
    if (parse(slice_from(text)) != RC_INVALID) {
        fail_msg("accepted: %s", text);
    }
    assert_contains(slice_from(test_err.text), "invalid JSON: ");
    free(text);
}

static void malformed_values_are_refused_wherever_they_stand(void **state UNUSED)
{
    static const char *const bad[] = {
        "01",
        "-01",
        "1.",
        ".5",
        "-",
        "+1",
        "1e",
        "1e+",
        "1.e1",
        "0x1",
        "1e999",
        "1x",
        "1.2.3",
        "--1",
        "NaN",
        "Infinity",
        "nul",
        "nulll",
        "n",
        "tru",
        "truex",
        "True",
        "fals",
        "falsey",
        "'a'",
        "\"a",
        "\"\\x\"",
        "\"\\u12\"",
        "\"\\u12g4\"",
        "\"\\ud800\"",
        "\"\\udc00\"",
        "\"\\ud800\\u0041\"",
        "\"\t\"",
        "\"\xff\"",
        "\"\xc0\x80\"",
        "\"a\"b",
        "1 2",
        "{} {}",
        "[",
        "[[1]",
        "[1,]",
        "[,1]",
        "[1 2]",
        "[1}",
        "{",
        "{]",
        "{\"a\"}",
        "{\"a\":}",
        "{\"a\" 1}",
        "{\"a\":1,}",
        "{a:1}",
        "{1:1}",
        "{\"a\":1]",
        "{\"a\":1 \"b\":2}",
        "/**/1",
        "\xef\xbb\xbf{}",
        "\f1",
        ",",
        ":",
        "1,",
    };
    for (size_t i = 0; i < COUNT_OF(bad); i++) {
        check_refused("?", bad[i]);
        check_refused("[0,?]", bad[i]);
        check_refused("{\"a\":?,\"b\":0}", bad[i]);
    }
}

static void a_text_is_exactly_one_value(void **state UNUSED)
{
    static const char *const bad[] = {"",    " \n", "1,2", "1],[2", "1]",  "]",   "][",  "1][",
                                      "[]]", "{}}", "{}]", "{},",   "{}x", "1]]", "[[[1"};
    for (size_t i = 0; i < COUNT_OF(bad); i++) {
        /* A longer text first, so that anything read beyond the next would look plausible. */
        assert_ok(parse(SLICE("[[[[]]]]")));
        check_refused("?", bad[i]);
    }
    assert_fails(parse(SLICE_NONE), RC_INVALID, "invalid JSON");
    assert_fails(parse(SLICE("1\0")), RC_INVALID, "invalid JSON");
    assert_fails(parse(SLICE("true\0")), RC_INVALID, "invalid JSON");
}

static void write_random_string(struct dice *dice, struct buffer *out)
{
    static const char *const pieces[] = {"a",       "\\\"",     "\\\\",   "\\n",
                                         "\\u0001", "\xc3\xa9", "{[,:]}", "fifteen letters"};
    buffer_byte(out, '"');
    for (size_t left = dice_below(dice, 6); left > 0; left--) {
        buffer_text(out, pieces[dice_below(dice, COUNT_OF(pieces))]);
    }
    buffer_byte(out, '"');
}

static void write_random(struct dice *dice, struct buffer *out, int depth)
{
    static const char *const words[] = {"null", "true", "false", "-0.50e+3", "0"};
    size_t kind = dice_below(dice, depth < 4 ? 6 : 3);
    if (kind == 0) {
        buffer_text(out, words[dice_below(dice, COUNT_OF(words))]);
    } else if (kind == 1) {
        buffer_printf(out, "1%" PRIu64, dice_roll(dice));
    } else if (kind == 2) {
        write_random_string(dice, out);
    } else {
        bool is_object = kind > 3;
        buffer_byte(out, is_object ? '{' : '[');
        for (size_t left = dice_below(dice, 4); left > 0; left--) {
            if (is_object) {
                buffer_printf(out, "\"m%zu\":", left);
            }
            write_random(dice, out, depth + 1);
            buffer_text(out, left > 1 ? "," : "");
        }
        buffer_byte(out, is_object ? '}' : ']');
    }
}

/* The texts have no white space and one spelling for each string, and the damage keeps them so.
 * Whatever is accepted must therefore come back byte for byte: nothing skipped, nothing mended. */
static void random_texts_come_back_whole_or_are_refused(void **state UNUSED)
{
    static const char damage[] = "{}[],:\"-.ex";
    struct dice dice = dice_new();
    size_t refusals = 0;
    for (int trial = 0; trial < 20000; trial++) {
        struct buffer text = {0};
        write_random(&dice, &text, 0);
        assert_slice_equal(rewritten(buffer_slice(&text)), buffer_slice(&text));

        size_t at = dice_below(&dice, text.len);
        if (dice_one_in(&dice, 4)) {
            text.len = at;
        } else if (!memchr(text.data + at - min_u64(at, 5), '\\', min_u64(at, 5))) {
            text.data[at] = damage[dice_below(&dice, sizeof damage - 1)];
        }
        if (parse(buffer_slice(&text)) == RC_OK) {
            assert_slice_equal(rewritten(buffer_slice(&text)), buffer_slice(&text));
        } else {
            refusals++;
        }
        buffer_free(&text);
        arena_free(&arena);
    }
    assert_true(refusals > 5000);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(numbers_keep_their_spelling),
        cmocka_unit_test(strings_are_unescaped_and_escaped_again),
        cmocka_unit_test(members_are_found_by_name_and_outlive_the_text),
        cmocka_unit_test(chosen_members_are_parsed_alone),
        cmocka_unit_test(nesting_is_limited),
        cmocka_unit_test(repeated_names_are_refused_in_objects_of_any_size),
        cmocka_unit_test(malformed_values_are_refused_wherever_they_stand),
        cmocka_unit_test(a_text_is_exactly_one_value),
        cmocka_unit_test(random_texts_come_back_whole_or_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
