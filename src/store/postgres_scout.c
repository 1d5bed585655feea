#include "store/postgres_scout.h"

#include "base/clock.h"

enum {
    /* For what takes one round trip. Dialling again also beats TCP's ever longer retries. */
    ROUND_TRIP_PATIENCE_MS = 1000,
    /* While a name or a proxy may have been pointed at another server. */
    SHORT_LINK_LIFE_MS = 750,
};

/* A role without pg_read_all_stats sees each standby's row, but with NULL for its state. */
static const char ASK_ROLE[] = "SELECT current_setting('transaction_read_only') = 'off',"
                               "  current_setting('synchronous_standby_names') <> '',"
                               "  EXISTS (SELECT FROM pg_stat_replication"
                               "    WHERE sync_state IS NULL OR sync_state IN ('sync', 'quorum'))";

enum role_column {
    COLUMN_TAKES_WRITES,
    COLUMN_REQUIRES_STANDBY,
    COLUMN_HAS_STANDBY,
};

/* The control file's timeline lags a promotion by a checkpoint. The log's file name does not. */
static const char ASK_TIMELINE[] =
    "SELECT ('x' || left(pg_walfile_name(pg_current_wal_lsn()), 8))::bit(32)::bigint";

static const char ASK_SYSTEM[] = "SELECT system_identifier FROM pg_control_system()";

static enum rc keep_waiting(struct pg_link *link, uint64_t waited_ms, struct err *err)
{
    struct pg_scout *scout = link->watch.context;
    bool is_dialling = PQstatus(link->connection) == CONNECTION_STARTED;
    uint64_t patience_ms = is_dialling ? ROUND_TRIP_PATIENCE_MS : scout->patience_ms;
    if (waited_ms < patience_ms && !*scout->is_recalled) {
        return RC_OK;
    }
    scout->has_timed_out = true;
    return err_set(err, RC_UNAVAILABLE, "PostgreSQL at %s does not answer", scout->host->label);
}

static bool is_true(const PGresult *result, enum role_column column)
{
    return pg_field(result, 0, (int)column).ptr[0] != 0;
}

static enum pg_standbys standbys_in(const PGresult *result)
{
    if (!is_true(result, COLUMN_REQUIRES_STANDBY)) {
        return PG_STANDBYS_NOT_REQUIRED;
    }
    return is_true(result, COLUMN_HAS_STANDBY) ? PG_STANDBYS_PRESENT : PG_STANDBYS_MISSING;
}

/* Leaves *number alone if the server declines, as some managed ones do. */
static enum rc ask_if_allowed(struct pg_link *link, const char *sql, uint64_t *number,
                              struct err *err)
{
    PGresult *result = NULL;
    if (pg_run(link, sql, NULL, 0, &result, err) != RC_OK) {
        return pg_link_is_ready(link) ? RC_OK : err->code;
    }
    *number = pg_bigint_field(result, 0, 0);
    PQclear(result);
    return RC_OK;
}

static enum rc ask(struct pg_scout *scout, struct pg_sighting *sighting)
{
    struct err *err = &sighting->why_not;
    PGresult *result = NULL;
    TRY(pg_run(scout->link, ASK_ROLE, NULL, 0, &result, err));
    bool takes_writes = is_true(result, COLUMN_TAKES_WRITES);
    sighting->standbys = standbys_in(result);
    PQclear(result);
    if (!takes_writes) {
        sighting->role = PG_ROLE_STANDBY;
        err_set(err, RC_UNAVAILABLE, "PostgreSQL at %s is read-only", scout->host->label);
        return RC_OK;
    }
    /* A primary cannot change its timeline without ending its connections. */
    if (!scout->knows_lineage) {
        TRY(ask_if_allowed(scout->link, ASK_TIMELINE, &scout->lineage.timeline, err));
        TRY(ask_if_allowed(scout->link, ASK_SYSTEM, &scout->lineage.system, err));
        scout->knows_lineage = true;
    }
    sighting->role = PG_ROLE_PRIMARY;
    sighting->target = scout->target;
    sighting->lineage = scout->lineage;
    memcpy(sighting->server, scout->link->server, sizeof sighting->server);
    return RC_OK;
}

static void visit(struct pg_scout *scout, const struct pg_target *target,
                  struct pg_sighting *sighting)
{
    pg_scout_hang_up(scout);
    *sighting = (struct pg_sighting){0};
    scout->target = *target;
    scout->linked_ms = clock_steady_ms();
    scout->patience_ms = scout->url->connect_timeout_ms;
    scout->has_timed_out = false;
    struct pg_watch watch = {keep_waiting, scout};
    if (pg_link_open(target, watch, &scout->link, &sighting->why_not) != RC_OK ||
        ask(scout, sighting) != RC_OK) {
        sighting->role = scout->has_timed_out ? PG_ROLE_SILENT : PG_ROLE_UNKNOWN;
        pg_scout_hang_up(scout);
    }
}

void pg_scout_look(struct pg_scout *scout, bool may_have_moved, struct pg_sighting *sighting)
{
    *sighting = (struct pg_sighting){0};
    bool is_stale = may_have_moved && clock_steady_ms() - scout->linked_ms > SHORT_LINK_LIFE_MS;
    scout->patience_ms = ROUND_TRIP_PATIENCE_MS;
    if (scout->link && !is_stale && ask(scout, sighting) == RC_OK) {
        return;
    }
    pg_scout_hang_up(scout);

    struct pg_target targets[PG_MAX_ADDRESSES];
    size_t count = 0;
    if (pg_url_resolve(scout->url, scout->host, targets, &count, &sighting->why_not) != RC_OK) {
        return;
    }
    for (size_t i = 0; i < count && sighting->role != PG_ROLE_PRIMARY; i++) {
        visit(scout, &targets[i], sighting);
    }
}

void pg_scout_hang_up(struct pg_scout *scout)
{
    pg_link_close(scout->link);
    scout->link = NULL;
    scout->lineage = (struct pg_lineage){0};
    scout->knows_lineage = false;
}
