/* entities.h: what the workloads on queues, topics and hubs share. */
#pragma once

#include "bench/workload.h"
#include "client/messaging.h"

#define BENCH_LARGE_MESSAGES "<MaxMessageSizeInKilobytes>16384</MaxMessageSizeInKilobytes>"
#define BENCH_ROOMY_QUEUE "<MaxSizeInMegabytes>1048576</MaxSizeInMegabytes>" BENCH_LARGE_MESSAGES

/* No more is written while this much is unsent. */
static const size_t BENCH_MAX_UNSENT_BYTES = MIB;

/* A delivery tag that carries the time at which its operation began. */
struct bench_tag {
    char bytes[AMQP_TAG_SIZE];
};

struct bench_tag bench_tag(uint64_t started_ns);
uint64_t bench_tag_time(const char *tag);

/* Call remote_namespace_close whatever the result. */
enum rc bench_open_namespace(const struct bench_settings *settings, struct remote_namespace *space,
                             struct err *err);

/* After a run whose result was `rc`. That result stands if it is a failure. */
enum rc bench_delete_entity(const struct remote_namespace *space, struct slice entity, enum rc rc,
                            struct err *err);
