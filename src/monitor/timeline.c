#include "monitor/timeline.h"

#include "json/json.h"

#include <math.h>

static const uint64_t SPAN_MS = TIMELINE_POINTS * TIMELINE_STEP_MS;
static const double MEDIAN = 0.5;
static const double TAIL = 0.99;
static const double WHOLE_PERCENT = 100;

static const char *const names[POINT_VALUES] = {
    [POINT_REQUESTS] = "requestsPerSecond",
    [POINT_REQUEST_UNITS] = "requestUnitsPerSecond",
    [POINT_THROTTLED] = "throttledPerSecond",
    [POINT_MESSAGES_IN] = "messagesInPerSecond",
    [POINT_MESSAGES_OUT] = "messagesOutPerSecond",
    [POINT_EVENTS_IN] = "eventsInPerSecond",
    [POINT_LATENCY_P50] = "latencyP50Ms",
    [POINT_LATENCY_P99] = "latencyP99Ms",
    [POINT_ACTIVE_MESSAGES] = "activeMessages",
    [POINT_DEAD_LETTERS] = "deadLetters",
    [POINT_OUTBOX_BACKLOG] = "outboxBacklog",
    [POINT_REPLICATION_LAG] = "replicationLagMs",
    [POINT_CPU] = "cpuPercent",
    [POINT_MEMORY] = "memoryBytes",
};

static uint64_t throttled_in(const struct vitals *vitals)
{
    return vitals_failures(vitals, FAILURE_THROTTLED) + vitals->delays;
}

static uint64_t server_failures_since(const struct vitals *now, const struct vitals *before)
{
    return counted_since(vitals_failures(now, FAILURE_SERVER),
                         vitals_failures(before, FAILURE_SERVER));
}

static void fill_for_node(double *values, const struct vitals *now, const struct vitals *before,
                          double seconds)
{
    struct distribution all = vitals_request_latencies(now);
    struct distribution earlier = vitals_request_latencies(before);
    struct distribution requests = distribution_since(&all, &earlier);
    values[POINT_REQUESTS] = (double)requests.count / seconds;
    values[POINT_REQUEST_UNITS] =
        (double)counted_since(now->charge, before->charge) / CHARGE_PER_UNIT / seconds;
    values[POINT_THROTTLED] = (double)(throttled_in(now) - throttled_in(before)) / seconds;
    values[POINT_LATENCY_P50] = distribution_quantile_seconds(&requests, MEDIAN) * SECOND_MS;
    values[POINT_LATENCY_P99] = distribution_quantile_seconds(&requests, TAIL) * SECOND_MS;
    values[POINT_CPU] =
        (now->cpu_seconds - before->cpu_seconds) / seconds / now->cores * WHOLE_PERCENT;
    values[POINT_MEMORY] = (double)now->memory_bytes;
}

static void fill_for_region(double *values, const struct region_totals *now,
                            const struct region_totals *before, double seconds)
{
    values[POINT_MESSAGES_IN] = (double)(now->messages_in - before->messages_in) / seconds;
    values[POINT_MESSAGES_OUT] = (double)(now->messages_out - before->messages_out) / seconds;
    values[POINT_EVENTS_IN] = (double)(now->events_in - before->events_in) / seconds;
    values[POINT_ACTIVE_MESSAGES] = (double)now->active_messages;
    values[POINT_DEAD_LETTERS] = (double)now->dead_letters;
    values[POINT_OUTBOX_BACKLOG] = (double)now->outbox_backlog;
    values[POINT_REPLICATION_LAG] = (double)now->replication_lag_ms;
}

void timeline_record(struct timeline *timeline, const struct vitals *vitals,
                     const struct region_totals *totals, uint64_t wall_ms)
{
    const struct vitals *before = &timeline->vitals;
    if (before->taken_ms > 0 && vitals->taken_ms < before->taken_ms + TIMELINE_STEP_MS) {
        return;
    }
    if (before->taken_ms > 0) {
        struct point *point = &timeline->points[timeline->count++ % TIMELINE_POINTS];
        double seconds = seconds_of(vitals->taken_ms - before->taken_ms);
        point->wall_ms = wall_ms;
        point->steady_ms = vitals->taken_ms;
        point->server_failures = server_failures_since(vitals, before);
        fill_for_node(point->values, vitals, before, seconds);
        fill_for_region(point->values, totals, &timeline->totals, seconds);
    }
    timeline->vitals = *vitals;
    timeline->totals = *totals;
}

/* The number of the first point that is kept and is later than that. */
static uint64_t first_after(const struct timeline *timeline, uint64_t steady_ms)
{
    uint64_t number = counted_since(timeline->count, TIMELINE_POINTS);
    while (number < timeline->count &&
           timeline->points[number % TIMELINE_POINTS].steady_ms <= steady_ms) {
        number++;
    }
    return number;
}

uint64_t timeline_server_failures(const struct timeline *timeline, const struct vitals *vitals,
                                  uint64_t since_ms)
{
    uint64_t failures = server_failures_since(vitals, &timeline->vitals);
    for (uint64_t number = first_after(timeline, since_ms); number < timeline->count; number++) {
        failures += timeline->points[number % TIMELINE_POINTS].server_failures;
    }
    return failures;
}

static void write_point(struct buffer *out, const struct point *point)
{
    json_write_separator(out);
    buffer_text(out, "{\"time\":\"");
    clock_write_iso_date(out, point->wall_ms);
    buffer_byte(out, '"');
    for (enum point_value which = 0; which < POINT_VALUES; which++) {
        double value = point->values[which];
        json_write_name(out, names[which]);
        if (isnan(value)) {
            buffer_text(out, "null");
        } else {
            buffer_printf(out, value == floor(value) ? "%.0f" : "%.3f", value);
        }
    }
    buffer_byte(out, '}');
}

void timeline_write(const struct timeline *timeline, struct buffer *out, uint64_t now_ms)
{
    buffer_byte(out, '[');
    uint64_t number = first_after(timeline, counted_since(now_ms, SPAN_MS));
    for (; number < timeline->count; number++) {
        write_point(out, &timeline->points[number % TIMELINE_POINTS]);
    }
    buffer_byte(out, ']');
}
