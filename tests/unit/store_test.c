/* The contract of store.h, which both engines must keep. */
#include "base/binary.h"
#include "base/file.h"
#include "base/random.h"
#include "support/site.h"

#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/resource.h>

static const struct key_span EVERYTHING = {SLICE_INIT(""), SLICE_INIT("\xff\xff\xff\xff")};

/* What every test works with; start() renews it. */
static struct site *site;
static struct store_lease lease;
static struct batch batch;
static struct arena arena;

static void start(void **state)
{
    site = *state;
    batch_reset(&batch);
    arena_free(&arena);
    assert_ok(store_claim(site->store, 7, 0, &lease, &test_err));
}

static void put(const char *key, const char *value)
{
    batch_put(&batch, FAMILY_DATA, slice_from(key), slice_from(value));
}

static void clear(const char *first, const char *end)
{
    batch_clear_span(&batch, FAMILY_DATA, (struct key_span){slice_from(first), slice_from(end)});
}

static enum rc commit(void)
{
    enum rc rc = store_commit(site->store, &lease, &batch, &test_err);
    batch_reset(&batch);
    return rc;
}

static struct slice get_from(struct store_snapshot *snapshot, enum family family, struct slice key)
{
    struct slice value;
    struct store_get request = {snapshot, family, 1, &key, &value, &arena};
    assert_ok(store_get(site->store, &request, &test_err));
    return value;
}

static struct slice get(const char *key)
{
    return get_from(NULL, FAMILY_DATA, slice_from(key));
}

struct listing {
    struct buffer text;
    size_t rows_left;
};

static bool list_row(void *context, struct slice key, struct slice value)
{
    struct listing *listing = context;
    assert_non_null(value.ptr);
    buffer_append(&listing->text, key);
    buffer_printf(&listing->text, "=%.*s ", SLICE_ARG(value));
    return --listing->rows_left > 0;
}

/* The rows as "key=value key=value ". */
static struct slice list(struct store_scan scan, size_t max_rows)
{
    struct listing listing = {.rows_left = max_rows};
    scan.visit = list_row;
    scan.context = &listing;
    assert_ok(store_scan(site->store, &scan, &test_err));
    struct slice text = arena_copy(&arena, buffer_slice(&listing.text));
    buffer_free(&listing.text);
    return text;
}

static struct slice list_all(void)
{
    return list((struct store_scan){.span = EVERYTHING}, SIZE_MAX);
}

static void keys_sort_by_unsigned_bytes(void **state)
{
    start(state);
    const struct slice keys[] = {SLICE("\xff"), SLICE("a\0"), SLICE("\x80"), SLICE("a"),
                                 SLICE("\x7f"), SLICE("B"),   SLICE("\0"),   SLICE("a\0\0")};
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        batch_put(&batch, FAMILY_DATA, keys[i], SLICE(""));
    }
    assert_ok(commit());
    assert_slice_equal(list_all(), SLICE("\0= B= a= a\0= a\0\0= \x7f= \x80= \xff= "));
}

static void an_empty_value_is_not_an_absent_one(void **state)
{
    start(state);
    put("empty", "");
    assert_ok(commit());
    for (int pass = 0; pass < 2; pass++) {
        assert_slice_is(get("empty"), "");
        assert_slice_equal(get("absent"), SLICE_NONE);
        site_reopen(site);
    }
}

static void a_cached_read_is_right_or_declines(void **state)
{
    start(state);
    put("empty", "");
    put("full", "value");
    assert_ok(commit());
    struct slice value;
    bool answered = store_get_cached(site->store, FAMILY_DATA, SLICE("full"), &arena, &value);
    assert_int_equal(answered, !site->on_postgres);

    /* From the memtable, from a file that has not been read, and from the block cache. */
    const char *const keys[] = {"full", "empty", "absent"};
    for (int pass = 0; pass < 3; pass++) {
        for (size_t i = 0; i < COUNT_OF(keys); i++) {
            answered =
                store_get_cached(site->store, FAMILY_DATA, slice_from(keys[i]), &arena, &value);
            struct slice stored = get(keys[i]);
            if (answered) {
                assert_slice_equal(value, stored);
            }
        }
        if (pass == 0) {
            site_reopen(site);
        }
    }
}

static void the_last_change_in_a_batch_wins(void **state)
{
    start(state);
    put("b", "old");
    put("c", "old");
    put("e", "old");
    assert_ok(commit());

    put("a", "first");
    put("a", "second");
    put("bb", "before the clearing");
    put("d", "before the clearing");
    clear("b", "e");
    put("d", "after");
    put("f", "doomed");
    batch_delete(&batch, FAMILY_DATA, SLICE("f"));
    batch_delete(&batch, FAMILY_DATA, SLICE("g"));
    put("g", "revived");
    clear("z", "a");
    assert_ok(commit());
    assert_slice_is(list_all(), "a=second d=after e=old g=revived ");
}

static void families_are_apart(void **state)
{
    start(state);
    for (enum family family = 0; family < FAMILY_COUNT; family++) {
        batch_put(&batch, family, SLICE("key"), slice_from(family_name(family)));
    }
    assert_ok(commit());
    batch_clear_span(&batch, FAMILY_LOG, EVERYTHING);
    batch_delete(&batch, FAMILY_INDEX, SLICE("key"));
    assert_ok(commit());
    assert_slice_is(get_from(NULL, FAMILY_DATA, SLICE("key")), "data");
    assert_slice_equal(get_from(NULL, FAMILY_LOG, SLICE("key")), SLICE_NONE);
    assert_slice_equal(get_from(NULL, FAMILY_INDEX, SLICE("key")), SLICE_NONE);
    assert_slice_is(list((struct store_scan){.family = FAMILY_BODIES, .span = EVERYTHING}, 9),
                    "key=bodies ");
}

static void one_get_reads_many_and_repeated_keys(void **state)
{
    start(state);
    put("a", "1");
    put("b", "2");
    assert_ok(commit());
    const struct slice keys[] = {SLICE("b"), SLICE("none"), SLICE("a"), SLICE("b")};
    struct slice values[COUNT_OF(keys)];
    struct store_get request = {NULL, FAMILY_DATA, COUNT_OF(keys), keys, values, &arena};
    assert_ok(store_get(site->store, &request, &test_err));
    assert_slice_is(values[0], "2");
    assert_slice_equal(values[1], SLICE_NONE);
    assert_slice_is(values[2], "1");
    assert_slice_is(values[3], "2");
    request.count = 0;
    assert_ok(store_get(site->store, &request, &test_err));
}

static void a_limited_get_ends_with_the_value_that_reaches_its_limit(void **state)
{
    start(state);
    put("a", "123");
    put("b", "45");
    assert_ok(commit());
    const struct slice keys[] = {SLICE("none"), SLICE("a"), SLICE("none"), SLICE("b"), SLICE("a")};
    static const struct store_get_limit cases[] = {{1, 2}, {3, 2}, {4, 4}, {5, 4}, {6, 5}, {99, 5}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct slice values[COUNT_OF(keys)];
        struct store_get_limit limit = {cases[i].max_bytes};
        struct store_get request = {NULL,   FAMILY_DATA, COUNT_OF(keys), keys,
                                    values, &arena,      &limit};
        assert_ok(store_get(site->store, &request, &test_err));
        assert_int_equal(limit.keys_read, cases[i].keys_read);
        assert_slice_is(values[1], "123");
        assert_slice_equal(values[3], limit.keys_read > 3 ? SLICE("45") : SLICE_NONE);
    }
}

static void scans_keep_to_their_span_and_stop_when_told(void **state)
{
    start(state);
    for (const char *key = "abcde"; *key; key++) {
        batch_put(&batch, FAMILY_DATA, slice_of(key, 1), SLICE(""));
    }
    assert_ok(commit());
    struct store_scan scan = {.span = {SLICE("b"), SLICE("e")}};
    assert_slice_is(list(scan, SIZE_MAX), "b= c= d= ");
    assert_slice_is(list(scan, 2), "b= c= ");
    scan.descending = true;
    assert_slice_is(list(scan, SIZE_MAX), "d= c= b= ");
    assert_slice_is(list(scan, 1), "d= ");
    scan.span = (struct key_span){SLICE("c"), SLICE("c")};
    assert_slice_is(list(scan, SIZE_MAX), "");
    scan.span = (struct key_span){SLICE("e"), SLICE("b")};
    assert_slice_is(list(scan, SIZE_MAX), "");
}

struct countdown {
    uint64_t next;
    bool descending;
    size_t rows;
    size_t value_size;
};

static bool expect_next_number(void *context, struct slice key, struct slice value)
{
    struct countdown *count = context;
    assert_int_equal(binary_load(key.ptr, key.len), count->next);
    assert_int_equal(value.len, count->value_size);
    count->next = count->descending ? count->next - 1 : count->next + 1;
    count->rows++;
    return true;
}

static void check_long_scans(size_t rows, size_t value_size)
{
    struct slice value = slice_of(arena_zeroed(&arena, value_size), value_size);
    for (size_t i = 0; i < rows; i++) {
        char key[2];
        binary_store(key, i, sizeof key);
        batch_put(&batch, FAMILY_DATA, slice_of(key, sizeof key), value);
    }
    assert_ok(commit());
    const size_t hints[] = {0, 1, rows, SIZE_MAX};
    for (size_t i = 0; i < 2 * COUNT_OF(hints); i++) {
        bool descending = i % 2 == 1;
        struct countdown count = {descending ? rows - 1 : 0, descending, 0, value_size};
        struct store_scan scan = {.span = EVERYTHING,
                                  .descending = descending,
                                  .expected_rows = hints[i / 2],
                                  .visit = expect_next_number,
                                  .context = &count};
        assert_ok(store_scan(site->store, &scan, &test_err));
        assert_int_equal(count.rows, rows);
    }
}

static void scans_cross_pages_of_many_rows(void **state)
{
    start(state);
    check_long_scans(8192, 3);
}

static void scans_cross_pages_of_many_bytes(void **state)
{
    start(state);
    check_long_scans(9, MIB);
}

static void a_snapshot_stays_as_it_was_when_opened(void **state)
{
    start(state);
    put("changed", "old");
    put("deleted", "old");
    assert_ok(commit());
    struct store_snapshot *snapshot = NULL;
    assert_ok(store_snapshot_open(site->store, &lease.shard, 1, &snapshot, &test_err));
    put("added", "new");
    put("changed", "new");
    clear("d", "e");
    assert_ok(commit());

    assert_slice_is(get_from(snapshot, FAMILY_DATA, SLICE("changed")), "old");
    assert_slice_is(list((struct store_scan){.snapshot = snapshot, .span = EVERYTHING}, SIZE_MAX),
                    "changed=old deleted=old ");
    assert_slice_is(list_all(), "added=new changed=new ");
    store_snapshot_close(site->store, snapshot);
    assert_slice_is(get("changed"), "new");
}

/* The context is text such as "a=1 b c=", where a key without "=" is deleted. */
static bool next_in_run(void *context, struct slice *key, struct slice *value)
{
    struct slice *rest = context;
    struct slice change = slice_cut(rest, ' ');
    *value = change;
    *key = slice_cut(value, '=');
    if (key->len == change.len) {
        *value = SLICE_NONE;
    }
    return change.len > 0;
}

static enum rc load(const char *changes)
{
    struct slice rest = slice_from(changes);
    struct store_run run = {FAMILY_DATA, next_in_run, &rest};
    return store_load_run(site->store, &lease, &run, &test_err);
}

static void a_run_adds_replaces_and_deletes(void **state)
{
    start(state);
    put("b", "old");
    put("c", "old");
    put("d", "old");
    assert_ok(commit());
    struct store_snapshot *before = NULL;
    assert_ok(store_snapshot_open(site->store, &lease.shard, 1, &before, &test_err));
    assert_ok(load("a= b=new c"));
    assert_slice_is(get_from(before, FAMILY_DATA, SLICE("c")), "old");
    store_snapshot_close(site->store, before);

    assert_ok(load(""));
    assert_ok(load("d"));
    put("e", "later");
    assert_ok(commit());
    site_reopen(site);
    assert_slice_is(list_all(), "a= b=new e=later ");
}

static void a_bad_run_stores_nothing(void **state)
{
    start(state);
    assert_fails(load("a=1 c=1 b=1"), RC_INVALID, "must ascend");
    assert_fails(load("a=1 a=2"), RC_INVALID, "must ascend");
    assert_fails(load("=1"), RC_INVALID, "a key has 0 bytes");
    assert_slice_is(list_all(), "");
    assert_ok(load("a=1"));
    assert_slice_is(list_all(), "a=1 ");
}

static void a_key_beyond_the_limits_fails_its_whole_batch(void **state)
{
    start(state);
    /* Bytes that do not compress, since PostgreSQL limits an index entry after compressing it. */
    char key[STORE_MAX_KEY_SIZE + 1];
    random_fill(key, sizeof key);
    put("innocent", "value");
    batch_put(&batch, FAMILY_BODIES, slice_of(key, sizeof key), SLICE("value"));
    assert_fails(commit(), RC_INVALID, "a key has 2049 bytes");
    put("innocent", "value");
    put("", "value");
    assert_fails(commit(), RC_INVALID, "a key has 0 bytes");
    assert_slice_is(list_all(), "");

    struct slice longest = slice_of(key, STORE_MAX_KEY_SIZE);
    batch_put(&batch, FAMILY_DATA, longest, SLICE("value"));
    assert_ok(commit());
    assert_slice_is(get_from(NULL, FAMILY_DATA, longest), "value");
}

static void only_the_newest_lease_commits(void **state)
{
    start(state);
    struct store_lease other_shard;
    assert_ok(store_claim(site->store, UINT32_MAX - 1, 0, &other_shard, &test_err));
    put("a", "1");
    assert_ok(commit());

    struct store_lease newer;
    assert_ok(store_claim(site->store, lease.shard, 0, &newer, &test_err));
    put("b", "stale");
    assert_fails(commit(), RC_UNAVAILABLE, "shard 7 has another writer");
    assert_fails(load("c=stale"), RC_UNAVAILABLE, "shard 7 has another writer");

    lease = newer;
    put("d", "2");
    assert_ok(commit());
    lease = other_shard;
    put("e", "3");
    assert_ok(commit());
    assert_slice_is(list_all(), "a=1 d=2 e=3 ");
}

static void a_newer_format_is_refused_by_name(void **state)
{
    start(state);
    site_close(site);
    if (site->on_postgres) {
        site_execute(site, "UPDATE holdfast.format SET version = 99");
    } else {
        char *path = mem_printf("%s/FORMAT", site->location);
        assert_ok(file_replace(path, SLICE("99\n"), &test_err));
        free(path);
    }
    assert_fails(site_open(site, &site->store, &test_err), RC_UNSUPPORTED, "format version 99");
}

static void a_claim_from_an_earlier_term_fences_nobody(void **state)
{
    start(state);
    struct store_lease late;
    assert_ok(store_claim(site->store, lease.shard, 2, &lease, &test_err));
    assert_fails(store_claim(site->store, lease.shard, 1, &late, &test_err), RC_UNAVAILABLE,
                 "shard 7 has another owner");
    put("a", "1");
    assert_ok(commit());
}

enum {
    RIVALS = 6,
    RIVAL_ROUNDS = 150
};

/* In each round it clears what it put in the last. It gives up at the first key that is wrong. */
static void *put_and_clear(void *rounds_done)
{
    static atomic_uint next_shard;
    uint32_t shard = atomic_fetch_add(&next_shard, 1) % RIVALS + 1;
    struct store_lease own;
    struct batch changes = {0};
    struct arena found = {0};
    bool is_right = store_claim(site->store, shard, 0, &own, &test_err) == RC_OK;
    for (size_t round = 1; round <= RIVAL_ROUNDS && is_right; round++) {
        const char old[] = {(char)shard, (char)(round - 1)};
        const char new[] = {(char)shard, (char)round};
        struct slice keys[] = {slice_of(old, sizeof old), slice_of(new, sizeof new)};
        struct slice values[COUNT_OF(keys)];
        struct store_get request = {NULL, FAMILY_LOG, COUNT_OF(keys), keys, values, &found};
        batch_reset(&changes);
        batch_clear_span(&changes, FAMILY_LOG, (struct key_span){keys[0], keys[1]});
        batch_put(&changes, FAMILY_LOG, keys[1], SLICE("kept"));
        is_right = store_commit(site->store, &own, &changes, &test_err) == RC_OK &&
                   store_get(site->store, &request, &test_err) == RC_OK && !values[0].ptr &&
                   slice_is(values[1], "kept");
        *(size_t *)rounds_done += is_right ? 1 : 0;
    }
    batch_free(&changes);
    arena_free(&found);
    return NULL;
}

static void shards_that_put_and_clear_at_the_same_moment_lose_nothing(void **state)
{
    site = *state;
    pthread_t threads[RIVALS];
    size_t rounds_done[RIVALS] = {0};
    for (size_t i = 0; i < RIVALS; i++) {
        assert_int_equal(pthread_create(&threads[i], NULL, put_and_clear, &rounds_done[i]), 0);
    }
    for (size_t i = 0; i < RIVALS; i++) {
        pthread_join(threads[i], NULL);
    }
    for (size_t i = 0; i < RIVALS; i++) {
        assert_int_equal(rounds_done[i], RIVAL_ROUNDS);
    }
}

static void a_second_open_is_refused(void **state)
{
    start(state);
    struct store *second = NULL;
    assert_fails(site_open(site, &second, &test_err), RC_UNAVAILABLE, "in use by another process");
    put("a", "1");
    assert_ok(commit());
    site_reopen(site);
    assert_slice_is(get("a"), "1");
}

static void a_lost_database_is_not_started_afresh(void **state)
{
    start(state);
    site_close(site);
    char *path = mem_printf("%s/CURRENT", site->location);
    path_remove_tree(path);
    free(path);
    assert_fails(site_open(site, &site->store, &test_err), RC_UNAVAILABLE, "does not exist");
}

/* The failed commit may be in the write-ahead log, to appear at the next start. */
static void nothing_is_claimed_while_a_failed_write_is_in_doubt(void **state)
{
    start(state);
    put("a", "1");
    assert_ok(commit());

    struct rlimit usual;
    assert_int_equal(getrlimit(RLIMIT_FSIZE, &usual), 0);
    struct rlimit tight = {.rlim_cur = MIB, .rlim_max = usual.rlim_max};
    batch_put(&batch, FAMILY_DATA, SLICE("b"), slice_of(arena_zeroed(&arena, MIB), MIB));
    signal(SIGXFSZ, SIG_IGN);
    assert_int_equal(setrlimit(RLIMIT_FSIZE, &tight), 0);
    enum rc rc = commit();
    assert_int_equal(setrlimit(RLIMIT_FSIZE, &usual), 0);
    assert_fails(rc, RC_UNAVAILABLE, "File too large");
    assert_fails(store_claim(site->store, 7, 0, &lease, &test_err), RC_UNAVAILABLE,
                 "File too large");

    site_reopen(site);
    start(state);
    put("c", "3");
    assert_ok(commit());
    assert_slice_is(list_all(), "a=1 c=3 ");
}

static void a_batch_that_fails_midway_stores_nothing(void **state)
{
    start(state);
    site_execute(site, "ALTER TABLE holdfast.bodies ADD CHECK (value <> 'poison')");
    put("a", "1");
    batch_put(&batch, FAMILY_BODIES, SLICE("b"), SLICE("poison"));
    assert_fails(commit(), RC_UNAVAILABLE, "check constraint");
    assert_slice_is(list_all(), "");
}

/* A cancelled wait for the standby looks like this: stored, with a warning. */
static void a_commit_with_a_warning_counts_as_uncertain(void **state)
{
    start(state);
    site_execute(site, "CREATE FUNCTION warn() RETURNS trigger LANGUAGE plpgsql"
                       "  AS 'BEGIN RAISE WARNING ''not replicated''; RETURN NULL; END';"
                       "CREATE TRIGGER warn AFTER INSERT ON holdfast.log EXECUTE FUNCTION warn()");
    put("a", "1");
    batch_put(&batch, FAMILY_LOG, SLICE("b"), SLICE("2"));
    assert_fails(commit(), RC_UNAVAILABLE, "not replicated");
    put("c", "3");
    assert_fails(commit(), RC_UNAVAILABLE, "another writer");
    start(state);
    put("d", "4");
    assert_ok(commit());
    assert_slice_is(list_all(), "a=1 d=4 ");
}

static void lost_connections_are_replaced(void **state)
{
    start(state);
    put("a", "1");
    assert_ok(commit());
    site_execute(site, "SELECT pg_terminate_backend(pid, 60000) FROM pg_stat_activity"
                       "  WHERE datname = current_database() AND application_name = 'holdfast'");
    start(state);
    put("b", "2");
    assert_ok(commit());
    assert_slice_is(list_all(), "a=1 b=2 ");
}

static void commits_are_synchronous_whatever_the_default(void **state)
{
    start(state);
    char *sql = mem_printf("ALTER DATABASE %s SET synchronous_commit = off;"
                           "ALTER TABLE holdfast.data"
                           "  ADD CHECK (current_setting('synchronous_commit') = 'on')",
                           site->name);
    site_execute(site, sql);
    free(sql);
    site_reopen(site);
    start(state);
    put("a", "1");
    assert_ok(commit());
}

static void a_malformed_url_is_not_quoted(void **state UNUSED)
{
    struct store *store = NULL;
    const char *url = "postgresql://me:secret@[";
    assert_fails(store_open_postgres(&url, 1, &store, &test_err), RC_INVALID, "malformed");
    assert_null(strstr(test_err.text, "secret"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ON_BOTH_ENGINES(keys_sort_by_unsigned_bytes),
        ON_BOTH_ENGINES(an_empty_value_is_not_an_absent_one),
        ON_BOTH_ENGINES(a_cached_read_is_right_or_declines),
        ON_BOTH_ENGINES(the_last_change_in_a_batch_wins),
        ON_BOTH_ENGINES(families_are_apart),
        ON_BOTH_ENGINES(one_get_reads_many_and_repeated_keys),
        ON_BOTH_ENGINES(a_limited_get_ends_with_the_value_that_reaches_its_limit),
        ON_BOTH_ENGINES(scans_keep_to_their_span_and_stop_when_told),
        ON_BOTH_ENGINES(scans_cross_pages_of_many_rows),
        ON_BOTH_ENGINES(scans_cross_pages_of_many_bytes),
        ON_BOTH_ENGINES(a_snapshot_stays_as_it_was_when_opened),
        ON_BOTH_ENGINES(a_run_adds_replaces_and_deletes),
        ON_BOTH_ENGINES(a_bad_run_stores_nothing),
        ON_BOTH_ENGINES(a_key_beyond_the_limits_fails_its_whole_batch),
        ON_BOTH_ENGINES(only_the_newest_lease_commits),
        ON_BOTH_ENGINES(shards_that_put_and_clear_at_the_same_moment_lose_nothing),
        ON_BOTH_ENGINES(a_newer_format_is_refused_by_name),
        ON_ROCKSDB(a_second_open_is_refused),
        ON_POSTGRES(a_claim_from_an_earlier_term_fences_nobody),
        ON_ROCKSDB(a_lost_database_is_not_started_afresh),
        ON_ROCKSDB(nothing_is_claimed_while_a_failed_write_is_in_doubt),
        ON_POSTGRES(a_batch_that_fails_midway_stores_nothing),
        ON_POSTGRES(a_commit_with_a_warning_counts_as_uncertain),
        ON_POSTGRES(lost_connections_are_replaced),
        ON_POSTGRES(commits_are_synchronous_whatever_the_default),
        cmocka_unit_test(a_malformed_url_is_not_quoted),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
