/* postgres_link.h: a connection to PostgreSQL, and statements with binary parameters. */
#pragma once

#include "base/buffer.h"
#include "base/list.h"
#include "store/postgres_url.h"

enum {
    PG_MAX_STATEMENTS = 48,
    PG_MAX_PARAMETERS = 20,
    PG_SERVER_NAME_SIZE = 32
};

struct pg_link;

/* Decides how long a link waits for a server that says nothing. */
struct pg_watch {
    /* Called on the link's thread, many times a second. A failure ends the wait and the link, and
     * what was sent may or may not take effect. */
    enum rc (*keep_waiting)(struct pg_link *link, uint64_t waited_ms, struct err *err);
    void *context;
    char server[PG_SERVER_NAME_SIZE]; /* The one that was meant, if any. */
};

/* One connection, used by one thread at a time. */
struct pg_link {
    struct list_node node;
    PGconn *connection;
    struct pg_watch watch;
    bool is_abandoned;
    const char *prepared[PG_MAX_STATEMENTS];
    char server[PG_SERVER_NAME_SIZE]; /* Tells one run of one server from any other. */
    /* The server warned during the last statement. That is how it says that a commit did not wait
     * for its standby, so such a statement counts as failed. */
    bool warned;
    struct err warning;
};

/* Refuses a server on which commits would not be durable. */
enum rc pg_link_open(const struct pg_target *target, struct pg_watch watch, struct pg_link **out,
                     struct err *err);
void pg_link_close(struct pg_link *link); /* Accepts NULL. */

/* False if the server has closed the connection, or it was left inside a transaction. */
bool pg_link_is_ready(const struct pg_link *link);

/* Runs SQL that has no parameters. If `result` is not NULL it gets the last statement's rows, as
 * text, and the caller clears it. */
enum rc pg_execute(struct pg_link *link, const char *sql, PGresult **result, struct err *err);

/* Prepares the statement at its first use on this link, and knows it by its address from then on.
 * Parameters and rows are binary. */
enum rc pg_run(struct pg_link *link, const char *sql, const struct slice *parameters, size_t count,
               PGresult **result, struct err *err);

struct pg_bigint {
    char bytes[sizeof(uint64_t)];
};

/* A parameter, which points into `room`. */
struct slice pg_bigint(struct pg_bigint *room, uint64_t value);

uint64_t pg_bigint_field(const PGresult *result, int row, int column);

/* Absent for NULL. Points into the result. */
struct slice pg_field(const PGresult *result, int row, int column);

/* Builds a bytea[] parameter in an empty buffer. An absent element becomes NULL. */
void pg_array_start(struct buffer *array);
void pg_array_add(struct buffer *array, struct slice element);
