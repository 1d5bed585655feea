#include "base/machine.h"
#include "documents/cache.h"
#include "documents/catalog/catalog.h"
#include "documents/probe.h"
#include "documents/writer.h"

enum {
    /* Of the memory. An item costs several times as much from the store as from the cache. */
    CACHE_SHARE_DIVISOR = 8
};

static enum rc open_shards(struct documents *documents, struct err *err)
{
    for (uint32_t i = 0; i < documents->host->spread; i++) {
        struct range_shard *home = &documents->item_shards[i];
        home->cache = documents->cache;
        home->documents = documents;
        TRY(shard_open(documents->host, SHARD_FIRST_FOR_ITEMS + i, &range_shard_tenant, home,
                       &home->shard, err));
    }
    documents->probe = probe_container_new(documents);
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
    mirrors_init(&documents->mirrors, host);
    pthread_mutex_init(&documents->links_mutex, NULL);
    pthread_rwlock_init(&documents->published.lock, NULL);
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
    for (size_t i = 0; i < documents->host->spread; i++) {
        shard_close(documents->item_shards[i].shard);
        range_shard_forget_all(&documents->item_shards[i]);
    }
    resource_release(documents->probe);
    mirrors_destroy(&documents->mirrors);
    directory_clear(&documents->published.directory);
    buffer_free(&documents->published.held);
    pthread_mutex_destroy(&documents->links_mutex);
    item_cache_free(documents->cache);
    pthread_rwlock_destroy(&documents->published.lock);
    free(documents);
}

const struct shard_host *documents_host(const struct documents *documents)
{
    return documents->host;
}

struct range_shard *documents_item_shard(struct documents *documents, uint32_t number)
{
    uint32_t index = number - SHARD_FIRST_FOR_ITEMS;
    return index < documents->host->spread ? &documents->item_shards[index] : NULL;
}

enum rc documents_check_catalog(const struct documents *documents, struct err *err)
{
    if (atomic_load(&documents->published.is_in_doubt)) {
        return err_set(err, RC_UNAVAILABLE, "the catalog is reloading after a store failure");
    }
    return shard_check_copy(documents->catalog_shard, err);
}

static struct resource *share_and_unlock(struct documents *documents, struct resource *found)
{
    if (found) {
        resource_share(found);
    }
    pthread_rwlock_unlock(&documents->published.lock);
    return found;
}

struct resource *documents_find(struct documents *documents, uint32_t number)
{
    pthread_rwlock_rdlock(&documents->published.lock);
    return share_and_unlock(documents, directory_find(&documents->published.directory, number));
}

struct resource *documents_find_named(struct documents *documents, uint32_t parent,
                                      enum resource_kind kind, struct slice name)
{
    pthread_rwlock_rdlock(&documents->published.lock);
    return share_and_unlock(
        documents, directory_find_named(&documents->published.directory, parent, kind, name));
}

struct resource_list documents_list(struct documents *documents, uint32_t parent)
{
    pthread_rwlock_rdlock(&documents->published.lock);
    struct resource_list list = directory_list(&documents->published.directory, parent);
    pthread_rwlock_unlock(&documents->published.lock);
    return list;
}
