#include "monitor/assessment.h"

#include "json/json.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

enum {
    MAX_ALIKE = 50,
    RED_PATIENCE_FACTOR = 5,
    WHOLE_PERCENT = 100
};

/* From these values on. */
struct tripwires {
    uint64_t yellow;
    uint64_t red;
};

static const struct tripwires RECENT_FAILURES = {10, 50};
static const struct tripwires REPLICATION_LAG_MS = {5 * SECOND_MS, MINUTE_MS};
static const struct tripwires DISK_PERCENT = {85, 95};
static const struct tripwires MEMORY_PERCENT = {80, 95};
static const struct tripwires SIZE_PERCENT = {80, 95};

const char *health_level_name(enum health_level level)
{
    static const char *const names[HEALTH_LEVELS] = {"green", "yellow", "red"};
    return names[level];
}

const char *health_check_name(enum health_check check)
{
    static const char *const names[HEALTH_CHECKS] = {
        [CHECK_SERVING] = "serving",
        [CHECK_DRAIN] = "drain",
        [CHECK_STORE] = "store",
        [CHECK_SAMPLING] = "sampling",
        [CHECK_ERRORS] = "errors",
        [CHECK_THROTTLING] = "throttling",
        [CHECK_DISK] = "disk",
        [CHECK_MEMORY] = "memory",
        [CHECK_REPLICATION] = "replication",
        [CHECK_PAIRING] = "pairing",
        [CHECK_OUTBOX] = "outbox",
        [CHECK_CONSUMERS] = "consumers",
        [CHECK_BACKLOG] = "backlog",
        [CHECK_DEAD_LETTERS] = "deadLetters",
        [CHECK_SIZE] = "size",
    };
    return names[check];
}

struct judge {
    struct assessment *assessment;
    const struct observation *observation;
    struct tripwires patience_ms;

    /* What is being judged. */
    struct slice subject;
    struct slice space; /* Absent unless the subject is in a namespace. */
};

struct finding {
    enum health_check check;
    enum health_level level;
};

static enum health_level level_of(uint64_t value, struct tripwires tripwires)
{
    if (value >= tripwires.red) {
        return HEALTH_RED;
    }
    return value >= tripwires.yellow ? HEALTH_YELLOW : HEALTH_GREEN;
}

static enum health_level yellow_if(bool condition)
{
    return condition ? HEALTH_YELLOW : HEALTH_GREEN;
}

static uint64_t percent_of(uint64_t part, uint64_t whole)
{
    return whole > 0 ? (uint64_t)((double)part / (double)whole * WHOLE_PERCENT) : 0;
}

static void write_reason(struct buffer *out, struct finding finding, const struct judge *judge,
                         const char *text)
{
    buffer_printf(out, ",{\"level\":\"%s\",\"check\":\"%s\",\"subject\":",
                  health_level_name(finding.level), health_check_name(finding.check));
    json_write_string(out, judge->subject);
    if (judge->space.ptr) {
        json_write_name(out, "namespace");
        json_write_string(out, judge->space);
    }
    json_write_name(out, "text");
    json_write_string(out, slice_from(text));
    buffer_byte(out, '}');
}

/* Does nothing for green. */
PRINTF_LIKE(4)
static void find(const struct judge *judge, enum health_check check, enum health_level level,
                 const char *format, ...)
{
    struct assessment *assessment = judge->assessment;
    if (level == HEALTH_GREEN) {
        return;
    }
    assessment->level = level > assessment->level ? level : assessment->level;
    assessment->levels[check] =
        level > assessment->levels[check] ? level : assessment->levels[check];
    if (assessment->counts[level][check]++ >= MAX_ALIKE) {
        return;
    }
    char text[2 * ERR_TEXT_SIZE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    write_reason(&assessment->reasons[level], (struct finding){check, level}, judge, text);
}

static bool is_recent(const struct judge *judge, uint64_t steady_ms)
{
    return steady_ms > 0 && steady_ms + RECENT_MS > judge->observation->vitals.taken_ms;
}

static void find_store_warning(void *judge, const char *warning)
{
    find(judge, CHECK_STORE, HEALTH_YELLOW, "%s", warning);
}

static void judge_node(struct judge *judge)
{
    const struct observation *observation = judge->observation;
    const struct vitals *vitals = &observation->vitals;
    const struct err *failure = &observation->sample->failure;
    if (observation->diagnosis.failing) {
        judge->subject = slice_from(observation->diagnosis.failing);
        find(judge, CHECK_SERVING, HEALTH_RED, "%s", observation->diagnosis.cause.text);
    }
    judge->subject = slice_from(observation->region);
    find(judge, CHECK_DRAIN, yellow_if(observation->is_draining),
         "it has been taken out of rotation; `holdfast drain --end` puts it back");
    store_each_warning(documents_host(observation->sources.documents)->store, find_store_warning,
                       judge);
    find(judge, CHECK_SAMPLING, yellow_if(observation->is_stale),
         "the shards are slow to answer, so what is known of them is %" PRIu64 " s old",
         (vitals->taken_ms - observation->sample->taken_ms) / SECOND_MS);
    find(judge, CHECK_SAMPLING, yellow_if(failure->code != RC_OK), "cannot look at %s",
         failure->text);
    find(judge, CHECK_ERRORS, level_of(observation->recent_server_failures, RECENT_FAILURES),
         "this node has failed %" PRIu64 " requests in the last minute",
         observation->recent_server_failures);

    uint64_t disk =
        percent_of(vitals->disk_total_bytes - vitals->disk_free_bytes, vitals->disk_total_bytes);
    find(judge, CHECK_DISK, level_of(disk, DISK_PERCENT),
         "the disk is %" PRIu64 "%% full, with %" PRIu64 " MB free", disk,
         vitals->disk_free_bytes / MIB);
    uint64_t memory = percent_of(vitals->memory_bytes, vitals->memory_limit_bytes);
    find(judge, CHECK_MEMORY, level_of(memory, MEMORY_PERCENT),
         "this node uses %" PRIu64 "%% of the %" PRIu64 " MB of memory that it may", memory,
         vitals->memory_limit_bytes / MIB);
}

static void judge_link(struct judge *judge, const struct link_sample *link)
{
    judge->subject = slice_from(link->from);
    enum health_level level = level_of(link->lag_ms, REPLICATION_LAG_MS);
    if (link->is_connected) {
        find(judge, CHECK_REPLICATION, level, "its writes take %" PRIu64 " s to get here",
             link->lag_ms / SECOND_MS);
    } else {
        find(judge, CHECK_REPLICATION, level == HEALTH_RED ? level : HEALTH_YELLOW,
             "it is out of reach, and its writes of the last %" PRIu64 " s may be missing here",
             link->lag_ms / SECOND_MS);
    }
}

static void judge_container(struct judge *judge, const struct container_sample *sampled)
{
    char *path = mem_printf("%s/%s", sampled->database->settings.name.ptr,
                            sampled->container->settings.name.ptr);
    judge->subject = slice_from(path);
    find(judge, CHECK_THROTTLING,
         yellow_if(is_recent(judge, sampled->container->ranges->usage.last_throttled_ms)),
         "requests have been answered with 429 in the last minute");
    if (sampled->outbox.waiting > 0) {
        find(judge, CHECK_OUTBOX, level_of(sampled->outbox_age_ms, judge->patience_ms),
             "records waiting to be sent: %" PRIu64 ", the oldest for %" PRIu64 " s%s",
             sampled->outbox.waiting, sampled->outbox_age_ms / SECOND_MS,
             sampled->container->outbox.is_paused ? "; the outbox is paused" : "");
    }
    find(judge, CHECK_OUTBOX, yellow_if(sampled->outbox.parked > 0),
         "records that could not be delivered: %" PRIu64, sampled->outbox.parked);
    free(path);
}

static void judge_namespace(struct judge *judge, const struct namespace *space)
{
    judge->subject = space->name;
    judge->space = space->name;
    find(judge, CHECK_THROTTLING, yellow_if(is_recent(judge, space->throttle.last_hindered_ms)),
         "clients have been held to its messaging units in the last minute");
    find(judge, CHECK_THROTTLING, yellow_if(is_recent(judge, space->hub_throttle.last_hindered_ms)),
         "clients have been held to its throughput units in the last minute");
}

static void judge_pair(struct judge *judge, const struct pair_sample *pair)
{
    const struct pair_report *report = &pair->report;
    judge->subject = pair->space->name;
    judge->space = pair->space->name;
    enum health_level level = level_of(report->lag_ms, REPLICATION_LAG_MS);
    const char *state = report->is_connected ? "behind" : "out of touch";
    if (report->terms.role == ROLE_YIELDING) {
        level = report->is_connected ? HEALTH_YELLOW : HEALTH_RED;
        state = "yet to take over, and nobody serves";
    } else if (report->is_connected && report->is_copying) {
        level = HEALTH_YELLOW;
        state = "being copied to";
    } else if (!report->is_connected && level == HEALTH_GREEN) {
        level = HEALTH_YELLOW;
    }
    find(judge, CHECK_PAIRING, level,
         "the passive side is %s; it lacks %" PRIu64 " s, with at least %" PRIu64
         " messages and %" PRIu64 " events",
         state, report->lag_ms / SECOND_MS, report->lag.messages, report->lag.events);
}

static void judge_flow(const struct judge *judge, const struct flow *flow)
{
    uint64_t stalled_ms = flow_stalled_ms(flow);
    enum health_level stall = level_of(stalled_ms, judge->patience_ms);
    /* One that nobody has been seen to read may be meant to fill up. */
    bool has_had_consumers = flow->last.completed > 0 || flow->last.workers > 0;
    if (stall != HEALTH_GREEN) {
        find(judge, CHECK_CONSUMERS, has_had_consumers ? stall : HEALTH_YELLOW,
             "nothing has been completed for %" PRIu64 " s, with %" PRIu64 " waiting",
             stalled_ms / SECOND_MS, flow->last.backlog);
    } else {
        find(judge, CHECK_BACKLOG, yellow_if(flow_growing_ms(flow) >= judge->patience_ms.yellow),
             "the backlog of %" PRIu64 " is growing: %.1f arrive a second, and %.1f are completed",
             flow->last.backlog, flow_arrival_rate(flow), flow_completion_rate(flow));
    }
}

static void judge_entity(struct judge *judge, const struct entity_sample *entity)
{
    const struct surveyed_entity *facts = &entity->facts;
    judge->subject = facts->path;
    judge->space = entity->space->name;
    if (entity->has_flow && !entity->is_unused) {
        judge_flow(judge, &entity->flow);
    }
    find(judge, CHECK_DEAD_LETTERS, yellow_if(dead_letters_of(entity) > 0),
         "dead letters: %" PRIu64, dead_letters_of(entity));
    uint64_t size = percent_of(facts->bytes, facts->max_bytes);
    find(judge, CHECK_SIZE, level_of(size, SIZE_PERCENT),
         "it is %" PRIu64 "%% full, and will refuse what goes over %" PRIu64 " MB", size,
         facts->max_bytes / MIB);
}

void assessment_make(struct assessment *out, const struct observation *observation,
                     uint64_t patience_ms)
{
    const struct sample *sample = observation->sample;
    const struct namespaces *namespaces = observation->sources.namespaces;
    struct judge judge = {out, observation, {patience_ms, patience_ms * RED_PATIENCE_FACTOR}};
    *out = (struct assessment){0};
    judge_node(&judge);
    for (size_t i = 0; i < sample->link_count; i++) {
        judge_link(&judge, &sample->links[i]);
    }
    LIST_EACH (node, &sample->containers) {
        judge_container(&judge, container_sample_at(node));
    }
    for (size_t i = 0; i < namespaces->count; i++) {
        judge_namespace(&judge, &namespaces->items[i]);
    }
    LIST_EACH (node, &sample->pairs) {
        judge_pair(&judge, pair_sample_at(node));
    }
    LIST_EACH (node, &sample->entities) {
        judge_entity(&judge, entity_sample_at(node));
    }
}

void assessment_write_reasons(const struct assessment *assessment, struct buffer *out)
{
    struct buffer all = {0};
    for (enum health_level level = HEALTH_RED; level > HEALTH_GREEN; level--) {
        buffer_append(&all, buffer_slice(&assessment->reasons[level]));
        for (enum health_check check = 0; check < HEALTH_CHECKS; check++) {
            size_t count = assessment->counts[level][check];
            if (count > MAX_ALIKE) {
                char *text = mem_printf("and %zu more", count - MAX_ALIKE);
                struct judge nameless = {.subject = SLICE("")};
                write_reason(&all, (struct finding){check, level}, &nameless, text);
                free(text);
            }
        }
    }
    buffer_byte(out, '[');
    buffer_append(out, slice_after(buffer_slice(&all), 1));
    buffer_byte(out, ']');
    buffer_free(&all);
}

void assessment_free(struct assessment *assessment)
{
    for (enum health_level level = 0; level < HEALTH_LEVELS; level++) {
        buffer_free(&assessment->reasons[level]);
    }
}
