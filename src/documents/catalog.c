/* catalog.c: creates, replaces and deletes databases and containers, on the catalog's shard.
 * A change in its log is a resource's number, followed by its record unless it was deleted. */
#include "base/random.h"
#include "documents/state.h"

static const struct log_retention LOG_RETENTION = {.max_age_ms = 30 * DAY_MS,
                                                   .max_bytes = 64 * MIB};

enum {
    MAX_RESOURCES = 100000
};

/* Origins appear in session tokens, where SDKs read them as signed 32-bit integers. */
static const uint32_t ORIGIN_MASK = INT32_MAX;

static void store_account(struct documents *documents, struct turn *turn)
{
    struct buffer record = {0};
    put_varint(&record, documents->origin);
    put_varint(&record, documents->catalog.last_resource);
    put_varint(&record, documents->catalog.last_range);
    struct short_key key = key_of_kind(CATALOG_RANGE, KEY_ACCOUNT);
    batch_put(&turn->batch, FAMILY_DATA, key_slice(&key), buffer_slice(&record));
    buffer_free(&record);
}

static enum rc load_account(struct documents *documents, struct turn *turn, struct err *err)
{
    struct short_key key = key_of_kind(CATALOG_RANGE, KEY_ACCOUNT);
    struct reader record = {0};
    TRY(turn_get(turn, FAMILY_DATA, key_slice(&key), &record.rest, err));
    if (!record.rest.ptr && documents->origin == 0) {
        random_fill(&documents->origin, sizeof documents->origin);
        documents->origin = (documents->origin & ORIGIN_MASK) | 1;
        store_account(documents, turn);
        return RC_OK;
    }
    uint32_t origin = (uint32_t)take_varint(&record);
    documents->catalog.last_resource = (uint32_t)take_varint(&record);
    documents->catalog.last_range = (uint32_t)take_varint(&record);
    if (documents->origin == 0) {
        documents->origin = origin;
    }
    return record.failed || origin != documents->origin ? turn_corrupt(turn, "the account", err)
                                                        : RC_OK;
}

/* A container that was loaded before keeps its ranges: their shards' state lives in them. */
static enum rc attach_ranges(struct documents *documents, struct resource *container,
                             struct err *err)
{
    const struct resource *known = directory_find(&documents->published, container->number);
    if (known) {
        range_set_release(container->ranges);
        container->ranges = range_set_share(known->ranges);
        return RC_OK;
    }
    for (size_t i = 0; i < container->ranges->count; i++) {
        struct range *range = &container->ranges->ranges[i];
        range->home = documents_item_shard(documents, range->id.shard);
        if (!range->home) {
            return err_set(err, RC_CORRUPT, "the container '%s' is on an unknown shard",
                           container->settings.name.ptr);
        }
    }
    return RC_OK;
}

static void adopt(struct catalog *catalog, struct resource *resource)
{
    directory_put(&catalog->working, resource);
    resource_list_add(&catalog->to_publish, resource_share(resource));
}

static bool load_resource(void *context, struct slice key, struct slice record)
{
    (void)key;
    struct turn *turn = context;
    struct documents *documents = turn->tenant;
    struct resource *resource = NULL;
    struct err err;
    enum rc rc = resource_take(record, &resource, &err);
    if (rc == RC_OK && resource_is_container(resource)) {
        rc = attach_ranges(documents, resource, &err);
    }
    if (rc == RC_OK) {
        adopt(&documents->catalog, resource);
    } else {
        turn_fail(turn, &err);
    }
    resource_release(resource);
    return rc == RC_OK;
}

/* A deletion whose commit seemed to fail may have happened after all. */
static void withdraw_what_is_gone(struct documents *documents)
{
    struct resource_list known = directory_list(&documents->published, ANY_PARENT);
    for (size_t i = 0; i < known.count; i++) {
        if (!directory_find(&documents->catalog.working, known.members[i]->number)) {
            resource_list_add(&documents->catalog.to_withdraw, resource_share(known.members[i]));
        }
    }
    resource_list_free(&known);
}

static enum rc load(struct turn *turn, struct err *err)
{
    struct documents *documents = turn->tenant;
    TRY(load_account(documents, turn, err));
    TRY(log_load(&documents->catalog.log, turn, CATALOG_RANGE, LOG_RETENTION, err));
    struct short_key prefix = key_of_kind(CATALOG_RANGE, KEY_RESOURCE);
    struct store_scan scan = {
        .family = FAMILY_DATA,
        .span = key_span_of(&turn->arena, key_slice(&prefix)),
        .visit = load_resource,
        .context = turn,
    };
    TRY(turn_scan_committed(turn, &scan, err));
    withdraw_what_is_gone(documents);
    /* In a later turn, once this one has withdrawn the containers that are gone. */
    documents->catalog.sweep_at_ms = turn->now_ms + 1;
    return RC_OK;
}

static void begin(struct turn *turn)
{
    sweeper_run_if_due(turn->tenant, turn);
}

static void seal(struct turn *turn)
{
    struct documents *documents = turn->tenant;
    log_seal(&documents->catalog.log, turn);
    turn_wake_at(turn, documents->catalog.sweep_at_ms);
}

static void withdraw(struct documents *documents, const struct resource *resource)
{
    directory_remove(&documents->published, resource->number);
    for (size_t i = 0; resource->ranges && i < resource->ranges->count; i++) {
        atomic_store(&resource->ranges->ranges[i].dropped, true);
    }
}

static void publish(struct turn *turn)
{
    struct documents *documents = turn->tenant;
    struct catalog *catalog = &documents->catalog;
    pthread_rwlock_wrlock(&documents->published_lock);
    for (size_t i = 0; i < catalog->to_withdraw.count; i++) {
        withdraw(documents, catalog->to_withdraw.members[i]);
    }
    for (size_t i = 0; i < catalog->to_publish.count; i++) {
        struct resource *resource = catalog->to_publish.members[i];
        /* Unless a later op of the same turn replaced or deleted it. */
        if (directory_find(&catalog->working, resource->number) == resource) {
            directory_put(&documents->published, resource);
        }
    }
    pthread_rwlock_unlock(&documents->published_lock);
    resource_list_free(&catalog->to_withdraw);
    resource_list_free(&catalog->to_publish);
}

static void unload(struct turn *turn)
{
    struct catalog *catalog = &((struct documents *)turn->tenant)->catalog;
    directory_clear(&catalog->working);
    resource_list_free(&catalog->to_withdraw);
    resource_list_free(&catalog->to_publish);
    log_free(&catalog->log);
}

const struct tenant_type catalog_tenant = {
    .load = load,
    .begin = begin,
    .seal = seal,
    .committed = publish,
    .unload = unload,
};

/* Stores the record, or deletes it if that is absent, and logs the change. */
static void write_record(struct catalog *catalog, struct turn *turn, uint32_t number,
                         struct slice record)
{
    struct short_key key = key_numbered(CATALOG_RANGE, KEY_RESOURCE, number);
    if (record.ptr) {
        batch_put(&turn->batch, FAMILY_DATA, key_slice(&key), record);
    } else {
        batch_delete(&turn->batch, FAMILY_DATA, key_slice(&key));
    }
    struct slice change[] = {slice_after(key_slice(&key), KEY_PREFIX_SIZE), record};
    log_append(&catalog->log, turn, change, COUNT_OF(change));
}

static void store_resource(struct documents *documents, struct turn *turn,
                           struct resource *resource)
{
    struct catalog *catalog = &documents->catalog;
    resource->version = (struct version_name){documents->origin, catalog->log.last_position + 1};
    resource->modified_ms = turn->now_ms;
    struct buffer record = {0};
    resource_put(&record, resource);
    write_record(catalog, turn, resource->number, buffer_slice(&record));
    buffer_free(&record);
    adopt(catalog, resource);
}

static void place_ranges(struct documents *documents, struct resource *container)
{
    size_t count = documents->config.ranges_per_container;
    container->ranges = range_set_new(count);
    for (uint32_t i = 0; i < count; i++) {
        struct range *range = &container->ranges->ranges[i];
        range->ordinal = i;
        range->first = partition_boundary(&container->settings.partitioning, i, count);
        range->id.range = ++documents->catalog.last_range;
        range->id.shard = SHARD_FIRST_FOR_ITEMS + range->id.range % ITEM_SHARD_COUNT;
        range->home = documents_item_shard(documents, range->id.shard);
    }
}

static enum rc create(struct documents *documents, struct turn *turn, struct resource *resource,
                      struct err *err)
{
    struct catalog *catalog = &documents->catalog;
    bool is_container = resource_is_container(resource);
    if (is_container && !directory_find(&catalog->working, resource->parent)) {
        return err_set(err, RC_NOT_FOUND, "the database has been deleted");
    }
    if (directory_find_named(&catalog->working, resource->parent, resource->settings.name)) {
        return err_set(err, RC_EXISTS, "a %s with the id '%s' already exists",
                       is_container ? "container" : "database", resource->settings.name.ptr);
    }
    if (map_count(&catalog->working.by_number) >= MAX_RESOURCES) {
        return err_set(err, RC_QUOTA, "an account may have %d databases and containers in all",
                       MAX_RESOURCES);
    }
    resource->number = ++catalog->last_resource;
    if (is_container) {
        place_ranges(documents, resource);
    }
    store_account(documents, turn);
    store_resource(documents, turn, resource);
    return RC_OK;
}

static void remove_resource(struct documents *documents, struct turn *turn,
                            struct resource *resource)
{
    struct catalog *catalog = &documents->catalog;
    if (resource_is_container(resource)) {
        for (size_t i = 0; i < resource->ranges->count; i++) {
            sweeper_note_dropped(documents, turn, resource->ranges->ranges[i].id);
        }
    } else {
        struct resource_list containers = directory_list(&catalog->working, resource->number);
        for (size_t i = 0; i < containers.count; i++) {
            remove_resource(documents, turn, containers.members[i]);
        }
        resource_list_free(&containers);
    }
    write_record(catalog, turn, resource->number, SLICE_NONE);
    resource_list_add(&catalog->to_withdraw, resource_share(resource));
    directory_remove(&catalog->working, resource->number);
}

static enum rc apply(struct shard_op *op, struct turn *turn)
{
    struct catalog_op *change = CONTAINER_OF(op, struct catalog_op, op);
    struct documents *documents = turn->tenant;
    if (change->action == CATALOG_CREATE) {
        return create(documents, turn, change->definition, &op->err);
    }
    struct resource *current = directory_find(&documents->catalog.working, change->number);
    if (!current) {
        return err_set(&op->err, RC_NOT_FOUND, "the resource has been deleted");
    }
    if (!precondition_holds(change->precondition, current->version, CATALOG_RANGE.range)) {
        return err_set(&op->err, RC_PRECONDITION, "the ETag of '%s' does not meet the condition",
                       current->settings.name.ptr);
    }
    if (change->action == CATALOG_DELETE) {
        remove_resource(documents, turn, current);
        return RC_OK;
    }
    TRY(settings_check_change(&current->settings, &change->definition->settings, &op->err));
    change->definition->number = current->number;
    change->definition->ranges = range_set_share(current->ranges);
    store_resource(documents, turn, change->definition);
    return RC_OK;
}

void documents_change_catalog(struct documents *documents, struct catalog_op *change)
{
    change->op.apply = apply;
    shard_submit(documents->catalog_shard, &change->op);
}
