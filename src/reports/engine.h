/* engine.h: a DuckDB in this process, to which copies are attached. One thread uses it. */
#pragma once

#include "base/buffer.h"
#include "reports/duckdb.h"

/* What Holdfast's own catalogs and tables begin with. */
#define OWN_NAME_PREFIX "holdfast$"

struct engine {
    struct duck_database *database;
    struct duck_connection *connection;
};

struct engine_limits {
    uint64_t memory_bytes;
    unsigned threads;
};

/* What does not fit in memory goes to the scratch directory. Call engine_close whatever the result.
 */
enum rc engine_open(struct engine *engine, struct engine_limits limits, const char *scratch,
                    struct err *err);
void engine_close(struct engine *engine);

/* Runs statements for their effect. Users' text must have been through sql_name or sql_string. */
PRINTF_LIKE(3) enum rc engine_run(struct engine *engine, struct err *err, const char *format, ...);

/* False once a failure, such as a full disk, has made DuckDB refuse all further work. */
bool engine_is_sound(struct engine *engine);

/* The text lasts for the call. */
typedef enum rc (*text_taker)(void *context, struct slice text, struct err *err);

/* Streams the rows of a query that has one column, of text that is never NULL. */
enum rc engine_read(struct engine *engine, const char *query, text_taker take, void *context,
                    struct err *err);

/* Makes a failure of one of DuckDB's messages, which may be NULL. */
enum rc engine_failure(const char *message, struct err *err);

/* Appends JSON that DuckDB wrote. The numbers that JSON lacks, such as NaN, become strings. */
void engine_append_json(struct buffer *out, struct slice text);

/* Append a quoted identifier, and a quoted string. The text must not hold NUL. */
void sql_name(struct buffer *out, struct slice name);
void sql_string(struct buffer *out, struct slice text);
