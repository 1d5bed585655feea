#include "documents/read.h"
#include "documents/replica/conflicts.h"
#include "documents/write.h"
#include "simulation/clients.h"
#include "simulation/history.h"
#include "support/check.h"

#include <inttypes.h>

/* Longer than probes are apart, so that whatever one of them would stir up has shown. */
static const uint64_t SILENCE_MS = 1200;
static const uint64_t PATIENCE_MS = 2 * MINUTE_MS;

static bool is_member(const struct region *region)
{
    return !region->is_removed;
}

/* Clocks are set to the latest that any has shown, since expiry does not go back. */
static void heal(void)
{
    world.is_healed = true;
    network_heal();
    uint64_t latest_ms = world_latest_ms();
    REGION_EACH (region) {
        region_set_skew(region, region->skew_ms + (int64_t)(latest_ms - region_wall_ms(region)));
    }
    REGION_EACH (region) {
        if (is_member(region)) {
            region_start(region);
            region_mend_disk(region);
        } else {
            region_stop(region);
        }
    }
}

static bool is_following_all(const struct region *region)
{
    REGION_EACH (other) {
        const struct link_state *link = &region->links[other->index];
        if (other != region && is_member(other) &&
            (!link->is_connected || (link->probing_since_ms > 0 &&
                                     link->probing_since_ms + SILENCE_MS < runtime_now_ms()))) {
            return false;
        }
    }
    return true;
}

static bool has_only_whole_ranges(const struct region *region)
{
    struct resource_list all = documents_list(region->documents, world.database);
    bool are_whole = true;
    for (size_t i = 0; i < all.count; i++) {
        const struct range_set *set = all.members[i]->ranges;
        for (size_t ordinal = 0; ordinal < set->count; ordinal++) {
            are_whole &= atomic_load(&set->ranges[ordinal].is_whole);
        }
    }
    resource_list_free(&all);
    return are_whole;
}

/* NULL once there is none. */
static const char *find_unrest(void)
{
    if (!membership_is_settled()) {
        return "the regions do not agree on who is a member";
    }
    if (runtime_now_ms() < world.busy_ms + SILENCE_MS) {
        return "replication does not fall silent";
    }
    REGION_EACH (region) {
        if (!is_member(region)) {
            continue;
        }
        if (!is_following_all(region)) {
            return "a region does not catch up";
        }
        if (disk_count(region->disk, KEY_RANGE_SIZE, KEY_SIBLINGS) > 0 ||
            disk_count(region->disk, KEY_RANGE_SIZE, KEY_UNTIDY) > 0) {
            return "tombstones or siblings are not collected";
        }
        if (!has_only_whole_ranges(region)) {
            return "a range stays in mid-copy";
        }
    }
    return NULL;
}

static void await_quiet(void)
{
    uint64_t deadline_ms = runtime_now_ms() + PATIENCE_MS;
    world.busy_ms = max_u64(world.busy_ms, runtime_now_ms());
    for (const char *unrest; (unrest = find_unrest());) {
        require(runtime_now_ms() < deadline_ms, "%s", unrest);
        runtime_run_for(200);
    }
}

static void describe_catalog(const struct region *region, struct buffer *out)
{
    struct resource_list all = documents_list(region->documents, ANY_PARENT);
    for (size_t i = 0; i < all.count; i++) {
        const struct resource *resource = all.members[i];
        struct resource *named = documents_find_named(region->documents, resource->parent,
                                                      resource->kind, resource->settings.name);
        resource_write_json(out, resource);
        buffer_printf(out, " has its name: %d\n", named == resource);
        resource_release(named);
    }
    resource_list_free(&all);
    struct topology topology;
    documents_topology(region->documents, &topology);
    for (size_t i = 0; i < world.region_count; i++) {
        buffer_printf(out, "%s\n", member_state_name(topology.members[i].state));
    }
}

/* What one region has of one container. */
struct findings {
    const struct container *container;
    struct contents contents;
    write_set kept[KEYS_PER_CONTAINER];
    size_t causes[CONFLICT_CAUSES];
    struct buffer *description;
};

static void read_items(const struct region *region, const struct resource *resource,
                       struct findings *findings)
{
    struct arena arena = {0};
    for (size_t i = 0; i < KEYS_PER_CONTAINER; i++) {
        const struct key *key = &findings->container->keys[i];
        struct item_operation read = {ITEM_READ, .address = key_address(key, resource, &arena)};
        struct item_operation *operations = &read;
        struct item_write request = {.container = resource,
                                     .range = read.address.range,
                                     .operations = &operations,
                                     .count = 1};
        read.err.code =
            item_read(region->documents, read.address, &arena, &read.version, &read.err);
        if (read.err.code == RC_UNAVAILABLE) {
            read.err.code = RC_OK;
            assert_ok(item_write_call(&request));
        }
        bool is_found = read.err.code == RC_OK;
        require(is_found || read.err.code == RC_NOT_FOUND, "a read fails: %s", read.err.text);
        require((is_found ? identify_version(key, &read.version) : ABSENT) ==
                    findings->contents.shown[i],
                "r%u: a read and a scan differ on c%zu/%s", region->index, key->container->index,
                key->id);
        if (is_found) {
            item_write_json(findings->description, resource, request.range, &read.version);
            buffer_byte(findings->description, '\n');
        }
        arena_free(&request.arena);
    }
    arena_free(&arena);
}

static bool note_conflict(void *context, const struct conflict *conflict)
{
    struct findings *findings = context;
    for (size_t i = 0; i < KEYS_PER_CONTAINER; i++) {
        const struct key *key = &findings->container->keys[i];
        if (key->range != conflict->range->ordinal ||
            model_find(key, conflict->loser.name) == ABSENT) {
            continue;
        }
        int loser = identify_version(key, &conflict->loser);
        require(conflict->cause == LOST_UNIQUE_KEY ? model_may_lose_unique_key(key, loser)
                                                   : model_has_concurrent(key, loser),
                "write %d of c%zu/%s is kept as a conflict, and had no rival", loser,
                key->container->index, key->id);
        findings->kept[i] |= only(loser);
        findings->causes[conflict->cause]++;
        buffer_printf(
            findings->description, "conflict %" PRIu64 ": write %d of %s, cause %d, %" PRIu64 "\n",
            conflict->number, loser, key->id, conflict->cause, conflict->record.name.number);
        return true;
    }
    violation("c%zu keeps a conflict that nobody wrote", findings->container->index);
}

static void check_accounted_for(const struct key *key, int shown, write_set kept,
                                int32_t default_ttl)
{
    write_set survivors = world_survivors(key);
    write_set accounted = only(shown) | kept | key->dismissed;
    accounted |= model_gone_without_cause(key);
    WRITE_SET_EACH (i, survivors) {
        accounted |= only(key->writes[i].replaced);
    }
    WRITE_SET_EACH (i, key->acknowledged & ~accounted) {
        bool is_lost = (key->waived & ~survivors & only(i)) != 0;
        bool has_expired = model_may_have_expired(key, i, world_latest_ms());
        bool is_too_old_to_keep =
            key->container->policy != CUSTOM &&
            (model_has_concurrent(key, i) || model_may_lose_unique_key(key, i)) &&
            key->writes[i].written_ms + 30 * DAY_MS <= world_latest_ms();
        require(key->writes[i].deletes || is_lost || has_expired || is_too_old_to_keep,
                "write %d of c%zu/%s was acknowledged, and has vanished", i, key->container->index,
                key->id);
        tallies[TALLY_LOST_WRITES] += is_lost;
        tallies[TALLY_EXPIRIES] += !is_lost && has_expired && !key->writes[i].deletes;
    }
    require(shown == ABSENT ||
                !model_has_expired(&key->writes[shown], default_ttl, world_latest_ms()),
            "write %d of c%zu/%s outlives its time", shown, key->container->index, key->id);
}

static void check_container(const struct region *region, const struct container *container,
                            const struct resource *resource, bool is_first,
                            struct buffer *description)
{
    struct findings findings = {container, .description = description};
    require(client_query(NULL, region, container, &findings.contents), "r%u does not serve c%zu",
            region->index, container->index);
    for (size_t i = 0; i < KEYS_PER_CONTAINER; i++) {
        const struct key *key = &container->keys[i];
        check_shown(NULL, region, key, world_survivors(key), findings.contents.shown[i]);
    }
    read_items(region, resource, &findings);
    assert_ok(conflicts_list_all(resource, 0, note_conflict, &findings, &test_err));
    check_whole_feed(region, container, &findings.contents);
    if (!is_first) {
        return;
    }
    check_feed_readers(region, container, &findings.contents);
    for (size_t i = 0; i < KEYS_PER_CONTAINER; i++) {
        check_accounted_for(&container->keys[i], findings.contents.shown[i], findings.kept[i],
                            resource->settings.default_ttl);
    }
    for (size_t cause = 0; cause < CONFLICT_CAUSES; cause++) {
        tallies[TALLY_LOST_TO_WRITE + cause] += findings.causes[cause];
    }
}

static bool has_kept_its_disk(const struct region *region)
{
    return is_member(region) && !region->was_restored;
}

static void check_existence(const struct container *container, bool exists)
{
    bool must_exist =
        container->index == 0 ||
        (!container->may_be_deleted && has_kept_its_disk(&world.regions[container->creator]));
    require(exists || !must_exist, "c%zu has vanished", container->index);
    REGION_EACH (region) {
        require(!exists || !(container->deleters >> region->index & 1) ||
                    !has_kept_its_disk(region),
                "c%zu was deleted, and is there", container->index);
    }
}

/* Checks it against the model, and appends all that must be the same in every region. */
static void check_region(const struct region *region, bool is_first, struct buffer *description)
{
    describe_catalog(region, description);
    for (size_t i = 0; i < world.container_count; i++) {
        struct resource *resource = container_in(region, &world.containers[i]);
        check_existence(&world.containers[i], resource != NULL);
        if (resource) {
            check_container(region, &world.containers[i], resource, is_first, description);
        }
        resource_release(resource);
    }
}

static void check_same(const struct region *a, struct slice a_text, const struct region *b,
                       struct slice b_text)
{
    while (a_text.len > 0 || b_text.len > 0) {
        struct slice a_line = slice_cut(&a_text, '\n');
        struct slice b_line = slice_cut(&b_text, '\n');
        require(slice_equal(a_line, b_line), "the regions differ\nr%u: %.*s\nr%u: %.*s", a->index,
                SLICE_ARG(slice_head(a_line, KIB)), b->index, SLICE_ARG(slice_head(b_line, KIB)));
    }
}

void verdict_reach(void)
{
    heal();
    await_quiet();
    const struct region *first = any_region(is_member);
    struct buffer expected = {0};
    check_region(first, true, &expected);
    REGION_EACH (region) {
        if (is_member(region) && region != first) {
            struct buffer found = {0};
            check_region(region, false, &found);
            check_same(first, buffer_slice(&expected), region, buffer_slice(&found));
            buffer_free(&found);
        }
    }
    buffer_free(&expected);
}
