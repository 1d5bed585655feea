#include "cli/pages.h"

#include "cli/rows.h"
#include "cli/table.h"
#include "library/documents/query.h"

enum rc pages_of_query(struct hf_container *container, const struct hf_query_options *options,
                       page_taker take, void *context, struct err *err)
{
    struct hf_query *query = NULL;
    struct hf_error cause;
    enum rc rc = pass_back(hf_query_open(container, options, &query, &cause), &cause, err);
    for (bool has_more = true; rc == RC_OK && has_more;) {
        const struct json *rows = NULL;
        enum hf_code code = query_next_page(query, &rows, &cause);
        has_more = rows || code == HF_THROTTLED;
        if (rows) {
            rc = take(context, rows, err);
        } else if (code != HF_THROTTLED) {
            rc = pass_back(code, &cause, err);
        }
    }
    hf_query_close(query);
    return rc;
}

enum rc pages_take(const struct remote *remote, struct container_call call, const char *id_name,
                   page_taker take, void *context, struct err *err)
{
    struct buffer last = {0};
    enum rc rc = RC_OK;
    do {
        struct arena arena = {0};
        struct json page;
        rc = operations_call_container(&remote->operations, call, &arena, &page, err);
        last.len = 0;
        if (rc == RC_OK && page.count > 0) {
            buffer_append(&last, json_get_string(&page.items[page.count - 1], id_name));
            call.after = buffer_slice(&last);
            rc = take(context, &page, err);
        }
        arena_free(&arena);
    } while (rc == RC_OK && last.len > 0);
    buffer_free(&last);
    return rc;
}

enum rc pages_print_from(page_source produce, void *source, bool as_json, struct err *err)
{
    struct output output;
    TRY(output_open(&output, "-", err));
    enum rc rc = RC_OK;
    if (as_json) {
        struct row_writer writer = {.output = &output};
        rc = rows_finish(&writer, produce(source, rows_write, &writer, err), err);
    } else {
        struct table table = {.output = &output};
        rc = produce(source, table_write, &table, err);
        table_free(&table);
    }
    return output_close(&output, rc, err);
}

struct container_list {
    const struct remote *remote;
    struct container_call call;
    const char *id_name;
};

static enum rc take_container_list(void *source, page_taker take, void *context, struct err *err)
{
    const struct container_list *list = source;
    return pages_take(list->remote, list->call, list->id_name, take, context, err);
}

enum rc pages_print(const struct remote *remote, struct container_call call, const char *id_name,
                    bool as_json, struct err *err)
{
    return pages_print_from(take_container_list, &(struct container_list){remote, call, id_name},
                            as_json, err);
}
