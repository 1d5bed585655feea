#include "server/shared_keys.h"

#include "shard/courier.h"
#include "shard/keys.h"

#include <inttypes.h>

struct shared_record {
    struct cluster_constants constants;
    struct authority authority;
    struct slice keys[KEY_USES];
};

static struct short_key record_key(void)
{
    return key_of_kind((struct range_id){.shard = SHARD_KEYS}, KEY_SHARED_KEYS);
}

static void carry_record(struct courier *courier, struct shared_record *record)
{
    CARRY(courier, record->constants.spread);
    carry_slice(courier, &record->constants.secret);
    carry_slice(courier, &record->authority.certificate);
    carry_slice(courier, &record->authority.private_key);
    for (enum key_use use = 0; use < KEY_USES; use++) {
        carry_slice(courier, &record->keys[use]);
    }
}

static enum rc decode(struct slice stored, struct shared_record *out, struct err *err)
{
    struct courier courier = {.in.rest = stored};
    carry_record(&courier, out);
    if (courier.in.failed || out->constants.spread == 0 || out->constants.spread > MAX_SPREAD) {
        return err_set(err, RC_CORRUPT, "the stored record of the cluster's keys is damaged");
    }
    return RC_OK;
}

static void put_record(struct batch *batch, struct shared_record *record)
{
    struct buffer stored = {0};
    struct short_key key = record_key();
    carry_record(&(struct courier){.out = &stored}, record);
    batch_put(batch, FAMILY_DATA, key_slice(&key), buffer_slice(&stored));
    buffer_free(&stored);
}

static enum rc found_cluster(struct store *store, struct home *home, uint32_t spread,
                             struct cluster_constants *out, struct err *err)
{
    *out = (struct cluster_constants){spread > 0 ? spread : DEFAULT_SPREAD,
                                      key_generate(KEY_OPERATOR, &home->arena)};
    struct shared_record record = {*out, home->authority};
    memcpy(record.keys, home->keys, sizeof record.keys);
    struct store_lease lease;
    struct batch batch = {0};
    TRY(store_claim(store, SHARD_KEYS, 0, &lease, err));
    put_record(&batch, &record);
    enum rc rc = store_commit(store, &lease, &batch, err);
    batch_free(&batch);
    return rc;
}

enum rc shared_keys_adopt(struct store *store, struct home *home, uint32_t spread,
                          struct cluster_constants *out, struct err *err)
{
    struct short_key room = record_key();
    struct slice key = key_slice(&room);
    struct slice stored;
    TRY(store_get(store, &(struct store_get){NULL, FAMILY_DATA, 1, &key, &stored, &home->arena},
                  err));
    if (!stored.ptr) {
        return found_cluster(store, home, spread, out, err);
    }
    struct shared_record record;
    TRY(decode(stored, &record, err));
    *out = record.constants;
    if (spread > 0 && spread != out->spread) {
        return err_set(err, RC_INVALID,
                       "the cluster was made with --shards %" PRIu32 ", which cannot change",
                       out->spread);
    }
    TRY(home_adopt_authority(home, record.authority, err));
    return home_adopt_keys(home, record.keys, err);
}

static enum rc read_record(struct turn *turn, struct shared_record *out, struct err *err)
{
    struct short_key key = record_key();
    struct slice stored;
    TRY(turn_get(turn, FAMILY_DATA, key_slice(&key), &stored, err));
    return decode(stored, out, err);
}

static enum rc follow(struct turn *turn, struct err *err)
{
    struct shared_record record;
    TRY(read_record(turn, &record, err));
    return server_keys_replace(turn->tenant, record.keys, err);
}

/* The turn's batch still has what it wrote. */
static void committed(struct turn *turn)
{
    struct err err;
    if (follow(turn, &err) != RC_OK) {
        turn_fail(turn, &err);
    }
}

struct rotation {
    struct shard_op op;
    enum key_use use;
};

static enum rc rotate(struct shard_op *op, struct turn *turn)
{
    enum key_use use = CONTAINER_OF(op, struct rotation, op)->use;
    struct shared_record record;
    TRY(read_record(turn, &record, &op->err));
    record.keys[use] = key_generate(use, &turn->arena);
    put_record(&turn->batch, &record);
    turn->has_news = true;
    return RC_OK;
}

static void carry_rotation(struct courier *courier, void *op)
{
    CARRY(courier, ((struct rotation *)op)->use);
}

static void submit_rotation(void *keys, void *op)
{
    struct rotation *rotation = op;
    rotation->op.apply = rotate;
    shard_submit(((struct server_keys *)keys)->shard, &rotation->op);
}

static const struct op_form rotation_form = {sizeof(struct rotation), submit_rotation,
                                             carry_rotation};

enum rc shared_keys_rotate(struct server_keys *keys, enum key_use use, struct err *err)
{
    struct rotation rotation = {{.apply = rotate, .form = &rotation_form}, use};
    if (shard_call(keys->shard, &rotation.op) != RC_OK) {
        *err = rotation.op.err;
    }
    return rotation.op.err.code;
}

enum rc shared_keys_open(const struct shard_host *host, struct server_keys *keys, struct err *err)
{
    static const struct tenant_type type = {
        .committed = committed, .follow = follow, .forms = &rotation_form, .form_count = 1};
    TRY(shard_open(host, SHARD_KEYS, &type, keys, &keys->shard, err));
    keys->cosmos.source = keys->shard;
    return RC_OK;
}
