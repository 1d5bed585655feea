/* A change in the journal is one commit: a run of marks, each a family, a kind and a key without
 * its shard. A cleared span has two keys. */
#include "shard/journal.h"

#include "shard/probe.h"
#include "shard/state.h"

static const struct log_retention RETENTION = {FOLLOWER_PATIENCE_MS, 256 * MIB};
static const uint64_t RENEWAL_MS = HOUR_MS;
static const size_t KEPT_MEMORY = 256 * KIB;

/* How much is read together. */
static const size_t MAX_KEY_BYTES = MIB;
static const size_t MAX_VALUE_BYTES = 4 * MIB;

enum {
    KEYS_FETCHED_TOGETHER = 1024
};

enum mark {
    MARK_PUT,
    MARK_DELETED,
    MARK_CLEARED,
    MARK_KINDS
};

enum rc journal_load(struct journal *journal, struct turn *turn, struct err *err)
{
    log_free(&journal->log);
    TRY(log_load(&journal->log, turn, journal_range(turn->lease.shard), RETENTION, err));
    turn->followed_until_ms = take_varint(&(struct reader){buffer_slice(&journal->log.note)});
    return RC_OK;
}

void journal_free(struct journal *journal)
{
    log_free(&journal->log);
    buffer_free(&journal->keys);
}

static void put_key(struct buffer *out, struct slice key)
{
    put_sized(out, slice_after(key, sizeof(uint32_t)));
}

static void put_mark(struct buffer *out, enum family family, enum mark mark, struct slice key)
{
    put_varint(out, family * MARK_KINDS + mark);
    put_key(out, key);
}

static void list_keys(const struct turn *turn, struct buffer *out)
{
    struct short_key probe = shard_probe_key(turn->lease.shard);
    for (enum family family = 0; family < FAMILY_COUNT; family++) {
        LIST_EACH (node, &turn->batch.cleared[family]) {
            struct key_span span = CONTAINER_OF(node, struct batch_cleared_span, node)->span;
            put_mark(out, family, MARK_CLEARED, span.first);
            put_key(out, span.end);
        }
        for (const struct batch_change *c = batch_first(&turn->batch, family); c;
             c = batch_next(c)) {
            if (!slice_equal(c->key, key_slice(&probe))) {
                put_mark(out, family, c->value.ptr ? MARK_PUT : MARK_DELETED, c->key);
            }
        }
    }
}

static void abandon(struct journal *journal, struct turn *turn)
{
    struct log *log = &journal->log;
    struct short_key state = key_of_kind(log->range, KEY_LOG_STATE);
    batch_delete(&turn->batch, FAMILY_DATA, key_slice(&state));
    static const enum key_kind kinds[] = {KEY_LOG_ENTRY, KEY_LOG_SEGMENT};
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        struct short_key prefix = key_of_kind(log->range, kinds[i]);
        batch_clear_span(&turn->batch, FAMILY_LOG, key_span_of(&turn->arena, key_slice(&prefix)));
    }
    struct err err;
    journal_load(journal, turn, &err); /* It finds nothing in the batch, and so cannot fail. */
}

void journal_seal(struct journal *journal, struct turn *turn)
{
    struct log *log = &journal->log;
    if (turn->followed_until_ms == 0 || turn_has_failed(turn)) {
        return;
    }
    if (turn->followed_until_ms <= turn->now_ms) {
        abandon(journal, turn);
        return;
    }
    list_keys(turn, &journal->keys);
    bool is_renewed =
        turn->followed_until_ms != take_varint(&(struct reader){buffer_slice(&log->note)});
    if (journal->keys.len > 0 || is_renewed) {
        log->note.len = 0;
        put_varint(&log->note, turn->followed_until_ms);
        struct slice change = buffer_slice(&journal->keys);
        log_append(log, turn, &change, 1);
        log_seal(log, turn);
    }
    buffer_reset(&journal->keys, KEPT_MEMORY);
}

static enum rc renew(struct shard_op *op, struct turn *turn)
{
    (void)op;
    if (turn->followed_until_ms < turn->now_ms + FOLLOWER_PATIENCE_MS) {
        turn->followed_until_ms = turn->now_ms + FOLLOWER_PATIENCE_MS + RENEWAL_MS;
    }
    return RC_OK;
}

void shard_submit_follow(struct shard *shard, struct shard_op *op)
{
    op->apply = renew;
    op->form = &shard_follow_form;
    shard_submit(shard, op);
}

DEFINE_SUBMIT(shard_submit_follow)

const struct op_form shard_follow_form = {sizeof(struct shard_op), submit_shard_submit_follow,
                                          carry_nothing};

struct reading {
    struct store *store;
    const struct journal_scan *scan;
    struct batch marked; /* Its values are empty. */
    struct batch filled;
    struct arena arena;
    enum rc rc;
    struct err *err;
};

static enum rc hand_over(struct reading *reading)
{
    enum rc rc = reading->scan->take(reading->scan->context, &reading->filled, reading->err);
    batch_reset(&reading->filled);
    return rc;
}

/* Fetches some of the keys from *next on, and moves that past them. */
static enum rc fill_some(struct reading *reading, enum family family,
                         const struct batch_change **next)
{
    struct slice keys[KEYS_FETCHED_TOGETHER];
    struct slice values[KEYS_FETCHED_TOGETHER];
    struct store_get_limit limit = {MAX_VALUE_BYTES};
    struct store_get get = {reading->scan->snapshot, family, 0, keys, values,
                            &reading->arena,         &limit};
    for (const struct batch_change *c = *next; c && get.count < COUNT_OF(keys); c = batch_next(c)) {
        if (c->value.ptr) {
            keys[get.count++] = c->key;
        }
    }
    TRY(store_get(reading->store, &get, reading->err));
    for (size_t read = 0; *next && (!(*next)->value.ptr || read < limit.keys_read);
         *next = batch_next(*next)) {
        struct slice value = (*next)->value.ptr ? values[read++] : SLICE_NONE;
        if (value.ptr) {
            batch_put(&reading->filled, family, (*next)->key, value);
        } else {
            batch_delete(&reading->filled, family, (*next)->key);
        }
    }
    arena_reset(&reading->arena, KEPT_MEMORY);
    return hand_over(reading);
}

static enum rc fill(struct reading *reading)
{
    for (enum family family = 0; family < FAMILY_COUNT; family++) {
        LIST_EACH (node, &reading->marked.cleared[family]) {
            batch_clear_span(&reading->filled, family,
                             CONTAINER_OF(node, struct batch_cleared_span, node)->span);
        }
        TRY(hand_over(reading));
        for (const struct batch_change *next = batch_first(&reading->marked, family); next;) {
            TRY(fill_some(reading, family, &next));
        }
    }
    batch_reset(&reading->marked);
    return RC_OK;
}

static struct slice take_key(struct reading *reading, struct reader *marks)
{
    struct short_key shard = {0};
    key_add(&shard, reading->scan->shard, sizeof reading->scan->shard);
    return key_join(&reading->arena, key_slice(&shard), take_sized(marks));
}

static bool take_marks(void *context, const struct log_change *change)
{
    struct reading *reading = context;
    struct reader marks = {.rest = change->bytes};
    while (marks.rest.len > 0 && !marks.failed) {
        uint64_t tag = take_below(&marks, (uint64_t)FAMILY_COUNT * MARK_KINDS);
        enum family family = (enum family)(tag / MARK_KINDS);
        struct slice key = take_key(reading, &marks);
        if (tag % MARK_KINDS == MARK_PUT) {
            batch_put(&reading->marked, family, key, SLICE(""));
        } else if (tag % MARK_KINDS == MARK_DELETED) {
            batch_delete(&reading->marked, family, key);
        } else {
            batch_clear_span(&reading->marked, family,
                             (struct key_span){key, take_key(reading, &marks)});
        }
    }
    arena_reset(&reading->arena, KEPT_MEMORY);
    if (marks.failed) {
        reading->rc = err_set(reading->err, RC_CORRUPT, "a shard's journal is damaged");
    } else if (reading->marked.bytes >= MAX_KEY_BYTES) {
        reading->rc = fill(reading);
    }
    return reading->rc == RC_OK;
}

enum rc journal_read(struct store *store, const struct journal_scan *scan, struct err *err)
{
    struct reading reading = {store, scan, .err = err};
    struct log_scan entries = {journal_range(scan->shard), scan->after, take_marks, &reading,
                               scan->snapshot};
    enum rc rc = log_read(store, &entries, err);
    rc = rc == RC_OK ? reading.rc : rc;
    if (rc == RC_OK) {
        rc = fill(&reading);
    }
    batch_free(&reading.marked);
    batch_free(&reading.filled);
    arena_free(&reading.arena);
    return rc;
}
