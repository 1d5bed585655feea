#include "server/api/container.h"

#include "base/encoding.h"

#include <inttypes.h>

static const size_t MAX_PAGE_BYTES = MIB;

/* The caller releases it. */
static enum rc find_named(const struct container_request *request, uint32_t parent,
                          enum resource_kind kind, struct resource **out, struct err *err)
{
    struct slice name;
    TRY(api_parameter(request->api.exchange, resource_kind_name(kind), &name, err));
    *out = documents_find_named(request->documents, parent, kind, name);
    return *out ? RC_OK
                : err_set(err, RC_NOT_FOUND, "the %s '%.*s' does not exist",
                          resource_kind_name(kind), SLICE_ARG(name));
}

enum rc container_api_find(struct server *server, struct api_request api, container_handler handle,
                           struct err *err)
{
    struct container_request request = {api, server->region.documents, &server->region.namespaces};
    struct resource *database = NULL;
    struct resource *container = NULL;
    TRY(documents_check_catalog(request.documents, err));
    TRY(find_named(&request, ACCOUNT_NUMBER, RESOURCE_DATABASE, &database, err));
    enum rc rc = find_named(&request, database->number, RESOURCE_CONTAINER, &container, err);
    if (rc == RC_OK) {
        request.container = container;
        request.out = &request.api.exchange->body;
        rc = handle(&request, err);
    }
    resource_release(container);
    resource_release(database);
    return rc;
}

enum rc container_api_answer(struct server *server, struct api_request api,
                             container_handler handle, struct err *err)
{
    buffer_byte(&api.exchange->body, '[');
    TRY(container_api_find(server, api, handle, err));
    buffer_byte(&api.exchange->body, ']');
    return RC_OK;
}

enum rc container_api_parse_id(struct slice text, const char *kind, uint64_t *out, struct err *err)
{
    struct buffer bytes = {0};
    bool is_valid = hex_decode(&bytes, text) && bytes.len == sizeof *out;
    *out = is_valid ? binary_load(bytes.data, bytes.len) : 0;
    buffer_free(&bytes);
    return is_valid
               ? RC_OK
               : err_set(err, RC_INVALID, "'%.*s' is not the id of a %s", SLICE_ARG(text), kind);
}

enum rc container_api_read_id(const struct container_request *request, const char *parameter,
                              bool is_needed, uint64_t *out, struct err *err)
{
    struct slice text;
    TRY(api_parameter(request->api.exchange, parameter, &text, err));
    *out = 0;
    return is_needed || text.ptr
               ? container_api_parse_id(text, is_needed ? parameter : "row", out, err)
               : RC_OK;
}

void container_api_write_id(struct buffer *out, const char *name, uint64_t number)
{
    json_write_name(out, name);
    buffer_printf(out, "\"%016" PRIx64 "\"", number);
}

void container_api_write_time(struct buffer *out, const char *name, uint64_t wall_ms)
{
    json_write_name(out, name);
    buffer_byte(out, '"');
    clock_write_iso_date(out, wall_ms);
    buffer_byte(out, '"');
}

bool container_api_page_is_full(const struct container_request *request)
{
    return request->out->len >= MAX_PAGE_BYTES;
}
