/* lists.c: List Containers and List Blobs. A lister reads the page and writes its XML. */
#include "base/encoding.h"
#include "blob/call.h"
#include "checkpoints/listing.h"
#include "xml/xml.h"

#include <inttypes.h>

static const uint64_t MAX_PAGE_COUNT = 5000;
static const size_t FULL_PAGE_SIZE = 4 * MIB;

struct list_call {
    struct task task;
    struct blob_call *call;
    struct blob_listing listing;
    bool of_blobs;
    bool with_metadata;
};

static void write_pairs(struct buffer *out, struct slice pairs)
{
    for (struct pair pair; pair_take(&pairs, &pair);) {
        buffer_printf(out, "<%.*s>", SLICE_ARG(pair.name));
        xml_write_text(out, pair.value);
        buffer_printf(out, "</%.*s>", SLICE_ARG(pair.name));
    }
}

static void write_properties(struct buffer *out, const struct blob_record *record, bool of_blob)
{
    /* Azure quotes a container's ETag here, and not a blob's. */
    const char *quote = of_blob ? "" : "\"";
    buffer_text(out, "<Properties><Last-Modified>");
    clock_write_http_date(out, record->modified_ms);
    buffer_printf(out, "</Last-Modified><Etag>%s", quote);
    blob_write_etag(out, record->version);
    buffer_printf(out, "%s</Etag>", quote);
    if (of_blob) {
        buffer_text(out, "<Creation-Time>");
        clock_write_http_date(out, record->created_ms);
        buffer_text(out, "</Creation-Time><BlobType>BlockBlob</BlobType>");
        buffer_printf(out, "<Content-Length>%" PRIu64 "</Content-Length>", record->size);
        write_pairs(out, record->properties);
    }
    buffer_text(out, "<LeaseStatus>unlocked</LeaseStatus><LeaseState>available</LeaseState>");
    buffer_text(out, "</Properties>");
}

static bool write_entry(void *context, struct slice name, const struct blob_record *record)
{
    const struct list_call *list = context;
    struct buffer *out = &list->call->exchange->body;
    const char *element = list->of_blobs ? "Blob" : "Container";
    if (!record) {
        element = "BlobPrefix";
    }
    buffer_printf(out, "<%s>", element);
    xml_write_element(out, "Name", name);
    if (record) {
        write_properties(out, record, list->of_blobs);
    }
    if (record && list->with_metadata) {
        buffer_text(out, "<Metadata>");
        write_pairs(out, record->metadata);
        buffer_text(out, "</Metadata>");
    }
    buffer_printf(out, "</%s>", element);
    return out->len < FULL_PAGE_SIZE;
}

static void answer(struct task *task)
{
    struct blob_call *call = CONTAINER_OF(task, struct list_call, task)->call;
    if (call->err.code != RC_OK) {
        call->fault = call->err.code == RC_NOT_FOUND ? FAULT_NO_CONTAINER : FAULT_NONE;
        blob_reply_failure(call);
        return;
    }
    blob_reply_status(call->exchange, HTTP_STATUS_OK);
    http_reply_end(call->exchange, "application/xml");
}

static void write_page(struct task *task)
{
    struct list_call *list = CONTAINER_OF(task, struct list_call, task);
    struct blob_call *call = list->call;
    struct buffer *out = &call->exchange->body;
    const char *element = list->of_blobs ? "Blobs" : "Containers";
    buffer_printf(out, "<%s>", element);
    call->err.code = checkpoints_list(call->service->checkpoints, &list->listing, &call->err);
    buffer_printf(out, "</%s><NextMarker>", element);
    hex_encode(out, list->listing.next);
    buffer_text(out, "</NextMarker></EnumerationResults>");
    executor_post(connection_executor(call->exchange->connection), task, answer);
}

/* Python's SDK takes the next page's prefix and size from what is repeated here. */
static enum rc write_opening(struct blob_call *call)
{
    static const char *const repeated[][2] = {
        {"prefix", "Prefix"},
        {"marker", "Marker"},
        {"maxresults", "MaxResults"},
        {"delimiter", "Delimiter"},
    };
    struct buffer *out = &call->exchange->body;
    buffer_text(out, XML_DECLARATION "<EnumerationResults ServiceEndpoint=\"");
    TRY(http_write_origin(call->exchange, out, &call->err));
    buffer_printf(out, "/%.*s/\"", SLICE_ARG(call->account));
    if (call->blob.container.len > 0) {
        buffer_printf(out, " ContainerName=\"%.*s\"", SLICE_ARG(call->blob.container));
    }
    buffer_byte(out, '>');
    for (size_t i = 0; i < COUNT_OF(repeated); i++) {
        struct slice value = blob_parameter(call, repeated[i][0]);
        if (value.len > 0) {
            xml_write_element(out, repeated[i][1], value);
        }
    }
    return RC_OK;
}

static enum rc read_name_part(struct blob_call *call, const char *parameter, struct slice *out)
{
    *out = blob_parameter(call, parameter);
    if (blob_check_name(*out, &call->err) != RC_OK) {
        call->fault = FAULT_PARAMETER;
        return err_wrap(&call->err, "%s", parameter);
    }
    return RC_OK;
}

static enum rc read_marker(struct blob_call *call, struct slice *from)
{
    struct buffer name = {0};
    bool valid =
        hex_decode(&name, blob_parameter(call, "marker")) && name.len <= BLOB_MAX_NAME_SIZE;
    *from = arena_copy(&call->exchange->arena, buffer_slice(&name));
    buffer_free(&name);
    return valid ? RC_OK : call_refuse(call, FAULT_PARAMETER, "the marker is not from a list");
}

static enum rc read_max_count(struct blob_call *call, size_t *out)
{
    struct slice text = blob_parameter(call, "maxresults");
    uint64_t count = MAX_PAGE_COUNT;
    bool is_negative = slice_strip_prefix(&text, "-");
    if (text.ptr && !slice_to_u64(text, &count)) {
        return call_refuse(call, FAULT_PARAMETER, "maxresults must be a number");
    }
    if (is_negative || count == 0) {
        return call_refuse(call, FAULT_PARAMETER_RANGE, "maxresults must be at least 1");
    }
    *out = min_u64(count, MAX_PAGE_COUNT);
    return RC_OK;
}

static enum rc read_included(struct blob_call *call, bool *with_metadata)
{
    for (struct slice rest = blob_parameter(call, "include"); rest.len > 0;) {
        struct slice part = slice_cut(&rest, ',');
        if (!slice_is_nocase(part, "metadata")) {
            return err_unsupported(&call->err, "lists with include=%.*s", SLICE_ARG(part));
        }
        *with_metadata = true;
    }
    return RC_OK;
}

enum rc blob_list(struct blob_call *call)
{
    struct list_call *list = ARENA_NEW(&call->exchange->arena, struct list_call);
    struct blob_listing *listing = &list->listing;
    list->call = call;
    list->of_blobs = call->blob.container.len > 0;
    *listing = (struct blob_listing){
        .container = call->blob.container,
        .visit = write_entry,
        .context = list,
        .arena = &call->exchange->arena,
    };
    TRY(read_name_part(call, "prefix", &listing->prefix));
    TRY(read_name_part(call, "delimiter", &listing->delimiter));
    TRY(read_marker(call, &listing->from));
    TRY(read_max_count(call, &listing->max_count));
    TRY(read_included(call, &list->with_metadata));
    TRY(write_opening(call));
    executor_post(call->service->listers, &list->task, write_page);
    return RC_OK;
}
