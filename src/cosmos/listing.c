/* listing.c: pages of a container's items, in key order.
 * A continuation is the place of the next item, so it holds no state and never expires. */
#include "base/encoding.h"
#include "cosmos/call.h"
#include "documents/read.h"

static const size_t MAX_PAGE_BYTES = 4 * MIB;

struct listing {
    struct call *call;
    struct key_span places;
    size_t page_size;
    size_t count;
    struct slice continuation;
};

static bool add_item(void *context, const struct scanned_item *item)
{
    struct listing *listing = context;
    struct call *call = listing->call;
    struct buffer *body = &call->exchange->body;
    bool too_big = listing->count > 0 && body->len + item->version.body.len > MAX_PAGE_BYTES;
    if (listing->count == listing->page_size || too_big) {
        struct buffer token = {0};
        base64_encode(&token, item->place);
        listing->continuation = arena_copy(&call->exchange->arena, buffer_slice(&token));
        buffer_free(&token);
        return false;
    }
    json_write_separator(body);
    item_write_json(body, call->container, item->range, &item->version);
    listing->count++;
    return true;
}

static enum rc read_page(struct call *call)
{
    struct listing *listing = call->state;
    call_open_feed(call, call->container, "Documents");
    struct item_scan scan = {
        .container = call->container,
        .places = listing->places,
        .expected_items = listing->page_size + 1,
        .visit = add_item,
        .context = listing,
    };
    return items_scan(call->service->documents, &scan, &call->err);
}

static enum rc reply_with_page(struct call *call)
{
    struct listing *listing = call->state;
    call_reply_feed(call, listing->count, listing->continuation);
    return call_reply_end(call);
}

static void narrow(struct key_span *places, struct key_span within)
{
    if (slice_compare(within.first, places->first) > 0) {
        places->first = within.first;
    }
    if (within.end.ptr && (!places->end.ptr || slice_compare(within.end, places->end) < 0)) {
        places->end = within.end;
    }
}

static enum rc narrow_to_range(struct call *call, struct key_span *places)
{
    const struct range_set *set = call->container->ranges;
    struct slice id = call_header(call, "x-ms-documentdb-partitionkeyrangeid");
    uint64_t ordinal = 0;
    if (!id.ptr) {
        return RC_OK;
    }
    if (!slice_to_u64(id, &ordinal) || ordinal >= set->count) {
        return err_set(&call->err, RC_NOT_FOUND, "the container has no key range '%.*s'",
                       SLICE_ARG(id));
    }
    struct key_span range = {.first = partition_slice(&set->ranges[ordinal].first)};
    if (ordinal + 1 < set->count) {
        range.end = partition_slice(&set->ranges[ordinal + 1].first);
    }
    narrow(places, range);
    return RC_OK;
}

static enum rc narrow_to_continuation(struct call *call, struct key_span *places)
{
    struct buffer place = {0};
    bool valid = base64_decode(&place, call_header(call, "x-ms-continuation"));
    narrow(places, (struct key_span){arena_copy(&call->exchange->arena, buffer_slice(&place))});
    buffer_free(&place);
    return valid ? RC_OK : err_set(&call->err, RC_INVALID, "the continuation token is malformed");
}

enum rc items_list(struct call *call)
{
    if (call_header(call, "a-im").ptr) {
        return err_unsupported(&call->err, "the change feed");
    }
    if (call_header(call, "x-ms-start-epk").ptr || call_header(call, "x-ms-end-epk").ptr) {
        return err_unsupported(&call->err, "feed ranges");
    }
    struct listing *listing = ARENA_NEW(&call->exchange->arena, struct listing);
    listing->call = call;
    call->state = listing;
    struct partition partition;
    TRY(call_page_size(call, &listing->page_size));
    TRY(call_partition(call, &partition));
    if (partition.levels > 0) {
        listing->places = key_span_of(&call->exchange->arena, partition_slice(&partition));
    }
    TRY(narrow_to_range(call, &listing->places));
    TRY(narrow_to_continuation(call, &listing->places));
    return call_on_reader(call, read_page, reply_with_page);
}

/* The JavaScript SDK's readAll lists a container by sending this query. */
enum rc items_query(struct call *call)
{
    struct json request;
    TRY(json_parse(call->exchange->request->body, &call->exchange->arena, &request, &call->err));
    if (call_flag(call, "x-ms-cosmos-is-query-plan-request")) {
        return err_unsupported(&call->err, "query plans");
    }
    if (!slice_is_nocase(json_get_string(&request, "query"), "SELECT * FROM c")) {
        return err_unsupported(&call->err, "queries other than 'SELECT * FROM c'");
    }
    return items_list(call);
}
