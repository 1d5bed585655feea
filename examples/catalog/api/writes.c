#include "api/call.h"
#include "api/input.h"
#include "common/events.h"
#include "common/program.h"

#include <stdio.h>
#include <string.h>

#define IDEMPOTENCY_KEY "Idempotency-Key"

enum {
    TEST_DATA_SECONDS = 30,
    PATH_SIZE = 32,
};

/* Sets the document's id, which the Idempotency-Key or an item's body may give. A client that
 * gives one can repeat a request whose answer was lost, and gets no second document. */
static enum hf_code settle_id(const struct call *call, struct id *id, struct hf_error *error)
{
    const char *key = request_header(call->request, IDEMPOTENCY_KEY);
    const char *in_body = document_string(call->document, "id");
    if (key && input_id(IDEMPOTENCY_KEY, key, id, error) != HF_OK) {
        return error->code;
    }
    if (key && in_body && strcmp(id->text, in_body) != 0) {
        return hf_fail(error, HF_INVALID, "id and " IDEMPOTENCY_KEY " differ");
    }
    if (!key && !(in_body && id_parse(in_body, id))) {
        *id = id_new();
    }
    document_set_string(call->document, "id", id->text);
    return HF_OK;
}

struct reply store_item(const struct call *call)
{
    struct id id;
    struct hf_error error;
    if (settle_id(call, &id, &error) != HF_OK) {
        return reply_refusal(MHD_HTTP_BAD_REQUEST, "%s", error.message);
    }
    document_set_time(call->document, KINDS[KIND_ITEM].time_field);

    struct hf_container *items = call->api->stamp->containers[KIND_ITEM];
    if (hf_upsert(items, document_json(call->document), NULL, &error) != HF_OK) {
        return reply_failure(&error);
    }
    struct reference item = {KIND_ITEM, id.text, id.text};
    return reply_at(item, reply_document(MHD_HTTP_CREATED, call->document));
}

/* A patch that sets each of the fields. */
static json_object *patch_of(json_object *fields)
{
    json_object *patch = allocated(json_object_new_array());
    json_object_iter field;
    json_object_object_foreachC(fields, field)
    {
        char path[PATH_SIZE];
        snprintf(path, sizeof path, "/%s", field.key);
        json_object *change = allocated(json_object_new_object());
        document_set_string(change, "op", "set");
        document_set_string(change, "path", path);
        json_object_object_add(change, "value", json_object_get(field.val));
        json_object_array_add(patch, change);
    }
    return patch;
}

/* The database does the merging, so two clients that change different fields both have their way.
 */
struct reply update_item(const struct call *call)
{
    const struct stamp *stamp = call->api->stamp;
    struct reference item = call->target;
    const char *in_body = document_string(call->document, "id");
    if (in_body && strcmp(in_body, item.id) != 0) {
        return reply_refusal(MHD_HTTP_BAD_REQUEST, "id differs from that in the path");
    }
    json_object_object_del(call->document, "id");
    document_set_time(call->document, KINDS[KIND_ITEM].time_field);

    struct hf_item stored;
    struct hf_error error;
    json_object *patch = patch_of(call->document);
    enum hf_code code = hf_patch(stamp->containers[KIND_ITEM], stamp_key(stamp, item), item.id,
                                 document_json(patch), NULL, &stored, &error);
    json_object_put(patch);
    if (code != HF_OK) {
        return code == HF_NOT_FOUND ? reply_missing(item) : reply_failure(&error);
    }

    json_object *merged = allocated(json_tokener_parse(stored.json));
    hf_item_free(&stored);
    struct reply reply = reply_at(item, reply_document(MHD_HTTP_CREATED, merged));
    json_object_put(merged);
    return reply;
}

/* A comment or a rating. It needs only the broker, so it is accepted while the database is away. */
struct reply accept_feedback(const struct call *call)
{
    struct id id;
    struct hf_error error;
    if (settle_id(call, &id, &error) != HF_OK) {
        return reply_refusal(MHD_HTTP_BAD_REQUEST, "%s", error.message);
    }
    struct reference feedback = {call->target.kind, call->target.item_id, id.text};
    document_set_string(call->document, "catalogItemId", feedback.item_id);
    document_set_time(call->document, KINDS[feedback.kind].time_field);
    const char *is_test = request_header(call->request, "X-TEST-DATA");
    if (is_test && strcasecmp(is_test, "true") == 0) {
        json_object_object_add(call->document, "ttl",
                               allocated(json_object_new_int(TEST_DATA_SECONDS)));
    }

    if (event_send_add(call->api->writes, feedback, call->document, &error) != HF_OK) {
        return reply_failure(&error);
    }
    return reply_at(feedback, reply_json(MHD_HTTP_ACCEPTED, "{}"));
}

struct reply accept_delete(const struct call *call)
{
    struct hf_error error;
    if (event_send_delete(call->api->writes, call->target, &error) != HF_OK) {
        return reply_failure(&error);
    }
    return reply_json(MHD_HTTP_ACCEPTED, "{}");
}
