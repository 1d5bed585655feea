#include "broker/standing.h"

#include "broker/records.h"
#include "documents/account.h"

static const uint64_t SILENCE_MS = 5 * SECOND_MS;

void carry_terms(struct courier *courier, struct pair_terms *terms)
{
    CARRY(courier, terms->id);
    CARRY(courier, terms->role);
    CARRY(courier, terms->term);
    CARRY(courier, terms->is_founder);
    CARRY(courier, terms->definitions_only);
    CARRY(courier, terms->partner);
    courier->in.failed |= terms->role >= PAIR_ROLES;
}

bool progress_is_live(const struct pair_progress *progress, uint64_t now_ms)
{
    return progress->heard_ms + SILENCE_MS > now_ms;
}

void carry_progress(struct courier *courier, struct pair_progress *progress)
{
    CARRY(courier, progress->heard_ms);
    CARRY(courier, progress->synced_ms);
    CARRY(courier, progress->position);
    CARRY(courier, progress->made.messages);
    CARRY(courier, progress->made.events);
    CARRY(courier, progress->held.messages);
    CARRY(courier, progress->held.events);
    CARRY(courier, progress->is_copying);
}

void carry_standing(struct courier *courier, struct pair_standing *standing)
{
    carry_terms(courier, &standing->terms);
    carry_progress(courier, &standing->progress);
    CARRY(courier, standing->has_met);
    CARRY(courier, standing->has_copy);
    CARRY(courier, standing->has_leftovers);
    CARRY(courier, standing->range);
    CARRY(courier, standing->draft);
    carry_slice(courier, &standing->keys);
    CARRY(courier, standing->account);
    CARRY(courier, standing->last_range);
    CARRY(courier, standing->gap_era);
    CARRY(courier, standing->gap_through);
}

/* Keys */

void key_set_put(struct buffer *out, const struct key_set *set)
{
    put_varint(out, set->region);
    access_rules_put(out, &set->access);
    put_sized(out, set->blob_key);
}

static bool key_set_take(struct reader *sets, struct key_set *out)
{
    out->region = take_varint(sets);
    access_rules_take(sets, &out->access);
    out->blob_key = take_sized(sets);
    return !sets->failed;
}

void standing_set_keys(struct broker *broker, struct slice sets)
{
    if (!slice_equal(sets, broker->standing.keys)) {
        buffer_set(&broker->key_sets, sets);
        broker->standing.keys = buffer_slice(&broker->key_sets);
        standing_note_change(broker);
    }
}

/* Keys go from the active side to the passive, which may one day have to take its clients. The
 * active side only brings up to date the set that it has from when the partner served. */
void standing_adopt_keys(struct broker *broker, struct slice partners_sets, uint64_t own_region)
{
    bool is_passive = broker->standing.terms.role == ROLE_PASSIVE;
    struct reader known = {is_passive ? partners_sets : broker->standing.keys};
    struct buffer sets = {0};
    struct key_set latest;
    bool has_latest = key_set_take(&(struct reader){partners_sets}, &latest);
    for (struct key_set set; key_set_take(&known, &set);) {
        if (set.region != own_region) {
            key_set_put(&sets, has_latest && set.region == latest.region ? &latest : &set);
        }
    }
    standing_set_keys(broker, buffer_slice(&sets));
    buffer_free(&sets);
}

void standing_forget_keys(struct broker *broker)
{
    const struct pair_terms *terms = &broker->standing.terms;
    struct reader known = {broker->standing.keys};
    struct buffer sets = {0};
    for (struct key_set set; key_set_take(&known, &set);) {
        if (terms->role != ROLE_UNPAIRED && set.region == terms->partner) {
            key_set_put(&sets, &set);
        }
    }
    standing_set_keys(broker, buffer_slice(&sets));
    buffer_free(&sets);
}

/* The record */

static struct short_key standing_key(const struct broker *broker)
{
    return key_of_kind((struct range_id){broker->number}, KEY_PAIRING);
}

void standing_plan_gap(struct turn *turn)
{
    struct broker *broker = turn->tenant;
    struct short_key key = key_of_kind(broker_range(broker), KEY_NAMESPACE);
    broker->standing.gap_era = broker->standing.terms.term;
    broker->standing.gap_through = take_varint(&(struct reader){record_get(turn, key_slice(&key))});
}

/* A store that was restored from a backup is a new account's, which has no partner, and
 * keys of its own. */
static enum rc disown_if_restored(struct turn *turn, struct err *err)
{
    struct broker *broker = turn->tenant;
    struct pair_standing *standing = &broker->standing;
    struct topology topology = {0};
    enum rc rc = documents_peek_topology(turn->store, &topology, err);
    TRY(rc == RC_NOT_FOUND ? RC_OK : rc);
    if (topology.account_id != standing->account) {
        if (!role_serves(standing->terms.role)) {
            standing->terms.term++;
            standing_plan_gap(turn);
        }
        standing->terms = (struct pair_terms){.term = standing->terms.term};
        standing->has_met = false;
        standing->keys = SLICE_NONE;
        broker->key_sets.len = 0;
        broker->standing_changed = true;
    }
    return RC_OK;
}

enum rc standing_load(struct turn *turn, struct err *err)
{
    struct broker *broker = turn->tenant;
    struct pair_standing *standing = &broker->standing;
    struct short_key key = standing_key(broker);
    struct courier courier = {0};
    *standing = (struct pair_standing){0};
    TRY(turn_get(turn, FAMILY_DATA, key_slice(&key), &courier.in.rest, err));
    if (courier.in.rest.ptr) {
        carry_standing(&courier, standing);
    }
    if (courier.in.failed) {
        return turn_corrupt(turn, "a namespace's pairing", err);
    }
    buffer_set(&broker->key_sets, standing->keys);
    standing->keys = buffer_slice(&broker->key_sets);
    standing->progress.heard_ms = 0;
    atomic_store(&broker->range, standing->range);
    broker->standing_changed = false;
    TRY(standing->terms.id != 0 ? disown_if_restored(turn, err) : RC_OK);
    broker->is_serving = role_serves(standing->terms.role);
    broker->keeps_transcript = standing->terms.role == ROLE_ACTIVE;
    broker->must_reload = false;
    return RC_OK;
}

/* The transcript takes all of a turn in which the namespace was active at any moment. */
void standing_note_change(struct broker *broker)
{
    const struct pair_standing *standing = &broker->standing;
    bool serves = role_serves(standing->terms.role);
    broker->must_reload |= serves != broker->is_serving || standing->range != broker->range;
    broker->is_serving &= serves;
    broker->keeps_transcript |= broker->is_serving && standing->terms.role == ROLE_ACTIVE;
    broker->standing_changed = true;
    broker->has_news = true;
}

void standing_seal(struct turn *turn)
{
    struct broker *broker = turn->tenant;
    if (broker->standing_changed) {
        struct short_key key = standing_key(broker);
        carry_standing(&(struct courier){.out = &broker->record}, &broker->standing);
        record_store(turn, key_slice(&key));
        broker->standing_changed = false;
        broker->standing_stored_ms = turn->now_ms;
    }
    broker->keeps_transcript &= broker->standing.terms.role == ROLE_ACTIVE;
}

/* What other threads see */

void standing_publish(struct broker *broker)
{
    const struct pair_standing *standing = &broker->standing;
    struct access_table *table = &broker->access;
    if (!slice_equal(standing->keys, buffer_slice(&table->key_sets))) {
        pthread_mutex_lock(&table->mutex);
        buffer_set(&table->key_sets, standing->keys);
        atomic_fetch_add(&table->version, 1);
        pthread_mutex_unlock(&table->mutex);
    }
    atomic_store(&broker->partner, standing->has_met ? standing->terms.partner : 0);
    atomic_store(&broker->role, standing->terms.role);
}

enum pair_role broker_role(struct broker *broker)
{
    return atomic_load(&broker->role);
}

uint64_t broker_partner(struct broker *broker)
{
    return atomic_load(&broker->partner);
}

bool broker_is_here(struct broker *broker)
{
    return shard_stamp(broker->shard) != 0;
}

uint32_t broker_space(const struct broker *broker)
{
    return broker->number;
}

void broker_visit_key_sets(struct broker *broker,
                           bool (*visit)(void *context, const struct key_set *set), void *context)
{
    pthread_mutex_lock(&broker->access.mutex);
    struct reader sets = {buffer_slice(&broker->access.key_sets)};
    struct key_set set;
    while (key_set_take(&sets, &set) && visit(context, &set)) {
    }
    pthread_mutex_unlock(&broker->access.mutex);
}
