/* quantity.h: sizes, rates and times as people type them. Each is above 0. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

/* Such as 512, 1KB or "1.5 KiB". A KB is 1,024 bytes, as it is in Azure's limits. */
enum rc quantity_parse_size(struct slice text, double *bytes, struct err *err);

/* Such as 10,000, 2.5k or 300/s. */
enum rc quantity_parse_rate(struct slice text, double *per_second, struct err *err);

/* Such as 90s, 15m, 1.5h or "7 days". */
enum rc quantity_parse_duration(struct slice text, double *seconds, struct err *err);

/* ISO 8601 with its zone, such as 2027-01-04T22:00:00Z or "2027-01-04 23:00+01:00". */
enum rc quantity_parse_time(struct slice text, uint64_t *wall_ms, struct err *err);

enum {
    QUANTITY_TEXT_SIZE = 48
};

struct quantity_text {
    char text[QUANTITY_TEXT_SIZE];
};

/* With commas between thousands, and two decimals or three significant digits. */
struct quantity_text quantity_show(double value);
