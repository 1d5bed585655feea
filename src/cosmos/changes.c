/* changes.c: the change feed. Its ETag names the last change read:
 *
 *     checksum.vector.origin.position
 *
 * The checksum is seeded by the account and the container, and so tells others' apart. */
#include "base/encoding.h"
#include "cosmos/paging.h"
#include "documents/search/feed.h"

#include <inttypes.h>
#include <xxhash.h>

struct changes_call {
    struct paging paging;
    struct feed_page page;
};

static uint32_t checksum_of(const struct call *call, struct slice place)
{
    uint64_t seed = documents_account_id(call->service->documents) + call_container(call)->number;
    return (uint32_t)XXH3_64bits_withSeed(place.ptr, place.len, seed);
}

static void write_place(struct buffer *out, const struct call *call, struct feed_place place)
{
    struct buffer text = {0};
    base64_encode(&text, place.passed);
    buffer_printf(&text, ".%" PRIu32 ".%" PRIu64, place.origin, place.position);
    buffer_printf(out, "\"%" PRIu32 ".%.*s\"", checksum_of(call, buffer_slice(&text)),
                  SLICE_ARG(buffer_slice(&text)));
    buffer_free(&text);
}

static enum rc read_place(struct call *call, struct slice etag, struct feed_place *out)
{
    uint64_t checksum = 0;
    uint64_t origin = 0;
    struct buffer passed = {0};
    bool is_valid =
        slice_to_u64(slice_cut(&etag, '.'), &checksum) && checksum == checksum_of(call, etag) &&
        base64_decode(&passed, slice_cut(&etag, '.')) &&
        slice_to_u64(slice_cut(&etag, '.'), &origin) && slice_to_u64(etag, &out->position);
    out->origin = (uint32_t)origin;
    out->passed = arena_copy(&call->exchange->arena, buffer_slice(&passed));
    buffer_free(&passed);
    return is_valid
               ? RC_OK
               : err_set(&call->err, RC_INVALID, "the continuation is not one of this container's");
}

static enum rc read_start(struct call *call, struct feed_page *page)
{
    struct slice etag = slice_trim(call_header(call, "if-none-match"), "\"");
    struct slice since = call_header(call, "if-modified-since");
    if (since.ptr && !clock_parse_http_date(since, &page->since_ms)) {
        /* .NET starts from the beginning by giving a date long before the epoch. */
        if (!slice_strip_prefix(&since, "Mon, 01 Jan 0001 ")) {
            return err_set(&call->err, RC_INVALID, "If-Modified-Since is not an HTTP date");
        }
        page->since_ms = 0;
    }
    if (etag.len == 0 || slice_is(etag, "*")) {
        page->start = etag.len == 0 ? FEED_FROM_BEGINNING : FEED_FROM_NOW;
        return RC_OK;
    }
    page->start = FEED_FROM_PLACE;
    return read_place(call, etag, &page->place);
}

static enum rc read_changes(struct call *call)
{
    struct feed_page *page = &((struct changes_call *)call->state)->page;
    feed_open(call, call_container(call), "Documents");
    TRY(documents_read_feed(call->service->documents, page, &call->err));
    if (page->row_count > 0) {
        call->charge =
            charge_for_page(page->costs.index_rows, page->costs.items, page->costs.bytes);
    }
    return RC_OK;
}

static enum rc reply_with_changes(struct call *call)
{
    const struct feed_page *page = &((struct changes_call *)call->state)->page;
    bool nothing_new = page->row_count == 0 && page->caught_up;
    feed_reply(call, nothing_new ? HTTP_STATUS_NOT_MODIFIED : HTTP_STATUS_OK, page->row_count,
               SLICE_NONE);
    write_place(http_reply_open_header(call->exchange, "etag"), call, page->place);
    call_reply_session(call, page->range, 1, page->place.position);
    return call_reply_end(call);
}

enum rc items_changes(struct call *call)
{
    struct changes_call *state = ARENA_NEW(&call->exchange->arena, struct changes_call);
    struct slice mode = call_header(call, "a-im");
    struct scope scope;
    call->state = state;
    TRY(paging_start(call, &state->paging));
    TRY(call_scope(call, &scope));
    const struct query_page *limits = &state->paging.page;
    state->page = (struct feed_page){
        .container = call_container(call),
        .places = scope.places,
        .is_one_partition = scope.key_levels > 0,
        .all_versions = slice_is_nocase(mode, "Full-Fidelity Feed"),
        .max_rows = limits->max_rows,
        .max_bytes = limits->max_bytes,
        .should_pause = limits->should_pause,
        .clock = limits->clock,
        .rows = limits->rows,
        .arena = &call->exchange->arena,
    };
    if (!state->page.all_versions && !slice_is_nocase(mode, "Incremental Feed")) {
        return err_unsupported(&call->err, "the change feed mode '%.*s'", SLICE_ARG(mode));
    }
    TRY(read_start(call, &state->page));
    return call_on_searcher(call, read_changes, reply_with_changes);
}
