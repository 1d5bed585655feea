#include "documents/read.h"

#include "documents/account.h"
#include "documents/cache.h"

enum rc range_check_exists(const struct range *range, struct err *err)
{
    if (atomic_load(&range->set->dropped)) {
        return err_set(err, RC_NOT_FOUND, "the container has been deleted");
    }
    return RC_OK;
}

/* Among several regions, a session's marks must cover what it is shown. They do once the write that
 * left the item like this has been published. `version` is NULL if there is no item. */
static enum rc check_is_published(struct item_address address, const struct version *version,
                                  struct err *err)
{
    struct range *range = address.range;
    if (documents_view(range->home->documents).peers == 0) {
        return RC_OK;
    }
    bool is_published = version ? version->position <= atomic_load(&range->committed_position)
                                : !item_may_be_changing(address);
    if (!is_published || !atomic_load(&range->is_whole)) {
        return err_set(err, RC_UNAVAILABLE, "the item may have a change that is not yet published");
    }
    return RC_OK;
}

static enum rc interpret(const struct shard_host *host, struct item_address address, uint64_t stamp,
                         struct slice record, struct version *out, struct err *err)
{
    const struct range *range = address.range;
    TRY(range_check_exists(range, err));
    TRY(shard_check_stamp(range->home->shard, stamp, err));
    if (record.ptr) {
        TRY(item_decode(record, out, err));
    }
    TRY(check_is_published(address, record.ptr ? out : NULL, err));
    if (!record.ptr || horizon_has_passed(range_horizon(range, host->wall_ms()), out)) {
        return err_set(err, RC_NOT_FOUND, "no item has this id and partition key");
    }
    return RC_OK;
}

enum rc item_read(struct documents *documents, struct item_address address, struct arena *arena,
                  struct version *out, struct err *err)
{
    const struct shard_host *host = documents_host(documents);
    struct cache_moment moment = item_cache_moment(address.range);
    struct slice record;
    struct store_get get = {
        .family = FAMILY_DATA, .count = 1, .keys = &address.key, .values = &record, .arena = arena};
    TRY(store_get(host->store, &get, err));
    if (host->router && item_may_be_changing(address)) {
        return err_set(err, RC_UNAVAILABLE, "the item may have a change that is not yet durable");
    }
    item_cache_add(address.range->home->cache, address, record, moment);
    return interpret(host, address, moment.stamp, record, out, err);
}

bool item_read_cached(struct documents *documents, struct item_address address, struct arena *arena,
                      struct version *out, struct err *err)
{
    const struct shard_host *host = documents_host(documents);
    struct item_cache *cache = address.range->home->cache;
    struct cache_moment moment = item_cache_moment(address.range);
    struct slice record =
        item_cache_find(cache, address.key, (struct cache_moment){moment.stamp, UINT64_MAX}, arena);
    if (!record.ptr && moment.stamp != 0) {
        if (!store_get_cached(host->store, FAMILY_DATA, address.key, arena, &record)) {
            return false;
        }
        item_cache_add(cache, address, record, moment);
    }
    err->code = interpret(host, address, moment.stamp, record, out, err);
    return true;
}
