/* Sends each line of its input, {"id": ..., "body": ...}, to two regions, and reports the outcome.
 */
#include "program.h"

static void send_line(struct hf_sender *sender, const char *line)
{
    struct json_object *fields = json_tokener_parse(line);
    struct hf_message message = {
        .id = text_member(fields, "id"),
        .body = hf_text(json_member(fields, "body")),
    };
    struct hf_error error;
    report_outcome("send", hf_send(sender, &message, 1, &error), &error);
    json_object_put(fields);
}

int main(int argc, char **argv)
{
    struct json_object *options = parse_options(argc, argv);
    struct hf_namespace *first = open_namespace(options, "first");
    struct hf_namespace *second = open_namespace(options, "second");
    enum hf_pairing pairing =
        flag_member(options, "isPassive") ? HF_ACTIVE_PASSIVE : HF_ACTIVE_ACTIVE;
    struct hf_sender *sender =
        hf_sender_open_pair(first, second, text_member(options, "entity"), pairing);

    for (const char *line = next_command(); line; line = next_command()) {
        send_line(sender, line);
    }

    hf_sender_close(sender);
    hf_namespace_close(second);
    hf_namespace_close(first);
    json_object_put(options);
    return 0;
}
