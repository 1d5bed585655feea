#include "client/cosmos.h"

#include "base/clock.h"
#include "base/encoding.h"
#include "json/json.h"

enum rc cosmos_account_open(struct cosmos_account *account, struct slice url, struct slice key,
                            const char *authority_file, struct err *err)
{
    *account = (struct cosmos_account){0};
    TRY(endpoint_parse(url, authority_file, &account->endpoint, err));
    if (!base64_decode(&account->scratch, key)) {
        return err_set(err, RC_INVALID, "the Cosmos DB key is not in base64");
    }
    account->key = signing_key_new(buffer_slice(&account->scratch));
    return RC_OK;
}

void cosmos_account_close(struct cosmos_account *account)
{
    signing_key_free(account->key);
    buffer_free(&account->date);
    buffer_free(&account->scratch);
    buffer_free(&account->signature);
}

static void refresh_date(struct cosmos_account *account)
{
    uint64_t now_ms = clock_wall_ms();
    if (now_ms / SECOND_MS != account->date_seconds) {
        account->date_seconds = now_ms / SECOND_MS;
        account->date.len = 0;
        clock_write_http_date(&account->date, now_ms);
    }
}

static void sign(struct cosmos_account *account, const char *method, struct slice path)
{
    /* Kinds and names alternate. The link ends with the last name. */
    struct slice kind = SLICE_NONE;
    struct slice link = SLICE_NONE;
    for (struct slice rest = path; rest.len > 0;) {
        kind = slice_cut(&rest, '/');
        struct slice name = slice_cut(&rest, '/');
        if (name.len > 0) {
            link = slice_head(path, (size_t)(name.ptr - path.ptr) + name.len);
        }
    }
    struct buffer *text = &account->scratch;
    text->len = 0;
    buffer_lowercase(text, slice_from(method));
    buffer_byte(text, '\n');
    buffer_append(text, kind);
    buffer_byte(text, '\n');
    buffer_append(text, link);
    buffer_byte(text, '\n');
    buffer_lowercase(text, buffer_slice(&account->date));
    buffer_text(text, "\n\n");
    account->signature.len = 0;
    buffer_text(&account->signature, "type=master&ver=1.0&sig=");
    signature_write(&account->signature, account->key, buffer_slice(text));
}

static void start_request(struct cosmos_account *account, struct http_client *client,
                          const char *method, struct slice path)
{
    refresh_date(account);
    sign(account, method, path);
    struct buffer *text = &account->scratch;
    text->len = 0;
    for (struct slice rest = path; rest.len > 0 || text->len == 0;) {
        buffer_byte(text, '/');
        percent_encode(text, slice_cut(&rest, '/'));
    }
    http_request_start(client, method, buffer_slice(text));
    text->len = 0;
    percent_encode(text, buffer_slice(&account->signature));
    http_request_header(client, "Authorization", buffer_slice(text));
    http_request_header(client, "x-ms-date", buffer_slice(&account->date));
    http_request_header(client, "x-ms-version", SLICE("2020-07-15"));
}

static const struct {
    enum cosmos_request_kind kind;
    const char *name;
    struct slice value;
} kind_headers[] = {
    {COSMOS_UPSERT, "x-ms-documentdb-is-upsert", SLICE_INIT("true")},
    {COSMOS_QUERY, "x-ms-documentdb-isquery", SLICE_INIT("true")},
    {COSMOS_QUERY, "x-ms-documentdb-query-enablecrosspartition", SLICE_INIT("true")},
    {COSMOS_BATCH, "x-ms-cosmos-is-batch-request", SLICE_INIT("true")},
    {COSMOS_BATCH, "x-ms-cosmos-batch-atomic", SLICE_INIT("true")},
    {COSMOS_BULK, "x-ms-cosmos-is-batch-request", SLICE_INIT("true")},
    {COSMOS_BULK, "x-ms-cosmos-batch-atomic", SLICE_INIT("false")},
    {COSMOS_BULK, "x-ms-cosmos-batch-continue-on-error", SLICE_INIT("true")},
    {COSMOS_BULK, "Prefer", SLICE_INIT("return=minimal")},
};

static struct slice content_type_of(enum cosmos_request_kind kind)
{
    switch (kind) {
    case COSMOS_QUERY:
        return SLICE("application/query+json");
    case COSMOS_PATCH:
        return SLICE("application/json_patch+json");
    default:
        return SLICE("application/json");
    }
}

void cosmos_request_write(struct cosmos_account *account, struct http_client *client,
                          const struct cosmos_request *request)
{
    start_request(account, client, request->method, request->path);
    for (size_t i = 0; i < COUNT_OF(kind_headers); i++) {
        if (kind_headers[i].kind == request->kind) {
            http_request_header(client, kind_headers[i].name, kind_headers[i].value);
        }
    }
    char digits[DECIMAL_MAX_SIZE];
    uint32_t page_size = request->page_size > 0 ? request->page_size : COSMOS_DEFAULT_PAGE_SIZE;
    const struct {
        const char *name;
        struct slice value;
    } headers[] = {
        {"Content-Type", request->body.ptr ? content_type_of(request->kind) : SLICE_NONE},
        {"x-ms-documentdb-partitionkey", request->partition_key},
        {"x-ms-continuation", request->continuation},
        {"If-Match", request->etag},
        {"x-ms-session-token", request->session},
        {"x-ms-max-item-count",
         request->kind == COSMOS_QUERY ? decimal_of(page_size, digits) : SLICE_NONE},
        {"Prefer", request->wants_no_item ? SLICE("return=minimal") : SLICE_NONE},
        {"x-holdfast-outbox", request->needs_outbox ? SLICE("required") : SLICE_NONE},
        {"x-ms-cosmos-allow-tentative-writes", request->may_conflict ? SLICE("true") : SLICE_NONE},
    };
    for (size_t i = 0; i < COUNT_OF(headers); i++) {
        if (headers[i].value.len > 0) {
            http_request_header(client, headers[i].name, headers[i].value);
        }
    }
    http_request_end(client, request->body);
}

void cosmos_bulk_append(struct buffer *body, const char *operation, struct slice item)
{
    json_write_separator(body);
    buffer_text(body, "{\"operationType\":\"");
    buffer_text(body, operation);
    buffer_text(body, "\",\"resourceBody\":");
    buffer_append(body, item);
    buffer_byte(body, '}');
}
