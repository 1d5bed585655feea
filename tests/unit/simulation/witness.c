#include "simulation/witness.h"

#include "documents/replica/holding.h"
#include "simulation/clients.h"

struct stored_item {
    struct slice shown;
    struct slice siblings;
    struct slice held; /* The range's vector. */
};

struct record_keys {
    struct slice shown;
    struct slice siblings;
};

static struct record_keys keys_of(const struct key *key, struct range_id id, struct arena *arena)
{
    struct slice name = slice_of(key->record_name, key->record_name_size);
    struct short_key shown = key_of_range(id);
    struct short_key siblings = key_of_kind(id, KEY_SIBLINGS);
    return (struct record_keys){key_join(arena, key_slice(&shown), name),
                                key_join(arena, key_slice(&siblings), name)};
}

static bool says_the_same(const struct write *write, const struct version *version)
{
    return write->written_ms == version->written_ms && write->deletes == (version->body.len == 0) &&
           (write->deletes || has_serial(version, write->serial));
}

/* The only version that a region makes up is one that repeats an orphan. */
static int note_adoption(struct key *key, const struct version *version)
{
    const struct region *region = &world.regions[origin_member(version->name.origin)];
    write_set knew = region->has.of[key->index];
    int orphan = ABSENT;
    WRITE_SET_EACH (i, knew & key->waived) {
        orphan = says_the_same(&key->writes[i], version) ? i : orphan; /* The last of a batch. */
    }
    require(orphan != ABSENT, "c%zu/%s has a version that nobody wrote", key->container->index,
            key->id);
    require(key->write_count < MAX_WRITES_PER_KEY, "the model has no room for more writes");
    int index = key->write_count++;
    trace("r%u adopts write %d of c%zu/%s as %d", region->index, orphan, key->container->index,
          key->id, index);
    tallies[TALLY_ADOPTIONS]++;
    struct write *write = &key->writes[index];
    *write = key->writes[orphan];
    write->name = version->name;
    write->region = region->index;
    write->knew = knew;
    write->replaced = orphan;
    key_note_write(key, index);
    return index;
}

static write_set writes_in(struct key *key, struct reader versions)
{
    write_set found = 0;
    while (versions.rest.len > 0 && !versions.failed) {
        struct version version = version_take(&versions);
        int write = model_find(key, version.name);
        found |= only(write == ABSENT && !version.forgets ? note_adoption(key, &version) : write);
    }
    return found;
}

static bool lists(struct slice vector, struct version_name name)
{
    for (size_t i = 0; i < vector_count(vector); i++) {
        struct version_name entry = vector_entry(vector, i);
        if (entry.origin == name.origin && entry.number >= name.number) {
            return true;
        }
    }
    return false;
}

static write_set writes_stored(struct key *key, struct stored_item stored)
{
    write_set shown = writes_in(key, (struct reader){stored.shown});
    return shown | writes_in(key, siblings_open(stored.siblings, &(uint64_t){0}, &(bool){false}));
}

/* A copy brings no version that has been replaced or collected, so for those it takes the vector's
 * word. A folded entry also covers writes that no longer exist anywhere, and those do not count. */
static write_set known_from(const struct region *region, struct key *key, struct stored_item stored)
{
    write_set known = region->has.of[key->index] | writes_stored(key, stored);
    write_set survivors = world_survivors(key);
    for (int i = 0; i < key->write_count; i++) {
        struct version_name name = key->writes[i].name;
        if (!(known & only(i)) &&
            (survivors & only(i) ? vector_covers(stored.held, name) : lists(stored.held, name))) {
            known |= only(i);
        }
    }
    return model_with_past(key, known);
}

static bool is_folded(struct slice vector)
{
    for (size_t i = 0; i < vector_count(vector); i++) {
        struct version_name name = vector_entry(vector, i);
        name.origin ^= 2; /* Another incarnation of the same member. */
        if (vector_covers(vector, name)) {
            return true;
        }
    }
    return false;
}

/* Not if the number has gone to another container, since a restore lost this one. */
static bool has_container(const struct region *region, const struct container *container)
{
    struct resource *found =
        region->documents ? documents_find(region->documents, container->number) : NULL;
    bool is_another = found && version_name_compare(found->created, container->created) != 0;
    resource_release(found);
    return !is_another;
}

/* A member whose admission was lost with the hub, and which has a lost region's write. */
static bool has_unknown_rival(const struct region *region, const struct key *key)
{
    REGION_EACH (other) {
        bool is_unknown =
            region->documents && other->index >= documents_view(region->documents).member_span;
        if (is_unknown && (other->has.of[key->index] & ~region->has.of[key->index] & key->waived)) {
            return true;
        }
    }
    return false;
}

/* One region's fast clock must not remove an item from the others. */
static void check_expired_everywhere(const struct region *region, const struct key *key, int write)
{
    uint64_t agreed_ms = region_latest_ms(region);
    REGION_EACH (other) {
        if (!other->is_removed && view_has_peer(documents_view(region->documents), other->index)) {
            agreed_ms = min_u64(agreed_ms, region_latest_ms(other));
        }
    }
    require(model_may_have_expired(key, write, max_u64(agreed_ms, key->container->defined_ms)),
            "r%u collects write %d of c%zu/%s, which has not expired everywhere", region->index,
            write, key->container->index, key->id);
}

static void note_collection(const struct region *region, struct key *key, write_set gone,
                            bool is_whole)
{
    if (has_unknown_rival(region, key)) {
        key->pardoned |= gone;
    }
    /* A copy may bring the effect of a collected deletion, which is then lost with its sender. */
    WRITE_SET_EACH (collected, is_whole ? 0 : key->collected) {
        key->pardoned |= gone & key->writes[collected].knew;
    }
    write_set undisputed = gone & ~key->collected & ~model_past(key, only(key->write_count - 1));
    WRITE_SET_EACH (i, region->documents ? undisputed : 0) {
        if (!key->writes[i].deletes && !model_has_concurrent(key, i) &&
            !model_may_lose_unique_key(key, i)) {
            check_expired_everywhere(region, key, i);
        }
    }
    key->collected |= gone;
}

static void witness_key(struct region *region, struct key *key, struct stored_item item,
                        bool is_whole)
{
    write_set stored = writes_stored(key, item);
    write_set known = known_from(region, key, item);
    if (known != region->has.of[key->index]) {
        trace("    r%u has %#llx of c%zu/%s%s", region->index, (unsigned long long)known,
              key->container->index, key->id, is_whole ? "" : ", in mid-copy");
    }
    region->has.of[key->index] = known;
    write_set uncovered = 0;
    WRITE_SET_EACH (i, is_whole ? known & key->waived : known) {
        uncovered |= vector_covers(item.held, key->writes[i].name) ? 0 : only(i);
    }
    key->orphaned |= is_whole ? uncovered : 0;
    key->skipped |= is_whole ? 0 : uncovered & ~stored;
    note_collection(region, key, known & ~model_past(key, known) & ~stored, is_whole);

    write_set replaced = stored & model_past(key, stored);
    if (replaced != 0 && !key->has_false_rivals) {
        write_set excused = (model_with_past(key, key->collected) & key->skipped) | key->orphaned;
        require((replaced & ~excused) == 0,
                "r%u keeps write %d of c%zu/%s beside one that replaced it", region->index,
                first_write(replaced, 0), key->container->index, key->id);
        key->has_false_rivals = true;
    }
}

static void witness_range(struct region *region, struct range_id id, struct slice log_state)
{
    struct range_note note;
    struct err err;
    struct arena arena = {0};
    require(range_note_decode(log_note_in(log_state), &note, &err) == RC_OK, "%s", err.text);
    tallies[TALLY_FOLDS] += is_folded(note.held);
    KEY_EACH (key) {
        if (range_number(key->container->number, key->range) != id.range ||
            !has_container(region, key->container)) {
            continue;
        }
        struct record_keys keys = keys_of(key, id, &arena);
        struct stored_item stored = {disk_get(region->disk, keys.shown),
                                     disk_get(region->disk, keys.siblings), note.held};
        witness_key(region, key, stored, note.ceiling.len == 0);
    }
    arena_free(&arena);
}

void witness_commit(struct region *region, const struct batch *batch)
{
    for (const struct batch_change *change = batch_first(batch, FAMILY_DATA); change;
         change = batch_next(change)) {
        struct reader key = {.rest = change->key};
        struct range_id id = {.shard = (uint32_t)take_fixed(&key, sizeof id.shard)};
        id.range = (uint32_t)take_fixed(&key, sizeof id.range);
        if (id.shard != SHARD_CATALOG && take_fixed(&key, 1) == KEY_LOG_STATE) {
            witness_range(region, id, change->value);
        }
    }
}

static struct slice get_in_turn(const struct region *region, struct turn *turn, struct slice key)
{
    struct slice value;
    return batch_find(&turn->batch, FAMILY_DATA, key, &value) ? value : disk_get(region->disk, key);
}

struct sighting witness_turn(const struct region *region, struct key *key,
                             const struct range *range, struct turn *turn)
{
    struct record_keys keys = keys_of(key, range->id, &turn->arena);
    struct stored_item stored = {get_in_turn(region, turn, keys.shown),
                                 get_in_turn(region, turn, keys.siblings),
                                 buffer_slice(&range->state.replica.progress.held)};
    return (struct sighting){known_from(region, key, stored),
                             first_write(writes_in(key, (struct reader){stored.shown}), 0)};
}
