#include "store/move.h"

#include "base/clock.h"
#include "store/postgres_database.h"
#include "store/postgres_text.h"

#include <inttypes.h>
#include <stdio.h>

/* The two halves of advisory locks' numbers. The first spells "move". */
enum {
    LOCK_CLASS = 0x6d6f7665,
    LOCK_IN_HOME = 1,
    LOCK_IN_STORE = 2,
};

enum {
    REGION_DIGITS_IN_NAME = 8
};

static const uint64_t USUAL_SILENCE_MS = MINUTE_MS;
static const uint64_t URGENT_SILENCE_MS = 3 * SECOND_MS;
static const uint64_t STATEMENT_PATIENCE_MS = 30 * SECOND_MS;

static const char FIND_OLDEST[] =
    "SELECT number, stage = 'waiting', subscription, ARRAY[source, target] || shards"
    "  FROM holdfast.moves WHERE NOT is_over ORDER BY number LIMIT 1";

static uint32_t take_number(struct slice *list)
{
    uint64_t number = 0;
    return slice_to_u64(slice_cut(list, ','), &number) ? (uint32_t)number : 0;
}

static enum rc read_move(struct move *move, const struct pg_stores *stores, const PGresult *found,
                         struct err *err)
{
    move->number = pg_text_number(found, 0, 0);
    move->is_new = pg_text_is_true(found, 0, 1);
    move->subscription = pg_text_number(found, 0, 2);
    /* Slots are named across a whole PostgreSQL cluster, which may serve other regions. */
    snprintf(move->name, sizeof move->name, "holdfast_%.*s_move_%" PRIu64, REGION_DIGITS_IN_NAME,
             stores->home->identity, move->number);
    struct slice numbers = slice_trim(pg_field(found, 0, 3), "{}");
    TRY(pg_stores_find(stores, take_number(&numbers), &move->source.store, err));
    TRY(pg_stores_find(stores, take_number(&numbers), &move->target.store, err));
    move->shards = mem_zeroed(numbers.len, sizeof *move->shards);
    while (numbers.len > 0) {
        move->shards[move->shard_count++] = take_number(&numbers);
    }
    move->shard_list = pg_number_list(move->shards, move->shard_count);
    return RC_OK;
}

/* Leaves move->number as 0 if there is nothing to take up. */
static enum rc take_up(struct move *move, const struct pg_stores *stores, struct err *err)
{
    TRY(move_set_urgent(move, false, err));
    PGresult *found = NULL;
    TRY(pg_execute(move->home, FIND_OLDEST, &found, err));
    enum rc rc = PQntuples(found) > 0 ? read_move(move, stores, found, err) : RC_OK;
    PQclear(found);
    return rc;
}

enum rc move_take_up(struct pg_stores *stores, const atomic_bool *must_stop, struct move **out,
                     struct err *err)
{
    *out = NULL;
    struct pg_link *home = NULL;
    TRY(pg_pool_take(&stores->home->pool, &home, err));
    uint64_t is_ours = 0;
    if (pg_ask_number(home, &is_ours, err,
                      "SELECT pg_try_advisory_lock(%d, %d)::int"
                      "  WHERE EXISTS (SELECT FROM holdfast.moves WHERE NOT is_over)",
                      LOCK_CLASS, LOCK_IN_HOME) != RC_OK) {
        pg_link_close(home);
        return err->code;
    }
    if (!is_ours) {
        pg_pool_give_back(&stores->home->pool, home);
        return RC_OK;
    }
    struct move *move = NEW(struct move);
    move->home = home;
    move->must_stop = must_stop;
    enum rc rc = take_up(move, stores, err);
    if (rc == RC_OK && move->number > 0) {
        *out = move;
    } else {
        move_put_down(move);
    }
    return rc;
}

void move_put_down(struct move *move)
{
    pg_link_close(move->source.link);
    pg_link_close(move->target.link);
    pg_link_close(move->home);
    free(move->shards);
    free(move->shard_list);
    free(move);
}

static enum rc displace_others(struct pg_link *link, struct err *err)
{
    /* It would warn of a process that has just ended by itself. */
    TRY(pg_tell(link, err,
                "SET statement_timeout = %" PRIu64 "; SET LOCAL client_min_messages = error;"
                "SELECT pg_terminate_backend(pid) FROM pg_locks"
                "  WHERE locktype = 'advisory' AND classid = %d AND objid = %d AND objsubid = 2"
                "  AND database = (SELECT oid FROM pg_database WHERE datname = current_database())",
                STATEMENT_PATIENCE_MS, LOCK_CLASS, LOCK_IN_STORE));
    return pg_tell(link, err, "SELECT pg_advisory_lock(%d, %d)", LOCK_CLASS, LOCK_IN_STORE);
}

enum rc move_enter(struct move *move, struct move_side *side, struct err *err)
{
    if (side->link && pg_link_is_ready(side->link)) {
        return RC_OK;
    }
    pg_link_close(side->link);
    side->link = NULL;
    struct pg_link *link = NULL;
    /* The commit in the home would fail on a primary that has been deposed. */
    if (pg_pool_take(&side->store->pool, &link, err) != RC_OK ||
        displace_others(link, err) != RC_OK || pg_settle(move->home, err) != RC_OK) {
        pg_link_close(link);
        return err_wrap(err, "reach %s", side->store->name);
    }
    side->link = link;
    return RC_OK;
}

enum rc move_carry_on(struct move *move, struct err *err)
{
    if (atomic_load(move->must_stop)) {
        return err_set(err, RC_UNAVAILABLE, "the node that was making the move has stopped");
    }
    return pg_execute(move->home, "SELECT", NULL, err);
}

enum rc move_set_urgent(struct move *move, bool is_urgent, struct err *err)
{
    return pg_tell(move->home, err, "SET idle_session_timeout = %" PRIu64,
                   is_urgent ? URGENT_SILENCE_MS : USUAL_SILENCE_MS);
}
