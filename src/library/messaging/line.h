/* line.h: a namespace, and a connection to it with one link, which is made again when it is needed.
 * One thread uses a line at a time. It must not move. */
#pragma once

#include "client/request.h"
#include "library/retry.h"

/* Immutable. */
struct hf_namespace {
    struct transport transport;
    struct remote_namespace remote;
};

struct line {
    struct hf_namespace *space;
    char *address;
    struct client_link link; /* Set its hooks. */

    struct messaging_client client;
    bool is_connected;
    uint64_t attachment; /* Counts the links that it has had. */
    struct err ending;   /* Of the last. */
};

void line_init(struct line *line, struct hf_namespace *space, struct slice address);
void line_free(struct line *line);

/* Drops the connection, and the link with it. */
void line_disconnect(struct line *line);

/* Connects if need be, and keeps the token fresh. */
enum rc line_connect(struct line *line, struct err *err);

/* Also attaches the link to the line's address, if need be. A refusal leaves it connected. */
enum rc line_attach(struct line *line, struct amqp_link_request request, uint64_t extra_ms,
                    struct err *err);

/* Waits for something to happen, up to a steady time; then gives RC_TIMEOUT and stays as it is.
 * Any other failure means that the link is gone. */
enum rc line_listen(struct line *line, uint64_t until_ms, struct err *err);

/* The same for an answer that is due. If it is late, the connection is dropped. */
enum rc line_await(struct line *line, uint64_t deadline_ms, struct err *err);

/* Connects if need be. The answer lasts until the next call. */
enum rc line_ask(struct line *line, const struct node_request *request, struct amqp_value *answer,
                 struct err *err);

/* Pauses, and returns true, if the failure is worth another try. */
bool should_retry(enum rc rc, struct backoff *backoff);
