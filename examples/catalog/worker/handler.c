/* Nothing here writes, sends, retries or checkpoints. It stages work, and the processor commits
 * that once however often the event comes. An event that is invalid becomes a dead letter. */
#include "worker/handler.h"

#include "common/events.h"
#include "common/stamp.h"

#include <string.h>

static enum hf_code begin(const struct stamp *stamp, struct reference reference,
                          struct hf_work *work, struct hf_error *error)
{
    struct hf_container *container = stamp->containers[reference.kind];
    return hf_work_begin(work, container, stamp_key(stamp, reference), error);
}

/* The document and its announcement are one commit, so there is never one without the other. */
static enum hf_code add_document(const struct stamp *stamp, const struct event *event,
                                 struct hf_work *work, struct hf_error *error)
{
    const char *json = document_json(event->body);
    struct hf_operation create = {.verb = HF_CREATE, .json = json};
    struct hf_pair type = {"objectType", hf_string(KINDS[event->reference.kind].type)};
    struct hf_outgoing announcement = {
        .to = ANNOUNCEMENTS_HUB,
        .json = json,
        .properties = &type,
        .property_count = 1,
    };
    if (begin(stamp, event->reference, work, error) != HF_OK ||
        hf_work_write(work, &create, error) != HF_OK) {
        return error->code;
    }
    return hf_work_send(work, &announcement, error);
}

/* An item may be written again while its delete waits in the hub, or before that is replayed. */
static bool is_doomed(const char *json, const struct event *event)
{
    json_object *document = json_tokener_parse(json);
    const char *written_at = document_string(document, KINDS[event->reference.kind].time_field);
    bool is_newer = written_at && strcmp(written_at, event->requested_at) > 0;
    bool belongs = document_belongs(document, event->reference);
    json_object_put(document);
    return belongs && !is_newer;
}

static enum hf_code delete_document(const struct stamp *stamp, const struct event *event,
                                    struct hf_work *work, struct hf_error *error)
{
    const char *stored;
    if (begin(stamp, event->reference, work, error) != HF_OK ||
        hf_work_read(work, event->reference.id, &stored, error) != HF_OK) {
        return error->code;
    }
    if (!stored || !is_doomed(stored, event)) {
        return HF_OK;
    }

    struct hf_operation delete = {.verb = HF_DELETE, .id = event->reference.id};
    return hf_work_write(work, &delete, error);
}

static enum hf_code answer_probe(const struct stamp *stamp, const struct event *event,
                                 struct hf_work *work, struct hf_error *error)
{
    struct hf_operation upsert = {.verb = HF_UPSERT, .json = document_json(event->body)};
    if (hf_work_begin(work, stamp->probes, hf_string(event->reference.id), error) != HF_OK) {
        return error->code;
    }
    return hf_work_write(work, &upsert, error);
}

typedef enum hf_code (*event_handler)(const struct stamp *stamp, const struct event *event,
                                      struct hf_work *work, struct hf_error *error);

static const event_handler HANDLERS[] = {
    [EVENT_ADD] = add_document,
    [EVENT_DELETE] = delete_document,
    [EVENT_PROBE] = answer_probe,
};

enum hf_code handle_message(void *context, const struct hf_message *message, struct hf_work *work,
                            struct hf_error *error)
{
    struct event event;
    enum hf_code code = event_parse(message, &event, error);
    if (code == HF_OK) {
        code = HANDLERS[event.type](context, &event, work, error);
    }
    event_free(&event);
    return code;
}
