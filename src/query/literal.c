/* literal.c: the values of the numbers and strings that the lexer has recognised. */
#include "query/build.h"

#include "base/text.h"
#include "query/value.h"

#include <math.h>
#include <utf8proc.h>

enum {
    HEXADECIMAL = 16,
    UNIT_DIGITS = 4,
    UNIT_ESCAPE_SIZE = 6, /* \uXXXX */
    HIGH_SURROGATES = 0xD800,
    LOW_SURROGATES = 0xDC00,
    SURROGATE_BITS = 10,
    FIRST_PAIRED = 0x10000,
};

struct expr *build_number(struct compilation *compilation, struct span span)
{
    struct slice digits = arena_copy(compilation->arena, span_text(compilation->text, span));
    uint64_t whole = 0;
    if (slice_to_u64(digits, &whole) && whole <= INT64_MAX) {
        struct json value = value_integer(compilation->arena, (int64_t)whole);
        return build_constant(compilation, value, span);
    }
    double number = strtod(digits.ptr, NULL);
    if (isinf(number)) {
        compile_error(compilation, span, "SC1011", "Syntax error, the number '%.*s' is too large.",
                      QUOTED(digits));
    }
    return build_constant(compilation, value_number(number), span);
}

/* Takes a \uXXXX, whose digits the lexer has checked. */
static int32_t take_unit(struct slice *rest)
{
    char digits[UNIT_DIGITS + 1] = {0};
    memcpy(digits, rest->ptr + UNIT_ESCAPE_SIZE - UNIT_DIGITS, UNIT_DIGITS);
    *rest = slice_after(*rest, UNIT_ESCAPE_SIZE);
    return (int32_t)strtol(digits, NULL, HEXADECIMAL);
}

static bool is_surrogate(int32_t unit, int32_t first)
{
    return unit >= first && unit < first + (1 << SURROGATE_BITS);
}

/* Takes an escape and returns its code point, which is a surrogate if half a pair is missing. */
static int32_t take_escape(struct slice *rest)
{
    static const char letters[] = "bfnrt";
    static const char controls[] = "\b\f\n\r\t";
    char letter = rest->ptr[1];
    if (letter != 'u') {
        *rest = slice_after(*rest, 2);
        const char *control = strchr(letters, letter);
        return (uint8_t)(control ? controls[control - letters] : letter);
    }
    int32_t high = take_unit(rest);
    if (!is_surrogate(high, HIGH_SURROGATES) || !slice_starts_with(*rest, SLICE("\\u"))) {
        return high;
    }
    int32_t low = take_unit(rest);
    if (!is_surrogate(low, LOW_SURROGATES)) {
        return high;
    }
    return FIRST_PAIRED + ((high - HIGH_SURROGATES) << SURROGATE_BITS) + (low - LOW_SURROGATES);
}

struct expr *build_string(struct compilation *compilation, struct span span)
{
    struct slice rest = span_text(compilation->text, (struct span){span.start + 1, span.end - 1});
    if (!memchr(rest.ptr, '\\', rest.len)) {
        return build_constant(compilation, value_string(rest), span);
    }
    /* No escape is shorter than the character it stands for. */
    uint8_t *bytes = arena_alloc(compilation->arena, rest.len);
    size_t len = 0;
    while (rest.len > 0) {
        int32_t character = rest.ptr[0] == '\\' ? take_escape(&rest) : text_take(&rest);
        if (!utf8proc_codepoint_valid(character)) {
            compile_error(compilation, span, "SC1012",
                          "Syntax error, the string has half of a surrogate pair.");
            break;
        }
        len += (size_t)utf8proc_encode_char(character, bytes + len);
    }
    return build_constant(compilation, value_string(slice_of(bytes, len)), span);
}
