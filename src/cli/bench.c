/* bench.c: `holdfast bench`. */
#include "base/clock.h"
#include "bench/driver.h"
#include "cli/remote.h"

#include <inttypes.h>
#include <stdio.h>

enum {
    MEDIAN = 50,
    TAIL = 99
};

static const struct command_option options[] = {
    DATA_OPTION,
    {"seconds", "N", "how long each workload runs (default 10)"},
    {"size", "BYTES", "of each document or message body (default 1024)"},
    {"clients", "N", "connections for documents, each with one request at a time (default 64)"},
    {"rate", "N", "send at most this many requests for documents, or messages, a second"},
    {"window", "N", "messages or events in flight (default 1000)"},
    {"backlog", "N", "messages or events in a backlog (default 1000000)"},
    {"items", "N", "documents to load, once, to read and change (default 200000)"},
    {"tls", NULL, "use TLS even on loopback"},
    {"json", NULL, "print a JSON array"},
    {0},
};

static struct command_action action_at(size_t index)
{
    return (struct command_action){workloads[index].name, "", workloads[index].summary};
}

static const char NOTES[] =
    "Each action is a workload, and without one all are run. They make their own databases\n"
    "and entities, and delete them.";

static enum rc read_settings(const struct arguments *arguments, struct bench_settings *out,
                             struct err *err)
{
    size_t seconds = 0;
    const struct {
        const char *name;
        struct number_limits limits;
        size_t *value;
    } numbers[] = {
        {"seconds", {1, 3600, 10}, &seconds},
        {"size", {1, 16000000, 1024}, &out->size},
        {"clients", {1, 1000, 64}, &out->clients},
        {"rate", {1, 1000000, 0}, &out->rate},
        {"window", {1, 100000, 1000}, &out->window},
        {"backlog", {1, 1000000000, 1000000}, &out->backlog},
        {"items", {1, 1000000000, 200000}, &out->items},
    };
    for (size_t i = 0; i < COUNT_OF(numbers); i++) {
        int64_t value = 0;
        TRY(argument_number(arguments, numbers[i].name, numbers[i].limits, &value, err));
        *numbers[i].value = (size_t)value;
    }
    out->duration_ms = seconds * SECOND_MS;
    out->force_tls = argument(arguments, "tls") != NULL;
    return RC_OK;
}

static const struct workload *find_workload(const char *name)
{
    const struct workload *workload = workloads;
    while (workload->name && strcmp(workload->name, name) != 0) {
        workload++;
    }
    return workload->name ? workload : NULL;
}

/* NULL after the last. */
static const struct workload *chosen_workload(const struct arguments *arguments, size_t index)
{
    if (arguments->operand_count == 0) {
        return workloads[index].name ? &workloads[index] : NULL;
    }
    return index < arguments->operand_count ? find_workload(arguments->operands[index]) : NULL;
}

static void print_row(const struct meter *meter, bool first)
{
    if (first) {
        printf("%-10s %12s %10s %10s %12s\n", "workload", "per second", "p50 ms", "p99 ms",
               "count");
    }
    printf("%-10s %12.0f %10.3f %10.3f %12" PRIu64 "\n", meter->label, meter_rate(meter),
           meter_percentile_ms(meter, MEDIAN), meter_percentile_ms(meter, TAIL), meter->count);
    fflush(stdout);
}

static void write_json_row(struct buffer *out, const struct meter *meter, size_t size)
{
    json_write_separator(out);
    buffer_printf(out,
                  "{\"workload\":\"%s\",\"perSecond\":%.1f,\"p50Ms\":%.4f,\"p99Ms\":%.4f,"
                  "\"count\":%" PRIu64 ",\"seconds\":%.3f,\"size\":%zu}",
                  meter->label, meter_rate(meter), meter_percentile_ms(meter, MEDIAN),
                  meter_percentile_ms(meter, TAIL), meter->count, meter_seconds(meter), size);
}

static void interrupt(int signal_number)
{
    meter_interrupted = 1;
    signal(signal_number, SIG_DFL);
}

static enum rc run_workloads(const struct arguments *arguments,
                             const struct bench_settings *settings, struct err *err)
{
    bool as_json = argument(arguments, "json") != NULL;
    struct buffer rows = {0};
    struct meter *meter = NEW(struct meter);
    enum rc rc = RC_OK;
    buffer_byte(&rows, '[');
    signal(SIGINT, interrupt);
    const struct workload *workload = NULL;
    for (size_t i = 0; rc == RC_OK && (workload = chosen_workload(arguments, i)); i++) {
        meter->label = workload->name;
        rc = workload->run(settings, meter, err);
        status_line_erase();
        if (rc != RC_OK) {
            err_prefix(err, "%s", workload->name);
        } else if (meter_interrupted) {
            rc = err_set(err, RC_UNAVAILABLE, "interrupted");
        } else if (as_json) {
            write_json_row(&rows, meter, settings->size);
        } else {
            print_row(meter, i == 0);
        }
    }
    if (rc == RC_OK && as_json) {
        printf("%.*s]\n", SLICE_ARG(buffer_slice(&rows)));
    }
    buffer_free(&rows);
    free(meter);
    return rc;
}

static enum rc run(const struct arguments *arguments, struct err *err)
{
    struct bench_settings settings = {0};
    TRY(read_settings(arguments, &settings, err));
    for (size_t i = 0; i < arguments->operand_count; i++) {
        if (!find_workload(arguments->operands[i])) {
            return err_set(err, RC_USAGE, "there is no workload '%s'; see holdfast bench --help",
                           arguments->operands[i]);
        }
    }
    struct remote remote;
    enum rc rc = remote_find(arguments, &remote, err);
    if (rc == RC_OK) {
        settings.environment = &remote.environment;
        settings.operations = &remote.operations;
        settings.authority_file = remote.authority_file;
        struct bench_database loaded = {0};
        settings.loaded = &loaded;
        rc = run_workloads(arguments, &settings, err);
        rc = bench_database_close(&loaded, rc, err);
    }
    arena_free(&remote.arena);
    return rc;
}

const struct command bench_command = {
    .name = "bench",
    .operands = "[workload...]",
    .summary = "Put load on a running server, and print its rate and latency.",
    .options = options,
    .action_at = action_at,
    .notes = NOTES,
    .run = run,
};
