#include "documents/replica/conflicts.h"
#include "regions/regions.h"
#include "server/api/container.h"

struct conflict_page {
    const struct container_request *request;
    struct topology topology;
    struct slice item; /* Absent for all. */
    uint64_t after;
    enum rc rc;
    struct err *err;
};

static void write_conflict(const struct conflict_page *page, const struct conflict *conflict,
                           struct slice id)
{
    static const char *const causes[CONFLICT_CAUSES] = {"write", "delete", "uniqueKey"};
    const struct version *loser = &conflict->loser;
    struct buffer *out = page->request->out;
    json_write_separator(out);
    buffer_byte(out, '{');
    container_api_write_id(out, "conflict", conflict->number);
    json_write_name(out, "id");
    json_write_string(out, id);
    buffer_printf(out, ",\"cause\":\"%s\",\"region\":", causes[conflict->cause]);
    json_write_string(out,
                      slice_from(page->topology.members[origin_member(loser->name.origin)].name));
    container_api_write_time(out, "written", loser->written_ms);
    container_api_write_time(out, "found", conflict->record.written_ms);
    json_write_name(out, "item");
    item_write_json(out, page->request->container, conflict->range, loser);
    buffer_byte(out, '}');
}

static bool add_conflict(void *context, const struct conflict *conflict)
{
    struct conflict_page *page = context;
    struct arena arena = {0};
    struct json item = {0};
    page->rc = item_parse(&conflict->loser, &arena, &item, page->err);
    struct slice id = json_get_string(&item, "id");
    if (page->rc == RC_OK && conflict->number != page->after &&
        (!page->item.ptr || slice_equal(page->item, id))) {
        write_conflict(page, conflict, id);
    }
    arena_free(&arena);
    return page->rc == RC_OK && !container_api_page_is_full(page->request);
}

static enum rc list(const struct container_request *request, struct err *err)
{
    struct conflict_page page = {request, .err = err};
    documents_topology(request->documents, &page.topology);
    TRY(api_parameter(request->api.exchange, "item", &page.item, err));
    TRY(container_api_read_id(request, "after", false, &page.after, err));
    TRY(conflicts_list_all(request->container, page.after, add_conflict, &page, err));
    return page.rc;
}

static enum rc answer(const struct container_request *request, struct err *err)
{
    if (api_is(request->api, HTTP_GET, "")) {
        return list(request, err);
    }
    bool restores = api_is(request->api, HTTP_POST, "/restore");
    if (!restores && !api_is(request->api, HTTP_POST, "/dismiss")) {
        return api_refuse_route(request->api.exchange->request, err);
    }
    uint64_t number = 0;
    TRY(regions_check_staying(request->documents, err));
    TRY(container_api_read_id(request, "conflict", true, &number, err));
    return (restores ? conflict_restore : conflict_dismiss)(request->container, number, err);
}

enum rc answer_conflicts(struct server *server, struct api_request request, struct err *err)
{
    return container_api_answer(server, request, answer, err);
}
