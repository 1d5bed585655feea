#include "documents/delta.h"

static enum rc check_read(const struct reader *reader, struct err *err)
{
    return reader->failed ? err_set(err, RC_CORRUPT, "a page of a container's changes is damaged")
                          : RC_OK;
}

void delta_row_put(struct buffer *out, const struct delta_row *row)
{
    put_varint(out, row->is_removed);
    put_varint(out, row->key);
    put_varint(out, row->written_second);
    put_varint(out, (uint32_t)row->ttl);
    put_sized(out, row->body);
}

enum rc delta_row_take(struct slice *rows, struct delta_row *out, struct err *err)
{
    struct reader reader = {.rest = *rows};
    out->is_removed = take_below(&reader, 2);
    out->key = take_varint(&reader);
    out->written_second = take_varint(&reader);
    out->ttl = (int32_t)take_varint(&reader);
    out->body = take_sized(&reader);
    *rows = reader.rest;
    return check_read(&reader, err);
}

void delta_put(struct buffer *out, const struct delta *delta)
{
    put_varint(out, delta->starts_over);
    put_varint(out, delta->is_whole);
    put_varint(out, delta->changes_left);
    horizon_put(out, delta->horizon);
    put_sized(out, delta->cursor);
    put_sized(out, delta->rows);
}

enum rc delta_decode(struct slice bytes, struct delta *out, struct err *err)
{
    struct reader reader = {.rest = bytes};
    out->starts_over = take_below(&reader, 2);
    out->is_whole = take_below(&reader, 2);
    out->changes_left = take_varint(&reader);
    out->horizon = horizon_take(&reader);
    out->cursor = take_sized(&reader);
    out->rows = take_sized(&reader);
    return check_read(&reader, err);
}
