/* letter.h: small AMQP messages for the broker to carry. */
#pragma once

#include "base/arena.h"

/* Whatever is left out is not in the message. */
struct letter {
    struct slice text;
    const char *id;
    const char *subject;
    const char *session;
    uint64_t ttl_ms;
    uint64_t due_ms;
};

/* Of a message that has nothing but a text of one byte. */
enum {
    BARE_LETTER_SIZE = 6
};

/* One that is written in that many bytes, which are a kilobyte or more. */
struct letter letter_of_size(struct arena *arena, size_t size);

struct slice letter_write(struct arena *arena, struct letter letter);
struct slice letter_text(struct slice message);

/* The text of an application property, once the edits are made. Absent if there is none. */
struct slice letter_property(struct arena *arena, struct slice message, struct slice edits,
                             const char *name);

/* Edits that set one application property. */
struct slice letter_edit(struct arena *arena, const char *name, struct slice text);
