#include "server/region.h"

#include "streams/streams.h"

/* These threads mostly wait for the store, so their number does not follow the cores. */
enum {
    WRITER_THREADS = 16,
    READER_THREADS = 16,
    SEARCHER_THREADS = 16,
    STRAGGLER_THREADS = 2
};

enum rc region_open(struct region *region, struct store *store, struct region_config config,
                    struct err *err)
{
    *region = (struct region){
        .host.store = store,
        .host.writers = pool_new("writer", WRITER_THREADS),
        .host.readers = pool_new("reader", READER_THREADS),
        .host.searchers = pool_new_unhurried("searcher", SEARCHER_THREADS),
        .host.stragglers = pool_new_background("straggler", STRAGGLER_THREADS),
        .host.wall_ms = config.wall_ms,
        .host.spread = config.spread,
        .host.router = config.router,
        .host.census = &region->census,
    };
    TRY(documents_open(&region->host, config.documents, &region->documents, err));
    TRY(streams_open(&region->host, &region->streams, err));
    TRY(checkpoints_open(&region->host, &region->checkpoints, err));
    TRY(audit_log_open(&region->audit, &region->host, AUDIT_RETENTION, err));
    return namespace_directory_open(&region->directory, &region->host, err);
}

void region_close(struct region *region)
{
    pool_free(region->host.stragglers);
    pool_free(region->host.searchers);
    pool_free(region->host.readers);
    pool_free(region->host.writers);
    for (size_t i = 0; i < region->namespaces.count; i++) {
        broker_close(region->namespaces.items[i].broker);
    }
    free(region->namespaces.items);
    streams_close(region->streams);
    namespace_directory_close(&region->directory);
    shard_close(region->audit.shard);
    checkpoints_close(region->checkpoints);
    documents_close(region->documents);
    store_close(region->host.store);
    buffer_free(&region->census.shards);
    *region = (struct region){0};
}
