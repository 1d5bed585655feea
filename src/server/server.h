/* server.h: puts a region on the network. One thread makes all these calls. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

struct server_options {
    const char *data_directory;
    const char *listen_address;
    const char *hostname; /* By which clients reach it; NULL to work it out. */
    const char *const *store_urls;
    size_t store_count;       /* 0 for the embedded engine. */
    size_t ranges;            /* For each new container; 0 for the engine's default. */
    const char *node_address; /* By which other nodes reach it; NULL to work it out. */
    uint32_t spread;          /* 0 for the cluster's, or the default. */
    bool is_gateway;
    const char *region_name;      /* NULL to keep the one that it has. */
    const char *region_addresses; /* By which other regions reach it; NULL to work it out. */
    const char *join_address;     /* NULL unless it is to join an account. */
    struct slice join_secret;
    const char **settings_files;
    size_t settings_file_count;
    int port_offset;
    int administration_port; /* Before the offset. */
    bool emulator;
    bool allow_plain;
};

struct server;

/* Returns once it is serving. Borrows the options. */
enum rc server_start(const struct server_options *options, struct server **out, struct err *err);

/* Appends its endpoints, for people. */
void server_write_summary(struct buffer *out, const struct server *server);

/* Appends what another region needs to join its account. */
void server_write_invitation(const struct server *server, struct buffer *address,
                             struct buffer *secret);

/* Answers what it has begun, closes the store and frees the server. */
void server_stop(struct server *server);
