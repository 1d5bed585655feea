#include "documents/read.h"

#include "documents/cache.h"

enum rc range_check_readable(const struct range *range, struct err *err)
{
    if (atomic_load(&range->set->dropped)) {
        return err_set(err, RC_NOT_FOUND, "the container has been deleted");
    }
    return shard_check_readable(range->home->shard, err);
}

static enum rc interpret(const struct shard_host *host, const struct range *range,
                         struct slice record, struct version *out, struct err *err)
{
    TRY(range_check_readable(range, err));
    if (record.ptr) {
        TRY(item_decode(record, out, err));
    }
    if (!record.ptr || horizon_has_passed(range_set_horizon(range->set, host->wall_ms()), out)) {
        return err_set(err, RC_NOT_FOUND, "no item has this id and partition key");
    }
    return RC_OK;
}

enum rc item_read(struct documents *documents, struct item_address address, struct arena *arena,
                  struct version *out, struct err *err)
{
    uint64_t committed = atomic_load(&address.range->committed_position);
    struct slice record;
    struct store_get get = {
        .family = FAMILY_DATA, .count = 1, .keys = &address.key, .values = &record, .arena = arena};
    TRY(store_get(documents_host(documents)->store, &get, err));
    item_cache_add(address.range->home->cache, address, record, committed);
    return interpret(documents_host(documents), address.range, record, out, err);
}

bool item_read_cached(struct documents *documents, struct item_address address, struct arena *arena,
                      struct version *out, struct err *err)
{
    struct item_cache *cache = address.range->home->cache;
    struct slice record = item_cache_find(cache, address.key, UINT64_MAX, arena);
    if (!record.ptr) {
        uint64_t committed = atomic_load(&address.range->committed_position);
        struct store *store = documents_host(documents)->store;
        if (!store_get_cached(store, FAMILY_DATA, address.key, arena, &record)) {
            return false;
        }
        item_cache_add(cache, address, record, committed);
    }
    err->code = interpret(documents_host(documents), address.range, record, out, err);
    return true;
}
