/* calendar.c: converts between ticks, dates and text. */
#include "base/calendar.h"

#include <inttypes.h>
#include <stdio.h>
#include <time.h>

enum {
    TM_FIRST_YEAR = 1900,
    LAST_YEAR = 9999,
    FRACTION_DIGITS = 7,
    DECIMAL = 10,
    CENTURY = 100,
    NOON = 12,
    WEEK_DAYS = 7,
    EPOCH_WEEKDAY = 4,
    SHORT_NAME_LENGTH = 3,
};

static const struct field_rule {
    int64_t least;
    int64_t most;
    const char *separators; /* One of which comes before it in text. */
    size_t digits;
} RULES[FIELD_COUNT] = {
    [FIELD_YEAR] = {1, LAST_YEAR, "", 4},
    [FIELD_MONTH] = {1, YEAR_MONTHS, "-", 2},
    [FIELD_DAY] = {1, 31, "-", 2},
    [FIELD_HOUR] = {0, 23, "T ", 2},
    [FIELD_MINUTE] = {0, 59, ":", 2},
    [FIELD_SECOND] = {0, 59, ":", 2},
    [FIELD_FRACTION] = {0, SECOND_TICKS - 1, ".", FRACTION_DIGITS},
};

bool ticks_in_range(int64_t ticks)
{
    return ticks >= FIRST_TICK && ticks <= LAST_TICK;
}

struct date date_of_ticks(int64_t ticks)
{
    time_t seconds = floor_divide(ticks, SECOND_TICKS);
    struct tm parts;
    gmtime_r(&seconds, &parts);
    return (struct date){{parts.tm_year + TM_FIRST_YEAR, parts.tm_mon + 1, parts.tm_mday,
                          parts.tm_hour, parts.tm_min, parts.tm_sec,
                          ticks - seconds * SECOND_TICKS}};
}

int64_t months_of_ticks(int64_t ticks)
{
    struct date date = date_of_ticks(ticks);
    return date.fields[FIELD_YEAR] * YEAR_MONTHS + date.fields[FIELD_MONTH] - 1;
}

bool ticks_of_date(const struct date *date, int64_t *ticks)
{
    const int64_t *fields = date->fields;
    for (size_t i = 0; i < FIELD_COUNT; i++) {
        if (fields[i] < RULES[i].least || fields[i] > RULES[i].most) {
            return false;
        }
    }
    struct tm parts = {
        .tm_year = (int)fields[FIELD_YEAR] - TM_FIRST_YEAR,
        .tm_mon = (int)fields[FIELD_MONTH] - 1,
        .tm_mday = (int)fields[FIELD_DAY],
        .tm_hour = (int)fields[FIELD_HOUR],
        .tm_min = (int)fields[FIELD_MINUTE],
        .tm_sec = (int)fields[FIELD_SECOND],
    };
    *ticks = timegm(&parts) * SECOND_TICKS + fields[FIELD_FRACTION];
    /* timegm carries a day that the month lacks into the next one. */
    return parts.tm_mday == fields[FIELD_DAY];
}

bool ticks_add_months(int64_t *ticks, int64_t months)
{
    if (__builtin_add_overflow(months, months_of_ticks(*ticks), &months) || months < 0) {
        return false;
    }
    struct date date = date_of_ticks(*ticks);
    date.fields[FIELD_YEAR] = months / YEAR_MONTHS;
    date.fields[FIELD_MONTH] = months % YEAR_MONTHS + 1;
    for (; date.fields[FIELD_DAY] > 0; date.fields[FIELD_DAY]--) {
        if (ticks_of_date(&date, ticks)) {
            return true;
        }
    }
    return false;
}

static bool take_field(struct slice *rest, enum date_field field, int64_t *value)
{
    const struct field_rule *rule = &RULES[field];
    if (field != FIELD_YEAR) {
        if (!slice_has_any(slice_head(*rest, 1), rule->separators)) {
            return false;
        }
        *rest = slice_after(*rest, 1);
    }
    struct slice digits = slice_head(*rest, rule->digits);
    *rest = slice_after(*rest, digits.len);
    uint64_t number = 0;
    if (!slice_to_u64(digits, &number) || (digits.len < rule->digits && field != FIELD_FRACTION)) {
        return false;
    }
    for (size_t i = digits.len; i < rule->digits; i++) {
        number *= DECIMAL;
    }
    *value = (int64_t)number;
    return true;
}

bool ticks_parse(struct slice text, int64_t *ticks)
{
    if (text.len > 0 && text.ptr[text.len - 1] == 'Z') {
        text.len--;
    }
    struct date date = {0};
    for (enum date_field field = FIELD_YEAR; field < FIELD_COUNT; field++) {
        if (text.len == 0 && (field == FIELD_HOUR || field == FIELD_FRACTION)) {
            break;
        }
        if (!take_field(&text, field, &date.fields[field])) {
            return false;
        }
    }
    return text.len == 0 && ticks_of_date(&date, ticks);
}

static void write_padded(struct buffer *out, int64_t number, size_t width)
{
    buffer_printf(out, "%0*" PRId64, (int)width, number);
}

/* One or two letters ask for the number, three for the start of the name, and more for all of it.
 */
static void write_number_or_name(struct buffer *out, int64_t number, const char *name, size_t width)
{
    if (width < SHORT_NAME_LENGTH) {
        write_padded(out, number, width);
    } else {
        buffer_append(out,
                      slice_head(slice_from(name), width > SHORT_NAME_LENGTH ? SIZE_MAX : width));
    }
}

static bool write_fraction(struct buffer *out, int64_t fraction, size_t width, bool drops_zeros)
{
    if (width > FRACTION_DIGITS) {
        return false;
    }
    size_t start = out->len;
    write_padded(out, fraction, FRACTION_DIGITS);
    out->len = start + width;
    while (drops_zeros && out->len > start && out->data[out->len - 1] == '0') {
        out->len--;
    }
    return true;
}

static const char *weekday_name(int64_t ticks)
{
    static const char *const names[] = {"Sunday",   "Monday", "Tuesday", "Wednesday",
                                        "Thursday", "Friday", "Saturday"};
    int64_t days = floor_divide(ticks, DAY_TICKS) + EPOCH_WEEKDAY;
    return names[days - floor_divide(days, WEEK_DAYS) * WEEK_DAYS];
}

/* `letters` is a run of one character. */
static bool write_specifier(struct buffer *out, int64_t ticks, const int64_t *fields,
                            struct slice letters)
{
    static const char *const months[] = {"January",   "February", "March",    "April",
                                         "May",       "June",     "July",     "August",
                                         "September", "October",  "November", "December"};
    size_t width = letters.len;
    size_t clock_width = min_u64(width, 2);
    switch (letters.ptr[0]) {
    case 'y':
        write_padded(out, width <= 2 ? fields[FIELD_YEAR] % CENTURY : fields[FIELD_YEAR], width);
        break;
    case 'M':
        write_number_or_name(out, fields[FIELD_MONTH], months[fields[FIELD_MONTH] - 1], width);
        break;
    case 'd':
        write_number_or_name(out, fields[FIELD_DAY], weekday_name(ticks), width);
        break;
    case 'H':
        write_padded(out, fields[FIELD_HOUR], clock_width);
        break;
    case 'h':
        write_padded(out, (fields[FIELD_HOUR] + NOON - 1) % NOON + 1, clock_width);
        break;
    case 'm':
        write_padded(out, fields[FIELD_MINUTE], clock_width);
        break;
    case 's':
        write_padded(out, fields[FIELD_SECOND], clock_width);
        break;
    case 't':
        buffer_append(out, slice_of(fields[FIELD_HOUR] < NOON ? "AM" : "PM", clock_width));
        break;
    case 'f':
    case 'F':
        return write_fraction(out, fields[FIELD_FRACTION], width, letters.ptr[0] == 'F');
    default:
        buffer_append(out, letters);
    }
    return true;
}

bool ticks_format(struct buffer *out, int64_t ticks, struct slice format)
{
    struct date date = date_of_ticks(ticks);
    while (format.len > 0) {
        size_t len = 1;
        if (slice_strip_prefix(&format, "\\")) {
            buffer_append(out, slice_head(format, 1));
        } else {
            while (len < format.len && format.ptr[len] == format.ptr[0]) {
                len++;
            }
            if (!write_specifier(out, ticks, date.fields, slice_head(format, len))) {
                return false;
            }
        }
        format = slice_after(format, len);
    }
    return true;
}
