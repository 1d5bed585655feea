#include "http/shared_key.h"

/* Each has a line in the signed text, in this order, whether it was sent or not. */
static const char *const STANDARD_HEADERS[] = {
    "content-encoding",
    "content-language",
    "content-length",
    "content-md5",
    "content-type",
    "date",
    "if-modified-since",
    "if-match",
    "if-none-match",
    "if-unmodified-since",
    "range",
};

/* Removes the next character that counts in sorting, and returns its rank; 0 at the end. */
static int take_rank(struct slice *name)
{
    while (name->len > 0) {
        char c = name->ptr[0];
        *name = slice_after(*name, 1);
        if (c != '-') {
            return c == '_' ? '0' - 1 : (uint8_t)c;
        }
    }
    return 0;
}

/* Azure sorts names as words, not as bytes: hyphens are passed over, and "_" is before "0". */
static int compare_headers(const void *a, const void *b)
{
    struct slice left = ((const struct http_header *)a)->name;
    struct slice right = ((const struct http_header *)b)->name;
    int order = 0;
    while (order == 0 && (left.len > 0 || right.len > 0)) {
        order = take_rank(&left) - take_rank(&right);
    }
    return order;
}

static void write_azure_headers(struct buffer *out, const struct http_message *request)
{
    struct http_header sorted[HTTP_MAX_HEADERS];
    size_t count = 0;
    for (size_t i = 0; i < request->header_count; i++) {
        if (slice_starts_with(request->headers[i].name, SLICE("x-ms-"))) {
            sorted[count++] = request->headers[i];
        }
    }
    qsort(sorted, count, sizeof *sorted, compare_headers);
    for (size_t i = 0; i < count; i++) {
        buffer_printf(out, "%.*s:%.*s\n", SLICE_ARG(sorted[i].name), SLICE_ARG(sorted[i].value));
    }
}

void shared_key_write_request(struct buffer *out, const struct http_message *request,
                              struct slice account)
{
    buffer_printf(out, "%s\n", llhttp_method_name(request->method));
    for (size_t i = 0; i < COUNT_OF(STANDARD_HEADERS); i++) {
        struct slice value = http_header(request, STANDARD_HEADERS[i]);
        bool is_no_length =
            strcmp(STANDARD_HEADERS[i], "content-length") == 0 && slice_is(value, "0");
        buffer_append(out, is_no_length ? SLICE_NONE : value);
        buffer_byte(out, '\n');
    }
    write_azure_headers(out, request);
    buffer_printf(out, "/%.*s%.*s", SLICE_ARG(account), SLICE_ARG(request->path));
}

void shared_key_write_parameter(struct buffer *out, struct slice name, struct slice value)
{
    buffer_byte(out, '\n');
    buffer_append(out, name);
    buffer_byte(out, ':');
    buffer_append(out, value);
}
