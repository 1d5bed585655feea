/* query.c: queries and listings of items, and the plans by which clients merge ranges themselves.
 */
#include "base/encoding.h"
#include "cosmos/paging.h"

#include <inttypes.h>
#include <xxhash.h>

/* The index metrics go in a header, which clients limit. */
static const size_t MAX_LISTED_INDEX_BYTES = 2 * KIB;

struct query_call {
    struct paging paging;
    struct search_request request;
    struct search_report report;
};

/* .NET writes undefined as [], and describes an array or an object instead of sending it. */
static struct json resume_value(const struct json *sent)
{
    if (sent->type == JSON_ARRAY) {
        return (struct json){0};
    }
    if (slice_is(json_get_string(sent, "type"), "array")) {
        return (struct json){.type = JSON_ARRAY};
    }
    return *sent;
}

static enum rc read_resume_filter(struct call *call, const struct json *filter,
                                  struct resume_point *out)
{
    const struct json *sent = json_get(filter, SLICE("value"));
    struct slice rid_text = json_get_string(filter, "rid");
    struct rid rid = {0};
    if (!json_is_set(filter)) {
        return RC_OK;
    }
    if (sent->type != JSON_ARRAY || (rid_text.ptr && !rid_parse(rid_text, RID_CHILD, &rid))) {
        return err_set(&call->err, RC_INVALID, "the resumeFilter is malformed");
    }
    struct json *values = arena_alloc(&call->exchange->arena, sent->count * sizeof *values);
    for (uint32_t i = 0; i < sent->count; i++) {
        values[i] = resume_value(&sent->items[i]);
    }
    const struct json *exclude = json_get(filter, SLICE("exclude"));
    *out = (struct resume_point){values, sent->count, rid_text.ptr != NULL, rid.child,
                                 exclude->type == JSON_BOOLEAN && exclude->boolean};
    return RC_OK;
}

static enum rc prepare(struct call *call)
{
    struct query_call *state = call->state;
    TRY(paging_compile(call, &state->paging));
    state->request.container = call_container(call);
    state->request.query = state->paging.query;
    TRY(call_scope(call, &state->request.scope));
    return read_resume_filter(call, json_get(&state->paging.request, SLICE("resumeFilter")),
                              &state->request.resume);
}

static void free_results(struct query_call *state)
{
    buffer_free(&state->paging.page.next);
    buffer_free(&state->report.path_indexes);
    buffer_free(&state->report.composite_indexes);
}

static uint64_t question_of(const struct call *call, const struct scope *scope)
{
    const struct slice parts[] = {call->exchange->request->body, scope->places.first,
                                  scope->places.end};
    uint64_t hash = call_container(call)->number;
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        hash = XXH3_64bits_withSeed(parts[i].ptr, parts[i].len, hash);
    }
    return hash;
}

static enum rc search(struct call *call)
{
    struct query_call *state = call->state;
    TRY(prepare(call));
    state->paging.page.leftovers = call->service->leftovers;
    state->paging.page.question = question_of(call, &state->request.scope);
    feed_open(call, call_container(call), "Documents");
    enum rc rc = documents_search(call->service->documents, &state->request, &state->paging.page,
                                  &state->report, &call->err);
    struct reading_costs costs = state->report.costs;
    call->charge = charge_for_page(costs.index_rows, costs.items, costs.bytes);
    if (rc != RC_OK) {
        free_results(state);
    }
    return rc;
}

static void reply_query_metrics(struct call *call, const struct query_call *state, size_t bytes)
{
    struct reading_costs costs = state->report.costs;
    size_t rows = state->paging.page.row_count;
    double total_ms =
        (double)(clock_steady_ns() - state->paging.started_ns) / (double)MILLISECOND_NS;
    double useful = costs.items > rows ? (double)rows / (double)costs.items : 1;
    buffer_printf(http_reply_open_header(call->exchange, "x-ms-documentdb-query-metrics"),
                  "totalExecutionTimeInMs=%.2f;retrievedDocumentCount=%" PRIu64
                  ";retrievedDocumentSize=%" PRIu64
                  ";outputDocumentCount=%zu;outputDocumentSize=%zu;indexUtilizationRatio=%.2f",
                  total_ms, costs.items, costs.bytes, rows, bytes, useful);
}

static void write_lines(struct buffer *out, const struct buffer *lines, const char *before,
                        const char *after)
{
    size_t start = out->len;
    for (struct slice rest = buffer_slice(lines);
         rest.len > 0 && out->len - start < MAX_LISTED_INDEX_BYTES;) {
        json_write_separator(out);
        buffer_text(out, before);
        json_write_string(out, slice_cut(&rest, '\n'));
        buffer_text(out, after);
    }
}

static void write_used_indexes(struct buffer *out, const struct search_report *report,
                               const char *single_name, const char *composite_name)
{
    json_write_name(out, single_name);
    buffer_byte(out, '[');
    write_lines(out, &report->path_indexes, "{\"IndexSpec\":", "}");
    buffer_byte(out, ']');
    json_write_name(out, composite_name);
    buffer_byte(out, '[');
    if (report->composite_indexes.len > 0) {
        buffer_text(out, "{\"IndexSpecs\":[");
        write_lines(out, &report->composite_indexes, "", "");
        buffer_text(out, "]}");
    }
    buffer_byte(out, ']');
}

/* SDKs ask for one of two forms, which differ in their names and their encoding. */
static void reply_index_metrics(struct call *call, const struct search_report *report, bool second)
{
    struct buffer text = {0};
    buffer_text(&text, second ? "{\"UtilizedIndexes\":{" : "{");
    write_used_indexes(&text, report, second ? "SingleIndexes" : "UtilizedSingleIndexes",
                       second ? "CompositeIndexes" : "UtilizedCompositeIndexes");
    buffer_text(&text,
                second ? "},\"PotentialIndexes\":{\"SingleIndexes\":[],\"CompositeIndexes\":[]}}"
                       : ",\"PotentialSingleIndexes\":[],\"PotentialCompositeIndexes\":[]}");
    (second ? percent_encode : base64_encode)(
        http_reply_open_header(call->exchange, "x-ms-cosmos-index-utilization"),
        buffer_slice(&text));
    buffer_free(&text);
}

static enum rc reply_with_page(struct call *call)
{
    struct query_call *state = call->state;
    const struct query_page *page = &state->paging.page;
    const struct search_report *report = &state->report;
    feed_reply(call, HTTP_STATUS_OK, page->row_count, buffer_slice(&page->next));
    call_reply_session(call, report->range, report->range_count, report->position);
    /* .NET resumes an ordered query by resource id, and must know which way those run. */
    if (query_needs(state->paging.query)->order_count > 0) {
        buffer_printf(http_reply_open_header(call->exchange, "x-ms-cosmos-query-execution-info"),
                      "{\"reverseRidEnabled\":false,\"reverseIndexScan\":%s}",
                      report->descending ? "true" : "false");
    }
    if (call_flag(call, "x-ms-documentdb-populatequerymetrics")) {
        reply_query_metrics(call, state, call->exchange->body.len);
    }
    bool second_form = call_flag(call, "x-ms-cosmos-populateindexmetrics-v2");
    if (second_form || call_flag(call, "x-ms-cosmos-populateindexmetrics")) {
        reply_index_metrics(call, report, second_form);
    }
    free_results(state);
    return call_reply_end(call);
}

enum rc items_query(struct call *call)
{
    struct query_call *state = ARENA_NEW(&call->exchange->arena, struct query_call);
    call->state = state;
    TRY(paging_start(call, &state->paging));
    return call_on_searcher(call, search, reply_with_page);
}

static enum rc write_plan(struct call *call)
{
    struct query_call *state = call->state;
    struct buffer *body = &call->exchange->body;
    struct range_set *set = call_container(call)->ranges;
    struct key_span places;
    TRY(prepare(call));
    TRY(search_places(&state->request, &call->exchange->arena, &places, &call->err));
    /* Without FROM there is one answer, not one for each range. */
    struct key_span first = range_places(range_set_find(set, places.first));
    bool in_one_range = !first.end.ptr || !places_hold(places, first.end) ||
                        !query_needs(state->paging.query)->reads_items;

    buffer_text(body, "{\"partitionedQueryExecutionInfoVersion\":2,\"queryRanges\":[{\"min\":");
    write_effective_key(body, in_one_range ? first.first : SLICE(""));
    json_write_name(body, "max");
    write_effective_key(body, in_one_range ? first.end : SLICE_NONE);
    buffer_text(body, ",\"isMinInclusive\":true,\"isMaxInclusive\":false}],\"queryInfo\":");
    TRY(query_write_plan(body, state->paging.query, in_one_range, &call->err));
    buffer_byte(body, '}');
    return RC_OK;
}

static enum rc reply_with_plan(struct call *call)
{
    call_reply_status(call, HTTP_STATUS_OK);
    return call_reply_end(call);
}

enum rc items_plan(struct call *call)
{
    call->state = ARENA_NEW(&call->exchange->arena, struct query_call);
    call->charge = 0;
    return call_on_reader(call, write_plan, reply_with_plan);
}
