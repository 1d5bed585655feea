#include "operations/deed.h"

#include "base/encoding.h"

/* Only these are recorded. Others, such as a search, may hold part of a body. */
static const char *const NAMING_PARAMETERS[] = {
    "namespace",       "region", "rule",     "entity", "partition", "database",
    "container",       "item",   "conflict", "record", "shards",    "to",
    "fault",           "rate",   "seconds",  "ms",     "force",     "overwrite",
    "definitionsOnly",
};

/* In these the method says what is done to the rest of the path. In the others, the path's last
 * word does. */
static const char *const RESOURCE_AREAS[] = {"documents", "administration"};

static bool is_resource_area(struct slice area)
{
    for (size_t i = 0; i < COUNT_OF(RESOURCE_AREAS); i++) {
        if (slice_is(area, RESOURCE_AREAS[i])) {
            return true;
        }
    }
    return false;
}

static struct slice verb_of(const struct http_message *request)
{
    switch (request->method) {
    case HTTP_GET:
    case HTTP_HEAD:
        return SLICE("read");
    case HTTP_POST:
    case HTTP_PUT:
    case HTTP_PATCH:
        return SLICE("write");
    case HTTP_DELETE:
        return SLICE("delete");
    default:
        return slice_from(llhttp_method_name(request->method));
    }
}

static struct slice cut_last_word(struct slice *path)
{
    const char *slash = memrchr(path->ptr, '/', path->len);
    size_t kept = slash ? (size_t)(slash - path->ptr) : 0;
    struct slice word = slice_after(*path, slash ? kept + 1 : 0);
    path->len = kept;
    return word;
}

/* An escape that is malformed, or that would end the text, is left as it was sent. */
static void append_decoded(struct buffer *out, struct slice text)
{
    size_t start = out->len;
    if (!percent_decode(out, text) ||
        memchr(buffer_slice(out).ptr + start, '\0', out->len - start)) {
        out->len = start;
        buffer_append(out, text);
    }
}

static void append_named(struct buffer *out, const char *name, struct slice value)
{
    if (value.ptr) {
        buffer_printf(out, "%s%s=", out->len > 0 ? " " : "", name);
        append_decoded(out, value);
    }
}

static void write_target(struct buffer *out, const struct http_message *request, struct slice path)
{
    append_decoded(out, path);
    for (size_t i = 0; i < COUNT_OF(NAMING_PARAMETERS); i++) {
        append_named(out, NAMING_PARAMETERS[i],
                     http_query_parameter(request, NAMING_PARAMETERS[i]));
    }
}

/* Empties the buffer. */
static const char *keep(struct arena *arena, struct buffer *text)
{
    const char *kept = arena_copy(arena, buffer_slice(text)).ptr;
    buffer_free(text);
    return kept;
}

void deed_describe(struct audit_entry *entry, struct http_exchange *exchange, enum actor actor)
{
    const struct http_message *request = exchange->request;
    struct buffer text = {0};
    bool is_command = actor == ACTOR_KEY &&
                      slice_starts_with(http_header(request, "user-agent"), SLICE("holdfast/"));
    buffer_printf(&text, "%s %s", is_command ? "command" : actor_name(actor),
                  connection_client_address(exchange->connection));
    entry->actor = keep(&exchange->arena, &text);

    struct slice rest = request->path;
    slice_strip_prefix(&rest, "/api");
    rest = slice_trim(rest, "/");
    struct slice area = slice_cut(&rest, '/');
    bool path_has_verb = request->method == HTTP_POST && rest.len > 0 && !is_resource_area(area);
    struct slice verb = path_has_verb ? cut_last_word(&rest) : verb_of(request);
    buffer_printf(&text, "%.*s %.*s", SLICE_ARG(area), SLICE_ARG(verb));
    entry->action = keep(&exchange->arena, &text);

    write_target(&text, request, rest);
    entry->target = keep(&exchange->arena, &text);
}

static enum audit_outcome outcome_of(unsigned status)
{
    switch (status) {
    case HTTP_STATUS_MULTI_STATUS:
    case HTTP_STATUS_REQUEST_TIMEOUT:
    case HTTP_STATUS_INTERNAL_SERVER_ERROR:
    case HTTP_STATUS_SERVICE_UNAVAILABLE:
        return OUTCOME_UNKNOWN;
    default:
        return status < HTTP_STATUS_BAD_REQUEST ? OUTCOME_DONE : OUTCOME_FAILED;
    }
}

void deed_conclude(struct audit_entry *entry, struct arena *arena, unsigned status,
                   const char *summary)
{
    struct buffer detail = {0};
    entry->outcome = outcome_of(status);
    buffer_text(&detail, summary);
    if (entry->outcome != OUTCOME_DONE) {
        buffer_printf(&detail, "%s%u %s", detail.len > 0 ? ": " : "", status,
                      http_status_word(status));
    }
    entry->detail = keep(arena, &detail);
}
