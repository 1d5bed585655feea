/* function_string.c: functions that make strings from strings. Positions count code points. */
#include "query/function.h"

#include "base/text.h"

#include <ctype.h>
#include <math.h>
#include <utf8proc.h>

enum {
    TRIM_START = 1,
    TRIM_END = 2,
    MAX_REPLICATED_LENGTH = 10000,
    MAX_CHARACTER_SIZE = 4,
};

static int32_t character_in_case(int32_t character, enum letter_case wanted)
{
    character = wanted == CASE_LOWER ? character : utf8proc_toupper(character);
    return wanted == CASE_UPPER ? character : utf8proc_tolower(character);
}

/* Takes the ASCII that the text starts with, which needs no tables. */
static void take_ascii_in_case(struct buffer *out, struct slice *text, enum letter_case wanted)
{
    char *room = buffer_reserve(out, text->len);
    size_t len = 0;
    for (; len < text->len && isascii(text->ptr[len]); len++) {
        room[len] = (wanted == CASE_UPPER ? ascii_upper : ascii_lower)(text->ptr[len]);
    }
    out->len += len;
    *text = slice_after(*text, len);
}

struct json string_in_case(struct run *run, struct slice text, enum letter_case wanted)
{
    while (text.len > 0) {
        if (isascii(text.ptr[0])) {
            take_ascii_in_case(&run->text, &text, wanted);
        } else {
            uint8_t *bytes = (uint8_t *)buffer_reserve(&run->text, MAX_CHARACTER_SIZE);
            int32_t character = character_in_case(text_take(&text), wanted);
            run->text.len += (size_t)utf8proc_encode_char(character, bytes);
        }
    }
    return run_take_string(run);
}

static struct json lower(const struct call *call)
{
    return string_in_case(call->run, call->arguments[0].text, CASE_LOWER);
}

static struct json upper(const struct call *call)
{
    return string_in_case(call->run, call->arguments[0].text, CASE_UPPER);
}

static struct json length(const struct call *call)
{
    return value_number((double)text_length(call->arguments[0].text));
}

/* Undefined unless every piece is a string. */
static struct json join_pieces(struct run *run, const struct json *pieces, size_t count,
                               struct slice separator)
{
    for (size_t i = 0; i < count; i++) {
        if (pieces[i].type != JSON_STRING) {
            run->text.len = 0;
            return UNDEFINED;
        }
        run_append(run, i > 0 ? separator : SLICE_NONE);
        run_append(run, pieces[i].text);
    }
    return run_take_string(run);
}

static struct json concat(const struct call *call)
{
    return join_pieces(call->run, call->arguments, call->count, SLICE_NONE);
}

static struct json join(const struct call *call)
{
    const struct json *array = &call->arguments[0];
    return join_pieces(call->run, array->items, array->count, call->arguments[1].text);
}

static struct json split(const struct call *call)
{
    struct run *run = call->run;
    struct slice rest = call->arguments[0].text;
    struct slice separator = call->arguments[1].text;
    struct value_list pieces = {0};
    size_t offset = 0;
    while (separator.len > 0 && run_step(run, 1) && text_find(rest, separator, &offset)) {
        value_list_add(run, run->scratch, &pieces, value_string(slice_head(rest, offset)));
        rest = slice_after(rest, offset + separator.len);
    }
    value_list_add(run, run->scratch, &pieces, value_string(rest));
    return value_list_array(&pieces);
}

static struct json replace(const struct call *call)
{
    struct run *run = call->run;
    struct slice rest = call->arguments[0].text;
    struct slice old = call->arguments[1].text;
    size_t offset = 0;
    while (old.len > 0 && run_step(run, 1) && text_find(rest, old, &offset)) {
        run_append(run, slice_head(rest, offset));
        run_append(run, call->arguments[2].text);
        rest = slice_after(rest, offset + old.len);
    }
    run_append(run, rest);
    return run_take_string(run);
}

static struct json replicate(const struct call *call)
{
    struct slice text = call->arguments[0].text;
    double wanted = call->arguments[1].number;
    size_t times = call_clamped(call, 1, MAX_REPLICATED_LENGTH + 1);
    if (!isfinite(wanted) || wanted < 0 || text_length(text) * times > MAX_REPLICATED_LENGTH) {
        return UNDEFINED;
    }
    for (size_t i = 0; i < times && text.len > 0; i++) {
        run_append(call->run, text);
    }
    return run_take_string(call->run);
}

static struct slice take_character(struct slice *rest)
{
    struct slice character = slice_head(*rest, text_offset(*rest, 1));
    *rest = slice_after(*rest, character.len);
    return character;
}

static struct json reverse(const struct call *call)
{
    struct slice rest = call->arguments[0].text;
    struct slice reversed = {.len = rest.len};
    char *bytes = RUN_NEW_ARRAY(call->run, char, rest.len);
    while (rest.len > 0) {
        struct slice character = take_character(&rest);
        memcpy(bytes + rest.len, character.ptr, character.len);
    }
    reversed.ptr = bytes;
    return value_string(reversed);
}

/* As many characters from the start as a number argument says. */
static struct slice first_characters(const struct call *call, size_t index, struct slice text)
{
    return slice_head(text, text_offset(text, call_clamped(call, index, text.len)));
}

static struct json left(const struct call *call)
{
    return value_string(first_characters(call, 1, call->arguments[0].text));
}

static struct json right(const struct call *call)
{
    struct slice text = call->arguments[0].text;
    size_t total = text_length(text);
    return value_string(slice_after(text, text_offset(text, total - call_clamped(call, 1, total))));
}

static struct json substring(const struct call *call)
{
    struct slice text = call->arguments[0].text;
    struct slice rest = slice_after(text, first_characters(call, 1, text).len);
    return value_string(call->count > 2 ? first_characters(call, 2, rest) : rest);
}

static bool is_white_space(int32_t character)
{
    utf8proc_category_t category = utf8proc_category(character);
    return (character >= '\t' && character <= '\r') || category == UTF8PROC_CATEGORY_ZS ||
           category == UTF8PROC_CATEGORY_ZL || category == UTF8PROC_CATEGORY_ZP;
}

static bool is_trimmed(const struct call *call, struct slice character)
{
    if (call->count == 1) {
        return is_white_space(text_take(&character));
    }
    struct slice set = call->arguments[1].text;
    size_t offset = 0;
    return run_step(call->run, set.len / BYTES_PER_STEP) && text_find(set, character, &offset);
}

static struct json trim(const struct call *call)
{
    unsigned ends = call->function->variant;
    struct slice text = call->arguments[0].text;
    while (ends & TRIM_START && text.len > 0) {
        struct slice rest = text;
        if (!is_trimmed(call, take_character(&rest))) {
            break;
        }
        text = rest;
    }
    while (ends & TRIM_END && text.len > 0) {
        struct slice last = text_last(text);
        if (!is_trimmed(call, last)) {
            break;
        }
        text.len -= last.len;
    }
    return value_string(text);
}

const struct function STRING_FUNCTIONS[] = {
    {"CONCAT", "ss*", concat},
    {"LEFT", "sn", left},
    {"LENGTH", "s", length},
    {"LOWER", "s", lower},
    {"LTRIM", "s|s", trim, TRIM_START},
    {"REPLACE", "sss", replace},
    {"REPLICATE", "sn", replicate},
    {"REVERSE", "s", reverse},
    {"RIGHT", "sn", right},
    {"RTRIM", "s|s", trim, TRIM_END},
    {"STRINGJOIN", "as", join},
    {"STRINGSPLIT", "ss", split},
    {"SUBSTRING", "sn|n", substring},
    {"TRIM", "s|s", trim, TRIM_START | TRIM_END},
    {"UPPER", "s", upper},
    {0},
};
