#include "simulation/clients.h"
#include "simulation/witness.h"
#include "support/check.h"

static const uint64_t EPOCH_MS = 21000 * DAY_MS;

/* Longer than clocks differ. A restored region's numbers must pass those that it has lost. */
static const uint64_t RESTORE_TAKES_MS = 3 * (uint64_t)MAX_SKEW_MS;

struct world world;
uint64_t tallies[TALLIES];

uint64_t region_wall_ms(const struct region *region)
{
    return (uint64_t)((int64_t)(EPOCH_MS + world.leaps_ms + runtime_now_ms()) + region->skew_ms);
}

/* A host's clock takes no argument. */
#define DEFINE_CLOCK(index)                           \
    static uint64_t clock_##index(void)               \
    {                                                 \
        return region_wall_ms(&world.regions[index]); \
    }
DEFINE_CLOCK(0)
DEFINE_CLOCK(1)
DEFINE_CLOCK(2)
DEFINE_CLOCK(3)
DEFINE_CLOCK(4)
DEFINE_CLOCK(5)
DEFINE_CLOCK(6)
static uint64_t (*const CLOCKS[MAX_SITES])(void) = {clock_0, clock_1, clock_2, clock_3,
                                                    clock_4, clock_5, clock_6};

uint64_t region_latest_ms(const struct region *region)
{
    return max_u64(region->latest_ms, region_wall_ms(region));
}

uint64_t world_latest_ms(void)
{
    uint64_t latest_ms = 0;
    REGION_EACH (region) {
        latest_ms = max_u64(latest_ms, region_latest_ms(region));
    }
    return latest_ms;
}

void region_set_skew(struct region *region, int64_t skew_ms)
{
    trace("r%u sets its clock off by %lld ms", region->index, (long long)skew_ms);
    region->latest_ms = region_latest_ms(region);
    region->skew_ms = skew_ms;
}

write_set world_survivors(const struct key *key)
{
    write_set survivors = 0;
    REGION_EACH (region) {
        survivors |= region->is_removed ? 0 : region->has.of[key->index];
    }
    return survivors;
}

void key_note_write(struct key *key, int index)
{
    const struct write *write = &key->writes[index];
    const struct region *region = &world.regions[write->region];
    key->waived |= region->is_removed ? only(index) : 0;
    key->pardoned |= region->rolled_back.of[key->index] & ~write->knew;
}

bool region_serves(const struct region *region)
{
    struct err err;
    return region->documents && documents_view(region->documents).state == MEMBER_ACTIVE &&
           documents_check_catalog(region->documents, &err) == RC_OK;
}

bool region_is_hub(const struct region *region)
{
    return region_serves(region) && documents_view(region->documents).hub == region->index;
}

struct region *any_region(bool (*suits)(const struct region *region))
{
    struct region *suitable[MAX_SITES];
    size_t count = 0;
    REGION_EACH (region) {
        if (suits(region)) {
            suitable[count++] = region;
        }
    }
    return count > 0 ? suitable[any_below(count)] : NULL;
}

static void on_stored(void *context, const struct batch *batch)
{
    struct region *region = context;
    struct knowledge before = region->has;
    witness_commit(region, batch);
    if (!world.is_healed && one_in(8)) {
        KEY_EACH (key) {
            region->unpublished.of[key->index] =
                region->has.of[key->index] & ~before.of[key->index];
        }
        client_read_during_commit(region);
        region->unpublished = (struct knowledge){0};
    }
}

static void on_catalog_changed(struct account_hooks *hooks)
{
    network_wake(CONTAINER_OF(hooks, struct region, hooks));
}

struct region *region_add(void)
{
    struct region *region = &world.regions[world.region_count];
    region->index = (uint32_t)world.region_count++;
    region->disk = disk_new();
    region->host = (struct shard_host){.store = &region->faults.store,
                                       .wall_ms = CLOCKS[region->index],
                                       .spread = 1 + (uint32_t)one_in(3)};
    region->hooks.changed = on_catalog_changed;
    region_start(region);
    return region;
}

void region_start(struct region *region)
{
    if (region->documents) {
        return;
    }
    trace("r%u starts", region->index);
    region->disk->stored = on_stored;
    region->disk->context = region;
    faulty_store_init(&region->faults, &region->disk->store);
    memset(region->links, 0, sizeof region->links);
    region->host.writers = pool_new("writer", 1);
    struct documents *documents = NULL;
    assert_ok(documents_open(&region->host, (struct documents_config){world.ranges_per_container},
                             &documents, &test_err));
    documents_set_hooks(documents, &region->hooks);
    region->documents = documents;
}

/* As in a crash, whatever it has yet to commit is lost. */
void region_stop(struct region *region)
{
    struct documents *documents = region->documents;
    if (!documents) {
        return;
    }
    trace("r%u stops", region->index);
    region->faults.next_commit = COMMIT_IS_LOST;
    region->faults.claims_fail = true;
    region->documents = NULL;
    network_detach(region);
    pool_free(region->host.writers);
    documents_close(documents);
}

void region_mend_disk(struct region *region)
{
    if (region->documents) {
        faulty_store_init(&region->faults, &region->disk->store);
    }
}

static void drop_backup(struct region *region)
{
    store_close(region->backup ? &region->backup->store : NULL);
    region->backup = NULL;
}

void region_back_up(struct region *region)
{
    trace("r%u is backed up", region->index);
    drop_backup(region);
    region->backup = disk_clone(region->disk);
    region->backup_has = region->has;
}

static void note_rollback(struct region *region, struct key *key)
{
    write_set gone = region->has.of[key->index] & ~region->backup_has.of[key->index];
    region->rolled_back.of[key->index] |= gone;
    key->rolled_back |= gone;
    WRITE_SET_EACH (i, gone) {
        key->waived |= key->writes[i].region == region->index ? only(i) : 0;
    }
}

void region_restore(struct region *region)
{
    region_stop(region);
    trace("r%u is restored", region->index);
    tallies[TALLY_RESTORES]++;
    region->was_restored = true;
    world.leaps_ms += RESTORE_TAKES_MS;
    KEY_EACH (key) {
        note_rollback(region, key);
    }
    store_close(&region->disk->store);
    region->disk = disk_clone(region->backup);
    region->has = region->backup_has;
    region_start(region);
}

void region_free(struct region *region)
{
    region_stop(region);
    drop_backup(region);
    store_close(&region->disk->store);
}
