#include "store/engine.h"

#include "base/binary.h"

#include <inttypes.h>
#include <unistd.h>

uint32_t store_shard_of(struct slice key)
{
    char number[sizeof(uint32_t)] = {0};
    for (size_t i = 0; i < min_u64(key.len, sizeof number); i++) {
        number[i] = key.ptr[i];
    }
    return (uint32_t)binary_load(number, sizeof number);
}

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

void store_each_warning(struct store *store, void (*visit)(void *context, const char *warning),
                        void *context)
{
    if (store->engine->each_warning) {
        store->engine->each_warning(store, visit, context);
    }
}

enum rc store_claim(struct store *store, uint32_t shard, uint64_t term, struct store_lease *lease,
                    struct err *err)
{
    *lease = (struct store_lease){.shard = shard, .term = term};
    return store->engine->claim(store, lease, err);
}

/* Checked here so that both engines refuse the same keys. */
static enum rc check_key(struct slice key, struct err *err)
{
    if (key.len == 0 || key.len > STORE_MAX_KEY_SIZE) {
        return err_set(err, RC_INVALID, "a key has %zu bytes, and must have 1 to %d", key.len,
                       STORE_MAX_KEY_SIZE);
    }
    return RC_OK;
}

static enum rc check_keys(const struct batch *batch, struct err *err)
{
    for (enum family family = 0; family < FAMILY_COUNT; family++) {
        for (const struct batch_change *c = batch_first(batch, family); c; c = batch_next(c)) {
            TRY(check_key(c->key, err));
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

bool checked_run_next(struct checked_run *checked)
{
    struct slice previous = checked->key;
    if (!checked->run->next(checked->run->context, &checked->key, &checked->value)) {
        return false;
    }
    checked->rc = check_key(checked->key, checked->err);
    if (checked->rc == RC_OK && slice_compare(previous, checked->key) >= 0) {
        checked->rc = err_set(checked->err, RC_INVALID, "a run's keys must ascend");
    }
    return checked->rc == RC_OK;
}

enum rc draft_as_batch(struct checked_run *checked, struct store_draft *draft)
{
    while (checked_run_next(checked)) {
        if (checked->value.ptr) {
            batch_put(&draft->batch, draft->family, checked->key, checked->value);
        } else {
            batch_delete(&draft->batch, draft->family, checked->key);
        }
    }
    return checked->rc;
}

enum rc store_draft_run(struct store *store, const struct store_run *run, struct store_draft **out,
                        struct err *err)
{
    struct checked_run checked = {.run = run, .err = err};
    struct store_draft *draft = NEW(struct store_draft);
    draft->family = run->family;
    enum rc rc = store->engine->write_draft
                     ? store->engine->write_draft(store, &checked, draft, err)
                     : draft_as_batch(&checked, draft);
    if (rc != RC_OK) {
        store_draft_free(draft);
        return rc;
    }
    *out = draft;
    return RC_OK;
}

enum rc store_load_draft(struct store *store, struct store_lease *lease,
                         const struct store_draft *draft, struct err *err)
{
    const struct store_engine *engine = store->engine;
    TRY(engine->load_draft ? engine->load_draft(store, lease, draft, err)
                           : engine->commit(store, lease, &draft->batch, err));
    lease->commits++;
    return RC_OK;
}

void store_draft_free(struct store_draft *draft)
{
    if (!draft) {
        return;
    }
    if (draft->path) {
        unlink(draft->path);
    }
    free(draft->path);
    batch_free(&draft->batch);
    free(draft);
}

enum rc store_load_run(struct store *store, struct store_lease *lease, const struct store_run *run,
                       struct err *err)
{
    struct store_draft *draft = NULL;
    TRY(store_draft_run(store, run, &draft, err));
    enum rc rc = store_load_draft(store, lease, draft, err);
    store_draft_free(draft);
    return rc;
}

enum rc store_snapshot_open(struct store *store, const uint32_t *shards, size_t count,
                            struct store_snapshot **out, struct err *err)
{
    return store->engine->snapshot_open(store, shards, count, out, err);
}

enum rc store_snapshot_settle(struct store *store, struct store_snapshot *snapshot, struct err *err)
{
    const struct store_engine *engine = store->engine;
    return engine->snapshot_settle ? engine->snapshot_settle(store, snapshot, err) : RC_OK;
}

bool store_wants_preview(const struct store *store, size_t count)
{
    return count > 1 && store->engine->snapshot_preview;
}

enum rc store_snapshot_preview(struct store *store, struct store_snapshot *snapshot,
                               struct store_preview wanted, struct err *err)
{
    if (!store_wants_preview(store, wanted.count)) {
        return RC_OK;
    }
    return store->engine->snapshot_preview(store, snapshot, wanted, err);
}

enum rc store_snapshot_discards(struct store *store, struct store_snapshot *snapshot,
                                uint32_t shard, struct batch *out, struct err *err)
{
    if (!store->engine->snapshot_discards) {
        return RC_OK;
    }
    return store->engine->snapshot_discards(store, snapshot, shard, out, err);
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
    if (get->limit) {
        get->limit->keys_read = get->count; /* Unless the engine says otherwise. */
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
