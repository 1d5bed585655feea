/* environment.c: a region's endpoints and keys, and its namespaces. */
#include "server/api/areas.h"
#include "server/namespaces.h"

/* Whose connection string is wanted. Each is absent unless the request names it. */
struct messaging_choice {
    struct slice space;
    struct slice rule;
    struct slice region;
};

static enum rc write_own_environment(struct server *server, struct messaging_choice choice,
                                     const char *authority_file, struct buffer *out,
                                     struct err *err)
{
    const struct namespaces *namespaces = &server->region.namespaces;
    const struct namespace *space = NULL;
    const struct access_rule *rule = NULL;
    TRY(namespaces_find(namespaces, choice.space, &space, err));
    TRY(namespace_find_rule(space, choice.rule, &rule, err));

    struct endpoints endpoints = server->endpoints;
    server_keys_get(&server->keys, endpoints.keys);
    endpoints.keys[KEY_MESSAGING] = rule->primary_key;
    endpoints.messaging_rule = rule->name;
    endpoints.authority_file = authority_file;
    if (space != namespaces->items && space->host_count > 0) {
        endpoints.messaging_host = space->hosts[0].ptr;
    }
    endpoints_write_environment(out, &endpoints);
    return RC_OK;
}

enum rc answer_environment(struct server *server, struct api_request request, struct err *err)
{
    TRY(api_expect_get(request, err));
    struct buffer *out = &request.exchange->body;
    struct messaging_choice choice;
    TRY(api_parameter(request.exchange, "namespace", &choice.space, err));
    TRY(api_parameter(request.exchange, "rule", &choice.rule, err));
    TRY(api_parameter(request.exchange, "region", &choice.region, err));
    /* All regions have one authority, and another's file may be on another machine. */
    const char *authority_file = server->endpoints.authority_file;
    if (!choice.region.ptr) {
        return write_own_environment(server, choice, authority_file, out, err);
    }
    struct buffer question = {0};
    put_optional(&question, choice.space);
    put_optional(&question, choice.rule);
    put_sized(&question, slice_from(authority_file));
    enum rc rc = regions_ask(server->regions, choice.region, buffer_slice(&question), out, err);
    buffer_free(&question);
    return rc;
}

/* The question has a namespace and a rule that may be absent, and the
 * asker's path of the authority. */
enum rc answer_region_for_environment(void *context, struct slice question, struct buffer *out,
                                      struct err *err)
{
    struct reader reader = {.rest = question};
    struct messaging_choice choice = {take_optional(&reader)};
    choice.rule = take_optional(&reader);
    struct slice path = take_sized(&reader);
    char *authority_file = mem_printf("%.*s", SLICE_ARG(path));
    enum rc rc = write_own_environment(context, choice, authority_file, out, err);
    free(authority_file);
    return rc;
}

enum rc answer_namespaces(struct server *server, struct api_request request, struct err *err)
{
    TRY(api_expect_get(request, err));
    namespaces_write_list(&request.exchange->body, &server->region.namespaces);
    return RC_OK;
}
