#include "documents/version.h"

#include "base/clock.h"
#include "base/random.h"

/* Counted like this from 2024, a number fits the 48 bits of a resource id until 2093. */
static const uint64_t NUMBERS_BEGIN_MS = 1704067200000;
static const uint64_t NUMBERS_PER_MS = 128;

enum {
    LOWEST_INCARNATION = 3
};

enum {
    FLAG_FORGETS = 1,
    FLAG_IS_KEPT = 2,
    FLAG_LINGERS = 4
};

uint32_t incarnation_draw(void)
{
    uint32_t bits = 0;
    random_fill(&bits, sizeof bits);
    return bits >> MEMBER_BITS | LOWEST_INCARNATION;
}

uint64_t version_number_at(uint64_t wall_ms)
{
    return (max_u64(wall_ms, NUMBERS_BEGIN_MS) - NUMBERS_BEGIN_MS) * NUMBERS_PER_MS;
}

int version_name_compare(struct version_name a, struct version_name b)
{
    if (a.number != b.number) {
        return a.number < b.number ? -1 : 1;
    }
    return (a.origin > b.origin) - (a.origin < b.origin);
}

void version_name_put(struct buffer *out, struct version_name name)
{
    put_fixed(out, name.origin, sizeof name.origin);
    put_varint(out, name.number);
}

struct version_name version_name_take(struct reader *reader)
{
    struct version_name name = {.origin = (uint32_t)take_fixed(reader, sizeof name.origin)};
    name.number = take_varint(reader);
    return name;
}

void version_put(struct buffer *out, const struct version *version)
{
    version_name_put(out, version->name);
    version_name_put(out, version->created);
    put_varint(out, version->position);
    put_varint(out, version->transaction_end - version->position);
    put_varint(out, version->written_ms);
    put_varint(out, version->shown_ms - version->written_ms);
    put_varint(out, (uint32_t)version->ttl);
    put_varint(out, (version->forgets ? FLAG_FORGETS : 0U) |
                        (version->is_kept ? FLAG_IS_KEPT : 0U) |
                        (version->lingers ? FLAG_LINGERS : 0U));
    put_sized(out, version->seen);
    put_sized(out, version->body);
}

struct version version_take(struct reader *reader)
{
    struct version version = {.name = version_name_take(reader)};
    version.created = version_name_take(reader);
    version.position = take_varint(reader);
    version.transaction_end = version.position + take_varint(reader);
    version.written_ms = take_varint(reader);
    version.shown_ms = version.written_ms + take_varint(reader);
    version.ttl = (int32_t)take_varint(reader);
    uint64_t flags = take_varint(reader);
    version.forgets = (flags & FLAG_FORGETS) != 0;
    version.lingers = (flags & FLAG_LINGERS) != 0;
    version.is_kept = (flags & FLAG_IS_KEPT) != 0;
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
