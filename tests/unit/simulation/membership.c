/* membership.c: does what the operator's commands and each server's own upkeep do. */
#include "simulation/world.h"
#include "support/check.h"

#include <stdio.h>

size_t membership_count(void)
{
    size_t count = 0;
    REGION_EACH (region) {
        count += !region->is_removed && !region->is_leaving;
    }
    return count;
}

static bool knows_every_admission(const struct region *region)
{
    return documents_view(region->documents).member_span == world.region_count;
}

/* Two hubs that have not heard from each other would give out the same number, and the earlier of
 * the two regions would find itself removed. */
static bool can_admit(const struct region *region)
{
    return !region->is_removed && region_is_hub(region) && knows_every_admission(region);
}

static bool set_state(const struct region *at, const struct region *whose, enum member_state state)
{
    struct topology topology;
    struct err err;
    documents_topology(at->documents, &topology);
    if (topology.members[whose->index].state == MEMBER_UNUSED) {
        return false;
    }
    trace("r%u says that r%u is %s", at->index, whose->index, member_state_name(state));
    topology.members[whose->index].state = state;
    return documents_merge_topology(at->documents, &topology, &err) == RC_OK;
}

void membership_join(void)
{
    struct region *hub = any_region(can_admit);
    if (!hub || world.region_count == MAX_SITES) {
        return;
    }
    struct topology topology;
    struct member candidate = {0};
    uint32_t number = 0;
    snprintf(candidate.name, sizeof candidate.name, "r%zu", world.region_count);
    documents_topology(hub->documents, &topology);
    assert_ok(topology_admit(&topology, &candidate, region_wall_ms(hub), &number, &test_err));
    /* The newcomer would ask again until it had an answer. */
    region_mend_disk(hub);
    assert_ok(documents_merge_topology(hub->documents, &topology, &test_err));

    struct region *region = region_add();
    assert_ok(documents_join(region->documents, &topology, number, &test_err));
    trace("r%u joins through r%u", region->index, hub->index);
    tallies[TALLY_JOINS]++;
    assert_int_equal(number, region->index);
    /* It may catch up with a region that has been restored, and lack what that one does. */
    REGION_EACH (other) {
        KEY_EACH (key) {
            region->rolled_back.of[key->index] |= other->rolled_back.of[key->index];
        }
    }
}

static bool can_remove(const struct region *region)
{
    return !region->is_removed && !region->is_leaving && region_serves(region);
}

static void note_removal(struct region *region)
{
    trace("r%u is removed", region->index);
    region->is_removed = true;
    KEY_EACH (key) {
        for (int i = 0; i < key->write_count; i++) {
            key->waived |= key->writes[i].region == region->index ? only(i) : 0;
        }
    }
}

void membership_remove(struct region *region)
{
    struct region *remover = any_region(can_remove);
    if (remover && remover != region && !region->is_removed) {
        tallies[TALLY_REMOVALS]++;
        note_removal(region);
        set_state(remover, region, MEMBER_REMOVED);
    }
}

void membership_leave(struct region *region)
{
    struct region *remover = any_region(can_remove);
    if (remover && remover != region && !region->is_removed) {
        region->is_leaving = true;
        set_state(remover, region, MEMBER_LEAVING);
    }
}

/* A region that leaves in good order takes nothing with it that it has acknowledged. */
static void check_drained(const struct region *heir, const struct region *leaver)
{
    KEY_EACH (key) {
        write_set owed = key->acknowledged & ~key->waived & ~heir->has.of[key->index];
        WRITE_SET_EACH (i, key->container->may_be_deleted ? 0 : owed) {
            require(key->writes[i].region != leaver->index,
                    "r%u has drained r%u, and lacks write %d of c%zu/%s", heir->index,
                    leaver->index, i, key->container->index, key->id);
        }
    }
}

static enum member_state state_wanted(const struct region *region)
{
    if (region->is_removed) {
        return MEMBER_REMOVED;
    }
    return region->is_leaving ? MEMBER_LEAVING : MEMBER_ACTIVE;
}

static void tend_region(struct region *region)
{
    REGION_EACH (other) {
        struct region_view view = documents_view(region->documents);
        const struct link_state *link = &region->links[other->index];
        if (view.state == MEMBER_JOINING && link->has_caught_up) {
            set_state(region, region, MEMBER_ACTIVE);
        }
        if (!can_remove(region) || other == region || !view_has_peer(view, other->index)) {
            continue;
        }
        if (link->is_drained && !other->is_removed) {
            check_drained(region, other);
            tallies[TALLY_DEPARTURES]++;
            note_removal(other);
            set_state(region, other, MEMBER_REMOVED);
        } else if (world.is_healed && state_wanted(other) != MEMBER_ACTIVE) {
            /* The command may have failed, or have been lost with the disk that had it. */
            set_state(region, other, state_wanted(other));
        }
    }
}

void membership_tend(void)
{
    REGION_EACH (region) {
        if (region->documents) {
            tend_region(region);
        }
    }
}

bool membership_is_settled(void)
{
    unsigned members = 0;
    REGION_EACH (region) {
        members |= !region->is_removed ? 1U << region->index : 0;
    }
    REGION_EACH (region) {
        if (!region->is_removed &&
            !(can_remove(region) &&
              (documents_view(region->documents).peers | 1U << region->index) == members)) {
            return false;
        }
    }
    return true;
}
