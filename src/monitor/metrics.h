/* metrics.h: an observation as metrics for Prometheus. */
#pragma once

#include "monitor/exposition.h"
#include "monitor/monitor.h"

/* What this node has done, which adds up over a region's nodes. It needs the diagnosis. */
void metrics_write_node(struct exposition *exposition, const struct observation *observation);

/* What the region holds, which every node reports alike. */
void metrics_write_region(struct exposition *exposition, const struct observation *observation);

/* Appends "DATABASE/CONTAINER", or the database alone if it is that one's throughput which the
 * container uses. */
void metrics_write_payer(struct buffer *out, const struct container_sample *sampled);
