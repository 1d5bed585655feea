/* main.c: runs the real code of several regions through many seeded histories.
 *
 *     HOLDFAST_TEST_SEED=N        runs other histories
 *     HOLDFAST_TEST_HISTORIES=N   runs that many
 *     HOLDFAST_TEST_REPLAY=N      runs the one that a failure named, and prints what happens in it
 */
#include "simulation/history.h"
#include "support/check.h"
#include "support/dice.h"

#include <inttypes.h>
#include <stdio.h>

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/common_interface_defs.h>
static const uint64_t HISTORIES = 150;
#else
static const uint64_t HISTORIES = 1500;
#endif

static const uint64_t HISTORIES_PER_SEED = 1000000000;

static const char *const TALLY_NAMES[TALLIES] = {
    [TALLY_WRITES] = "acknowledged writes",
    [TALLY_BATCHES] = "transactional batches",
    [TALLY_UNCERTAIN_WRITES] = "writes stored and reported as failed",
    [TALLY_LOST_WRITES] = "writes lost with their only disk",
    [TALLY_READS] = "point reads",
    [TALLY_READS_DURING_COMMITS] = "reads during a commit",
    [TALLY_READS_HELD_BACK] = "reads held back for a session",
    [TALLY_QUERIES] = "indexed queries",
    [TALLY_FEED_MOVES] = "moves of a change feed's reader",
    [TALLY_LOST_TO_WRITE] = "conflicts with a write",
    [TALLY_LOST_TO_DELETE] = "conflicts with a deletion",
    [TALLY_LOST_UNIQUE_KEY] = "conflicts over a unique key",
    [TALLY_DISMISSALS] = "conflicts dismissed",
    [TALLY_EXPIRIES] = "expired items",
    [TALLY_COPIES] = "copies of a range",
    [TALLY_BROKEN_COPIES] = "copies cut short",
    [TALLY_ADOPTIONS] = "writes adopted from a lost sender",
    [TALLY_FOLDS] = "commits with a folded vector",
    [TALLY_RESTARTS] = "crashes",
    [TALLY_RESTORES] = "restores",
    [TALLY_JOINS] = "joins",
    [TALLY_DEPARTURES] = "orderly departures",
    [TALLY_REMOVALS] = "forced removals",
    [TALLY_CATALOG_CHANGES] = "changes of the catalog",
};

static uint64_t running_history; /* 0 between histories. */

static void name_failed_history(void)
{
    if (running_history != 0) {
        fprintf(stderr, "To see this history, set HOLDFAST_TEST_REPLAY=%" PRIu64 "\n",
                running_history);
    }
}

static int after_test(void **state UNUSED)
{
    name_failed_history();
    running_history = 0;
    return 0;
}

static uint64_t number_from(const char *variable, uint64_t otherwise)
{
    const char *text = getenv(variable);
    uint64_t number = otherwise;
    if (text && !slice_to_u64(slice_from(text), &number)) {
        fail_msg("%s is not a number: %s", variable, text);
    }
    return number;
}

static void run(uint64_t history, bool traces)
{
    running_history = history;
    history_run(history, traces);
    running_history = 0;
}

static void test_the_chosen_history(void **state UNUSED)
{
    run(number_from("HOLDFAST_TEST_REPLAY", 0), true);
}

static void test_regions_keep_their_promises(void **state UNUSED)
{
    uint64_t first = dice_new().seed * HISTORIES_PER_SEED + 1;
    uint64_t count = number_from("HOLDFAST_TEST_HISTORIES", HISTORIES);
    for (uint64_t i = 0; i < count; i++) {
        run(first + i, false);
    }
    print_message("%" PRIu64 " histories had:\n", count);
    for (size_t i = 0; i < TALLIES; i++) {
        print_message("%10" PRIu64 " %s\n", tallies[i], TALLY_NAMES[i]);
    }
    for (size_t i = 0; i < TALLIES; i++) {
        /* Adoptions are too rare to be sure of in a short run. */
        uint64_t enough = i == TALLY_ADOPTIONS ? 2500 : 300;
        if (count >= enough && tallies[i] == 0) {
            fail_msg("no history had any %s", TALLY_NAMES[i]);
        }
    }
}

/* Otherwise a failure could not be replayed. It comes first, to catch what happens once a process.
 */
static void test_a_history_repeats_exactly(void **state UNUSED)
{
    for (uint64_t history = 1; history <= 10; history++) {
        size_t next_draws[2];
        for (size_t i = 0; i < COUNT_OF(next_draws); i++) {
            run(history, false);
            next_draws[i] = any_below(SIZE_MAX);
        }
        assert_int_equal(next_draws[0], next_draws[1]);
    }
}

int main(void)
{
#ifdef __SANITIZE_ADDRESS__
    __sanitizer_set_death_callback(name_failed_history);
#endif
    const struct CMUnitTest replay[] = {cmocka_unit_test(test_the_chosen_history)};
    const struct CMUnitTest repetition[] = {
        cmocka_unit_test_teardown(test_a_history_repeats_exactly, after_test),
    };
    const struct CMUnitTest histories[] = {
        cmocka_unit_test_teardown(test_regions_keep_their_promises, after_test),
    };
    if (getenv("HOLDFAST_TEST_REPLAY")) {
        return cmocka_run_group_tests(replay, NULL, NULL);
    }
    /* A history that fails leaves its regions running, so nothing can follow it. */
    return cmocka_run_group_tests(repetition, NULL, NULL) ||
           cmocka_run_group_tests(histories, NULL, NULL);
}
