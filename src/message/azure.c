#include "message/azure.h"

#include "base/clock.h"

#include "base/calendar.h"

static const char *const conditions[RC_COUNT] = {
    [RC_INVALID] = "com.microsoft:argument-error",
    [RC_UNAUTHORIZED] = "amqp:unauthorized-access",
    [RC_FORBIDDEN] = "amqp:not-allowed",
    [RC_NOT_FOUND] = "amqp:not-found",
    [RC_EXISTS] = "com.microsoft:entity-already-exists",
    [RC_PRECONDITION] = "amqp:precondition-failed",
    [RC_TOO_BIG] = "amqp:link:message-size-exceeded",
    [RC_QUOTA] = "amqp:resource-limit-exceeded",
    [RC_DISABLED] = "com.microsoft:entity-disabled",
    [RC_NO_MESSAGE] = "com.microsoft:message-not-found",
    [RC_NO_TRANSACTION] = "amqp:transaction:unknown-id",
    [RC_LOCK_LOST] = "com.microsoft:message-lock-lost",
    [RC_SESSION_LOST] = "com.microsoft:session-lock-lost",
    [RC_SESSION_HELD] = "com.microsoft:session-cannot-be-locked",
    [RC_OUT_OF_RANGE] = "com.microsoft:argument-out-of-range",
    [RC_STOLEN] = "amqp:link:stolen",
    [RC_PRODUCER_STOLEN] = "com.microsoft:producer-epoch-stolen",
    [RC_OUT_OF_ORDER] = "com.microsoft:out-of-order-sequence",
    [RC_TIMEOUT] = "com.microsoft:timeout",
    [RC_UNSUPPORTED] = "amqp:not-implemented",
    [RC_UNAVAILABLE] = "com.microsoft:server-busy",
    [RC_CORRUPT] = "amqp:internal-error",
};

struct lock_token azure_swap_token(const char *bytes)
{
    static const uint8_t order[UUID_SIZE] = {3, 2, 1, 0, 5, 4, 7, 6, 8, 9, 10, 11, 12, 13, 14, 15};
    struct lock_token token;
    for (size_t i = 0; i < UUID_SIZE; i++) {
        token.bytes[i] = bytes[order[i]];
    }
    return token;
}

int64_t azure_ticks_of_ms(uint64_t wall_ms)
{
    return (int64_t)wall_ms * MILLISECOND_TICKS - FIRST_TICK;
}

uint64_t azure_ms_of_ticks(int64_t ticks)
{
    return ticks > -FIRST_TICK ? (uint64_t)((ticks + FIRST_TICK) / MILLISECOND_TICKS) : 0;
}

/* The header has only 32 bits. For more, SDKs fill those and give two times in the properties. */
uint64_t azure_time_to_live_ms(const struct amqp_message *message)
{
    struct amqp_value header[HEADER_TTL + 1];
    amqp_fields(&message->header, header, COUNT_OF(header));
    uint64_t ms = amqp_number_or(&header[HEADER_TTL], 0);
    if (ms < UINT32_MAX) {
        return ms > 0 ? ms : NEVER;
    }
    struct amqp_value fields[PROPERTY_CREATION_TIME + 1];
    amqp_fields(&message->properties, fields, COUNT_OF(fields));
    const struct amqp_value *created = &fields[PROPERTY_CREATION_TIME];
    const struct amqp_value *expires = &fields[PROPERTY_EXPIRY_TIME];
    bool has_both = created->type == AMQP_TIMESTAMP && expires->type == AMQP_TIMESTAMP;
    ms = expires->number - created->number;
    return has_both && ms > UINT32_MAX ? ms : NEVER;
}

bool azure_read_whole_number(const struct amqp_value *properties, const char *name, uint64_t *out)
{
    struct amqp_value value = amqp_lookup(properties, name);
    *out = value.number;
    if (amqp_text(&value).ptr) {
        return slice_to_u64(value.bytes, out);
    }
    return (value.type == AMQP_SIGNED || value.type == AMQP_UNSIGNED) && (int64_t)*out >= 0;
}

struct slice azure_condition_of(enum rc code)
{
    return slice_from(conditions[code]);
}

enum rc azure_code_of(struct slice condition)
{
    for (enum rc code = RC_INVALID; code < RC_COUNT; code++) {
        if (slice_is(condition, conditions[code])) {
            return code;
        }
    }
    return RC_UNAVAILABLE;
}
