/* service.c: authorizes each HTTP request, and hands it to the handler for its path. */
#include "servicebus/service.h"

#include "base/encoding.h"
#include "servicebus/atom/health.h"
#include "servicebus/atom/reply.h"

static const size_t MAX_REQUEST_SIZE = 256 * KIB;

static enum rc read_location(struct atom_call *call, struct slice *path, struct err *err)
{
    struct http_exchange *exchange = call->exchange;
    struct buffer *text = &exchange->body;
    TRY(http_write_origin(exchange, text, err));
    call->origin = arena_copy(&exchange->arena, buffer_slice(text));
    text->len = 0;
    if (!percent_decode(text, exchange->request->path)) {
        return err_set(err, RC_INVALID, "the path has a malformed escape");
    }
    *path = slice_trim(arena_copy(&exchange->arena, buffer_slice(text)), "/");
    text->len = 0;
    return RC_OK;
}

typedef enum rc (*authorizer)(struct atom_call *call, struct slice path, struct err *err);

/* No character of a namespace's name needs encoding. */
static enum rc trust_operator(struct atom_call *call, struct slice path, struct err *err)
{
    (void)path;
    struct slice name = http_query_parameter(call->exchange->request, "namespace");
    call->grant =
        (struct grant){namespace_named(call->namespaces, name), ALL_RIGHTS, .expires_ms = NEVER};
    if (!call->grant.space) {
        return err_set(err, RC_NOT_FOUND, "there is no namespace '%.*s'", SLICE_ARG(name));
    }
    return RC_OK;
}

static enum rc check_token(struct atom_call *call, struct slice path, struct err *err)
{
    struct slice token = http_header(call->exchange->request, "authorization");
    TRY(sas_verify(call->namespaces, token, path, clock_wall_ms(), &call->grant, err));
    return rights_check(grant_rights(&call->grant, path), RIGHT_MANAGE, path, err);
}

static enum rc read_put(struct atom_call *call, struct err *err)
{
    const struct http_message *request = call->exchange->request;
    struct slice condition = http_header(request, "if-match");
    if (condition.ptr && !slice_is(condition, "*")) {
        return err_unsupported(err, "If-Match with an ETag; use *");
    }
    call->action = condition.ptr ? ADMINISTER_UPDATE : ADMINISTER_CREATE;

    struct xml_element *entry = NULL;
    TRY(xml_parse(request->body, &call->exchange->arena, &entry, err));
    const struct xml_element *content = xml_child(entry, "content");
    if (!content || !content->first_child || content->first_child->next) {
        return err_set(
            err, RC_INVALID,
            "expected an entry whose content is one description, such as a QueueDescription");
    }
    call->description = content->first_child;
    return RC_OK;
}

static enum rc read_action(struct atom_call *call, struct err *err)
{
    enum llhttp_method method = call->exchange->request->method;
    switch (method) {
    case HTTP_GET:
        call->action = ADMINISTER_DESCRIBE;
        return RC_OK;
    case HTTP_PUT:
        return read_put(call, err);
    case HTTP_DELETE:
        call->action = ADMINISTER_DELETE;
        return RC_OK;
    default:
        return err_unsupported(err, "the method %s", llhttp_method_name(method));
    }
}

static enum rc route(struct atom_call *call, struct slice path, struct err *err)
{
    enum resource_kind kind = call->resource.kind;
    if (kind == RESOURCE_ENTITY) {
        return atom_administer_entity(call, err);
    }
    /* Go's SDK puts a rule that was given no name to the list. */
    if (kind == RESOURCE_RULE || (kind == RESOURCE_RULES && call->description)) {
        return atom_administer_rule(call, err);
    }
    if (call->action != ADMINISTER_DESCRIBE) {
        return err_set(err, RC_INVALID, "/%.*s can only be read", SLICE_ARG(path));
    }
    if (kind == RESOURCE_NAMESPACE) {
        return atom_describe_namespace(call, err);
    }
    if (kind == RESOURCE_PARTITIONS || kind == RESOURCE_PARTITION) {
        return atom_describe_partitions(call, err);
    }
    return kind == RESOURCE_RULES ? atom_list_rules(call, err) : atom_list_entities(call, err);
}

static enum rc dispatch(struct atom_call *call, authorizer authorize, struct err *err)
{
    struct slice path;
    TRY(read_location(call, &path, err));
    TRY(authorize(call, path, err));
    if (call->exchange->request->method == HTTP_POST) {
        return refuse_http_messaging(err);
    }
    TRY(atom_resource_parse(path, &call->resource, err));
    TRY(read_action(call, err));
    return route(call, path, err);
}

static void serve(struct http_exchange *exchange, const struct namespaces *namespaces,
                  authorizer authorize)
{
    struct atom_call *call = ARENA_NEW(&exchange->arena, struct atom_call);
    call->exchange = exchange;
    call->namespaces = namespaces;
    struct err err;
    if (dispatch(call, authorize, &err) != RC_OK) {
        atom_refuse(exchange, http_status_of(err.code), &err);
    }
}

static void handle(struct http_exchange *exchange)
{
    const struct namespaces *namespaces =
        CONTAINER_OF(exchange->service, struct servicebus_service, http)->namespaces;
    if (health_is_asked(exchange->request)) {
        health_answer(exchange, namespaces);
    } else {
        serve(exchange, namespaces, check_token);
    }
}

static void handle_for_operator(struct http_exchange *exchange)
{
    serve(exchange,
          CONTAINER_OF(exchange->service, struct servicebus_service, trusting)->namespaces,
          trust_operator);
}

void servicebus_service_init(struct servicebus_service *service,
                             const struct namespaces *namespaces, struct meters *meters)
{
    *service = (struct servicebus_service){
        .http = {.max_body_size = MAX_REQUEST_SIZE, .handle = handle, .refuse = atom_refuse},
        .trusting = {.max_body_size = MAX_REQUEST_SIZE,
                     .handle = handle_for_operator,
                     .refuse = atom_refuse},
        .namespaces = namespaces,
        .meters = meters,
    };
}
