/* documents.c: the Cosmos DB REST API, with the operator's key in place of a signature. */
#include "server/api/areas.h"

/* What is created is named in the body, and not in the path. */
static void summarize_creation(struct api_request request)
{
    const struct http_message *message = request.exchange->request;
    struct arena arena = {0};
    struct json created;
    struct err ignored;
    if (json_parse(message->body, &arena, &created, &ignored) == RC_OK &&
        json_get_string(&created, "id").ptr) {
        api_summarize(request, "id %.*s", SLICE_ARG(json_get_string(&created, "id")));
    }
    arena_free(&arena);
}

enum rc answer_documents(struct server *server, struct api_request request, struct err *err)
{
    (void)err;
    const struct http_message *message = request.exchange->request;
    if (message->method == HTTP_POST && cosmos_request_writes(message)) {
        summarize_creation(request);
    }
    api_hand_over(request, &server->cosmos.trusting);
    return RC_OK;
}
