#include "cli/entity_call.h"

#include "base/encoding.h"

#include <inttypes.h>
#include <stdio.h>

enum {
    MESSAGES_PER_PAGE = 4096
};

enum rc entity_remote_with(const struct arguments *arguments, const char *path,
                           enum rc (*use)(struct entity_remote *entity, struct err *err),
                           struct err *err)
{
    struct entity_remote entity = {arguments, .path = path,
                                   .as_json = argument(arguments, "json") != NULL};
    enum rc rc = remote_locate(arguments, &entity.remote, err);
    if (rc == RC_OK) {
        rc = use(&entity, err);
    }
    arena_free(&entity.remote.arena);
    return rc;
}

enum rc entity_ask(const struct entity_remote *entity, const struct entity_call *call,
                   struct arena *arena, struct json *out, struct err *err)
{
    struct buffer target = {0};
    buffer_printf(&target, "/api/%s", call->resource);
    operations_add_parameter(&target, "entity", entity->path);
    operations_add_parameter(&target, "namespace", argument(entity->arguments, "namespace"));
    for (size_t i = 0; i < MAX_CALL_PARAMETERS && call->parameters[i].name; i++) {
        operations_add_parameter(&target, call->parameters[i].name, call->parameters[i].value);
    }
    struct operations_request request = {call->body.ptr ? "POST" : "GET", buffer_slice(&target),
                                         call->body};
    struct http_client client;
    enum rc rc = operations_send(&entity->remote.operations, &request, &client, err);
    if (rc == RC_OK && (json_parse(client.parser.message.body, arena, out, err) != RC_OK ||
                        out->type < JSON_ARRAY)) {
        rc = err_set(err, RC_INVALID, "what answered is not Holdfast's operations port");
    }
    http_client_close(&client);
    buffer_free(&target);
    return rc;
}

static uint64_t number_in(const struct json *object, const char *name, uint64_t fallback)
{
    uint64_t number = 0;
    return slice_to_u64(json_get(object, slice_from(name))->text, &number) ? number : fallback;
}

/* A list of dead letters says where it goes on. A plain array ends with an empty page. */
static uint64_t next_after(const struct json *answer)
{
    if (answer->type == JSON_OBJECT) {
        return number_in(answer, "next", UINT64_MAX);
    }
    uint64_t last = answer->count > 0
                        ? number_in(&answer->items[answer->count - 1], "sequenceNumber", UINT64_MAX)
                        : UINT64_MAX;
    return last == UINT64_MAX ? last : last + 1;
}

enum rc entity_take_pages(const struct entity_remote *entity, struct entity_call call,
                          uint64_t limit, page_taker take, void *context, struct err *err)
{
    int64_t first = 0;
    TRY(argument_number(entity->arguments, "from", (struct number_limits){0, INT64_MAX, 0}, &first,
                        err));
    char from_text[DECIMAL_MAX_SIZE + 1];
    char limit_text[DECIMAL_MAX_SIZE + 1];
    call.parameters[0].value = from_text;
    call.parameters[1].value = limit_text;
    struct arena arena = {0};
    enum rc rc = RC_OK;
    /* Without an end that is fixed at the start, it might never catch up with a failing consumer.
     */
    uint64_t end = UINT64_MAX;
    for (uint64_t from = (uint64_t)first; rc == RC_OK && from < end && limit > 0;) {
        struct json answer = {0};
        snprintf(from_text, sizeof from_text, "%" PRIu64, from);
        snprintf(limit_text, sizeof limit_text, "%" PRIu64, min_u64(limit, MESSAGES_PER_PAGE));
        rc = entity_ask(entity, &call, &arena, &answer, err);
        const struct json *rows =
            answer.type == JSON_ARRAY ? &answer : json_get(&answer, SLICE("letters"));
        if (rc == RC_OK && rows->type == JSON_ARRAY) {
            rc = take(context, rows, err);
            limit -= min_u64(limit, rows->count);
        }
        from = next_after(&answer);
        end = min_u64(end, number_in(&answer, "before", end));
        arena_reset(&arena, SIZE_MAX);
    }
    arena_free(&arena);
    return rc;
}

void order_add_text(struct buffer *order, const char *member, const struct arguments *arguments,
                    const char *option)
{
    if (argument(arguments, option)) {
        json_write_name(order, member);
        json_write_string(order, slice_from(argument(arguments, option)));
    }
}

enum rc order_add_properties(struct buffer *order, struct entity_remote *entity, struct err *err)
{
    const char *text = argument(entity->arguments, "properties");
    struct json properties;
    if (!text) {
        return RC_OK;
    }
    if (json_parse(slice_from(text), &entity->remote.arena, &properties, err) != RC_OK ||
        properties.type != JSON_OBJECT) {
        return err_set(err, RC_USAGE,
                       "--properties takes a JSON object, such as '{\"attempt\": 2}'");
    }
    json_write_name(order, "properties");
    json_write(order, &properties);
    return RC_OK;
}

void order_add_body(struct buffer *order, struct slice body)
{
    json_write_name(order, "bodyBase64");
    buffer_byte(order, '"');
    base64_encode(order, body);
    buffer_byte(order, '"');
}
