#include "shard/probe.h"

#include "shard/state.h"

#include <inttypes.h>

struct short_key shard_probe_key(uint32_t shard)
{
    return key_of_kind((struct range_id){.shard = shard}, KEY_PROBE);
}

static enum rc write_time(struct shard_op *op, struct turn *turn)
{
    (void)op;
    struct short_key key = shard_probe_key(turn->lease.shard);
    struct short_key time = {0};
    key_add(&time, turn->now_ms, sizeof turn->now_ms);
    batch_put(&turn->batch, FAMILY_DATA, key_slice(&key), key_slice(&time));
    return RC_OK;
}

void shard_submit_probe(struct shard *shard, struct shard_op *probe)
{
    probe->apply = write_time;
    probe->form = &shard_probe_form;
    shard_submit(shard, probe);
}

enum rc shard_read_probe(struct shard *shard, struct err *err)
{
    struct arena arena = {0};
    struct short_key room = shard_probe_key(shard->number);
    struct slice key = key_slice(&room);
    struct slice value = SLICE_NONE;
    struct store_get get = {NULL, FAMILY_DATA, 1, &key, &value, &arena};
    enum rc rc = store_get(shard->host->store, &get, err);
    arena_free(&arena);
    if (rc == RC_OK && value.len == 0) {
        return err_set(err, RC_UNAVAILABLE, "shard %" PRIu32 " lacks what a probe has committed",
                       shard->number);
    }
    return rc;
}

DEFINE_SUBMIT(shard_submit_probe)

const struct op_form shard_probe_form = {sizeof(struct shard_op), submit_shard_submit_probe,
                                         carry_nothing};
