/* endpoints.h: the ports that a server listens on, and how clients are told to reach them. */
#pragma once

#include "server/home.h"

/* As in Microsoft's emulators, where they have one. */
enum {
    PORT_DOCUMENTS = 8081,
    PORT_AMQP = 5672,
    PORT_AMQP_TLS = 5671,
    PORT_ADMINISTRATION = 5300,
    PORT_BLOBS = 10000,
    PORT_OPERATIONS = 1234,
    PORT_NODES = 1235, /* Only in a cluster. */
    PORT_REGIONS = 1236,
    PORT_PROBE = 8080, /* Only with --emulator. */
};

struct endpoints {
    const char *host; /* A name or an address. */
    int port_offset;
    bool use_tls;
    const char *blob_account;
    const char *authority_file;
    struct slice keys[KEY_USES];
    const char *messaging_host; /* These two go with the messaging key. */
    struct slice messaging_rule;
};

/* Appends "http://host:port" or "https://host:port". Takes a port before its offset. */
void endpoints_write_url(struct buffer *out, const struct endpoints *endpoints, int port);

/* Appends the JSON object of variables that `holdfast env` prints. */
void endpoints_write_environment(struct buffer *out, const struct endpoints *endpoints);

/* Appends a line for each service, for people. It holds no keys, but has a link that signs in to
 * the console for a few minutes. */
void endpoints_write_summary(struct buffer *out, const struct endpoints *endpoints);
