#include "api/call.h"
#include "api/input.h"
#include "common/program.h"

#include <stdio.h>
#include <stdlib.h>

enum {
    USUAL_ITEMS = 100,
    USUAL_COMMENTS = 10,
    MAX_ROWS = 1000,
};

/* What clients say goes into parameters, never into these. */
static const char ITEMS_SQL[] = "SELECT TOP @limit c.id, c.name, c.imageUrl, c.price, c.lastUpdated"
                                " FROM c ORDER BY c.name";
static const char COMMENTS_SQL[] =
    "SELECT TOP @limit c.id, c.catalogItemId, c.authorName, c.text, c.creationDate"
    " FROM c WHERE c.catalogItemId = @item ORDER BY c.creationDate DESC";
static const char RATINGS_SQL[] = "SELECT AVG(c.rating) AS averageRating, COUNT(1) AS numberOfVotes"
                                  " FROM c WHERE c.catalogItemId = @item";

struct reply get_document(const struct call *call)
{
    const struct stamp *stamp = call->api->stamp;
    struct reference target = call->target;
    struct hf_item stored;
    struct hf_error error;
    enum hf_code code = hf_read(stamp->containers[target.kind], stamp_key(stamp, target), target.id,
                                &stored, &error);
    if (code != HF_OK) {
        return code == HF_NOT_FOUND ? reply_missing(target) : reply_failure(&error);
    }

    json_object *document = allocated(json_tokener_parse(stored.json));
    hf_item_free(&stored);
    struct reply reply = document_belongs(document, target) ? reply_document(MHD_HTTP_OK, document)
                                                            : reply_missing(target);
    json_object_put(document);
    return reply;
}

/* The rows are JSON already, so they are passed on as they are. */
static enum hf_code write_rows(struct hf_query *query, FILE *out, struct hf_error *error)
{
    for (const char *separator = "";; separator = ",") {
        const char *row;
        if (hf_query_next(query, &row, error) != HF_OK) {
            return error->code;
        }
        if (!row) {
            return HF_OK;
        }
        fputs(separator, out);
        fputs(row, out);
    }
}

/* Answers with an array of up to `limit` rows; or with the only row, if `limit` is 0. */
static struct reply reply_rows(const struct call *call, const char *sql, unsigned limit)
{
    const struct stamp *stamp = call->api->stamp;
    struct reference target = call->target;
    struct hf_pair parameters[] = {
        {"@limit", hf_integer(limit)},
        {"@item", target.item_id ? hf_string(target.item_id) : hf_null()},
    };
    struct hf_query_options options = {
        .sql = sql,
        .parameters = parameters,
        .parameter_count = sizeof parameters / sizeof *parameters,
    };
    if (stamp->is_keyed_by_item[target.kind]) {
        options.key = stamp_key(stamp, target);
    }

    struct hf_query *query;
    struct hf_error error;
    if (hf_query_open(stamp->containers[target.kind], &options, &query, &error) != HF_OK) {
        return reply_failure(&error);
    }

    struct reply reply = {.status = MHD_HTTP_OK};
    size_t size;
    FILE *body = allocated(open_memstream(&reply.body, &size));
    fputs(limit ? "[" : "", body);
    enum hf_code code = write_rows(query, body, &error);
    fputs(limit ? "]" : "", body);
    fclose(body);
    hf_query_close(query);
    if (code == HF_OK) {
        return reply;
    }
    free(reply.body);
    return reply_failure(&error);
}

static struct reply reply_list(const struct call *call, const char *sql, unsigned limit)
{
    const char *asked = request_parameter(call->request, "limit");
    struct hf_error error;
    if (asked && input_integer("limit", asked, 1, MAX_ROWS, &limit, &error) != HF_OK) {
        return reply_refusal(MHD_HTTP_BAD_REQUEST, "%s", error.message);
    }
    return reply_rows(call, sql, limit);
}

struct reply list_items(const struct call *call)
{
    return reply_list(call, ITEMS_SQL, USUAL_ITEMS);
}

struct reply list_comments(const struct call *call)
{
    return reply_list(call, COMMENTS_SQL, USUAL_COMMENTS);
}

struct reply sum_up_ratings(const struct call *call)
{
    return reply_rows(call, RATINGS_SQL, 0);
}
