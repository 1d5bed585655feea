#include "simulation/witness.h"

#include "documents/replica/holding.h"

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

static write_set writes_in(const struct key *key, struct reader versions)
{
    write_set found = 0;
    while (versions.rest.len > 0 && !versions.failed) {
        found |= only(model_find(key, version_take(&versions).name));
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

/* A copy brings no version that has been replaced or collected, so for those it takes the vector's
 * word. A folded entry also covers writes that no longer exist anywhere, and those do not count. */
static write_set known_from(const struct region *region, const struct key *key,
                            struct stored_item stored)
{
    write_set known = region->has.of[key->index];
    known |= writes_in(key, (struct reader){stored.shown});
    known |= writes_in(key, siblings_open(stored.siblings, &(uint64_t){0}, &(bool){false}));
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

static void witness_range(struct region *region, struct range_id id, struct slice log_state)
{
    struct range_note note;
    struct err err;
    struct arena arena = {0};
    require(range_note_decode(log_note_in(log_state), &note, &err) == RC_OK, "%s", err.text);
    tallies[TALLY_FOLDS] += is_folded(note.held);
    KEY_EACH (key) {
        if (range_number(key->container->number, key->range) != id.range) {
            continue;
        }
        struct record_keys keys = keys_of(key, id, &arena);
        struct stored_item stored = {disk_get(region->disk, keys.shown),
                                     disk_get(region->disk, keys.siblings), note.held};
        write_set known = known_from(region, key, stored);
        if (known != region->has.of[key->index]) {
            trace("    r%u has %#llx of c%zu/%s%s", region->index, (unsigned long long)known,
                  key->container->index, key->id, note.ceiling.len > 0 ? ", in mid-copy" : "");
        }
        region->has.of[key->index] = known;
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

struct sighting witness_turn(const struct region *region, const struct key *key,
                             const struct range *range, struct turn *turn)
{
    struct record_keys keys = keys_of(key, range->id, &turn->arena);
    struct stored_item stored = {get_in_turn(region, turn, keys.shown),
                                 get_in_turn(region, turn, keys.siblings),
                                 buffer_slice(&range->state.replica.progress.held)};
    return (struct sighting){known_from(region, key, stored),
                             first_write(writes_in(key, (struct reader){stored.shown}), 0)};
}
