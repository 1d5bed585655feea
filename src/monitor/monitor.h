/* monitor.h: watches one node and its region, on threads of its own.
 * One sampler gathers each fact, and metrics, health, the timeline and the recommendations all read
 * its samples. Nothing here waits long, even for a store that is stuck. Any thread may call. */
#pragma once

#include "monitor/prober.h"
#include "monitor/vitals.h"

/* All of it is borrowed. */
struct monitor_config {
    struct sample_sources sources;
    const struct meters *meters;
    const char *data_directory; /* NULL unless the data is there. */

    /* These two must not block. The first fails if clients should go to another node. */
    void *context;
    enum rc (*check_node)(void *context, struct err *err);
    size_t (*count_connections)(void *context);
};

struct monitor;

struct monitor *monitor_start(struct monitor_config config);

/* Call once nobody will ask any more, while the shards still run. Accepts NULL. */
void monitor_stop(struct monitor *monitor);

/* What this node knows without trying anything. Like the next two, it never blocks. */
struct diagnosis monitor_check_node(struct monitor *monitor);

/* The same, and then a probe. */
void monitor_check_stamp(struct monitor *monitor, struct diagnosis_request *request);

bool monitor_is_draining(struct monitor *monitor);

const struct namespaces *monitor_namespaces(const struct monitor *monitor);

struct observation {
    struct sample_sources sources;
    struct sample *sample;
    struct vitals vitals;
    char region[REGION_NAME_SIZE];
    uint64_t started_wall_ms;
    uint64_t uptime_ms;
    size_t connections;
    uint64_t recent_server_failures;
    bool is_draining;
    bool is_stale;              /* A newer sample is overdue. */
    struct diagnosis diagnosis; /* Only from monitor_examine. */
};

/* How far back "recent" goes. */
#define RECENT_MS MINUTE_MS

/* These block briefly, for a new sample unless the last will do. The second also has the stamp
 * checked. Release what they give. */
void monitor_observe(struct monitor *monitor, struct observation *out);
void monitor_examine(struct monitor *monitor, struct observation *out);
void observation_release(struct observation *observation);

/* Appends the last minutes, as a JSON array. */
void monitor_write_timeline(struct monitor *monitor, struct buffer *out);
