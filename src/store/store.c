#include "store/engine.h"

#include <inttypes.h>

enum rc store_check_format(struct slice found, struct err *err)
{
    uint64_t format = 0;
    if (!slice_to_u64(slice_trim(found, " \r\n"), &format) || format == 0) {
        return err_set(err, RC_CORRUPT, "the store's format version is unreadable");
    }
    if (format > STORE_FORMAT) {
        return err_set(err, RC_UNSUPPORTED,
                       "the store has format version %" PRIu64 " and this Holdfast reads up to "
                       "version %d; run a newer Holdfast",
                       format, STORE_FORMAT);
    }
    return RC_OK;
}

void store_close(struct store *store)
{
    if (store) {
        store->engine->close(store);
    }
}

enum rc store_claim(struct store *store, uint32_t shard, struct store_lease *lease, struct err *err)
{
    *lease = (struct store_lease){.shard = shard};
    return store->engine->claim(store, lease, err);
}

/* Checked here so that both engines refuse the same batches. */
static enum rc check_keys(const struct batch *batch, struct err *err)
{
    for (enum family family = 0; family < FAMILY_COUNT; family++) {
        for (const struct batch_change *c = batch_first(batch, family); c; c = batch_next(c)) {
            if (c->key.len == 0 || c->key.len > STORE_MAX_KEY_SIZE) {
                return err_set(err, RC_INVALID, "a key has %zu bytes, and must have 1 to %d",
                               c->key.len, STORE_MAX_KEY_SIZE);
            }
        }
    }
    return RC_OK;
}

enum rc store_commit(struct store *store, struct store_lease *lease, const struct batch *batch,
                     struct err *err)
{
    TRY(check_keys(batch, err));
    TRY(store->engine->commit(store, lease, batch, err));
    lease->commits++;
    return RC_OK;
}

static enum rc check_run(enum family family, const struct batch *run, struct err *err)
{
    for (enum family other = 0; other < FAMILY_COUNT; other++) {
        if (run->cleared[other].count > 0 || (other != family && batch_first(run, other))) {
            return err_set(err, RC_INVALID, "a run holds changes to one family and nothing else");
        }
    }
    struct slice previous = SLICE_NONE;
    for (const struct batch_change *c = batch_first(run, family); c; c = batch_next(c)) {
        if (slice_compare(previous, c->key) >= 0) {
            return err_set(err, RC_INVALID, "a run's keys must ascend");
        }
        previous = c->key;
    }
    return check_keys(run, err);
}

enum rc store_load_run(struct store *store, struct store_lease *lease, enum family family,
                       const struct batch *run, struct err *err)
{
    TRY(check_run(family, run, err));
    if (!store->engine->load_run || run->bytes == 0) {
        return store_commit(store, lease, run, err);
    }
    TRY(store->engine->load_run(store, lease, family, run, err));
    lease->commits++;
    return RC_OK;
}

enum rc store_snapshot_open(struct store *store, struct store_snapshot **out, struct err *err)
{
    return store->engine->snapshot_open(store, out, err);
}

void store_snapshot_close(struct store *store, struct store_snapshot *snapshot)
{
    store->engine->snapshot_close(store, snapshot);
}

enum rc store_get(struct store *store, const struct store_get *get, struct err *err)
{
    for (size_t i = 0; i < get->count; i++) {
        get->values[i] = SLICE_NONE;
    }
    return get->count == 0 ? RC_OK : store->engine->get(store, get, err);
}

bool store_get_cached(struct store *store, enum family family, struct slice key,
                      struct arena *arena, struct slice *value)
{
    return store->engine->get_cached && store->engine->get_cached(store, family, key, arena, value);
}

enum rc store_scan(struct store *store, const struct store_scan *scan, struct err *err)
{
    if (slice_compare(scan->span.first, scan->span.end) >= 0) {
        return RC_OK;
    }
    return store->engine->scan(store, scan, err);
}
