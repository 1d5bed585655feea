/* What the processor is there to replace: it creates the item in a message's body and passes the
 * body on, in either order, with nothing to tie the two together. It runs until it is killed. */
#include "program.h"

enum {
    WAIT_MS = 1000
};

struct worker {
    struct hf_container *container;
    struct hf_sender *sender;
    bool sends_first;
};

static enum hf_code handle(const struct worker *worker, const struct hf_message *message,
                           struct hf_error *error)
{
    struct hf_message outgoing = {.id = message->id, .body = message->body};
    enum hf_code code = worker->sends_first ? hf_send(worker->sender, &outgoing, 1, error) : HF_OK;
    if (code == HF_OK) {
        code = hf_create(worker->container, message->body.data, NULL, error);
    }
    if (code == HF_OK && !worker->sends_first) {
        code = hf_send(worker->sender, &outgoing, 1, error);
    }
    /* It takes the item as proof that an earlier delivery did everything. */
    return code == HF_EXISTS ? HF_OK : code;
}

int main(int argc, char **argv)
{
    json_object *options = parse_options(argc, argv);
    struct hf_namespace *space = open_namespace(options);
    struct worker worker = {
        .container = open_container(open_account(options), options, 0),
        .sender = hf_sender_open(space, text_in(options, "to")),
        .sends_first = number_in(options, "sendsFirst"),
    };
    struct hf_receiver_options source = {.entity = text_in(options, "entity")};
    struct hf_receiver *receiver;
    struct hf_error error;
    require(hf_receiver_open(space, &source, &receiver, &error), &error);
    report_outcome("start", HF_OK, &error);

    for (;;) {
        struct hf_message *message;
        size_t count;
        require(hf_receive(receiver, &message, 1, WAIT_MS, &count, &error), &error);
        if (count == 1 && handle(&worker, message, &error) == HF_OK) {
            /* If this fails, the message comes again. */
            hf_complete(receiver, &message, 1, &error);
        }
        hf_messages_free(&message, count);
    }
}
