#include "base/clock.h"

#include "base/locale.h"

#include <errno.h>
#include <time.h>

/* The program never calls setlocale, so day and month names are English. */
#define HTTP_DATE_FORMAT "%a, %d %b %Y %H:%M:%S GMT"

enum {
    DATE_TEXT_SIZE = 40
};

static uint64_t read_ns(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (uint64_t)now.tv_sec * SECOND_MS * MILLISECOND_NS + (uint64_t)now.tv_nsec;
}

uint64_t clock_wall_ms(void)
{
    return read_ns(CLOCK_REALTIME) / MILLISECOND_NS;
}

uint64_t clock_steady_ns(void)
{
    return read_ns(CLOCK_MONOTONIC);
}

uint64_t clock_uptime_ms(void)
{
    return read_ns(CLOCK_BOOTTIME) / MILLISECOND_NS;
}

uint64_t clock_steady_ms(void)
{
    return clock_steady_ns() / MILLISECOND_NS;
}

void clock_sleep_ms(uint64_t ms)
{
    struct timespec left = {(time_t)(ms / SECOND_MS), (long)(ms % SECOND_MS * MILLISECOND_NS)};
    while (nanosleep(&left, &left) != 0 && errno == EINTR) {
    }
}

static struct tm calendar_of(uint64_t wall_ms)
{
    time_t seconds = (time_t)(wall_ms / SECOND_MS);
    struct tm calendar = {0};
    gmtime_r(&seconds, &calendar);
    return calendar;
}

void clock_write_http_date(struct buffer *out, uint64_t wall_ms)
{
    struct tm calendar = calendar_of(wall_ms);
    char *text = buffer_reserve(out, DATE_TEXT_SIZE);
    locale_t previous = locale_use_plain();
    out->len += strftime(text, DATE_TEXT_SIZE, HTTP_DATE_FORMAT, &calendar);
    uselocale(previous);
}

bool clock_parse_http_date(struct slice text, uint64_t *wall_ms)
{
    /* Requests arrive in runs with the same date, and the C library takes a lock to convert one. */
    static _Thread_local char last_text[DATE_TEXT_SIZE];
    static _Thread_local time_t last_seconds = -1;

    if (text.len == 0 || text.len >= sizeof last_text || memchr(text.ptr, '\0', text.len)) {
        return false;
    }
    if (!slice_is(text, last_text)) {
        memcpy(last_text, text.ptr, text.len);
        last_text[text.len] = '\0';
        struct tm calendar = {0};
        locale_t previous = locale_use_plain();
        const char *end = strptime(last_text, HTTP_DATE_FORMAT, &calendar);
        uselocale(previous);
        last_seconds = end == last_text + text.len ? timegm(&calendar) : -1;
    }
    *wall_ms = (uint64_t)last_seconds * SECOND_MS;
    return last_seconds >= 0;
}

void clock_write_iso_date(struct buffer *out, uint64_t wall_ms)
{
    struct tm calendar = calendar_of(wall_ms);
    char *text = buffer_reserve(out, DATE_TEXT_SIZE);
    out->len += strftime(text, DATE_TEXT_SIZE, "%Y-%m-%dT%H:%M:%S", &calendar);
    buffer_printf(out, ".%03uZ", (unsigned)(wall_ms % SECOND_MS));
}
