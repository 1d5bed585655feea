/* deltas.c: what the analytical copies follow containers by.
 *
 *     GET /api/deltas        a JSON array, with DB/CONTAINER for each
 *     GET /api/deltas/page   a delta, for ?database, &container and &cursor, which is hexadecimal.
 *                            &aim takes aim, and &peek leaves the rows out. */
#include "documents/search/deltas.h"
#include "base/encoding.h"
#include "documents/account.h"
#include "server/api/container.h"

/* Point reads wait while an event loop sends a page. But each range adds to a page's fixed cost. */
static const size_t PAGE_BYTES_PER_RANGE = 64 * KIB;
static const size_t MAX_PAGE_BYTES = MIB;

static void write_containers(struct buffer *out, struct documents *documents,
                             const struct resource *database)
{
    struct resource_list children = documents_list(documents, database->number);
    for (size_t i = 0; i < children.count; i++) {
        if (children.members[i]->kind == RESOURCE_CONTAINER) {
            char *name = mem_printf("%.*s/%.*s", SLICE_ARG(database->settings.name),
                                    SLICE_ARG(children.members[i]->settings.name));
            json_write_separator(out);
            json_write_string(out, slice_from(name));
            free(name);
        }
    }
    resource_list_free(&children);
}

static enum rc list_containers(struct documents *documents, struct buffer *out, struct err *err)
{
    TRY(documents_check_catalog(documents, err));
    struct resource_list databases = documents_list(documents, ACCOUNT_NUMBER);
    buffer_byte(out, '[');
    for (size_t i = 0; i < databases.count; i++) {
        write_containers(out, documents, databases.members[i]);
    }
    buffer_byte(out, ']');
    resource_list_free(&databases);
    return RC_OK;
}

static enum rc read_page(const struct container_request *request, struct err *err)
{
    const struct http_message *message = request->api.exchange->request;
    size_t page_bytes =
        min_u64(request->container->ranges->count * PAGE_BYTES_PER_RANGE, MAX_PAGE_BYTES);
    struct buffer cursor = {0};
    enum rc rc = RC_OK;
    if (hex_decode(&cursor, http_query_parameter(message, "cursor"))) {
        struct delta_request asked = {
            .container = request->container,
            .cursor = buffer_slice(&cursor),
            .takes_aim = http_query_parameter(message, "aim").ptr != NULL,
            .max_bytes = http_query_parameter(message, "peek").ptr ? 0 : page_bytes,
        };
        rc = documents_read_delta(request->documents, &asked, request->out, err);
    } else {
        rc = err_set(err, RC_INVALID, "the cursor is not hexadecimal");
    }
    buffer_free(&cursor);
    return rc;
}

enum rc answer_deltas(struct server *server, struct api_request request, struct err *err)
{
    TRY(documents_check_serving(server->region.documents, err));
    if (api_is(request, HTTP_GET, "/page")) {
        api_set_content_type(request, "application/octet-stream");
        return container_api_find(server, request, read_page, err);
    }
    TRY(api_expect_get(request, err));
    return list_containers(server->region.documents, &request.exchange->body, err);
}
