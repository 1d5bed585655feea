/* restore.c: the two ends of restoring a container. Its items go into a draft, which gets the name
 * only once it has them all. The body of each call is the container's stored record. */
#include "base/encoding.h"
#include "base/random.h"
#include "server/api/container.h"

#define DRAFT_PREFIX "unfinished-restore-"

enum {
    DRAFT_ID_SIZE = 4
};

/* The caller releases it. */
static enum rc define(enum resource_kind kind, struct slice settings, struct slice name,
                      struct arena *arena, struct resource **out, struct err *err)
{
    struct json tree;
    struct buffer text = {0};
    if (!slice_is_utf8(name)) {
        return err_set(err, RC_INVALID, "the name is not UTF-8");
    }
    TRY(json_parse(settings, arena, &tree, err));
    for (uint32_t i = 0; i < tree.count; i++) {
        if (slice_is(tree.members[i].name, "id")) {
            tree.members[i].value.text = name;
        }
    }
    json_write(&text, &tree);
    enum rc rc = resource_parse(kind, buffer_slice(&text), out, err);
    buffer_free(&text);
    return rc;
}

/* Defines the container that the body describes, under another name. */
static enum rc define_container(struct api_request request, struct slice name,
                                struct catalog_op *change, struct err *err)
{
    struct resource *original = NULL;
    if (resource_take(request.exchange->request->body, &original, err) != RC_OK) {
        return err_set(err, RC_INVALID, "the body is not the record of a container");
    }
    change->throughput = original->throughput;
    enum rc rc = define(RESOURCE_CONTAINER, original->settings.text, name, &request.exchange->arena,
                        &change->definition, err);
    resource_release(original);
    return rc;
}

/* 0 if there is none. */
static uint32_t number_named(struct documents *documents, uint32_t parent, enum resource_kind kind,
                             struct slice name)
{
    struct resource *found = documents_find_named(documents, parent, kind, name);
    uint32_t number = found ? found->number : 0;
    resource_release(found);
    return number;
}

static enum rc ensure_database(struct documents *documents, struct api_request request,
                               uint32_t *number, struct err *err)
{
    struct slice name;
    TRY(api_parameter(request.exchange, "database", &name, err));
    *number = number_named(documents, ACCOUNT_NUMBER, RESOURCE_DATABASE, name);
    if (*number != 0) {
        return RC_OK;
    }
    struct catalog_op change = {.action = CATALOG_CREATE, .number = ACCOUNT_NUMBER};
    TRY(define(RESOURCE_DATABASE, SLICE("{\"id\":\"\"}"), name, &request.exchange->arena,
               &change.definition, err));
    TRY(documents_call_catalog(documents, &change, err));
    *number = number_named(documents, ACCOUNT_NUMBER, RESOURCE_DATABASE, name);
    return RC_OK;
}

/* Answers with the draft's name. It has no throughput of its own, to hold its items back. */
static enum rc begin(struct documents *documents, struct api_request request, struct err *err)
{
    struct slice name;
    struct catalog_op change = {.action = CATALOG_CREATE};
    TRY(documents_check_catalog(documents, err));
    TRY(api_parameter(request.exchange, "name", &name, err));
    TRY(define_container(request, name, &change, err)); /* Only to check the name. */
    resource_release(change.definition);
    TRY(ensure_database(documents, request, &change.number, err));
    if (number_named(documents, change.number, RESOURCE_CONTAINER, name) != 0) {
        return err_set(err, RC_EXISTS,
                       "the container '%.*s' exists, and a restore overwrites nothing",
                       SLICE_ARG(name));
    }
    char id[DRAFT_ID_SIZE];
    struct buffer *draft = &request.exchange->body;
    random_fill(id, sizeof id);
    buffer_text(draft, DRAFT_PREFIX);
    hex_encode(draft, slice_of(id, sizeof id));
    api_set_content_type(request, "text/plain");
    TRY(define_container(request, buffer_slice(draft), &change, err));
    change.throughput = (struct throughput){0};
    return documents_call_catalog(documents, &change, err);
}

static enum rc end(const struct container_request *request, struct err *err)
{
    struct catalog_op change = {.action = CATALOG_DELETE, .number = request->container->number};
    if (!slice_starts_with(request->container->settings.name, SLICE(DRAFT_PREFIX))) {
        return err_set(err, RC_INVALID, "that container is not being restored");
    }
    if (api_is(request->api, HTTP_POST, "/finish")) {
        struct slice name;
        change.action = CATALOG_RENAME;
        TRY(api_parameter(request->api.exchange, "name", &name, err));
        TRY(define_container(request->api, name, &change, err));
    }
    return documents_call_catalog(request->documents, &change, err);
}

enum rc answer_restore(struct server *server, struct api_request request, struct err *err)
{
    if (api_is(request, HTTP_POST, "/begin")) {
        return begin(server->region.documents, request, err);
    }
    if (api_is(request, HTTP_POST, "/finish") || api_is(request, HTTP_POST, "/abandon")) {
        return container_api_answer(server, request, end, err);
    }
    return api_refuse_route(request.exchange->request, err);
}
