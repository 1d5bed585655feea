#include "client/channel.h"

#include "base/clock.h"
#include "tls/authority.h"
#include "tls/stream.h"

#include <errno.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <unistd.h>

enum {
    PORT_TEXT_SIZE = 8,
    CONNECT_TIMEOUT_SECONDS = 10
};
static const size_t READ_SIZE = 256 * KIB;

static const struct scheme {
    const char *prefix;
    uint16_t port;
    bool use_tls;
} schemes[] = {{"http://", 80, false}, {"https://", 443, true}, {"sb://", 5671, true}};

enum rc endpoint_parse(struct slice url, const char *authority_file, struct endpoint *out,
                       struct err *err)
{
    struct slice rest = url;
    const struct scheme *scheme = NULL;
    for (size_t i = 0; i < COUNT_OF(schemes) && !scheme; i++) {
        scheme = slice_strip_prefix(&rest, schemes[i].prefix) ? &schemes[i] : NULL;
    }
    struct slice port_text = slice_cut(&rest, '/');
    bool bracketed = slice_strip_prefix(&port_text, "[");
    struct slice host = slice_cut(&port_text, bracketed ? ']' : ':');
    slice_strip_prefix(&port_text, ":");
    uint64_t port = scheme ? scheme->port : 0;
    if (!scheme || host.len == 0 || host.len >= sizeof out->host ||
        !slice_is_alphanumeric_or(host, "-._:") ||
        (port_text.len > 0 && !slice_to_u64(port_text, &port)) || port > UINT16_MAX) {
        return err_set(err, RC_INVALID, "'%.*s' is not a URL such as http://127.0.0.1:1234",
                       SLICE_ARG(url));
    }
    *out = (struct endpoint){.port = (uint16_t)port,
                             .use_tls = scheme->use_tls,
                             .authority_file = authority_file,
                             .connect_seconds = CONNECT_TIMEOUT_SECONDS,
                             .timeout_ms = CLIENT_TIMEOUT_MS};
    memcpy(out->host, host.ptr, host.len);
    return RC_OK;
}

void endpoint_write_authority(struct buffer *out, const struct endpoint *endpoint)
{
    bool is_ipv6 = strchr(endpoint->host, ':') != NULL;
    buffer_text(out, is_ipv6 ? "[" : "");
    buffer_text(out, endpoint->host);
    buffer_text(out, is_ipv6 ? "]:" : ":");
    buffer_decimal(out, endpoint->port);
}

/* False if the time passes first. Signals neither end the wait nor make it longer. */
static bool wait_for(struct pollfd interest, int timeout_ms)
{
    uint64_t start_ms = clock_steady_ms();
    int ready = poll(&interest, 1, timeout_ms);
    while (ready < 0 && errno == EINTR) {
        int waited_ms = (int)min_u64(clock_steady_ms() - start_ms, (uint64_t)timeout_ms);
        ready = poll(&interest, 1, timeout_ms - waited_ms);
    }
    return ready != 0;
}

/* Returns 0, or an errno. */
static int dial(int fd, const struct addrinfo *address, int timeout_seconds)
{
    int on = 1;
    if (setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on) != 0 ||
        (connect(fd, address->ai_addr, address->ai_addrlen) != 0 && errno != EINPROGRESS)) {
        return errno;
    }
    if (!wait_for((struct pollfd){.fd = fd, .events = POLLOUT}, timeout_seconds * (int)SECOND_MS)) {
        return ETIMEDOUT;
    }
    int cause = 0;
    socklen_t size = sizeof cause;
    return getsockopt(fd, SOL_SOCKET, SO_ERROR, &cause, &size) == 0 ? cause : errno;
}

/* Returns -1 with errno set on failure. */
static int connect_to(const struct addrinfo *address, int timeout_seconds)
{
    int fd = socket(address->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    int cause = fd >= 0 ? dial(fd, address, timeout_seconds) : 0;
    if (cause != 0) {
        close(fd);
        errno = cause;
        return -1;
    }
    return fd;
}

enum rc channel_connect(struct channel *channel, const struct endpoint *endpoint, struct err *err)
{
    *channel = (struct channel){.fd = -1};
    char port[PORT_TEXT_SIZE];
    snprintf(port, sizeof port, "%u", endpoint->port);
    struct addrinfo *addresses = NULL;
    int status = getaddrinfo(endpoint->host, port, &(struct addrinfo){.ai_socktype = SOCK_STREAM},
                             &addresses);
    if (status != 0) {
        return err_set(err, RC_UNAVAILABLE, "look up %s: %s", endpoint->host, gai_strerror(status));
    }
    for (struct addrinfo *next = addresses; next && channel->fd < 0; next = next->ai_next) {
        channel->fd = connect_to(next, endpoint->connect_seconds);
    }
    enum rc rc =
        channel->fd < 0 ? err_system(err, "connect to %s port %s", endpoint->host, port) : RC_OK;
    freeaddrinfo(addresses);
    if (rc != RC_OK || !endpoint->use_tls) {
        return rc;
    }
    SSL_CTX *context = NULL;
    if (tls_client_context(endpoint->authority_file, &context, err) != RC_OK) {
        return err->code = RC_UNAUTHORIZED;
    }
    channel->tls = tls_stream_connect(context, endpoint->host);
    SSL_CTX_free(context);
    return RC_OK;
}

void channel_close(struct channel *channel)
{
    if (channel->fd >= 0) {
        close(channel->fd);
    }
    tls_stream_free(channel->tls);
    buffer_free(&channel->input);
    buffer_free(&channel->output);
    buffer_free(&channel->wire);
    *channel = (struct channel){.fd = -1};
}

enum rc channel_write(struct channel *channel, struct err *err)
{
    if (channel->tls) {
        tls_stream_encrypt(channel->tls, &channel->output, &channel->wire);
    }
    struct buffer *ready = channel->tls ? &channel->wire : &channel->output;
    ssize_t sent = ready->len > 0
                       ? send(channel->fd, ready->data, ready->len, MSG_DONTWAIT | MSG_NOSIGNAL)
                       : 0;
    if (sent < 0) {
        return errno == EAGAIN || errno == EINTR ? RC_OK : err_system(err, "send to the server");
    }
    buffer_consume(ready, (size_t)sent);
    return RC_OK;
}

enum rc channel_read(struct channel *channel, struct err *err)
{
    /* With TLS, the room past the wire buffer's end serves as scratch space. */
    char *room = buffer_reserve(channel->tls ? &channel->wire : &channel->input, READ_SIZE);
    ssize_t len = recv(channel->fd, room, READ_SIZE, MSG_DONTWAIT);
    if (len < 0) {
        return errno == EAGAIN || errno == EINTR ? RC_OK : err_system(err, "read from the server");
    }
    if (len == 0) {
        return err_set(err, RC_UNAVAILABLE, "the server closed the connection");
    }
    if (!channel->tls) {
        channel->input.len += (size_t)len;
        return RC_OK;
    }
    /* What came before the end of the stream is still to be read. The next call fails. */
    size_t before = channel->input.len;
    enum rc rc =
        tls_stream_decrypt(channel->tls, slice_of(room, (size_t)len), &channel->input, err);
    if (channel->input.len > before) {
        return RC_OK;
    }
    return rc == RC_INVALID ? (err->code = RC_UNAUTHORIZED) : rc;
}

struct pollfd channel_interest(const struct channel *channel)
{
    size_t unsent = channel->tls ? channel->wire.len : channel->output.len;
    return (struct pollfd){.fd = channel->fd, .events = unsent > 0 ? POLLIN | POLLOUT : POLLIN};
}

enum rc channel_exchange(struct channel *channel, int timeout_ms, struct err *err)
{
    TRY(channel_write(channel, err));
    if (!wait_for(channel_interest(channel), timeout_ms)) {
        return err_set(err, RC_TIMEOUT, "the server did not answer in time");
    }
    return channel_read(channel, err);
}
