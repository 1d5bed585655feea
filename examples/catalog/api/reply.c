#include "api/reply.h"

#include "common/program.h"

#include <err.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#define RETRY_AFTER_SECONDS "1"

static const char *const SYSTEM_PROPERTIES[] = {
    "_rid", "_self", "_etag", "_attachments", "_ts", "$inbox", "$outbox", NULL,
};

struct reply reply_json(unsigned status, const char *json)
{
    return (struct reply){.status = status, .body = allocated(strdup(json))};
}

struct reply reply_document(unsigned status, json_object *document)
{
    for (const char *const *name = SYSTEM_PROPERTIES; *name; name++) {
        json_object_object_del(document, *name);
    }
    return reply_json(status, document_json(document));
}

struct reply reply_with_header(const char *name, const char *value, struct reply reply)
{
    reply.header_name = name;
    snprintf(reply.header, sizeof reply.header, "%s", value);
    return reply;
}

struct reply reply_at(struct reference reference, struct reply reply)
{
    char path[HEADER_SIZE];
    if (reference.kind == KIND_ITEM) {
        snprintf(path, sizeof path, ITEMS_PATH "/%s", reference.id);
    } else {
        snprintf(path, sizeof path, ITEMS_PATH "/%s/%ss/%s", reference.item_id,
                 KINDS[reference.kind].noun, reference.id);
    }
    return reply_with_header(MHD_HTTP_HEADER_LOCATION, path, reply);
}

struct reply reply_refusal(unsigned status, const char *format, ...)
{
    char message[HF_ERROR_SIZE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);

    json_object *body = allocated(json_object_new_object());
    document_set_string(body, "error", message);
    struct reply reply = reply_json(status, document_json(body));
    json_object_put(body);
    return reply;
}

struct reply reply_missing(struct reference reference)
{
    return reply_refusal(MHD_HTTP_NOT_FOUND, "there is no %s %s", KINDS[reference.kind].noun,
                         reference.id);
}

struct reply reply_failure(const struct hf_error *error)
{
    warnx("a request failed: %s", error->message);
    enum hf_code code = error->code;
    if (code != HF_THROTTLED && code != HF_UNAVAILABLE && code != HF_UNCERTAIN) {
        return reply_refusal(MHD_HTTP_INTERNAL_SERVER_ERROR,
                             "the catalog failed; its log says why");
    }

    struct reply reply =
        reply_refusal(MHD_HTTP_SERVICE_UNAVAILABLE, "try again: %s", hf_code_name(code));
    return reply_with_header(MHD_HTTP_HEADER_RETRY_AFTER, RETRY_AFTER_SECONDS, reply);
}
