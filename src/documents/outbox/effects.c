#include "documents/outbox/effects.h"

#include "base/text.h"

enum rc outbox_check_enabled(const struct outbox_settings *settings, struct err *err)
{
    if (!outbox_is_enabled(settings)) {
        return err_set(err, RC_INVALID,
                       "the request requires the container's outbox, which is not enabled");
    }
    return RC_OK;
}

static bool is_target(const struct outbox_settings *settings, struct slice name)
{
    for (struct slice targets = settings->targets; targets.len > 0;) {
        if (slice_equal_nocase(slice_cut(&targets, ','), name)) {
            return true;
        }
    }
    return false;
}

static enum rc check_id(const struct json *record, const char *name, bool is_needed,
                        struct err *err)
{
    const struct json *id = json_get(record, slice_from(name));
    if (!is_needed && !json_is_set(id)) {
        return RC_OK;
    }
    if (id->type != JSON_STRING || id->text.len == 0 ||
        text_length(id->text) > MAX_OUTBOX_ID_CHARACTERS) {
        return err_set(err, RC_INVALID, "its %s must be a string of 1 to %d characters", name,
                       MAX_OUTBOX_ID_CHARACTERS);
    }
    return RC_OK;
}

static enum rc check_properties(const struct json *properties, struct err *err)
{
    if (json_is_set(properties) && properties->type != JSON_OBJECT) {
        return err_set(err, RC_INVALID, "its properties must be an object");
    }
    for (uint32_t i = 0; properties->type == JSON_OBJECT && i < properties->count; i++) {
        if (properties->members[i].value.type >= JSON_ARRAY) {
            return err_set(err, RC_INVALID,
                           "its property '%.*s' must be a string, a number, a boolean or null",
                           SLICE_ARG(properties->members[i].name));
        }
    }
    return RC_OK;
}

static bool is_record_member(struct slice name)
{
    static const char *const known[] = {"id",         "to",        "body",
                                        "properties", "sessionId", "partitionKey"};
    for (size_t i = 0; i < COUNT_OF(known); i++) {
        if (slice_is(name, known[i])) {
            return true;
        }
    }
    return false;
}

static enum rc check_record(const struct outbox_settings *settings, const struct json *record,
                            struct err *err)
{
    if (record->type != JSON_OBJECT || json_get(record, SLICE("body"))->type == JSON_UNDEFINED) {
        return err_set(err, RC_INVALID, "it must be an object with an id, a to and a body");
    }
    for (uint32_t i = 0; i < record->count; i++) {
        if (!is_record_member(record->members[i].name)) {
            return err_set(err, RC_INVALID, "it has the unknown member '%.*s'",
                           SLICE_ARG(record->members[i].name));
        }
    }
    struct slice target = json_get_string(record, "to");
    if (!is_target(settings, target)) {
        return err_set(err, RC_INVALID, "its to is '%.*s', and the container's outbox goes to %.*s",
                       SLICE_ARG(target), SLICE_ARG(settings->targets));
    }
    TRY(check_id(record, "id", true, err));
    TRY(check_id(record, "sessionId", false, err));
    TRY(check_id(record, "partitionKey", false, err));
    return check_properties(json_get(record, SLICE("properties")), err);
}

enum rc effects_read(const struct outbox_settings *settings, const struct json *item,
                     struct item_effects *out, struct err *err)
{
    const struct json *inbox = json_get(item, SLICE("$inbox"));
    const struct json *outbox = json_get(item, SLICE("$outbox"));
    *out = (struct item_effects){json_get_string(item, "$inbox")};
    if (json_is_set(inbox) && (out->inbox.len == 0 || out->inbox.len > MAX_INBOX_ID_SIZE)) {
        return err_set(err, RC_INVALID, "$inbox must be a string of 1 to %d bytes",
                       MAX_INBOX_ID_SIZE);
    }
    if (!json_is_set(outbox)) {
        return RC_OK;
    }
    if (outbox->type != JSON_ARRAY || outbox->count > MAX_OUTBOX_RECORDS) {
        return err_set(err, RC_INVALID, "$outbox must be an array of at most %d records",
                       MAX_OUTBOX_RECORDS);
    }
    for (uint32_t i = 0; i < outbox->count; i++) {
        if (check_record(settings, &outbox->items[i], err) != RC_OK) {
            return err_wrap(err, "$outbox[%u]", i);
        }
    }
    out->records = outbox->items;
    out->count = outbox->count;
    return RC_OK;
}
