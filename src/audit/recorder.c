#include "audit/recorder.h"

#include "base/file.h"
#include "base/random.h"
#include "base/report.h"
#include "base/thread.h"
#include "json/json.h"

#include <inttypes.h>
#include <unistd.h>
#include <xxhash.h>

static const uint64_t PATIENCE_MS = 2 * SECOND_MS;
static const uint64_t FILE_PATIENCE_MS = SECOND_MS;
static const uint64_t RETRY_MS = 250;
static const uint64_t NEWS_AFTER_MS = HOUR_MS;
static const size_t MAX_BACKLOG_SIZE = 4 * MIB;

enum {
    REMEMBERED_DEEDS = 256
};

/* The backlog and the file have a line for each version of an entry: "ID begun|ended JSON". */
#define BEGUN "begun"
#define ENDED "ended"

/* How far one place has kept up. */
struct progress {
    uint64_t bytes;         /* Of all the lines that were ever noted. */
    uint64_t overdue_at_ms; /* Steady; it is not waited for beyond this. */
};

struct recorder {
    struct audit_log *log;
    const char *path;
    pthread_t thread;

    /* The file has a thread of its own, since its disk may be stuck too. */
    struct pool *filer;
    struct alarm filing;

    pthread_mutex_t mutex; /* Guards everything below. */
    pthread_cond_t changed;
    struct buffer backlog;
    struct progress store;
    struct progress file;
    bool wants_file;
    bool is_filing;
    bool is_stopping;
    struct {
        uint64_t hash;
        uint64_t news_at_ms;
    } deeds[REMEMBERED_DEEDS];
};

/* Appends each line's struct audit_version, which borrows from it. */
static bool parse_lines(struct slice lines, struct buffer *versions)
{
    while (lines.len > 0) {
        struct audit_version version = {.json = slice_cut(&lines, '\n')};
        if (!slice_to_u64(slice_cut(&version.json, ' '), &version.id)) {
            return false;
        }
        version.is_final = slice_is(slice_cut(&version.json, ' '), ENDED);
        buffer_append(versions, slice_of(&version, sizeof version));
    }
    return true;
}

static enum rc store_lines(struct audit_log *log, struct slice lines, struct err *err)
{
    struct buffer versions = {0};
    parse_lines(lines, &versions);
    enum rc rc = audit_log_store(log, (const struct audit_version *)(void *)versions.data,
                                 versions.len / sizeof(struct audit_version), err);
    buffer_free(&versions);
    return rc;
}

/* These two with the mutex held. */
static uint64_t noted_bytes(const struct recorder *recorder)
{
    return recorder->store.bytes + recorder->backlog.len;
}

static bool await_progress(struct recorder *recorder, const struct progress *progress,
                           uint64_t goal)
{
    uint64_t until_ms = progress->overdue_at_ms;
    while (progress->bytes < goal &&
           clock_steady_ms() < min_u64(until_ms, progress->overdue_at_ms)) {
        condition_wait(&recorder->changed, &recorder->mutex, until_ms);
    }
    return progress->bytes >= goal;
}

/* Has the file hold the backlog, or removes it once that is empty. */
static void update_file(struct alarm *alarm)
{
    struct recorder *recorder = CONTAINER_OF(alarm, struct recorder, filing);
    struct buffer lines = {0};
    pthread_mutex_lock(&recorder->mutex);
    buffer_append(&lines, buffer_slice(&recorder->backlog));
    uint64_t covered = noted_bytes(recorder);
    recorder->wants_file = lines.len > 0;
    pthread_mutex_unlock(&recorder->mutex);

    struct err err;
    if (lines.len == 0) {
        unlink(recorder->path);
    } else if (file_replace(recorder->path, buffer_slice(&lines), &err) != RC_OK) {
        report(SEVERITY_ERROR, "entries for the audit log are in memory only: %s", err.text);
    }
    buffer_free(&lines);

    pthread_mutex_lock(&recorder->mutex);
    recorder->file.bytes = covered;
    recorder->is_filing = false;
    pthread_cond_broadcast(&recorder->changed);
    pthread_mutex_unlock(&recorder->mutex);
}

/* Call with the mutex held. */
static void start_filing(struct recorder *recorder)
{
    if (!recorder->is_filing) {
        recorder->file.overdue_at_ms = clock_steady_ms() + FILE_PATIENCE_MS;
    }
    recorder->is_filing = true;
    recorder->wants_file = true;
    pool_set_alarm(recorder->filer, &recorder->filing, 0);
}

static bool store_backlog(struct recorder *recorder)
{
    struct buffer lines = {0};
    pthread_mutex_lock(&recorder->mutex);
    buffer_append(&lines, buffer_slice(&recorder->backlog));
    pthread_mutex_unlock(&recorder->mutex);

    struct err err;
    bool is_stored = store_lines(recorder->log, buffer_slice(&lines), &err) == RC_OK;

    pthread_mutex_lock(&recorder->mutex);
    if (is_stored) {
        buffer_consume(&recorder->backlog, lines.len);
        recorder->store.bytes += lines.len;
    }
    if (is_stored && recorder->wants_file) {
        start_filing(recorder);
    }
    recorder->store.overdue_at_ms = is_stored ? clock_steady_ms() + PATIENCE_MS : 0;
    pthread_cond_broadcast(&recorder->changed);
    pthread_mutex_unlock(&recorder->mutex);
    buffer_free(&lines);
    return is_stored;
}

/* False once it is to stop. */
static bool await_work(struct recorder *recorder, uint64_t earliest_ms)
{
    pthread_mutex_lock(&recorder->mutex);
    while (!recorder->is_stopping && recorder->backlog.len == 0) {
        pthread_cond_wait(&recorder->changed, &recorder->mutex);
    }
    while (!recorder->is_stopping && clock_steady_ms() < earliest_ms) {
        condition_wait(&recorder->changed, &recorder->mutex, earliest_ms);
    }
    bool goes_on = !recorder->is_stopping;
    pthread_mutex_unlock(&recorder->mutex);
    return goes_on;
}

static void *run(void *recorder)
{
    pthread_setname_np(pthread_self(), "audit");
    for (uint64_t earliest_ms = 0; await_work(recorder, earliest_ms);) {
        earliest_ms = store_backlog(recorder) ? 0 : clock_steady_ms() + RETRY_MS;
    }
    return NULL;
}

/* What is stored is later sent to clients as it is, so each line is checked. */
static enum rc check_lines(struct slice lines, struct err *err)
{
    struct buffer versions = {0};
    struct arena arena = {0};
    bool is_sound =
        parse_lines(lines, &versions) && lines.len > 0 && lines.ptr[lines.len - 1] == '\n';
    const struct audit_version *all = (const struct audit_version *)(void *)versions.data;
    for (size_t i = 0; is_sound && i < versions.len / sizeof *all; i++) {
        struct json entry;
        is_sound = slice_starts_with(all[i].json, SLICE("{\"time\":")) &&
                   json_parse(all[i].json, &arena, &entry, err) == RC_OK;
    }
    arena_free(&arena);
    buffer_free(&versions);
    return is_sound ? RC_OK
                    : err_set(err, RC_CORRUPT, "it is damaged; move it away to start without it");
}

static enum rc read_file(const char *file, struct buffer *lines, struct err *err)
{
    enum rc rc = file_read(file, lines, err);
    if (rc == RC_OK && check_lines(buffer_slice(lines), err) != RC_OK) {
        return err_wrap(err, "read %s", file);
    }
    return rc == RC_NOT_FOUND ? RC_OK : rc;
}

enum rc recorder_start(struct audit_log *log, const char *file, struct recorder **out,
                       struct err *err)
{
    struct buffer lines = {0};
    if (read_file(file, &lines, err) != RC_OK) {
        buffer_free(&lines);
        return err->code;
    }
    struct recorder *recorder = NEW(struct recorder);
    recorder->log = log;
    recorder->path = file;
    recorder->filer = pool_new("audit-file", 1);
    recorder->filing.ring = update_file;
    recorder->wants_file = lines.len > 0;
    recorder->backlog = lines;
    recorder->store.overdue_at_ms = clock_steady_ms() + PATIENCE_MS;
    pthread_mutex_init(&recorder->mutex, NULL);
    pthread_cond_init(&recorder->changed, NULL);
    thread_start(&recorder->thread, run, recorder);
    *out = recorder;
    return RC_OK;
}

void recorder_note(struct recorder *recorder, const struct audit_entry *entry)
{
    struct buffer *backlog = &recorder->backlog;
    pthread_mutex_lock(&recorder->mutex);
    if (backlog->len == 0) {
        recorder->store.overdue_at_ms = clock_steady_ms() + PATIENCE_MS;
    }
    if (backlog->len < MAX_BACKLOG_SIZE) {
        buffer_printf(backlog, "%" PRIu64 " %s ", entry->id, entry->detail ? ENDED : BEGUN);
        audit_entry_write(backlog, entry);
        buffer_byte(backlog, '\n');
    }
    pthread_cond_broadcast(&recorder->changed);
    pthread_mutex_unlock(&recorder->mutex);
}

bool recorder_secure(struct recorder *recorder)
{
    pthread_mutex_lock(&recorder->mutex);
    uint64_t goal = noted_bytes(recorder);
    bool is_stored = await_progress(recorder, &recorder->store, goal);
    if (!is_stored) {
        start_filing(recorder);
        await_progress(recorder, &recorder->file, goal);
    }
    pthread_mutex_unlock(&recorder->mutex);
    return is_stored;
}

void recorder_note_new(struct recorder *recorder, struct audit_entry *entry)
{
    random_fill(&entry->id, sizeof entry->id);
    entry->time_ms = clock_wall_ms();
    recorder_note(recorder, entry);
}

void recorder_begin(struct recorder *recorder, struct audit_entry *entry)
{
    recorder_note_new(recorder, entry);
    if (!recorder_secure(recorder)) {
        audit_entry_report(entry);
    }
}

/* Deeds that share a place push each other out, which can only add entries. */
bool recorder_is_news(struct recorder *recorder, const struct audit_entry *entry)
{
    char *deed = mem_printf("%s\n%s\n%s", entry->actor, entry->action, entry->target);
    uint64_t hash = XXH3_64bits(deed, strlen(deed));
    free(deed);
    size_t place = hash % REMEMBERED_DEEDS;
    uint64_t now_ms = clock_steady_ms();
    pthread_mutex_lock(&recorder->mutex);
    bool is_news =
        recorder->deeds[place].hash != hash || now_ms >= recorder->deeds[place].news_at_ms;
    if (is_news) {
        recorder->deeds[place].hash = hash;
        recorder->deeds[place].news_at_ms = now_ms + NEWS_AFTER_MS;
    }
    pthread_mutex_unlock(&recorder->mutex);
    return is_news;
}

void recorder_stop(struct recorder *recorder)
{
    if (!recorder) {
        return;
    }
    recorder_secure(recorder);
    pthread_mutex_lock(&recorder->mutex);
    recorder->is_stopping = true;
    pthread_cond_broadcast(&recorder->changed);
    pthread_mutex_unlock(&recorder->mutex);
    pthread_join(recorder->thread, NULL);
    pool_free(recorder->filer);
    buffer_free(&recorder->backlog);
    pthread_cond_destroy(&recorder->changed);
    pthread_mutex_destroy(&recorder->mutex);
    free(recorder);
}
