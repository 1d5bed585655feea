#include "backup/restoration.h"

#include "shard/courier.h"

#include <inttypes.h>

static struct short_key key_in(uint32_t shard, enum key_kind kind)
{
    return key_of_kind((struct range_id){.shard = shard}, kind);
}

static void carry_restoration(struct courier *courier, struct restoration *restoration)
{
    CARRY(courier, restoration->is_complete);
    CARRY(courier, restoration->spread);
    carry_slice(courier, &restoration->shards);
}

void restoration_store(struct batch *batch, struct restoration restoration)
{
    struct buffer record = {0};
    struct short_key key = key_in(SHARD_CATALOG, KEY_RESTORATION);
    carry_restoration(&(struct courier){.out = &record}, &restoration);
    batch_put(batch, FAMILY_DATA, key_slice(&key), buffer_slice(&record));
    buffer_free(&record);
}

static enum rc fetch(struct store *store, struct short_key room, struct arena *arena,
                     struct slice *out, struct err *err)
{
    struct slice key = key_slice(&room);
    return store_get(store, &(struct store_get){NULL, FAMILY_DATA, 1, &key, out, arena}, err);
}

/* A store that was never restored counts as complete, with no spread. */
static enum rc load(struct store *store, struct arena *arena, struct restoration *out,
                    struct err *err)
{
    struct courier courier = {0};
    *out = (struct restoration){.is_complete = true};
    TRY(fetch(store, key_in(SHARD_CATALOG, KEY_RESTORATION), arena, &courier.in.rest, err));
    if (courier.in.rest.ptr) {
        carry_restoration(&courier, out);
    }
    return courier.in.failed ? err_set(err, RC_CORRUPT, "the stored record of a restore is damaged")
                             : RC_OK;
}

enum rc restoration_check(struct store *store, uint32_t *spread, struct err *err)
{
    struct arena arena = {0};
    struct restoration found;
    enum rc rc = load(store, &arena, &found, err);
    arena_free(&arena);
    TRY(rc);
    if (!found.is_complete) {
        return err_set(err, RC_INVALID, "a restore into this store has not finished; run it again");
    }
    if (found.spread > 0 && *spread > 0 && *spread != found.spread) {
        return err_set(err, RC_INVALID,
                       "the store was restored from a region with --shards %" PRIu32
                       ", which cannot change",
                       found.spread);
    }
    *spread = found.spread > 0 ? found.spread : *spread;
    return RC_OK;
}

static enum rc empty_shard(struct store *store, uint32_t shard, struct err *err)
{
    struct batch batch = {0};
    struct short_key prefix = {0};
    struct store_lease lease;
    key_add(&prefix, shard, sizeof shard);
    TRY(store_claim(store, shard, 0, &lease, err));
    for (enum family family = 0; family < FAMILY_COUNT; family++) {
        batch_clear_span(&batch, family, key_span_of(&batch.arena, key_slice(&prefix)));
    }
    enum rc rc = store_commit(store, &lease, &batch, err);
    batch_free(&batch);
    return rc;
}

static enum rc make_room(struct store *store, struct arena *arena, struct err *err)
{
    struct restoration found;
    TRY(load(store, arena, &found, err));
    if (!found.is_complete) {
        /* The catalog's, which has this record, is listed first and emptied last. */
        for (size_t end = found.shards.len; end >= sizeof(uint32_t); end -= sizeof(uint32_t)) {
            uint32_t shard = 0;
            memcpy(&shard, found.shards.ptr + end - sizeof shard, sizeof shard);
            TRY(empty_shard(store, shard, err));
        }
        return RC_OK;
    }
    struct slice account;
    struct slice keys;
    TRY(fetch(store, key_in(SHARD_CATALOG, KEY_ACCOUNT), arena, &account, err));
    TRY(fetch(store, key_in(SHARD_KEYS, KEY_SHARED_KEYS), arena, &keys, err));
    if (account.ptr || keys.ptr) {
        return err_set(err, RC_EXISTS,
                       "the store holds a region already; a restore needs an empty database");
    }
    return RC_OK;
}

enum rc restoration_make_room(struct store *store, struct err *err)
{
    struct arena arena = {0};
    enum rc rc = make_room(store, &arena, err);
    arena_free(&arena);
    return rc;
}
