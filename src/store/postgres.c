/* postgres.c: the cluster engine. A table per family; a commit is one statement. */
#include "store/postgres.h"

#include "base/binary.h"
#include "store/engine.h"
#include "store/postgres_schema.h"

#include <inttypes.h>

enum statement_number {
    STATEMENT_COMMIT,
    STATEMENT_GET,
    STATEMENT_GET_SOME = STATEMENT_GET + FAMILY_COUNT,
    STATEMENT_SCAN = STATEMENT_GET_SOME + FAMILY_COUNT,
    STATEMENT_SCAN_DOWN = STATEMENT_SCAN + FAMILY_COUNT,
    STATEMENT_COUNT = STATEMENT_SCAN_DOWN + FAMILY_COUNT,
};

enum {
    FIRST_PAGE_ROWS = 64,
    MAX_PAGE_ROWS = 4096,
    PAGE_GROWTH = 4,
    COMMIT_ARRAYS = FAMILY_COUNT * PG_ARRAYS_PER_FAMILY,
};

_Static_assert(PG_LEASE_PARAMETERS + COMMIT_ARRAYS <= PG_MAX_PARAMETERS, "too many parameters");

static const size_t MAX_PAGE_BYTES = 4 * MIB;

/* Waits for any commit that is still running, since that holds the shard's row. Being a durable
 * commit itself, it also proves that everything before it is durable. */
static const char CLAIM[] = "INSERT INTO holdfast.shards AS s VALUES ($1, $2, 1, 0)"
                            "  ON CONFLICT (shard) DO UPDATE SET term = $2, epoch = s.epoch + 1"
                            "    WHERE s.term <= $2"
                            "  RETURNING epoch, commits";

/* A durable commit that changes no row. */
static const char SETTLE[] = "SELECT pg_logical_emit_message(true, 'holdfast', '')";

struct cluster {
    struct store store;
    struct pg_pool pool;
    char *sql[STATEMENT_COUNT];
};

struct store_snapshot {
    struct pg_link *link;
};

static struct cluster *cluster_of(struct store *store)
{
    return CONTAINER_OF(store, struct cluster, store);
}

struct pg_pool *postgres_pool(struct store *store)
{
    return &cluster_of(store)->pool;
}

struct call {
    struct store_snapshot *snapshot;
    size_t statement;
    const struct slice *parameters;
    size_t count;
};

/* Runs on the snapshot's connection if there is one, and otherwise on any. */
static enum rc run(struct cluster *self, struct call call, PGresult **result, struct err *err)
{
    const char *sql = self->sql[call.statement];
    if (call.snapshot) {
        return pg_run(call.snapshot->link, sql, call.parameters, call.count, result, err);
    }
    return pg_pool_run(&self->pool, sql, call.parameters, call.count, result, err);
}

static enum rc claim(struct store *store, struct store_lease *lease, struct err *err)
{
    struct pg_bigint room[2];
    struct slice parameters[] = {pg_bigint(&room[0], lease->shard),
                                 pg_bigint(&room[1], lease->term)};
    PGresult *result = NULL;
    TRY(pg_pool_run(postgres_pool(store), CLAIM, parameters, COUNT_OF(parameters), &result, err));
    bool is_claimed = PQntuples(result) > 0;
    if (is_claimed) {
        lease->epoch = pg_bigint_field(result, 0, 0);
        lease->commits = pg_bigint_field(result, 0, 1);
    }
    PQclear(result);
    return is_claimed
               ? RC_OK
               : err_set(err, RC_UNAVAILABLE, "shard %" PRIu32 " has another owner", lease->shard);
}

static void fill_arrays(struct buffer arrays[PG_ARRAYS_PER_FAMILY], const struct batch *batch,
                        enum family family)
{
    for (size_t i = 0; i < PG_ARRAYS_PER_FAMILY; i++) {
        pg_array_start(&arrays[i]);
    }
    LIST_EACH (node, &batch->cleared[family]) {
        struct key_span span = CONTAINER_OF(node, struct batch_cleared_span, node)->span;
        pg_array_add(&arrays[PG_CLEARED_BOUNDS], span.first);
        pg_array_add(&arrays[PG_CLEARED_BOUNDS], span.end);
    }
    for (const struct batch_change *c = batch_first(batch, family); c; c = batch_next(c)) {
        if (c->value.ptr) {
            pg_array_add(&arrays[PG_PUT_KEYS], c->key);
            pg_array_add(&arrays[PG_PUT_VALUES], c->value);
        } else {
            pg_array_add(&arrays[PG_DELETED_KEYS], c->key);
        }
    }
}

static enum rc commit(struct store *store, const struct store_lease *lease,
                      const struct batch *batch, struct err *err)
{
    struct pg_bigint room[PG_LEASE_PARAMETERS];
    struct slice parameters[PG_LEASE_PARAMETERS + COMMIT_ARRAYS] = {
        pg_bigint(&room[0], lease->shard),
        pg_bigint(&room[1], lease->epoch),
        pg_bigint(&room[2], lease->commits),
    };
    struct buffer arrays[COMMIT_ARRAYS] = {0};
    for (enum family family = 0; family < FAMILY_COUNT; family++) {
        fill_arrays(&arrays[(size_t)family * PG_ARRAYS_PER_FAMILY], batch, family);
    }
    for (size_t i = 0; i < COMMIT_ARRAYS; i++) {
        parameters[PG_LEASE_PARAMETERS + i] = buffer_slice(&arrays[i]);
    }
    struct call call = {NULL, STATEMENT_COMMIT, parameters, COUNT_OF(parameters)};
    enum rc rc = run(cluster_of(store), call, NULL, err);
    for (size_t i = 0; i < COMMIT_ARRAYS; i++) {
        buffer_free(&arrays[i]);
    }
    return rc;
}

static enum rc snapshot_open(struct store *store, struct store_snapshot **out, struct err *err)
{
    struct pg_link *link = NULL;
    TRY(pg_pool_take(&cluster_of(store)->pool, &link, err));
    /* The snapshot is taken by the transaction's first query, not by BEGIN. */
    if (pg_execute(link, "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; SELECT", NULL, err)) {
        pg_link_close(link);
        return err->code;
    }
    *out = NEW(struct store_snapshot);
    (*out)->link = link;
    return RC_OK;
}

/* A commit on another server, after a failover, would prove nothing about this snapshot. */
static enum rc snapshot_settle(struct store *store, struct store_snapshot *snapshot,
                               struct err *err)
{
    struct pg_link *link = NULL;
    TRY(pg_pool_take(postgres_pool(store), &link, err));
    enum rc rc = strcmp(link->server, snapshot->link->server) == 0
                     ? pg_run(link, SETTLE, NULL, 0, NULL, err)
                     : err_set(err, RC_UNAVAILABLE, "PostgreSQL has failed over");
    pg_pool_give_back(postgres_pool(store), link);
    return rc;
}

static void snapshot_close(struct store *store, struct store_snapshot *snapshot)
{
    struct err ignored; /* The pool discards a link on which this failed. */
    pg_execute(snapshot->link, "ROLLBACK", NULL, &ignored);
    pg_pool_give_back(&cluster_of(store)->pool, snapshot->link);
    free(snapshot);
}

static enum rc get(struct store *store, const struct store_get *request, struct err *err)
{
    struct buffer keys = {0};
    pg_array_start(&keys);
    for (size_t i = 0; i < request->count; i++) {
        pg_array_add(&keys, request->keys[i]);
    }
    struct pg_bigint room;
    struct slice parameters[2] = {buffer_slice(&keys)};
    struct call call = {request->snapshot, STATEMENT_GET + request->family, parameters, 1};
    bool is_limited = request->limit && request->count > 1;
    if (is_limited) {
        parameters[1] = pg_bigint(&room, request->limit->max_bytes);
        call = (struct call){request->snapshot, STATEMENT_GET_SOME + request->family, parameters,
                             COUNT_OF(parameters)};
    }
    PGresult *result = NULL;
    enum rc rc = run(cluster_of(store), call, &result, err);
    buffer_free(&keys);
    TRY(rc);
    if (is_limited) {
        request->limit->keys_read = (size_t)PQntuples(result);
    }
    for (int row = 0; row < PQntuples(result); row++) {
        struct slice value = pg_field(result, row, 1);
        if (value.ptr) {
            request->values[pg_bigint_field(result, row, 0) - 1] =
                arena_copy(request->arena, value);
        }
    }
    PQclear(result);
    return RC_OK;
}

/* Visits one page. `from` is the bound that moves: the span's first key or, going down, its end.
 * It is left empty when the scan is over. */
static enum rc scan_page(struct cluster *self, const struct store_scan *request, size_t max_rows,
                         size_t max_bytes, struct buffer *from, struct err *err)
{
    struct pg_bigint room[2];
    struct slice parameters[] = {request->span.first, request->span.end,
                                 pg_bigint(&room[0], max_rows), pg_bigint(&room[1], max_bytes)};
    parameters[request->descending ? 1 : 0] = buffer_slice(from);
    size_t statements = request->descending ? STATEMENT_SCAN_DOWN : STATEMENT_SCAN;
    struct call call = {request->snapshot, statements + request->family, parameters,
                        COUNT_OF(parameters)};
    PGresult *result = NULL;
    TRY(run(self, call, &result, err));

    int rows = PQntuples(result);
    size_t bytes = 0;
    bool wanted = true;
    for (int row = 0; row < rows && wanted; row++) {
        struct slice value = pg_field(result, row, 1);
        bytes += value.len;
        wanted = request->visit(request->context, pg_field(result, row, 0), value);
    }
    from->len = 0;
    if (wanted && ((size_t)rows == max_rows || bytes >= max_bytes)) {
        buffer_append(from, pg_field(result, rows - 1, 0));
        if (!request->descending) {
            buffer_byte(from, 0);
        }
    }
    PQclear(result);
    return RC_OK;
}

static enum rc scan(struct store *store, const struct store_scan *request, struct err *err)
{
    struct buffer from = {0};
    buffer_append(&from, request->descending ? request->span.end : request->span.first);
    size_t rows = request->expected_rows > 0 ? request->expected_rows : FIRST_PAGE_ROWS;
    size_t bytes = request->expected_bytes > 0 ? request->expected_bytes : MAX_PAGE_BYTES;
    enum rc rc = RC_OK;
    do {
        rows = min_u64(rows, MAX_PAGE_ROWS);
        bytes = min_u64(bytes, MAX_PAGE_BYTES);
        rc = scan_page(cluster_of(store), request, rows, bytes, &from, err);
        rows *= PAGE_GROWTH;
        bytes *= PAGE_GROWTH;
    } while (rc == RC_OK && from.len > 0);
    buffer_free(&from);
    return rc;
}

static void close_store(struct store *store)
{
    struct cluster *self = cluster_of(store);
    pg_pool_destroy(&self->pool);
    for (size_t i = 0; i < STATEMENT_COUNT; i++) {
        free(self->sql[i]);
    }
    free(self);
}

static const struct store_engine engine = {
    .claim = claim,
    .commit = commit,
    .snapshot_open = snapshot_open,
    .snapshot_settle = snapshot_settle,
    .snapshot_close = snapshot_close,
    .get = get,
    .scan = scan,
    .close = close_store,
};

/* A page ends by rows or by bytes. octet_length does not fetch a large value. */
static char *scan_statement(enum family family, const char *direction)
{
    return mem_printf("SELECT key, value FROM ("
                      "  SELECT key, value, sum(octet_length(value))"
                      "    OVER (ORDER BY key %s ROWS UNBOUNDED PRECEDING) AS bytes"
                      "  FROM holdfast.%s WHERE key >= $1 AND key < $2 ORDER BY key %s LIMIT $3"
                      ") AS page WHERE bytes - octet_length(value) < $4::bigint ORDER BY key %s",
                      direction, family_name(family), direction, direction);
}

/* Leaves out the rows after a number of bytes. OFFSET keeps each value to one lookup. */
static char *limited_get_statement(const char *get_statement)
{
    return mem_printf("SELECT place, value FROM ("
                      "  SELECT place, value, sum(octet_length(value)) OVER (ORDER BY place"
                      "    ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING) AS bytes_before"
                      "  FROM (%s OFFSET 0) AS found (place, value)"
                      ") AS summed WHERE coalesce(bytes_before, 0) < $2::bigint",
                      get_statement);
}

static void write_statements(struct cluster *self)
{
    struct buffer call = {0};
    pg_schema_write_commit_call(&call);
    self->sql[STATEMENT_COMMIT] = mem_string(buffer_slice(&call));
    buffer_free(&call);

    for (enum family family = 0; family < FAMILY_COUNT; family++) {
        self->sql[STATEMENT_GET + family] =
            mem_printf("SELECT place, (SELECT value FROM holdfast.%s WHERE key = wanted)"
                       "  FROM unnest($1::bytea[]) WITH ORDINALITY AS keys (wanted, place)",
                       family_name(family));
        self->sql[STATEMENT_GET_SOME + family] =
            limited_get_statement(self->sql[STATEMENT_GET + family]);
        self->sql[STATEMENT_SCAN + family] = scan_statement(family, "ASC");
        self->sql[STATEMENT_SCAN_DOWN + family] = scan_statement(family, "DESC");
    }
}

static enum rc prepare_schema(struct cluster *self, struct err *err)
{
    struct pg_link *link = NULL;
    TRY(pg_pool_take(&self->pool, &link, err));
    enum rc rc = pg_schema_prepare(link, err);
    pg_link_close(link);
    return rc;
}

enum rc store_open_postgres(const char *url, struct store **out, struct err *err)
{
    struct cluster *self = NEW(struct cluster);
    self->store.engine = &engine;
    pg_pool_init(&self->pool, url);
    write_statements(self);
    if (prepare_schema(self, err) != RC_OK) {
        close_store(&self->store);
        return err->code;
    }
    *out = &self->store;
    return RC_OK;
}
