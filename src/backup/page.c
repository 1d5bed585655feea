/* A record begins with a byte for its kind and family. A part goes on with its kind and id. The
 * others have the length that their key shares, the rest of it, and any value. */
#include "backup/page.h"

static void put_head(struct page_writer *writer, enum record_kind kind, enum family family,
                     struct slice key)
{
    struct last_key *last = &writer->last;
    size_t most = min_u64(last->len, key.len);
    size_t shared = 0;
    while (shared < most && last->bytes[shared] == key.ptr[shared]) {
        shared++;
    }
    buffer_byte(&writer->page, (uint8_t)(kind * FAMILY_COUNT + family));
    put_varint(&writer->page, shared);
    put_sized(&writer->page, slice_after(key, shared));
    memcpy(last->bytes + shared, key.ptr + shared, key.len - shared);
    last->len = key.len;
}

void page_put_part(struct page_writer *writer, enum part_kind kind, struct range_id id)
{
    buffer_byte(&writer->page, RECORD_PART * FAMILY_COUNT);
    put_varint(&writer->page, kind);
    put_varint(&writer->page, id.shard);
    put_varint(&writer->page, id.range);
}

void page_put_row(struct page_writer *writer, enum family family, struct slice key,
                  struct slice value)
{
    put_head(writer, value.ptr ? RECORD_ROW : RECORD_DELETION, family, key);
    if (value.ptr) {
        put_sized(&writer->page, value);
    }
}

void page_put_clearing(struct page_writer *writer, enum family family, struct key_span span)
{
    put_head(writer, RECORD_CLEARING, family, span.first);
    put_sized(&writer->page, span.end);
}

struct buffer page_finish(struct page_writer *writer)
{
    struct buffer page = writer->page;
    writer->page = (struct buffer){0};
    writer->last.len = 0;
    return page;
}

void page_open(struct page_reader *reader, struct slice page)
{
    reader->page = (struct reader){page};
    reader->last.len = 0;
}

static struct slice take_key(struct page_reader *reader)
{
    struct last_key *last = &reader->last;
    size_t shared = take_below(&reader->page, last->len + 1);
    struct slice rest = take_sized(&reader->page);
    reader->page.failed |= rest.len > sizeof last->bytes - shared;
    if (!reader->page.failed) {
        memcpy(last->bytes + shared, rest.ptr, rest.len);
        last->len = shared + rest.len;
    }
    return slice_of(last->bytes, last->len);
}

bool page_take(struct page_reader *reader)
{
    struct reader *page = &reader->page;
    struct backup_record *record = &reader->record;
    if (page->rest.len == 0) {
        return false;
    }
    uint64_t tag = take_below(page, (uint64_t)RECORD_KINDS * FAMILY_COUNT);
    record->kind = (enum record_kind)(tag / FAMILY_COUNT);
    record->family = (enum family)(tag % FAMILY_COUNT);
    if (record->kind == RECORD_PART) {
        record->part_kind = (enum part_kind)take_below(page, PART_KINDS);
        record->id.shard = (uint32_t)take_varint(page);
        record->id.range = (uint32_t)take_varint(page);
    } else {
        record->key = take_key(reader);
        record->value = record->kind == RECORD_DELETION ? SLICE_NONE : take_sized(page);
        page->failed |= record->key.len < sizeof record->id.shard;
    }
    return !page->failed;
}

void record_apply(const struct backup_record *record, struct batch *batch)
{
    if (record->kind == RECORD_ROW) {
        batch_put(batch, record->family, record->key, record->value);
    } else if (record->kind == RECORD_DELETION) {
        batch_delete(batch, record->family, record->key);
    } else {
        batch_clear_span(batch, record->family, (struct key_span){record->key, record->value});
    }
}
