#include "reports/copy.h"

#include "base/clock.h"
#include "base/encoding.h"
#include "base/file.h"
#include "base/terminal.h"
#include "reports/ingest.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    /* Held by a report while it decides whether to write, and does. So those that come at once wait
     * for one to fill the copy, and not for each other's queries. */
    LOCK_OF_DECISION,
    LOCK_OF_FILE
};

enum {
    MAX_CHANGES_BESIDE = 20000,
    MAX_FRESH_STARTS = 3,
    /* A commit may rewrite the last group of rows, and DuckDB's own has six times as many. */
    ROWS_PER_GROUP = 20480
};

/* Changes gather beside the file, and are then committed or read from there. */
static const size_t MAX_BYTES_BESIDE = 64 * MIB;

/* The log first: it must never meet a new file, and a file is in order without it. */
static const char *const FILE_SUFFIXES[] = {".duckdb.wal", ".duckdb", ".draft.wal", ".draft"};

static struct engine *engine_of(const struct copy *copy)
{
    return &copy->workshop->engine;
}

static char *file_of(const struct copy *copy, const char *suffix)
{
    return shelf_file(&copy->workshop->shelf, copy->name, suffix);
}

enum rc copy_open(struct workshop *workshop, struct slice name, struct copy **out, struct err *err)
{
    unsigned number = ++workshop->copy_count;
    struct copy *copy = NEW(struct copy);
    copy->workshop = workshop;
    copy->name = slice_of(mem_string(name), name.len);
    copy->path = file_of(copy, ".duckdb");
    copy->catalog = mem_printf(OWN_NAME_PREFIX "copy_%u", number);
    copy->rows_table = mem_printf("%s.rows", copy->catalog);
    copy->added_table = mem_printf(OWN_NAME_PREFIX "added_%u", number);
    copy->removed_table = mem_printf(OWN_NAME_PREFIX "removed_%u", number);
    *out = copy;
    char *lock_path = file_of(copy, ".lock");
    enum rc rc = lock_file_open(lock_path, &copy->lock, err);
    free(lock_path);
    return rc;
}

static void clear_state(struct copy_state *state)
{
    buffer_free(&state->cursor);
    shape_free(&state->shape);
    state->is_whole = false;
    state->stored_ms = 0;
}

void copy_close(struct copy *copy)
{
    if (!copy) {
        return;
    }
    if (copy->lock >= 0) {
        copy_release(copy);
        close(copy->lock);
    }
    clear_state(&copy->state);
    free((char *)copy->name.ptr);
    free(copy->path);
    free(copy->catalog);
    free(copy->rows_table);
    free(copy->added_table);
    free(copy->removed_table);
    free(copy);
}

static enum rc save_state(struct copy *copy, struct err *err)
{
    struct copy_state *state = &copy->state;
    struct buffer record = {0};
    struct buffer text = {0};
    state->stored_ms = clock_wall_ms();
    put_sized(&record, buffer_slice(&state->cursor));
    put_varint(&record, state->is_whole);
    horizon_put(&record, state->horizon);
    put_varint(&record, state->stored_ms);
    shape_put(&record, &state->shape);
    base64_encode(&text, buffer_slice(&record));
    enum rc rc = engine_run(engine_of(copy), err, "UPDATE %s.state SET record = '%.*s'",
                            copy->catalog, SLICE_ARG(buffer_slice(&text)));
    buffer_free(&text);
    buffer_free(&record);
    return rc;
}

static enum rc take_state(void *context, struct slice text, struct err *err)
{
    struct copy_state *state = context;
    struct buffer record = {0};
    struct reader reader = {.failed = !base64_decode(&record, text)};
    reader.rest = buffer_slice(&record);
    buffer_set(&state->cursor, take_sized(&reader));
    state->is_whole = take_below(&reader, 2);
    state->horizon = horizon_take(&reader);
    state->stored_ms = take_varint(&reader);
    shape_take(&reader, &state->shape);
    buffer_free(&record);
    return reader.failed ? err_set(err, RC_CORRUPT, "its state is damaged") : RC_OK;
}

/* The format of 1.2 has zstd. Later ones have dictionaries only together with FSST. */
static enum rc attach_file(struct copy *copy, const char *path, bool writes, struct err *err)
{
    struct buffer quoted = {0};
    sql_string(&quoted, slice_from(path));
    enum rc rc = engine_run(engine_of(copy), err,
                            "ATTACH %.*s AS %s (%s, STORAGE_VERSION 'v1.2.0', ROW_GROUP_SIZE %d)",
                            SLICE_ARG(buffer_slice(&quoted)), copy->catalog,
                            writes ? "READ_WRITE" : "READ_ONLY", ROWS_PER_GROUP);
    buffer_free(&quoted);
    copy->is_attached = rc == RC_OK;
    return rc;
}

static enum rc detach(struct copy *copy, struct err *err)
{
    bool was_attached = copy->is_attached;
    copy->is_attached = false;
    return was_attached ? engine_run(engine_of(copy), err, "DETACH %s", copy->catalog) : RC_OK;
}

/* Leaves the state empty if there is no file. */
static enum rc attach(struct copy *copy, bool writes, struct err *err)
{
    clear_state(&copy->state);
    copy->has_changes_beside = false;
    if (access(copy->path, F_OK) != 0) {
        return RC_OK;
    }
    char *query = mem_printf("SELECT record FROM %s.state WHERE record NOT NULL", copy->catalog);
    enum rc rc = attach_file(copy, copy->path, writes, err);
    if (rc == RC_OK) {
        rc = engine_read(engine_of(copy), query, take_state, &copy->state, err);
    }
    free(query);
    if (rc != RC_OK) {
        err_prefix(err, "cannot read the copy of %s, which `holdfast copies drop` removes",
                   copy->name.ptr);
        return err->code = RC_CORRUPT;
    }
    return RC_OK;
}

static enum rc remove_file(const struct copy *copy, const char *suffix, struct err *err)
{
    char *path = file_of(copy, suffix);
    enum rc rc = unlink(path) == 0 || errno == ENOENT ? RC_OK : err_system(err, "remove %s", path);
    free(path);
    return rc;
}

static enum rc erase(struct copy *copy, struct err *err)
{
    TRY(detach(copy, err));
    clear_state(&copy->state);
    for (size_t i = 0; i < COUNT_OF(FILE_SUFFIXES); i++) {
        TRY(remove_file(copy, FILE_SUFFIXES[i], err));
    }
    return RC_OK;
}

static enum rc make_tables(struct copy *copy, const char *draft, struct err *err)
{
    const char *catalog = copy->catalog;
    TRY(attach_file(copy, draft, true, err));
    TRY(engine_run(engine_of(copy), err,
                   "CREATE TABLE %s (" ROW_COLUMNS ");"
                   "CREATE TABLE %s.state AS SELECT NULL::VARCHAR AS record; CHECKPOINT %s",
                   copy->rows_table, catalog, catalog));
    TRY(detach(copy, err));
    return file_rename(draft, copy->path, err);
}

/* DuckDB cannot open a file that it was killed while creating, so it is made as a draft. */
static enum rc start_afresh(struct copy *copy, struct err *err)
{
    TRY(erase(copy, err));
    char *draft = file_of(copy, ".draft");
    enum rc rc = make_tables(copy, draft, err);
    free(draft);
    return rc == RC_OK ? attach(copy, true, err) : rc;
}

enum rc copy_peek(struct copy *copy, struct delta *out, struct err *err)
{
    return source_fetch(&copy->workshop->source, copy->name, buffer_slice(&copy->state.cursor),
                        FETCH_PEEK, out, err);
}

static bool lacks_nothing(const struct delta *peeked)
{
    return peeked->is_whole && peeked->changes_left == 0;
}

struct pull {
    enum fetch_mode mode;
    bool is_lost; /* The server cannot go on from the cursor. */
};

static enum rc pull_pages(struct copy *copy, struct pull *pull, struct ingest *ingest,
                          struct err *err)
{
    struct copy_state *state = &copy->state;
    struct status_line line = status_line_new();
    state->is_whole = false;
    for (size_t bytes = 0; !state->is_whole && bytes < MAX_BYTES_BESIDE;) {
        struct delta delta;
        TRY(source_fetch(&copy->workshop->source, copy->name, buffer_slice(&state->cursor),
                         pull->mode, &delta, err));
        pull->mode = FETCH_ON;
        pull->is_lost = delta.starts_over && state->cursor.len > 0;
        if (pull->is_lost) {
            return RC_OK;
        }
        TRY(ingest_rows(ingest, delta.rows, err));
        buffer_set(&state->cursor, delta.cursor);
        state->is_whole = delta.is_whole;
        state->horizon = delta.horizon;
        bytes += delta.rows.len;
        if (!delta.is_whole && status_line_is_due(&line, clock_steady_ns())) {
            status_line_draw("Copying: %" PRIu64 " items", shape_item_count(&state->shape));
        }
    }
    return RC_OK;
}

/* Leaves the state whole if it has come to the end. */
static enum rc pull_beside(struct copy *copy, struct pull *pull, struct err *err)
{
    copy->has_changes_beside = true;
    TRY(engine_run(engine_of(copy), err,
                   "CREATE OR REPLACE TEMP TABLE %s AS FROM %s LIMIT 0;"
                   "CREATE OR REPLACE TEMP TABLE %s (key BIGINT)",
                   copy->added_table, copy->rows_table, copy->removed_table));
    struct ingest ingest = {engine_of(copy), &copy->state.shape, copy->added_table,
                            copy->removed_table};
    enum rc rc = ingest_finish(&ingest, pull_pages(copy, pull, &ingest, err), err);
    status_line_erase();
    return rc;
}

static enum rc fill_transaction(struct copy *copy, size_t stored_columns, struct err *err)
{
    struct engine *engine = engine_of(copy);
    TRY(ingest_add_columns(engine, copy->rows_table, &copy->state.shape, stored_columns, err));
    TRY(engine_run(engine, err, "INSERT INTO %s FROM %s; DELETE FROM %s WHERE key IN (FROM %s)",
                   copy->rows_table, copy->added_table, copy->rows_table, copy->removed_table));
    return save_state(copy, err);
}

static enum rc commit_some(struct copy *copy, struct pull *pull, struct err *err)
{
    size_t stored_columns = copy->state.shape.column_count;
    struct err ignored;
    TRY(pull_beside(copy, pull, err));
    TRY(engine_run(engine_of(copy), err, "BEGIN"));
    if (fill_transaction(copy, stored_columns, err) != RC_OK) {
        engine_run(engine_of(copy), &ignored, "ROLLBACK");
        return err->code;
    }
    copy->has_changes_beside = false;
    return engine_run(engine_of(copy), err, "COMMIT; DROP TABLE %s", copy->added_table);
}

/* It must have the file's lock to itself. */
static enum rc catch_up(struct copy *copy, struct err *err)
{
    struct pull pull = {FETCH_AIM};
    unsigned fresh_starts = 0;
    TRY(attach(copy, true, err));
    do {
        if (pull.is_lost && ++fresh_starts > MAX_FRESH_STARTS) {
            return err_set(err, RC_UNAVAILABLE,
                           "the logs of %s are trimmed more quickly than they can be copied",
                           copy->name.ptr);
        }
        if (pull.is_lost || !copy->is_attached) {
            TRY(start_afresh(copy, err));
        }
        TRY(commit_some(copy, &pull, err));
    } while (!copy->state.is_whole);
    return detach(copy, err);
}

static bool is_chosen(const struct copy *copy)
{
    char *path = file_of(copy, ".name");
    bool exists = access(path, F_OK) == 0;
    free(path);
    return exists;
}

static enum rc choose_and_catch_up(struct copy *copy, struct err *err)
{
    char *path = file_of(copy, ".name");
    enum rc rc = is_chosen(copy) ? RC_OK : file_replace(path, copy->name, err);
    free(path);
    return rc == RC_OK ? catch_up(copy, err) : rc;
}

static enum rc await_lock(struct copy *copy, unsigned number, enum lock_mode mode, struct err *err)
{
    enum rc rc = lock_set(copy->lock, number, mode, false, err);
    if (rc == RC_EXISTS) {
        struct status_line line = status_line_new();
        if (status_line_is_due(&line, clock_steady_ns())) {
            status_line_draw("Waiting for another command that is using the copy");
        }
        rc = lock_set(copy->lock, number, mode, true, err);
        status_line_erase();
    }
    return rc;
}

static void unlock(struct copy *copy, unsigned number)
{
    struct err ignored;
    lock_set(copy->lock, number, LOCK_MODE_NONE, false, &ignored);
}

void copy_release(struct copy *copy)
{
    struct err ignored;
    detach(copy, &ignored);
    unlock(copy, LOCK_OF_FILE);
}

enum rc copy_hold_as_it_is(struct copy *copy, struct err *err)
{
    TRY(await_lock(copy, LOCK_OF_FILE, LOCK_MODE_SHARED, err));
    return attach(copy, false, err);
}

/* Leaves the state whole if that was enough. */
static enum rc catch_up_beside(struct copy *copy, struct err *err)
{
    struct delta peeked;
    TRY(copy_peek(copy, &peeked, err));
    copy->state.horizon = peeked.horizon;
    copy->state.is_whole = lacks_nothing(&peeked);
    if (copy->state.is_whole || peeked.starts_over || peeked.changes_left > MAX_CHANGES_BESIDE) {
        return RC_OK;
    }
    return pull_beside(copy, &(struct pull){FETCH_AIM}, err);
}

static enum rc decide_and_catch_up(struct copy *copy, struct err *err)
{
    TRY(copy_hold_as_it_is(copy, err));
    if (copy->state.is_whole) {
        TRY(catch_up_beside(copy, err));
    }
    if (copy->state.is_whole) {
        return RC_OK;
    }
    copy_release(copy);
    TRY(await_lock(copy, LOCK_OF_FILE, LOCK_MODE_EXCLUSIVE, err));
    TRY(choose_and_catch_up(copy, err));
    return copy_hold_as_it_is(copy, err);
}

enum rc copy_hold_current(struct copy *copy, struct err *err)
{
    TRY(await_lock(copy, LOCK_OF_DECISION, LOCK_MODE_EXCLUSIVE, err));
    enum rc rc = decide_and_catch_up(copy, err);
    unlock(copy, LOCK_OF_DECISION);
    return rc;
}

void copy_write_rows(struct buffer *out, const struct copy *copy)
{
    if (copy->has_changes_beside) {
        buffer_printf(out, "(FROM (FROM %s UNION ALL BY NAME FROM %s) ANTI JOIN %s USING (key))",
                      copy->rows_table, copy->added_table, copy->removed_table);
    } else {
        buffer_text(out, copy->rows_table);
    }
}

/* Does nothing if others are using the file and it may not wait. */
static enum rc with_file_to_itself(struct copy *copy, bool may_wait, copy_change change,
                                   struct err *err)
{
    enum rc rc = may_wait ? await_lock(copy, LOCK_OF_FILE, LOCK_MODE_EXCLUSIVE, err)
                          : lock_set(copy->lock, LOCK_OF_FILE, LOCK_MODE_EXCLUSIVE, false, err);
    copy->was_in_use = rc == RC_EXISTS;
    if (rc != RC_OK) {
        return copy->was_in_use ? RC_OK : rc;
    }
    rc = change(copy, err);
    if (rc != RC_OK) {
        clear_state(&copy->state); /* It may be ahead of the file. */
    }
    copy_release(copy);
    return rc;
}

enum rc copy_add(struct copy *copy, struct err *err)
{
    return with_file_to_itself(copy, true, choose_and_catch_up, err);
}

static enum rc catch_up_if_chosen(struct copy *copy, struct err *err)
{
    return is_chosen(copy) ? catch_up(copy, err) : RC_OK;
}

enum rc copy_refresh(struct copy *copy, struct err *err)
{
    copy->was_in_use = false;
    if (copy->state.is_whole && !copy->has_changes_beside && copy_size(copy) > 0) {
        struct delta peeked;
        TRY(copy_peek(copy, &peeked, err));
        if (lacks_nothing(&peeked)) {
            return RC_OK;
        }
    }
    return with_file_to_itself(copy, false, catch_up_if_chosen, err);
}

enum rc copy_empty(struct copy *copy, struct err *err)
{
    return with_file_to_itself(copy, false, erase, err);
}

static enum rc erase_and_forget(struct copy *copy, struct err *err)
{
    TRY(erase(copy, err));
    return remove_file(copy, ".name", err);
}

enum rc copy_drop(struct copy *copy, struct err *err)
{
    return with_file_to_itself(copy, true, erase_and_forget, err);
}

uint64_t copy_size(const struct copy *copy)
{
    uint64_t size = 0;
    for (size_t i = 0; i < COUNT_OF(FILE_SUFFIXES); i++) {
        char *path = file_of(copy, FILE_SUFFIXES[i]);
        struct stat status;
        size += stat(path, &status) == 0 ? (uint64_t)status.st_size : 0;
        free(path);
    }
    return size;
}
