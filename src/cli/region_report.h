/* region_report.h: prints what the operations API says of an account's regions. */
#pragma once

#include "json/json.h"

/* As it came, or else as a table with each region's lag and drills in words. */
enum rc region_report(const struct json *regions, bool as_json, struct err *err);
