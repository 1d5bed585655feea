/* send.c: `holdfast send`. */
#include "base/terminal.h"
#include "cli/body_file.h"
#include "cli/entity_call.h"

#include <stdio.h>

enum {
    ENTITY_OPERAND,
    BODY_OPERAND,
    MAX_OPERANDS
};

static const struct command_option options[] = {
    DATA_OPTION,
    NAMESPACE_OPTION,
    {"body-file", "FILE", "take the body from this file; - is standard input"},
    RAW_OPTION,
    {"message-id", "ID", "its id (default: a random one)"},
    {"content-type", "TYPE", "such as application/json"},
    {"subject", "TEXT", "its subject"},
    {"correlation-id", "ID", "its correlation id"},
    {"session-id", "ID", "its session"},
    {"partition-key", "KEY", "its partition key"},
    {"partition", "N", "for a hub: the partition (default: by the key, or any)"},
    {"properties", "JSON", "its application properties, as an object"},
    {"json", NULL, "print a JSON object with its id"},
    {0},
};

static const char NOTES[] =
    "ENTITY is a queue, a topic or a hub. The body is sent as bytes, as the SDKs send one. A file\n"
    "of text is sent in UTF-8, without a byte order mark; any other needs --raw.";

static enum rc write_order(struct buffer *order, struct entity_remote *entity, struct err *err)
{
    const struct arguments *arguments = entity->arguments;
    struct buffer body = {0};
    enum rc rc = RC_OK;
    if (argument(arguments, "body-file")) {
        rc = body_file_read(arguments, NULL, &body, err);
    } else {
        buffer_text(&body, arguments->operands[BODY_OPERAND]);
    }
    buffer_byte(order, '{');
    order_add_body(order, buffer_slice(&body));
    buffer_free(&body);
    TRY(rc);
    order_add_text(order, "messageId", arguments, "message-id");
    order_add_text(order, "contentType", arguments, "content-type");
    order_add_text(order, "subject", arguments, "subject");
    order_add_text(order, "correlationId", arguments, "correlation-id");
    order_add_text(order, "sessionId", arguments, "session-id");
    order_add_text(order, "partitionKey", arguments, "partition-key");
    TRY(order_add_properties(order, entity, err));
    buffer_byte(order, '}');
    return RC_OK;
}

static void print_receipt(const struct json *receipt, bool as_json)
{
    struct buffer text = {0};
    struct buffer shown = {0};
    if (as_json) {
        json_write(&text, receipt);
    } else {
        buffer_printf(&text, "Sent the message %.*s.",
                      SLICE_ARG(json_get_string(receipt, "messageId")));
    }
    terminal_escape(&shown, buffer_slice(&text));
    printf("%.*s\n", SLICE_ARG(buffer_slice(&shown)));
    buffer_free(&text);
    buffer_free(&shown);
}

static enum rc send_one(struct entity_remote *entity, struct err *err)
{
    struct buffer order = {0};
    struct json receipt;
    enum rc rc = write_order(&order, entity, err);
    if (rc == RC_OK) {
        struct entity_call call = {"messages",
                                   {{"partition", argument(entity->arguments, "partition")}},
                                   buffer_slice(&order)};
        rc = entity_ask(entity, &call, &entity->remote.arena, &receipt, err);
    }
    if (rc == RC_OK) {
        print_receipt(&receipt, entity->as_json);
    }
    buffer_free(&order);
    return rc;
}

static enum rc run(const struct arguments *arguments, struct err *err)
{
    if ((arguments->operand_count > BODY_OPERAND) == (argument(arguments, "body-file") != NULL)) {
        return err_set(err, RC_USAGE, "give either BODY or --body-file");
    }
    return entity_remote_with(arguments, arguments->operands[ENTITY_OPERAND], send_one, err);
}

const struct command send_command = {
    .name = "send",
    .operands = "ENTITY [BODY]",
    .min_operands = BODY_OPERAND,
    .max_operands = MAX_OPERANDS,
    .summary = "Send one message to a queue or topic, or one event to a hub.",
    .options = options,
    .notes = NOTES,
    .run = run,
};
