/* catalog.c: creates, replaces and deletes resources, on the catalog's shard.
 * A change in its log is a resource's number, followed by its record unless it was deleted. */
#include "base/random.h"
#include "documents/forms.h"
#include "documents/state.h"

static const struct log_retention LOG_RETENTION = {.max_age_ms = 30 * DAY_MS,
                                                   .max_bytes = 64 * MIB};

enum {
    MAX_RESOURCES = 1000000,
    UNITS_PER_RANGE = 10000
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
        range_set_pass(known->ranges, container->ranges->horizon);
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

/* A debt is kept as a time, which means nothing at another rate. `before` may be NULL. */
static void keep_debt(const struct resource *before, struct resource *after)
{
    if (before && before->throughput.units_per_second == after->throughput.units_per_second) {
        after->budget.paid_until_us = atomic_load(&before->budget.paid_until_us);
    }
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
        rc = attach_ranges(documents, resource, &err);
    }
    if (rc == RC_OK) {
        const struct resource *known = directory_find(&documents->published, resource->number);
        keep_debt(known, resource);
        adopt(&documents->catalog, resource);
        bool is_changed =
            resource->ranges && known && known->version.number != resource->version.number;
        if (is_changed || container_needs_upkeep(resource)) {
            resource_list_add(&documents->catalog.to_announce, resource_share(resource));
        }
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
    directory_clear(&documents->catalog.working);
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
    if (resource->ranges) {
        atomic_store(&resource->ranges->dropped, true);
    }
}

static void forget_news(struct catalog *catalog)
{
    resource_list_free(&catalog->to_withdraw);
    resource_list_free(&catalog->to_publish);
    resource_list_free(&catalog->to_announce);
}

static void publish(struct turn *turn)
{
    struct documents *documents = turn->tenant;
    struct catalog *catalog = &documents->catalog;
    pthread_rwlock_wrlock(&documents->published_lock);
    for (size_t i = 0; i < catalog->to_withdraw.count; i++) {
        withdraw(documents, catalog->to_withdraw.members[i]);
    }
    /* All old versions go first, since one may have given its name up to another. */
    for (size_t i = 0; i < catalog->to_publish.count; i++) {
        directory_remove(&documents->published, catalog->to_publish.members[i]->number);
    }
    for (size_t i = 0; i < catalog->to_publish.count; i++) {
        struct resource *resource = catalog->to_publish.members[i];
        /* Unless a later op of the same turn replaced or deleted it. */
        if (directory_find(&catalog->working, resource->number) != resource) {
            continue;
        }
        directory_put(&documents->published, resource);
        if (resource->ranges) {
            range_set_use_ttl(resource->ranges, resource->settings.default_ttl, turn->now_ms);
        }
    }
    pthread_rwlock_unlock(&documents->published_lock);
    atomic_store(&documents->published_position, catalog->log.last_position);
    atomic_store(&documents->published_is_in_doubt, false);
    for (size_t i = 0; i < catalog->to_announce.count; i++) {
        documents_announce(catalog->to_announce.members[i]);
    }
    forget_news(catalog);
}

static void unload(struct turn *turn)
{
    struct documents *documents = turn->tenant;
    struct catalog *catalog = &documents->catalog;
    if (!turn->is_leaving) {
        atomic_store(&documents->published_is_in_doubt, true);
    }
    catalog->is_loaded = false;
    directory_clear(&catalog->working);
    forget_news(catalog);
    log_free(&catalog->log);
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
    enum rc rc = catalog->is_loaded ? log_read(turn->store, &scan, err) : RC_NOT_FOUND;
    if (rc == RC_NOT_FOUND) {
        rc = load(turn, err);
    }
    if (rc == RC_OK && turn->failure.code != RC_OK) {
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
    .committed = publish,
    .unload = unload,
    .follow = follow,
    .forms = &catalog_form,
    .form_count = 1,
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
    turn->has_news = true;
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
    size_t needed =
        (container->throughput.units_per_second + UNITS_PER_RANGE - 1) / UNITS_PER_RANGE;
    size_t count =
        min_u64(max_u64(documents->config.ranges_per_container, needed), MAX_RANGES_PER_CONTAINER);
    container->ranges = range_set_new(count);
    for (uint32_t i = 0; i < count; i++) {
        struct range *range = &container->ranges->ranges[i];
        range->first = partition_boundary(&container->settings.partitioning, i, count);
        range->id.range = ++documents->catalog.last_range;
        range->id.shard = SHARD_FIRST_FOR_ITEMS + range->id.range % documents->host->spread;
        range->home = documents_item_shard(documents, range->id.shard);
    }
}

/* `current` is the resource that is to get the name, if it exists already. */
static enum rc check_name_is_free(const struct catalog *catalog, uint32_t parent,
                                  const struct resource *current, const struct resource *next,
                                  struct err *err)
{
    const struct resource *namesake =
        directory_find_named(&catalog->working, parent, next->kind, next->settings.name);
    if (namesake && namesake != current) {
        return err_set(err, RC_EXISTS, "a %s with the id '%s' already exists",
                       resource_kind_name(next->kind), next->settings.name.ptr);
    }
    return RC_OK;
}

static enum rc create(struct documents *documents, struct turn *turn, struct catalog_op *change)
{
    struct catalog *catalog = &documents->catalog;
    struct resource *resource = change->definition;
    struct err *err = &change->op.err;
    const struct resource *parent = directory_find(&catalog->working, change->number);
    if (!parent && resource->kind != RESOURCE_DATABASE) {
        return err_set(err, RC_NOT_FOUND, "what it was to be created in has been deleted");
    }
    TRY(check_name_is_free(catalog, change->number, NULL, resource, err));
    if (map_count(&catalog->working.by_number) >= MAX_RESOURCES) {
        return err_set(err, RC_QUOTA,
                       "an account may have %d databases, containers, users and permissions in all",
                       MAX_RESOURCES);
    }
    resource->number = ++catalog->last_resource;
    resource->parent = change->number;
    resource->database = parent ? parent->database : resource->number;
    resource->throughput = change->throughput;
    if (resource->kind == RESOURCE_CONTAINER) {
        place_ranges(documents, resource);
    }
    store_account(documents, turn);
    store_resource(documents, turn, resource);
    return RC_OK;
}

static void remove_with_contents(struct documents *documents, struct turn *turn,
                                 struct resource *resource)
{
    struct catalog *catalog = &documents->catalog;
    struct resource_list contents = directory_list(&catalog->working, resource->number);
    for (size_t i = 0; i < contents.count; i++) {
        remove_with_contents(documents, turn, contents.members[i]);
    }
    resource_list_free(&contents);
    for (size_t i = 0; resource->ranges && i < resource->ranges->count; i++) {
        sweeper_note_dropped(documents, turn, resource->ranges->ranges[i].id);
    }
    write_record(catalog, turn, resource->number, SLICE_NONE);
    resource_list_add(&catalog->to_withdraw, resource_share(resource));
    directory_remove(&catalog->working, resource->number);
}

static enum rc replace(struct documents *documents, struct turn *turn, struct catalog_op *change,
                       const struct resource *current)
{
    struct err *err = &change->op.err;
    bool sets_throughput = change->action == CATALOG_SET_THROUGHPUT;
    if (sets_throughput) {
        TRY(resource_parse(current->kind, current->settings.text, &change->definition, err));
    }
    struct resource *next = change->definition;
    if (current->kind == RESOURCE_CONTAINER) {
        TRY(settings_check_change(&current->settings, &next->settings, err));
    }
    TRY(check_name_is_free(&documents->catalog, current->parent, current, next, err));
    next->number = current->number;
    next->parent = current->parent;
    next->database = current->database;
    next->throughput = sets_throughput ? change->throughput : current->throughput;
    keep_debt(current, next);
    if (current->ranges) {
        next->ranges = range_set_share(current->ranges);
        resource_list_add(&documents->catalog.to_announce, resource_share(next));
    }
    if (next->settings.default_ttl != current->settings.default_ttl) {
        /* Nothing more expires until this is published, so the record holds all that has. */
        range_set_use_ttl(next->ranges, TTL_UNSET, turn->now_ms);
    }
    store_resource(documents, turn, next);
    return RC_OK;
}

static enum rc apply(struct shard_op *op, struct turn *turn)
{
    struct catalog_op *change = CONTAINER_OF(op, struct catalog_op, op);
    struct documents *documents = turn->tenant;
    if (change->action == CATALOG_UPSERT) {
        const struct resource *next = change->definition;
        const struct resource *namesake = directory_find_named(
            &documents->catalog.working, change->number, next->kind, next->settings.name);
        change->action = namesake ? CATALOG_REPLACE : CATALOG_CREATE;
        change->number = namesake ? namesake->number : change->number;
    }
    if (change->action == CATALOG_CREATE) {
        return create(documents, turn, change);
    }
    struct resource *current = directory_find(&documents->catalog.working, change->number);
    if (!current) {
        return err_set(&op->err, RC_NOT_FOUND, "the resource has been deleted");
    }
    if (!precondition_holds(change->precondition, current->version, CATALOG_RANGE.range)) {
        return err_set(&op->err, RC_PRECONDITION, "the ETag of '%s' does not meet the condition",
                       current->settings.name.ptr);
    }
    if (change->action != CATALOG_DELETE) {
        return replace(documents, turn, change, current);
    }
    remove_with_contents(documents, turn, current);
    return RC_OK;
}

void documents_change_catalog(struct documents *documents, struct catalog_op *change)
{
    change->op.apply = apply;
    change->op.form = &catalog_form;
    shard_submit(documents->catalog_shard, &change->op);
}
