#include "store/move_copy.h"

#include "base/clock.h"
#include "store/postgres_schema.h"
#include "store/postgres_text.h"

#include <inttypes.h>

enum {
    FIRST_VERSION_WITH_ROW_FILTERS = 150000,
    SLOT_RELEASE_TRIES = 50,
};

static const uint64_t COPY_POLL_MS = 100;
static const uint64_t BEACON_POLL_MS = 2;
static const uint64_t STALL_PATIENCE_MS = 5 * MINUTE_MS;

/* A condition in SQL, and what to say of a server that does not meet it. */
struct need {
    const char *condition;
    const char *lack;
};

/* Any standby matches a star, the subscriber too, and would then vouch for commits to shards that
 * it does not copy. Patroni sets one while it has no standby. */
static const struct need NAMED_STANDBYS = {
    "strpos(current_setting('synchronous_standby_names'), '*') = 0",
    "has * in synchronous_standby_names, which would let the copy pass for a standby",
};

/* One slot and one sender for the changes, and at least one more for the tables' first copy. */
static const struct need SOURCE_NEEDS[] = {
    {"current_setting('wal_level') = 'logical'", "needs wal_level = logical"},
    {"current_setting('max_replication_slots')::int"
     "  - (SELECT count(*) FROM pg_replication_slots) >= 3",
     "needs 3 free replication slots; raise max_replication_slots"},
    {"current_setting('max_wal_senders')::int - (SELECT count(*) FROM pg_stat_replication) >= 3",
     "needs 3 free senders; raise max_wal_senders"},
    {"has_database_privilege(current_database(), 'CREATE')",
     "needs its user to have the CREATE privilege on the database"},
    {0},
};

static const struct need TARGET_NEEDS[] = {
    {"current_setting('max_logical_replication_workers')::int >= 2",
     "needs max_logical_replication_workers of at least 2"},
    {"current_setting('max_sync_workers_per_subscription')::int >= 1",
     "needs max_sync_workers_per_subscription of at least 1"},
    {"current_setting('max_replication_slots')::int >= 3",
     "needs max_replication_slots of at least 3"},
    {0},
};

/* The address has a password. As a parameter it stays out of the server's log of failed
 * statements, and so does the statement that is made from it. */
static const char HOLD_ARGUMENTS[] = "SELECT set_config('holdfast.source', $1, false),"
                                     "  set_config('holdfast.move', $2, false)";
static const char SUBSCRIBE[] =
    "DO $$ BEGIN"
    "  EXECUTE format('CREATE SUBSCRIPTION %1$I CONNECTION %2$L PUBLICATION %1$I WITH ("
    "      create_slot = false, enabled = false, binary = true, disable_on_error = true)',"
    "    current_setting('holdfast.move'), current_setting('holdfast.source'));"
    "EXCEPTION WHEN OTHERS OR query_canceled THEN RAISE '%', SQLERRM;"
    "END $$";

static enum rc check_need(const struct move_side *side, const struct need *need, struct err *err)
{
    uint64_t is_met = 0;
    TRY(pg_ask_number(side->link, &is_met, err, "SELECT (%s)::int", need->condition));
    return is_met ? RC_OK
                  : err_set(err, RC_PRECONDITION, "the store %s %s", side->store->name, need->lack);
}

static enum rc check_side(const struct move_side *side, const struct need *needs, struct err *err)
{
    if (PQserverVersion(side->link->connection) < FIRST_VERSION_WITH_ROW_FILTERS) {
        return err_set(err, RC_PRECONDITION, "the store %s needs PostgreSQL 15 or later",
                       side->store->name);
    }
    for (const struct need *need = needs; need->condition; need++) {
        TRY(check_need(side, need, err));
    }
    return RC_OK;
}

enum rc copy_check(struct move *move, struct err *err)
{
    TRY(check_side(&move->source, SOURCE_NEEDS, err));
    TRY(check_need(&move->source, &NAMED_STANDBYS, err));
    return check_side(&move->target, TARGET_NEEDS, err);
}

static char *row_filter(const struct move *move)
{
    struct buffer filter = {0};
    for (size_t i = 0; i < move->shard_count; i++) {
        buffer_printf(&filter, "%skey >= int4send(%" PRIu32 ") AND key < int4send(%" PRIu32 " + 1)",
                      i > 0 ? " OR " : "", move->shards[i], move->shards[i]);
    }
    buffer_byte(&filter, '\0');
    return filter.data;
}

/* The slot comes second, because it can decode only what follows the publication. */
static enum rc publish(struct move *move, const char *filter, struct err *err)
{
    struct buffer tables = {0};
    for (size_t i = 0; i < PG_KEYED_TABLES; i++) {
        buffer_printf(&tables, ", holdfast.%s WHERE (%s)", pg_keyed_table(i), filter);
    }
    enum rc rc =
        pg_tell(move->source.link, err, "CREATE PUBLICATION %s FOR TABLE holdfast.beacons%.*s",
                move->name, SLICE_ARG(buffer_slice(&tables)));
    buffer_free(&tables);
    TRY(rc);
    return pg_tell(move->source.link, err,
                   "SELECT pg_create_logical_replication_slot('%s', 'pgoutput')", move->name);
}

static void write_option(struct buffer *out, const char *keyword, const char *value)
{
    buffer_printf(out, " %s='", keyword);
    for (; *value; value++) {
        buffer_text(out, *value == '\'' || *value == '\\' ? "\\" : "");
        buffer_byte(out, (uint8_t)*value);
    }
    buffer_byte(out, '\'');
}

/* The very server that the link leads to, since no other has the slot. */
static void write_address(struct buffer *out, PGconn *connection)
{
    static const char *const passed_on[] = {"sslmode", "sslrootcert", "sslcert",
                                            "sslkey",  "sslpassword", "channel_binding"};
    buffer_text(out, "connect_timeout=5");
    write_option(out, "host", PQhost(connection));
    write_option(out, "port", PQport(connection));
    write_option(out, "dbname", PQdb(connection));
    write_option(out, "user", PQuser(connection));
    write_option(out, "password", PQpass(connection));
    PQconninfoOption *options = mem_require(PQconninfo(connection));
    for (const PQconninfoOption *option = options; option->keyword; option++) {
        for (size_t i = 0; i < COUNT_OF(passed_on); i++) {
            if (option->val && strcmp(option->keyword, passed_on[i]) == 0) {
                write_option(out, option->keyword, option->val);
            }
        }
    }
    PQconninfoFree(options);
}

static enum rc find_subscription(const struct move *move, uint64_t *out, struct err *err)
{
    return pg_ask_number(move->target.link, out, err,
                         "SELECT oid FROM pg_subscription WHERE subname = '%s'", move->name);
}

static enum rc subscribe(struct move *move, struct err *err)
{
    struct buffer address = {0};
    write_address(&address, move->source.link->connection);
    struct slice arguments[] = {buffer_slice(&address), slice_from(move->name)};
    enum rc rc =
        pg_run(move->target.link, HOLD_ARGUMENTS, arguments, COUNT_OF(arguments), NULL, err);
    buffer_free(&address);
    TRY(rc);
    TRY(pg_execute(move->target.link, SUBSCRIBE, NULL, err));
    TRY(find_subscription(move, &move->subscription, err));
    /* Its workers name their own slots by its number, and those too must be found again. */
    TRY(pg_tell(move->home, err,
                "UPDATE holdfast.moves SET subscription = %" PRIu64 " WHERE number = %" PRIu64,
                move->subscription, move->number));
    return pg_tell(move->target.link, err, "ALTER SUBSCRIPTION %s ENABLE", move->name);
}

/* The planner's guess, since counting could take as long as copying. */
static enum rc estimate_rows(const struct move *move, const char *table, const char *filter,
                             uint64_t *out, struct err *err)
{
    static const char label[] = "rows=";
    PGresult *plan = NULL;
    TRY(pg_ask(move->source.link, &plan, err,
               "SET LOCAL max_parallel_workers_per_gather = 0;"
               "EXPLAIN SELECT FROM holdfast.%s WHERE %s",
               table, filter));
    struct slice digits =
        slice_after(slice_from(strstr(PQgetvalue(plan, 0, 0), label)), sizeof label - 1);
    if (!slice_to_u64(slice_cut(&digits, ' '), out)) {
        *out = 0;
    }
    PQclear(plan);
    return RC_OK;
}

/* Notices a subscriber that has failed or stands still. */
struct vigil {
    uint64_t last_sign; /* Any number that changes as it works. */
    uint64_t last_change_ms;
};

static enum rc keep_vigil(struct move *move, struct vigil *vigil, uint64_t sign, struct err *err)
{
    TRY(move_carry_on(move, err));
    /* This also fails once the source has restarted or failed over, which may lose the slot. */
    TRY(check_need(&move->source, &NAMED_STANDBYS, err));
    uint64_t is_enabled = 0;
    TRY(pg_ask_number(move->target.link, &is_enabled, err,
                      "SELECT subenabled::int FROM pg_subscription WHERE oid = %" PRIu64,
                      move->subscription));
    if (sign != vigil->last_sign || vigil->last_change_ms == 0) {
        *vigil = (struct vigil){sign, clock_steady_ms()};
    }
    if (!is_enabled || clock_steady_ms() - vigil->last_change_ms > STALL_PATIENCE_MS) {
        return err_set(err, RC_UNAVAILABLE, "the copy %s; PostgreSQL's log on %s says why",
                       is_enabled ? "stands still" : "has failed", move->target.store->name);
    }
    return RC_OK;
}

struct table_progress {
    uint64_t expected;
    uint64_t copied;
    bool is_ready;
};

static enum rc read_progress(const struct move *move, const char *table,
                             struct table_progress *progress, uint64_t *sign, struct err *err)
{
    PGresult *result = NULL;
    TRY(pg_ask(move->target.link, &result, err,
               "SELECT srsubstate = 'r', tuples_processed, received_lsn - '0/0'"
               "  FROM pg_subscription_rel"
               "  LEFT JOIN pg_stat_subscription ON subid = srsubid AND relid = srrelid"
               "  LEFT JOIN pg_stat_progress_copy USING (pid)"
               "  WHERE srsubid = %" PRIu64 " AND srrelid = 'holdfast.%s'::regclass",
               move->subscription, table));
    if (PQntuples(result) > 0) {
        progress->is_ready = pg_text_is_true(result, 0, 0);
        uint64_t seen = progress->is_ready ? progress->expected : pg_text_number(result, 0, 1);
        progress->copied = max_u64(progress->copied, seen);
        *sign += progress->copied + pg_text_number(result, 0, 2);
    }
    PQclear(result);
    return RC_OK;
}

static enum rc await_tables(struct move *move, const char *filter, struct err *err)
{
    struct table_progress tables[PG_KEYED_TABLES] = {0};
    for (size_t i = 0; i < PG_KEYED_TABLES; i++) {
        TRY(estimate_rows(move, pg_keyed_table(i), filter, &tables[i].expected, err));
    }
    struct vigil vigil = {0};
    struct table_progress all = {0};
    while (!all.is_ready) {
        clock_sleep_ms(COPY_POLL_MS);
        uint64_t sign = 0;
        all = (struct table_progress){.is_ready = true};
        for (size_t i = 0; i < PG_KEYED_TABLES; i++) {
            TRY(read_progress(move, pg_keyed_table(i), &tables[i], &sign, err));
            all.expected += max_u64(tables[i].expected, tables[i].copied);
            all.copied += tables[i].copied;
            all.is_ready = all.is_ready && tables[i].is_ready;
        }
        TRY(keep_vigil(move, &vigil, sign, err));
        TRY(pg_tell(move->home, err,
                    "UPDATE holdfast.moves SET rows_copied = %" PRIu64 ", rows_expected = %" PRIu64
                    "  WHERE number = %" PRIu64,
                    all.copied, all.expected, move->number));
    }
    return RC_OK;
}

static enum rc start_with_filter(struct move *move, const char *filter, struct err *err)
{
    if (publish(move, filter, err) != RC_OK) {
        return err_wrap(err, "publish from %s", move->source.store->name);
    }
    if (subscribe(move, err) != RC_OK) {
        return err_wrap(err, "subscribe from %s", move->target.store->name);
    }
    return await_tables(move, filter, err);
}

enum rc copy_start(struct move *move, struct err *err)
{
    char *filter = row_filter(move);
    enum rc rc = start_with_filter(move, filter, err);
    free(filter);
    return rc;
}

/* A beacon is a row that travels with the changes. It counts only once one worker applies every
 * table's changes, in the order of their commits. */
enum rc copy_catch_up(struct move *move, uint64_t patience_ms, struct err *err)
{
    uint64_t started_ms = clock_steady_ms();
    uint64_t beacon = 0;
    TRY(pg_ask_number(move->source.link, &beacon, err,
                      "INSERT INTO holdfast.beacons"
                      "  SELECT coalesce(max(number), 0) + 1 FROM holdfast.beacons"
                      "  RETURNING number"));
    struct vigil vigil = {0};
    for (uint64_t waited_ms = 0; waited_ms < patience_ms;
         waited_ms = clock_steady_ms() - started_ms) {
        PGresult *result = NULL;
        TRY(pg_ask(move->target.link, &result, err,
                   "SELECT EXISTS (SELECT FROM holdfast.beacons WHERE number = %" PRIu64 ")"
                   "    AND NOT EXISTS (SELECT FROM pg_subscription_rel"
                   "      WHERE srsubid = %" PRIu64 " AND srsubstate <> 'r'),"
                   "  (SELECT max(received_lsn) - '0/0' FROM pg_stat_subscription"
                   "    WHERE subid = %" PRIu64 ")",
                   beacon, move->subscription, move->subscription));
        bool has_arrived = pg_text_is_true(result, 0, 0);
        uint64_t sign = pg_text_number(result, 0, 1);
        PQclear(result);
        if (has_arrived) {
            return RC_OK;
        }
        TRY(keep_vigil(move, &vigil, sign, err));
        clock_sleep_ms(min_u64(COPY_POLL_MS, max_u64(BEACON_POLL_MS, waited_ms / 4)));
    }
    return err_set(err, RC_TIMEOUT, "the copy cannot keep up with the writes");
}

enum rc copy_unsubscribe(struct move *move, struct err *err)
{
    struct pg_link *link = move->target.link;
    uint64_t subscription = 0;
    TRY(find_subscription(move, &subscription, err));
    if (subscription > 0) {
        /* Without its slot it can be dropped while the source is down. */
        TRY(pg_tell(link, err,
                    "ALTER SUBSCRIPTION %s DISABLE; ALTER SUBSCRIPTION %s SET (slot_name = NONE)",
                    move->name, move->name));
        TRY(pg_tell(link, err, "DROP SUBSCRIPTION %s", move->name));
    }
    return pg_execute(link, "DELETE FROM holdfast.beacons", NULL, err);
}

/* Drops the slots that are free, and ends the senders of the others. */
static enum rc release_slots(const struct move *move, uint64_t *found, struct err *err)
{
    return pg_ask_number(move->source.link, found, err,
                         "SET LOCAL client_min_messages = error;"
                         "SELECT count(CASE WHEN active THEN pg_terminate_backend(active_pid)::text"
                         "    ELSE pg_drop_replication_slot(slot_name)::text END)"
                         "  FROM pg_replication_slots WHERE database = current_database()"
                         "  AND (slot_name = '%s' OR starts_with(slot_name, 'pg_%" PRIu64
                         "_sync_'))",
                         move->name, move->subscription);
}

enum rc copy_unpublish(struct move *move, struct err *err)
{
    for (int tries = 0; tries < SLOT_RELEASE_TRIES; tries++) {
        uint64_t found = 0;
        TRY(release_slots(move, &found, err));
        if (found == 0) {
            return pg_tell(move->source.link, err,
                           "DROP PUBLICATION IF EXISTS %s; DELETE FROM holdfast.beacons",
                           move->name);
        }
        TRY(move_carry_on(move, err));
        clock_sleep_ms(COPY_POLL_MS);
    }
    return err_set(err, RC_UNAVAILABLE, "the slot %s is still in use", move->name);
}
