#include "common/events.h"

#include "common/program.h"

#include <stdio.h>
#include <string.h>

#define ACTION "action"
#define DELETE_ACTION "DeleteObject"
#define PROBE_ACTION "HealthCheck"

enum {
    MESSAGE_ID_SIZE = 64
};

static enum hf_code send_event(struct hf_sender *sender, const char *action, const char *message_id,
                               const char *document_id, json_object *body, struct hf_error *error)
{
    struct hf_pair property = {ACTION, hf_string(action)};
    struct hf_message message = {
        .id = message_id,
        .partition_key = document_id,
        .body = hf_text(document_json(body)),
        .content_type = "application/json",
        .properties = &property,
        .property_count = 1,
    };
    return hf_send(sender, &message, 1, error);
}

enum hf_code event_send_add(struct hf_sender *sender, struct reference reference,
                            json_object *document, struct hf_error *error)
{
    /* The processor handles each message id once, so a repeat must get the same. */
    const char *action = KINDS[reference.kind].add_action;
    char message_id[MESSAGE_ID_SIZE];
    snprintf(message_id, sizeof message_id, "%s-%s", action, reference.id);
    return send_event(sender, action, message_id, reference.id, document, error);
}

enum hf_code event_send_delete(struct hf_sender *sender, struct reference reference,
                               struct hf_error *error)
{
    json_object *body = allocated(json_object_new_object());
    document_set_string(body, "objectType", KINDS[reference.kind].type);
    document_set_string(body, "objectId", reference.id);
    document_set_string(body, "partitionId", reference.item_id);
    document_set_time(body, "requestedAt");
    enum hf_code code = send_event(sender, DELETE_ACTION, NULL, reference.id, body, error);
    json_object_put(body);
    return code;
}

enum hf_code event_send_probe(struct hf_sender *sender, const char *id, struct hf_error *error)
{
    json_object *body = allocated(json_object_new_object());
    document_set_string(body, "id", id);
    enum hf_code code = send_event(sender, PROBE_ACTION, id, id, body, error);
    json_object_put(body);
    return code;
}

static enum hf_code require(const struct event *event, const char *name, const char **out,
                            struct hf_error *error)
{
    *out = document_string(event->body, name);
    return *out ? HF_OK : hf_fail(error, HF_INVALID, "the event's body has no %s", name);
}

static enum hf_code parse_add(struct event *event, enum kind kind, struct hf_error *error)
{
    event->type = EVENT_ADD;
    event->reference.kind = kind;
    if (require(event, "id", &event->reference.id, error) != HF_OK) {
        return error->code;
    }
    return require(event, "catalogItemId", &event->reference.item_id, error);
}

static enum hf_code parse_delete(struct event *event, struct hf_error *error)
{
    const char *type;
    event->type = EVENT_DELETE;
    if (require(event, "objectType", &type, error) != HF_OK ||
        require(event, "objectId", &event->reference.id, error) != HF_OK ||
        require(event, "partitionId", &event->reference.item_id, error) != HF_OK ||
        require(event, "requestedAt", &event->requested_at, error) != HF_OK) {
        return error->code;
    }

    for (enum kind kind = 0; kind < KIND_COUNT; kind++) {
        if (strcmp(type, KINDS[kind].type) == 0) {
            event->reference.kind = kind;
            return HF_OK;
        }
    }
    return hf_fail(error, HF_INVALID, "the event's objectType is unknown");
}

static enum hf_code parse_probe(struct event *event, struct hf_error *error)
{
    event->type = EVENT_PROBE;
    return require(event, "id", &event->reference.id, error);
}

enum hf_code event_parse(const struct hf_message *message, struct event *out,
                         struct hf_error *error)
{
    *out = (struct event){.body = json_tokener_parse(message->body.data)};
    if (!json_object_is_type(out->body, json_type_object)) {
        return hf_fail(error, HF_INVALID, "the event's body is not a JSON object");
    }
    struct hf_value action = hf_property(message, ACTION);
    if (action.type != HF_STRING) {
        return hf_fail(error, HF_INVALID, "the event has no " ACTION);
    }

    for (enum kind kind = 0; kind < KIND_COUNT; kind++) {
        if (KINDS[kind].add_action && strcmp(action.text, KINDS[kind].add_action) == 0) {
            return parse_add(out, kind, error);
        }
    }
    if (strcmp(action.text, DELETE_ACTION) == 0) {
        return parse_delete(out, error);
    }
    if (strcmp(action.text, PROBE_ACTION) == 0) {
        return parse_probe(out, error);
    }
    return hf_fail(error, HF_INVALID, "the event's " ACTION " is unknown");
}

void event_free(struct event *event)
{
    json_object_put(event->body);
}
