#include "monitor/flow.h"

#include <math.h>

/* What happened this long ago counts about a third as much as what happens now. */
static const double FADING_SECONDS = 30;

/* After this long without work, no worker is needed. */
static const uint64_t IDLE_MS = MINUTE_MS;

/* Consumers checkpoint now and then, so a younger backlog of events may have been handled. */
static const uint64_t CHECKPOINT_ALLOWANCE_MS = 30 * SECOND_MS;

/* So that noise neither adds a worker nor passes for growth. */
static const double WORKER_TOLERANCE = 0.1;
static const double GROWTH_FACTOR = 1.05;

static bool is_group_keeping_up(const struct flow_reading *reading)
{
    return reading->partitions > 0 && reading->oldest_ms < CHECKPOINT_ALLOWANCE_MS;
}

/* What no worker has in hand. */
static uint64_t waiting_in(const struct flow_reading *reading)
{
    if (reading->partitions > 0) {
        return is_group_keeping_up(reading) ? 0 : reading->backlog;
    }
    return counted_since(reading->backlog, reading->workers);
}

/* One that receives and deletes holds nothing, but is busy as long as there is a backlog. */
static double busy_in(const struct flow_reading *reading, bool makes_progress)
{
    return (double)max_u64(reading->workers, makes_progress && waiting_in(reading) > 0);
}

/* By Little's law: the time that workers have spent, over what they have completed. */
static void measure_effort(struct flow *flow, const struct flow_reading *reading, double seconds,
                           double completed)
{
    double busy = (busy_in(&flow->last, completed > 0) + busy_in(reading, completed > 0)) / 2;
    /* An owner is there even when it has nothing to do. */
    bool is_idle = reading->backlog == 0 && completed == 0;
    flow->worked_seconds += is_idle ? 0 : busy * seconds;
    if (completed == 0) {
        return;
    }
    flow->worked_on += completed;
    double seconds_each = flow->worked_seconds / flow->worked_on;
    /* Owners that keep up have time to spare, so they show only that it takes no longer. */
    bool is_only_a_bound = is_group_keeping_up(reading) && flow->seconds_each > 0;
    flow->seconds_each = is_only_a_bound ? fmin(flow->seconds_each, seconds_each) : seconds_each;
    flow->worked_seconds *= exp(-seconds / FADING_SECONDS);
    flow->worked_on *= exp(-seconds / FADING_SECONDS);
}

static void note_growth(struct flow *flow, uint64_t now_ms)
{
    if (waiting_in(&flow->last) == 0 || flow->arrivals <= flow->completions * GROWTH_FACTOR) {
        flow->growing_since_ms = 0;
    } else if (flow->growing_since_ms == 0) {
        flow->growing_since_ms = now_ms;
    }
}

void flow_advance(struct flow *flow, struct flow_reading reading, uint64_t now_ms)
{
    if (flow->last_ms == 0) {
        *flow = (struct flow){.last = reading, .last_ms = now_ms, .progressed_ms = now_ms};
        return;
    }
    double seconds = seconds_of(now_ms - flow->last_ms);
    double arrived = (double)counted_since(reading.arrived, flow->last.arrived);
    double completed = (double)counted_since(reading.completed, flow->last.completed);
    double kept = exp(-seconds / FADING_SECONDS);
    flow->seconds = flow->seconds * kept + seconds;
    flow->arrivals = flow->arrivals * kept + arrived;
    flow->completions = flow->completions * kept + completed;
    flow->arrived_ms = arrived > 0 ? now_ms : flow->arrived_ms;
    flow->progressed_ms = completed > 0 ? now_ms : flow->progressed_ms;
    measure_effort(flow, &reading, seconds, completed);
    flow->last = reading;
    flow->last_ms = now_ms;
    note_growth(flow, now_ms);
}

/* Two looks in quick succession say little about a second. */
static double rate_of(const struct flow *flow, double sum)
{
    return sum / fmax(flow->seconds, 1);
}

double flow_arrival_rate(const struct flow *flow)
{
    return rate_of(flow, flow->arrivals);
}

double flow_completion_rate(const struct flow *flow)
{
    return rate_of(flow, flow->completions);
}

uint64_t flow_stalled_ms(const struct flow *flow)
{
    return min_u64(flow->last.oldest_ms, flow->last_ms - flow->progressed_ms);
}

uint64_t flow_growing_ms(const struct flow *flow)
{
    return flow->growing_since_ms > 0 ? flow->last_ms - flow->growing_since_ms : 0;
}

uint64_t flow_recommend_workers(const struct flow *flow, uint64_t catch_up_ms)
{
    const struct flow_reading *last = &flow->last;
    bool is_quiet = flow->arrived_ms == 0 || flow->last_ms - flow->arrived_ms >= IDLE_MS;
    if (last->backlog == 0 && is_quiet) {
        return 0;
    }
    double for_arrivals = flow_arrival_rate(flow) * flow->seconds_each;
    double for_backlog = (double)waiting_in(last) * flow->seconds_each / seconds_of(catch_up_ms);
    double needed = for_arrivals + fmin(for_backlog, (double)waiting_in(last));
    /* Until a message has been completed, nothing says that more workers would help. */
    uint64_t workers =
        flow->seconds_each > 0 ? (uint64_t)fmax(ceil(needed - WORKER_TOLERANCE), 0) : last->workers;
    if (last->partitions > 0) {
        workers = min_u64(workers, is_group_keeping_up(last) ? last->workers : last->partitions);
    }
    return max_u64(workers, 1);
}
