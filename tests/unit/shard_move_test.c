/* Moves between stores, beside a node that writes and one that reads, and with the mover cut off
 * at each of its steps. The shard starts in B, store 2, and goes to C, store 3. A is the home. */
#include "base/clock.h"
#include "store/keeper.h"
#include "store/moves.h"
#include "support/stores.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdatomic.h>

enum {
    HOME,
    SOURCE,
    TARGET
};

enum {
    SHARD = 7,
    NEIGHBOUR = 9,
    OLD_ROWS = 2500
};

/* Each has its own idea of where the shard is. */
static struct store *writer;
static struct store *reader;
static struct store *mover;

static struct store_lease lease;
static atomic_bool is_loading;
static _Atomic uint64_t acknowledged;
static pthread_t writing;
static pthread_t reading;
static struct err write_failure;
static struct err read_failure;

static void set_up(void)
{
    stores_open("A");
    writer = stores_open("AB");
    shard_claim(writer, 0);
    lease = shard_claim(writer, SHARD);
    struct store_lease neighbour = shard_claim(writer, NEIGHBOUR);
    assert_ok(shard_put(writer, &neighbour, "stays", 1));
    site_execute(sites[SOURCE], "INSERT INTO holdfast.log SELECT int4send(7) || int4send(n), 'old'"
                                "  FROM generate_series(1, 2500) AS n");
    writer = stores_open("ABC");
    reader = stores_open("CBA");
    mover = stores_open("BCA");
    acknowledged = 0;
}

/* Each commit adds a row, and counts it in another. It never claims the shard again. */
static void *write_on(void *unused UNUSED)
{
    struct batch batch = {0};
    while (is_loading && write_failure.code == RC_OK) {
        char digits[DECIMAL_MAX_SIZE + 1] = {0};
        struct slice count = decimal_of(acknowledged + 1, digits);
        batch_put(&batch, FAMILY_DATA, shard_key(&batch.arena, SHARD, "count"), count);
        batch_put(&batch, FAMILY_BODIES, shard_key(&batch.arena, SHARD, count.ptr), count);
        if (store_commit(writer, &lease, &batch, &write_failure) == RC_OK) {
            write_failure.code = RC_OK;
            acknowledged++;
        }
        batch_reset(&batch);
        clock_sleep_ms(1);
    }
    batch_free(&batch);
    return NULL;
}

static bool note_count(void *count, struct slice key UNUSED, struct slice value)
{
    return slice_to_u64(value, count);
}

/* By a get, a scan and a snapshot in turn. */
static enum rc read_count(unsigned round, uint64_t *count)
{
    if (round % 3 == 0) {
        return shard_get(reader, NULL, SHARD, "count", count);
    }
    if (round % 3 == 1) {
        struct key_span span = {SLICE("\0\0\0\7c"), SLICE("\0\0\0\7d")};
        struct store_scan scan = {NULL, FAMILY_DATA, span, .visit = note_count, .context = count};
        return store_scan(reader, &scan, &test_err);
    }
    const uint32_t shards[] = {0, SHARD};
    struct store_snapshot *snapshot = NULL;
    TRY(store_snapshot_open(reader, shards, COUNT_OF(shards), &snapshot, &test_err));
    enum rc rc = shard_get(reader, snapshot, SHARD, "count", count);
    store_snapshot_close(reader, snapshot);
    return rc;
}

static void check_read(unsigned round)
{
    uint64_t least = acknowledged;
    uint64_t count = 0;
    if (read_count(round, &count) != RC_OK) {
        read_failure = test_err;
    } else if (count < least) {
        err_set(&read_failure, RC_CORRUPT, "read %" PRIu64 " after %" PRIu64, count, least);
    }
}

static void *read_on(void *unused UNUSED)
{
    for (unsigned round = 0; is_loading; round++) {
        check_read(round);
        clock_sleep_ms(2);
    }
    return NULL;
}

static void start_load(void)
{
    is_loading = true;
    write_failure = read_failure = (struct err){0};
    assert_int_equal(pthread_create(&writing, NULL, write_on, NULL), 0);
    assert_int_equal(pthread_create(&reading, NULL, read_on, NULL), 0);
}

static void stop_load(void)
{
    is_loading = false;
    pthread_join(writing, NULL);
    pthread_join(reading, NULL);
    assert_string_equal(write_failure.code == RC_OK ? "" : write_failure.text, "");
    assert_string_equal(read_failure.text, "");
}

static enum rc send_shard(void *store, struct layout *layout, struct err *err)
{
    struct shard_place *place = NULL;
    TRY(layout_find_shard(layout, SHARD, &place, err));
    place->moving_to = *(uint32_t *)store;
    return RC_OK;
}

static enum rc request_move(uint32_t site)
{
    uint32_t store = site + 1;
    struct move_numbers numbers;
    return moves_request(mover, send_shard, &store, &numbers, &test_err);
}

static void await_moves(void)
{
    site_await(sites[HOME], "SELECT bool_and(is_over) FROM holdfast.moves");
}

static void move_to(uint32_t site)
{
    assert_ok(request_move(site));
    struct keeper *keeper = keeper_start(mover);
    await_moves();
    keeper_stop(keeper);
}

static void assert_only_in(uint32_t site)
{
    assert_int_equal(shard_place(mover, SHARD), site + 1);
    uint64_t rows = OLD_ROWS + acknowledged + (acknowledged > 0 ? 1 : 0);
    for (uint32_t i = 0; i < SITE_COUNT; i++) {
        assert_int_equal(shard_count_rows(sites[i], SHARD), i == site ? rows : 0);
        assert_int_equal(shard_count_rows(sites[i], NEIGHBOUR), i == SOURCE ? 1 : 0);
        assert_int_equal(
            site_ask_number(sites[i],
                            "SELECT (SELECT count(*) FROM pg_publication)"
                            "  + (SELECT count(*) FROM holdfast.beacons)"
                            "  + (SELECT count(*) FROM pg_replication_slots"
                            "      WHERE database = current_database())"
                            "  + (SELECT count(*) FROM pg_subscription JOIN pg_database AS d"
                            "      ON d.oid = subdbid WHERE datname = current_database())"),
            0);
    }
}

static void a_lease_and_its_readers_follow_a_shard_there_and_back(void **state UNUSED)
{
    set_up();
    struct store_lease stale = lease;
    lease = shard_claim(writer, SHARD);
    struct store *idle = stores_open("ABC");
    uint64_t count = 0;
    assert_ok(shard_get(idle, NULL, SHARD, "count", &count));

    start_load();
    move_to(TARGET);
    stop_load();
    assert_only_in(TARGET);
    assert_ok(shard_get(idle, NULL, SHARD, "count", &count));
    assert_int_equal(count, acknowledged);
    assert_fails(shard_put(writer, &stale, "late", 1), RC_UNAVAILABLE, "another writer");
    assert_fails(store_claim(idle, SHARD, 0, &stale, &test_err), RC_UNAVAILABLE, "another owner");

    start_load();
    move_to(SOURCE);
    stop_load();
    assert_only_in(SOURCE);
    assert_int_equal(shard_claim(idle, SHARD).commits, lease.commits);
}

struct trap {
    const char *step;
    uint32_t site;
    const char *event; /* What follows "CREATE TRIGGER name". */
    bool is_decided;
};

/* At its first firing it ends every connection of the mover, as the death of its node would. */
static void set_trap(const struct trap *trap)
{
    char *sql = mem_printf(
        "CREATE SEQUENCE firings;"
        "CREATE FUNCTION spring() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN"
        "  IF nextval('firings') = 1 THEN"
        "    PERFORM pg_terminate_backend(pid) FROM pg_locks JOIN pg_stat_activity USING (pid)"
        "      WHERE locktype = 'advisory' AND datname IN ('%s', '%s', '%s')"
        "      AND pid <> pg_backend_pid();"
        "    PERFORM pg_terminate_backend(pg_backend_pid()), pg_sleep(60);"
        "  END IF;"
        "  RETURN NULL;"
        "END $$;"
        "CREATE TRIGGER trap %s EXECUTE FUNCTION spring()",
        sites[HOME]->name, sites[SOURCE]->name, sites[TARGET]->name, trap->event);
    site_execute(sites[trap->site], sql);
    free(sql);
}

static void a_move_that_is_cut_off_is_undone_or_finished(void **state)
{
    const struct trap *trap = *state;
    set_up();
    set_trap(trap);
    start_load();
    move_to(TARGET);
    stop_load();
    assert_true(site_ask_number(sites[trap->site], "SELECT nextval('firings')") > 1);
    assert_only_in(trap->is_decided ? TARGET : SOURCE);
}

#define ON_MOVES(condition) "AFTER UPDATE ON holdfast.moves FOR EACH ROW WHEN (" condition ")"
#define ON_SHARDS(condition) "AFTER UPDATE ON holdfast.shards FOR EACH ROW WHEN (" condition ")"

static struct trap traps[] = {
    {"cut off after subscribing", HOME, ON_MOVES("NEW.subscription > 0"), false},
    {"cut off while copying", HOME, ON_MOVES("NEW.rows_expected > 0"), false},
    {"cut off with the source sealed", TARGET, ON_SHARDS("NEW.brought_by_move > 0"), false},
    {"cut off while deciding", HOME, ON_MOVES("NEW.stage = 'switched'"), false},
    {"cut off before opening the target", TARGET, ON_SHARDS("NEW.is_here"), true},
    {"cut off while deleting the old copy", SOURCE, "AFTER DELETE ON holdfast.log", true},
};

static void the_slot_goes_even_while_the_target_is_down(void **state UNUSED)
{
    set_up();
    /* Holds the copy up. */
    site_execute(sites[TARGET], "CREATE FUNCTION dawdle() RETURNS trigger LANGUAGE plpgsql"
                                "  AS 'BEGIN PERFORM pg_sleep(60); RETURN NULL; END';"
                                "CREATE TRIGGER dawdle AFTER INSERT ON holdfast.log"
                                "  EXECUTE FUNCTION dawdle();"
                                "ALTER TABLE holdfast.log ENABLE ALWAYS TRIGGER dawdle");
    start_load();
    assert_ok(request_move(TARGET));
    struct keeper *keeper = keeper_start(mover);
    site_await(sites[TARGET], "EXISTS (SELECT FROM pg_stat_activity"
                              "  WHERE wait_event = 'PgSleep' AND datname = current_database())");
    site_set_reachable(sites[TARGET], false);
    site_await(sites[SOURCE], "NOT EXISTS (SELECT FROM pg_replication_slots"
                              "  WHERE database = current_database())");
    assert_fails(request_move(HOME), RC_EXISTS, "move 1 is not over");
    site_set_reachable(sites[TARGET], true);
    await_moves();
    keeper_stop(keeper);
    stop_load();
    assert_only_in(SOURCE);
}

static void a_target_that_has_lost_the_copy_costs_the_source_nothing(void **state UNUSED)
{
    set_up();
    assert_ok(request_move(TARGET));
    site_execute(sites[HOME], "UPDATE holdfast.moves SET stage = 'switched'");
    struct keeper *keeper = keeper_start(mover);
    site_await(sites[HOME], "SELECT reason LIKE '%has lost the new copy%' FROM holdfast.moves");
    keeper_stop(keeper);
    assert_int_equal(shard_count_rows(sites[SOURCE], SHARD), OLD_ROWS);
}

int main(void)
{
    static const struct CMUnitTest others[] = {
        ON_STORES(a_lease_and_its_readers_follow_a_shard_there_and_back),
        ON_STORES(the_slot_goes_even_while_the_target_is_down),
        ON_STORES(a_target_that_has_lost_the_copy_costs_the_source_nothing),
    };
    struct CMUnitTest tests[COUNT_OF(others) + COUNT_OF(traps)];
    memcpy(tests, others, sizeof others);
    for (size_t i = 0; i < COUNT_OF(traps); i++) {
        tests[COUNT_OF(others) + i] =
            (struct CMUnitTest){traps[i].step, a_move_that_is_cut_off_is_undone_or_finished,
                                stores_setup, stores_teardown, &traps[i]};
    }
    return cmocka_run_group_tests(tests, NULL, NULL);
}
