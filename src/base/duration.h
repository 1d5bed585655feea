/* duration.h: ISO 8601 durations, such as PT1M30S. */
#pragma once

#include "base/buffer.h"

/* Takes weeks, days, hours, minutes and seconds; years and months count 365 and 30 days, as they do
 * in .NET. Digits beyond a millisecond are dropped. */
bool duration_parse(struct slice text, uint64_t *ms);

void duration_write(struct buffer *out, uint64_t ms);
