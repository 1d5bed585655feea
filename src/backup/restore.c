#include "backup/restore.h"

#include "backup/filler.h"
#include "backup/replay.h"
#include "backup/restoration.h"
#include "documents/item.h"

static enum rc check_backup(void *context, size_t place, struct backup_reader *reader,
                            struct err *err)
{
    (void)context;
    (void)place;
    return backup_reader_check(reader, err);
}

enum rc restore_check(const struct series *series, size_t first, size_t last,
                      struct restore_watch *watch, struct err *err)
{
    watch->begin(watch, "Checking", series_size(series, first, last));
    return series_walk(series, (struct series_walk){first, last, check_backup, NULL, &watch->meter},
                       err);
}

struct restore {
    struct restore_plan *plan;
    struct restore_target target;
    struct restore_watch *watch;
    struct restoration record;
    struct filler *filler;
};

/* The other regions count as removed, so their outboxes' records become this one's. Its own number
 * stays, and with it the order of its versions. */
static void found_anew(struct topology *topology)
{
    struct topology fresh;
    topology_found(&fresh, topology->own_joined_ms);
    fresh.own = topology->own;
    memcpy(fresh.members, topology->members, sizeof fresh.members);
    for (size_t i = 0; i < MAX_REGIONS; i++) {
        if (member_replicates(&fresh.members[i])) {
            fresh.members[i].state = MEMBER_REMOVED;
        }
    }
    fresh.members[fresh.own].state = MEMBER_ACTIVE;
    fresh.members[fresh.own].joined_ms = fresh.own_joined_ms;
    *topology = fresh;
}

static void pause_outboxes(const struct directory *resources)
{
    struct resource_list all = directory_list(resources, ANY_PARENT);
    for (size_t i = 0; i < all.count; i++) {
        all.members[i]->outbox.is_paused = all.members[i]->outbox.was_enabled;
    }
    resource_list_free(&all);
}

static enum rc store_catalog(struct restore *restore, const struct topology *topology,
                             struct err *err)
{
    struct batch *image = &restore->plan->catalog.image;
    struct store_lease lease;
    archive_write_topology(image, topology);
    restoration_store(image, restore->record);
    TRY(store_claim(restore->target.store, SHARD_CATALOG, 0, &lease, err));
    return store_commit(restore->target.store, &lease, image, err);
}

static enum rc load_record(void *context, const struct backup_record *record, struct err *err)
{
    struct restore *restore = context;
    bool is_needless =
        restore->plan->container && record->kind != RECORD_PART && record->family == FAMILY_INDEX;
    return is_needless ? RC_OK : filler_add(restore->filler, record, err);
}

static enum rc load_rows(struct restore *restore, struct err *err)
{
    struct plan_reading reading = {false, load_record, restore, &restore->watch->meter};
    restore->watch->begin(restore->watch, "Loading", restore_plan_size(restore->plan, false));
    restore->filler = filler_new(restore->target.store, restore->target.run_bytes);
    return filler_finish(restore->filler, restore_plan_read(restore->plan, reading, err), err);
}

static enum rc fill_store(struct restore *restore, struct err *err)
{
    struct restore_plan *plan = restore->plan;
    struct topology topology;
    TRY(archive_read_topology(&plan->catalog.image, &topology, err));
    TRY(restoration_make_room(restore->target.store, err));
    found_anew(&topology);
    if (restore->target.pauses_outbox) {
        pause_outboxes(&plan->catalog.resources);
    }
    archive_write_resources(&plan->catalog.image, &plan->catalog.resources);

    struct topology replaying = topology;
    uint32_t peer = (topology.own + 1) % MAX_REGIONS;
    replaying.members[peer].state = MEMBER_ACTIVE;
    TRY(store_catalog(restore, &replaying, err));
    TRY(load_rows(restore, err));
    restore->watch->begin(restore->watch, "Replaying", restore_plan_size(plan, true));
    TRY(replay_writes(plan, restore->target.store, peer, &restore->watch->meter, err));

    restore->record.is_complete = true;
    return store_catalog(restore, &topology, err);
}

enum rc restore_run(struct restore_plan *plan, struct restore_target target,
                    struct restore_watch *watch, struct err *err)
{
    struct buffer shards = {0};
    restore_plan_list_shards(plan, &shards);
    struct restore restore = {plan, target, watch, {false, plan->spread, buffer_slice(&shards)}};
    enum rc rc = fill_store(&restore, err);
    buffer_free(&shards);
    return rc;
}

struct item_listing {
    struct horizon horizon;
    enum rc (*take)(void *context, struct slice item, struct err *err);
    void *context;
    enum rc rc;
    struct err *err;
};

static bool list_item(void *context, struct slice key, struct slice record)
{
    (void)key;
    struct item_listing *listing = context;
    struct version version;
    listing->rc = item_decode(record, &version, listing->err);
    if (listing->rc == RC_OK && !horizon_has_passed(listing->horizon, &version)) {
        listing->rc = listing->take(listing->context, version.body, listing->err);
    }
    return listing->rc == RC_OK;
}

enum rc restore_list_items(const struct restore_plan *plan, struct store *store,
                           enum rc (*take)(void *context, struct slice item, struct err *err),
                           void *context, struct err *err)
{
    const struct resource *container = plan->container;
    struct arena arena = {0};
    struct item_listing listing = {container->horizon, take, context, .err = err};
    horizon_advance(&listing.horizon, container->settings.default_ttl, plan->moment_ms);
    enum rc rc = RC_OK;
    for (size_t i = 0; i < container->ranges->count && rc == RC_OK && listing.rc == RC_OK; i++) {
        struct short_key prefix = key_of_kind(container->ranges->ranges[i].id, KEY_ITEM);
        struct store_scan scan = {NULL,
                                  FAMILY_DATA,
                                  key_span_of(&arena, key_slice(&prefix)),
                                  .read_once = true,
                                  .visit = list_item,
                                  .context = &listing};
        rc = store_scan(store, &scan, err);
    }
    arena_free(&arena);
    return rc == RC_OK ? listing.rc : rc;
}
