#include "library/messaging/line.h"

enum hf_code hf_namespace_open(const char *connection_string, const struct hf_transport *transport,
                               struct hf_namespace **out, struct hf_error *error)
{
    struct hf_namespace *space = NEW(struct hf_namespace);
    struct err cause;
    transport_init(&space->transport, transport);
    enum rc rc = remote_namespace_open(&space->remote, slice_from(connection_string), NULL, &cause);
    if (rc == RC_OK) {
        transport_apply(&space->transport, &space->remote.endpoint);
    } else {
        hf_namespace_close(space);
    }
    *out = rc == RC_OK ? space : NULL;
    return pass_on(rc, &cause, error);
}

void hf_namespace_close(struct hf_namespace *space)
{
    if (space) {
        remote_namespace_close(&space->remote);
        transport_free(&space->transport);
        free(space);
    }
}

void line_init(struct line *line, struct hf_namespace *space, struct slice address)
{
    *line = (struct line){space, mem_string(address), .link.ending = &line->ending};
}

void line_disconnect(struct line *line)
{
    if (line->is_connected) {
        messaging_close(&line->client);
        line->is_connected = false;
    }
}

void line_free(struct line *line)
{
    line_disconnect(line);
    free(line->address);
}

static enum rc disconnect_unless_ok(struct line *line, enum rc rc)
{
    if (rc != RC_OK) {
        line_disconnect(line);
    }
    return rc;
}

enum rc line_connect(struct line *line, struct err *err)
{
    if (line->is_connected) {
        return disconnect_unless_ok(line, messaging_keep_token(&line->client, err));
    }
    line->is_connected = true;
    return disconnect_unless_ok(line, messaging_connect(&line->client, &line->space->remote,
                                                        slice_from(line->address), err));
}

static enum rc check_link(const struct line *line, struct err *err)
{
    if (line->link.amqp) {
        return RC_OK;
    }
    *err = line->ending;
    return err->code = err->code == RC_OK ? RC_UNAVAILABLE : err->code;
}

enum rc line_attach(struct line *line, struct amqp_link_request request, uint64_t extra_ms,
                    struct err *err)
{
    TRY(line_connect(line, err));
    if (!line->link.amqp) {
        line->attachment++;
        request.address = slice_from(line->address);
        TRY(disconnect_unless_ok(
            line, messaging_attach(&line->client, &line->link, request, extra_ms, err)));
    }
    return check_link(line, err);
}

enum rc line_listen(struct line *line, uint64_t until_ms, struct err *err)
{
    enum rc rc = messaging_pump(&line->client, until_ms, err);
    if (rc == RC_OK) {
        return check_link(line, err);
    }
    if (rc != RC_TIMEOUT || line->client.failure.code != RC_OK) {
        line_disconnect(line);
        err->code = rc == RC_TIMEOUT ? RC_UNAVAILABLE : rc;
    }
    return err->code;
}

enum rc line_await(struct line *line, uint64_t deadline_ms, struct err *err)
{
    enum rc rc = line_listen(line, deadline_ms, err);
    if (rc == RC_TIMEOUT) {
        line_disconnect(line);
    }
    return rc;
}

enum rc line_ask(struct line *line, const struct node_request *request, struct amqp_value *answer,
                 struct err *err)
{
    TRY(line_connect(line, err));
    enum rc rc = node_ask(&line->client, &line->client.management, request, answer, err);
    if (line->client.failure.code != RC_OK) {
        line_disconnect(line);
    }
    return rc;
}

bool should_retry(enum rc rc, struct backoff *backoff)
{
    return code_may_pass(code_of_rc(rc)) && backoff_pause(backoff, 0);
}
