/* workload.h: loads over the real protocols. They make their own databases and entities, with names
 * that start with "bench-", which are deleted afterwards. Any failed request ends the run. */
#pragma once

#include "bench/meter.h"
#include "library/error.h"
#include "json/json.h"

struct bench_settings {
    const struct json *environment; /* The server's endpoints and keys. */
    const struct operations_access *operations;
    const char *authority_file;
    bool force_tls;
    uint64_t duration_ms;
    size_t size;    /* Of a document or a message body. */
    size_t clients; /* Connections, each with one request at a time. */
    size_t rate;    /* Requests for documents, or messages, a second; 0 for no limit. */
    size_t window;  /* Messages in flight. */
    size_t backlog; /* Messages to fill a queue or hub with, and to take from it. */
    size_t items;   /* Documents to load for the workloads that read or change them. */
    struct bench_database *loaded; /* Holds those documents, from the first such workload on. */
};

struct workload {
    const char *name;
    const char *summary;
    enum rc (*run)(const struct bench_settings *settings, struct meter *meter, struct err *err);
};

/* Ends with a zeroed entry. */
extern const struct workload workloads[];

enum rc bench_read(const struct bench_settings *settings, struct meter *meter, struct err *err);
enum rc bench_query(const struct bench_settings *settings, struct meter *meter, struct err *err);
enum rc bench_top(const struct bench_settings *settings, struct meter *meter, struct err *err);
enum rc bench_group(const struct bench_settings *settings, struct meter *meter, struct err *err);
enum rc bench_replace(const struct bench_settings *settings, struct meter *meter, struct err *err);
enum rc bench_patch(const struct bench_settings *settings, struct meter *meter, struct err *err);
enum rc bench_batch(const struct bench_settings *settings, struct meter *meter, struct err *err);
enum rc bench_insert(const struct bench_settings *settings, struct meter *meter, struct err *err);
enum rc bench_send(const struct bench_settings *settings, struct meter *meter, struct err *err);
enum rc bench_queue(const struct bench_settings *settings, struct meter *meter, struct err *err);
enum rc bench_sessions(const struct bench_settings *settings, struct meter *meter, struct err *err);
enum rc bench_dedup(const struct bench_settings *settings, struct meter *meter, struct err *err);
enum rc bench_topic(const struct bench_settings *settings, struct meter *meter, struct err *err);
enum rc bench_fill(const struct bench_settings *settings, struct meter *meter, struct err *err);
enum rc bench_drain(const struct bench_settings *settings, struct meter *meter, struct err *err);
enum rc bench_append(const struct bench_settings *settings, struct meter *meter, struct err *err);
enum rc bench_event(const struct bench_settings *settings, struct meter *meter, struct err *err);
enum rc bench_replay(const struct bench_settings *settings, struct meter *meter, struct err *err);
enum rc bench_behind(const struct bench_settings *settings, struct meter *meter, struct err *err);
enum rc bench_library_read(const struct bench_settings *settings, struct meter *meter,
                           struct err *err);
enum rc bench_library_send(const struct bench_settings *settings, struct meter *meter,
                           struct err *err);
enum rc bench_process(const struct bench_settings *settings, struct meter *meter, struct err *err);
enum rc bench_unrelayed(const struct bench_settings *settings, struct meter *meter,
                        struct err *err);

/* Fills settings->loaded, unless that has been done. */
enum rc bench_load_once(const struct bench_settings *settings, struct meter *meter,
                        struct err *err);

/* With it, the library hardly retries: a failure should end the run. */
struct hf_transport bench_transport(const struct bench_settings *settings);

/* The caller frees it. */
char *bench_unique_name(void);

/* Spreads consecutive numbers evenly over all 64 bits. */
uint64_t bench_scramble(uint64_t number);

/* Appends letters and digits that do not repeat and hardly compress. */
void bench_write_filler(struct buffer *out, size_t len, uint64_t seed);
