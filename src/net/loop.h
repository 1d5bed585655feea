/* loop.h: one event loop and its thread. Private to this folder. */
#pragma once

#include "net/network.h"

#include <stdatomic.h>
#include <uv.h>

/* What all loops share. */
struct network_shared {
    struct network_config config;
    atomic_size_t connection_count;
    atomic_size_t reserved_bytes;
    atomic_bool is_shut;
};

enum {
    LOOP_READ_SIZE = 256 * 1024
};

struct loop {
    struct executor executor;
    struct network_shared *shared;
    pthread_t thread;
    bool started;

    pthread_mutex_t mutex; /* Guards `posted`. */
    struct list posted;    /* Tasks from other threads. */
    uv_async_t wake;

    /* The rest is for the loop's own thread. */
    uv_loop_t uv;
    uv_prepare_t before_waiting;
    struct list deferred; /* Tasks from this thread, run when the current events are handled. */
    struct list connections;
    bool stopping;
    struct task stop;
    char *read_buffer; /* Shared by its connections, so that an idle one needs no buffer. */
};

enum rc loop_init(struct loop *loop, struct network_shared *shared, struct err *err);
enum rc loop_start(struct loop *loop, struct err *err);

/* Ends the thread, if the loop is stopping and its last connection has gone. */
void loop_end_if_done(struct loop *loop);

/* After the thread has ended, or if it never started. */
void loop_destroy(struct loop *loop);

struct client_address {
    char text[INET6_ADDRSTRLEN];
    bool is_loopback;
};

/* From connection.c. Any thread may hand over a socket; the loop then owns it. */
void connection_adopt(struct loop *loop, int fd, const struct port *port,
                      struct client_address client);
void connection_stop_all(struct loop *loop);
void connection_drop_shut(struct loop *loop);
