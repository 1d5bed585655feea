#include "base/machine.h"
#include "documents/cache.h"
#include "documents/state.h"
#include "documents/writer.h"

enum {
    WHOLE_PERCENT = 100,
    /* Of the memory. An item costs several times as much from the store as from the cache. */
    CACHE_SHARE_DIVISOR = 8
};

static enum rc open_shards(struct documents *documents, struct err *err)
{
    for (uint32_t i = 0; i < ITEM_SHARD_COUNT; i++) {
        struct range_shard *home = &documents->item_shards[i];
        home->cache = documents->cache;
        TRY(shard_open(documents->host, SHARD_FIRST_FOR_ITEMS + i, &range_shard_tenant, home,
                       &home->shard, err));
    }
    return shard_open(documents->host, SHARD_CATALOG, &catalog_tenant, documents,
                      &documents->catalog_shard, err);
}

enum rc documents_open(const struct shard_host *host, struct documents_config config,
                       struct documents **out, struct err *err)
{
    struct documents *documents = NEW(struct documents);
    documents->host = host;
    documents->config = config;
    documents->cache = item_cache_new(machine_memory() / CACHE_SHARE_DIVISOR);
    pthread_rwlock_init(&documents->published_lock, NULL);
    if (open_shards(documents, err) != RC_OK) {
        documents_close(documents);
        return err->code;
    }
    *out = documents;
    return RC_OK;
}

void documents_close(struct documents *documents)
{
    if (!documents) {
        return;
    }
    shard_close(documents->catalog_shard);
    for (size_t i = 0; i < ITEM_SHARD_COUNT; i++) {
        shard_close(documents->item_shards[i].shard);
        range_shard_forget_all(&documents->item_shards[i]);
    }
    directory_clear(&documents->published);
    item_cache_free(documents->cache);
    pthread_rwlock_destroy(&documents->published_lock);
    free(documents);
}

const struct shard_host *documents_host(const struct documents *documents)
{
    return documents->host;
}

uint32_t documents_origin(const struct documents *documents)
{
    return documents->origin;
}

struct range_shard *documents_item_shard(struct documents *documents, uint32_t number)
{
    uint32_t index = number - SHARD_FIRST_FOR_ITEMS;
    return index < ITEM_SHARD_COUNT ? &documents->item_shards[index] : NULL;
}

enum rc documents_check_catalog(const struct documents *documents, struct err *err)
{
    if (atomic_load(&documents->published_is_in_doubt)) {
        return err_set(err, RC_UNAVAILABLE, "the catalog is reloading after a store failure");
    }
    return RC_OK;
}

static struct resource *share_and_unlock(struct documents *documents, struct resource *found)
{
    if (found) {
        resource_share(found);
    }
    pthread_rwlock_unlock(&documents->published_lock);
    return found;
}

struct resource *documents_find(struct documents *documents, uint32_t number)
{
    pthread_rwlock_rdlock(&documents->published_lock);
    return share_and_unlock(documents, directory_find(&documents->published, number));
}

struct resource *documents_find_named(struct documents *documents, uint32_t parent,
                                      enum resource_kind kind, struct slice name)
{
    pthread_rwlock_rdlock(&documents->published_lock);
    return share_and_unlock(documents,
                            directory_find_named(&documents->published, parent, kind, name));
}

struct resource_list documents_list(struct documents *documents, uint32_t parent)
{
    pthread_rwlock_rdlock(&documents->published_lock);
    struct resource_list list = directory_list(&documents->published, parent);
    pthread_rwlock_unlock(&documents->published_lock);
    return list;
}

struct opening {
    struct shard_op op;
    struct range *range;
    const struct resource *container;
    struct resource *reference; /* The same, where nobody waits and holds it for us. */
};

static enum rc open_range(struct shard_op *op, struct turn *turn)
{
    struct opening *opening = CONTAINER_OF(op, struct opening, op);
    return range_open(opening->range, opening->container, turn, &op->err);
}

enum rc documents_open_range(struct range *range, const struct resource *container, struct err *err)
{
    struct opening opening = {.op.apply = open_range, .range = range, .container = container};
    if (shard_call(range->home->shard, &opening.op) != RC_OK) {
        *err = opening.op.err;
    }
    return opening.op.err.code;
}

/* If it failed, the range's next op brings the settings along. */
static void end_announcement(struct shard_op *op)
{
    struct opening *opening = CONTAINER_OF(op, struct opening, op);
    resource_release(opening->reference);
    free(opening);
}

void documents_announce(struct documents *documents, struct resource *container)
{
    for (size_t i = 0; i < container->ranges->count; i++) {
        struct opening *opening = NEW(struct opening);
        opening->op.apply = open_range;
        opening->op.done = end_announcement;
        opening->op.reply_to = pool_executor(documents->host->writers);
        opening->range = &container->ranges->ranges[i];
        opening->reference = resource_share(container);
        opening->container = container;
        shard_submit(opening->range->home->shard, &opening->op);
    }
}

enum rc documents_index_progress(const struct resource *container, unsigned *percent,
                                 struct err *err)
{
    struct range_set *set = container->ranges;
    size_t current = 0;
    for (size_t i = 0; i < set->count; i++) {
        TRY(documents_open_range(&set->ranges[i], container, err));
        struct index *index = range_share_index(&set->ranges[i]);
        current += range_wants_index(&set->ranges[i], index, &container->settings) ? 1 : 0;
        index_release(index);
    }
    *percent = (unsigned)(current * WHOLE_PERCENT / max_u64(set->count, 1));
    return RC_OK;
}
