/* wire.h: a trunk between two regions, which carries a link or a call. Private to this folder.
 * Drills act here: they cut links, and hold back the frames that carry data. */
#pragma once

#include "replication/link.h"
#include "trunk/trunk.h"

/* The first frame is one of the first three, and begins with REPLICATION_VERSION. */
enum wire_frame {
    WIRE_FOLLOW,
    WIRE_FOLLOW_PAIR, /* The name of a namespace. */
    WIRE_CALL,        /* Whom it is for, its kind, and the request. */
    WIRE_ANSWER,      /* The outcome, and the answer. It also refuses to be followed. */
    WIRE_LINK,        /* A frame of the link. */
};

enum {
    WIRE_CONNECT_SECONDS = 2
};

/* As the region's drill has them. */
struct wire_conditions {
    atomic_bool is_isolated;
    _Atomic uint64_t delay_ms;
};

/* One thread drives it. Others may wake or cut its trunk. */
struct wire {
    struct trunk trunk;
    struct link_outlet outlet;
    const struct wire_conditions *conditions;
    uint64_t heard_ms;

    struct link_end end; /* While it carries a link. */
    struct list delayed; /* What the feeder has sent, or the follower has yet to take. */
};

/* It must not move afterwards. */
void wire_init(struct wire *wire, const struct wire_conditions *conditions);
void wire_destroy(struct wire *wire);

/* Tries each of the addresses, which have commas between them, beginning at the one in *next. */
enum rc wire_dial(struct trunk *trunk, struct slice addresses, size_t *next, SSL_CTX *context,
                  struct err *err);

/* Judges the start of a first frame. */
enum rc wire_check_version(struct reader *frame, struct err *err);

/* Gives the outcome in a WIRE_ANSWER, and leaves the rest. */
enum rc wire_take_outcome(struct reader *frame, struct err *err);

/* From then on it carries that end of a link, and owns it. */
void wire_carry(struct wire *wire, struct link_end end);

/* A frame_taker whose context is the wire. It takes a frame for its feeder or follower. */
enum rc wire_take(void *context, unsigned kind, struct reader frame, struct err *err);

/* Lets the link work, and waits for what is due next or for a fraction of a second. */
enum rc wire_drive(struct wire *wire, struct err *err);

/* Hangs up, and frees its end of the link. */
void wire_end(struct wire *wire);
