#include "store/postgres_link.h"

#include "base/binary.h"

#include <poll.h>
#include <stdio.h>

enum {
    BINARY_FORMAT = 1,
    BYTEA_TYPE_ID = 17,
    ARRAY_WORD = 4,
    ARRAY_LENGTH_OFFSET = 3 * ARRAY_WORD,
    STATEMENT_NAME_SIZE = 24,
};

/* "local" and "off" acknowledge before a standby, or even the disk, has the commit.
 * Our statements all walk a primary key; the rest keeps the planner from guessing otherwise when
 * a table has grown a thousandfold since it was last analysed. */
static const char SESSION_SETUP[] =
    "SELECT set_config('synchronous_commit', 'on', false)"
    "  WHERE current_setting('synchronous_commit') <> 'remote_apply';"
    "SET client_min_messages = warning;"
    "SET default_transaction_isolation = 'read committed';"
    "SET idle_in_transaction_session_timeout = '60s';"
    "SET idle_session_timeout = 0;"
    "SET statement_timeout = 0;"
    "SET tcp_user_timeout = '10s';"
    "SET tcp_keepalives_idle = '5s';"
    "SET tcp_keepalives_interval = '1s';"
    "SET plan_cache_mode = force_generic_plan;"
    "SET enable_seqscan = off;"
    "SET enable_bitmapscan = off;"
    "SET jit = off;"
    "SELECT string_agg(name, ' and '), extract(epoch FROM pg_postmaster_start_time())"
    "  FROM pg_settings"
    "  WHERE name IN ('fsync', 'full_page_writes') AND setting <> 'on'";

static void note_warning(void *context, const PGresult *notice)
{
    struct pg_link *link = context;
    link->warned = true;
    err_set(&link->warning, RC_UNAVAILABLE, "PostgreSQL warned: %s",
            PQresultErrorField(notice, PG_DIAG_MESSAGE_PRIMARY));
}

static enum rc connection_failure(const struct pg_link *link, struct err *err)
{
    struct slice message = slice_trim(slice_from(PQerrorMessage(link->connection)), " \n");
    return err_set(err, RC_UNAVAILABLE, "PostgreSQL: %.*s", SLICE_ARG(message));
}

/* Takes ownership of `reply`, and passes it on through *result if it is a success. */
static enum rc judge(struct pg_link *link, PGresult *reply, PGresult **result, struct err *err)
{
    ExecStatusType status = PQresultStatus(reply);
    const char *cause = PQresultErrorField(reply, PG_DIAG_MESSAGE_PRIMARY);
    enum rc rc = RC_OK;
    if (status != PGRES_COMMAND_OK && status != PGRES_TUPLES_OK) {
        rc = cause ? err_set(err, RC_UNAVAILABLE, "PostgreSQL: %s", cause)
                   : connection_failure(link, err);
    } else if (link->warned) {
        *err = link->warning;
        rc = RC_UNAVAILABLE;
    }
    link->warned = false;
    if (rc == RC_OK && result) {
        *result = reply;
    } else {
        PQclear(reply);
    }
    return rc;
}

enum rc pg_execute(struct pg_link *link, const char *sql, PGresult **result, struct err *err)
{
    return judge(link, PQexec(link->connection, sql), result, err);
}

static enum rc set_up_session(struct pg_link *link, struct err *err)
{
    if (PQstatus(link->connection) != CONNECTION_OK) {
        return connection_failure(link, err);
    }
    PQsetNoticeReceiver(link->connection, note_warning, link);
    PGresult *result = NULL;
    TRY(pg_execute(link, SESSION_SETUP, &result, err));
    struct slice unsafe = pg_field(result, 0, 0);
    snprintf(link->server, sizeof link->server, "%s", PQgetvalue(result, 0, 1));
    enum rc rc = RC_OK;
    if (unsafe.ptr) {
        rc = err_set(err, RC_UNAVAILABLE,
                     "PostgreSQL runs with %.*s off, so commits would not be durable",
                     SLICE_ARG(unsafe));
    }
    PQclear(result);
    return rc;
}

enum rc pg_link_open(const char *url, struct pg_link **out, struct err *err)
{
    /* libpq quotes a URL that it cannot parse, password and all. */
    PQconninfoOption *parsed = PQconninfoParse(url, NULL);
    if (!parsed) {
        return err_set(err, RC_INVALID,
                       "the PostgreSQL URL is malformed; its form is "
                       "postgresql://user:password@host:port/database");
    }
    PQconninfoFree(parsed);

    /* The URL comes last, so that it can override any of these. */
    const char *const names[] = {
        "application_name",
        "connect_timeout",
        "tcp_user_timeout",
        "keepalives_idle",
        "target_session_attrs",
        "dbname",
        NULL,
    };
    const char *const values[] = {"holdfast", "5", "10000", "5", "read-write", url, NULL};
    struct pg_link *link = NEW(struct pg_link);
    link->connection = mem_require(PQconnectdbParams(names, values, true));
    if (set_up_session(link, err) != RC_OK) {
        pg_link_close(link);
        return err->code;
    }
    *out = link;
    return RC_OK;
}

void pg_link_close(struct pg_link *link)
{
    if (link) {
        PQfinish(link->connection);
        free(link);
    }
}

bool pg_link_is_ready(const struct pg_link *link)
{
    /* An idle connection has something to read only when the server is saying goodbye. */
    struct pollfd socket = {.fd = PQsocket(link->connection), .events = POLLIN};
    return PQtransactionStatus(link->connection) == PQTRANS_IDLE && poll(&socket, 1, 0) == 0;
}

struct slice pg_bigint(struct pg_bigint *room, uint64_t value)
{
    binary_store(room->bytes, value, sizeof room->bytes);
    return slice_of(room->bytes, sizeof room->bytes);
}

uint64_t pg_bigint_field(const PGresult *result, int row, int column)
{
    return binary_load(pg_field(result, row, column).ptr, sizeof(uint64_t));
}

enum rc pg_run(struct pg_link *link, const char *sql, const struct slice *parameters, size_t count,
               PGresult **result, struct err *err)
{
    size_t number = 0;
    while (link->prepared[number] && link->prepared[number] != sql) {
        if (++number == PG_MAX_STATEMENTS) {
            return err_set(err, RC_UNAVAILABLE, "a connection has too many prepared statements");
        }
    }
    char name[STATEMENT_NAME_SIZE];
    snprintf(name, sizeof name, "s%zu", number);
    if (!link->prepared[number]) {
        TRY(judge(link, PQprepare(link->connection, name, sql, 0, NULL), NULL, err));
        link->prepared[number] = sql;
    }
    const char *values[PG_MAX_PARAMETERS];
    int lengths[PG_MAX_PARAMETERS];
    int formats[PG_MAX_PARAMETERS];
    for (size_t i = 0; i < count; i++) {
        values[i] = parameters[i].ptr ? parameters[i].ptr : "";
        lengths[i] = (int)parameters[i].len;
        formats[i] = BINARY_FORMAT;
    }
    PGresult *reply =
        PQexecPrepared(link->connection, name, (int)count, values, lengths, formats, BINARY_FORMAT);
    return judge(link, reply, result, err);
}

struct slice pg_field(const PGresult *result, int row, int column)
{
    if (PQgetisnull(result, row, column)) {
        return SLICE_NONE;
    }
    return slice_of(PQgetvalue(result, row, column), (size_t)PQgetlength(result, row, column));
}

void pg_array_start(struct buffer *array)
{
    put_fixed(array, 1, ARRAY_WORD); /* Dimensions. */
    put_fixed(array, 1, ARRAY_WORD); /* May hold NULLs. */
    put_fixed(array, BYTEA_TYPE_ID, ARRAY_WORD);
    put_fixed(array, 0, ARRAY_WORD); /* Length. */
    put_fixed(array, 1, ARRAY_WORD); /* Lower bound. */
}

void pg_array_add(struct buffer *array, struct slice element)
{
    put_fixed(array, element.ptr ? element.len : UINT32_MAX, ARRAY_WORD);
    buffer_append(array, element);
    char *length = array->data + ARRAY_LENGTH_OFFSET;
    binary_store(length, binary_load(length, ARRAY_WORD) + 1, ARRAY_WORD);
}

void pg_pool_init(struct pg_pool *pool, const char *url)
{
    *pool = (struct pg_pool){.url = mem_string(slice_from(url))};
    pthread_mutex_init(&pool->mutex, NULL);
}

/* The most recently used, whose server process is the likeliest to be in the CPU's caches. */
static struct pg_link *take_idle(struct pg_pool *pool)
{
    pthread_mutex_lock(&pool->mutex);
    struct list_node *node = pool->idle.last;
    if (node) {
        list_remove(&pool->idle, node);
    }
    pthread_mutex_unlock(&pool->mutex);
    return node ? CONTAINER_OF(node, struct pg_link, node) : NULL;
}

enum rc pg_pool_take(struct pg_pool *pool, struct pg_link **out, struct err *err)
{
    for (struct pg_link *link; (link = take_idle(pool));) {
        if (pg_link_is_ready(link)) {
            *out = link;
            return RC_OK;
        }
        pg_link_close(link);
    }
    return pg_link_open(pool->url, out, err);
}

void pg_pool_give_back(struct pg_pool *pool, struct pg_link *link)
{
    pthread_mutex_lock(&pool->mutex);
    list_append(&pool->idle, &link->node);
    pthread_mutex_unlock(&pool->mutex);
}

enum rc pg_pool_run(struct pg_pool *pool, const char *sql, const struct slice *parameters,
                    size_t count, PGresult **result, struct err *err)
{
    struct pg_link *link = NULL;
    TRY(pg_pool_take(pool, &link, err));
    enum rc rc = pg_run(link, sql, parameters, count, result, err);
    pg_pool_give_back(pool, link);
    return rc;
}

void pg_pool_destroy(struct pg_pool *pool)
{
    for (struct pg_link *link; (link = take_idle(pool));) {
        pg_link_close(link);
    }
    pthread_mutex_destroy(&pool->mutex);
    free(pool->url);
}
