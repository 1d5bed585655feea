#include "base/encoding.h"
#include "documents/replica/conflicts.h"
#include "server/region_api.h"

#include <inttypes.h>

static const size_t MAX_PAGE_BYTES = MIB;

struct conflict_page {
    const struct resource *container;
    struct topology topology;
    struct slice item; /* Absent for all. */
    uint64_t after;
    struct buffer *out;
    enum rc rc;
    struct err *err;
};

static void write_time(struct buffer *out, const char *name, uint64_t wall_ms)
{
    json_write_name(out, name);
    buffer_byte(out, '"');
    clock_write_iso_date(out, wall_ms);
    buffer_byte(out, '"');
}

/* Its id is in hexadecimal, which needs no quoting in a shell. */
static void write_conflict(const struct conflict_page *page, const struct conflict *conflict,
                           struct slice id)
{
    static const char *const causes[CONFLICT_CAUSES] = {"write", "delete", "uniqueKey"};
    const struct version *loser = &conflict->loser;
    struct buffer *out = page->out;
    json_write_separator(out);
    buffer_printf(out, "{\"conflict\":\"%016" PRIx64 "\",\"id\":", conflict->number);
    json_write_string(out, id);
    buffer_printf(out, ",\"cause\":\"%s\",\"region\":", causes[conflict->cause]);
    json_write_string(out,
                      slice_from(page->topology.members[origin_member(loser->name.origin)].name));
    write_time(out, "written", loser->written_ms);
    write_time(out, "found", conflict->record.written_ms);
    json_write_name(out, "item");
    item_write_json(out, page->container, conflict->range, loser);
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
    return page->rc == RC_OK && page->out->len < MAX_PAGE_BYTES;
}

static enum rc parse_conflict_id(struct slice text, uint64_t *number, struct err *err)
{
    struct buffer bytes = {0};
    bool is_valid = hex_decode(&bytes, text) && bytes.len == sizeof *number;
    *number = is_valid ? binary_load(bytes.data, bytes.len) : 0;
    buffer_free(&bytes);
    return is_valid
               ? RC_OK
               : err_set(err, RC_INVALID, "'%.*s' is not the id of a conflict", SLICE_ARG(text));
}

static enum rc list(struct documents *documents, const struct resource *container,
                    struct http_exchange *exchange, struct err *err)
{
    struct conflict_page page = {container, .out = &exchange->body, .err = err};
    struct slice after;
    documents_topology(documents, &page.topology);
    TRY(api_parameter(exchange, "item", &page.item, err));
    TRY(api_parameter(exchange, "after", &after, err));
    if (after.ptr) {
        TRY(parse_conflict_id(after, &page.after, err));
    }
    TRY(conflicts_list_all(container, page.after, add_conflict, &page, err));
    return page.rc;
}

static enum rc answer(struct documents *documents, const struct resource *container,
                      struct api_request request, struct err *err)
{
    if (api_is(request, HTTP_GET, "")) {
        return list(documents, container, request.exchange, err);
    }
    bool restores = api_is(request, HTTP_POST, "/restore");
    if (!restores && !api_is(request, HTTP_POST, "/dismiss")) {
        return api_refuse_route(request.exchange->request, err);
    }
    struct slice id;
    uint64_t number = 0;
    TRY(regions_check_staying(documents, err));
    TRY(api_parameter(request.exchange, "conflict", &id, err));
    TRY(parse_conflict_id(id, &number, err));
    return (restores ? conflict_restore : conflict_dismiss)(container, number, err);
}

/* The caller releases it. */
static enum rc find_named(struct documents *documents, struct http_exchange *exchange,
                          uint32_t parent, enum resource_kind kind, struct resource **out,
                          struct err *err)
{
    struct slice name;
    TRY(api_parameter(exchange, resource_kind_name(kind), &name, err));
    *out = documents_find_named(documents, parent, kind, name);
    return *out ? RC_OK
                : err_set(err, RC_NOT_FOUND, "the %s '%.*s' does not exist",
                          resource_kind_name(kind), SLICE_ARG(name));
}

enum rc conflict_api_answer(struct documents *documents, struct api_request request,
                            struct err *err)
{
    struct http_exchange *exchange = request.exchange;
    struct resource *database = NULL;
    struct resource *container = NULL;
    TRY(documents_check_catalog(documents, err));
    TRY(find_named(documents, exchange, ACCOUNT_NUMBER, RESOURCE_DATABASE, &database, err));
    enum rc rc =
        find_named(documents, exchange, database->number, RESOURCE_CONTAINER, &container, err);
    if (rc == RC_OK) {
        buffer_byte(&exchange->body, '[');
        rc = answer(documents, container, request, err);
        buffer_byte(&exchange->body, ']');
    }
    resource_release(container);
    resource_release(database);
    return rc;
}
