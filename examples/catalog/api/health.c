#include "api/health.h"

#include "common/events.h"
#include "common/program.h"

#include <err.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum {
    MS_PER_SECOND = 1000,
    NS_PER_MS = 1000000,
    PROBE_POLL_MS = 20,
};

enum verdict {
    UNKNOWN, /* It has not been made yet, or an earlier check failed. */
    PASSED,
    FAILED,
};

static const char *const VERDICT_NAMES[] = {"unknown", "passed", "failed"};

enum check {
    CHECK_DRAIN,
    CHECK_DATABASE,
    CHECK_BROKER,
    CHECK_WORKER,
    CHECK_COUNT,
};

struct report {
    enum verdict verdicts[CHECK_COUNT];
    uint64_t expires_ms; /* By then the next round should have ended. */
};

struct health {
    const struct stamp *stamp;
    struct hf_sender *writes;
    const struct health_options *options;
    pthread_t thread;

    pthread_mutex_t mutex; /* Guards the rest. */
    pthread_cond_t stopping;
    bool is_stopping;
    struct report report;
};

/* One round of checks. */
struct round {
    struct health *health;
    struct id probe;
    uint64_t deadline_ms;
};

static uint64_t steady_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * MS_PER_SECOND + (uint64_t)now.tv_nsec / NS_PER_MS;
}

/* Gives false, and at once, if it is time to stop. */
static bool rest(struct health *health, unsigned ms)
{
    uint64_t end_ms = steady_ms() + ms;
    struct timespec end = {
        .tv_sec = (time_t)(end_ms / MS_PER_SECOND),
        .tv_nsec = (long)(end_ms % MS_PER_SECOND) * NS_PER_MS,
    };
    pthread_mutex_lock(&health->mutex);
    int timed_out = 0;
    while (!health->is_stopping && !timed_out) {
        timed_out =
            pthread_cond_clockwait(&health->stopping, &health->mutex, CLOCK_MONOTONIC, &end);
    }
    bool goes_on = !health->is_stopping;
    pthread_mutex_unlock(&health->mutex);
    return goes_on;
}

static enum hf_code check_drain(const struct round *round, struct hf_error *error)
{
    const char *path = round->health->options->drain_file;
    if (path && access(path, F_OK) == 0) {
        return hf_fail(error, HF_FAILED, "%s exists", path);
    }
    return HF_OK;
}

static enum hf_code check_database(const struct round *round, struct hf_error *error)
{
    struct hf_container *items = round->health->stamp->containers[KIND_ITEM];
    struct hf_query_options options = {.sql = "SELECT TOP 1 VALUE c.id FROM c"};
    struct hf_query *query;
    if (hf_query_open(items, &options, &query, error) != HF_OK) {
        return error->code;
    }
    const char *row;
    enum hf_code code = hf_query_next(query, &row, error);
    hf_query_close(query);
    return code;
}

static enum hf_code check_broker(const struct round *round, struct hf_error *error)
{
    return event_send_probe(round->health->writes, round->probe.text, error);
}

/* The probe goes the way of every comment and rating, so it shows that those are being stored. */
static enum hf_code check_worker(const struct round *round, struct hf_error *error)
{
    struct health *health = round->health;
    const char *id = round->probe.text;
    while (rest(health, PROBE_POLL_MS)) {
        enum hf_code code = hf_read(health->stamp->probes, hf_string(id), id, NULL, error);
        if (code != HF_NOT_FOUND) {
            return code;
        }
        if (steady_ms() >= round->deadline_ms) {
            return hf_fail(error, HF_FAILED, "a probe was not stored within %u ms",
                           health->options->deadline_ms);
        }
    }
    return HF_OK; /* Stopping is no fault of the worker's, and nobody is left to ask. */
}

static const struct {
    const char *name;
    enum hf_code (*make)(const struct round *round, struct hf_error *error);
} CHECKS[CHECK_COUNT] = {
    [CHECK_DRAIN] = {"drain", check_drain},
    [CHECK_DATABASE] = {"database", check_database},
    [CHECK_BROKER] = {"broker", check_broker},
    [CHECK_WORKER] = {"worker", check_worker},
};

/* Ends at the first failure, and logs it if that check had not failed the time before. */
static struct report make_checks(struct health *health, const struct report *before)
{
    const struct health_options *options = health->options;
    struct round round = {health, id_new(), steady_ms() + options->deadline_ms};
    struct report report = {0};
    for (enum check check = 0; check < CHECK_COUNT; check++) {
        struct hf_error error;
        if (CHECKS[check].make(&round, &error) != HF_OK) {
            report.verdicts[check] = FAILED;
            if (before->verdicts[check] != FAILED) {
                warnx("the %s check failed: %s", CHECKS[check].name, error.message);
            }
            break;
        }
        report.verdicts[check] = PASSED;
    }
    report.expires_ms = steady_ms() + options->interval_ms + options->deadline_ms;
    return report;
}

static void *keep_checking(void *context)
{
    struct health *health = context;
    struct report report = {0};
    do {
        report = make_checks(health, &report);
        pthread_mutex_lock(&health->mutex);
        health->report = report;
        pthread_mutex_unlock(&health->mutex);
    } while (rest(health, health->options->interval_ms));
    return NULL;
}

enum hf_code health_start(const struct stamp *stamp, struct hf_sender *writes,
                          const struct health_options *options, struct health **out,
                          struct hf_error *error)
{
    struct health *health = allocated(malloc(sizeof *health));
    *health = (struct health){
        .stamp = stamp,
        .writes = writes,
        .options = options,
        .mutex = PTHREAD_MUTEX_INITIALIZER,
        .stopping = PTHREAD_COND_INITIALIZER,
    };
    int fault = pthread_create(&health->thread, NULL, keep_checking, health);
    if (fault) {
        free(health);
        return hf_fail(error, HF_FAILED, "cannot start the health checks: %s", strerror(fault));
    }
    *out = health;
    return HF_OK;
}

struct reply health_reply(struct health *health)
{
    pthread_mutex_lock(&health->mutex);
    struct report report = health->report;
    pthread_mutex_unlock(&health->mutex);

    /* A check that hangs must not leave good news standing. */
    bool is_overdue = steady_ms() > report.expires_ms;
    bool has_passed = true;
    json_object *checks = allocated(json_object_new_object());
    for (enum check check = 0; check < CHECK_COUNT; check++) {
        document_set_string(checks, CHECKS[check].name, VERDICT_NAMES[report.verdicts[check]]);
        has_passed = has_passed && report.verdicts[check] == PASSED;
    }

    json_object *body = allocated(json_object_new_object());
    if (has_passed) {
        document_set_string(body, "status", is_overdue ? "overdue" : "healthy");
    } else {
        document_set_string(body, "status", "unhealthy");
    }
    json_object_object_add(body, "checks", checks);
    unsigned status = has_passed && !is_overdue ? MHD_HTTP_OK : MHD_HTTP_SERVICE_UNAVAILABLE;
    struct reply reply = reply_json(status, document_json(body));
    json_object_put(body);
    return reply;
}

void health_stop(struct health *health)
{
    pthread_mutex_lock(&health->mutex);
    health->is_stopping = true;
    pthread_cond_signal(&health->stopping);
    pthread_mutex_unlock(&health->mutex);
    pthread_join(health->thread, NULL);
    free(health);
}
