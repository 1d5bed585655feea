#include "documents/replica/note.h"

#include "base/clock.h"

void range_note_put(struct buffer *out, const struct range_note *note)
{
    put_sized(out, note->held);
    put_sized(out, note->ceiling);
    put_varint(out, note->writer);
    put_varint(out, note->clock_ms);
    put_varint(out, note->shown_ms);
    put_varint(out, note->copied_through);
    put_varint(out, note->untidy_from);
}

enum rc range_note_decode(struct slice bytes, struct range_note *out, struct err *err)
{
    *out = (struct range_note){.untidy_from = NEVER};
    if (bytes.len == 0) {
        return RC_OK;
    }
    struct reader reader = {.rest = bytes};
    out->held = take_sized(&reader);
    out->ceiling = take_sized(&reader);
    out->writer = (uint32_t)take_varint(&reader);
    out->clock_ms = take_varint(&reader);
    out->shown_ms = take_varint(&reader);
    out->copied_through = take_varint(&reader);
    out->untidy_from = take_varint(&reader);
    return reader.failed ? err_set(err, RC_CORRUPT, "the stored note of a range is damaged")
                         : RC_OK;
}
