#include "store/moves.h"

#include "store/postgres.h"
#include "store/postgres_text.h"

#include <inttypes.h>

enum {
    MOVES_REMEMBERED = 100
};

enum report_column {
    COLUMN_NUMBER,
    COLUMN_SHARDS,
    COLUMN_SOURCE,
    COLUMN_TARGET,
    COLUMN_STAGE,
    COLUMN_IS_OVER,
    COLUMN_REASON,
    COLUMN_ROWS_COPIED,
    COLUMN_ROWS_EXPECTED,
};

static enum rc begin_request(struct pg_link *home, struct err *err)
{
    uint64_t unfinished = 0;
    TRY(pg_ask_number(home, &unfinished, err,
                      "BEGIN; SELECT " PG_LOCK_PLACES ";"
                      "DELETE FROM holdfast.moves"
                      "  WHERE is_over AND number <= (SELECT max(number) FROM holdfast.moves) - %d;"
                      "SELECT min(number) FROM holdfast.moves WHERE NOT is_over",
                      MOVES_REMEMBERED));
    if (unfinished > 0) {
        return err_set(err, RC_EXISTS, "move %" PRIu64 " is not over; see `holdfast shard moves`",
                       unfinished);
    }
    return RC_OK;
}

static enum rc check_known_to_all(const struct layout *layout, uint32_t number, struct err *err)
{
    for (size_t i = 0; i < layout->store_count; i++) {
        const struct layout_store *store = &layout->stores[i];
        if (store->number == number && store->nodes_without > 0) {
            return err_set(err, RC_PRECONDITION,
                           "store %" PRIu32 ", %.*s, is missing from %zu of the nodes; "
                           "restart each with its --store first",
                           number, SLICE_ARG(store->name), store->nodes_without);
        }
    }
    return RC_OK;
}

static enum rc list_departures(const struct layout *layout, struct buffer *rows, struct err *err)
{
    for (size_t i = 0; i < layout->place_count; i++) {
        const struct shard_place *place = &layout->places[i];
        if (place->moving_to != 0 && place->moving_to != place->store) {
            TRY(check_known_to_all(layout, place->moving_to, err));
            buffer_printf(rows, "%s(%" PRIu32 ", %" PRIu32 ", %" PRIu32 ")",
                          rows->len > 0 ? ", " : "", place->shard, place->store, place->moving_to);
        }
    }
    return RC_OK;
}

static enum rc record(struct pg_link *home, struct slice departures, struct move_numbers *out,
                      struct err *err)
{
    PGresult *result = NULL;
    TRY(pg_ask(home, &result, err,
               "WITH added AS (INSERT INTO holdfast.moves (shards, source, target)"
               "    SELECT array_agg(shard ORDER BY shard), source, target"
               "    FROM (VALUES %.*s) AS departures (shard, source, target)"
               "    GROUP BY source, target ORDER BY source, target RETURNING number)"
               "  SELECT min(number), max(number) + 1 FROM added",
               SLICE_ARG(departures)));
    *out = (struct move_numbers){pg_text_number(result, 0, 0), pg_text_number(result, 0, 1)};
    PQclear(result);
    return pg_execute(home, "COMMIT", NULL, err);
}

enum rc moves_request(struct store *store,
                      enum rc (*plan)(void *context, struct layout *layout, struct err *err),
                      void *context, struct move_numbers *out, struct err *err)
{
    *out = (struct move_numbers){0};
    struct pg_link *home = NULL;
    TRY(pg_pool_take(postgres_pool(store), &home, err));
    struct layout layout = {0};
    struct buffer departures = {0};
    bool is_planned =
        begin_request(home, err) == RC_OK && layout_read(store, &layout, err) == RC_OK &&
        plan(context, &layout, err) == RC_OK && list_departures(&layout, &departures, err) == RC_OK;
    enum rc rc = is_planned ? RC_OK : err->code;
    if (is_planned && departures.len > 0) {
        rc = record(home, buffer_slice(&departures), out, err);
    }
    buffer_free(&departures);
    arena_free(&layout.arena);
    pg_link_close(home);
    return rc;
}

enum rc moves_each(struct store *store, struct move_numbers numbers,
                   void (*visit)(void *context, const struct move_report *move), void *context,
                   struct err *err)
{
    struct pg_link *home = NULL;
    TRY(pg_pool_take(postgres_pool(store), &home, err));
    PGresult *result = NULL;
    enum rc rc = pg_ask(home, &result, err,
                        "SELECT number, array_to_string(shards, ','), source, target, stage,"
                        "    is_over, reason, rows_copied, rows_expected FROM holdfast.moves"
                        "  WHERE number >= %" PRIu64 " AND number < %" PRIu64 " ORDER BY number",
                        numbers.first, numbers.end);
    pg_pool_give_back(postgres_pool(store), home);
    TRY(rc);
    for (int row = 0; row < PQntuples(result); row++) {
        struct move_report move = {
            .number = pg_text_number(result, row, COLUMN_NUMBER),
            .shards = pg_field(result, row, COLUMN_SHARDS),
            .source = (uint32_t)pg_text_number(result, row, COLUMN_SOURCE),
            .target = (uint32_t)pg_text_number(result, row, COLUMN_TARGET),
            .stage = pg_field(result, row, COLUMN_STAGE),
            .is_over = pg_text_is_true(result, row, COLUMN_IS_OVER),
            .reason = pg_field(result, row, COLUMN_REASON),
            .rows_copied = pg_text_number(result, row, COLUMN_ROWS_COPIED),
            .rows_expected = pg_text_number(result, row, COLUMN_ROWS_EXPECTED),
        };
        visit(context, &move);
    }
    PQclear(result);
    return RC_OK;
}
