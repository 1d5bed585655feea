#include "store/postgres_database.h"

#include "store/postgres_schema.h"
#include "store/postgres_text.h"

#include <inttypes.h>

enum statement_number {
    STATEMENT_COMMIT,
    STATEMENT_GET,
    STATEMENT_GET_SOME = STATEMENT_GET + FAMILY_COUNT,
    STATEMENT_SCAN = STATEMENT_GET_SOME + FAMILY_COUNT,
    STATEMENT_SCAN_DOWN = STATEMENT_SCAN + FAMILY_COUNT,
    STATEMENT_COUNT = STATEMENT_SCAN_DOWN + FAMILY_COUNT,
};

_Static_assert((int)PG_COMMIT_PARAMETERS <= PG_MAX_PARAMETERS, "too many parameters");

/* Waits for any commit that is still running, since that holds the shard's row. Being a durable
 * commit itself, it also proves that everything before it is durable. */
static const char CLAIM[] = "INSERT INTO holdfast.shards AS s VALUES ($1, $2, 1, 0, true)"
                            "  ON CONFLICT (shard) DO UPDATE SET term = $2, epoch = s.epoch + 1"
                            "    WHERE s.term <= $2 AND s.is_here"
                            "  RETURNING epoch, commits";

static const char FIND_LATER_TERM[] = "SELECT FROM holdfast.shards WHERE shard = $1 AND term > $2";

static const char SETTLE[] = "SELECT pg_logical_emit_message(true, 'holdfast', '')";

struct pg_statements {
    char *sql[STATEMENT_COUNT];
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
                      ") AS summed WHERE coalesce(bytes_before, 0) < $3::bigint",
                      get_statement);
}

/* Puts a row of NULLs before the statement's own for each shard that is wanted and not here.
 * Takes ownership of the statement. */
static char *guarded(char *statement, const char *wanted_shards)
{
    char *whole = mem_printf("SELECT NULL, NULL FROM holdfast.shards"
                             "  WHERE shard = %s AND NOT is_here UNION ALL (%s)",
                             wanted_shards, statement);
    free(statement);
    return whole;
}

struct pg_statements *pg_statements_new(void)
{
    static const char shards_of_get[] = "ANY ($2::text::bigint[])";
    struct pg_statements *statements = NEW(struct pg_statements);
    char **sql = statements->sql;
    struct buffer call = {0};
    pg_schema_write_commit_call(&call);
    sql[STATEMENT_COMMIT] = mem_string(buffer_slice(&call));
    buffer_free(&call);

    for (enum family family = 0; family < FAMILY_COUNT; family++) {
        char *get = mem_printf("SELECT place, (SELECT value FROM holdfast.%s WHERE key = wanted)"
                               "  FROM unnest($1::bytea[]) WITH ORDINALITY AS keys (wanted, place)",
                               family_name(family));
        sql[STATEMENT_GET_SOME + family] = guarded(limited_get_statement(get), shards_of_get);
        sql[STATEMENT_GET + family] = guarded(get, shards_of_get);
        sql[STATEMENT_SCAN + family] = guarded(scan_statement(family, "ASC"), "$5");
        sql[STATEMENT_SCAN_DOWN + family] = guarded(scan_statement(family, "DESC"), "$5");
    }
    return statements;
}

void pg_statements_free(struct pg_statements *statements)
{
    for (size_t i = 0; i < STATEMENT_COUNT; i++) {
        free(statements->sql[i]);
    }
    free(statements);
}

static enum rc elsewhere(struct err *err)
{
    return err_set(err, PG_ELSEWHERE, "the shard is being moved to another store");
}

static enum rc run_guarded(struct pg_access access, size_t statement,
                           const struct slice *parameters, size_t count, PGresult **result,
                           struct err *err)
{
    TRY(pg_run(access.link, access.statements->sql[statement], parameters, count, result, err));
    if (PQntuples(*result) > 0 && PQgetisnull(*result, 0, 0)) {
        PQclear(*result);
        return elsewhere(err);
    }
    return RC_OK;
}

enum rc pg_claim(struct pg_access access, struct store_lease *lease, struct err *err)
{
    struct pg_bigint room[2];
    struct slice parameters[] = {pg_bigint(&room[0], lease->shard),
                                 pg_bigint(&room[1], lease->term)};
    PGresult *result = NULL;
    TRY(pg_run(access.link, CLAIM, parameters, COUNT_OF(parameters), &result, err));
    if (PQntuples(result) > 0) {
        lease->epoch = pg_bigint_field(result, 0, 0);
        lease->commits = pg_bigint_field(result, 0, 1);
        PQclear(result);
        return RC_OK;
    }
    PQclear(result);
    TRY(pg_run(access.link, FIND_LATER_TERM, parameters, COUNT_OF(parameters), &result, err));
    bool is_outdated = PQntuples(result) > 0;
    PQclear(result);
    return is_outdated
               ? err_set(err, RC_UNAVAILABLE, "shard %" PRIu32 " has another owner", lease->shard)
               : elsewhere(err);
}

static void fill_arrays(struct buffer arrays[PG_ARRAYS_PER_FAMILY], struct buffer *discards,
                        const struct batch *batch, enum family family)
{
    LIST_EACH (node, &batch->cleared[family]) {
        struct batch_cleared_span *cleared = CONTAINER_OF(node, struct batch_cleared_span, node);
        struct buffer *bounds = &arrays[PG_CLEARED_BOUNDS];
        if (cleared->is_discarded) {
            bounds = discards;
            pg_array_add(bounds, slice_from(family_name(family)));
        }
        pg_array_add(bounds, cleared->span.first);
        pg_array_add(bounds, cleared->span.end);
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

enum rc pg_commit(struct pg_access access, const struct store_lease *lease,
                  const struct batch *batch, struct err *err)
{
    struct pg_bigint room[PG_LEASE_PARAMETERS];
    struct slice parameters[PG_COMMIT_PARAMETERS] = {
        pg_bigint(&room[0], lease->shard),
        pg_bigint(&room[1], lease->epoch),
        pg_bigint(&room[2], lease->commits),
    };
    struct buffer arrays[PG_COMMIT_ARRAYS] = {0};
    for (size_t i = 0; i < PG_COMMIT_ARRAYS; i++) {
        pg_array_start(&arrays[i]);
    }
    struct buffer *discards = &arrays[PG_COMMIT_ARRAYS - 1];
    for (enum family family = 0; family < FAMILY_COUNT; family++) {
        fill_arrays(&arrays[(size_t)family * PG_ARRAYS_PER_FAMILY], discards, batch, family);
    }
    for (size_t i = 0; i < PG_COMMIT_ARRAYS; i++) {
        parameters[PG_LEASE_PARAMETERS + i] = buffer_slice(&arrays[i]);
    }
    PGresult *result = NULL;
    enum rc rc =
        run_guarded(access, STATEMENT_COMMIT, parameters, COUNT_OF(parameters), &result, err);
    if (rc == RC_OK) {
        PQclear(result);
    }
    for (size_t i = 0; i < PG_COMMIT_ARRAYS; i++) {
        buffer_free(&arrays[i]);
    }
    return rc;
}

enum rc pg_snapshot_begin(struct pg_link *link, const uint32_t *shards, size_t count,
                          struct err *err)
{
    char *list = pg_number_list(shards, count);
    uint64_t absent = 0;
    /* The snapshot is taken by the transaction's first query, not by BEGIN. */
    enum rc rc = pg_ask_number(link, &absent, err,
                               "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY;"
                               "SELECT holdfast.count_absent('%s')",
                               list);
    free(list);
    return rc == RC_OK && absent > 0 ? elsewhere(err) : rc;
}

void pg_snapshot_end(struct pg_link *link)
{
    struct err ignored; /* The pool discards a link on which this failed. */
    pg_execute(link, "ROLLBACK", NULL, &ignored);
}

enum rc pg_settle(struct pg_link *link, struct err *err)
{
    return pg_run(link, SETTLE, NULL, 0, NULL, err);
}

enum rc pg_list_discards(struct pg_link *link, uint32_t shard, struct batch *out, struct err *err)
{
    static const char SQL[] = "SELECT family, key, ending FROM holdfast.discards WHERE shard = $1";
    struct pg_bigint room;
    struct slice parameter = pg_bigint(&room, shard);
    PGresult *result = NULL;
    TRY(pg_run(link, SQL, &parameter, 1, &result, err));
    for (int row = 0; row < PQntuples(result); row++) {
        struct key_span span = {pg_field(result, row, 1), pg_field(result, row, 2)};
        for (enum family family = 0; family < FAMILY_COUNT; family++) {
            if (slice_is(pg_field(result, row, 0), family_name(family))) {
                batch_clear_span(out, family, span);
            }
        }
    }
    PQclear(result);
    return RC_OK;
}

/* A shard may be listed twice, unless its keys are neighbours. */
static char *list_shards_of(const struct store_get *request)
{
    uint32_t *shards = mem_alloc(request->count * sizeof *shards);
    size_t count = 0;
    for (size_t i = 0; i < request->count; i++) {
        uint32_t shard = store_shard_of(request->keys[i]);
        if (count == 0 || shards[count - 1] != shard) {
            shards[count++] = shard;
        }
    }
    char *list = pg_number_list(shards, count);
    free(shards);
    return list;
}

enum rc pg_get(struct pg_access access, const struct store_get *request, struct err *err)
{
    struct buffer keys = {0};
    pg_array_start(&keys);
    for (size_t i = 0; i < request->count; i++) {
        pg_array_add(&keys, request->keys[i]);
    }
    char *shards = list_shards_of(request);
    struct pg_bigint room;
    struct slice parameters[3] = {buffer_slice(&keys), slice_from(shards)};
    size_t count = 2;
    size_t statements = STATEMENT_GET;
    bool is_limited = request->limit && request->count > 1;
    if (is_limited) {
        parameters[count++] = pg_bigint(&room, request->limit->max_bytes);
        statements = STATEMENT_GET_SOME;
    }
    PGresult *result = NULL;
    enum rc rc = run_guarded(access, statements + request->family, parameters, count, &result, err);
    buffer_free(&keys);
    free(shards);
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

void pg_page_go_past(struct pg_page *page, struct slice key)
{
    page->from.len = 0;
    buffer_append(&page->from, key);
    if (!page->request->descending) {
        buffer_byte(&page->from, 0);
    }
}

enum rc pg_scan_page(struct pg_access access, struct pg_page *page, struct err *err)
{
    const struct store_scan *request = page->request;
    struct pg_bigint room[3];
    struct slice parameters[] = {
        request->span.first,
        request->span.end,
        pg_bigint(&room[0], page->max_rows),
        pg_bigint(&room[1], page->max_bytes),
        pg_bigint(&room[2], store_shard_of(request->span.first)),
    };
    parameters[request->descending ? 1 : 0] = buffer_slice(&page->from);
    size_t statements = request->descending ? STATEMENT_SCAN_DOWN : STATEMENT_SCAN;
    PGresult *result = NULL;
    TRY(run_guarded(access, statements + request->family, parameters, COUNT_OF(parameters), &result,
                    err));

    int rows = PQntuples(result);
    size_t bytes = 0;
    bool wanted = true;
    for (int row = 0; row < rows && wanted; row++) {
        struct slice value = pg_field(result, row, 1);
        bytes += value.len;
        wanted = request->visit(request->context, pg_field(result, row, 0), value);
    }
    page->is_last = !wanted || ((size_t)rows < page->max_rows && bytes < page->max_bytes);
    if (!page->is_last) {
        pg_page_go_past(page, pg_field(result, rows - 1, 0));
    }
    PQclear(result);
    return RC_OK;
}
