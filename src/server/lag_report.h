/* lag_report.h: consumer lag as the operations API gives it. */
#pragma once

#include "operations/service.h"
#include "server/region.h"

/* Appends a JSON array with an object for each group and partition. Blocks, as lag_measure does. */
enum rc lag_report_write(struct buffer *out, const struct region *region, struct lag_choice choice,
                         struct err *err);
