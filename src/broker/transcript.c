/* A change is the count of arrivals so far, and then items: an action, a family, the key after its
 * range, and a value if it is put. Several changes follow each other with their lengths.
 * The passive side's transcript has empty changes, which only hold their positions. */
#include "broker/transcript.h"

#include "broker/forms.h"
#include "broker/records.h"
#include "broker/standing.h"
#include "broker/transcribing.h"

static const struct log_retention RETENTION = {.max_age_ms = DAY_MS, .max_bytes = 1024 * MIB};

enum item_action {
    ITEM_PUT,
    ITEM_DELETE,
    ITEM_DISCARD, /* Its key is a prefix. */
    ITEM_ACTIONS
};

/* All that a namespace's range holds. The first are its definitions. */
static const struct {
    enum family family;
    enum key_kind kind;
} kinds[] = {
    {FAMILY_DATA, KEY_NAMESPACE},    {FAMILY_DATA, KEY_ENTITY},
    {FAMILY_DATA, KEY_RULE},         {FAMILY_DATA, KEY_STINTS},
    {FAMILY_DATA, KEY_ENTITY_STATE}, {FAMILY_DATA, KEY_DROPPED_SUBSCRIPTION},
    {FAMILY_DATA, KEY_CONTENT},      {FAMILY_BODIES, KEY_BODY},
    {FAMILY_DATA, KEY_LOG_STATE},    {FAMILY_LOG, KEY_LOG_ENTRY},
    {FAMILY_LOG, KEY_LOG_SEGMENT},
};

/* How many of those each is. */
enum {
    DEFINING_KINDS = 3,
    DEFINING_KINDS_AND_STINTS = 4,
    REPLICATED_KINDS = 8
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

static void put_item(struct buffer *out, enum item_action action, enum family family,
                     struct slice key, struct slice value)
{
    buffer_byte(out, action);
    buffer_byte(out, family);
    put_sized(out, slice_after(key, KEY_RANGE_SIZE));
    if (action == ITEM_PUT) {
        put_sized(out, value);
    }
}

/* Writing */

enum rc transcript_load(struct turn *turn, struct err *err)
{
    struct broker *broker = turn->tenant;
    broker->has_stint = false;
    broker->new_arrivals = 0;
    return log_load(&broker->transcript, turn, broker_range(broker), RETENTION, err);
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

static void put_batch(struct buffer *out, const struct broker *broker, const struct batch *batch)
{
    out->len = 0;
    buffer_reserve(out, batch->bytes);
    for (enum family family = 0; family < FAMILY_COUNT; family++) {
        LIST_EACH (node, &batch->cleared[family]) {
            struct slice prefix = CONTAINER_OF(node, struct batch_cleared_span, node)->span.first;
            if (is_shipped(broker, prefix)) {
                put_item(out, ITEM_DISCARD, family, prefix, SLICE_NONE);
            }
        }
        for (const struct batch_change *c = batch_first(batch, family); c; c = batch_next(c)) {
            if (is_shipped(broker, c->key)) {
                put_item(out, c->value.ptr ? ITEM_PUT : ITEM_DELETE, family, c->key, c->value);
            }
        }
    }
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

struct reading {
    struct buffer *out;
    size_t until_len;
    struct transcript_cursor *cursor; /* These two for changes. */
    uint64_t through;
    struct transcript_walk *walk; /* The rest for a walk. */
    struct range_id range;
    size_t kind_count;
    struct batch discards; /* Whose keys may still show. */
};

static bool add_change(void *context, const struct log_change *change)
{
    struct reading *reading = context;
    if (change->bytes.len == 0) {
        return false;
    }
    put_sized(reading->out, change->bytes);
    *reading->cursor =
        (struct transcript_cursor){change->position, take_varint(&(struct reader){change->bytes})};
    return change->position < reading->through && reading->out->len < reading->until_len;
}

enum rc transcript_read(struct broker *broker, const struct pair_op *described,
                        struct transcript_cursor *cursor, size_t max_bytes, struct buffer *out,
                        struct err *err)
{
    uint64_t after = cursor->position;
    struct reading reading = {out, out->len + max_bytes, cursor, described->position};
    struct log_scan scan = {range_described(broker, described), after, add_change, &reading,
                            .expected_bytes = max_bytes};
    enum rc rc = log_read(broker->host->store, &scan, err);
    if (cursor->position > after) {
        return RC_OK;
    }
    return rc == RC_OK ? err_set(err, RC_NOT_FOUND, "the transcript lacks the next change") : rc;
}

static bool add_key(void *context, struct slice key, struct slice value)
{
    struct reading *reading = context;
    enum family family = kinds[reading->walk->kind].family;
    if (!batch_find(&reading->discards, family, key, &(struct slice){0})) {
        put_item(reading->out, ITEM_PUT, family, key, value);
    }
    buffer_set(&reading->walk->last_key, key);
    return reading->out->len < reading->until_len;
}

static enum rc read_keys(void *context, struct store *store, struct store_snapshot *snapshot,
                         struct err *err)
{
    struct reading *reading = context;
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
    struct buffer change = {0};
    struct reading reading = {&change, max_bytes, .walk = walk,
                              .range = range_described(broker, described),
                              .kind_count = kinds_shipped_by(&described->standing)};
    put_varint(&change, 0);
    enum rc rc = shard_read_snapshot(broker->shard, read_keys, &reading, err);
    put_sized(out, buffer_slice(&change));
    buffer_free(&change);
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

static enum rc replay_changes(struct turn *turn, uint32_t range, struct slice bytes,
                              struct err *err)
{
    for (struct reader changes = {bytes}; changes.rest.len > 0;) {
        struct reader items = {take_sized(&changes)};
        take_varint(&items);
        while (items.rest.len > 0 && !items.failed) {
            replay_item(turn, range, &items);
        }
        if (items.failed) {
            return turn_corrupt(turn, "the partner's transcript", err);
        }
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
    TRY(log_load(&transcript, turn, (struct range_id){broker->number, replay->draft}, RETENTION,
                 &replay->op.err));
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
        TRY(replay_changes(turn, broker->range, replay->changes, &op->err));
        hold_position(&broker->transcript, turn, replay->through);
        return RC_OK;
    case REPLAY_BEGIN_DRAFT:
        begin_draft(turn);
        replay->draft = broker->standing.draft;
        return RC_OK;
    case REPLAY_INTO_DRAFT:
        return replay_changes(turn, replay->draft, replay->changes, &op->err);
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
    carry_slice(courier, &replay->changes);
    courier->in.failed |= replay->action >= REPLAY_ACTIONS;
}
