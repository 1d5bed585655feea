/* link.h: one region following another, as two state machines that exchange frames.
 * The follower asks for each range from what it holds, and the feeder sends the rest as it comes.
 * Neither keeps anything durable, so a link that breaks is simply made again. They know nothing of
 * sockets or threads: one thread drives each, and their calls may block on the store. */
#pragma once

#include "documents/account.h"

enum {
    REPLICATION_VERSION = 2 /* Regions that differ in it do not talk to each other. */
};

/* Sent and not yet acknowledged. It bounds the follower's memory, and fills a long link. */
static const uint64_t LINK_WINDOW_BYTES = 16 * MIB;

/* The first byte of each frame. */
enum link_frame {
    /* From the follower. */
    LINK_HELLO,       /* Its catalog's vector, and its topology. */
    LINK_SUBSCRIBE,   /* A stream, whether it wants a copy, and its vector. */
    LINK_UNSUBSCRIBE, /* A stream. */
    LINK_ACK,         /* A stream, the bytes of pieces that it is done with, and its vector. */
    LINK_PROBE,       /* Empty. The echo follows all that the feeder held when this came. */
    /* From the feeder. */
    LINK_CATALOG,
    LINK_DISMISSAL, /* Its topology, in which the follower has been removed. */
    LINK_PIECES,    /* A stream, and pieces. */
    LINK_REFUSAL,   /* A stream that it cannot serve for now. */
    LINK_ECHO,      /* Its wall time, its state and its peers, when the probe came. */
    LINK_FRAMES
};

struct link_outlet {
    struct executor *executor; /* Runs tasks on the thread that drives this end. */
    void (*send)(struct link_outlet *outlet, struct slice frame); /* It copies the frame. */
};

/* Times are steady, and above 0. A failure ends the link: drop both ends, and make new ones. */

/* Either end of any link, for the thread that drives it. The calls are those described below. */
struct link_end {
    void *machine; /* NULL if there is none. */
    enum rc (*take)(void *machine, struct slice bytes, struct err *err);
    enum rc (*work)(void *machine, uint64_t now_ms, uint64_t *due_ms, struct err *err);
    bool (*end)(void *machine);
    bool feeds;
};

struct feeder;

/* These borrow the documents and the outlet. */
struct feeder *feeder_new(struct documents *documents, struct link_outlet *outlet);
enum rc feeder_take(struct feeder *feeder, struct slice bytes, struct err *err);

/* Call after frames, tasks and changes of the catalog, and when the time in *due_ms has come. */
enum rc feeder_work(struct feeder *feeder, uint64_t now_ms, uint64_t *due_ms, struct err *err);

/* Frees it and returns true; or false while it has ops out, which come back within a second. Then
 * run the executor's tasks and call again, and nothing else. */
bool feeder_end(struct feeder *feeder);

struct link_end feeder_as_end(struct feeder *feeder);

struct follower;

/* It sends its first frame at once. It starts from *state, keeps that up to date, and posts it to
 * the documents. */
struct follower *follower_new(struct documents *documents, uint32_t member,
                              struct link_state *state, struct link_outlet *outlet);
enum rc follower_take(struct follower *follower, struct slice bytes, struct err *err);
enum rc follower_work(struct follower *follower, uint64_t now_ms, uint64_t *due_ms,
                      struct err *err);
bool follower_end(struct follower *follower);
struct link_end follower_as_end(struct follower *follower);
