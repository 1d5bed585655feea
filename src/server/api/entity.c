#include "server/api/entity.h"

#include "server/namespaces.h"

#include <inttypes.h>

enum {
    DEFAULT_PAGE_LIMIT = 100,
    MAX_PAGE_LIMIT = 10000
};
static const size_t MAX_PAGE_SIZE = 4 * MIB; /* And the rest of the last message. */

static enum rc read_body(struct entity_request *request, struct err *err)
{
    const struct http_message *http = request->api.exchange->request;
    if (http->method != HTTP_POST) {
        return RC_OK;
    }
    if (json_parse(http->body, request->arena, &request->body, err) != RC_OK) {
        return err_wrap(err, "the request's body");
    }
    if (request->body.type != JSON_OBJECT) {
        return err_set(err, RC_INVALID, "the request's body must be a JSON object");
    }
    return RC_OK;
}

enum rc entity_api_open(struct server *server, struct api_request request, enum subqueue usual,
                        struct entity_request *out, struct err *err)
{
    struct slice space;
    *out = (struct entity_request){request, &request.exchange->arena, &request.exchange->body};
    TRY(api_parameter(request.exchange, "namespace", &space, err));
    TRY(api_parameter(request.exchange, "entity", &out->given_path, err));
    TRY(namespaces_find(&server->region.namespaces, space, &out->space, err));
    TRY(path_parse(out->given_path, &out->path, err));
    TRY(read_body(out, err));
    enum subqueue subqueue = out->path.subqueue == SUBQUEUE_ACTIVE ? usual : out->path.subqueue;
    return broker_locate(out->space->broker, out->path.name, subqueue, &out->opened, err);
}

enum rc entity_api_number(const struct json *value, const char *name, uint64_t *out,
                          struct err *err)
{
    if (json_is_set(value) && (value->type != JSON_NUMBER || !slice_to_u64(value->text, out))) {
        return err_set(err, RC_INVALID, "'%s' takes whole numbers that are not negative", name);
    }
    return RC_OK;
}

enum rc entity_api_parameter(const struct entity_request *request, const char *name, uint64_t *out,
                             struct err *err)
{
    struct json value = {JSON_NUMBER};
    TRY(api_parameter(request->api.exchange, name, &value.text, err));
    return value.text.len > 0 ? entity_api_number(&value, name, out, err) : RC_OK;
}

enum rc entity_api_text(const struct entity_request *request, const char *name, struct slice *out,
                        struct err *err)
{
    *out = json_get_string(&request->body, name);
    if (!out->ptr && json_is_set(json_get(&request->body, slice_from(name)))) {
        return err_set(err, RC_INVALID, "'%s' must be a string", name);
    }
    return RC_OK;
}

enum rc entity_api_content(const struct entity_request *request, struct slice *out, struct err *err)
{
    struct slice encoded;
    TRY(entity_api_text(request, "body", out, err));
    TRY(entity_api_text(request, "bodyBase64", &encoded, err));
    if (!encoded.ptr) {
        return RC_OK;
    }
    if (out->ptr) {
        return err_set(err, RC_INVALID, "give 'body' or 'bodyBase64', and not both");
    }
    struct buffer bytes = {0};
    bool is_valid = base64_decode(&bytes, encoded);
    *out = arena_copy(request->arena, buffer_slice(&bytes));
    buffer_free(&bytes);
    return is_valid ? RC_OK : err_set(err, RC_INVALID, "'bodyBase64' is not in base64");
}

enum rc entity_api_check_members(const struct entity_request *request, const char *const *known,
                                 struct err *err)
{
    struct slice other = json_find_other_member(&request->body, known);
    if (other.ptr) {
        return err_set(err, RC_INVALID, "this request takes no '%.*s'", SLICE_ARG(other));
    }
    return RC_OK;
}

enum rc entity_api_properties(const struct entity_request *request, const struct json **out,
                              struct err *err)
{
    const struct json *properties = json_get(&request->body, SLICE("properties"));
    *out = properties;
    if (json_is_set(properties) && properties->type != JSON_OBJECT) {
        return err_set(err, RC_INVALID, "'properties' must be an object");
    }
    for (uint32_t i = 0; i < properties->count; i++) {
        if (json_depth(&properties->members[i].value) > 0) {
            return err_set(err, RC_INVALID,
                           "the property '%.*s' must be a string, a number, true, false or null",
                           SLICE_ARG(properties->members[i].name));
        }
    }
    return RC_OK;
}

enum rc entity_api_read_page(const struct entity_request *request, struct message_page *out,
                             struct err *err)
{
    struct slice whole;
    *out = (struct message_page){.limit = DEFAULT_PAGE_LIMIT};
    TRY(entity_api_parameter(request, "from", &out->from_sequence, err));
    TRY(entity_api_parameter(request, "limit", &out->limit, err));
    TRY(api_parameter(request->api.exchange, "whole", &whole, err));
    if (out->limit == 0 || out->limit > MAX_PAGE_LIMIT) {
        return err_set(err, RC_INVALID, "'limit' must be from 1 to %d", MAX_PAGE_LIMIT);
    }
    if (slice_is(whole, "true") || slice_is(whole, "amqp")) {
        out->detail = slice_is(whole, "amqp") ? DETAIL_EXACT : DETAIL_WHOLE;
    } else if (whole.len > 0 && !slice_is(whole, "false")) {
        return err_set(err, RC_INVALID, "'whole' must be false, true or amqp");
    }
    return RC_OK;
}

bool entity_api_add_to_page(const struct entity_request *request, struct message_page *page,
                            struct message_view *view)
{
    json_write_separator(request->out);
    view_write_json(request->out, view, page->detail);
    return ++page->count < page->limit && request->out->len < MAX_PAGE_SIZE;
}

enum rc entity_api_write_page(const struct entity_request *request, struct selection selection,
                              uint64_t *next, struct err *err)
{
    struct message_page page;
    struct selector selector;
    TRY(entity_api_read_page(request, &page, err));
    selection.from_sequence = page.from_sequence;
    selector_open(&selector, request->space->broker, &request->opened, selection, NEEDS_BODY);
    selector.walk.batch_size = page.limit + 1; /* The last tells whether there are more. */
    buffer_byte(request->out, '[');
    const struct delivery *message = NULL;
    enum rc rc = RC_OK;
    while ((rc = selector_next(&selector, &message, err)) == RC_OK && message) {
        view_read(&selector.view, message);
        if (!entity_api_add_to_page(request, &page, &selector.view)) {
            break;
        }
    }
    buffer_byte(request->out, ']');
    *next = selector_position(&selector);
    selector_close(&selector);
    return rc;
}
