#include "library/documents/query.h"

#include "library/documents/container.h"
#include "library/value.h"

struct hf_query {
    struct hf_container *container;
    struct arena settings; /* Holds the key. */
    struct slice key;
    struct buffer body;
    uint32_t page_size;

    struct buffer continuation; /* Followed by a NUL, unless it is empty. */
    bool has_last_page;
    struct arena page;
    const struct json *rows; /* NULL between pages. */
    uint32_t rows_given;
    struct buffer row;
};

static void set_continuation(struct hf_query *query, struct slice continuation)
{
    buffer_set(&query->continuation, continuation);
    *buffer_reserve(&query->continuation, 1) = '\0';
}

static enum hf_code write_parameter(struct hf_query *query, const struct hf_pair *parameter,
                                    struct hf_error *error)
{
    struct json value;
    if (!parameter->name || parameter->name[0] != '@') {
        return fail(error, HF_INVALID, "a parameter's name must begin with @");
    }
    if (value_to_json(parameter->value, &query->page, &value, error) != HF_OK) {
        return fail_within(error, "the parameter %s", parameter->name);
    }
    struct json_member members[] = {
        {SLICE("name"), {JSON_STRING, .text = slice_from(parameter->name)}},
        {SLICE("value"), value},
    };
    json_write_separator(&query->body);
    json_write(&query->body, &(struct json){JSON_OBJECT, COUNT_OF(members), .members = members});
    return HF_OK;
}

static enum hf_code prepare(struct hf_query *query, const struct hf_query_options *options,
                            struct hf_error *error)
{
    if (!options->sql) {
        return fail(error, HF_INVALID, "the query has no SQL");
    }
    buffer_text(&query->body, "{\"query\":");
    json_write_string(&query->body, slice_from(options->sql));
    buffer_text(&query->body, ",\"parameters\":[");
    for (size_t i = 0; i < options->parameter_count; i++) {
        TRY_HF(write_parameter(query, &options->parameters[i], error));
    }
    buffer_text(&query->body, "]}");
    set_continuation(query, slice_from(options->continuation));
    return options->key.type == HF_ABSENT
               ? HF_OK
               : key_of_value(options->key, &query->settings, &query->key, error);
}

enum hf_code hf_query_open(struct hf_container *container, const struct hf_query_options *options,
                           struct hf_query **out, struct hf_error *error)
{
    struct hf_query *query = NEW(struct hf_query);
    query->container = container;
    query->page_size = options->page_size;
    enum hf_code code = prepare(query, options, error);
    if (code != HF_OK) {
        hf_query_close(query);
    }
    *out = code == HF_OK ? query : NULL;
    return code;
}

static enum hf_code take_page(struct hf_query *query, const struct call *call,
                              const struct json **rows, struct hf_error *error)
{
    struct json page;
    TRY_HF(call_read_json(call, &query->page, &page, error));
    const struct json *documents = json_get(&page, SLICE("Documents"));
    if (documents->type != JSON_ARRAY) {
        return fail(error, HF_UNAVAILABLE, "the server's response holds no rows");
    }
    set_continuation(query, http_header(call->response, "x-ms-continuation"));
    query->has_last_page = query->continuation.len == 0;
    *rows = documents;
    return HF_OK;
}

enum hf_code query_next_page(struct hf_query *query, const struct json **rows,
                             struct hf_error *error)
{
    *rows = NULL;
    if (query->has_last_page) {
        return HF_OK;
    }
    arena_reset(&query->page, MIB);
    struct call call = container_call(query->container, EFFECT_NONE);
    call.request.kind = COSMOS_QUERY;
    call.request.partition_key = query->key;
    call.request.continuation = buffer_slice(&query->continuation);
    call.request.body = buffer_slice(&query->body);
    call.request.page_size = query->page_size;
    enum hf_code code = call_make(&call, error);
    if (code == HF_OK) {
        code = take_page(query, &call, rows, error);
    }
    call_end(&call);
    return code;
}

static bool is_between_pages(const struct hf_query *query)
{
    return !query->rows || query->rows_given == query->rows->count;
}

enum hf_code hf_query_next(struct hf_query *query, const char **row, struct hf_error *error)
{
    *row = NULL;
    while (is_between_pages(query)) {
        query->rows_given = 0;
        TRY_HF(query_next_page(query, &query->rows, error));
        if (!query->rows) {
            return HF_OK;
        }
    }
    query->row.len = 0;
    json_write(&query->row, &query->rows->items[query->rows_given++]);
    buffer_byte(&query->row, '\0');
    *row = query->row.data;
    return HF_OK;
}

const char *hf_query_continuation(const struct hf_query *query)
{
    return is_between_pages(query) && query->continuation.len > 0 ? query->continuation.data : NULL;
}

void hf_query_close(struct hf_query *query)
{
    if (query) {
        arena_free(&query->settings);
        arena_free(&query->page);
        buffer_free(&query->body);
        buffer_free(&query->continuation);
        buffer_free(&query->row);
        free(query);
    }
}
