/* network.c: listeners. A thread of their own accepts connections and deals them out to the loops.
 */
#include "base/clock.h"
#include "base/report.h"
#include "net/loop.h"

#include "base/thread.h"
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/resource.h>
#include <unistd.h>

enum {
    MAX_CONNECTIONS = 50000,
    /* Connections may take this share of the descriptors, so that the store always has some. */
    CONNECTION_SHARE_DIVISOR = 2,
    ACCEPT_RETRY_MS = 50,
};

struct network {
    struct network_shared shared;
    size_t max_connections;

    struct loop *loops;
    size_t loop_count;

    /* One listener per port, and then the event that stops the acceptor. */
    struct pollfd *watched;
    size_t watched_count;
    pthread_t acceptor;
    bool accepting;

    /* For the acceptor's thread. */
    size_t next_loop;
    uint64_t next_complaint_ms;
};

union socket_address {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
};

static bool parse_address(const char *text, uint16_t port, union socket_address *out)
{
    return uv_ip4_addr(text, port, &out->v4) == 0 || uv_ip6_addr(text, port, &out->v6) == 0;
}

static bool is_loopback(const union socket_address *address)
{
    enum {
        MAPPED_V4_OFFSET = 12
    };
    if (address->any.sa_family == AF_INET) {
        return ntohl(address->v4.sin_addr.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
    }
    const struct in6_addr *v6 = &address->v6.sin6_addr;
    return IN6_IS_ADDR_LOOPBACK(v6) ||
           (IN6_IS_ADDR_V4MAPPED(v6) && v6->s6_addr[MAPPED_V4_OFFSET] == IN_LOOPBACKNET);
}

bool address_is_loopback(const char *address)
{
    union socket_address parsed;
    return parse_address(address, 0, &parsed) && is_loopback(&parsed);
}

bool address_is_wildcard(const char *address)
{
    union socket_address parsed;
    if (!parse_address(address, 0, &parsed)) {
        return false;
    }
    return parsed.any.sa_family == AF_INET ? parsed.v4.sin_addr.s_addr == INADDR_ANY
                                           : IN6_IS_ADDR_UNSPECIFIED(&parsed.v6.sin6_addr);
}

enum rc network_listen(const char *text, uint16_t port, int *out, struct err *err)
{
    union socket_address address;
    if (!parse_address(text, port, &address)) {
        return err_set(err, RC_INVALID, "'%s' is not an IP address to listen on", text);
    }
    int fd = socket(address.any.sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd < 0) {
        return err_system(err, "create a socket");
    }
    *out = fd;
    int on = 1;
    socklen_t size = address.any.sa_family == AF_INET ? sizeof address.v4 : sizeof address.v6;
    if (setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) != 0 ||
        bind(fd, &address.any, size) != 0 || listen(fd, SOMAXCONN) != 0) {
        return err_system(err, "listen on %s port %u", text, port);
    }
    return RC_OK;
}

static enum rc listen_on(struct network *network, uint16_t port, struct err *err)
{
    int fd = -1;
    enum rc rc = network_listen(network->shared.config.address, port, &fd, err);
    if (fd >= 0) {
        network->watched[network->watched_count++] = (struct pollfd){.fd = fd, .events = POLLIN};
    }
    return rc;
}

static void complain(struct network *network, const char *cause)
{
    if (clock_steady_ms() >= network->next_complaint_ms) {
        report(SEVERITY_WARNING, "turning connections away: %s", cause);
        network->next_complaint_ms = clock_steady_ms() + MINUTE_MS;
    }
}

static void accept_one(struct network *network, size_t port_index)
{
    union socket_address peer = {0};
    socklen_t size = sizeof peer;
    int fd =
        accept4(network->watched[port_index].fd, &peer.any, &size, SOCK_NONBLOCK | SOCK_CLOEXEC);
    if (fd < 0) {
        if (errno == EMFILE || errno == ENFILE || errno == ENOBUFS || errno == ENOMEM) {
            complain(network, strerror(errno));
            poll(NULL, 0, ACCEPT_RETRY_MS);
        }
        return;
    }
    if (atomic_load(&network->shared.connection_count) >= network->max_connections) {
        complain(network, "the limit on connections has been reached");
        close(fd);
        return;
    }
    const struct port *port = &network->shared.config.ports[port_index];
    if (atomic_load(&network->shared.is_shut) && !port->stays_open) {
        close(fd);
        return;
    }
    struct loop *loop = &network->loops[network->next_loop++ % network->loop_count];
    struct client_address client = {.is_loopback = is_loopback(&peer)};
    uv_ip_name(&peer.any, client.text, sizeof client.text);
    connection_adopt(loop, fd, port, client);
}

static void *accept_until_stopped(void *argument)
{
    struct network *network = argument;
    size_t port_count = network->shared.config.port_count;
    pthread_setname_np(pthread_self(), "acceptor");
    while (network->watched[port_count].revents == 0) {
        if (poll(network->watched, network->watched_count, -1) < 0) {
            continue;
        }
        for (size_t i = 0; i < port_count; i++) {
            if (network->watched[i].revents != 0) {
                accept_one(network, i);
            }
        }
    }
    return NULL;
}

static enum rc set_up(struct network *network, struct err *err)
{
    const struct network_config *config = &network->shared.config;
    network->watched = mem_zeroed(config->port_count + 1, sizeof(struct pollfd));
    for (size_t i = 0; i < config->port_count; i++) {
        TRY(listen_on(network, config->ports[i].number, err));
    }
    int stop_event = eventfd(0, EFD_CLOEXEC);
    if (stop_event < 0) {
        return err_system(err, "create an event");
    }
    network->watched[network->watched_count++] = (struct pollfd){stop_event, POLLIN, 0};

    size_t cores = uv_available_parallelism();
    network->loops = mem_zeroed(cores, sizeof(struct loop));
    for (; network->loop_count < cores; network->loop_count++) {
        TRY(loop_init(&network->loops[network->loop_count], &network->shared, err));
    }
    return RC_OK;
}

enum rc network_open(const struct network_config *config, struct network **out, struct err *err)
{
    struct network *network = NEW(struct network);
    network->shared.config = *config;
    struct rlimit descriptors;
    getrlimit(RLIMIT_NOFILE, &descriptors);
    network->max_connections =
        min_u64(MAX_CONNECTIONS, descriptors.rlim_cur / CONNECTION_SHARE_DIVISOR);
    if (set_up(network, err) != RC_OK) {
        network_free(network);
        return err->code;
    }
    *out = network;
    return RC_OK;
}

enum rc network_start(struct network *network, struct err *err)
{
    for (size_t i = 0; i < network->loop_count; i++) {
        TRY(loop_start(&network->loops[i], err));
    }
    errno = thread_try_start(&network->acceptor, accept_until_stopped, network);
    network->accepting = errno == 0;
    return network->accepting ? RC_OK : err_system(err, "start the accepting thread");
}

struct shutting {
    struct task task;
    struct loop *loop;
};

static void shut_loop(struct task *task)
{
    struct shutting *shutting = CONTAINER_OF(task, struct shutting, task);
    connection_drop_shut(shutting->loop);
    free(shutting);
}

size_t network_connection_count(struct network *network)
{
    return atomic_load(&network->shared.connection_count);
}

void network_set_shut(struct network *network, bool is_shut)
{
    bool was_shut = atomic_exchange(&network->shared.is_shut, is_shut);
    for (size_t i = 0; is_shut && !was_shut && i < network->loop_count; i++) {
        struct shutting *shutting = NEW(struct shutting);
        shutting->loop = &network->loops[i];
        executor_post(&shutting->loop->executor, &shutting->task, shut_loop);
    }
}

static void close_listeners(struct network *network)
{
    while (network->watched_count > 0) {
        close(network->watched[--network->watched_count].fd);
    }
}

static void stop_loop(struct task *task)
{
    struct loop *loop = CONTAINER_OF(task, struct loop, stop);
    loop->stopping = true;
    connection_stop_all(loop);
    loop_end_if_done(loop);
}

void network_stop(struct network *network)
{
    if (network->accepting) {
        eventfd_write(network->watched[network->shared.config.port_count].fd, 1);
        pthread_join(network->acceptor, NULL);
    }
    close_listeners(network);
    for (size_t i = 0; i < network->loop_count && network->loops[i].started; i++) {
        executor_post(&network->loops[i].executor, &network->loops[i].stop, stop_loop);
    }
    for (size_t i = 0; i < network->loop_count && network->loops[i].started; i++) {
        pthread_join(network->loops[i].thread, NULL);
    }
}

void network_free(struct network *network)
{
    if (!network) {
        return;
    }
    close_listeners(network);
    for (size_t i = 0; i < network->loop_count; i++) {
        loop_destroy(&network->loops[i]);
    }
    free(network->loops);
    free(network->watched);
    free(network);
}
