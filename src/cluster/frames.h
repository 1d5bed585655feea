/* frames.h: what two nodes say on their trunk. Private to this folder. */
#pragma once

#include "trunk/trunk.h"

/* The node that dials sends requests, and the other answers them. */
enum frame_kind {
    FRAME_HELLO,  /* Each way, first: COURIER_VERSION, and the sender's number. */
    FRAME_OP,     /* Its name, shard, term and form, and then the request. */
    FRAME_ANSWER, /* Its name, whether it is returned, its outcome, and then the answer. */
    FRAME_LEASES, /* They have changed. */
    FRAME_NEWS,   /* A shard and its news. The same comes back if the other node has that. */
};

/* Judges a FRAME_HELLO, and gives its sender's number. */
enum rc frame_read_hello(struct reader frame, uint64_t *node, struct err *err);
