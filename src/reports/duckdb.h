/* duckdb.h: the part of DuckDB's C API that reports use, loaded at run time so that the program
 * builds and serves without it. DuckDB's npm package has no header. The declarations follow its
 * stable API, without the prefix duckdb_; a function that returns int gives 0 for success. */
#pragma once

#include "base/error.h"

struct duck_appender;
struct duck_chunk;
struct duck_config;
struct duck_connection;
struct duck_database;
struct duck_statement;
struct duck_vector;

/* These two have the size and alignment of DuckDB's, and are read only through its functions. */
struct duck_result {
    uint64_t counts[3];
    void *pointers[3];
};

struct duck_string {
    uint32_t length;
    char prefix[4];
    void *rest;
};

#define DUCKDB_FUNCTIONS(X)                                                                  \
    X(void, free, (void *))                                                                  \
    X(int, create_config, (struct duck_config **))                                           \
    X(int, set_config, (struct duck_config *, const char *, const char *))                   \
    X(void, destroy_config, (struct duck_config **))                                         \
    X(int, open_ext, (const char *, struct duck_database **, struct duck_config *, char **)) \
    X(void, close, (struct duck_database **))                                                \
    X(int, connect, (struct duck_database *, struct duck_connection **))                     \
    X(void, disconnect, (struct duck_connection **))                                         \
    X(int, query, (struct duck_connection *, const char *, struct duck_result *))            \
    X(int, prepare, (struct duck_connection *, const char *, struct duck_statement **))      \
    X(const char *, prepare_error, (struct duck_statement *))                                \
    X(int, execute_prepared_streaming, (struct duck_statement *, struct duck_result *))      \
    X(void, destroy_prepare, (struct duck_statement **))                                     \
    X(const char *, result_error, (struct duck_result *))                                    \
    X(void, destroy_result, (struct duck_result *))                                          \
    X(struct duck_chunk *, fetch_chunk, (struct duck_result))                                \
    X(uint64_t, data_chunk_get_size, (struct duck_chunk *))                                  \
    X(struct duck_vector *, data_chunk_get_vector, (struct duck_chunk *, uint64_t))          \
    X(void, destroy_data_chunk, (struct duck_chunk **))                                      \
    X(void *, vector_get_data, (struct duck_vector *))                                       \
    X(const char *, string_t_data, (struct duck_string *))                                   \
    X(uint32_t, string_t_length, (struct duck_string))                                       \
    X(int, appender_create_ext,                                                              \
      (struct duck_connection *, const char *, const char *, const char *,                   \
       struct duck_appender **))                                                             \
    X(int, append_null, (struct duck_appender *))                                            \
    X(int, append_bool, (struct duck_appender *, bool))                                      \
    X(int, append_int64, (struct duck_appender *, int64_t))                                  \
    X(int, append_double, (struct duck_appender *, double))                                  \
    X(int, append_varchar_length, (struct duck_appender *, const char *, uint64_t))          \
    X(int, appender_end_row, (struct duck_appender *))                                       \
    X(int, appender_flush, (struct duck_appender *))                                         \
    X(int, appender_clear, (struct duck_appender *))                                         \
    X(const char *, appender_error, (struct duck_appender *))                                \
    X(int, appender_destroy, (struct duck_appender **))

/* NOLINTNEXTLINE(bugprone-macro-parentheses): the arguments are parts of a declaration. */
#define DUCKDB_MEMBER(result, name, parameters) result(*name) parameters;

struct duckdb_api {
    DUCKDB_FUNCTIONS(DUCKDB_MEMBER)
};

extern struct duckdb_api duckdb;

/* Fills that in, or says how to get DuckDB. Call it once, before there are threads. */
enum rc duckdb_load(struct err *err);
