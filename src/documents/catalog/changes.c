/* changes.c: creates, replaces and deletes resources. Of several regions only the hub does, which
 * keeps their names and numbers apart. */
#include "base/random.h"
#include "documents/catalog/catalog.h"
#include "documents/forms.h"

enum {
    MAX_RESOURCES = 1000000,
    UNITS_PER_RANGE = 10000,
    LEAST_SKIPPED_NUMBERS = 4096
};

static void store_version(struct turn *turn, struct resource *resource, struct version_name name)
{
    resource->version = name;
    resource->modified_ms = turn->now_ms;
    if (resource->ranges) {
        resource->horizon = range_set_horizon(resource->ranges, turn->now_ms);
    }
    catalog_store(turn, resource);
}

static void make_ranges(struct documents *documents, struct resource *container)
{
    size_t needed =
        (container->throughput.units_per_second + UNITS_PER_RANGE - 1) / UNITS_PER_RANGE;
    size_t count =
        min_u64(max_u64(documents->config.ranges_per_container, needed), MAX_RANGES_PER_CONTAINER);
    container->ranges = range_set_new(container->number, count);
    for (uint32_t i = 0; i < count; i++) {
        container->ranges->ranges[i].first =
            partition_boundary(&container->settings.partitioning, i, count);
    }
    catalog_place_ranges(documents, container);
}

/* A peer may know of numbers that this region does not: those of an earlier hub, or its own from
 * before it was restored. Unless that is ruled out, it leaves a gap of a random size. */
static uint32_t next_number(const struct catalog *catalog)
{
    struct region_view view = topology_view(&catalog->topology);
    bool knows_all = catalog->has_created || (catalog->heard_from & view.peers) == view.peers;
    if (view.peers == 0 || (catalog->last_creator == view.own && knows_all)) {
        return catalog->last_resource + 1;
    }
    uint16_t more = 0;
    random_fill(&more, sizeof more);
    return catalog->last_resource + LEAST_SKIPPED_NUMBERS + more;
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
    resource->number = next_number(catalog);
    if (resource->number > MAX_RESOURCE_NUMBER) {
        return err_set(err, RC_QUOTA, "the account has used up its %d resource ids",
                       MAX_RESOURCE_NUMBER);
    }
    catalog->last_resource = resource->number;
    catalog->last_creator = catalog->topology.own;
    catalog->has_created = true;
    resource->created = catalog_next_name(turn);
    resource->parent = change->number;
    resource->database = parent ? parent->database : resource->number;
    resource->throughput = change->throughput;
    if (resource->kind == RESOURCE_CONTAINER) {
        make_ranges(documents, resource);
    }
    store_version(turn, resource, resource->created);
    return RC_OK;
}

static enum rc replace(struct documents *documents, struct turn *turn, struct catalog_op *change,
                       const struct resource *current)
{
    struct err *err = &change->op.err;
    bool renames = change->action == CATALOG_RENAME;
    bool sets_throughput = renames || change->action == CATALOG_SET_THROUGHPUT;
    if (change->action != CATALOG_REPLACE && !renames) {
        TRY(resource_parse(current->kind, current->settings.text, &change->definition, err));
    }
    struct resource *next = change->definition;
    if (current->kind == RESOURCE_CONTAINER) {
        struct settings before = current->settings;
        before.name = renames ? next->settings.name : before.name;
        TRY(settings_check_change(&before, &next->settings, err));
    }
    TRY(check_name_is_free(&documents->catalog, current->parent, current, next, err));
    next->number = current->number;
    next->parent = current->parent;
    next->database = current->database;
    next->throughput = sets_throughput ? change->throughput : current->throughput;
    next->created = current->created;
    struct outbox_settings outbox =
        change->action == CATALOG_SET_OUTBOX ? change->outbox : current->outbox;
    outbox.was_enabled = current->outbox.was_enabled || outbox.targets.len > 0;
    resource_set_outbox(next, outbox);
    if (current->ranges) {
        next->ranges = range_set_share(current->ranges);
    }
    if (next->settings.default_ttl != current->settings.default_ttl) {
        /* Nothing more expires until this is published, so the record holds all that has. */
        range_set_use_ttl(next->ranges, TTL_UNSET, turn->now_ms);
    }
    store_version(turn, next, catalog_next_name(turn));
    return RC_OK;
}

static enum rc apply(struct shard_op *op, struct turn *turn)
{
    struct catalog_op *change = CONTAINER_OF(op, struct catalog_op, op);
    struct documents *documents = turn->tenant;
    struct region_view view = topology_view(&documents->catalog.topology);
    if (view.hub != view.own || view.state != MEMBER_ACTIVE) {
        return err_set(&op->err, RC_UNAVAILABLE,
                       "this region is not the one that changes databases and containers");
    }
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
    catalog_next_name(turn);
    catalog_remove(turn, current);
    return RC_OK;
}

static struct shard_op *prepare(struct catalog_op *change)
{
    change->op.apply = apply;
    change->op.form = catalog_op_form;
    return &change->op;
}

void documents_change_catalog_here(struct documents *documents, struct catalog_op *change)
{
    shard_submit(documents->catalog_shard, prepare(change));
}

enum rc documents_call_catalog_here(struct documents *documents, struct catalog_op *change)
{
    return shard_call(documents->catalog_shard, prepare(change));
}

void documents_change_catalog(struct documents *documents, struct catalog_op *change)
{
    struct account_hooks *hooks = atomic_load(&documents->hooks);
    if (hooks && documents_view(documents).peers != 0) {
        hooks->relay(hooks, change);
    } else {
        documents_change_catalog_here(documents, change);
    }
}

enum rc documents_call_catalog(struct documents *documents, struct catalog_op *change,
                               struct err *err)
{
    SHARD_AWAIT(&change->op, documents_change_catalog(documents, change));
    resource_release(change->definition);
    change->definition = NULL;
    *err = change->op.err;
    return err->code;
}
