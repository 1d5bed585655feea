#include "base/inbox.h"
#include "documents/item.h"
#include "simulation/world.h"
#include "support/check.h"

static void note_answer(struct shard_op *op)
{
    op->reply_to = NULL;
}

/* The caller releases change->definition. */
static enum rc change_catalog(const struct region *hub, struct catalog_op *change)
{
    struct inbox inbox;
    inbox_init(&inbox);
    change->op.reply_to = &inbox.executor;
    change->op.done = note_answer;
    documents_change_catalog_here(hub->documents, change);
    while (change->op.reply_to) {
        inbox_run(&inbox);
    }
    inbox_destroy(&inbox);
    enum rc rc = change->op.err.code;
    if (rc != RC_OK) {
        trace("    which fails: %s", change->op.err.text);
    }
    tallies[TALLY_CATALOG_CHANGES] += rc == RC_OK;
    return rc;
}

void containers_begin(void)
{
    struct catalog_op change = {.action = CATALOG_CREATE, .number = ACCOUNT_NUMBER};
    assert_ok(
        resource_parse(RESOURCE_DATABASE, SLICE("{\"id\":\"d\"}"), &change.definition, &test_err));
    assert_ok(change_catalog(world.regions, &change));
    world.database = change.definition->number;
    resource_release(change.definition);
}

static int32_t draw_default_ttl(struct container *container)
{
    static const int32_t choices[] = {TTL_UNSET, TTL_NEVER, TTL_NEVER, 3, 3600, 3600};
    int32_t ttl = container->uses_ttl ? ANY_OF(choices) : TTL_UNSET;
    int32_t *shortest = &container->shortest_default_ttl;
    container->has_had_ttl |= ttl != TTL_UNSET;
    if (ttl > 0 && (*shortest == TTL_UNSET || ttl < *shortest)) {
        *shortest = ttl;
    }
    return ttl;
}

/* With a time to live and an indexing policy that are drawn anew. */
static struct resource *define(struct container *container, const struct region *hub)
{
    static const char *const policies[POLICIES] = {
        [BY_TIME] = "{}",
        [BY_RANK] = "{\"mode\":\"LastWriterWins\",\"conflictResolutionPath\":\"/rank\"}",
        [CUSTOM] = "{\"mode\":\"Custom\"}",
    };
    static const char *const unindexed[] = {"/padding/?", "/unique/?", "/serial/?"};
    struct buffer text = {0};
    buffer_printf(&text,
                  "{\"id\":\"%s\",\"partitionKey\":{\"paths\":[\"/pk\"],\"version\":2},"
                  "\"conflictResolutionPolicy\":%s,\"indexingPolicy\":{\"includedPaths\":"
                  "[{\"path\":\"/*\"}],\"excludedPaths\":[{\"path\":\"%s\"}]}",
                  container->name, policies[container->policy], ANY_OF(unindexed));
    if (container->has_unique_key) {
        buffer_text(&text, ",\"uniqueKeyPolicy\":{\"uniqueKeys\":[{\"paths\":[\"/unique\"]}]}");
    }
    container->defined_ms = max_u64(container->defined_ms, region_latest_ms(hub));
    int32_t ttl = draw_default_ttl(container);
    if (ttl != TTL_UNSET) {
        buffer_printf(&text, ",\"defaultTtl\":%d", ttl);
    }
    buffer_byte(&text, '}');
    trace("r%u defines c%zu: policy %d, unique key %d, default ttl %d", hub->index,
          container->index, container->policy, container->has_unique_key, ttl);
    struct resource *definition = NULL;
    assert_ok(resource_parse(RESOURCE_CONTAINER, buffer_slice(&text), &definition, &test_err));
    buffer_free(&text);
    return definition;
}

struct item_address key_address(const struct key *key, const struct resource *container,
                                struct arena *arena)
{
    struct partition partition = key_partition(key, container);
    struct item_address address;
    assert_ok(item_locate(container, &partition, slice_from(key->id), arena, &address, &test_err));
    return address;
}

struct partition key_partition(const struct key *key, const struct resource *container)
{
    struct json value = {.type = JSON_STRING, .text = slice_from(key->partition)};
    struct partition partition;
    assert_ok(
        partition_from_values(&container->settings.partitioning, &value, 1, &partition, &test_err));
    return partition;
}

/* Most share a partition, so that unique keys clash. */
static void add_keys(struct container *container, const struct resource *resource)
{
    static const char partitions[KEYS_PER_CONTAINER] = {'p', 'p', 'p', 'q', 'r', 'r'};
    struct arena arena = {0};
    container->keys = &world.keys[container->index * KEYS_PER_CONTAINER];
    for (size_t i = 0; i < KEYS_PER_CONTAINER; i++) {
        struct key *key = &container->keys[i];
        key->index = (size_t)(key - world.keys);
        key->container = container;
        key->id[0] = (char)('a' + i);
        key->partition[0] = partitions[i];
        struct item_address address = key_address(key, resource, &arena);
        struct slice name = record_name(address);
        key->range = address.range->ordinal;
        key->record_name_size = name.len;
        memcpy(key->record_name, name.ptr, name.len);
    }
    arena_free(&arena);
}

void containers_create(void)
{
    const struct region *hub = any_region(region_is_hub);
    if (!hub || world.container_count == MAX_CONTAINERS) {
        return;
    }
    struct container *container = &world.containers[world.container_count];
    *container = (struct container){.index = world.container_count};
    /* Few names, so that they are used again, and by two hubs at once. */
    container->name[0] = (char)('A' + any_below(4));
    container->policy = (enum policy)any_below(POLICIES);
    container->has_unique_key = one_in(3);
    container->uses_ttl = one_in(3);
    container->pair_writer = any_below(max_u64(world.region_count, 3));
    struct catalog_op change = {
        .action = CATALOG_CREATE, .number = world.database, .definition = define(container, hub)};
    if (change_catalog(hub, &change) == RC_OK) {
        container->number = change.definition->number;
        container->created = change.definition->created;
        container->range_count = change.definition->ranges->count;
        container->creator = hub->index;
        add_keys(container, change.definition);
        world.container_count++;
    }
    resource_release(change.definition);
}

struct resource *container_in(const struct region *region, const struct container *container)
{
    struct resource *found = documents_find(region->documents, container->number);
    if (found && version_name_compare(found->created, container->created) != 0) {
        resource_release(found);
        return NULL;
    }
    return found;
}

struct container *any_container(void)
{
    struct container *container = &world.containers[any_below(world.container_count)];
    return container->may_be_deleted && !one_in(4) ? any_container() : container;
}

struct key *any_shared_key(void)
{
    struct container *container = any_container();
    return &container->keys[any_below(SHARED_KEYS)];
}

/* Any region that takes itself for the hub and has the container; NULL if none does. */
static const struct region *hub_for(const struct container *container)
{
    const struct region *hub = any_region(region_is_hub);
    struct resource *found = hub ? container_in(hub, container) : NULL;
    bool has_it = found != NULL;
    resource_release(found);
    return has_it ? hub : NULL;
}

void containers_replace(void)
{
    struct container *container = any_container();
    const struct region *hub = hub_for(container);
    if (hub) {
        struct catalog_op change = {.action = CATALOG_REPLACE,
                                    .number = container->number,
                                    .definition = define(container, hub)};
        change_catalog(hub, &change);
        resource_release(change.definition);
    }
}

/* The first container stays, so that there is always something to check. */
void containers_delete(void)
{
    struct container *container = any_container();
    const struct region *hub = hub_for(container);
    if (hub && container->index > 0) {
        trace("r%u deletes c%zu", hub->index, container->index);
        struct catalog_op change = {.action = CATALOG_DELETE, .number = container->number};
        container->may_be_deleted = true;
        if (change_catalog(hub, &change) == RC_OK) {
            container->deleters |= 1U << hub->index;
        }
        resource_release(change.definition);
    }
}
