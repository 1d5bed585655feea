/* listener.h: a port for trunks, and the thread that accepts them. One thread makes these calls. */
#pragma once

#include "base/error.h"

#include <pthread.h>

/* A zeroed one is closed. */
struct listener {
    bool is_open;
    bool is_started;
    int fd;
    pthread_t thread;
    void (*admit)(struct listener *listener, int fd); /* On that thread. It owns the socket. */
};

/* Binds the port, and accepts nothing yet. Call listener_close whatever the result. */
enum rc listener_open(struct listener *listener, const char *address, uint16_t port,
                      struct err *err);
void listener_start(struct listener *listener, void (*admit)(struct listener *listener, int fd));

/* Nothing is admitted once it returns. */
void listener_close(struct listener *listener);
