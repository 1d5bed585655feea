/* session.h: the session tokens of one container, merged. Any thread may call.
 *
 *     range:version#position#region=number#region=number...,range:... */
#pragma once

#include "base/buffer.h"
#include "base/map.h"

#include <pthread.h>

struct session {
    pthread_mutex_t mutex;
    struct buffer owner; /* The container's _rid. */
    struct map ranges;
};

void session_init(struct session *session);
void session_free(struct session *session);

/* Takes in tokens, up to the first that is malformed; the result is then false. If `owner` is
 * present and new, the container has been made again, and the old tokens are dropped. */
bool session_merge(struct session *session, struct slice owner, struct slice tokens);

void session_write(struct session *session, struct buffer *out);
