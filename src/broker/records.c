#include "broker/records.h"

enum {
    MAX_ROWS = 1024
};
static const size_t MAX_ROW_BYTES = MIB;

struct short_key part_prefix(const struct broker *broker, uint64_t entity, enum part part)
{
    struct short_key key = key_numbered(range_of_entity(broker, entity), KEY_CONTENT, entity);
    key_add(&key, part, 1);
    return key;
}

struct slice numbered_key(struct turn *turn, struct short_key prefix, uint64_t number)
{
    key_add(&prefix, number, sizeof number);
    return arena_copy(&turn->arena, key_slice(&prefix));
}

struct slice named_key(struct turn *turn, struct short_key prefix, struct slice name)
{
    return key_join(&turn->arena, key_slice(&prefix), name);
}

void record_store(struct turn *turn, struct slice key)
{
    struct broker *broker = turn->tenant;
    batch_put(&turn->batch, FAMILY_DATA, key, buffer_slice(&broker->record));
    broker->record.len = 0;
}

void record_delete(struct turn *turn, struct slice key)
{
    batch_delete(&turn->batch, FAMILY_DATA, key);
}

void records_clear(struct turn *turn, enum family family, struct short_key prefix)
{
    batch_discard_span(&turn->batch, family, key_span_of(&turn->arena, key_slice(&prefix)));
}

size_t record_check_in(struct turn *turn, uint64_t entity, struct consignment consignment,
                       size_t count)
{
    struct broker *broker = turn->tenant;
    struct slice key =
        numbered_key(turn, part_prefix(broker, entity, PART_RECEIPTS), consignment.source);
    size_t repeats = receipts_check_in(record_get(turn, key), consignment, count, &broker->record);
    record_store(turn, key);
    return repeats;
}

struct slice record_get(struct turn *turn, struct slice key)
{
    struct slice value = SLICE_NONE;
    struct err err;
    return turn_get(turn, FAMILY_DATA, key, &value, &err) == RC_OK ? value : SLICE_NONE;
}

void put_varint_or_never(struct buffer *out, uint64_t value)
{
    put_varint(out, value == NEVER ? 0 : value + 1);
}

uint64_t take_varint_or_never(struct reader *reader)
{
    uint64_t stored = take_varint(reader);
    return stored == 0 ? NEVER : stored - 1;
}

struct reading {
    struct turn *turn;
    enum view view;
    size_t max_count;
    size_t bytes;
    struct rows rows;
};

static bool add_row(void *context, struct slice key, struct slice value)
{
    struct reading *reading = context;
    struct turn *turn = reading->turn;
    struct rows *rows = &reading->rows;
    if (reading->view == VIEW_CURRENT && batch_find(&turn->batch, FAMILY_DATA, key, &value) &&
        !value.ptr) {
        return true;
    }
    rows->items[rows->count++] =
        (struct row){arena_copy(&turn->arena, key), arena_copy(&turn->arena, value)};
    reading->bytes += key.len + value.len;
    rows->more = rows->count == reading->max_count || reading->bytes >= MAX_ROW_BYTES;
    return !rows->more;
}

struct rows rows_read(struct turn *turn, struct key_span span, size_t max_count, enum view view)
{
    struct reading reading = {turn, view, max_u64(min_u64(max_count, MAX_ROWS), 1)};
    reading.rows.items = arena_alloc(&turn->arena, reading.max_count * sizeof(struct row));
    struct store_scan scan = {
        .family = FAMILY_DATA,
        .span = span,
        .read_once = true,
        .expected_rows = reading.max_count,
        .visit = add_row,
        .context = &reading,
    };
    struct err err;
    if (turn_has_failed(turn) || turn_scan_committed(turn, &scan, &err) != RC_OK) {
        return (struct rows){0};
    }
    turn->other_bytes += reading.bytes + reading.max_count * sizeof(struct row);
    return reading.rows;
}

struct key_span span_from(struct arena *arena, struct slice first, size_t prefix_len)
{
    return (struct key_span){first, key_span_of(arena, slice_head(first, prefix_len)).end};
}

struct key_span span_from_numbered(struct arena *arena, struct slice first)
{
    return span_from(arena, first, first.len - sizeof(uint64_t));
}
