#include "servicebus/atom/reply.h"

#include "servicebus/atom/elements.h"

#define ATOM_NAMESPACE "http://www.w3.org/2005/Atom"

enum {
    DEFAULT_PAGE_SIZE = 100,
    MAX_PAGE_SIZE = 1000
};

static void write_entry_url(const struct atom_call *call, const struct entry_head *head)
{
    struct buffer *out = &call->exchange->body;
    buffer_printf(out, "%s/", call->origin.ptr);
    resource_write_path(out, head->entity, head->part);
}

static void write_title(struct buffer *out, struct slice title)
{
    buffer_text(out, "<title type=\"text\">");
    xml_write_text(out, title);
    buffer_text(out, "</title>");
}

void atom_open_entry(const struct atom_call *call, const struct entry_head *head)
{
    struct buffer *out = &call->exchange->body;
    buffer_text(out, "<entry xmlns=\"" ATOM_NAMESPACE "\"><id>");
    write_entry_url(call, head);
    buffer_text(out, "</id>");
    write_title(out, head->title);
    element_write_date(out, "published", head->created_ms);
    element_write_date(out, "updated", head->updated_ms);
    buffer_text(out, "<author>");
    xml_write_element(out, "name", call->grant.space->name);
    buffer_text(out, "</author><link rel=\"self\" href=\"");
    write_entry_url(call, head);
    buffer_text(out, "\"/><content type=\"application/xml\">");
}

void atom_close_entry(const struct atom_call *call)
{
    buffer_text(&call->exchange->body, "</content></entry>");
}

enum rc atom_read_page(const struct atom_call *call, struct page *out, struct err *err)
{
    static const char *const unsupported[] = {"$filter", "$orderby"};
    const struct http_message *request = call->exchange->request;
    for (size_t i = 0; i < COUNT_OF(unsupported); i++) {
        if (http_query_parameter(request, unsupported[i]).ptr) {
            return err_unsupported(err, "%s when listing", unsupported[i]);
        }
    }
    struct slice skip_text = http_query_parameter(request, "$skip");
    struct slice top_text = http_query_parameter(request, "$top");
    uint64_t skip = 0;
    uint64_t top = DEFAULT_PAGE_SIZE;
    if ((skip_text.ptr && !slice_to_u64(skip_text, &skip)) ||
        (top_text.ptr && !slice_to_u64(top_text, &top)) || top == 0) {
        return err_set(err, RC_INVALID, "$skip must be a whole number, and $top a positive one");
    }
    *out = (struct page){.skip = skip, .capacity = min_u64(top, MAX_PAGE_SIZE)};
    return RC_OK;
}

static void write_feed_url(const struct atom_call *call)
{
    buffer_append(&call->exchange->body, call->origin);
    xml_write_text(&call->exchange->body, call->exchange->request->path);
}

/* Python's SDK needs all three parameters, and takes the second link for the next page. */
static void write_page_link(const struct atom_call *call, const char *relation, size_t skip,
                            size_t top)
{
    struct buffer *out = &call->exchange->body;
    buffer_printf(out, "<link rel=\"%s\" href=\"", relation);
    write_feed_url(call);
    buffer_printf(out, "?%%24skip=%zu&amp;%%24top=%zu&amp;api-version=2021-05\"/>", skip, top);
}

void atom_open_feed(const struct atom_call *call, const char *title, const struct page *page)
{
    struct buffer *out = &call->exchange->body;
    buffer_text(out, "<feed xmlns=\"" ATOM_NAMESPACE "\">");
    write_title(out, slice_from(title));
    buffer_text(out, "<id>");
    write_feed_url(call);
    buffer_text(out, "</id>");
    element_write_date(out, "updated", clock_wall_ms());
    if (page) {
        write_page_link(call, "self", page->skip, page->capacity);
    }
    if (page && page->more) {
        write_page_link(call, "next", page->skip + page->count, page->capacity);
    }
}

static void reply(const struct atom_call *call, const struct err *outcome, const char *content_type)
{
    if (outcome->code != RC_OK) {
        if (outcome->code == RC_UNAVAILABLE) {
            http_close_after_reply(call->exchange);
        }
        atom_refuse(call->exchange, http_status_of(outcome->code), outcome);
        return;
    }
    bool created = call->action == ADMINISTER_CREATE;
    http_reply_status(call->exchange, created ? HTTP_STATUS_CREATED : HTTP_STATUS_OK);
    http_reply_end(call->exchange, content_type);
}

void atom_reply_with_entry(const struct atom_call *call, const struct err *outcome)
{
    reply(call, outcome, "application/atom+xml;type=entry;charset=utf-8");
}

void atom_reply_with_feed(const struct atom_call *call, const struct err *outcome)
{
    buffer_text(&call->exchange->body, "</feed>");
    reply(call, outcome, "application/atom+xml;type=feed;charset=utf-8");
}

void atom_refuse(struct http_exchange *exchange, unsigned status, const struct err *cause)
{
    struct buffer *body = &exchange->body;
    body->len = 0;
    buffer_printf(body, "<Error><Code>%u</Code>", status);
    xml_write_element(body, "Detail", slice_from(cause->text));
    buffer_text(body, "</Error>");
    http_reply_status(exchange, status);
    http_reply_end(exchange, "application/xml; charset=utf-8");
}
