#include "documents/change.h"

enum {
    HAS_WRITTEN = 1,
    HAS_NEEDS = 2,
    ALTERS_ITEM = 4,
    HAS_OTHER_VERSION = 8, /* Otherwise what is shown is what was written. */
    EXPIRED = 16
};

void item_change_put(struct buffer *out, const struct item_change *change)
{
    bool has_written = change->written.name.origin != 0;
    bool shows_written =
        has_written && version_name_compare(change->version.name, change->written.name) == 0;
    bool has_other = change->alters_item && !shows_written;
    put_varint(out, (has_written ? HAS_WRITTEN : 0U) | (change->needs.len > 0 ? HAS_NEEDS : 0U) |
                        (change->alters_item ? ALTERS_ITEM : 0U) |
                        (has_other ? HAS_OTHER_VERSION : 0U) | (change->expired ? EXPIRED : 0U));
    put_sized(out, change->name);
    if (has_written) {
        version_put(out, &change->written);
    }
    if (change->needs.len > 0) {
        put_sized(out, change->needs);
    }
    if (has_other) {
        version_put(out, &change->version);
    }
}

enum rc item_change_decode(struct slice bytes, struct item_change *out, struct err *err)
{
    struct reader reader = {.rest = bytes};
    uint64_t flags = take_varint(&reader);
    out->name = take_sized(&reader);
    out->written = flags & HAS_WRITTEN ? version_take(&reader) : (struct version){0};
    out->needs = flags & HAS_NEEDS ? take_sized(&reader) : SLICE_NONE;
    out->alters_item = (flags & ALTERS_ITEM) != 0;
    out->expired = (flags & EXPIRED) != 0;
    out->version = flags & HAS_OTHER_VERSION ? version_take(&reader) : out->written;
    out->replaced = reader.rest;
    return reader.failed ? err_set(err, RC_CORRUPT, "a change in a range's log is damaged") : RC_OK;
}
