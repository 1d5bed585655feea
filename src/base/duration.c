#include "base/duration.h"

#include "base/clock.h"

#include <ctype.h>
#include <inttypes.h>

enum {
    DECIMAL_BASE = 10
};

struct unit {
    char letter;
    uint64_t ms;
};

/* Each list is in the order that the text must follow, and ends with a zeroed unit. */
static const struct unit date_units[] = {
    {'Y', 365 * DAY_MS}, {'M', 30 * DAY_MS}, {'W', 7 * DAY_MS}, {'D', DAY_MS}, {0},
};
static const struct unit time_units[] = {{'H', HOUR_MS}, {'M', MINUTE_MS}, {'S', SECOND_MS}, {0}};

static struct slice take_digits(struct slice *text)
{
    size_t len = 0;
    while (len < text->len && isdigit((unsigned char)text->ptr[len])) {
        len++;
    }
    struct slice digits = slice_head(*text, len);
    *text = slice_after(*text, len);
    return digits;
}

static uint64_t fraction_of(uint64_t unit_ms, struct slice digits)
{
    uint64_t ms = 0;
    for (size_t i = digits.len; i > 0; i--) {
        ms = (ms + (uint64_t)(digits.ptr[i - 1] - '0') * unit_ms) / DECIMAL_BASE;
    }
    return ms;
}

static bool add_parts(struct slice text, const struct unit *unit, uint64_t *total)
{
    for (; text.len > 0; unit++) {
        uint64_t count = 0;
        bool valid = slice_to_u64(take_digits(&text), &count);
        struct slice fraction = slice_strip_prefix(&text, ".") ? take_digits(&text) : SLICE_NONE;
        while (text.len > 0 && unit->letter && unit->letter != text.ptr[0]) {
            unit++;
        }
        if (!valid || text.len == 0 || !unit->letter ||
            __builtin_mul_overflow(count, unit->ms, &count) ||
            __builtin_add_overflow(*total, count, total) ||
            __builtin_add_overflow(*total, fraction_of(unit->ms, fraction), total)) {
            return false;
        }
        text = slice_after(text, 1);
    }
    return true;
}

bool duration_parse(struct slice text, uint64_t *ms)
{
    *ms = 0;
    if (!slice_strip_prefix(&text, "P") || text.len == 0 || text.ptr[text.len - 1] == 'T') {
        return false;
    }
    struct slice date = slice_cut(&text, 'T');
    return add_parts(date, date_units, ms) && add_parts(text, time_units, ms);
}

void duration_write(struct buffer *out, uint64_t ms)
{
    buffer_byte(out, 'P');
    if (ms >= DAY_MS) {
        buffer_printf(out, "%" PRIu64 "D", ms / DAY_MS);
        ms %= DAY_MS;
        if (ms == 0) {
            return;
        }
    }
    buffer_byte(out, 'T');
    if (ms == 0) {
        buffer_text(out, "0S");
    }
    for (const struct unit *unit = time_units; ms > 0; unit++) {
        if (unit->ms == SECOND_MS) {
            buffer_printf(out, "%gS", (double)ms / (double)SECOND_MS);
            return;
        }
        if (ms >= unit->ms) {
            buffer_printf(out, "%" PRIu64 "%c", ms / unit->ms, unit->letter);
            ms %= unit->ms;
        }
    }
}
