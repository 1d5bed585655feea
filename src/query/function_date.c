/* function_date.c: the date and time functions. An invalid date or part gives undefined. */
#include "query/function.h"

#include "base/calendar.h"

enum {
    TICK_NANOSECONDS = 100,
    MAX_PART_NAMES = 3,
};

enum form {
    FORM_TEXT,
    FORM_TICKS,
    FORM_TIMESTAMP,
};

/* A part's length is in months or in ticks. A nanosecond, being less than a tick, has neither. */
static const struct part {
    const char *names[MAX_PART_NAMES];
    enum date_field field;
    int64_t months;
    int64_t ticks;
} PARTS[] = {
    {{"year", "yyyy", "yy"}, FIELD_YEAR, .months = YEAR_MONTHS},
    {{"month", "mm", "m"}, FIELD_MONTH, .months = 1},
    {{"day", "dd", "d"}, FIELD_DAY, .ticks = DAY_TICKS},
    {{"hour", "hh"}, FIELD_HOUR, .ticks = HOUR_TICKS},
    {{"minute", "mi", "n"}, FIELD_MINUTE, .ticks = MINUTE_TICKS},
    {{"second", "ss", "s"}, FIELD_SECOND, .ticks = SECOND_TICKS},
    {{"millisecond", "ms"}, FIELD_FRACTION, .ticks = MILLISECOND_TICKS},
    {{"microsecond", "mcs"}, FIELD_FRACTION, .ticks = MICROSECOND_TICKS},
    {{"nanosecond", "ns"}, FIELD_FRACTION},
};

/* 1601, before which no bin may start. */
static const int64_t WINDOWS_EPOCH = -134774 * DAY_TICKS;

static const struct part *part_argument(const struct call *call, size_t index)
{
    for (size_t i = 0; i < COUNT_OF(PARTS); i++) {
        for (size_t j = 0; j < MAX_PART_NAMES && PARTS[i].names[j]; j++) {
            if (slice_is_nocase(call->arguments[index].text, PARTS[i].names[j])) {
                return &PARTS[i];
            }
        }
    }
    return NULL;
}

static bool moment_argument(const struct call *call, size_t index, int64_t *ticks)
{
    return ticks_parse(call->arguments[index].text, ticks);
}

static struct json formatted(struct run *run, int64_t ticks, struct slice format)
{
    bool valid = ticks_in_range(ticks) && ticks_format(&run->text, ticks, format);
    struct json text = run_take_string(run);
    return valid ? text : UNDEFINED;
}

static struct json moment_in(const struct call *call, enum form form, int64_t ticks)
{
    if (form == FORM_TEXT) {
        return formatted(call->run, ticks, SLICE("yyyy-MM-ddTHH:mm:ss.fffffffZ"));
    }
    return call_integer_result(call,
                               form == FORM_TICKS ? ticks : floor_divide(ticks, MILLISECOND_TICKS));
}

static struct json shifted(const struct call *call, int64_t ticks, const struct part *part,
                           int64_t count)
{
    int64_t distance = count / TICK_NANOSECONDS;
    if (!part || (part->ticks && __builtin_mul_overflow(count, part->ticks, &distance)) ||
        (part->months && __builtin_mul_overflow(count, part->months, &distance))) {
        return UNDEFINED;
    }
    bool exists = part->months ? ticks_add_months(&ticks, distance)
                               : !__builtin_add_overflow(ticks, distance, &ticks);
    return exists ? moment_in(call, FORM_TEXT, ticks) : UNDEFINED;
}

static struct json add(const struct call *call)
{
    int64_t ticks = 0;
    if (!moment_argument(call, 2, &ticks)) {
        return UNDEFINED;
    }
    return shifted(call, ticks, part_argument(call, 0), call_integer(call, 1, 0));
}

/* How many boundaries of the part lie between two moments. False if that does not fit. */
static bool boundaries(const struct part *part, int64_t start, int64_t end, int64_t *count)
{
    if (part->months) {
        *count = months_of_ticks(end) / part->months - months_of_ticks(start) / part->months;
    } else if (part->ticks) {
        *count = floor_divide(end, part->ticks) - floor_divide(start, part->ticks);
    } else {
        return !__builtin_mul_overflow(end - start, TICK_NANOSECONDS, count);
    }
    return true;
}

static struct json difference(const struct call *call)
{
    const struct part *part = part_argument(call, 0);
    int64_t start = 0;
    int64_t end = 0;
    int64_t count = 0;
    bool exists = part && moment_argument(call, 1, &start) && moment_argument(call, 2, &end) &&
                  boundaries(part, start, end, &count);
    return exists ? call_integer_result(call, count) : UNDEFINED;
}

/* How many whole parts have passed since `origin`, rounded down. False if that does not fit. */
static bool elapsed(const struct part *part, int64_t origin, int64_t ticks, int64_t *count)
{
    if (part->ticks) {
        *count = floor_divide(ticks - origin, part->ticks);
        return true;
    }
    if (!part->months) {
        return boundaries(part, origin, ticks, count);
    }
    int64_t months = months_of_ticks(ticks) - months_of_ticks(origin);
    bool exists = ticks_add_months(&origin, months);
    *count = floor_divide(months - (origin > ticks), part->months);
    return exists;
}

static struct json bin(const struct call *call)
{
    const struct part *part = part_argument(call, 1);
    int64_t size = call_integer(call, 2, 1);
    int64_t ticks = 0;
    int64_t origin = 0;
    int64_t count = 0;
    bool exists = part && size > 0 && moment_argument(call, 0, &ticks) &&
                  (call->count <= 3 || moment_argument(call, 3, &origin)) &&
                  origin >= WINDOWS_EPOCH && elapsed(part, origin, ticks, &count) &&
                  !__builtin_mul_overflow(floor_divide(count, size), size, &count);
    return exists ? shifted(call, origin, part, count) : UNDEFINED;
}

static struct json part_of(const struct call *call, size_t index, const struct part *part)
{
    int64_t ticks = 0;
    if (!part || !moment_argument(call, index, &ticks)) {
        return UNDEFINED;
    }
    int64_t value = date_of_ticks(ticks).fields[part->field];
    if (part->field == FIELD_FRACTION) {
        value = part->ticks ? value / part->ticks : value * TICK_NANOSECONDS;
    }
    return call_integer_result(call, value);
}

static struct json named_part(const struct call *call)
{
    return part_of(call, 1, part_argument(call, 0));
}

/* PARTS starts in the order of the fields. */
static struct json fixed_part(const struct call *call)
{
    return part_of(call, 0, &PARTS[call->function->variant]);
}

static struct json from_parts(const struct call *call)
{
    struct date date;
    for (size_t i = 0; i < FIELD_COUNT; i++) {
        date.fields[i] = call_integer(call, i, 0);
    }
    int64_t ticks = 0;
    return ticks_of_date(&date, &ticks) ? moment_in(call, FORM_TEXT, ticks) : UNDEFINED;
}

static struct json from_number(const struct call *call)
{
    int64_t unit = call->function->variant == FORM_TICKS ? 1 : MILLISECOND_TICKS;
    int64_t ticks = 0;
    bool overflows = __builtin_mul_overflow(call_integer(call, 0, 0), unit, &ticks);
    return overflows ? UNDEFINED : moment_in(call, FORM_TEXT, ticks);
}

static struct json to_number(const struct call *call)
{
    int64_t ticks = 0;
    bool valid = moment_argument(call, 0, &ticks);
    return valid ? moment_in(call, call->function->variant, ticks) : UNDEFINED;
}

static struct json format(const struct call *call)
{
    int64_t ticks = 0;
    bool valid = moment_argument(call, 0, &ticks);
    return valid ? formatted(call->run, ticks, call->arguments[1].text) : UNDEFINED;
}

static struct json is_date_time(const struct call *call)
{
    int64_t ticks = 0;
    return value_boolean(call->arguments[0].type == JSON_STRING &&
                         moment_argument(call, 0, &ticks));
}

static int64_t ticks_of_ms(uint64_t ms)
{
    return (int64_t)ms * MILLISECOND_TICKS;
}

static struct json current(const struct call *call)
{
    return moment_in(call, call->function->variant, ticks_of_ms(call->run->now_ms));
}

static struct json at_first_page(const struct call *call)
{
    return moment_in(call, call->function->variant, ticks_of_ms(call->run->first_page_ms));
}

static struct json now(const struct call *call)
{
    if (call->count < 2) {
        return call->count == 0 ? current(call) : UNDEFINED;
    }
    return shifted(call, ticks_of_ms(call->run->now_ms), part_argument(call, 0),
                   call_integer(call, 1, 0));
}

static struct json ago(const struct call *call)
{
    int64_t count = call_integer(call, 1, 0);
    if (count == INT64_MIN) {
        return UNDEFINED;
    }
    return shifted(call, ticks_of_ms(call->run->now_ms), part_argument(call, 0), -count);
}

const struct function DATE_FUNCTIONS[] = {
    {"AGO", "si", ago, .is_volatile = true},
    {"DATETIMEADD", "sis", add},
    {"DATETIMEBIN", "ss|is", bin},
    {"DATETIMEDIFF", "sss", difference},
    {"DATETIMEFORMAT", "ss", format},
    {"DATETIMEFROMPARTS", "iii|iiii", from_parts},
    {"DATETIMEPART", "ss", named_part},
    {"DATETIMETOTICKS", "s", to_number, FORM_TICKS},
    {"DATETIMETOTIMESTAMP", "s", to_number, FORM_TIMESTAMP},
    {"DAY", "s", fixed_part, FIELD_DAY},
    {"GETCURRENTDATETIME", "", current, FORM_TEXT, .is_volatile = true},
    {"GETCURRENTDATETIMESTATIC", "", at_first_page, FORM_TEXT, .is_volatile = true},
    {"GETCURRENTTICKS", "", current, FORM_TICKS, .is_volatile = true},
    {"GETCURRENTTICKSSTATIC", "", at_first_page, FORM_TICKS, .is_volatile = true},
    {"GETCURRENTTIMESTAMP", "", current, FORM_TIMESTAMP, .is_volatile = true},
    {"GETCURRENTTIMESTAMPSTATIC", "", at_first_page, FORM_TIMESTAMP, .is_volatile = true},
    {"IS_DATETIME", "x", is_date_time},
    {"MONTH", "s", fixed_part, FIELD_MONTH},
    {"NOW", "|si", now, FORM_TEXT, .is_volatile = true},
    {"TICKSTODATETIME", "i", from_number, FORM_TICKS},
    {"TIMESTAMPTODATETIME", "i", from_number, FORM_TIMESTAMP},
    {"YEAR", "s", fixed_part, FIELD_YEAR},
    {0},
};
