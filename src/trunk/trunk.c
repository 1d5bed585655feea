#include "trunk/trunk.h"

#include "tls/stream.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/eventfd.h>
#include <unistd.h>

enum {
    LENGTH_SIZE = sizeof(uint32_t),
    /* An end that acknowledges nothing for this long is cut off. */
    SILENCE_MS = 3000,
    PROBE_SECONDS = 1,
};

static const size_t KEPT_MEMORY = MIB;

/* Call with the mutex held. */
static void wake(struct trunk *trunk)
{
    if (trunk->is_asleep) {
        trunk->is_asleep = false;
        eventfd_write(trunk->wake_fd, 1);
    }
}

static void post(struct executor *executor, struct list *tasks)
{
    struct trunk *trunk = CONTAINER_OF(executor, struct trunk, executor);
    pthread_mutex_lock(&trunk->mutex);
    list_splice(&trunk->tasks, tasks);
    wake(trunk);
    pthread_mutex_unlock(&trunk->mutex);
}

void trunk_init(struct trunk *trunk)
{
    *trunk = (struct trunk){.executor.post = post, .channel.fd = -1};
    trunk->wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    pthread_mutex_init(&trunk->mutex, NULL);
}

void trunk_destroy(struct trunk *trunk)
{
    trunk_hang_up(trunk);
    close(trunk->wake_fd);
    pthread_mutex_destroy(&trunk->mutex);
}

struct buffer *trunk_begin_frame(struct trunk *trunk, unsigned kind)
{
    trunk->frame_start = trunk->outgoing.len;
    put_fixed(&trunk->outgoing, 0, LENGTH_SIZE);
    put_varint(&trunk->outgoing, kind);
    return &trunk->outgoing;
}

void trunk_end_frame(struct trunk *trunk)
{
    size_t len = trunk->outgoing.len - trunk->frame_start - LENGTH_SIZE;
    binary_store(trunk->outgoing.data + trunk->frame_start, len, LENGTH_SIZE);
    wake(trunk);
}

void trunk_send(struct trunk *trunk, unsigned kind, uint64_t first, uint64_t second)
{
    pthread_mutex_lock(&trunk->mutex);
    struct buffer *out = trunk_begin_frame(trunk, kind);
    put_varint(out, first);
    put_varint(out, second);
    trunk_end_frame(trunk);
    pthread_mutex_unlock(&trunk->mutex);
}

void trunk_send_bytes(struct trunk *trunk, unsigned kind, struct slice contents)
{
    pthread_mutex_lock(&trunk->mutex);
    buffer_append(trunk_begin_frame(trunk, kind), contents);
    trunk_end_frame(trunk);
    pthread_mutex_unlock(&trunk->mutex);
}

void trunk_wake(struct trunk *trunk)
{
    pthread_mutex_lock(&trunk->mutex);
    trunk->is_woken = true;
    wake(trunk);
    pthread_mutex_unlock(&trunk->mutex);
}

void trunk_cut(struct trunk *trunk)
{
    pthread_mutex_lock(&trunk->mutex);
    trunk->is_cut = true;
    wake(trunk);
    pthread_mutex_unlock(&trunk->mutex);
}

void trunk_secure(struct trunk *trunk, SSL_CTX *context, bool dials)
{
    static const struct {
        int level;
        int name;
        int value;
    } options[] = {
        {IPPROTO_TCP, TCP_NODELAY, 1},
        {IPPROTO_TCP, TCP_USER_TIMEOUT, SILENCE_MS},
        {IPPROTO_TCP, TCP_KEEPIDLE, PROBE_SECONDS},
        {IPPROTO_TCP, TCP_KEEPINTVL, PROBE_SECONDS},
        {SOL_SOCKET, SO_KEEPALIVE, 1},
    };
    for (size_t i = 0; i < COUNT_OF(options); i++) {
        setsockopt(trunk->channel.fd, options[i].level, options[i].name, &options[i].value,
                   sizeof options[i].value);
    }
    trunk->channel.tls =
        dials ? tls_stream_connect(context, "holdfast") : tls_stream_accept(context);
}

enum rc trunk_dial(struct trunk *trunk, struct slice address, int seconds, SSL_CTX *context,
                   struct err *err)
{
    struct endpoint endpoint;
    char *url = mem_printf("http://%.*s", SLICE_ARG(address));
    enum rc rc = endpoint_parse(slice_from(url), NULL, &endpoint, err);
    free(url);
    TRY(rc);
    endpoint.connect_seconds = seconds;
    TRY(channel_connect(&trunk->channel, &endpoint, err));
    trunk_secure(trunk, context, true);
    return RC_OK;
}

void trunk_hang_up(struct trunk *trunk)
{
    channel_close(&trunk->channel);
    pthread_mutex_lock(&trunk->mutex);
    buffer_free(&trunk->outgoing);
    trunk->is_cut = false;
    pthread_mutex_unlock(&trunk->mutex);
}

void trunk_run_tasks(struct trunk *trunk)
{
    struct list tasks = {0};
    pthread_mutex_lock(&trunk->mutex);
    list_splice(&tasks, &trunk->tasks);
    pthread_mutex_unlock(&trunk->mutex);
    tasks_run(&tasks);
}

/* Returns true if the channel has something to read. */
static bool sleep_unless_busy(struct trunk *trunk, int timeout_ms)
{
    struct pollfd watched[] = {channel_interest(&trunk->channel), {trunk->wake_fd, POLLIN}};
    pthread_mutex_lock(&trunk->mutex);
    bool can_send = trunk->outgoing.len > 0 && trunk->channel.fd >= 0;
    bool sleeps = trunk->tasks.count == 0 && !can_send && !trunk->is_cut && !trunk->is_woken;
    trunk->is_asleep = sleeps;
    pthread_mutex_unlock(&trunk->mutex);

    poll(watched, COUNT_OF(watched), sleeps ? timeout_ms : 0);
    pthread_mutex_lock(&trunk->mutex);
    trunk->is_asleep = false;
    trunk->is_woken = false;
    pthread_mutex_unlock(&trunk->mutex);
    if (watched[1].revents != 0) {
        eventfd_read(trunk->wake_fd, &(eventfd_t){0});
    }
    return (watched[0].revents & ~POLLOUT) != 0;
}

static enum rc send_outgoing(struct trunk *trunk, struct err *err)
{
    struct buffer *output = &trunk->channel.output;
    pthread_mutex_lock(&trunk->mutex);
    bool is_cut = trunk->is_cut;
    if (output->len == 0) {
        struct buffer spare = *output;
        *output = trunk->outgoing;
        trunk->outgoing = spare;
    } else {
        buffer_append(output, buffer_slice(&trunk->outgoing));
    }
    buffer_reset(&trunk->outgoing, KEPT_MEMORY);
    pthread_mutex_unlock(&trunk->mutex);
    TRY(channel_write(&trunk->channel, err));
    return is_cut ? err_set(err, RC_UNAVAILABLE, "the connection was cut") : RC_OK;
}

static enum rc take_frames(struct buffer *input, frame_taker take, void *context, struct err *err)
{
    struct slice rest = buffer_slice(input);
    for (;;) {
        struct reader next = {.rest = rest};
        struct reader frame = {.rest = take_bytes(&next, take_fixed(&next, LENGTH_SIZE))};
        if (next.failed) {
            break;
        }
        unsigned kind = (unsigned)take_varint(&frame);
        if (frame.failed) {
            return err_set(err, RC_INVALID, "a frame is of no kind");
        }
        TRY(take(context, kind, frame, err));
        rest = next.rest;
    }
    if (rest.len == 0) {
        buffer_reset(input, KEPT_MEMORY);
    } else {
        buffer_consume(input, input->len - rest.len);
    }
    return RC_OK;
}

enum rc trunk_exchange(struct trunk *trunk, int timeout_ms, frame_taker take, void *context,
                       struct err *err)
{
    trunk_run_tasks(trunk);
    return trunk_transfer(trunk, timeout_ms, take, context, err);
}

enum rc trunk_transfer(struct trunk *trunk, int timeout_ms, frame_taker take, void *context,
                       struct err *err)
{
    TRY(send_outgoing(trunk, err));
    if (!sleep_unless_busy(trunk, timeout_ms)) {
        return RC_OK;
    }
    TRY(channel_read(&trunk->channel, err));
    return take_frames(&trunk->channel.input, take, context, err);
}

void trunk_idle(struct trunk *trunk, int timeout_ms)
{
    sleep_unless_busy(trunk, timeout_ms);
    trunk_run_tasks(trunk);
    trunk_hang_up(trunk);
}
