#include "store/postgres_link.h"

#include "base/binary.h"
#include "base/clock.h"

#include <openssl/ssl.h>
#include <poll.h>
#include <stdio.h>
#include <sys/socket.h>

enum {
    BINARY_FORMAT = 1,
    BYTEA_TYPE_ID = 17,
    ARRAY_WORD = 4,
    ARRAY_LENGTH_OFFSET = 3 * ARRAY_WORD,
    STATEMENT_NAME_SIZE = 24,
    WATCH_INTERVAL_MS = 50,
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

/* A link that has failed in the middle of an exchange is of no further use. */
static enum rc abandon(struct pg_link *link, const struct err *cause)
{
    link->is_abandoned = true;
    shutdown(PQsocket(link->connection), SHUT_RDWR);
    return cause->code;
}

static enum rc connection_failure(struct pg_link *link, struct err *err)
{
    struct slice lines = slice_from(PQerrorMessage(link->connection));
    struct slice first_line = slice_cut(&lines, '\n');
    err_set(err, RC_UNAVAILABLE, "PostgreSQL: %.*s", SLICE_ARG(first_line));
    return abandon(link, err);
}

/* Returns when the socket is ready, unless the link's watch gives up first. */
static enum rc await_socket(struct pg_link *link, short events, uint64_t began_ms, struct err *err)
{
    struct pollfd socket = {.fd = PQsocket(link->connection), .events = events};
    while (poll(&socket, 1, WATCH_INTERVAL_MS) <= 0) {
        if (link->watch.keep_waiting(link, clock_steady_ms() - began_ms, err) != RC_OK) {
            return abandon(link, err);
        }
    }
    return RC_OK;
}

/* The rest of a TLS record can be waiting in OpenSSL, where poll does not see it. */
static bool has_decrypted_input(const struct pg_link *link)
{
    const SSL *tls = PQsslStruct(link->connection, "OpenSSL");
    return tls && SSL_pending(tls) > 0;
}

/* Sends and receives until PQgetResult would not block. */
static enum rc await_result(struct pg_link *link, uint64_t began_ms, struct err *err)
{
    for (;;) {
        int unsent = PQflush(link->connection);
        if (unsent < 0) {
            return connection_failure(link, err);
        }
        if (!PQisBusy(link->connection)) {
            return RC_OK;
        }
        if (!has_decrypted_input(link)) {
            TRY(await_socket(link, unsent ? POLLIN | POLLOUT : POLLIN, began_ms, err));
        }
        if (!PQconsumeInput(link->connection)) {
            return connection_failure(link, err);
        }
    }
}

static bool is_success(const PGresult *reply)
{
    return PQresultStatus(reply) == PGRES_COMMAND_OK || PQresultStatus(reply) == PGRES_TUPLES_OK;
}

/* Leaves the first failure in *kept, or else the last reply. Rows arrive before their commit does,
 * so a reply proves nothing until the server has said that it is done. */
static enum rc read_replies(struct pg_link *link, PGresult **kept, struct err *err)
{
    uint64_t began_ms = clock_steady_ms();
    for (;;) {
        TRY(await_result(link, began_ms, err));
        PGresult *reply = PQgetResult(link->connection);
        if (!reply) {
            return RC_OK;
        }
        if (*kept && !is_success(*kept)) {
            PQclear(reply);
        } else {
            PQclear(*kept);
            *kept = reply;
        }
    }
}

/* Sees a request through. `is_sent` is what libpq's function for sending it returned. */
static enum rc finish(struct pg_link *link, bool is_sent, PGresult **result, struct err *err)
{
    PGresult *reply = NULL;
    enum rc rc = is_sent ? read_replies(link, &reply, err) : connection_failure(link, err);
    const char *cause = PQresultErrorField(reply, PG_DIAG_MESSAGE_PRIMARY);
    if (cause) {
        rc = err_set(err, RC_UNAVAILABLE, "PostgreSQL: %s", cause);
    } else if (rc == RC_OK && !is_success(reply)) {
        rc = connection_failure(link, err);
    } else if (rc == RC_OK && link->warned) {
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
    return finish(link, PQsendQuery(link->connection, sql), result, err);
}

static enum rc log_in(struct pg_link *link, struct err *err)
{
    uint64_t began_ms = clock_steady_ms();
    PostgresPollingStatusType step = PGRES_POLLING_WRITING;
    while (step != PGRES_POLLING_OK) {
        if (step == PGRES_POLLING_FAILED || PQstatus(link->connection) == CONNECTION_BAD) {
            return connection_failure(link, err);
        }
        TRY(await_socket(link, step == PGRES_POLLING_READING ? POLLIN : POLLOUT, began_ms, err));
        step = PQconnectPoll(link->connection);
    }
    return PQsetnonblocking(link->connection, true) == 0 ? RC_OK : connection_failure(link, err);
}

static enum rc set_up_session(struct pg_link *link, struct err *err)
{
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

enum rc pg_link_open(const struct pg_target *target, struct pg_watch watch, struct pg_link **out,
                     struct err *err)
{
    struct pg_link *link = NEW(struct pg_link);
    link->watch = watch;
    link->connection = pg_target_dial(target);
    if (log_in(link, err) != RC_OK || set_up_session(link, err) != RC_OK) {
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
    bool is_idle = PQtransactionStatus(link->connection) == PQTRANS_IDLE;
    return is_idle && !link->is_abandoned && poll(&socket, 1, 0) == 0;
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
        TRY(finish(link, PQsendPrepare(link->connection, name, sql, 0, NULL), NULL, err));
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
    bool is_sent = PQsendQueryPrepared(link->connection, name, (int)count, values, lengths, formats,
                                       BINARY_FORMAT);
    return finish(link, is_sent, result, err);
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
