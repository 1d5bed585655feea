/* function.c: finds functions and checks their arguments, once for all of them. */
#include "query/function.h"

static const char SPATIAL[] = "spatial functions";
static const char FULL_TEXT[] = "full-text search";

static const struct function REFUSED_FUNCTIONS[] = {
    {"FULLTEXTCONTAINS", .refused_as = FULL_TEXT},
    {"FULLTEXTCONTAINSALL", .refused_as = FULL_TEXT},
    {"FULLTEXTCONTAINSANY", .refused_as = FULL_TEXT},
    {"FULLTEXTSCORE", .refused_as = FULL_TEXT},
    {"RRF", .refused_as = FULL_TEXT},
    {"ST_AREA", .refused_as = SPATIAL},
    {"ST_DISTANCE", .refused_as = SPATIAL},
    {"ST_INTERSECTS", .refused_as = SPATIAL},
    {"ST_ISVALID", .refused_as = SPATIAL},
    {"ST_ISVALIDDETAILED", .refused_as = SPATIAL},
    {"ST_WITHIN", .refused_as = SPATIAL},
    {"VECTORDISTANCE", .refused_as = "vector search"},
    {0},
};

static const struct function *const FAMILIES[] = {
    AGGREGATE_FUNCTIONS, SEARCH_FUNCTIONS, ARRAY_FUNCTIONS, TYPE_FUNCTIONS,    STRING_FUNCTIONS,
    MATH_FUNCTIONS,      DATE_FUNCTIONS,   REGEX_FUNCTIONS, REFUSED_FUNCTIONS,
};

const struct function *function_find(struct slice name)
{
    char initial = ascii_lower(name.ptr[0]);
    for (size_t i = 0; i < COUNT_OF(FAMILIES); i++) {
        for (const struct function *function = FAMILIES[i]; function->name; function++) {
            if (ascii_lower(function->name[0]) == initial &&
                slice_is_nocase(name, function->name)) {
                return function;
            }
        }
    }
    return NULL;
}

bool function_takes(const struct function *function, size_t argument_count)
{
    const char *signature = function->signature;
    size_t required = strcspn(signature, "|*");
    size_t most = strlen(signature) - (strchr(signature, '|') ? 1 : 0);
    return argument_count >= required && (argument_count <= most || strchr(signature, '*'));
}

static bool has_type(const struct json *value, char letter)
{
    int64_t integer = 0;
    switch (letter) {
    case 'a':
        return value->type == JSON_ARRAY;
    case 'b':
        return value->type == JSON_BOOLEAN;
    case 'i':
        return value_to_integer(value, &integer);
    case 'n':
        return value->type == JSON_NUMBER;
    case 'o':
        return value->type == JSON_OBJECT;
    case 's':
        return value->type == JSON_STRING;
    default:
        return true;
    }
}

struct json function_call(struct run *run, const struct function *function,
                          const struct json *arguments, size_t count)
{
    const char *letter = function->signature;
    size_t steps = 0;
    for (size_t i = 0; i < count; i++) {
        letter += *letter == '|';
        if (!has_type(&arguments[i], *letter)) {
            return UNDEFINED;
        }
        letter += letter[1] != '*';
        steps += arguments[i].count + arguments[i].text.len / BYTES_PER_STEP;
    }
    struct call call = {run, function, arguments, count};
    return run_step(run, steps) ? function->apply(&call) : UNDEFINED;
}

int64_t call_integer(const struct call *call, size_t index, int64_t fallback)
{
    int64_t integer = fallback;
    if (index < call->count) {
        value_to_integer(&call->arguments[index], &integer);
    }
    return integer;
}

size_t call_clamped(const struct call *call, size_t index, size_t most)
{
    double number = call->arguments[index].number;
    if (number >= (double)most) {
        return most;
    }
    return number > 0 ? (size_t)number : 0;
}
