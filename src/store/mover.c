#include "store/mover.h"

#include "base/clock.h"
#include "base/report.h"
#include "store/move_copy.h"
#include "store/postgres_schema.h"
#include "store/postgres_text.h"

#include <inttypes.h>

enum {
    MAX_CATCH_UP_ROUNDS = 50
};

/* The source is sealed once the target is this close behind, and for no longer than the second. */
static const uint64_t CLOSE_ENOUGH_MS = 250;
static const uint64_t SWITCH_PATIENCE_MS = 1500;

/* A write, so that the stage which it gives is durable. One that is new has left nothing behind. */
static const char RULE[] =
    "UPDATE holdfast.moves SET is_over = stage = 'waiting',"
    "    reason = CASE WHEN stage IN ('waiting', 'copying') THEN $2 ELSE reason END,"
    "    stage = CASE stage WHEN 'switched' THEN stage ELSE 'undone' END"
    "  WHERE number = $1 RETURNING (stage = 'switched')::int::bigint, is_over::int::bigint";

static const char NOTE_DELAY[] =
    "UPDATE holdfast.moves SET reason = $2 WHERE number = $1 AND stage = 'switched'";

/* Waits for the commits that are under way, which hold their shards' rows. */
static enum rc set_open(const struct move *move, const struct move_side *side, bool is_open,
                        struct err *err)
{
    return pg_tell(side->link, err,
                   "INSERT INTO holdfast.shards SELECT unnest('%s'::bigint[]), 0, 0, 0, %s"
                   "  ON CONFLICT (shard) DO UPDATE SET is_here = excluded.is_here",
                   move->shard_list, is_open ? "true" : "false");
}

/* This commit also makes durable all that the subscriber has applied, which it did not wait for.
 * That holds because the link is the one that the copy began with: a restart or a failover of the
 * target, which could have lost some of it, would have closed the link. */
static enum rc carry_leases(const struct move *move, struct err *err)
{
    PGresult *leases = NULL;
    TRY(pg_ask(move->source.link, &leases, err,
               "SELECT string_agg(ROW(shard, term, epoch, commits)::text, ',')"
               "  FROM holdfast.shards WHERE shard = ANY ('%s')",
               move->shard_list));
    enum rc rc = pg_tell(move->target.link, err,
                         "UPDATE holdfast.shards AS s"
                         "  SET term = old.term, epoch = old.epoch, commits = old.commits,"
                         "    brought_by_move = %" PRIu64
                         "  FROM (VALUES %s) AS old (shard, term, epoch, commits)"
                         "  WHERE s.shard = old.shard",
                         move->number, PQgetvalue(leases, 0, 0));
    PQclear(leases);
    return rc;
}

static enum rc decide(const struct move *move, struct err *err)
{
    return pg_tell(move->home, err,
                   "WITH decided AS (UPDATE holdfast.moves SET stage = 'switched'"
                   "    WHERE number = %" PRIu64 " AND stage = 'copying' RETURNING shards, target)"
                   "  UPDATE holdfast.places SET store = target FROM decided"
                   "    WHERE shard = ANY (shards)",
                   move->number);
}

/* RC_TIMEOUT, with the source open again, if the target is too far behind. */
static enum rc try_switch(struct move *move, struct err *err)
{
    uint64_t started_ms = clock_steady_ms();
    TRY(copy_catch_up(move, NEVER, err));
    if (clock_steady_ms() - started_ms > CLOSE_ENOUGH_MS) {
        return err_set(err, RC_TIMEOUT, "the copy cannot keep up with the writes");
    }
    TRY(move_set_urgent(move, true, err));
    TRY(set_open(move, &move->source, false, err));
    enum rc rc = copy_catch_up(move, SWITCH_PATIENCE_MS, err);
    if (rc == RC_TIMEOUT) {
        TRY(set_open(move, &move->source, true, err));
        TRY(move_set_urgent(move, false, err));
    }
    TRY(rc);
    TRY(carry_leases(move, err));
    return decide(move, err);
}

/* Takes a new move as far as the decision. It never replaces a link. */
static enum rc attempt(struct move *move, struct err *err)
{
    TRY(move_enter(move, &move->source, err));
    TRY(move_enter(move, &move->target, err));
    TRY(copy_check(move, err));
    TRY(pg_tell(move->home, err,
                "UPDATE holdfast.moves SET stage = 'copying' WHERE number = %" PRIu64,
                move->number));
    report(SEVERITY_INFO, "move %" PRIu64 ": copying shards %s from %s to %s", move->number,
           move->shard_list, move->source.store->name, move->target.store->name);
    TRY(set_open(move, &move->target, false, err));
    TRY(copy_start(move, err));
    enum rc rc = RC_TIMEOUT;
    for (int round = 0; round < MAX_CATCH_UP_ROUNDS && rc == RC_TIMEOUT; round++) {
        rc = try_switch(move, err);
    }
    return rc;
}

static enum rc delete_rows(struct move *move, struct pg_link *link, const char *table,
                           uint32_t shard, struct err *err)
{
    char *from = mem_printf("%08" PRIx32, shard);
    enum rc rc = RC_OK;
    while (*from && rc == RC_OK) {
        PGresult *next = NULL;
        rc = pg_ask(link, &next, err,
                    "SELECT encode(holdfast.delete_some('%s', decode('%s', 'hex'),"
                    "  int4send(%" PRIu32 " + 1)), 'hex')",
                    table, from, shard);
        if (rc == RC_OK) {
            free(from);
            from = mem_string(slice_from(PQgetvalue(next, 0, 0)));
            PQclear(next);
            rc = move_carry_on(move, err);
        }
    }
    free(from);
    return rc;
}

static enum rc delete_copy(struct move *move, const struct move_side *side, struct err *err)
{
    TRY(set_open(move, side, false, err));
    for (size_t i = 0; i < move->shard_count; i++) {
        for (size_t table = 0; table < PG_KEYED_TABLES; table++) {
            TRY(delete_rows(move, side->link, pg_keyed_table(table), move->shards[i], err));
        }
    }
    return RC_OK;
}

/* Only a target that has failed over to an asynchronous standby, or been restored, can fail this.
 */
static enum rc check_arrival(const struct move *move, struct err *err)
{
    uint64_t arrived = 0;
    TRY(pg_ask_number(move->target.link, &arrived, err,
                      "SELECT count(*) FROM holdfast.shards WHERE brought_by_move = %" PRIu64,
                      move->number));
    if (arrived != move->shard_count) {
        return err_set(err, RC_CORRUPT, "%s has lost the new copy, so the old one is kept in %s",
                       move->target.store->name, move->source.store->name);
    }
    return RC_OK;
}

static enum rc open_shards(struct move *move, struct move_side *side, struct err *err)
{
    TRY(move_enter(move, side, err));
    if (side == &move->target) {
        TRY(check_arrival(move, err));
    }
    TRY(set_open(move, side, true, err));
    return move_set_urgent(move, false, err);
}

static enum rc unsubscribe(struct move *move, struct err *err)
{
    TRY(move_enter(move, &move->target, err));
    return copy_unsubscribe(move, err);
}

static enum rc unpublish(struct move *move, struct err *err)
{
    TRY(move_enter(move, &move->source, err));
    return copy_unpublish(move, err);
}

/* Every step can be repeated. The slot would fill the source's disk, so it goes even while the
 * target is down. */
static enum rc conclude(struct move *move, bool is_switched, struct err *err)
{
    struct move_side *kept = is_switched ? &move->target : &move->source;
    struct move_side *dropped = is_switched ? &move->source : &move->target;
    if (open_shards(move, kept, err) != RC_OK || unsubscribe(move, err) != RC_OK) {
        struct err ignored;
        unpublish(move, &ignored);
        return err->code;
    }
    TRY(unpublish(move, err));
    TRY(delete_copy(move, dropped, err));
    return pg_tell(move->home, err,
                   "UPDATE holdfast.moves SET is_over = true,"
                   "    reason = CASE stage WHEN 'undone' THEN reason END"
                   "  WHERE number = %" PRIu64,
                   move->number);
}

static enum rc work(struct move *move, struct err *err)
{
    struct err cause;
    err_set(&cause, RC_UNAVAILABLE, "the node that was making the move was interrupted");
    if (move->is_new && attempt(move, err) != RC_OK) {
        cause = *err;
    }
    struct pg_bigint room;
    struct slice parameters[] = {pg_bigint(&room, move->number), slice_from(cause.text)};
    PGresult *ruling = NULL;
    TRY(pg_run(move->home, RULE, parameters, COUNT_OF(parameters), &ruling, err));
    bool is_switched = pg_bigint_field(ruling, 0, 0) != 0;
    bool is_over = pg_bigint_field(ruling, 0, 1) != 0;
    PQclear(ruling);
    if (!is_over && conclude(move, is_switched, err) != RC_OK) {
        struct err ignored;
        parameters[1] = slice_from(err->text);
        pg_run(move->home, NOTE_DELAY, parameters, COUNT_OF(parameters), NULL, &ignored);
        return err->code;
    }
    if (is_switched) {
        report(SEVERITY_INFO, "move %" PRIu64 " is done", move->number);
    } else {
        report(SEVERITY_WARNING, "move %" PRIu64 " was undone; `holdfast shard moves` says why",
               move->number);
    }
    return RC_OK;
}

enum rc mover_work(struct pg_stores *stores, const atomic_bool *must_stop, bool *has_ended,
                   struct err *err)
{
    struct move *move = NULL;
    *has_ended = false;
    TRY(move_take_up(stores, must_stop, &move, err));
    if (!move) {
        return RC_OK;
    }
    enum rc rc = work(move, err);
    if (rc != RC_OK) {
        err_prefix(err, "move %" PRIu64, move->number);
    }
    *has_ended = rc == RC_OK;
    move_put_down(move);
    return rc;
}
