#include "documents/change.h"

void item_change_put(struct buffer *out, const struct item_change *change)
{
    put_varint(out, change->expired);
    put_sized(out, change->place);
    version_put(out, &change->version);
}

enum rc item_change_decode(struct slice bytes, struct item_change *out, struct err *err)
{
    struct reader reader = {.rest = bytes};
    out->expired = take_varint(&reader) != 0;
    out->place = take_sized(&reader);
    out->version = version_take(&reader);
    out->replaced = reader.rest;
    return reader.failed ? err_set(err, RC_CORRUPT, "a change in a range's log is damaged") : RC_OK;
}
