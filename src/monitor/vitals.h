/* vitals.h: one node at one moment. Reading them waits for no shard and no store. */
#pragma once

#include "monitor/meters.h"
#include "monitor/sample.h"

struct vitals {
    uint64_t taken_ms; /* Steady time. */

    /* Since it started. */
    struct distribution latencies[METERED_OPERATIONS];
    uint64_t failures[METERED_OPERATIONS][FAILURE_CAUSES];
    struct distribution commits;
    uint64_t charge; /* Of the containers that the sample has. */
    uint64_t delays; /* By the namespaces' throttles. */
    double cpu_seconds;

    double cores;
    uint64_t memory_bytes;
    uint64_t memory_limit_bytes;
    uint64_t disk_free_bytes;
    uint64_t disk_total_bytes; /* 0 if it keeps no data on a disk of its own. */
};

/* `data_directory` may be NULL. */
void vitals_read(struct vitals *out, const struct meters *meters, struct sample_sources sources,
                 const struct sample *sample, const char *data_directory);

/* Of all operations together. */
uint64_t vitals_failures(const struct vitals *vitals, enum failure_cause cause);

/* Of all that go to the document database. */
struct distribution vitals_request_latencies(const struct vitals *vitals);
