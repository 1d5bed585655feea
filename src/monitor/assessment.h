/* assessment.h: the health model, which judges an observation green, yellow or red, with reasons.
 * Yellow wants a look. Red means that clients are being failed, or soon will be. */
#pragma once

#include "monitor/monitor.h"

enum health_level {
    HEALTH_GREEN,
    HEALTH_YELLOW,
    HEALTH_RED,
    HEALTH_LEVELS
};

enum health_check {
    CHECK_SERVING,
    CHECK_DRAIN,
    CHECK_STORE,
    CHECK_SAMPLING,
    CHECK_ERRORS,
    CHECK_THROTTLING,
    CHECK_DISK,
    CHECK_MEMORY,
    CHECK_REPLICATION,
    CHECK_PAIRING,
    CHECK_OUTBOX,
    CHECK_CONSUMERS,
    CHECK_BACKLOG,
    CHECK_DEAD_LETTERS,
    CHECK_SIZE,
    HEALTH_CHECKS
};

const char *health_level_name(enum health_level level);
const char *health_check_name(enum health_check check);

struct assessment {
    enum health_level level;
    enum health_level levels[HEALTH_CHECKS];
    size_t counts[HEALTH_LEVELS][HEALTH_CHECKS];
    struct buffer reasons[HEALTH_LEVELS]; /* JSON objects, each after a comma. */
};

/* How long work may wait, or pile up, before that is yellow; unless the asker says. */
#define DEFAULT_PATIENCE_MS MINUTE_MS

void assessment_make(struct assessment *out, const struct observation *observation,
                     uint64_t patience_ms);

/* Appends a JSON array, the red ones first. Of many that are alike, most are only counted. */
void assessment_write_reasons(const struct assessment *assessment, struct buffer *out);

void assessment_free(struct assessment *assessment);
