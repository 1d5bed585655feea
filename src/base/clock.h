/* clock.h: the time, and its text forms. Domain code is told the time and never asks here. */
#pragma once

#include "base/buffer.h"

#define SECOND_MS ((uint64_t)1000)
#define MINUTE_MS (60 * SECOND_MS)
#define HOUR_MS (60 * MINUTE_MS)
#define DAY_MS (24 * HOUR_MS)
#define MILLISECOND_NS ((uint64_t)1000000)

/* A deadline that never comes. */
#define NEVER UINT64_MAX

/* Since the Unix epoch. */
uint64_t clock_wall_ms(void);

/* Since an arbitrary moment; never go back. */
uint64_t clock_steady_ns(void);
uint64_t clock_steady_ms(void);

/* The same, but it also runs while the machine is suspended. */
uint64_t clock_uptime_ms(void);

/* Not for event loops. */
void clock_sleep_ms(uint64_t ms);

/* "Mon, 01 Jan 2024 00:00:00 GMT" */
void clock_write_http_date(struct buffer *out, uint64_t wall_ms);
bool clock_parse_http_date(struct slice text, uint64_t *wall_ms);

/* "2024-01-01T00:00:00.000Z" */
void clock_write_iso_date(struct buffer *out, uint64_t wall_ms);
