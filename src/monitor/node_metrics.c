#include "monitor/assessment.h"
#include "monitor/metrics.h"

static const char *const operation_names[METERED_OPERATIONS] = {
    [METERED_READ] = "read",   [METERED_WRITE] = "write", [METERED_QUERY] = "query",
    [METERED_OTHER] = "other", [METERED_SEND] = "send",
};

static void write_process(struct exposition *exposition, const struct observation *observation)
{
    static const struct metric metrics[] = {
        {"process_start_time_seconds", GAUGE, "When the node started, since the Unix epoch."},
        {"process_cpu_seconds_total", COUNTER, "Processor time that the process has used."},
        {"process_resident_memory_bytes", GAUGE, "Memory that the process uses."},
        {"holdfast_node_cpu_cores", GAUGE, "Cores that the process may use."},
        {"holdfast_node_memory_limit_bytes", GAUGE, "Memory that the process may use."},
        {"holdfast_node_disk_free_bytes", GAUGE, "Room on the disk of the embedded engine."},
        {"holdfast_node_disk_size_bytes", GAUGE, "The size of that disk."},
        {"holdfast_node_connections", GAUGE, "Open connections from clients."},
        {"holdfast_node_serving", GAUGE, "1 if a probe can write, read, send and receive."},
    };
    const struct vitals *vitals = &observation->vitals;
    bool has_disk = vitals->disk_total_bytes > 0;
    const double values[COUNT_OF(metrics)] = {
        seconds_of(observation->started_wall_ms),
        vitals->cpu_seconds,
        (double)vitals->memory_bytes,
        vitals->cores,
        (double)vitals->memory_limit_bytes,
        has_disk ? (double)vitals->disk_free_bytes : NO_VALUE,
        has_disk ? (double)vitals->disk_total_bytes : NO_VALUE,
        (double)observation->connections,
        observation->diagnosis.failing ? 0 : 1,
    };
    exposition_begin_table(exposition, metrics, COUNT_OF(metrics));
    exposition_add_row(exposition, NO_LABELS, values);
    exposition_end_table(exposition);
}

static void write_release(struct exposition *exposition)
{
    static const struct metric metric = {"holdfast_node_info", GAUGE, "Always 1."};
    exposition_begin_table(exposition, &metric, 1);
    exposition_add_row(exposition, LABELS({"version", SLICE(HOLDFAST_VERSION)}), &(double){1});
    exposition_end_table(exposition);
}

static void write_health(struct exposition *exposition, const struct observation *observation)
{
    static const struct metric metric = {"holdfast_node_health", GAUGE,
                                         "0 for green, 1 for yellow and 2 for red."};
    struct assessment assessment;
    assessment_make(&assessment, observation, DEFAULT_PATIENCE_MS);
    exposition_begin_table(exposition, &metric, 1);
    for (enum health_check check = 0; check < HEALTH_CHECKS; check++) {
        exposition_add_row(exposition, LABELS({"check", slice_from(health_check_name(check))}),
                           &(double){assessment.levels[check]});
    }
    exposition_end_table(exposition);
    assessment_free(&assessment);
}

static void write_latencies(struct exposition *exposition, const struct vitals *vitals)
{
    static const struct metric requests = {"holdfast_node_request_duration_seconds", HISTOGRAM,
                                           "From the arrival of a request or send to its answer."};
    static const struct metric commits = {"holdfast_node_commit_duration_seconds", HISTOGRAM,
                                          "How long the store takes to make a turn durable."};
    exposition_begin_table(exposition, &requests, 1);
    for (enum metered_operation operation = 0; operation < METERED_OPERATIONS; operation++) {
        exposition_add_histogram(exposition,
                                 LABELS({"operation", slice_from(operation_names[operation])}),
                                 &vitals->latencies[operation]);
    }
    exposition_end_table(exposition);
    exposition_begin_table(exposition, &commits, 1);
    exposition_add_histogram(exposition, NO_LABELS, &vitals->commits);
    exposition_end_table(exposition);
}

static void write_failures(struct exposition *exposition, const struct vitals *vitals)
{
    static const struct metric metric = {"holdfast_node_request_failures_total", COUNTER,
                                         "Requests and sends that have failed."};
    static const char *const causes[FAILURE_CAUSES] = {[FAILURE_CLIENT] = "client",
                                                       [FAILURE_THROTTLED] = "throttled",
                                                       [FAILURE_SERVER] = "server"};
    exposition_begin_table(exposition, &metric, 1);
    for (enum metered_operation operation = 0; operation < METERED_OPERATIONS; operation++) {
        for (enum failure_cause cause = 0; cause < FAILURE_CAUSES; cause++) {
            exposition_add_row(exposition,
                               LABELS({"operation", slice_from(operation_names[operation])},
                                      {"cause", slice_from(causes[cause])}),
                               &(double){(double)vitals->failures[operation][cause]});
        }
    }
    exposition_end_table(exposition);
}

static void write_containers(struct exposition *exposition, const struct sample *sample)
{
    static const struct metric metrics[] = {
        {"holdfast_node_request_units_total", COUNTER, "Request units that have been charged."},
        {"holdfast_node_throttled_requests_total", COUNTER, "Requests answered with 429."},
        {"holdfast_node_conflicts_total", COUNTER, "Versions that have lost to another region's."},
    };
    struct buffer payer = {0};
    exposition_begin_table(exposition, metrics, COUNT_OF(metrics));
    LIST_EACH (node, &sample->containers) {
        const struct container_sample *sampled = container_sample_at(node);
        const struct container_usage *usage = &sampled->container->ranges->usage;
        const double values[COUNT_OF(metrics)] = {
            (double)usage->charge / CHARGE_PER_UNIT,
            (double)usage->throttled,
            (double)usage->conflicts,
        };
        payer.len = 0;
        metrics_write_payer(&payer, sampled);
        exposition_add_row(exposition,
                           LABELS({"database", sampled->database->settings.name},
                                  {"container", sampled->container->settings.name},
                                  {"payer", buffer_slice(&payer)}),
                           values);
    }
    exposition_end_table(exposition);
    buffer_free(&payer);
}

static void add_throttle(struct exposition *exposition, const struct namespace *space,
                         const struct throttle *throttle)
{
    struct slice kind =
        throttle->kind == MESSAGING_UNITS ? SLICE("messaging") : SLICE("throughput");
    uint64_t max_units =
        throttle->kind == MESSAGING_UNITS ? space->autoscale.max_units : throttle->max_units;
    const double values[] = {
        throttle->units > 0 ? (double)throttle->units : NO_VALUE,
        max_units > 0 ? (double)max_units : NO_VALUE,
        (double)throttle->delays,
        (double)throttle->refusals,
    };
    exposition_add_row(exposition, LABELS({"namespace", space->name}, {"units", kind}), values);
}

static void write_namespaces(struct exposition *exposition, const struct namespaces *namespaces)
{
    static const struct metric metrics[] = {
        {"holdfast_node_namespace_units", GAUGE, "Units that the namespace is held to now."},
        {"holdfast_node_namespace_max_units", GAUGE, "Units that it may rise to."},
        {"holdfast_node_namespace_delays_total", COUNTER, "Times that a client was held back."},
        {"holdfast_node_namespace_refusals_total", COUNTER, "Sends refused for want of units."},
    };
    exposition_begin_table(exposition, metrics, COUNT_OF(metrics));
    for (size_t i = 0; i < namespaces->count; i++) {
        const struct namespace *space = &namespaces->items[i];
        add_throttle(exposition, space, &space->throttle);
        add_throttle(exposition, space, &space->hub_throttle);
    }
    exposition_end_table(exposition);
}

void metrics_write_node(struct exposition *exposition, const struct observation *observation)
{
    write_release(exposition);
    write_process(exposition, observation);
    write_health(exposition, observation);
    write_latencies(exposition, &observation->vitals);
    write_failures(exposition, &observation->vitals);
    write_containers(exposition, observation->sample);
    write_namespaces(exposition, observation->sources.namespaces);
}
