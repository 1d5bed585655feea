/* backup.c: gives out a backup, page by page. Only `holdfast backup` speaks this. */
#include "server/api/areas.h"

static enum rc read_number(struct api_request request, const char *name, uint64_t *out,
                           struct err *err)
{
    struct slice text;
    TRY(api_parameter(request.exchange, name, &text, err));
    return slice_to_u64(text, out) ? RC_OK
                                   : err_set(err, RC_INVALID, "'%s' must be a whole number", name);
}

enum rc answer_backup(struct server *server, struct api_request request, struct err *err)
{
    struct buffer *out = &request.exchange->body;
    uint64_t id = 0;
    uint64_t page = 0;
    if (api_is(request, HTTP_POST, "")) {
        TRY(exports_begin(server->exports, request.exchange->request->body, &id, err));
        buffer_decimal(out, id);
        return RC_OK;
    }
    if (!api_is(request, HTTP_POST, "/next")) {
        return api_refuse_route(request.exchange->request, err);
    }
    TRY(read_number(request, "backup", &id, err));
    TRY(read_number(request, "page", &page, err));
    api_set_content_type(request, "application/octet-stream");
    return exports_fetch(server->exports, id, page, out, err);
}
