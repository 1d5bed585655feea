/* audit.c: which calls go in the audit log, and its list. */
#include "server/api/areas.h"

#include <inttypes.h>

enum {
    DEFAULT_PAGE_SIZE = 100,
    MAX_PAGE_SIZE = 1000
};

static const char *const AREAS_WITH_SECRETS[] = {"env", "invitation", "keys"};

enum deed api_deed_of(const struct http_message *request)
{
    struct slice rest = request->path;
    slice_strip_prefix(&rest, "/api/");
    struct slice area = slice_cut(&rest, '/');
    if (slice_is(area, "documents")) {
        return cosmos_request_writes(request) ? DEED_CHANGES : DEED_READS;
    }
    if (slice_is(area, "backup")) {
        return rest.len == 0 ? DEED_READS_SECRETS : DEED_READS;
    }
    if (request->method != HTTP_GET && request->method != HTTP_HEAD) {
        return DEED_CHANGES;
    }
    for (size_t i = 0; i < COUNT_OF(AREAS_WITH_SECRETS); i++) {
        if (slice_is(area, AREAS_WITH_SECRETS[i])) {
            return DEED_READS_SECRETS;
        }
    }
    return DEED_READS;
}

/* *out stays as it is if the request gives none. */
static enum rc read_count(struct api_request request, const char *name, uint64_t max, uint64_t *out,
                          struct err *err)
{
    struct slice text;
    TRY(api_parameter(request.exchange, name, &text, err));
    if (text.ptr && (!slice_to_u64(text, out) || *out == 0 || *out > max)) {
        return err_set(err, RC_INVALID, "'%s' must be a whole number from 1 to %" PRIu64, name,
                       max);
    }
    return RC_OK;
}

enum rc answer_audit(struct server *server, struct api_request request, struct err *err)
{
    struct audit_page page = {.before = INT64_MAX, .limit = DEFAULT_PAGE_SIZE};
    TRY(api_expect_get(request, err));
    TRY(read_count(request, "before", INT64_MAX, &page.before, err));
    TRY(read_count(request, "limit", MAX_PAGE_SIZE, &page.limit, err));
    recorder_secure(server->recorder);
    return audit_log_list(&server->region.audit, page, &request.exchange->body, err);
}
