/* sending.c: reads a range for a region that follows it.
 * A record in a PIECE_COPY is its name, and its versions as one sized run. */
#include "documents/change.h"
#include "documents/read.h"
#include "documents/replica/exchange.h"
#include "documents/replica/listing.h"

/* One call reads about this much of the log, and the rest of the last transaction. */
static const size_t MAX_READ_BYTES = MIB;

enum {
    PIECE_LENGTH_SIZE = sizeof(uint32_t)
};

/* Append the body in between. */
static size_t piece_open(struct buffer *out, enum piece_kind kind)
{
    put_varint(out, kind);
    put_fixed(out, 0, PIECE_LENGTH_SIZE);
    return out->len;
}

static void piece_close(struct buffer *out, size_t start)
{
    binary_store(out->data + start - PIECE_LENGTH_SIZE, out->len - start, PIECE_LENGTH_SIZE);
}

void piece_put(struct buffer *out, enum piece_kind kind, struct slice body)
{
    size_t start = piece_open(out, kind);
    buffer_append(out, body);
    piece_close(out, start);
}

void piece_put_write(struct buffer *out, struct slice name, const struct version *version)
{
    size_t start = piece_open(out, PIECE_WRITE);
    put_sized(out, name);
    version_put(out, version);
    piece_close(out, start);
}

struct piece piece_take(struct reader *reader)
{
    struct piece piece = {(enum piece_kind)take_below(reader, PIECE_KINDS)};
    piece.body = take_bytes(reader, take_fixed(reader, PIECE_LENGTH_SIZE));
    return piece;
}

struct mark_test {
    struct slice vector;
    struct buffer *held;
};

static bool lacks_nothing_before(const void *context, struct slice bytes)
{
    const struct mark_test *test = context;
    struct range_note note;
    struct err err;
    bool suits =
        range_note_decode(bytes, &note, &err) == RC_OK && vector_includes(test->vector, note.held);
    if (!suits || !test->held) {
        return suits;
    }
    if (note.ceiling.len > 0) {
        return false;
    }
    buffer_set(test->held, note.held);
    return true;
}

enum rc exchange_find_mark(struct range *range, struct store_snapshot *snapshot, struct slice state,
                           struct slice vector, uint64_t *position, struct buffer *held,
                           struct err *err)
{
    struct mark_test test = {vector, held};
    *position = log_position_in(state);
    if (lacks_nothing_before(&test, log_note_in(state))) {
        return RC_OK;
    }
    return log_find_mark(documents_host(range->home->documents)->store, snapshot, range->id,
                         lacks_nothing_before, &test, position, err);
}

struct look {
    struct range *range;
    struct slice vector;
    struct arena arena;
    struct slice state;
    struct range_note note;

    uint64_t start;
    struct listing listing;
};

static enum rc read_note(void *context, struct store *store, struct store_snapshot *snapshot,
                         struct err *err)
{
    struct look *look = context;
    TRY(log_fetch_state(store, snapshot, look->range->id, &look->arena, &look->state, err));
    return range_note_decode(log_note_in(look->state), &look->note, err);
}

static enum rc look_for_start(void *context, struct store *store, struct store_snapshot *snapshot,
                              struct err *err)
{
    struct look *look = context;
    TRY(read_note(look, store, snapshot, err));
    return exchange_find_mark(look->range, snapshot, look->state, look->vector, &look->start, NULL,
                              err);
}

/* A range that is being cleared looks like one whose items have all been deleted. */
static enum rc take_look(struct look *look, snapshot_reader read, struct err *err)
{
    TRY(shard_read_snapshot(look->range->home->shard, read, look, err));
    return range_check_exists(look->range, err);
}

/* Frees the look's arena. */
static enum rc look_for_end(struct look *look, snapshot_reader read, struct log_end *end,
                            struct err *err)
{
    enum rc rc = take_look(look, read, err);
    if (rc == RC_OK) {
        end->position = log_position_in(look->state);
        buffer_set(&end->held, look->note.held);
        end->is_whole = look->note.ceiling.len == 0;
    }
    arena_free(&look->arena);
    return rc;
}

enum rc exchange_find_end(struct range *range, struct log_end *end, struct err *err)
{
    return look_for_end(&(struct look){range}, read_note, end, err);
}

enum rc exchange_find_start(struct range *range, struct slice vector, struct log_end *end,
                            uint64_t *start, struct err *err)
{
    struct look look = {range, vector};
    TRY(look_for_end(&look, look_for_start, end, err));
    *start = look.start;
    return RC_OK;
}

struct log_sending {
    struct slice vector;
    uint64_t position;
    uint64_t through;
    size_t bytes;
    struct buffer *out;
    enum rc rc;
    struct err *err;
};

static bool send_change(void *context, const struct log_change *logged)
{
    struct log_sending *sending = context;
    struct item_change change;
    sending->rc = item_change_decode(logged->bytes, &change, sending->err);
    if (sending->rc != RC_OK) {
        return false;
    }
    const struct version *written = &change.written;
    if (written->name.origin != 0 && !vector_covers(sending->vector, written->name)) {
        piece_put_write(sending->out, change.name, written);
    }
    if (!vector_includes(sending->vector, change.needs)) {
        piece_put(sending->out, PIECE_NEEDS, change.needs);
    }
    sending->position = logged->position;
    sending->bytes += logged->bytes.len;
    bool is_in_transaction = written->transaction_end > logged->position;
    return logged->position < sending->through &&
           (is_in_transaction || sending->bytes < MAX_READ_BYTES);
}

enum rc exchange_read_log(struct range *range, struct slice vector, uint64_t *position,
                          uint64_t through, struct buffer *out, struct err *err)
{
    struct log_sending sending = {vector, *position, through, .out = out, .err = err};
    struct log_scan scan = {range->id, *position, send_change, &sending};
    TRY(log_read(documents_host(range->home->documents)->store, &scan, err));
    TRY(sending.rc);
    if (sending.position == *position) {
        return err_set(err, RC_NOT_FOUND, "the range's log is gone");
    }
    *position = sending.position;
    return RC_OK;
}

static enum rc look_at_records(void *context, struct store *store, struct store_snapshot *snapshot,
                               struct err *err)
{
    struct look *look = context;
    TRY(read_note(look, store, snapshot, err));
    return listing_read(look->range, snapshot, &look->arena, &look->listing, err);
}

/* Of a version that the follower has had, it needs only to know that it still stands. */
static enum rc put_versions(struct buffer *out, struct slice stored, struct slice vector,
                            struct err *err)
{
    for (struct reader reader = {.rest = stored}; reader.rest.len > 0;) {
        struct version version = version_take(&reader);
        if (reader.failed) {
            return err_set(err, RC_CORRUPT, "the stored record of an item is damaged");
        }
        if (vector_covers(vector, version.name)) {
            version = (struct version){.name = version.name};
        }
        version_put(out, &version);
    }
    return RC_OK;
}

static enum rc put_copy(struct buffer *out, const struct look *look, struct err *err)
{
    const struct listing *listing = &look->listing;
    struct buffer versions = {0};
    size_t start = piece_open(out, PIECE_COPY);
    put_sized(out, look->note.held);
    put_sized(out, look->note.ceiling);
    put_sized(out, listing->span.first);
    put_sized(out, listing->span.end);
    enum rc rc = RC_OK;
    for (size_t i = 0; i < listing->count && rc == RC_OK; i++) {
        versions.len = 0;
        rc = put_versions(&versions, listing->records[i].shown, look->vector, err);
        if (rc == RC_OK) {
            rc = put_versions(&versions, listing->records[i].siblings, look->vector, err);
        }
        put_sized(out, listing->records[i].name);
        put_sized(out, buffer_slice(&versions));
    }
    piece_close(out, start);
    buffer_free(&versions);
    return rc;
}

enum rc exchange_read_copy(struct range *range, struct slice vector, struct buffer *next,
                           struct buffer *out, struct err *err)
{
    struct look look = {range, vector, .listing.span.first = buffer_slice(next)};
    enum rc rc = take_look(&look, look_at_records, err);
    if (rc == RC_OK) {
        rc = put_copy(out, &look, err);
        buffer_set(next, look.listing.span.end);
    }
    arena_free(&look.arena);
    return rc;
}
