/* world.h: the regions of one history, and all that happens to them. */
#pragma once

#include "documents/account.h"
#include "documents/item.h"
#include "simulation/disk.h"
#include "simulation/model.h"
#include "simulation/runtime.h"
#include "support/faulty_store.h"

enum {
    MAX_SITES = 7, /* Regions in one history, those that were removed included. */
    MIN_MEMBERS = 2,
    MAX_MEMBERS = 5,
    MAX_SKEW_MS = 20000
};

/* What all histories together must have met, so that they cannot pass by doing nothing. */
enum tally {
    TALLY_WRITES,
    TALLY_BATCHES,
    TALLY_UNCERTAIN_WRITES,
    TALLY_LOST_WRITES,
    TALLY_READS,
    TALLY_READS_DURING_COMMITS,
    TALLY_READS_HELD_BACK,
    TALLY_QUERIES,
    TALLY_FEED_MOVES,
    TALLY_LOST_TO_WRITE, /* These three are in the order of enum conflict_cause. */
    TALLY_LOST_TO_DELETE,
    TALLY_LOST_UNIQUE_KEY,
    TALLY_DISMISSALS,
    TALLY_EXPIRIES,
    TALLY_COPIES,
    TALLY_BROKEN_COPIES,
    TALLY_ADOPTIONS,
    TALLY_FOLDS,
    TALLY_RESTARTS,
    TALLY_RESTORES,
    TALLY_JOINS,
    TALLY_DEPARTURES,
    TALLY_REMOVALS,
    TALLY_CATALOG_CHANGES,
    TALLIES
};

extern uint64_t tallies[TALLIES];

struct region {
    uint32_t index; /* Also its number as a member. */
    bool is_leaving;
    bool was_restored;
    bool is_removed; /* By some other region. It may not have heard. */
    int64_t skew_ms;
    uint64_t latest_ms; /* That its clock had shown when it was last set. */

    struct disk *disk;
    struct knowledge has; /* All that the disk holds or has held. */
    struct disk *backup;  /* May be NULL. */
    struct knowledge backup_has;
    struct knowledge rolled_back;
    struct knowledge unpublished; /* What a commit that is under way has added to `has`. */

    struct documents *documents; /* NULL while it is down. */
    struct faulty_store faults;
    struct shard_host host;
    struct account_hooks hooks;
    struct link_state links[MAX_SITES];
};

extern struct world {
    struct region regions[MAX_SITES];
    size_t region_count;
    struct container containers[MAX_CONTAINERS];
    size_t container_count;
    struct key keys[MAX_KEYS];
    uint32_t database;
    size_t ranges_per_container;
    bool has_large_items; /* So that a copy takes several parts. */
    bool dooms_copy;      /* Every write is large, and the next copy is cut short. */
    bool is_healed;
    struct region *interrupted_sender; /* Of a copy that has just been cut short, or NULL. */

    uint64_t leaps_ms; /* What all clocks have skipped. */
    uint64_t busy_ms;  /* Until when a link was stalled, or carried more than probes. */
    int last_serial;
} world;

#define REGION_EACH(each)                                                                     \
    for (struct region * (each) = world.regions; (each) < world.regions + world.region_count; \
         (each)++)

#define KEY_EACH(each)                     \
    for (struct key * (each) = world.keys; \
         (each) < world.keys + world.container_count * KEYS_PER_CONTAINER; (each)++)

/* regions.c: their disks, processes and clocks. */

struct region *region_add(void);
void region_start(struct region *region);
void region_stop(struct region *region); /* Time passes. Both accept one that is already so. */
void region_mend_disk(struct region *region);
void region_back_up(struct region *region);
void region_restore(struct region *region);
void region_free(struct region *region);
void region_set_skew(struct region *region, int64_t skew_ms);
uint64_t region_wall_ms(const struct region *region);

/* It runs, and thinks that it may serve clients. */
bool region_serves(const struct region *region);
bool region_is_hub(const struct region *region);

/* NULL if there is none. */
struct region *any_region(bool (*suits)(const struct region *region));

/* As far as its clock, or any clock, has ever got. */
uint64_t region_latest_ms(const struct region *region);
uint64_t world_latest_ms(void);

/* The writes that some member's disk has had. */
write_set world_survivors(const struct key *key);

/* Call for each new write. It marks what the past of its region excuses. */
void key_note_write(struct key *key, int index);

/* network.c: a feeder and a follower for each ordered pair, and the frames between them. */

void network_begin(void);

/* Makes the links that are missing, and ends those to regions that are no longer peers. */
void network_tend(void);
void network_wake(const struct region *region);

/* Breaks the link, and lets no other be made for this long. */
void network_cut(const struct region *follower, const struct region *feeder, uint64_t ms);
void network_isolate(const struct region *region, uint64_t ms);

/* Lifts that for one link. */
void network_open(const struct region *follower, const struct region *feeder);

/* Holds up frames in one direction, on both links, without breaking them. */
void network_stall(const struct region *from, const struct region *to, uint64_t ms);
void network_heal(void);

/* Breaks all its links, and waits until its ends of them are gone. */
void network_detach(const struct region *region);

/* membership.c: regions join, leave and are removed. A step that fails is left to membership_tend.
 */

void membership_join(void);
void membership_leave(struct region *region);
void membership_remove(struct region *region);
void membership_tend(void);
size_t membership_count(void);

/* Every member is active, and knows of all the others and of every removal. */
bool membership_is_settled(void);

/* containers.c: changes of the catalog, at any region that takes itself for the hub. */

void containers_begin(void);
void containers_create(void);
void containers_replace(void);
void containers_delete(void);

/* The caller releases it. NULL if the region does not have it. */
struct resource *container_in(const struct region *region, const struct container *container);

/* One that has not been deleted, as a rule. */
struct container *any_container(void);
struct key *any_shared_key(void);

struct partition key_partition(const struct key *key, const struct resource *container);
struct item_address key_address(const struct key *key, const struct resource *container,
                                struct arena *arena);
