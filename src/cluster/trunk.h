/* trunk.h: a connection between two nodes, which carries frames both ways under TLS.
 * One thread drives it. Any thread may send a frame, post a task for that thread, or cut it. */
#pragma once

#include "base/binary.h"
#include "base/executor.h"
#include "client/channel.h"

#include <pthread.h>

/* The node that dials sends requests, and the other answers them. */
enum frame_kind {
    FRAME_HELLO,  /* Each way, first: COURIER_VERSION, and the sender's number. */
    FRAME_OP,     /* Its name, shard, term and form, and then the request. */
    FRAME_ANSWER, /* Its name, whether it is returned, its outcome, and then the answer. */
    FRAME_LEASES, /* They have changed. */
    FRAME_NEWS,   /* A shard and its news. The same comes back if the other node has that. */
    FRAME_KINDS
};

struct trunk {
    struct executor executor;
    struct channel channel; /* For its thread. */
    int wake_fd;

    pthread_mutex_t mutex; /* Guards the rest. */
    struct buffer outgoing;
    size_t frame_start;
    struct list tasks;
    bool is_asleep;
    bool is_cut;
};

/* It must not move afterwards. */
void trunk_init(struct trunk *trunk);
void trunk_destroy(struct trunk *trunk);

/* With the mutex held: append the frame's contents to what the first returns, then call the second.
 */
struct buffer *trunk_begin_frame(struct trunk *trunk, enum frame_kind kind);
void trunk_end_frame(struct trunk *trunk);

/* Sends a frame of two numbers. */
void trunk_send(struct trunk *trunk, enum frame_kind kind, uint64_t first, uint64_t second);

/* Makes trunk_exchange fail. */
void trunk_cut(struct trunk *trunk);

/* The rest is for its thread. Takes over the channel's socket, and starts the handshake. */
void trunk_secure(struct trunk *trunk, SSL_CTX *context, bool dials);

/* Closes the channel, drops what is unsent, and makes it ready for another. */
void trunk_hang_up(struct trunk *trunk);

/* The frame lasts for the call. */
typedef enum rc (*frame_taker)(void *context, enum frame_kind kind, struct reader frame,
                               struct err *err);

/* Runs tasks, sends, waits for up to the timeout (-1 for no limit), and takes what has come. */
enum rc trunk_exchange(struct trunk *trunk, int timeout_ms, frame_taker take, void *context,
                       struct err *err);

/* Without a channel: waits likewise for a task or a cut, and runs the tasks. */
void trunk_idle(struct trunk *trunk, int timeout_ms);

/* Judges a FRAME_HELLO, and gives its sender's number. */
enum rc trunk_read_hello(struct reader frame, uint64_t *node, struct err *err);
