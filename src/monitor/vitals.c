#include "monitor/vitals.h"

#include "base/machine.h"

#include <sys/statvfs.h>

static void read_meters(struct vitals *out, const struct meters *meters)
{
    for (enum metered_operation operation = 0; operation < METERED_OPERATIONS; operation++) {
        /* First, so that there are never more failures than operations. */
        for (enum failure_cause cause = 0; cause < FAILURE_CAUSES; cause++) {
            out->failures[operation][cause] = meters->failures[operation][cause];
        }
        histogram_read(&meters->latencies[operation], &out->latencies[operation]);
    }
}

void vitals_read(struct vitals *out, const struct meters *meters, struct sample_sources sources,
                 const struct sample *sample, const char *data_directory)
{
    struct machine_usage usage = machine_usage();
    *out = (struct vitals){
        .taken_ms = clock_steady_ms(),
        .cpu_seconds = (double)usage.cpu_ns / (double)(SECOND_MS * MILLISECOND_NS),
        .cores = machine_cores(),
        .memory_bytes = usage.resident_bytes,
        .memory_limit_bytes = machine_memory(),
    };
    read_meters(out, meters);
    histogram_read(&documents_host(sources.documents)->census->commits, &out->commits);
    LIST_EACH (node, &sample->containers) {
        out->charge += container_sample_at(node)->container->ranges->usage.charge;
    }
    for (size_t i = 0; i < sources.namespaces->count; i++) {
        const struct namespace *space = &sources.namespaces->items[i];
        out->delays += space->throttle.delays + space->hub_throttle.delays;
    }
    struct statvfs disk;
    if (data_directory && statvfs(data_directory, &disk) == 0) {
        out->disk_free_bytes = disk.f_bavail * disk.f_frsize;
        out->disk_total_bytes = disk.f_blocks * disk.f_frsize;
    }
}

uint64_t vitals_failures(const struct vitals *vitals, enum failure_cause cause)
{
    uint64_t count = 0;
    for (enum metered_operation operation = 0; operation < METERED_OPERATIONS; operation++) {
        count += vitals->failures[operation][cause];
    }
    return count;
}

struct distribution vitals_request_latencies(const struct vitals *vitals)
{
    struct distribution sum = {0};
    for (enum metered_operation operation = 0; operation < METERED_SEND; operation++) {
        const struct distribution *part = &vitals->latencies[operation];
        sum.count += part->count;
        sum.total_seconds += part->total_seconds;
        for (unsigned bucket = 0; bucket < HISTOGRAM_BUCKETS; bucket++) {
            sum.buckets[bucket] += part->buckets[bucket];
        }
    }
    return sum;
}
