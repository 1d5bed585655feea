#include "documents/version.h"

#include "base/clock.h"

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
    put_varint(out, version->transaction_end - version->position);
    put_varint(out, version->written_ms);
    put_varint(out, (uint32_t)version->ttl);
    put_sized(out, version->seen);
    put_sized(out, version->body);
}

struct version version_take(struct reader *reader)
{
    struct version version = {.name = take_name(reader)};
    version.created = take_name(reader);
    version.position = take_varint(reader);
    version.transaction_end = version.position + take_varint(reader);
    version.written_ms = take_varint(reader);
    version.ttl = (int32_t)take_varint(reader);
    version.seen = take_sized(reader);
    version.body = take_sized(reader);
    return version;
}

uint64_t version_expires_ms(const struct version *version, int32_t default_ttl)
{
    int32_t ttl = version->ttl == TTL_UNSET ? default_ttl : version->ttl;
    if (default_ttl == TTL_UNSET || ttl == TTL_NEVER) {
        return NEVER;
    }
    return (version->written_ms / SECOND_MS + (uint64_t)ttl) * SECOND_MS;
}
