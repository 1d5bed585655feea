/* exposition.h: writes Prometheus's text format.
 * Metrics are given as tables, with a row for each thing and a column for each metric. The format
 * wants a metric's lines together, so they are gathered until the table ends. */
#pragma once

#include "base/buffer.h"
#include "base/histogram.h"

#include <math.h>

#define EXPOSITION_CONTENT_TYPE "text/plain; version=0.0.4; charset=utf-8"

/* For a metric that a row does not have. */
#define NO_VALUE NAN

enum metric_type {
    GAUGE,
    COUNTER,
    HISTOGRAM
};

struct metric {
    const char *name;
    enum metric_type type;
    const char *help;
};

struct label {
    const char *name;
    struct slice value; /* Any text. */
};

/* A list of labels, as the functions below take it. */
#define LABELS(...) ((const struct label[]){__VA_ARGS__, {0}})
#define NO_LABELS ((const struct label[]){{0}})

/* Zero it, and set the first two members. */
struct exposition {
    struct buffer *out;
    struct label common; /* Every line has it. */

    const struct metric *metrics;
    size_t metric_count;
    struct buffer *columns;
    struct buffer labels;
};

void exposition_begin_table(struct exposition *exposition, const struct metric *metrics,
                            size_t count);

/* With a value for each of the table's metrics. */
void exposition_add_row(struct exposition *exposition, const struct label *labels,
                        const double *values);

/* In a table that has one metric, a histogram. */
void exposition_add_histogram(struct exposition *exposition, const struct label *labels,
                              const struct distribution *distribution);

void exposition_end_table(struct exposition *exposition);
