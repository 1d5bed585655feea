/* headers.c: reads a request's metadata, properties, conditions and range. */
#include "base/encoding.h"
#include "blob/call.h"

#include <ctype.h>
#include <openssl/evp.h>

enum {
    MAX_METADATA_SIZE = 8 * 1024, /* Of names and values together. */
    MAX_PROPERTY_SIZE = 1024,
};

/* They are stored under the names that both an answer's headers and a list's elements have. */
static const struct property {
    const char *name;
    const char *header;
    const char *standard_header; /* Counts if the other is missing. May be NULL. */
    const char *fallback;
} properties[] = {
    {"Content-Type", "x-ms-blob-content-type", "content-type", "application/octet-stream"},
    {"Content-Encoding", "x-ms-blob-content-encoding", "content-encoding"},
    {"Content-Language", "x-ms-blob-content-language", "content-language"},
    {"Cache-Control", "x-ms-blob-cache-control", "cache-control"},
    {"Content-Disposition", "x-ms-blob-content-disposition"},
};

/* Only such text reads the same in a header and in XML. */
static bool is_plain_text(struct slice text)
{
    for (size_t i = 0; i < text.len; i++) {
        if (!isprint((unsigned char)text.ptr[i]) && text.ptr[i] != '\t') {
            return false;
        }
    }
    return true;
}

/* A list uses it as an element's name. */
static bool is_identifier(struct slice name)
{
    return name.len > 0 && !isdigit((unsigned char)name.ptr[0]) &&
           slice_is_alphanumeric_or(name, "_");
}

/* Runs `gather`, and keeps its pairs in the arena. */
static enum rc keep_pairs(struct blob_call *call,
                          enum rc (*gather)(struct blob_call *call, struct buffer *pairs),
                          struct slice *out)
{
    struct buffer pairs = {0};
    enum rc rc = gather(call, &pairs);
    *out = arena_copy(&call->exchange->arena, buffer_slice(&pairs));
    buffer_free(&pairs);
    return rc;
}

static enum rc gather_metadata(struct blob_call *call, struct buffer *pairs)
{
    const struct http_message *request = call->exchange->request;
    size_t size = 0;
    for (size_t i = 0; i < request->header_count; i++) {
        struct pair pair = {request->headers[i].spelling, request->headers[i].value};
        if (!slice_strip_prefix(&pair.name, METADATA_HEADER_PREFIX)) {
            continue;
        }
        if (!is_identifier(pair.name) || !is_plain_text(pair.value) ||
            pair_find(buffer_slice(pairs), pair.name).ptr) {
            return call_refuse(call, FAULT_METADATA,
                               "the metadata '%.*s' must be given once, be named like a C# "
                               "identifier, and have a value in ASCII",
                               SLICE_ARG(pair.name));
        }
        size += pair.name.len + pair.value.len;
        pair_put(pairs, pair);
    }
    if (size > MAX_METADATA_SIZE) {
        return call_refuse(call, FAULT_METADATA_SIZE, "the metadata has %zu bytes; the limit is %d",
                           size, MAX_METADATA_SIZE);
    }
    return RC_OK;
}

enum rc blob_read_metadata(struct blob_call *call)
{
    return keep_pairs(call, gather_metadata, &call->blob.metadata);
}

struct slice blob_md5(struct arena *arena, struct slice bytes)
{
    uint8_t digest[EVP_MAX_MD_SIZE];
    size_t len = 0;
    /* It only detects damage, so it may be used even where FIPS is the default. */
    if (!EVP_Q_digest(NULL, "MD5", "-fips", bytes.ptr, bytes.len, digest, &len)) {
        abort();
    }
    struct buffer text = {0};
    base64_encode(&text, slice_of(digest, len));
    struct slice copy = arena_copy(arena, buffer_slice(&text));
    buffer_free(&text);
    return copy;
}

static enum rc gather_md5(struct blob_call *call, struct buffer *pairs)
{
    static const char *const claims[] = {"content-md5", "x-ms-blob-content-md5"};
    struct slice md5 = blob_md5(&call->exchange->arena, call->exchange->request->body);
    for (size_t i = 0; i < COUNT_OF(claims); i++) {
        struct slice claimed = blob_header(call, claims[i]);
        if (claimed.len > 0 && !slice_equal(claimed, md5)) {
            return call_refuse(call, FAULT_MD5, "%s does not match the body, whose MD5 is %s",
                               claims[i], md5.ptr);
        }
    }
    pair_put(pairs, (struct pair){SLICE("Content-MD5"), md5});
    return RC_OK;
}

static enum rc gather_properties(struct blob_call *call, struct buffer *pairs)
{
    for (size_t i = 0; i < COUNT_OF(properties); i++) {
        const struct property *property = &properties[i];
        struct slice value = blob_header(call, property->header);
        if (value.len == 0 && property->standard_header) {
            value = blob_header(call, property->standard_header);
        }
        if (value.len == 0) {
            value = slice_from(property->fallback);
        }
        if (value.len > MAX_PROPERTY_SIZE || !is_plain_text(value)) {
            return call_refuse(call, FAULT_HEADER, "a blob's %s has at most %d ASCII characters",
                               property->name, MAX_PROPERTY_SIZE);
        }
        if (value.len > 0) {
            pair_put(pairs, (struct pair){slice_from(property->name), value});
        }
    }
    return gather_md5(call, pairs);
}

enum rc blob_read_properties(struct blob_call *call)
{
    return keep_pairs(call, gather_properties, &call->blob.properties);
}

static struct version_set read_versions(struct blob_call *call, const char *header)
{
    struct slice etags = blob_header(call, header);
    struct version_set set = {.given = etags.len > 0};
    struct buffer versions = {0};
    while (etags.len > 0) {
        struct slice etag = slice_trim(slice_cut(&etags, ','), " \t");
        uint64_t version = 0;
        set.has_all |= slice_is(etag, "*");
        if (blob_parse_etag(etag, &version)) {
            buffer_append(&versions, slice_of(&version, sizeof version));
            set.count++;
        }
    }
    set.versions = (const void *)arena_copy(&call->exchange->arena, buffer_slice(&versions)).ptr;
    buffer_free(&versions);
    return set;
}

static enum rc read_time(struct blob_call *call, const char *header, struct time_condition *out)
{
    struct slice date = blob_header(call, header);
    out->given = date.len > 0;
    if (out->given && !clock_parse_http_date(date, &out->wall_ms)) {
        return call_refuse(call, FAULT_HEADER, "%s must be an HTTP date from 1970 on", header);
    }
    return RC_OK;
}

enum rc blob_read_conditions(struct blob_call *call, bool to_write)
{
    struct blob_conditions *conditions = &call->blob.conditions;
    conditions->one_of = read_versions(call, "if-match");
    conditions->none_of = read_versions(call, "if-none-match");
    TRY(read_time(call, "if-modified-since", &conditions->modified_since));
    TRY(read_time(call, "if-unmodified-since", &conditions->unmodified_since));
    if (!to_write && conditions->none_of.has_all) {
        return call_refuse(call, FAULT_UNSATISFIABLE_CONDITION,
                           "no blob that can be read meets If-None-Match: *");
    }
    bool wants_same = conditions->one_of.given || conditions->unmodified_since.given;
    bool wants_change = conditions->none_of.given || conditions->modified_since.given;
    bool lists_etags = slice_has_any(blob_header(call, "if-match"), ",") ||
                       slice_has_any(blob_header(call, "if-none-match"), ",");
    if (to_write && (lists_etags || (wants_same && wants_change))) {
        return call_refuse(call, FAULT_SEVERAL_CONDITIONS,
                           "a write takes one ETag, and either If-Match and If-Unmodified-Since or "
                           "If-None-Match and If-Modified-Since");
    }
    return RC_OK;
}

enum rc blob_read_range(struct blob_call *call)
{
    struct slice text = blob_header(call, "x-ms-range");
    if (!text.ptr) {
        text = blob_header(call, "range");
    }
    struct byte_range *range = &call->range;
    *range = (struct byte_range){.given = text.ptr != NULL, .last = UINT64_MAX};
    if (!range->given) {
        return RC_OK;
    }
    if (!slice_strip_prefix(&text, "bytes=") || !slice_has_any(text, "-") ||
        !slice_to_u64(slice_cut(&text, '-'), &range->first) ||
        (text.len > 0 && !slice_to_u64(text, &range->last)) || range->last < range->first) {
        return call_refuse(call, FAULT_HEADER, "a range is 'bytes=FIRST-LAST' or 'bytes=FIRST-'");
    }
    return RC_OK;
}
