#include "cli/reporting.h"

#include "base/clock.h"
#include "base/encoding.h"
#include "base/machine.h"
#include "base/thread.h"
#include "server/home.h"

#include <math.h>

enum {
    SHARE_OF_MEMORY = 4,
    MIN_MEMORY_MB = 256,
    MAX_DEFAULT_MEMORY_MB = 2048,
    MAX_MEMORY_MB = 100000000,
    MAX_DEFAULT_THREADS = 8,
    MAX_THREADS = 1024
};

static enum rc read_limits(const struct arguments *arguments, struct engine_limits *out,
                           struct err *err)
{
    uint64_t share_mb = max_u64(machine_memory() / SHARE_OF_MEMORY / MIB, MIN_MEMORY_MB);
    struct number_limits memory = {MIN_MEMORY_MB, MAX_MEMORY_MB,
                                   (int64_t)min_u64(share_mb, MAX_DEFAULT_MEMORY_MB)};
    struct number_limits threads = {1, MAX_THREADS,
                                    (int64_t)fmin(ceil(machine_cores() / 2), MAX_DEFAULT_THREADS)};
    int64_t memory_mb = 0;
    int64_t thread_count = 0;
    TRY(argument_number(arguments, "memory", memory, &memory_mb, err));
    TRY(argument_number(arguments, "threads", threads, &thread_count, err));
    *out = (struct engine_limits){(uint64_t)memory_mb * MIB, (unsigned)thread_count};
    return RC_OK;
}

void reporting_locate(struct reporting *reporting)
{
    struct source *source = &reporting->workshop.source;
    arena_free(&reporting->remote.arena);
    bool is_found =
        remote_locate(reporting->arguments, &reporting->remote, &source->absence) == RC_OK;
    source->access = is_found ? &reporting->remote.operations : NULL;
}

/* Without a data directory, each server has a place in the user's cache. */
static enum rc write_shelf_path(const struct reporting *reporting, struct buffer *out,
                                struct err *err)
{
    const char *given = argument(reporting->arguments, "copies");
    const char *data = argument(reporting->arguments, "data");
    struct slice cache = slice_from(getenv("XDG_CACHE_HOME"));
    struct slice home = slice_from(getenv("HOME"));
    const struct endpoint *endpoint = &reporting->remote.operations.endpoint;
    if (given || data) {
        buffer_printf(out, "%s%s", given ? given : data, given ? "" : "/reports");
    } else if (cache.len > 0 || home.len > 0) {
        buffer_printf(out, "%s%s/holdfast/reports/", cache.len > 0 ? cache.ptr : home.ptr,
                      cache.len > 0 ? "" : "/.cache");
        percent_encode(out, slice_from(endpoint->host));
        buffer_printf(out, "-%u", endpoint->port);
    } else {
        return err_set(err, RC_USAGE, "HOME is not set; say where the copies go with --copies DIR");
    }
    buffer_byte(out, '\0');
    return RC_OK;
}

static enum rc open_workshop(struct reporting *reporting, struct buffer *path, struct err *err)
{
    struct workshop *workshop = &reporting->workshop;
    struct engine_limits limits;
    TRY(read_limits(reporting->arguments, &limits, err));
    thread_give_way(); /* Loading DuckDB is half the work of a quick report. */
    TRY(duckdb_load(err));
    reporting_locate(reporting);
    const char *data = argument(reporting->arguments, "data");
    bool is_only_stopped =
        workshop->source.absence.code == RC_UNREACHABLE && data && home_exists(data);
    if (!workshop->source.access && !is_only_stopped) {
        *err = workshop->source.absence;
        return err->code;
    }
    TRY(write_shelf_path(reporting, path, err));
    TRY(shelf_open(&workshop->shelf, path->data, err));
    return engine_open(&workshop->engine, limits, workshop->shelf.scratch, err);
}

enum rc reporting_run(const struct arguments *arguments,
                      enum rc (*use)(struct reporting *reporting, struct err *err), struct err *err)
{
    struct reporting reporting = {arguments};
    struct buffer path = {0};
    enum rc rc = open_workshop(&reporting, &path, err);
    if (rc == RC_OK) {
        rc = use(&reporting, err);
    }
    source_disconnect(&reporting.workshop.source);
    engine_close(&reporting.workshop.engine);
    shelf_close(&reporting.workshop.shelf);
    arena_free(&reporting.remote.arena);
    buffer_free(&path);
    return rc;
}

struct standing reporting_standing(struct copy *copy)
{
    struct standing standing = {.changes_behind = NEVER};
    struct delta peeked;
    enum rc rc = copy_peek(copy, &peeked, &standing.cause);
    if (rc != RC_OK) {
        standing.word = rc == RC_NOT_FOUND ? "deleted" : "unknown";
    } else if (!copy->state.is_whole) {
        standing.word = "incomplete";
    } else if (peeked.starts_over) {
        standing.word = "obsolete";
        err_format(&standing.cause, "the server's logs do not go on from it");
    } else {
        standing.word = peeked.changes_left == 0 ? "current" : "behind";
        standing.changes_behind = peeked.changes_left;
    }
    return standing;
}
