/* A record of siblings is its place in the queue, whether the first holds unique keys, and the
 * versions. Each has one row in the queue, which says where to look for what can be collected. */
#include "documents/replica/holding.h"

#include "documents/state.h"

enum rc workspace_get(struct workspace *space, struct slice key, struct slice *value,
                      struct err *err)
{
    if (space->batch != &space->turn->batch && batch_find(space->batch, FAMILY_DATA, key, value)) {
        return RC_OK;
    }
    return turn_get_into(space->turn, FAMILY_DATA, key, space->fetched, value, err);
}

static bool may_have_siblings(const struct range *range)
{
    return range->state.replica.note.untidy_from != NEVER;
}

static struct slice siblings_key(struct item_address address, struct arena *arena)
{
    struct short_key prefix = key_of_kind(address.range->id, KEY_SIBLINGS);
    return key_join(arena, key_slice(&prefix), record_name(address));
}

void holding_want(struct turn *turn, struct item_address address, struct buffer *keys)
{
    buffer_append(keys, KEY_OF(address.key));
    if (may_have_siblings(address.range)) {
        struct slice key = siblings_key(address, &turn->arena);
        buffer_append(keys, KEY_OF(key));
    }
}

static void add(struct workspace *space, struct holding *held, const struct version *version)
{
    struct version *versions = arena_alloc(space->fetched, (held->count + 1) * sizeof *versions);
    for (size_t i = 0; i < held->count; i++) {
        versions[i] = held->versions[i];
    }
    versions[held->count++] = *version;
    held->versions = versions;
}

struct reader siblings_open(struct slice record, uint64_t *queued_at, bool *first_claims)
{
    struct reader reader = {.rest = record};
    *queued_at = record.ptr ? take_varint(&reader) : 0;
    *first_claims = record.ptr && take_varint(&reader) != 0;
    return reader;
}

static enum rc load_siblings(struct workspace *space, struct holding *held, struct err *err)
{
    struct slice record;
    bool claims = false;
    TRY(workspace_get(space, siblings_key(held->address, space->fetched), &record, err));
    struct reader reader = siblings_open(record, &held->queued_at, &claims);
    held->siblings = reader.rest;
    for (; reader.rest.len > 0 && !reader.failed; claims = false) {
        struct version version = version_take(&reader);
        add(space, held, &version);
        if (claims) {
            held->claimant = version;
        }
    }
    return reader.failed ? turn_corrupt(space->turn, "an item's siblings", err) : RC_OK;
}

enum rc holding_load(struct workspace *space, struct item_address address, struct holding *out,
                     struct err *err)
{
    *out = (struct holding){.address = address};
    TRY(workspace_get(space, address.key, &out->record, err));
    if (out->record.ptr) {
        TRY(item_decode(out->record, &out->shown, err));
        out->claimant = out->shown;
        add(space, out, &out->shown);
    }
    return may_have_siblings(address.range) ? load_siblings(space, out, err) : RC_OK;
}

bool holding_has(const struct holding *held, struct version_name name)
{
    for (size_t i = 0; i < held->count; i++) {
        if (version_name_compare(held->versions[i].name, name) == 0) {
            return true;
        }
    }
    return false;
}

void holding_drop(struct holding *held, size_t place)
{
    held->versions[place] = held->versions[--held->count];
}

static bool has_seen(const struct version *version, struct version_name name)
{
    bool is_own_earlier = version->name.origin == name.origin && version->name.number > name.number;
    return (is_own_earlier && !version->forgets) || vector_covers(version->seen, name);
}

void holding_merge(struct workspace *space, struct holding *held, const struct version *version)
{
    bool is_news = (!version->forgets || version->lingers) && !holding_has(held, version->name);
    for (size_t i = held->count; i-- > 0;) {
        is_news = is_news && !has_seen(&held->versions[i], version->name);
        if (has_seen(version, held->versions[i].name)) {
            holding_drop(held, i);
        }
    }
    if (is_news) {
        add(space, held, version);
        held->versions[held->count - 1].is_kept = false;
    }
}

/* It covers what those versions replaced too, however long ago: a region that joins or has been
 * restored may get this write from a copy, and an old one afterwards from somewhere else. */
static struct slice vector_of_seen(struct range *range, const struct version *next,
                                   const struct version *seen, size_t count, struct arena *arena)
{
    struct region_view view = range_view(range);
    const struct replica *replica = &range->state.replica;
    struct buffer vector = {0};
    for (size_t i = 0; i < count; i++) {
        /* Whoever has a version has already dropped what that replaced. */
        bool is_collected =
            next->forgets && progress_is_everywhere(&replica->progress, view, seen[i].name);
        if (view.peers != 0 && !is_collected) {
            vector_join(&vector, seen[i].seen);
        }
        if (next->forgets || seen[i].name.origin != next->name.origin) {
            vector_raise(&vector, seen[i].name);
        }
    }
    if (view.peers != 0 && !next->forgets) {
        /* A copy may have taken a tombstone away, which the log says only once it has ended. */
        if (replica->ceiling.len > 0) {
            vector_join(&vector, buffer_slice(&replica->progress.held));
        }
        progress_fold_seen(&replica->progress, view, &vector);
    }
    struct slice result = vector.len > 0 ? arena_copy(arena, buffer_slice(&vector)) : SLICE_NONE;
    buffer_free(&vector);
    return result;
}

struct version holding_next_version(struct workspace *space, struct range *range,
                                    const struct version *seen, size_t count, bool forgets)
{
    struct documents *documents = range->home->documents;
    struct replica *replica = &range->state.replica;
    uint32_t member = documents_view(documents).own;
    uint64_t now_ms = max_u64(space->turn->now_ms, horizon_earliest_write_ms(space->horizon));
    replica->note.clock_ms = max_u64(replica->note.clock_ms, now_ms);

    /* Sessions rely on a number being above any that the member's earlier holders gave out. */
    uint64_t lowest = max_u64(version_number_at(replica->note.clock_ms),
                              atomic_load(&documents->published.first_number));
    uint64_t last = max_u64(replica->last_number,
                            vector_highest(buffer_slice(&replica->progress.held), member));
    replica->last_number = max_u64(last + 1, lowest);

    struct version next = {
        .name = {origin_of(member, range->home->incarnation), replica->last_number},
        .written_ms = replica->note.clock_ms,
        .ttl = TTL_NEVER,
        .forgets = forgets,
    };
    next.created = next.name;
    for (size_t i = 0; i < count; i++) {
        next.written_ms = max_u64(next.written_ms, seen[i].written_ms);
    }
    next.seen = vector_of_seen(range, &next, seen, count, &space->turn->arena);
    next.lingers = forgets && !vector_includes(buffer_slice(&replica->progress.held), next.seen);
    if (next.lingers) {
        /* Under an origin of its own, or to forget it would be to forget an earlier write too. */
        next.name.origin = origin_of(member, range->home->incarnation - 1);
    }
    return next;
}

static void store_siblings(struct workspace *space, const struct holding *held,
                           struct slice siblings, bool first_claims, uint64_t position)
{
    struct range *range = held->address.range;
    struct slice key = siblings_key(held->address, space->fetched);
    if (held->queued_at > 0) {
        struct short_key old_row = key_numbered(range->id, KEY_UNTIDY, held->queued_at);
        batch_delete(space->batch, FAMILY_DATA, key_slice(&old_row));
    }
    if (siblings.len == 0) {
        batch_delete(space->batch, FAMILY_DATA, key);
        return;
    }
    struct buffer *record = &range->home->scratch;
    record->len = 0;
    put_varint(record, position);
    put_varint(record, first_claims);
    buffer_append(record, siblings);
    batch_put(space->batch, FAMILY_DATA, key, buffer_slice(record));

    struct short_key row = key_numbered(range->id, KEY_UNTIDY, position);
    batch_put(space->batch, FAMILY_DATA, key_slice(&row), record_name(held->address));
    uint64_t *untidy_from = &range->state.replica.note.untidy_from;
    *untidy_from = min_u64(*untidy_from, position);
}

void holding_store(struct workspace *space, const struct holding *held, const struct version *shown,
                   struct slice siblings, bool first_claims, uint64_t position)
{
    if (shown && shown->position == position) {
        struct buffer *record = &held->address.range->home->scratch;
        record->len = 0;
        version_put(record, shown);
        batch_put(space->batch, FAMILY_DATA, held->address.key, buffer_slice(record));
    } else if (!shown && held->record.ptr) {
        batch_delete(space->batch, FAMILY_DATA, held->address.key);
    }
    if (siblings.len > 0 || held->queued_at > 0) {
        store_siblings(space, held, siblings, first_claims, position);
    }
}
