/* listing.c: queries and listings of what the catalog holds, in the order of its creation. */
#include "cosmos/paging.h"

static const char *const FEED_NAMES[RESOURCE_KINDS] = {
    [RESOURCE_DATABASE] = "Databases",
    [RESOURCE_CONTAINER] = "DocumentCollections",
    [RESOURCE_USER] = "Users",
    [RESOURCE_PERMISSION] = "Permissions",
};

static bool lists_offers(const struct call *call)
{
    return slice_is(call->address.segments[0], "offers");
}

static enum rc visit_resources(void *context, struct slice from, size_t expected,
                               source_visitor visit, void *visitor, struct err *err)
{
    (void)expected;
    (void)err; /* It is the call's. */
    struct call *call = context;
    bool offers = lists_offers(call);
    uint32_t parent = call->target ? call->target->number : ACCOUNT_NUMBER;
    struct resource_list list =
        documents_list(call->service->documents, offers ? ANY_PARENT : parent);
    struct buffer text = {0};
    enum rc rc = RC_OK;
    for (size_t i = 0; i < list.count; i++, text.len = 0) {
        const struct resource *resource = list.members[i];
        char number[sizeof resource->number];
        binary_store(number, resource->number, sizeof number);
        struct slice position = slice_of(number, sizeof number);
        bool listed = offers ? resource->throughput.units_per_second > 0
                             : resource->kind == call_feed_kind(call);
        if (!listed || slice_compare(position, from) < 0) {
            continue;
        }
        rc = (offers ? call_write_offer : call_write_resource)(call, &text, resource);
        if (rc != RC_OK || !visit(visitor, &(struct source_item){position, buffer_slice(&text)})) {
            break;
        }
    }
    buffer_free(&text);
    resource_list_free(&list);
    return rc;
}

struct listing_call {
    struct paging paging;
    const char *name;
    struct query_source source;
};

static enum rc run(struct call *call)
{
    struct listing_call *listing = call->state;
    struct paging *paging = &listing->paging;
    TRY(paging_compile(call, paging));
    if (query_needs(paging->query)->order_count > 0) {
        return err_unsupported(&call->err, "ORDER BY in queries over anything but items");
    }
    feed_open(call, call->target, listing->name);
    paging->page.now_ms = clock_wall_ms();
    enum rc rc = query_run_page(paging->query, &listing->source, &paging->page, &call->err);
    if (rc != RC_OK) {
        buffer_free(&paging->page.next);
    }
    return rc;
}

static enum rc reply_with_page(struct call *call)
{
    struct query_page *page = &((struct listing_call *)call->state)->paging.page;
    feed_reply(call, HTTP_STATUS_OK, page->row_count, buffer_slice(&page->next));
    buffer_free(&page->next);
    return call_reply_end(call);
}

enum rc call_list(struct call *call, const char *name, listing_source visit)
{
    struct listing_call *listing = ARENA_NEW(&call->exchange->arena, struct listing_call);
    listing->name = name;
    listing->source = (struct query_source){.visit = visit, .context = call};
    call->state = listing;
    TRY(paging_start(call, &listing->paging));
    return call_on_searcher(call, run, reply_with_page);
}

enum rc resources_query(struct call *call)
{
    return call_list(call, lists_offers(call) ? "Offers" : FEED_NAMES[call_feed_kind(call)],
                     visit_resources);
}

static void write_range(struct buffer *out, const struct resource *container,
                        const struct range *range)
{
    struct rid rid = resource_rid(container);
    rid.child = rid_child_of_range(range->ordinal);
    json_write_separator(out);
    buffer_printf(out, "{\"id\":\"%u\",\"_rid\":\"", range->ordinal);
    rid_write(out, rid, RID_CHILD);
    buffer_text(out, "\",\"minInclusive\":");
    write_effective_key(out, range_places(range).first);
    json_write_name(out, "maxExclusive");
    write_effective_key(out, range_places(range).end);
    buffer_printf(out, ",\"ridPrefix\":%u,\"throughputFraction\":%g", range->ordinal,
                  1.0 / (double)range->set->count);
    buffer_text(out, ",\"status\":\"online\",\"parents\":[]}");
}

/* .NET reads this as a change feed, and asks again until it is told that nothing is new. */
enum rc ranges_list(struct call *call)
{
    const struct resource *container = call_container(call);
    struct slice known = call_precondition(call).if_none_match;
    bool unchanged = known.len > 0 && etag_matches(known, container->version, 0);
    size_t count = unchanged ? 0 : container->ranges->count;
    feed_open(call, container, "PartitionKeyRanges");
    for (size_t i = 0; i < count; i++) {
        write_range(&call->exchange->body, container, &container->ranges->ranges[i]);
    }
    feed_reply(call, unchanged ? HTTP_STATUS_NOT_MODIFIED : HTTP_STATUS_OK, count, SLICE_NONE);
    call_reply_etag(call, container->version, 0);
    return call_reply_end(call);
}
