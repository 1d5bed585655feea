#include "support/stores.h"

#include "base/binary.h"
#include "base/clock.h"

#include <inttypes.h>

enum {
    MAX_OPENED = 8,
    POLL_MS = 10
};

struct site *sites[SITE_COUNT];

static struct store *opened[MAX_OPENED];
static size_t opened_count;

int stores_setup(void **state UNUSED)
{
    for (size_t i = 0; i < SITE_COUNT; i++) {
        sites[i] = site_new_database();
    }
    return 0;
}

int stores_teardown(void **state UNUSED)
{
    while (opened_count > 0) {
        store_close(opened[--opened_count]);
    }
    for (size_t i = 0; i < SITE_COUNT; i++) {
        void *site = sites[i];
        site_teardown(&site);
    }
    return 0;
}

enum rc stores_try_open(const char *letters, struct store **out)
{
    const char *urls[SITE_COUNT];
    size_t count = strlen(letters);
    assert_true(count <= SITE_COUNT && opened_count < MAX_OPENED);
    for (size_t i = 0; i < count; i++) {
        urls[i] = sites[letters[i] - 'A']->location;
    }
    TRY(store_open_postgres(urls, count, out, &test_err));
    opened[opened_count++] = *out;
    return RC_OK;
}

struct store *stores_open(const char *letters)
{
    struct store *store = NULL;
    assert_ok(stores_try_open(letters, &store));
    return store;
}

struct slice shard_key(struct arena *arena, uint32_t shard, const char *name)
{
    struct buffer key = {0};
    put_fixed(&key, shard, sizeof shard);
    buffer_text(&key, name);
    struct slice copy = arena_copy(arena, buffer_slice(&key));
    buffer_free(&key);
    return copy;
}

struct store_lease shard_claim(struct store *store, uint32_t shard)
{
    struct store_lease lease;
    assert_ok(store_claim(store, shard, 1, &lease, &test_err));
    return lease;
}

enum rc shard_put(struct store *store, struct store_lease *lease, const char *name, uint64_t value)
{
    char digits[DECIMAL_MAX_SIZE];
    struct batch batch = {0};
    batch_put(&batch, FAMILY_DATA, shard_key(&batch.arena, lease->shard, name),
              decimal_of(value, digits));
    enum rc rc = store_commit(store, lease, &batch, &test_err);
    batch_free(&batch);
    return rc;
}

enum rc shard_get(struct store *store, struct store_snapshot *snapshot, uint32_t shard,
                  const char *name, uint64_t *value)
{
    struct arena arena = {0};
    struct slice key = shard_key(&arena, shard, name);
    struct slice digits;
    struct store_get get = {snapshot, FAMILY_DATA, 1, &key, &digits, &arena};
    enum rc rc = store_get(store, &get, &test_err);
    if (!slice_to_u64(digits, value)) {
        *value = 0;
    }
    arena_free(&arena);
    return rc;
}

uint32_t shard_place(struct store *store, uint32_t shard)
{
    struct layout layout;
    struct shard_place *place = NULL;
    assert_ok(layout_read(store, &layout, &test_err));
    assert_ok(layout_find_shard(&layout, shard, &place, &test_err));
    uint32_t number = place->store;
    arena_free(&layout.arena);
    return number;
}

uint64_t shard_count_rows(const struct site *site, uint32_t shard)
{
    char *sql =
        mem_printf("SELECT count(*) FROM (TABLE holdfast.data UNION ALL TABLE holdfast.log"
                   "    UNION ALL TABLE holdfast.index UNION ALL TABLE holdfast.bodies) AS t"
                   "  WHERE substring(key FOR 4) = int4send(%" PRIu32 ")",
                   shard);
    uint64_t count = site_ask_number(site, sql);
    free(sql);
    return count;
}

void site_await(const struct site *site, const char *condition)
{
    char *sql = mem_printf("SELECT (%s)::int", condition);
    uint64_t deadline_ms = clock_steady_ms() + MINUTE_MS;
    while (!site_ask_number(site, sql)) {
        if (clock_steady_ms() > deadline_ms) {
            fail_msg("gave up waiting until %s", condition);
        }
        clock_sleep_ms(POLL_MS);
    }
    free(sql);
}
