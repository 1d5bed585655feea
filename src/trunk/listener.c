#include "trunk/listener.h"

#include "base/thread.h"
#include "net/network.h"

#include <errno.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

enum {
    ACCEPT_PAUSE_MS = 50
};

enum rc listener_open(struct listener *listener, const char *address, uint16_t port,
                      struct err *err)
{
    *listener = (struct listener){.fd = -1};
    enum rc rc = network_listen(address, port, &listener->fd, err);
    listener->is_open = listener->fd >= 0;
    return rc;
}

/* It ends when the socket is shut down. */
static void *run(void *context)
{
    struct listener *listener = context;
    pthread_setname_np(pthread_self(), "listener");
    for (;;) {
        poll(&(struct pollfd){listener->fd, POLLIN}, 1, -1);
        int fd = accept4(listener->fd, NULL, NULL, SOCK_CLOEXEC);
        if (fd >= 0) {
            listener->admit(listener, fd);
        } else if (errno == EINVAL) {
            return NULL;
        } else {
            poll(NULL, 0, ACCEPT_PAUSE_MS);
        }
    }
}

void listener_start(struct listener *listener, void (*admit)(struct listener *listener, int fd))
{
    listener->admit = admit;
    listener->is_started = true;
    thread_start(&listener->thread, run, listener);
}

void listener_close(struct listener *listener)
{
    if (listener->is_started) {
        shutdown(listener->fd, SHUT_RDWR);
        pthread_join(listener->thread, NULL);
    }
    if (listener->is_open) {
        close(listener->fd);
    }
    *listener = (struct listener){0};
}
