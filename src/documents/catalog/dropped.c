#include "documents/catalog/dropped.h"

#include "documents/catalog/catalog.h"

static struct short_key note_key(struct range_id id)
{
    struct short_key key = key_of_kind(CATALOG_RANGE, KEY_DROPPED_RANGE);
    key_add(&key, id.shard, sizeof id.shard);
    key_add(&key, id.range, sizeof id.range);
    return key;
}

void dropped_range_store(struct batch *batch, struct dropped_range dropped)
{
    struct short_key key = note_key(dropped.id);
    struct short_key value = {0};
    key_add(&value, dropped.log_kept_until_ms, sizeof dropped.log_kept_until_ms);
    key_add(&value, dropped.has_only_log, 1);
    batch_put(batch, FAMILY_DATA, key_slice(&key), key_slice(&value));
}

void dropped_range_forget(struct batch *batch, struct range_id id)
{
    struct short_key key = note_key(id);
    batch_delete(batch, FAMILY_DATA, key_slice(&key));
}

bool dropped_range_decode(struct slice key, struct slice value, struct dropped_range *out)
{
    struct reader name = {.rest = slice_after(key, KEY_PREFIX_SIZE)};
    struct reader note = {.rest = value};
    out->id.shard = (uint32_t)take_fixed(&name, sizeof out->id.shard);
    out->id.range = (uint32_t)take_fixed(&name, sizeof out->id.range);
    out->log_kept_until_ms = take_fixed(&note, sizeof out->log_kept_until_ms);
    out->has_only_log = take_fixed(&note, 1) != 0;
    return !name.failed && !note.failed;
}
