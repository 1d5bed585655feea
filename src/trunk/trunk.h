/* trunk.h: a connection between two nodes or regions, which carries frames both ways under TLS.
 * One thread drives it. Any thread may send a frame, post a task for that thread, or cut it. */
#pragma once

#include "base/binary.h"
#include "base/executor.h"
#include "client/channel.h"

#include <pthread.h>

struct trunk {
    struct executor executor;
    struct channel channel; /* For its thread. */
    int wake_fd;

    pthread_mutex_t mutex; /* Guards the rest. */
    struct buffer outgoing;
    size_t frame_start;
    struct list tasks;
    bool is_asleep;
    bool is_woken;
    bool is_cut;
};

/* It must not move afterwards. */
void trunk_init(struct trunk *trunk);
void trunk_destroy(struct trunk *trunk);

/* With the mutex held: append the frame's contents to what the first returns, then call the second.
 */
struct buffer *trunk_begin_frame(struct trunk *trunk, unsigned kind);
void trunk_end_frame(struct trunk *trunk);

/* Sends a frame of two numbers. */
void trunk_send(struct trunk *trunk, unsigned kind, uint64_t first, uint64_t second);

void trunk_send_bytes(struct trunk *trunk, unsigned kind, struct slice contents);

/* Cuts its thread's present or next wait short. */
void trunk_wake(struct trunk *trunk);

/* Makes trunk_exchange fail. */
void trunk_cut(struct trunk *trunk);

/* The rest is for its thread. Takes over the channel's socket, and starts the handshake. */
void trunk_secure(struct trunk *trunk, SSL_CTX *context, bool dials);

/* Connects to "host:port", trying for that long, and does the same. */
enum rc trunk_dial(struct trunk *trunk, struct slice address, int seconds, SSL_CTX *context,
                   struct err *err);

/* Closes the channel, drops what is unsent, and makes it ready for another. */
void trunk_hang_up(struct trunk *trunk);

/* The frame lasts for the call. */
typedef enum rc (*frame_taker)(void *context, unsigned kind, struct reader frame, struct err *err);

/* Runs tasks, sends, waits for up to the timeout (-1 for no limit), and takes what has come. */
enum rc trunk_exchange(struct trunk *trunk, int timeout_ms, frame_taker take, void *context,
                       struct err *err);

/* Its two halves, for a thread that has work to do between them. */
void trunk_run_tasks(struct trunk *trunk);
enum rc trunk_transfer(struct trunk *trunk, int timeout_ms, frame_taker take, void *context,
                       struct err *err);

/* Without a channel: waits likewise for a task or a cut, and runs the tasks. */
void trunk_idle(struct trunk *trunk, int timeout_ms);
