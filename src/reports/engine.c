#include "reports/engine.h"

#include "base/text.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

enum rc engine_failure(const char *message, struct err *err)
{
    struct slice text = slice_from(message ? message : "DuckDB failed and did not say why");
    size_t excerpt_start = 0; /* It would show the statement that the user's is wrapped in. */
    if (text_find(text, SLICE("\n\nLINE "), &excerpt_start)) {
        text.len = excerpt_start;
    }
    size_t advice_start = 0; /* It is for DuckDB's own shell. */
    if (text_find(text, SLICE("\n\nPossible solutions"), &advice_start)) {
        return err_set(err, RC_TOO_BIG, "DuckDB needs more than --memory allows: %.*s",
                       SLICE_ARG(slice_head(text, advice_start)));
    }
    bool lacks_table = slice_starts_with(text, SLICE("Catalog Error: Table with name"));
    return err_set(err, lacks_table ? RC_NOT_FOUND : RC_INVALID, "%.*s", SLICE_ARG(text));
}

static enum rc configure(struct duck_config *config, struct engine_limits limits,
                         const char *scratch, struct err *err)
{
    char memory[DECIMAL_MAX_SIZE + sizeof "B"];
    char threads[DECIMAL_MAX_SIZE];
    snprintf(memory, sizeof memory, "%" PRIu64 "B", limits.memory_bytes);
    snprintf(threads, sizeof threads, "%u", limits.threads);
    const struct {
        const char *name;
        const char *value;
    } settings[] = {
        {"autoinstall_known_extensions", "false"},
        {"autoload_known_extensions", "false"},
        {"memory_limit", memory},
        {"default_block_size", "65536"}, /* Writing a table holds two blocks for each column. */
        /* FSST builds a table for each block, which takes most of the time of a first copy. Short
         * strings still get a dictionary, and long ones zstd. */
        {"disabled_compression_methods", "fsst,dict_fsst"},
        {"zstd_min_string_length", "64"},
        {"threads", threads},
        {"temp_directory", scratch},
    };
    for (size_t i = 0; i < COUNT_OF(settings); i++) {
        if (duckdb.set_config(config, settings[i].name, settings[i].value) != 0) {
            return err_set(err, RC_INVALID, "DuckDB refuses the setting %s", settings[i].name);
        }
    }
    return RC_OK;
}

enum rc engine_open(struct engine *engine, struct engine_limits limits, const char *scratch,
                    struct err *err)
{
    *engine = (struct engine){0};
    struct duck_config *config = NULL;
    char *message = NULL;
    duckdb.create_config(&config);
    enum rc rc = configure(mem_require(config), limits, scratch, err);
    if (rc == RC_OK && (duckdb.open_ext(NULL, &engine->database, config, &message) != 0 ||
                        duckdb.connect(engine->database, &engine->connection) != 0)) {
        rc = engine_failure(message, err);
    }
    duckdb.free(message);
    duckdb.destroy_config(&config);
    return rc;
}

void engine_close(struct engine *engine)
{
    if (engine->database) {
        duckdb.disconnect(&engine->connection);
        duckdb.close(&engine->database);
    }
}

enum rc engine_run(struct engine *engine, struct err *err, const char *format, ...)
{
    char *statements = NULL;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&statements, format, arguments);
    va_end(arguments);
    struct duck_result result = {0};
    enum rc rc = RC_OK;
    if (duckdb.query(engine->connection, mem_require(length < 0 ? NULL : statements), &result)) {
        rc = engine_failure(duckdb.result_error(&result), err);
    }
    duckdb.destroy_result(&result);
    free(statements);
    return rc;
}

bool engine_is_sound(struct engine *engine)
{
    struct err ignored;
    return engine_run(engine, &ignored, "SELECT 1") == RC_OK;
}

static enum rc read_chunks(struct duck_result *result, text_taker take, void *context,
                           struct err *err)
{
    enum rc rc = RC_OK;
    for (struct duck_chunk *chunk; rc == RC_OK && (chunk = duckdb.fetch_chunk(*result));) {
        struct duck_string *texts = duckdb.vector_get_data(duckdb.data_chunk_get_vector(chunk, 0));
        uint64_t count = duckdb.data_chunk_get_size(chunk);
        for (uint64_t i = 0; i < count && rc == RC_OK; i++) {
            const char *bytes = duckdb.string_t_data(&texts[i]);
            rc = take(context, slice_of(bytes, duckdb.string_t_length(texts[i])), err);
        }
        duckdb.destroy_data_chunk(&chunk);
    }
    /* A stream that fails halfway just ends. */
    const char *message = duckdb.result_error(result);
    return rc == RC_OK && message ? engine_failure(message, err) : rc;
}

enum rc engine_read(struct engine *engine, const char *query, text_taker take, void *context,
                    struct err *err)
{
    struct duck_statement *statement = NULL;
    struct duck_result result = {0};
    enum rc rc = RC_OK;
    if (duckdb.prepare(engine->connection, query, &statement) != 0) {
        rc = engine_failure(duckdb.prepare_error(statement), err);
    } else if (duckdb.execute_prepared_streaming(statement, &result) != 0) {
        rc = engine_failure(duckdb.result_error(&result), err);
    } else {
        rc = read_chunks(&result, take, context, err);
    }
    duckdb.destroy_result(&result);
    duckdb.destroy_prepare(&statement);
    return rc;
}

void engine_append_json(struct buffer *out, struct slice text)
{
    static const char *const numbers[] = {"NaN", "Infinity", "-Infinity"};
    if (!slice_has_any(text, "NI")) {
        buffer_append(out, text);
        return;
    }
    bool is_in_string = false;
    while (text.len > 0) {
        size_t size = is_in_string && text.ptr[0] == '\\' ? 2 : 1;
        const char *quote = "";
        for (size_t i = 0; i < COUNT_OF(numbers) && !is_in_string; i++) {
            if (slice_starts_with(text, slice_from(numbers[i]))) {
                size = strlen(numbers[i]);
                quote = "\"";
            }
        }
        is_in_string ^= text.ptr[0] == '"';
        buffer_text(out, quote);
        buffer_append(out, slice_head(text, size));
        buffer_text(out, quote);
        text = slice_after(text, size);
    }
}

static void write_quoted(struct buffer *out, struct slice text, uint8_t quote)
{
    buffer_byte(out, quote);
    for (size_t i = 0; i < text.len; i++) {
        if ((uint8_t)text.ptr[i] == quote) {
            buffer_byte(out, quote);
        }
        buffer_byte(out, (uint8_t)text.ptr[i]);
    }
    buffer_byte(out, quote);
}

void sql_name(struct buffer *out, struct slice name)
{
    write_quoted(out, name, '"');
}

void sql_string(struct buffer *out, struct slice text)
{
    write_quoted(out, text, '\'');
}
