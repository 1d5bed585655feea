/* region_report.h: prints what the operations API says of an account's regions. */
#pragma once

#include "json/json.h"

/* As it came, or else as a table with each region's lag and drills in words. */
enum rc region_report(const struct json *regions, bool as_json, struct err *err);

/* An array in the arena, with an object for each region's side of each paired namespace. */
struct json pairing_sides(const struct json *regions, struct arena *arena);

enum rc pairing_report(const struct json *sides, bool as_json, struct err *err);

/* Such as "80 ms, 12 messages, 0 events". */
void pairing_describe_lag(struct buffer *out, const struct json *side);
