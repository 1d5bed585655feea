/* function_search.c: functions that look for one string in another. */
#include "query/function.h"

#include "base/text.h"
#include "query/operators.h"

enum placement {
    ANYWHERE,
    AT_START,
    AT_END,
    WHOLE,
};

enum {
    NEEDS_ALL = 1,
    IGNORES_CASE = 2,
};

enum {
    TAKES_AFTER = 1,
    FROM_LAST = 2,
};

static struct slice comparable(const struct call *call, size_t index, bool ignores_case)
{
    struct slice text = call->arguments[index].text;
    return ignores_case ? string_in_case(call->run, text, CASE_FOLDED).text : text;
}

static bool occurs(struct slice text, struct slice part, enum placement placement)
{
    size_t offset = 0;
    switch (placement) {
    case AT_START:
        return slice_starts_with(text, part);
    case AT_END:
        return part.len <= text.len && slice_equal(slice_after(text, text.len - part.len), part);
    case WHOLE:
        return slice_equal(text, part);
    default:
        return text_find(text, part, &offset);
    }
}

static struct json contains(const struct call *call)
{
    bool ignores_case = call_flag(call, 2);
    struct slice text = comparable(call, 0, ignores_case);
    return value_boolean(occurs(text, comparable(call, 1, ignores_case), call->function->variant));
}

/* The AND or the OR of a CONTAINS for each further argument. */
static struct json contains_several(const struct call *call)
{
    bool needs_all = call->function->variant & NEEDS_ALL;
    bool ignores_case = call->function->variant & IGNORES_CASE;
    struct slice text = comparable(call, 0, ignores_case);
    struct json result = value_boolean(needs_all);
    for (size_t i = 1; i < call->count && run_step(call->run, text.len / BYTES_PER_STEP); i++) {
        struct json found = UNDEFINED;
        if (call->arguments[i].type == JSON_STRING) {
            found = value_boolean(occurs(text, comparable(call, i, ignores_case), ANYWHERE));
        }
        result = needs_all ? operator_and(result, found) : operator_or(result, found);
    }
    return result;
}

static bool find_last(struct run *run, struct slice text, struct slice part, size_t *offset)
{
    for (size_t end = text.len + 1; end-- > part.len;) {
        *offset = end - part.len;
        if (!run_step(run, 1 + part.len / BYTES_PER_STEP)) {
            break;
        }
        if (slice_starts_with(slice_after(text, *offset), part)) {
            return true;
        }
    }
    return false;
}

static struct json position(struct slice text, bool found, size_t offset)
{
    return value_number(found ? (double)text_length(slice_head(text, offset)) : -1);
}

static struct json index_of(const struct call *call)
{
    struct slice text = call->arguments[0].text;
    size_t start = call->count > 2 ? text_offset(text, call_clamped(call, 2, text.len)) : 0;
    size_t offset = 0;
    bool found = text_find(slice_after(text, start), call->arguments[1].text, &offset);
    return position(text, found, start + offset);
}

/* The optional position is that of the last character that a match may cover. */
static struct json last_index_of(const struct call *call)
{
    struct slice text = call->arguments[0].text;
    if (call->count > 2) {
        text.len = text_offset(text, call_clamped(call, 2, text.len) + 1);
    }
    size_t offset = 0;
    bool found = find_last(call->run, text, call->arguments[1].text, &offset);
    return position(text, found, offset);
}

static struct json substring_beside(const struct call *call)
{
    unsigned variant = call->function->variant;
    struct slice text = call->arguments[0].text;
    struct slice part = call->arguments[1].text;
    size_t offset = 0;
    bool found = variant & FROM_LAST ? find_last(call->run, text, part, &offset)
                                     : text_find(text, part, &offset);
    if (!found) {
        return value_string(SLICE(""));
    }
    return value_string(variant & TAKES_AFTER ? slice_after(text, offset + part.len)
                                              : slice_head(text, offset));
}

const struct function SEARCH_FUNCTIONS[] = {
    {"CONTAINS", "ss|b", contains, ANYWHERE},
    {"CONTAINS_ALL_CI", "sx*", contains_several, NEEDS_ALL | IGNORES_CASE},
    {"CONTAINS_ALL_CS", "sx*", contains_several, NEEDS_ALL},
    {"CONTAINS_ANY_CI", "sx*", contains_several, IGNORES_CASE},
    {"CONTAINS_ANY_CS", "sx*", contains_several},
    {"ENDSWITH", "ss|b", contains, AT_END},
    {"INDEX_OF", "ss|n", index_of},
    {"LASTINDEXOF", "ss|n", last_index_of},
    {"LASTSUBSTRINGAFTER", "ss", substring_beside, FROM_LAST | TAKES_AFTER},
    {"LASTSUBSTRINGBEFORE", "ss", substring_beside, FROM_LAST},
    {"STARTSWITH", "ss|b", contains, AT_START},
    {"STRINGEQUALS", "ss|b", contains, WHOLE},
    {"SUBSTRINGAFTER", "ss", substring_beside, TAKES_AFTER},
    {"SUBSTRINGBEFORE", "ss", substring_beside},
    {0},
};
