/* plan.c: `holdfast plan`. It needs no server. */
#include "cli/command.h"
#include "cli/input.h"
#include "cli/quantity.h"
#include "cli/sizing.h"

#include <math.h>
#include <stdio.h>

static const double PERCENT = 100;
static const double MAX_MESSAGE_BYTES = 100 * MIB;
static const double MAX_RATE = 1e9;
static const double SIZE_TOLERANCE = 0.1; /* Between the plan's messages and the benchmark's. */

static const struct number_limits STAMPS = {1, 1000, 1};
static const struct number_limits FAILURES = {0, 1000, 0};
static const struct number_limits UTILIZATION = {1, 100, 70};
static const struct number_limits FEATURE_COST = {0, 90, 25};

static const struct command_option options[] = {
    {"size", "SIZE", "the average message, such as 512, 1KB or 1.5KiB"},
    {"rate", "N", "peak messages a second over all stamps, such as 10,000 or 10k"},
    {"stamps", "N", "how many stamps share them (default 1)"},
    {"failures", "N", "how many of those may fail (default 0)"},
    {"sessions", NULL, "the messages are in sessions"},
    {"duplicate-detection", NULL, "duplicates are detected"},
    {"utilization", "PERCENT", "how much of the capacity the peak may take (default 70)"},
    {"feature-cost", "PERCENT", "of a unit's throughput, for each feature (default 25)"},
    {"bench", "FILE", "use what `holdfast bench --json` printed, and not Azure's units"},
    {"json", NULL, "print a JSON object"},
    {0},
};

static const char NOTES[] =
    "A KB is 1,024 bytes and an MB 1,024 KB. Each message is sent once and received once.\n\n"
    "Examples:\n"
    "  holdfast plan --size 2KB --rate 10,000 --stamps 3 --failures 1 --sessions\n"
    "  holdfast bench queue --size 2048 --json | holdfast plan --size 2KB --rate 10k --bench -";

static enum rc read_quantity(const struct arguments *arguments, const char *name,
                             enum rc (*parse)(struct slice, double *, struct err *), double *out,
                             struct err *err)
{
    const char *text = argument(arguments, name);
    if (!text) {
        return err_set(err, RC_USAGE, "plan needs --size and --rate; see holdfast plan --help");
    }
    return parse(slice_from(text), out, err) == RC_OK ? RC_OK : err_wrap(err, "--%s", name);
}

static enum rc read_whole(const struct arguments *arguments, const char *name,
                          struct number_limits limits, double *out, struct err *err)
{
    int64_t number = 0;
    TRY(argument_number(arguments, name, limits, &number, err));
    *out = (double)number;
    return RC_OK;
}

static enum rc read_demand(const struct arguments *arguments, struct demand *out, struct err *err)
{
    TRY(read_quantity(arguments, "size", quantity_parse_size, &out->message_bytes, err));
    TRY(read_quantity(arguments, "rate", quantity_parse_rate, &out->peak_per_second, err));
    TRY(read_whole(arguments, "stamps", STAMPS, &out->stamps, err));
    TRY(read_whole(arguments, "failures", FAILURES, &out->failures, err));
    TRY(read_whole(arguments, "utilization", UTILIZATION, &out->utilization, err));
    out->utilization /= PERCENT;
    out->has_sessions = argument(arguments, "sessions") != NULL;
    out->detects_duplicates = argument(arguments, "duplicate-detection") != NULL;
    if (out->message_bytes < 1 || out->message_bytes > MAX_MESSAGE_BYTES) {
        return err_set(err, RC_USAGE,
                       "--size must be from 1 byte to 100 MB, which is Azure's largest message");
    }
    if (out->peak_per_second > MAX_RATE) {
        return err_set(err, RC_USAGE, "--rate must be at most %s", quantity_show(MAX_RATE).text);
    }
    if (out->failures >= out->stamps) {
        return err_set(err, RC_USAGE, "if %.0f of %.0f stamps fail, none is left to take the load",
                       out->failures, out->stamps);
    }
    return RC_OK;
}

static enum rc find_rate(const struct json *rows, const char *workload, double bytes, double *out,
                         struct err *err)
{
    for (uint32_t i = 0; rows->type == JSON_ARRAY && i < rows->count; i++) {
        const struct json *row = &rows->items[i];
        *out = json_get_number(row, "perSecond");
        if (slice_is(json_get_string(row, "workload"), workload) && *out > 0 && *out <= MAX_RATE &&
            fabs(json_get_number(row, "size") - bytes) <= SIZE_TOLERANCE * bytes) {
            return RC_OK;
        }
    }
    return err_set(err, RC_INVALID,
                   "the benchmark has no run of '%s' with messages of about this size; "
                   "use holdfast bench queue sessions dedup --size %.0f --json",
                   workload, bytes);
}

static enum rc read_rates(const char *path, const struct demand *demand, struct arena *arena,
                          struct measured_rates *out, struct err *err)
{
    struct json rows;
    TRY(input_read_json(path, arena, &rows, err));
    if (demand->has_sessions) {
        TRY(find_rate(&rows, "sessions", demand->message_bytes, &out->sessions, err));
    }
    if (demand->detects_duplicates) {
        TRY(find_rate(&rows, "dedup", demand->message_bytes, &out->duplicates, err));
    }
    bool needs_plain = demand->has_sessions == demand->detects_duplicates;
    return needs_plain ? find_rate(&rows, "queue", demand->message_bytes, &out->plain, err) : RC_OK;
}

static enum rc work_out(const struct arguments *arguments, const struct demand *demand,
                        struct sizing *out, struct err *err)
{
    const char *bench = argument(arguments, "bench");
    if (!bench) {
        double cost = 0;
        TRY(read_whole(arguments, "feature-cost", FEATURE_COST, &cost, err));
        sizing_from_units(out, demand, cost / PERCENT);
        return RC_OK;
    }
    if (argument(arguments, "feature-cost")) {
        return err_set(err, RC_USAGE,
                       "--feature-cost cannot go with --bench, which has measured that");
    }
    struct arena arena = {0};
    struct measured_rates rates = {0};
    enum rc rc = read_rates(bench, demand, &arena, &rates, err);
    arena_free(&arena);
    if (rc == RC_OK) {
        sizing_from_bench(out, demand, rates);
    }
    return rc;
}

static void print_json(const struct sizing *sizing)
{
    struct buffer out = {0};
    buffer_byte(&out, '{');
    for (size_t i = 0; i < sizing->count; i++) {
        json_write_name(&out, sizing->steps[i].name);
        json_write(&out, &(struct json){.type = JSON_NUMBER, .number = sizing->steps[i].value});
    }
    buffer_text(&out, ",\"arithmetic\":{");
    for (size_t i = 0; i < sizing->count; i++) {
        json_write_name(&out, sizing->steps[i].name);
        json_write_string(&out, slice_from(sizing->steps[i].working));
    }
    printf("%.*s}}\n", SLICE_ARG(buffer_slice(&out)));
    buffer_free(&out);
}

static void print_steps(const struct sizing *sizing)
{
    for (size_t i = 0; i < sizing->count; i++) {
        const struct sizing_step *step = &sizing->steps[i];
        printf("%-28s %10s  = %s\n", step->label, quantity_show(step->value).text, step->working);
    }
}

static void print_caveats(const struct arguments *arguments, const struct demand *demand)
{
    if (argument(arguments, "bench")) {
        puts("\nA namespace has one writer, so each further machine needs a namespace of its own.");
        return;
    }
    puts("\nMicrosoft gives 4 MB/s for a messaging unit as a rough result of its benchmark, not a\n"
         "promise. The 4,096 a second are Holdfast's: it counts a message as at least 1 KB.");
    if (demand->has_sessions || demand->detects_duplicates) {
        puts("Microsoft gives no figure for what a feature costs. Set --feature-cost, or use "
             "--bench.");
    }
}

static enum rc run(const struct arguments *arguments, struct err *err)
{
    struct demand demand;
    struct sizing sizing = {0};
    TRY(read_demand(arguments, &demand, err));
    TRY(work_out(arguments, &demand, &sizing, err));
    if (argument(arguments, "json")) {
        print_json(&sizing);
    } else {
        print_steps(&sizing);
        print_caveats(arguments, &demand);
    }
    return RC_OK;
}

const struct command plan_command = {
    .name = "plan",
    .summary = "Work out the load on each stamp after failover, and the units that it needs.",
    .options = options,
    .notes = NOTES,
    .run = run,
};
