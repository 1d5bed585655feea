#include "cli/moving.h"

#include "base/clock.h"
#include "cli/progress.h"
#include "cli/rows.h"

#include <inttypes.h>

static const uint64_t POLL_MS = 100;

/* How far one move has come is counted in these. */
enum {
    STEPS_PER_MOVE = 1000
};

static uint64_t number_in(const struct json *move, const char *name)
{
    const struct json *value = json_get(move, slice_from(name));
    return value->type == JSON_NUMBER && value->number > 0 ? (uint64_t)value->number : 0;
}

/* One that has been ruled on, and cannot end until a store comes back, is not waited for. */
static bool has_failed(const struct json *move)
{
    return json_get_string(move, "reason").ptr != NULL;
}

/* Narrows the list of all moves to `count` of them, from the one with this number. */
static enum rc select_moves(struct json *moves, uint64_t first, uint32_t count, struct err *err)
{
    for (uint32_t i = 0; i + count <= moves->count; i++) {
        if (number_in(&moves->items[i], "move") == first) {
            moves->items += i;
            moves->count = count;
            return RC_OK;
        }
    }
    return err_set(err, RC_NOT_FOUND, "the server does not know move %" PRIu64, first);
}

/* Returns true if there is more to wait for. */
static bool show_progress(struct progress_bar *progress, const struct json *moves)
{
    uint64_t steps = 0;
    uint64_t rows = 0;
    bool is_under_way = false;
    for (const struct json *move = moves->items; move < moves->items + moves->count; move++) {
        uint64_t expected = max_u64(number_in(move, "expectedRows"), 1);
        steps += STEPS_PER_MOVE * number_in(move, "rows") / expected;
        rows += number_in(move, "rows");
        is_under_way = is_under_way || !(json_get_boolean(move, "over") || has_failed(move));
    }
    progress_update(progress, steps, rows);
    return is_under_way;
}

static enum rc await_moves(const struct remote *remote, struct json *moves, struct arena *arena,
                           struct err *err)
{
    uint32_t count = moves->count;
    uint64_t first = count > 0 ? number_in(moves->items, "move") : 0;
    struct progress_bar progress = progress_start("Moving", (uint64_t)count * STEPS_PER_MOVE);
    struct placement_call list = {"GET", "moves"};
    while (show_progress(&progress, moves)) {
        clock_sleep_ms(POLL_MS);
        arena_free(arena);
        if (operations_call_placement(&remote->operations, list, arena, moves, err) != RC_OK) {
            return err_wrap(err, "lost sight of the move, which any node will finish or undo");
        }
        TRY(select_moves(moves, first, count, err));
    }
    return RC_OK;
}

static enum rc check_outcomes(const struct json *moves, struct err *err)
{
    for (const struct json *move = moves->items; move < moves->items + moves->count; move++) {
        if (has_failed(move)) {
            bool is_undone = slice_is(json_get_string(move, "stage"), "undone");
            return err_set(err, RC_UNAVAILABLE, "move %" PRIu64 " %s: %.*s",
                           number_in(move, "move"),
                           is_undone ? "was undone" : "has switched, and will end when it can",
                           SLICE_ARG(json_get_string(move, "reason")));
        }
    }
    return RC_OK;
}

static enum rc call_and_print(const struct arguments *arguments, const struct remote *remote,
                              struct placement_call call, struct arena *arena, struct err *err)
{
    struct json rows;
    TRY(operations_call_placement(&remote->operations, call, arena, &rows, err));
    bool waits = strcmp(call.method, "POST") == 0 && !argument(arguments, "no-wait");
    if (waits) {
        enum rc rc = await_moves(remote, &rows, arena, err);
        status_line_erase();
        TRY(rc);
    }
    TRY(rows_print(&rows, argument(arguments, "json") != NULL, err));
    return waits ? check_outcomes(&rows, err) : RC_OK;
}

enum rc moving_run(const struct arguments *arguments, struct placement_call call, struct err *err)
{
    struct remote remote;
    struct arena arena = {0};
    enum rc rc = remote_locate(arguments, &remote, err);
    if (rc == RC_OK) {
        rc = call_and_print(arguments, &remote, call, &arena, err);
    }
    arena_free(&arena);
    arena_free(&remote.arena);
    return rc;
}
