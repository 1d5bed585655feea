/* calendar.h: moments in UTC, as ticks of 100 ns since 1970, from the year 1 to 9999. */
#pragma once

#include "base/buffer.h"

#define MICROSECOND_TICKS ((int64_t)10)
#define MILLISECOND_TICKS (1000 * MICROSECOND_TICKS)
#define SECOND_TICKS (1000 * MILLISECOND_TICKS)
#define MINUTE_TICKS (60 * SECOND_TICKS)
#define HOUR_TICKS (60 * MINUTE_TICKS)
#define DAY_TICKS (24 * HOUR_TICKS)

#define FIRST_TICK ((int64_t)(-719162 * DAY_TICKS))
#define LAST_TICK (2932897 * DAY_TICKS - 1)

enum {
    YEAR_MONTHS = 12
};

enum date_field {
    FIELD_YEAR,
    FIELD_MONTH,
    FIELD_DAY,
    FIELD_HOUR,
    FIELD_MINUTE,
    FIELD_SECOND,
    FIELD_FRACTION, /* Of a second, in ticks. */
    FIELD_COUNT,
};

struct date {
    int64_t fields[FIELD_COUNT];
};

/* Rounds down. The divisor is positive. */
static inline int64_t floor_divide(int64_t dividend, int64_t divisor)
{
    return dividend / divisor - (dividend % divisor < 0);
}

bool ticks_in_range(int64_t ticks);

/* These take ticks that are in range. */
struct date date_of_ticks(int64_t ticks);
int64_t months_of_ticks(int64_t ticks); /* Since January of the year 0. */

/* Takes .NET's custom date formats, in the invariant culture. False if the format is invalid. */
bool ticks_format(struct buffer *out, int64_t ticks, struct slice format);

/* These return false if there is no such moment. */
bool ticks_of_date(const struct date *date, int64_t *ticks);
bool ticks_add_months(int64_t *ticks, int64_t months); /* Stops at the end of a shorter month. */
bool ticks_parse(struct slice text, int64_t *ticks);   /* YYYY-MM-DD[Thh:mm:ss[.fffffff]][Z] */
