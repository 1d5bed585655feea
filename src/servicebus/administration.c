/* administration.c: the ATOM API over HTTP. Runs on the connection's loop. */
#include "base/encoding.h"
#include "servicebus/description.h"
#include "servicebus/sas.h"
#include "servicebus/service.h"

#define ATOM_NAMESPACE "http://www.w3.org/2005/Atom"

static const size_t MAX_REQUEST_SIZE = 256 * KIB;
enum {
    DEFAULT_PAGE_SIZE = 100,
    MAX_PAGE_SIZE = 1000
};

/* Lives in its exchange's arena. */
struct admin_call {
    struct http_exchange *exchange;
    const struct servicebus_service *service;
    struct slice origin;
    union {
        struct entity_op entity;
        struct list_op list;
    };
};

static void refuse(struct http_exchange *exchange, unsigned status, const struct err *cause)
{
    struct buffer *body = &exchange->body;
    body->len = 0;
    buffer_printf(body, "<Error><Code>%u</Code>", status);
    xml_write_element(body, "Detail", slice_from(cause->text));
    buffer_text(body, "</Error>");
    http_reply_status(exchange, status);
    http_reply_end(exchange, "application/xml; charset=utf-8");
}

static void write_date(struct buffer *out, const char *name, uint64_t wall_ms)
{
    buffer_printf(out, "<%s>", name);
    clock_write_iso_date(out, wall_ms);
    buffer_printf(out, "</%s>", name);
}

/* Names and origins hold nothing that needs escaping. */
static void write_entry(const struct admin_call *call, const struct queue_description *queue)
{
    struct buffer *out = &call->exchange->body;
    buffer_printf(
        out, "<entry xmlns=\"" ATOM_NAMESPACE "\"><id>%s/%s</id><title type=\"text\">%s</title>",
        call->origin.ptr, queue->name, queue->name);
    write_date(out, "published", queue->created_ms);
    write_date(out, "updated", queue->updated_ms);
    buffer_printf(out,
                  "<author><name>holdfast</name></author><link rel=\"self\" href=\"%s/%s\"/>"
                  "<content type=\"application/xml\">",
                  call->origin.ptr, queue->name);
    description_write(out, queue);
    buffer_text(out, "</content></entry>");
}

static void open_feed(const struct admin_call *call, const char *title)
{
    struct buffer *out = &call->exchange->body;
    buffer_printf(out,
                  "<feed xmlns=\"" ATOM_NAMESPACE "\"><title type=\"text\">%s</title>"
                  "<id>%s/$Resources/queues</id>",
                  title, call->origin.ptr);
    write_date(out, "updated", clock_wall_ms());
}

static void reply_with_feed(const struct admin_call *call)
{
    buffer_text(&call->exchange->body, "</feed>");
    http_reply_status(call->exchange, HTTP_STATUS_OK);
    http_reply_end(call->exchange, "application/atom+xml;type=feed;charset=utf-8");
}

static void on_administered(struct shard_op *op)
{
    struct admin_call *call = CONTAINER_OF(op, struct admin_call, entity.op);
    enum entity_action action = call->entity.action;
    if (op->err.code == RC_NOT_FOUND && action == ENTITY_DESCRIBE) {
        /* This is how Azure says that there is no such entity, and what SDKs look for. */
        open_feed(call, "Publicly Listed Services");
        reply_with_feed(call);
        return;
    }
    if (op->err.code == RC_NOT_FOUND) {
        path_not_found(call->entity.name, &op->err);
    }
    if (op->err.code != RC_OK) {
        refuse(call->exchange, http_status_of(op->err.code), &op->err);
        return;
    }
    if (action != ENTITY_DELETE) {
        write_entry(call, &call->entity.queue);
    }
    http_reply_status(call->exchange,
                      action == ENTITY_CREATE ? HTTP_STATUS_CREATED : HTTP_STATUS_OK);
    http_reply_end(call->exchange, "application/atom+xml;type=entry;charset=utf-8");
}

static enum rc read_settings(struct admin_call *call, struct err *err)
{
    struct xml_element *entry = NULL;
    TRY(xml_parse(call->exchange->request->body, &call->exchange->arena, &entry, err));
    const struct xml_element *content = xml_child(entry, "content");
    const struct xml_element *description = xml_child(content, "QueueDescription");
    if (xml_child(content, "TopicDescription")) {
        return err_unsupported(err, "topics and subscriptions");
    }
    if (xml_child(content, "EventHubDescription")) {
        return err_unsupported(err, "Event Hubs");
    }
    if (!description) {
        return err_set(err, RC_INVALID, "expected an entry whose content is a QueueDescription");
    }
    return description_read(description, &call->entity.queue.settings, err);
}

static enum rc administer(struct admin_call *call, struct slice path, struct err *err)
{
    const struct http_message *request = call->exchange->request;
    struct entity_path parsed;
    TRY(path_parse(path, &parsed, err));
    call->entity.name = path;
    switch (request->method) {
    case HTTP_GET:
        call->entity.action = ENTITY_DESCRIBE;
        break;
    case HTTP_PUT:
        call->entity.action = http_header(request, "if-match").ptr ? ENTITY_UPDATE : ENTITY_CREATE;
        TRY(read_settings(call, err));
        break;
    case HTTP_DELETE:
        call->entity.action = ENTITY_DELETE;
        break;
    default:
        return err_unsupported(err, "sending or receiving messages over HTTP; use AMQP");
    }
    call->entity.op.reply_to = connection_executor(call->exchange->connection);
    call->entity.op.done = on_administered;
    broker_administer(call->service->broker, &call->entity);
    return RC_OK;
}

static void write_page_link(const struct admin_call *call, const char *relation, size_t skip)
{
    buffer_printf(&call->exchange->body,
                  "<link rel=\"%s\" href=\"%s/$Resources/queues?%%24skip=%zu&amp;%%24top=%zu"
                  "&amp;api-version=2021-05\"/>",
                  relation, call->origin.ptr, skip, call->list.capacity);
}

static void on_listed(struct shard_op *op)
{
    struct admin_call *call = CONTAINER_OF(op, struct admin_call, list.op);
    const struct list_op *list = &call->list;
    if (op->err.code != RC_OK) {
        refuse(call->exchange, http_status_of(op->err.code), &op->err);
        return;
    }
    open_feed(call, "Queues");
    write_page_link(call, "self", list->skip);
    if (list->more) {
        write_page_link(call, "next", list->skip + list->count);
    }
    for (size_t i = 0; i < list->count; i++) {
        write_entry(call, &list->queues[i]);
    }
    reply_with_feed(call);
}

static enum rc list_queues(struct admin_call *call, struct err *err)
{
    const struct http_message *request = call->exchange->request;
    struct slice skip_text = http_query_parameter(request, "$skip");
    struct slice top_text = http_query_parameter(request, "$top");
    uint64_t skip = 0;
    uint64_t top = DEFAULT_PAGE_SIZE;
    if ((skip_text.ptr && !slice_to_u64(skip_text, &skip)) ||
        (top_text.ptr && !slice_to_u64(top_text, &top)) || top == 0) {
        return err_set(err, RC_INVALID, "$skip must be a whole number, and $top a positive one");
    }
    if (http_query_parameter(request, "$filter").ptr) {
        return err_unsupported(err, "$filter when listing entities");
    }
    struct list_op *list = &call->list;
    list->skip = skip;
    list->capacity = min_u64(top, MAX_PAGE_SIZE);
    list->queues = arena_alloc(&call->exchange->arena, list->capacity * sizeof *list->queues);
    list->op.reply_to = connection_executor(call->exchange->connection);
    list->op.done = on_listed;
    broker_list(call->service->broker, list);
    return RC_OK;
}

static enum rc read_location(struct admin_call *call, struct slice *path, struct err *err)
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

static enum rc dispatch(struct admin_call *call, struct err *err)
{
    const struct http_message *request = call->exchange->request;
    struct slice path;
    TRY(read_location(call, &path, err));
    if (path_covers(SLICE("$servicebus/websocket"), path)) {
        return err_unsupported(err, "AMQP over WebSockets");
    }
    struct grant grant;
    TRY(sas_verify(call->service->key, http_header(request, "authorization"), path, clock_wall_ms(),
                   &grant, err));
    if (request->method == HTTP_GET && slice_is_nocase(path, "$Resources/queues")) {
        return list_queues(call, err);
    }
    if (slice_is_nocase(path, "$Resources/topics")) {
        return err_unsupported(err, "topics and subscriptions");
    }
    if (slice_starts_with(path, SLICE("$"))) {
        return err_unsupported(err, "%s /%.*s", llhttp_method_name(request->method),
                               SLICE_ARG(path));
    }
    return administer(call, path, err);
}

static void handle(struct http_exchange *exchange)
{
    struct admin_call *call = ARENA_NEW(&exchange->arena, struct admin_call);
    call->exchange = exchange;
    call->service = CONTAINER_OF(exchange->service, struct servicebus_service, http);
    struct err err;
    if (dispatch(call, &err) != RC_OK) {
        refuse(exchange, http_status_of(err.code), &err);
    }
}

void servicebus_service_init(struct servicebus_service *service, struct broker *broker,
                             const struct signing_key *key, struct slice key_text)
{
    *service = (struct servicebus_service){
        .http = {.max_body_size = MAX_REQUEST_SIZE, .handle = handle, .refuse = refuse},
        .broker = broker,
        .key = key,
        .key_text = key_text,
    };
}
