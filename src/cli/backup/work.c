#include "cli/backup/work.h"

#include "base/thread.h"

#include <signal.h>
#include <sys/resource.h>
#include <sys/stat.h>

enum {
    NICENESS = 10 /* It may share its cores with a server, and has them all where it does not. */
};

static volatile sig_atomic_t is_interrupted;

static void note_interruption(int signal_number)
{
    is_interrupted = true;
    signal(signal_number, SIG_DFL); /* A second one ends the process at once. */
}

bool work_is_interrupted(void)
{
    return is_interrupted;
}

void work_begin_stage(struct work *work, const char *stage, uint64_t bytes)
{
    work->progress = progress_start(stage, bytes);
    work->progress.unit = "MB";
    work->done_bytes = 0;
}

enum rc work_count(struct work *work, uint64_t bytes, struct err *err)
{
    work->done_bytes += bytes;
    progress_update(&work->progress, work->done_bytes, work->done_bytes / MIB);
    return is_interrupted ? err_set(err, RC_UNAVAILABLE, "interrupted") : RC_OK;
}

static void begin_stage(struct restore_watch *watch, const char *stage, uint64_t bytes)
{
    work_begin_stage(CONTAINER_OF(watch, struct work, watch), stage, bytes);
}

static enum rc count(struct read_meter *meter, uint64_t bytes, struct err *err)
{
    return work_count(CONTAINER_OF(meter, struct work, watch.meter), bytes, err);
}

enum rc work_begin(struct work *work, const struct arguments *arguments, struct err *err)
{
    static const int signals[] = {SIGINT, SIGTERM, SIGHUP};
    *work =
        (struct work){arguments, .watch = {{count}, begin_stage}, .started_ns = clock_steady_ns()};
    setpriority(PRIO_PROCESS, 0, NICENESS);
    thread_become_unhurried();
    umask(S_IRWXG | S_IRWXO);
    signal(SIGXFSZ, SIG_IGN); /* So that a file at its size limit is a failed write. */
    for (size_t i = 0; i < COUNT_OF(signals); i++) {
        /* One that was ignored, as under nohup, stays so. */
        if (signal(signals[i], note_interruption) == SIG_IGN) {
            signal(signals[i], SIG_IGN);
        }
    }
    const char *key_file = argument(arguments, "key-file");
    if (key_file) {
        TRY(seal_read_secret(key_file, &work->key, err));
        work->secret = buffer_slice(&work->key);
    }
    return RC_OK;
}

void work_end(struct work *work)
{
    status_line_erase();
    buffer_free(&work->key);
}

double work_seconds(const struct work *work)
{
    return progress_seconds(&(struct progress_bar){.started_ns = work->started_ns});
}

void work_print(const struct work *work, struct buffer *json, struct buffer *text)
{
    status_line_erase();
    printf("%.*s\n", SLICE_ARG(buffer_slice(argument(work->arguments, "json") ? json : text)));
    fflush(stdout);
    buffer_free(json);
    buffer_free(text);
}

void write_time_member(struct buffer *out, const char *name, uint64_t wall_ms)
{
    json_write_name(out, name);
    buffer_byte(out, '"');
    clock_write_iso_date(out, wall_ms);
    buffer_byte(out, '"');
}
