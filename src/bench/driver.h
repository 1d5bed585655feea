/* driver.h: a database for a benchmark, and many connections to it driven by one thread. */
#pragma once

#include "bench/workload.h"
#include "client/cosmos.h"

#define BENCH_CONTAINER "items"

/* It has one container, partitioned by id. A zeroed one may be closed. */
struct bench_database {
    struct hf_account *account;
    struct cosmos_account signer; /* For the connections that are driven. */
    char *name;                   /* NULL until it has been created. */
    char *items_path;
};

/* Call bench_database_close whatever the result. */
enum rc bench_database_create(struct bench_database *database,
                              const struct bench_settings *settings, struct err *err);

/* Deletes it. Returns the outcome of its use, or its own failure if that was RC_OK. */
enum rc bench_database_close(struct bench_database *database, enum rc outcome, struct err *err);

/* One request, and those for its further pages. */
struct job {
    enum cosmos_request_kind kind;
    const char *method;
    struct buffer path; /* That of the container's items, to which a maker may add. */
    struct buffer partition_key;
    struct buffer body;
    uint64_t operations;    /* What it counts as: 1 unless the maker changes it. */
    uint64_t expected_rows; /* Of a query; 0 if any number will do. */
};

/* Fills in a job. Jobs are numbered from 0. */
typedef void (*job_maker)(const struct bench_settings *settings, uint64_t number, struct job *job);

struct drive_plan {
    job_maker make;
    size_t clients;
    uint64_t max_jobs;
    const char *label;
    uint64_t duration_ms; /* May be NEVER. */
    uint64_t rate;        /* Jobs a second; 0 for no limit. */
};

/* Keeps every connection busy until the time is up or all the jobs are done.
 * The meter starts once they are connected. */
enum rc drive(struct bench_database *database, const struct bench_settings *settings,
              const struct drive_plan *plan, struct meter *meter, struct err *err);
