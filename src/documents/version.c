#include "documents/version.h"

static void put_name(struct buffer *out, struct version_name name)
{
    put_fixed(out, name.origin, sizeof name.origin);
    put_varint(out, name.number);
}

static struct version_name take_name(struct reader *reader)
{
    struct version_name name = {.origin = (uint32_t)take_fixed(reader, sizeof name.origin)};
    name.number = take_varint(reader);
    return name;
}

void version_put(struct buffer *out, const struct version *version)
{
    put_name(out, version->name);
    put_name(out, version->created);
    put_varint(out, version->position);
    put_varint(out, version->written_ms);
    put_sized(out, version->seen);
    put_sized(out, version->body);
}

struct version version_take(struct reader *reader)
{
    struct version version = {.name = take_name(reader)};
    version.created = take_name(reader);
    version.position = take_varint(reader);
    version.written_ms = take_varint(reader);
    version.seen = take_sized(reader);
    version.body = take_sized(reader);
    return version;
}
