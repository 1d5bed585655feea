/* catalog.c: the tenant of the catalog's shard, which loads, stores and publishes it.
 * A change in its log is a resource's number, followed by its record unless it was deleted. */
#include "documents/catalog/catalog.h"

#include "documents/forms.h"

static const struct log_retention LOG_RETENTION = {.max_age_ms = 30 * DAY_MS,
                                                   .max_bytes = 64 * MIB};

void catalog_touch(struct turn *turn)
{
    ((struct documents *)turn->tenant)->catalog.has_changed = true;
    turn->has_news = true;
}

static uint64_t highest_number(struct slice vector)
{
    uint64_t highest = 0;
    for (size_t i = 0; i < vector_count(vector); i++) {
        highest = max_u64(highest, vector_entry(vector, i).number);
    }
    return highest;
}

struct version_name catalog_next_name(struct turn *turn)
{
    struct catalog *catalog = &((struct documents *)turn->tenant)->catalog;
    struct version_name name = {
        origin_of(catalog->topology.own, catalog->incarnation),
        max_u64(highest_number(buffer_slice(&catalog->progress.held)) + 1,
                version_number_at(turn->now_ms)),
    };
    vector_raise(&catalog->progress.held, name);
    catalog_touch(turn);
    return name;
}

static void store_account(struct catalog *catalog, struct turn *turn)
{
    struct buffer record = {0};
    progress_fold(&catalog->progress, topology_view(&catalog->topology));
    topology_put(&record, &catalog->topology);
    put_sized(&record, buffer_slice(&catalog->progress.held));
    put_varint(&record, catalog->last_resource);
    put_varint(&record, catalog->last_creator);
    struct short_key key = key_of_kind(CATALOG_RANGE, KEY_ACCOUNT);
    batch_put(&turn->batch, FAMILY_DATA, key_slice(&key), buffer_slice(&record));
    buffer_free(&record);
}

static enum rc load_account(struct documents *documents, struct turn *turn, struct err *err)
{
    struct catalog *catalog = &documents->catalog;
    struct short_key key = key_of_kind(CATALOG_RANGE, KEY_ACCOUNT);
    struct reader record = {0};
    TRY(turn_get(turn, FAMILY_DATA, key_slice(&key), &record.rest, err));
    catalog->has_changed = !record.rest.ptr;
    if (!record.rest.ptr && documents_account_id(documents) == 0) {
        topology_found(&catalog->topology, turn->now_ms);
        return RC_OK;
    }
    topology_take(&record, &catalog->topology);
    buffer_set(&catalog->progress.held, take_sized(&record));
    catalog->last_resource = (uint32_t)take_varint(&record);
    catalog->last_creator = (uint32_t)take_varint(&record);
    return record.failed ? turn_corrupt(turn, "the account", err) : RC_OK;
}

void catalog_place_ranges(struct documents *documents, struct resource *container)
{
    for (uint32_t i = 0; i < container->ranges->count; i++) {
        struct range *range = &container->ranges->ranges[i];
        range->id.shard = SHARD_FIRST_FOR_ITEMS + (container->number + i) % documents->host->spread;
        range->home = documents_item_shard(documents, range->id.shard);
    }
}

/* NULL if there is none. During a load, only the published directory has it. */
static const struct resource *last_version(const struct documents *documents, uint32_t number)
{
    const struct resource *known = directory_find(&documents->catalog.working, number);
    return known ? known : directory_find(&documents->published.directory, number);
}

/* A container that was loaded before keeps its ranges: their shards' state lives in them. */
enum rc catalog_attach_ranges(struct documents *documents, struct resource *container,
                              struct err *err)
{
    const struct resource *known = last_version(documents, container->number);
    if (known) {
        range_set_pass(known->ranges, container->horizon);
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

/* A debt is kept as a time, which means nothing at another rate. `before` may be NULL. */
static void keep_debt(const struct resource *before, struct resource *after)
{
    if (before && before->throughput.units_per_second == after->throughput.units_per_second) {
        after->budget.paid_until_us = atomic_load(&before->budget.paid_until_us);
    }
}

static void adopt(struct documents *documents, struct resource *resource)
{
    struct catalog *catalog = &documents->catalog;
    const struct resource *known = last_version(documents, resource->number);
    bool is_changed = resource->ranges && known && known->position != resource->position;
    if (is_changed || container_needs_upkeep(resource)) {
        resource_list_add(&catalog->to_announce, resource_share(resource));
    }
    keep_debt(known, resource);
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
    if (rc == RC_OK && resource->ranges) {
        rc = catalog_attach_ranges(documents, resource, &err);
    }
    if (rc == RC_OK) {
        adopt(documents, resource);
    } else {
        turn_fail(turn, &err);
    }
    resource_release(resource);
    return rc == RC_OK;
}

/* A deletion whose commit seemed to fail may have happened after all. */
static void withdraw_what_is_gone(struct documents *documents)
{
    struct resource_list known = directory_list(&documents->published.directory, ANY_PARENT);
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
    directory_clear(&documents->catalog.working);
    log_free(&documents->catalog.log);
    documents->catalog.incarnation = incarnation_draw();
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
    documents->catalog.is_loaded = true;
    documents->catalog.is_published = false;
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
    if (documents->catalog.has_changed) {
        store_account(&documents->catalog, turn);
    }
    log_seal(&documents->catalog.log, turn);
    turn_wake_at(turn, documents->catalog.sweep_at_ms);
}

static void withdraw(struct documents *documents, const struct resource *resource)
{
    directory_remove(&documents->published.directory, resource->number);
    if (resource->ranges) {
        atomic_store(&resource->ranges->dropped, true);
    }
}

static void forget_news(struct catalog *catalog)
{
    catalog->has_changed = false;
    resource_list_free(&catalog->to_withdraw);
    resource_list_free(&catalog->to_publish);
    resource_list_free(&catalog->to_announce);
}

static void publish_account(struct published_catalog *published, const struct catalog *catalog)
{
    const struct topology *topology = &catalog->topology;
    published->topology = *topology;
    buffer_set(&published->held, buffer_slice(&catalog->progress.held));
    published->last_resource = catalog->last_resource;
    published->last_creator = catalog->last_creator;
    atomic_store(&published->account_id, topology->account_id);
    atomic_store(&published->first_number, version_number_at(topology->own_joined_ms));
    atomic_store(&published->view, topology_view(topology));
}

/* Among several regions, each new version of a container says what has expired in all of them. */
static void resume_expiry(struct turn *turn, const struct resource *container)
{
    struct documents *documents = turn->tenant;
    const struct resource *last =
        directory_find(&documents->published.directory, container->number);
    int32_t default_ttl = container->settings.default_ttl;
    if (last && last->position != container->position &&
        topology_view(&documents->catalog.topology).member_span > 1) {
        range_set_agree(container->ranges, container->horizon, default_ttl, turn->now_ms);
    } else {
        range_set_use_ttl(container->ranges, default_ttl, turn->now_ms);
    }
}

/* False if a later op of the same turn has replaced or deleted it. */
static bool is_current(const struct catalog *catalog, const struct resource *resource)
{
    return directory_find(&catalog->working, resource->number) == resource;
}

static void publish_resources(struct turn *turn)
{
    struct documents *documents = turn->tenant;
    struct catalog *catalog = &documents->catalog;
    for (size_t i = 0; i < catalog->to_withdraw.count; i++) {
        withdraw(documents, catalog->to_withdraw.members[i]);
    }
    for (size_t i = 0; i < catalog->to_publish.count; i++) {
        const struct resource *resource = catalog->to_publish.members[i];
        if (resource->ranges && is_current(catalog, resource)) {
            resume_expiry(turn, resource);
        }
    }
    /* All old versions go first, since one may have given its name up to another. */
    for (size_t i = 0; i < catalog->to_publish.count; i++) {
        directory_remove(&documents->published.directory, catalog->to_publish.members[i]->number);
    }
    for (size_t i = 0; i < catalog->to_publish.count; i++) {
        if (is_current(catalog, catalog->to_publish.members[i])) {
            directory_put(&documents->published.directory, catalog->to_publish.members[i]);
        }
    }
}

static void publish(struct turn *turn)
{
    struct documents *documents = turn->tenant;
    struct catalog *catalog = &documents->catalog;
    struct published_catalog *published = &documents->published;
    pthread_rwlock_wrlock(&published->lock);
    publish_resources(turn);
    publish_account(published, catalog);
    pthread_rwlock_unlock(&published->lock);
    atomic_store(&published->position, catalog->log.last_position);
    atomic_store(&published->highest_number, highest_number(buffer_slice(&catalog->progress.held)));
    atomic_fetch_add(&published->changes, 1);
    atomic_store(&published->is_in_doubt, false);
    for (size_t i = 0; i < catalog->to_announce.count; i++) {
        documents_announce(catalog->to_announce.members[i]);
    }
    forget_news(catalog);
    catalog->is_published = true;
    struct account_hooks *hooks = atomic_load(&documents->hooks);
    if (hooks) {
        hooks->changed(hooks);
    }
}

static void committed(struct turn *turn)
{
    const struct catalog *catalog = &((struct documents *)turn->tenant)->catalog;
    if (catalog->has_changed || !catalog->is_published) {
        publish(turn);
    }
}

static void unload(struct turn *turn)
{
    struct documents *documents = turn->tenant;
    struct catalog *catalog = &documents->catalog;
    if (!turn->is_leaving) {
        atomic_store(&documents->published.is_in_doubt, true);
    }
    catalog->is_loaded = false;
    directory_clear(&catalog->working);
    forget_news(catalog);
    log_free(&catalog->log);
    progress_free(&catalog->progress);
    catalog->heard_from = 0;
    catalog->has_created = false;
}

static bool follow_change(void *context, const struct log_change *change)
{
    struct turn *turn = context;
    struct catalog *catalog = &((struct documents *)turn->tenant)->catalog;
    struct reader reader = {.rest = change->bytes};
    uint32_t number = (uint32_t)take_fixed(&reader, sizeof(uint64_t));
    catalog->log.last_position = change->position;
    if (reader.rest.len > 0) {
        return load_resource(turn, SLICE_NONE, reader.rest);
    }
    struct resource *deleted = directory_find(&catalog->working, number);
    if (deleted) {
        resource_list_add(&catalog->to_withdraw, resource_share(deleted));
        directory_remove(&catalog->working, number);
    }
    return true;
}

/* From the log, if that reaches back to what this node has. */
static enum rc follow(struct turn *turn, struct err *err)
{
    struct catalog *catalog = &((struct documents *)turn->tenant)->catalog;
    struct log_scan scan = {CATALOG_RANGE, catalog->log.last_position, follow_change, turn,
                            turn->snapshot};
    enum rc rc = catalog->is_loaded ? load_account(turn->tenant, turn, err) : RC_NOT_FOUND;
    if (rc == RC_OK) {
        rc = log_read(turn->store, &scan, err);
    }
    if (rc == RC_NOT_FOUND) {
        rc = load(turn, err);
    }
    if (rc == RC_OK && turn_has_failed(turn)) {
        *err = turn->failure;
        rc = err->code;
    }
    if (rc == RC_OK) {
        publish(turn);
    } else {
        catalog->is_loaded = false;
        forget_news(catalog);
    }
    return rc;
}

const struct tenant_type catalog_tenant = {
    .load = load,
    .begin = begin,
    .seal = seal,
    .committed = committed,
    .unload = unload,
    .follow = follow,
    .forms = catalog_forms,
    .form_count = CATALOG_FORMS,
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
    catalog_touch(turn);
}

void catalog_store(struct turn *turn, struct resource *resource)
{
    struct documents *documents = turn->tenant;
    struct buffer record = {0};
    resource->position = documents->catalog.log.last_position + 1;
    resource_put(&record, resource);
    write_record(&documents->catalog, turn, resource->number, buffer_slice(&record));
    buffer_free(&record);
    adopt(documents, resource);
}

void catalog_remove(struct turn *turn, struct resource *resource)
{
    struct documents *documents = turn->tenant;
    struct catalog *catalog = &documents->catalog;
    struct resource_list contents = directory_list(&catalog->working, resource->number);
    for (size_t i = 0; i < contents.count; i++) {
        catalog_remove(turn, contents.members[i]);
    }
    resource_list_free(&contents);
    for (size_t i = 0; resource->ranges && i < resource->ranges->count; i++) {
        sweeper_note_dropped(documents, turn, resource->ranges->ranges[i].id);
    }
    write_record(catalog, turn, resource->number, SLICE_NONE);
    resource_list_add(&catalog->to_withdraw, resource_share(resource));
    directory_remove(&catalog->working, resource->number);
}
