#include "cosmos/paging.h"

#include "base/encoding.h"

enum {
    DEFAULT_PAGE_SIZE = 100,
    MAX_PAGE_SIZE = INT32_MAX
};

static const size_t MAX_PAGE_BYTES = 4 * MIB;

/* A page ends early after the first, if it can. The second is just inside the SDKs' own timeout. */
static const uint64_t PAUSE_AFTER_MS = 2 * SECOND_MS;
static const uint64_t GIVE_UP_AFTER_MS = 55 * SECOND_MS;

static uint64_t elapsed_ms(const struct paging *paging)
{
    return (clock_steady_ns() - paging->started_ns) / MILLISECOND_NS;
}

/* Counts from the first time that it is asked, when items have begun to come. Every page repeats
 * the sorting or seeking before that, and would otherwise get one row for it. */
static bool should_pause(void *context)
{
    struct paging *paging = context;
    uint64_t now_ms = elapsed_ms(paging);
    if (paging->pause_at_ms == 0) {
        paging->pause_at_ms = min_u64(now_ms + PAUSE_AFTER_MS, GIVE_UP_AFTER_MS - PAUSE_AFTER_MS);
    }
    return now_ms >= paging->pause_at_ms;
}

static bool must_stop(void *paging)
{
    return elapsed_ms(paging) >= GIVE_UP_AFTER_MS;
}

enum rc paging_start(struct call *call, struct paging *paging)
{
    struct slice header = call_header(call, "x-ms-max-item-count");
    uint64_t size = header.ptr ? MAX_PAGE_SIZE : DEFAULT_PAGE_SIZE;
    if (header.ptr && !slice_is(header, "-1") && (!slice_to_u64(header, &size) || size == 0)) {
        return err_set(&call->err, RC_INVALID, "the page size must be -1 or a positive number");
    }
    paging->started_ns = clock_steady_ns();
    paging->page = (struct query_page){
        .continuation = call_header(call, "x-ms-continuation"),
        .max_rows = min_u64(size, MAX_PAGE_SIZE),
        .max_bytes = MAX_PAGE_BYTES,
        .should_pause = should_pause,
        .must_stop = must_stop,
        .clock = paging,
        .rows = &call->exchange->body,
    };
    return RC_OK;
}

enum rc paging_compile(struct call *call, struct paging *paging)
{
    struct arena *arena = &call->exchange->arena;
    struct slice text = SLICE("SELECT * FROM c");
    struct slice content_type = call_header(call, "content-type");
    if (slice_strip_prefix(&content_type, "application/sql")) {
        text = call->exchange->request->body;
    } else if (call->verb != VERB_READ) {
        TRY(json_parse(call->exchange->request->body, arena, &paging->request, &call->err));
        text = json_get_string(&paging->request, "query");
    }
    if (!text.ptr) {
        return err_set(&call->err, RC_INVALID,
                       "the body must be an object whose query is a string");
    }
    return query_compile(text, json_get(&paging->request, SLICE("parameters")), arena,
                         &paging->query, &call->err);
}

static enum rc narrow_to_range(struct call *call, struct key_span *places)
{
    const struct range_set *set = call_container(call)->ranges;
    struct slice id = call_header(call, "x-ms-documentdb-partitionkeyrangeid");
    uint64_t ordinal = 0;
    if (id.len == 0) {
        return RC_OK;
    }
    if (slice_has_any(id, ",")) {
        slice_cut(&id, ','); /* .NET may put the container's resource id first. */
    }
    if (!slice_to_u64(id, &ordinal) || ordinal >= set->count) {
        return err_set(&call->err, RC_INVALID, "the container has no key range '%.*s'",
                       SLICE_ARG(id));
    }
    places_narrow(places, range_places(&set->ranges[ordinal]));
    return RC_OK;
}

static enum rc read_effective_key(struct call *call, const char *name, struct slice *out)
{
    struct slice text = call_header(call, name);
    struct buffer bytes = {0};
    bool valid = text.len <= (size_t)2 * PARTITION_MAX_SIZE && hex_decode(&bytes, text);
    *out = text.ptr ? arena_copy(&call->exchange->arena, buffer_slice(&bytes)) : SLICE_NONE;
    buffer_free(&bytes);
    return valid ? RC_OK : err_set(&call->err, RC_INVALID, "%s is not an effective key", name);
}

enum rc call_scope(struct call *call, struct scope *out)
{
    struct arena *arena = &call->exchange->arena;
    struct given_key key;
    *out = (struct scope){0};
    TRY(call_header_key(call, &key));
    TRY(read_effective_key(call, "x-ms-start-epk", &out->places.first));
    TRY(read_effective_key(call, "x-ms-end-epk", &out->places.end));
    if (out->places.first.len > 0 && slice_equal(out->places.first, out->places.end)) {
        out->places.end = key_join(arena, out->places.first, SLICE("\xFF")); /* Just that key. */
    }
    out->key = key.values;
    out->key_levels = key.partition.levels;
    if (out->key_levels > 0) {
        places_narrow(&out->places, key_span_of(arena, partition_slice(&key.partition)));
    }
    return narrow_to_range(call, &out->places);
}

void feed_open(struct call *call, const struct resource *owner, const char *name)
{
    struct buffer *body = &call->exchange->body;
    buffer_text(body, "{\"_rid\":\"");
    if (owner) {
        resource_write_rid(body, owner);
    }
    buffer_byte(body, '"');
    json_write_name(body, name);
    buffer_byte(body, '[');
}

void feed_reply(struct call *call, unsigned status, size_t count, struct slice continuation)
{
    struct buffer *body = &call->exchange->body;
    buffer_text(body, "],\"_count\":");
    buffer_decimal(body, count);
    buffer_byte(body, '}');
    call_reply_status(call, status);
    http_reply_number_header(call->exchange, "x-ms-item-count", count);
    if (continuation.len > 0) {
        http_reply_header(call->exchange, "x-ms-continuation", continuation);
    }
}

void write_effective_key(struct buffer *out, struct slice place)
{
    buffer_byte(out, '"');
    size_t start = out->len;
    hex_encode(out, place.ptr ? place : SLICE("\xFF"));
    for (size_t i = start; i < out->len; i++) {
        out->data[i] = ascii_upper(out->data[i]);
    }
    buffer_byte(out, '"');
}
