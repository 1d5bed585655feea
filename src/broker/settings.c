#include "broker/settings.h"

#include "base/clock.h"

#include <ctype.h>
#include <inttypes.h>

static const uint64_t MAX_LOCK_MS = 5 * MINUTE_MS;
static const uint64_t DEFAULT_DUPLICATE_WINDOW_MS = 10 * MINUTE_MS;

enum {
    DEFAULT_DELIVERIES = 10,
    DEFAULT_MEGABYTES = 1024
};

struct queue_settings queue_settings_default(void)
{
    return (struct queue_settings){
        .lock_ms = MINUTE_MS,
        .max_deliveries = DEFAULT_DELIVERIES,
        .max_megabytes = DEFAULT_MEGABYTES,
        .max_message_kilobytes = DEFAULT_MESSAGE_KILOBYTES,
        .duplicate_window_ms = DEFAULT_DUPLICATE_WINDOW_MS,
        .batches_operations = true,
    };
}

static enum rc check_range(const char *name, uint64_t value, uint64_t max, const char *unit,
                           struct err *err)
{
    if (value == 0 || value > max) {
        return err_set(err, RC_INVALID, "%s must be from 1 to %" PRIu64 "%s", name, max, unit);
    }
    return RC_OK;
}

enum rc queue_settings_check(const struct queue_settings *settings, struct err *err)
{
    TRY(check_range("LockDuration", settings->lock_ms, MAX_LOCK_MS, " milliseconds", err));
    TRY(check_range("MaxDeliveryCount", settings->max_deliveries, INT32_MAX, "", err));
    TRY(check_range("MaxSizeInMegabytes", settings->max_megabytes, INT32_MAX, "", err));
    return check_range("MaxMessageSizeInKilobytes", settings->max_message_kilobytes,
                       MAX_MESSAGE_KILOBYTES, "", err);
}

enum rc entity_name_check(struct slice name, struct err *err)
{
    if (name.len == 0 || name.len > ENTITY_MAX_NAME_SIZE ||
        !slice_is_alphanumeric_or(name, "._-~/") || !isalnum(name.ptr[0]) ||
        !isalnum(name.ptr[name.len - 1])) {
        return err_set(err, RC_INVALID,
                       "an entity's name has 1 to %d letters, digits and . _ - ~ /, and starts and "
                       "ends with a letter or digit; '%.*s' does not",
                       ENTITY_MAX_NAME_SIZE, SLICE_ARG(name));
    }
    return RC_OK;
}

void queue_settings_put(struct buffer *out, const struct queue_settings *settings)
{
    put_varint(out, settings->lock_ms);
    put_varint(out, settings->max_deliveries);
    put_varint(out, settings->max_megabytes);
    put_varint(out, settings->max_message_kilobytes);
    put_varint(out, settings->duplicate_window_ms);
    put_varint(out, settings->dead_letters_expired);
    put_varint(out, settings->batches_operations);
    put_sized(out, slice_from(settings->metadata));
}

void queue_settings_take(struct reader *reader, struct queue_settings *out)
{
    *out = (struct queue_settings){0};
    out->lock_ms = take_varint(reader);
    out->max_deliveries = take_varint(reader);
    out->max_megabytes = take_varint(reader);
    out->max_message_kilobytes = take_varint(reader);
    out->duplicate_window_ms = take_varint(reader);
    out->dead_letters_expired = take_varint(reader) != 0;
    out->batches_operations = take_varint(reader) != 0;
    struct slice metadata = slice_head(take_sized(reader), QUEUE_MAX_METADATA_SIZE);
    if (metadata.len > 0) {
        memcpy(out->metadata, metadata.ptr, metadata.len);
    }
}
