/* http.h: an HTTP/1.1 client on one connection, with one request at a time. */
#pragma once

#include "client/channel.h"
#include "http/message.h"

/* It must not move once connected. */
struct http_client {
    struct channel channel;
    struct endpoint endpoint;
    struct http_parser parser; /* Its message is the latest response. */
    bool answered;
};

/* Call http_client_close whatever the result. */
enum rc http_client_connect(struct http_client *client, const struct endpoint *endpoint,
                            struct err *err);
void http_client_close(struct http_client *client);

/* Between requests: false if the server has closed the connection, or is about to. */
bool http_client_is_usable(struct http_client *client);

/* A request is a start, any headers, and an end. The target is sent as it is, so it must be
 * percent-encoded; header values must not hold line breaks. */
void http_request_start(struct http_client *client, const char *method, struct slice target);
void http_request_header(struct http_client *client, const char *name, struct slice value);
void http_request_end(struct http_client *client, struct slice body);

/* Parses the channel's input, and sets `answered` once the response is whole. */
enum rc http_client_advance(struct http_client *client, struct err *err);

/* Blocks until the response is whole, whatever its status. */
enum rc http_client_wait(struct http_client *client, struct err *err);

/* For a status that is no success. */
enum rc http_failure_of(unsigned status);

/* Fails, quoting the response, unless its status is a success. */
enum rc http_client_check_status(const struct http_client *client, struct err *err);
