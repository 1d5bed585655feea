#include "cli/quantity.h"

#include "base/calendar.h"

#include <math.h>
#include <stdio.h>

enum {
    GROUP_SIZE = 3, /* Of the digits between commas. */
    MAX_NUMBER_SIZE = 24,
    USUAL_DECIMALS = 2,
    MAX_DECIMALS = 12
};

#define DIGITS "0123456789"

struct unit {
    const char *name;
    double factor;
};

static const struct unit SIZE_UNITS[] = {
    {"", 1},      {"B", 1},   {"byte", 1}, {"bytes", 1}, {"K", KIB}, {"KB", KIB},
    {"KiB", KIB}, {"M", MIB}, {"MB", MIB}, {"MiB", MIB}, {0},
};

static const struct unit RATE_UNITS[] = {{"", 1}, {"k", 1e3}, {"M", 1e6}, {0}};

static const struct unit DURATION_UNITS[] = {
    {"s", 1},        {"second", 1}, {"seconds", 1}, {"m", 60},       {"min", 60},  {"minute", 60},
    {"minutes", 60}, {"h", 3600},   {"hour", 3600}, {"hours", 3600}, {"d", 86400}, {"day", 86400},
    {"days", 86400}, {0},
};

static bool is_digits(struct slice text)
{
    return text.len > 0 && slice_trim(text, DIGITS).len == 0;
}

static bool could_lead_thousands(struct slice digits)
{
    return is_digits(digits) && digits.len <= GROUP_SIZE && digits.ptr[0] != '0';
}

/* Appends its digits. False unless any commas are between thousands. */
static bool take_whole_part(struct slice text, struct buffer *digits)
{
    bool has_more = slice_has_any(text, ",");
    struct slice group = slice_cut(&text, ',');
    bool is_valid = has_more ? could_lead_thousands(group) : true;
    buffer_append(digits, group);
    while (has_more) {
        has_more = slice_has_any(text, ",");
        group = slice_cut(&text, ',');
        is_valid &= group.len == GROUP_SIZE;
        buffer_append(digits, group);
    }
    return is_valid;
}

/* Takes only digits, commas and points. */
static enum rc parse_number(struct slice text, double *out, struct err *err)
{
    struct slice fraction = text;
    struct slice whole = slice_cut(&fraction, '.');
    if (could_lead_thousands(whole) && fraction.len == GROUP_SIZE && is_digits(fraction)) {
        return err_set(
            err, RC_USAGE,
            "the point in '%.*s' could mark thousands or decimals; leave it out, or add a 0",
            SLICE_ARG(text));
    }
    struct buffer plain = {0};
    bool is_valid = take_whole_part(whole, &plain) && (fraction.len == 0 || is_digits(fraction));
    buffer_printf(&plain, ".%.*s", SLICE_ARG(fraction));
    buffer_byte(&plain, '\0');
    *out = strtod(plain.data, NULL);
    buffer_free(&plain);
    if (!is_valid) {
        return err_set(err, RC_USAGE,
                       "in '%.*s', commas must part thousands and one point the decimals",
                       SLICE_ARG(text));
    }
    return *out > 0 ? RC_OK : err_set(err, RC_USAGE, "it must be above 0");
}

static enum rc parse_with_unit(struct slice text, const struct unit *units, const char *examples,
                               double *out, struct err *err)
{
    size_t len = 0;
    while (len < text.len && slice_has_any(slice_of(text.ptr + len, 1), DIGITS ",.")) {
        len++;
    }
    struct slice name = slice_trim(slice_after(text, len), " ");
    while (units->name && !slice_is_nocase(name, units->name)) {
        units++;
    }
    if (len == 0 || len > MAX_NUMBER_SIZE || !units->name) {
        return err_set(err, RC_USAGE, "'%.*s' is not %s", SLICE_ARG(text), examples);
    }
    TRY(parse_number(slice_head(text, len), out, err));
    *out *= units->factor;
    return RC_OK;
}

enum rc quantity_parse_size(struct slice text, double *bytes, struct err *err)
{
    return parse_with_unit(slice_trim(text, " "), SIZE_UNITS, "a size such as 512, 1KB or 1.5 MiB",
                           bytes, err);
}

enum rc quantity_parse_rate(struct slice text, double *per_second, struct err *err)
{
    text = slice_trim(text, " ");
    slice_strip_suffix(&text, "/s");
    return parse_with_unit(text, RATE_UNITS, "a number a second such as 500, 10,000 or 2.5k",
                           per_second, err);
}

struct quantity_text quantity_show(double value)
{
    int leading_zeros = value > 0 && value < 1 ? -(int)floor(log10(value)) : 0;
    char plain[QUANTITY_TEXT_SIZE / 2];
    snprintf(plain, sizeof plain, "%.*f", (int)fmin(USUAL_DECIMALS + leading_zeros, MAX_DECIMALS),
             value);
    struct slice fraction = slice_from(plain);
    struct slice whole = slice_cut(&fraction, '.');
    while (slice_strip_suffix(&fraction, "0")) {
    }
    struct quantity_text shown = {0};
    char *next = shown.text;
    for (size_t i = 0; i < whole.len; i++) {
        if (i > 0 && (whole.len - i) % GROUP_SIZE == 0) {
            *next++ = ',';
        }
        *next++ = whole.ptr[i];
    }
    if (fraction.len > 0) {
        *next++ = '.';
        memcpy(next, fraction.ptr, fraction.len);
    }
    return shown;
}

enum rc quantity_parse_duration(struct slice text, double *seconds, struct err *err)
{
    return parse_with_unit(text, DURATION_UNITS, "a duration such as 90s, 15m, 12h or 7d", seconds,
                           err);
}

/* Z, or a sign and the hours, with or without minutes. */
static bool parse_zone(struct slice zone, int64_t *ticks)
{
    static const uint64_t MAX_HOURS = 14;
    uint64_t hours = 0;
    uint64_t minutes = 0;
    int64_t sign = zone.ptr[0] == '-' ? -1 : 1;
    struct slice rest = slice_after(zone, 3);
    slice_strip_prefix(&rest, ":");
    bool is_valid = slice_is_nocase(zone, "Z") ||
                    (slice_has_any(slice_head(zone, 1), "+-") && zone.len >= 3 &&
                     slice_to_u64(slice_of(zone.ptr + 1, 2), &hours) && hours <= MAX_HOURS &&
                     (zone.len == 3 || (rest.len == 2 && slice_to_u64(rest, &minutes))));
    *ticks = sign * ((int64_t)hours * HOUR_TICKS + (int64_t)minutes * MINUTE_TICKS);
    return is_valid && (int64_t)minutes * MINUTE_TICKS < HOUR_TICKS;
}

enum rc quantity_parse_time(struct slice text, uint64_t *wall_ms, struct err *err)
{
    static const size_t DATE_SIZE = sizeof "2027-01-04" - 1;
    static const size_t TO_MINUTES = sizeof "2027-01-04T22:00" - 1;
    static const size_t TO_MILLISECONDS = sizeof "2027-01-04T22:00:00.000" - 1;
    text = slice_trim(text, " \t\r\n");
    struct buffer plain = {0};
    size_t end = min_u64(text.len, DATE_SIZE + 1);
    while (end < text.len && strchr(DIGITS ":.,", text.ptr[end])) {
        end++;
    }
    struct slice zone = slice_trim(slice_after(text, end), " ");
    for (size_t i = 0; i < min_u64(end, TO_MILLISECONDS); i++) {
        bool parts_them = i == DATE_SIZE && strchr(" t", text.ptr[i]);
        buffer_byte(&plain, parts_them ? 'T' : (uint8_t)(text.ptr[i] == ',' ? '.' : text.ptr[i]));
    }
    buffer_text(&plain, end == TO_MINUTES ? ":00" : "");
    int64_t ticks = 0;
    int64_t offset = 0;
    bool is_time = ticks_parse(buffer_slice(&plain), &ticks) && ticks > DAY_TICKS;
    buffer_free(&plain);
    if (!is_time || (zone.len > 0 && !parse_zone(zone, &offset))) {
        return err_set(err, RC_USAGE, "'%.*s' is not a time such as 2027-01-04T22:00:00Z",
                       SLICE_ARG(text));
    }
    if (zone.len == 0) {
        return err_set(err, RC_USAGE,
                       "'%.*s' could be in any zone; give the time of day with Z for UTC, or with "
                       "an offset such as +01:00",
                       SLICE_ARG(text));
    }
    *wall_ms = (uint64_t)((ticks - offset) / MILLISECOND_TICKS);
    return RC_OK;
}
