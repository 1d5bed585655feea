#include "monitor/monitor.h"

#include "base/thread.h"
#include "monitor/timeline.h"

enum {
    THREADS = 3 /* For a sample, a probe, and the alarms of both. */
};

/* How often the sampler runs by itself. It rests so many times as long as the last sample took, and
 * so takes a small share of a core however large the region is. */
struct pace {
    uint64_t step_ms;
    uint64_t rest_factor;
    uint64_t max_rest_ms;
};

static const struct pace WATCHED = {TIMELINE_STEP_MS, 20, 10 * SECOND_MS};
static const struct pace UNWATCHED = {10 * SECOND_MS, 200, MINUTE_MS};

/* After this long, an observer makes do with the sample before. */
static const uint64_t SAMPLE_PATIENCE_MS = 2 * SECOND_MS;

struct monitor {
    struct monitor_config config;
    struct pool *pool;
    struct prober *prober;
    struct alarm alarm;
    uint64_t started_ms;
    uint64_t started_wall_ms;
    atomic_bool is_stopping;

    pthread_mutex_t mutex; /* Guards the rest. */
    pthread_cond_t sampled;
    struct sample *sample;
    uint64_t sample_count;
    uint64_t finished_ms;
    uint64_t sampling_since_ms; /* 0 unless a sample is being taken. */
    uint64_t watched_until_ms;
    struct timeline timeline;
};

static uint64_t wall_ms(const struct monitor *monitor)
{
    return documents_host(monitor->config.sources.documents)->wall_ms();
}

/* These three with the mutex held. */
static void record_vitals(struct monitor *monitor, struct vitals *out)
{
    const struct monitor_config *config = &monitor->config;
    vitals_read(out, config->meters, config->sources, monitor->sample, config->data_directory);
    timeline_record(&monitor->timeline, out, &monitor->sample->totals, wall_ms(monitor));
}

static uint64_t rested_at_ms(const struct monitor *monitor, const struct pace *pace)
{
    uint64_t took_ms = counted_since(monitor->finished_ms, monitor->sample->taken_ms);
    return monitor->finished_ms + min_u64(took_ms * pace->rest_factor, pace->max_rest_ms);
}

static void plan_next_sample(struct monitor *monitor)
{
    uint64_t now_ms = clock_steady_ms();
    const struct pace *pace = now_ms < monitor->watched_until_ms ? &WATCHED : &UNWATCHED;
    uint64_t due_ms =
        max_u64(monitor->timeline.vitals.taken_ms + pace->step_ms, rested_at_ms(monitor, pace));
    pool_set_alarm(monitor->pool, &monitor->alarm, counted_since(due_ms, now_ms));
}

static void take_sample(struct alarm *alarm)
{
    struct monitor *monitor = CONTAINER_OF(alarm, struct monitor, alarm);
    pthread_mutex_lock(&monitor->mutex);
    struct sample *previous = monitor->sampling_since_ms == 0 ? monitor->sample : NULL;
    if (previous) {
        monitor->sampling_since_ms = clock_steady_ms();
    }
    pthread_mutex_unlock(&monitor->mutex);
    if (!previous) {
        return;
    }
    struct sample *sample = sample_take(monitor->config.sources, previous, &monitor->is_stopping);
    struct vitals vitals;

    pthread_mutex_lock(&monitor->mutex);
    monitor->sample = sample;
    monitor->sample_count++;
    monitor->finished_ms = clock_steady_ms();
    monitor->sampling_since_ms = 0;
    record_vitals(monitor, &vitals);
    plan_next_sample(monitor);
    pthread_cond_broadcast(&monitor->sampled);
    pthread_mutex_unlock(&monitor->mutex);
    sample_release(previous);
}

/* With the mutex held. Returns false if it has waited in vain. */
static bool await_fresh_sample(struct monitor *monitor)
{
    uint64_t now_ms = clock_steady_ms();
    uint64_t count = monitor->sample_count;
    monitor->watched_until_ms = now_ms + RECENT_MS;
    if (monitor->sampling_since_ms == 0 && now_ms < rested_at_ms(monitor, &WATCHED)) {
        plan_next_sample(monitor);
        return true;
    }
    uint64_t since_ms = monitor->sampling_since_ms;
    if (since_ms == 0) {
        since_ms = now_ms;
        pool_set_alarm(monitor->pool, &monitor->alarm, 0);
    }
    while (monitor->sample_count == count && clock_steady_ms() < since_ms + SAMPLE_PATIENCE_MS) {
        condition_wait(&monitor->sampled, &monitor->mutex, since_ms + SAMPLE_PATIENCE_MS);
    }
    return monitor->sample_count != count;
}

void monitor_observe(struct monitor *monitor, struct observation *out)
{
    const struct monitor_config *config = &monitor->config;
    struct topology topology;
    *out = (struct observation){config->sources, .started_wall_ms = monitor->started_wall_ms};

    pthread_mutex_lock(&monitor->mutex);
    out->is_stale = !await_fresh_sample(monitor);
    out->sample = sample_share(monitor->sample);
    record_vitals(monitor, &out->vitals);
    out->recent_server_failures = timeline_server_failures(
        &monitor->timeline, &out->vitals, counted_since(out->vitals.taken_ms, RECENT_MS));
    pthread_mutex_unlock(&monitor->mutex);

    documents_topology(config->sources.documents, &topology);
    memcpy(out->region, topology.members[topology.own].name, sizeof out->region);
    out->is_draining = topology.is_draining;
    out->uptime_ms = out->vitals.taken_ms - monitor->started_ms;
    out->connections = config->count_connections(config->context);
}

static void do_nothing(struct task *task)
{
    (void)task;
}

void monitor_examine(struct monitor *monitor, struct observation *out)
{
    struct inbox inbox;
    inbox_init(&inbox);
    struct diagnosis_request request = {.reply_to = &inbox.executor, .done = do_nothing};
    monitor_check_stamp(monitor, &request);
    inbox_run(&inbox);
    inbox_destroy(&inbox);
    monitor_observe(monitor, out);
    out->diagnosis = request.diagnosis;
}

void observation_release(struct observation *observation)
{
    sample_release(observation->sample);
}

void monitor_write_timeline(struct monitor *monitor, struct buffer *out)
{
    pthread_mutex_lock(&monitor->mutex);
    timeline_write(&monitor->timeline, out, clock_steady_ms());
    pthread_mutex_unlock(&monitor->mutex);
}

struct diagnosis monitor_check_node(struct monitor *monitor)
{
    const struct monitor_config *config = &monitor->config;
    struct diagnosis diagnosis = {0};
    if (documents_check_serving(config->sources.documents, &diagnosis.cause) != RC_OK) {
        diagnosis.failing = "region";
    } else if (config->check_node(config->context, &diagnosis.cause) != RC_OK) {
        diagnosis.failing = "cluster";
    }
    return diagnosis;
}

void monitor_check_stamp(struct monitor *monitor, struct diagnosis_request *request)
{
    request->diagnosis = monitor_check_node(monitor);
    if (request->diagnosis.failing) {
        executor_post(request->reply_to, &request->task, request->done);
    } else {
        prober_ask(monitor->prober, request);
    }
}

bool monitor_is_draining(struct monitor *monitor)
{
    return documents_is_draining(monitor->config.sources.documents);
}

const struct namespaces *monitor_namespaces(const struct monitor *monitor)
{
    return monitor->config.sources.namespaces;
}

struct monitor *monitor_start(struct monitor_config config)
{
    struct monitor *monitor = NEW(struct monitor);
    monitor->config = config;
    monitor->pool = pool_new_unhurried("monitor", THREADS);
    monitor->prober =
        prober_new(config.sources.documents, config.sources.namespaces, monitor->pool);
    monitor->alarm.ring = take_sample;
    monitor->started_ms = clock_steady_ms();
    monitor->started_wall_ms = wall_ms(monitor);
    monitor->sample = sample_new();
    err_set(&monitor->sample->failure, RC_UNAVAILABLE, "the shards: they have yet to answer");
    pthread_mutex_init(&monitor->mutex, NULL);
    pthread_cond_init(&monitor->sampled, NULL);
    pool_set_alarm(monitor->pool, &monitor->alarm, 0);
    return monitor;
}

void monitor_stop(struct monitor *monitor)
{
    if (!monitor) {
        return;
    }
    atomic_store(&monitor->is_stopping, true);
    prober_stop(monitor->prober);
    pool_free(monitor->pool);
    prober_free(monitor->prober);
    sample_release(monitor->sample);
    pthread_cond_destroy(&monitor->sampled);
    pthread_mutex_destroy(&monitor->mutex);
    free(monitor);
}
