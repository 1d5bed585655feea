#include "reports/ingest.h"

#include "documents/delta.h"

/* An appender counts only rows, which may each have megabytes. */
static const size_t MAX_UNFLUSHED_BYTES = 8 * MIB;
/* DuckDB holds 2,048 rows in memory at once, however large. So a large item is followed by rows of
 * padding, one for each so many bytes, which its key removes along with it. */
static const size_t BYTES_PER_ROW = 8 * KIB;
static const size_t KEPT_ARENA_BYTES = MIB;

/* An object's members have columns of their own, so its column only says that it is there. */
static const char *const COLUMN_TYPES[KIND_COUNT] = {
    [KIND_BOOLEAN] = "BOOLEAN",   [KIND_INTEGER] = "BIGINT", [KIND_WIDE_INTEGER] = "BIGINT",
    [KIND_HUGE_INTEGER] = "JSON", [KIND_REAL] = "DOUBLE",    [KIND_STRING] = "VARCHAR",
    [KIND_ARRAY] = "JSON",        [KIND_OBJECT] = "BOOLEAN",
};

static enum rc check(struct duck_appender *appender, int state, struct err *err)
{
    return state == 0 ? RC_OK : engine_failure(duckdb.appender_error(appender), err);
}

static enum rc open_appender(const struct ingest *ingest, const char *table,
                             struct duck_appender **appender, struct err *err)
{
    if (*appender) {
        return RC_OK;
    }
    int state =
        duckdb.appender_create_ext(ingest->engine->connection, "temp", NULL, table, appender);
    return check(*appender, state, err);
}

static enum rc close_appender(struct duck_appender **appender, enum rc outcome, struct err *err)
{
    if (*appender && outcome == RC_OK) {
        outcome = check(*appender, duckdb.appender_flush(*appender), err);
    }
    if (*appender) {
        duckdb.appender_clear(*appender); /* Or destroying it would flush it. */
        duckdb.appender_destroy(appender);
    }
    return outcome;
}

static int append_text(struct duck_appender *appender, struct slice text)
{
    return duckdb.append_varchar_length(appender, text.ptr, text.len);
}

static int append_value(struct ingest *ingest, enum kind kind, const struct json *value)
{
    struct duck_appender *appender = ingest->additions;
    switch (value ? kind : KIND_NULL) {
    case KIND_BOOLEAN:
        return duckdb.append_bool(appender, value->boolean);
    case KIND_INTEGER:
    case KIND_WIDE_INTEGER:
        return duckdb.append_int64(appender, integer_of(value));
    case KIND_REAL:
        return duckdb.append_double(appender, value->number);
    case KIND_HUGE_INTEGER:
    case KIND_STRING:
        return append_text(appender, value->text);
    case KIND_ARRAY:
        ingest->text.len = 0;
        json_write(&ingest->text, value);
        return append_text(appender, buffer_slice(&ingest->text));
    case KIND_OBJECT:
        return duckdb.append_bool(appender, true);
    default:
        return duckdb.append_null(appender);
    }
}

enum rc ingest_add_columns(struct engine *engine, const char *table, const struct shape *shape,
                           size_t after, struct err *err)
{
    for (size_t column = after + 1; column <= shape->column_count; column++) {
        TRY(engine_run(engine, err, "ALTER TABLE %s ADD COLUMN c%zu %s", table, column,
                       COLUMN_TYPES[shape->column_kinds[column]]));
    }
    return RC_OK;
}

static enum rc add_padding(const struct ingest *ingest, const struct delta_row *row,
                           struct err *err)
{
    struct duck_appender *appender = ingest->additions;
    int state = 0;
    for (size_t left = row->body.len / BYTES_PER_ROW; left > 0 && state == 0; left--) {
        state = duckdb.append_int64(appender, (int64_t)row->key);
        for (size_t i = 1; i < ROW_COLUMN_COUNT + ingest->shape->column_count; i++) {
            state = state || duckdb.append_null(appender);
        }
        state = state || duckdb.appender_end_row(appender);
    }
    return check(appender, state, err);
}

static enum rc add_row(struct ingest *ingest, const struct delta_row *row, const struct json *item,
                       struct err *err)
{
    struct shape *shape = ingest->shape;
    size_t old_column_count = shape->column_count;
    shape_add(shape, item, ingest->values);
    if (shape->column_count > old_column_count || ingest->unflushed_bytes > MAX_UNFLUSHED_BYTES) {
        ingest->unflushed_bytes = 0;
        TRY(close_appender(&ingest->additions, RC_OK, err));
        TRY(ingest_add_columns(ingest->engine, ingest->added, shape, old_column_count, err));
    }
    TRY(open_appender(ingest, ingest->added, &ingest->additions, err));
    struct duck_appender *appender = ingest->additions;
    int state = duckdb.append_int64(appender, (int64_t)row->key) ||
                duckdb.append_int64(appender, (int64_t)row->written_second) ||
                duckdb.append_int64(appender, row->ttl) || append_text(appender, row->body);
    for (size_t column = 1; column <= shape->column_count && state == 0; column++) {
        state = append_value(ingest, shape->column_kinds[column], ingest->values[column]);
        ingest->values[column] = NULL;
    }
    ingest->unflushed_bytes += row->body.len + shape->column_count * sizeof(struct duck_string);
    TRY(check(appender, state || duckdb.appender_end_row(appender), err));
    return add_padding(ingest, row, err);
}

static enum rc remove_row(struct ingest *ingest, const struct delta_row *row,
                          const struct json *item, struct err *err)
{
    shape_remove(ingest->shape, item);
    TRY(open_appender(ingest, ingest->removed, &ingest->removals, err));
    int state = duckdb.append_int64(ingest->removals, (int64_t)row->key) ||
                duckdb.appender_end_row(ingest->removals);
    return check(ingest->removals, state, err);
}

enum rc ingest_rows(struct ingest *ingest, struct slice rows, struct err *err)
{
    while (rows.len > 0) {
        struct delta_row row;
        struct json item;
        arena_reset(&ingest->arena, KEPT_ARENA_BYTES);
        TRY(delta_row_take(&rows, &row, err));
        TRY(json_parse(row.body, &ingest->arena, &item, err));
        TRY((row.is_removed ? remove_row : add_row)(ingest, &row, &item, err));
    }
    return RC_OK;
}

enum rc ingest_finish(struct ingest *ingest, enum rc outcome, struct err *err)
{
    outcome = close_appender(&ingest->additions, outcome, err);
    outcome = close_appender(&ingest->removals, outcome, err);
    arena_free(&ingest->arena);
    buffer_free(&ingest->text);
    return outcome;
}
