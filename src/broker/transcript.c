/* A change is the count of arrivals so far, the runs of the bodies that it stored, and its other
 * items. Several changes follow each other with their lengths.
 * The passive side's transcript has empty changes, which only hold their positions. */
#include "broker/transcript.h"

#include "broker/forms.h"
#include "broker/items.h"
#include "broker/records.h"
#include "broker/standing.h"
#include "broker/transcribing.h"

/* All that a namespace's range holds. The first are its definitions. */
static const struct {
    enum family family;
    enum key_kind kind;
} kinds[] = {
    {FAMILY_DATA, KEY_NAMESPACE},    {FAMILY_DATA, KEY_ENTITY},
    {FAMILY_DATA, KEY_RULE},         {FAMILY_DATA, KEY_STINTS},
    {FAMILY_DATA, KEY_ENTITY_STATE}, {FAMILY_DATA, KEY_DROPPED_SUBSCRIPTION},
    {FAMILY_DATA, KEY_CONTENT},      {FAMILY_BODIES, KEY_BODY},
    {FAMILY_DATA, KEY_SPENT_BODIES}, {FAMILY_DATA, KEY_LOG_STATE},
    {FAMILY_LOG, KEY_LOG_ENTRY},     {FAMILY_LOG, KEY_LOG_SEGMENT},
};

/* How many of those each is. */
enum {
    DEFINING_KINDS = 3,
    DEFINING_KINDS_AND_STINTS = 4,
    REPLICATED_KINDS = 9
};

static size_t kinds_shipped_by(const struct pair_standing *standing)
{
    return standing->terms.definitions_only ? DEFINING_KINDS_AND_STINTS : REPLICATED_KINDS;
}

static bool is_among(struct slice key, size_t kind_count)
{
    size_t i = 0;
    while (i < kind_count && (uint8_t)key.ptr[KEY_RANGE_SIZE] != kinds[i].kind) {
        i++;
    }
    return i < kind_count;
}

static struct key_span span_of_kind(struct arena *arena, struct range_id range, size_t index)
{
    struct short_key prefix = key_of_kind(range, kinds[index].kind);
    return key_span_of(arena, key_slice(&prefix));
}

/* Writing */

enum rc transcript_load(struct turn *turn, struct err *err)
{
    struct broker *broker = turn->tenant;
    broker->has_stint = false;
    broker->new_arrivals = 0;
    return log_load(&broker->transcript, turn, broker_range(broker), TRANSCRIPT_RETENTION, err);
}

void transcript_trim(struct turn *turn)
{
    struct broker *broker = turn->tenant;
    if (broker->transcript.trim_due_ms <= turn->now_ms) {
        log_trim_idle(&broker->transcript, turn);
    }
    if (broker->is_serving) {
        transcript_drop_draft(turn); /* A restored backup may have one. */
    }
}

uint64_t transcript_arrivals(const struct broker *broker)
{
    return take_varint(&(struct reader){buffer_slice(&broker->transcript.note)});
}

static void append(struct log *transcript, struct turn *turn, uint64_t arrivals, struct slice items)
{
    transcript->note.len = 0;
    put_varint(&transcript->note, arrivals);
    struct slice parts[] = {buffer_slice(&transcript->note), items};
    log_append(transcript, turn, parts, items.len > 0 ? COUNT_OF(parts) : 0);
    log_seal(transcript, turn);
}

void transcript_mark_start(struct turn *turn)
{
    struct broker *broker = turn->tenant;
    struct err fails_the_turn;
    lineage_begin_stint(turn, broker_range(broker), broker->transcript.last_position,
                        &fails_the_turn);
    broker->has_stint = true;
}

static bool is_shipped(const struct broker *broker, struct slice key)
{
    return binary_load(key.ptr + sizeof broker->number, sizeof(uint32_t)) == broker->range &&
           is_among(key, kinds_shipped_by(&broker->standing));
}

/* Leaves `out` empty if nothing is shipped. */
static void put_batch(struct buffer *out, const struct broker *broker, const struct batch *batch)
{
    struct body_runs runs = {0};
    for (const struct batch_change *c = batch_first(batch, FAMILY_BODIES); c; c = batch_next(c)) {
        if (c->value.ptr && is_shipped(broker, c->key)) {
            body_runs_add_key(&runs, c->key, c->value.len);
        }
    }
    out->len = 0;
    put_sized(out, body_runs_end(&runs));
    size_t empty_len = runs.encoded.len > 0 ? 0 : out->len;
    buffer_free(&runs.encoded);
    for (enum family family = 0; family < FAMILY_COUNT; family++) {
        LIST_EACH (node, &batch->cleared[family]) {
            struct slice prefix = CONTAINER_OF(node, struct batch_cleared_span, node)->span.first;
            if (is_shipped(broker, prefix)) {
                item_put(out, ITEM_DISCARD, family, prefix, SLICE_NONE);
            }
        }
        for (const struct batch_change *c = batch_first(batch, family); c; c = batch_next(c)) {
            bool is_in_a_run = family == FAMILY_BODIES && c->value.ptr;
            if (!is_in_a_run && is_shipped(broker, c->key)) {
                item_put(out, c->value.ptr ? ITEM_PUT : ITEM_DELETE, family, c->key, c->value);
            }
        }
    }
    out->len = out->len > empty_len ? out->len : 0;
}

void transcript_seal(struct turn *turn)
{
    struct broker *broker = turn->tenant;
    struct buffer *items = &broker->record;
    if (broker->keeps_transcript) {
        put_batch(items, broker, &turn->batch);
    }
    if (items->len > 0 && !broker->has_stint) {
        transcript_mark_start(turn);
        put_batch(items, broker, &turn->batch);
    }
    if (items->len > 0) {
        uint64_t added = broker->standing.terms.definitions_only ? 0 : broker->new_arrivals;
        append(&broker->transcript, turn, transcript_arrivals(broker) + added, buffer_slice(items));
    }
    items->len = 0;
    broker->new_arrivals = 0;
    turn_wake_at(turn, broker->transcript.trim_due_ms);
}

/* Reading */

static struct range_id range_described(const struct broker *broker, const struct pair_op *described)
{
    return (struct range_id){broker->number, described->standing.range};
}

enum rc transcript_fetch_lineage(struct broker *broker, const struct pair_op *described,
                                 struct arena *arena, struct lineage *out, struct err *err)
{
    out->end = described->position;
    return lineage_fetch(broker->host->store, NULL, range_described(broker, described), arena,
                         &out->stints, err);
}

struct change_reading {
    struct buffer *changes;
    struct transcript_cursor *cursor;
    uint64_t through;
    uint64_t room; /* In bytes, for changes and their bodies. */
    struct body_runs runs;
};

static bool add_change(void *context, const struct log_change *change)
{
    struct change_reading *reading = context;
    struct reader parts = {change->bytes};
    if (change->bytes.len == 0) {
        return false;
    }
    put_sized(reading->changes, change->bytes);
    *reading->cursor = (struct transcript_cursor){change->position, take_varint(&parts)};
    uint64_t bytes = change->bytes.len + body_runs_add_all(&reading->runs, take_sized(&parts));
    reading->room -= min_u64(bytes, reading->room);
    return change->position < reading->through && reading->room > 0;
}

enum rc transcript_read(struct broker *broker, const struct pair_op *described,
                        struct transcript_cursor *cursor, size_t max_bytes,
                        struct transcript_part *out, struct err *err)
{
    struct store *store = broker->host->store;
    struct change_reading reading = {&out->changes, cursor, described->position, max_bytes};
    struct log_scan scan = {range_described(broker, described), cursor->position, add_change,
                            &reading, .expected_bytes = max_bytes};
    enum rc rc = log_read(store, &scan, err);
    if (cursor->position > scan.after) {
        rc = body_runs_fetch(store, scan.range, body_runs_end(&reading.runs), &out->items, err);
    } else if (rc == RC_OK) {
        rc = err_set(err, RC_NOT_FOUND, "the transcript lacks the next change");
    }
    buffer_free(&reading.runs.encoded);
    return rc;
}

struct key_reading {
    struct buffer *out;
    size_t until_len;
    struct transcript_walk *walk;
    struct range_id range;
    size_t kind_count;
    struct batch discards; /* Whose keys may still show. */
};

static bool add_key(void *context, struct slice key, struct slice value)
{
    struct key_reading *reading = context;
    enum family family = kinds[reading->walk->kind].family;
    if (!batch_find(&reading->discards, family, key, &(struct slice){0})) {
        item_put(reading->out, ITEM_PUT, family, key, value);
    }
    buffer_set(&reading->walk->last_key, key);
    return reading->out->len < reading->until_len;
}

static enum rc read_keys(void *context, struct store *store, struct store_snapshot *snapshot,
                         struct err *err)
{
    struct key_reading *reading = context;
    struct transcript_walk *walk = reading->walk;
    struct arena *arena = &reading->discards.arena;
    TRY(store_snapshot_discards(store, snapshot, reading->range.shard, &reading->discards, err));
    while (!walk->has_ended && reading->out->len < reading->until_len) {
        struct store_scan scan = {
            .snapshot = snapshot,
            .family = kinds[walk->kind].family,
            .span = span_of_kind(arena, reading->range, walk->kind),
            .read_once = true,
            .expected_bytes = reading->until_len,
            .visit = add_key,
            .context = reading,
        };
        if (walk->last_key.len > 0) {
            scan.span.first = key_join(arena, buffer_slice(&walk->last_key), SLICE("\0"));
        }
        TRY(store_scan(store, &scan, err));
        if (reading->out->len < reading->until_len) {
            walk->last_key.len = 0;
            walk->has_ended = ++walk->kind == reading->kind_count;
        }
    }
    return RC_OK;
}

enum rc transcript_walk_on(struct broker *broker, const struct pair_op *described,
                           struct transcript_walk *walk, size_t max_bytes, struct buffer *out,
                           struct err *err)
{
    struct key_reading reading = {out, out->len + max_bytes, .walk = walk,
                                  .range = range_described(broker, described),
                                  .kind_count = kinds_shipped_by(&described->standing)};
    enum rc rc = shard_read_snapshot(broker->shard, read_keys, &reading, err);
    batch_free(&reading.discards);
    return rc;
}

/* Replaying */

/* A range's number is never used again, which is what lets the store take its time. */
static void discard_range(struct turn *turn, uint32_t number)
{
    struct range_id range = {((struct broker *)turn->tenant)->number, number};
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        batch_discard_span(&turn->batch, kinds[i].family, span_of_kind(&turn->arena, range, i));
    }
}

void transcript_drop_draft(struct turn *turn)
{
    struct broker *broker = turn->tenant;
    if (broker->standing.draft != 0) {
        discard_range(turn, broker->standing.draft);
        broker->standing.draft = 0;
        broker->standing_changed = true;
    }
}

static void begin_draft(struct turn *turn)
{
    struct broker *broker = turn->tenant;
    transcript_drop_draft(turn);
    broker->standing.draft = ++broker->standing.last_range;
    broker->standing_changed = true;
}

static void move_to_draft(struct turn *turn)
{
    struct broker *broker = turn->tenant;
    struct pair_standing *standing = &broker->standing;
    discard_range(turn, standing->range);
    standing->range = standing->draft;
    standing->draft = 0;
    standing->has_leftovers = false;
    standing->gap_through = 0;
    standing_note_change(broker);
}

static struct slice key_in(struct turn *turn, uint32_t number, struct slice within_range)
{
    struct short_key range =
        key_of_range((struct range_id){((struct broker *)turn->tenant)->number, number});
    return key_join(&turn->arena, key_slice(&range), within_range);
}

static bool copy_to_draft(void *context, struct slice key, struct slice value)
{
    struct turn *turn = context;
    uint32_t draft = ((struct broker *)turn->tenant)->standing.draft;
    batch_put(&turn->batch, FAMILY_DATA, key_in(turn, draft, slice_after(key, KEY_RANGE_SIZE)),
              value);
    return true;
}

enum rc transcript_keep_definitions(struct turn *turn, struct err *err)
{
    begin_draft(turn);
    for (size_t i = 0; i < DEFINING_KINDS; i++) {
        struct store_scan scan = {
            .family = kinds[i].family,
            .span = span_of_kind(&turn->arena, broker_range(turn->tenant), i),
            .visit = copy_to_draft,
            .context = turn,
        };
        TRY(turn_scan_committed(turn, &scan, err));
    }
    move_to_draft(turn);
    return RC_OK;
}

static void replay_item(struct turn *turn, uint32_t range, struct reader *items)
{
    struct broker *broker = turn->tenant;
    enum item_action action = (enum item_action)take_below(items, ITEM_ACTIONS);
    enum family family = (enum family)take_below(items, FAMILY_COUNT);
    struct slice key = key_in(turn, range, take_sized(items));
    struct slice value = action == ITEM_PUT ? take_sized(items) : SLICE_NONE;
    items->failed |= key.len < KEY_PREFIX_SIZE || !is_among(key, REPLICATED_KINDS);
    if (items->failed) {
        return;
    }
    if (action == ITEM_PUT) {
        batch_put(&turn->batch, family, key, value);
    } else if (action == ITEM_DELETE) {
        batch_delete(&turn->batch, family, key);
    } else {
        batch_discard_span(&turn->batch, family, key_span_of(&turn->arena, key));
    }
    if (key.ptr[KEY_RANGE_SIZE] == KEY_ENTITY && range == broker->range) {
        broker->must_publish = true;
        broker->has_news = true;
    }
}

static enum rc replay_items(struct turn *turn, uint32_t range, struct reader items, struct err *err)
{
    while (items.rest.len > 0 && !items.failed) {
        replay_item(turn, range, &items);
    }
    return items.failed ? turn_corrupt(turn, "the partner's transcript", err) : RC_OK;
}

/* The bodies can go first, since none has the key of one that was deleted. */
static enum rc replay_part(struct replay_op *replay, struct turn *turn, uint32_t range)
{
    TRY(replay_items(turn, range, (struct reader){replay->items}, &replay->op.err));
    for (struct reader changes = {replay->changes}; changes.rest.len > 0;) {
        struct reader items = {take_sized(&changes)};
        take_varint(&items);
        take_sized(&items);
        TRY(replay_items(turn, range, items, &replay->op.err));
    }
    return RC_OK;
}

static void hold_position(struct log *transcript, struct turn *turn,
                          struct transcript_cursor cursor)
{
    log_skip_to(transcript, turn, cursor.position - 1);
    append(transcript, turn, cursor.arrivals, SLICE_NONE);
}

static enum rc end_draft(struct replay_op *replay, struct turn *turn)
{
    struct broker *broker = turn->tenant;
    struct log transcript;
    TRY(log_load(&transcript, turn, (struct range_id){broker->number, replay->draft},
                 TRANSCRIPT_RETENTION, &replay->op.err));
    hold_position(&transcript, turn, replay->through);
    log_free(&transcript);
    broker->standing.has_copy = true;
    move_to_draft(turn);
    return RC_OK;
}

static bool is_expected(const struct broker *broker, const struct replay_op *replay)
{
    const struct pair_standing *standing = &broker->standing;
    if (standing->terms.role != ROLE_PASSIVE || standing->terms.term != replay->term ||
        broker->must_reload) {
        return false;
    }
    if (replay->action == REPLAY_CHANGES) {
        return standing->has_copy && replay->after == broker->transcript.last_position &&
               replay->through.position > replay->after;
    }
    return replay->action == REPLAY_BEGIN_DRAFT ||
           (replay->draft != 0 && replay->draft == standing->draft);
}

static enum rc apply_replay(struct shard_op *op, struct turn *turn)
{
    struct replay_op *replay = CONTAINER_OF(op, struct replay_op, op);
    struct broker *broker = turn->tenant;
    if (!is_expected(broker, replay)) {
        return err_set(&op->err, RC_PRECONDITION, "the namespace is no longer where it was");
    }
    switch (replay->action) {
    case REPLAY_CHANGES:
        transcript_drop_draft(turn);
        TRY(replay_part(replay, turn, broker->range));
        hold_position(&broker->transcript, turn, replay->through);
        return RC_OK;
    case REPLAY_BEGIN_DRAFT:
        begin_draft(turn);
        replay->draft = broker->standing.draft;
        return RC_OK;
    case REPLAY_INTO_DRAFT:
        return replay_part(replay, turn, replay->draft);
    default:
        return end_draft(replay, turn);
    }
}

void broker_replay(struct broker *broker, struct replay_op *replay)
{
    broker_submit(broker, &replay->op, FORM_REPLAY, apply_replay);
}

void carry_replay(struct courier *courier, void *op)
{
    struct replay_op *replay = op;
    CARRY(courier, replay->action);
    CARRY(courier, replay->term);
    CARRY(courier, replay->draft);
    CARRY(courier, replay->after);
    CARRY(courier, replay->through.position);
    CARRY(courier, replay->through.arrivals);
    carry_slice(courier, &replay->items);
    carry_slice(courier, &replay->changes);
    courier->in.failed |= replay->action >= REPLAY_ACTIONS;
}
