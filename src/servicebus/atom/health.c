#include "servicebus/atom/health.h"

#include "broker/administration.h"
#include "broker/pairing.h"

/* Lives in its exchange's arena. */
struct health_check {
    struct http_exchange *exchange;
    const struct namespaces *namespaces;
    size_t asked; /* How many of them so far. */
    struct entity_op probe;
};

bool health_is_asked(const struct http_message *request)
{
    return (request->method == HTTP_GET || request->method == HTTP_HEAD) &&
           slice_is_nocase(slice_trim(request->path, "/"), "health") &&
           !http_query_parameter(request, "api-version").ptr;
}

static void reply(struct http_exchange *exchange, bool healthy)
{
    const char *word = healthy ? "healthy" : "unhealthy";
    buffer_printf(&exchange->body, "{\"status\":\"%s\",\"message\":\"Service is %s.\"}", word,
                  word);
    http_reply_status(exchange, healthy ? HTTP_STATUS_OK : HTTP_STATUS_SERVICE_UNAVAILABLE);
    http_reply_end(exchange, "application/json");
}

static void probe_next(struct health_check *check);

static void on_probed(struct shard_op *op)
{
    struct health_check *check = CONTAINER_OF(op, struct health_check, probe.op);
    struct broker *broker = check->namespaces->items[check->asked - 1].broker;
    bool working = op->err.code == RC_NOT_FOUND || !broker_serves(broker);
    arena_free(&check->probe.arena);
    if (working && check->asked < check->namespaces->count) {
        probe_next(check);
    } else {
        reply(check->exchange, working);
    }
}

/* Looking up a name that no entity can have takes a turn of the broker, and little else. */
static void probe_next(struct health_check *check)
{
    check->probe = (struct entity_op){
        .op = {.reply_to = connection_executor(check->exchange->connection), .done = on_probed},
        .action = ADMINISTER_DESCRIBE,
        .name = {SLICE_INIT("$health")},
    };
    broker_administer(check->namespaces->items[check->asked++].broker, &check->probe);
}

void health_answer(struct http_exchange *exchange, const struct namespaces *namespaces)
{
    struct health_check *check = ARENA_NEW(&exchange->arena, struct health_check);
    check->exchange = exchange;
    check->namespaces = namespaces;
    probe_next(check);
}
