#include "documents/horizon.h"

#include "base/clock.h"

void horizon_advance(struct horizon *horizon, int32_t default_ttl, uint64_t now_ms)
{
    uint64_t second = now_ms / SECOND_MS;
    if (default_ttl == TTL_UNSET) {
        return;
    }
    horizon->due_through = max_u64(horizon->due_through, second);
    if (default_ttl != TTL_NEVER && second > (uint64_t)default_ttl) {
        horizon->written_through =
            max_u64(horizon->written_through, second - (uint64_t)default_ttl);
    }
}

bool horizon_has_passed(struct horizon horizon, const struct version *version)
{
    uint64_t written = version->written_ms / SECOND_MS;
    if (version->ttl == TTL_UNSET) {
        return written <= horizon.written_through;
    }
    return version->ttl != TTL_NEVER && written + (uint64_t)version->ttl <= horizon.due_through;
}

uint64_t horizon_earliest_write_ms(struct horizon horizon)
{
    return horizon.due_through * SECOND_MS;
}

void horizon_put(struct buffer *out, struct horizon horizon)
{
    put_varint(out, horizon.due_through);
    put_varint(out, horizon.written_through);
}

struct horizon horizon_take(struct reader *reader)
{
    struct horizon horizon = {.due_through = take_varint(reader)};
    horizon.written_through = take_varint(reader);
    return horizon;
}
