/* dlq_reading.c: the actions of `holdfast dlq` that change nothing. */
#include "base/terminal.h"
#include "cli/dlq_actions.h"
#include "cli/message_report.h"
#include "cli/rows.h"

#include <inttypes.h>
#include <unistd.h>

static struct entity_call listing(const struct arguments *arguments, const char *whole)
{
    return (struct entity_call){"dead-letters",
                                {{"from"},
                                 {"limit"},
                                 {"reason", argument(arguments, "reason")},
                                 {"search", argument(arguments, "search")},
                                 {"whole", whole}}};
}

enum rc dlq_list(struct entity_remote *entity, struct err *err)
{
    static const char *const columns[] = {"sequenceNumber", "enqueuedTime", "messageId", "reason",
                                          "description",    "body",         NULL};
    return messages_print(entity, listing(entity->arguments, NULL), columns, INT64_MAX, err);
}

enum rc dlq_fetch_reasons(struct entity_remote *entity, struct json *out, struct err *err)
{
    struct entity_call call = listing(entity->arguments, NULL);
    call.resource = "dead-letters/reasons";
    return entity_ask(entity, &call, &entity->remote.arena, out, err);
}

enum rc dlq_reasons(struct entity_remote *entity, struct err *err)
{
    struct json rows;
    TRY(dlq_fetch_reasons(entity, &rows, err));
    return rows_print(&rows, entity->as_json, err);
}

enum rc dlq_fetch_letter(struct entity_remote *entity, struct json *out, struct err *err)
{
    if (argument_list(entity->arguments, "sequence")->count != 1) {
        return err_set(err, RC_USAGE, "give one letter's --sequence");
    }
    struct entity_call call = {"dead-letters/letter",
                               {{"sequence", argument(entity->arguments, "sequence")}}};
    return entity_ask(entity, &call, &entity->remote.arena, out, err);
}

static void write_letter(struct buffer *out, const struct entity_remote *entity,
                         const struct json *letter)
{
    bool is_body_only = argument(entity->arguments, "body") != NULL;
    if (!is_body_only && !entity->as_json) {
        message_describe(out, letter);
        return;
    }
    struct buffer exact = {0};
    if (is_body_only) {
        message_append_body(&exact, letter);
    } else {
        json_write(&exact, letter);
        buffer_byte(&exact, '\n');
    }
    (isatty(STDOUT_FILENO) ? lines_escape : buffer_append)(out, buffer_slice(&exact));
    buffer_free(&exact);
}

enum rc dlq_show(struct entity_remote *entity, struct err *err)
{
    struct json letter;
    struct output output;
    struct buffer text = {0};
    TRY(dlq_fetch_letter(entity, &letter, err));
    TRY(output_open(&output, "-", err));
    write_letter(&text, entity, &letter);
    enum rc rc = output_write(&output, buffer_slice(&text), err);
    buffer_free(&text);
    return output_close(&output, rc, err);
}

enum rc dlq_export(struct entity_remote *entity, struct err *err)
{
    const struct arguments *arguments = entity->arguments;
    bool has_file = arguments->operand_count > DLQ_FILE_OPERAND;
    struct output output;
    TRY(output_open(&output, has_file ? arguments->operands[DLQ_FILE_OPERAND] : "-", err));
    FILE *summary = output_stream_for_summary(&output);
    struct row_writer writer = {&output, .as_lines = true};
    enum rc rc =
        entity_take_pages(entity, listing(arguments, "amqp"), UINT64_MAX, rows_write, &writer, err);
    TRY(output_close(&output, rows_finish(&writer, rc, err), err));
    if (entity->as_json) {
        fprintf(summary, "{\"exported\":%" PRIu64 "}\n", writer.count);
    } else {
        fprintf(summary, "Dead letters exported: %" PRIu64 "\n", writer.count);
    }
    return RC_OK;
}
