/* call.h: an op that a link hands to the broker or the streams, with what the op points to. Private
 * to this folder. The client waits for its outcome, so it counts toward the connection's work in
 * flight. */
#pragma once

#include "broker/administration.h"
#include "servicebus/link.h"
#include "streams/streams.h"

struct request;
struct transaction;

struct call {
    struct link *link;
    /* Tells the client, and frees the op's results. op.err has the outcome. May be NULL. */
    void (*answer)(struct call *call);
    size_t memory;       /* Beside that of its two buffers. */
    uint64_t started_ns; /* Of a send. */
    struct transaction *transaction;
    void (*committed)(struct call *call); /* Runs once its transaction is. May be NULL. */

    union {
        struct receipt receipt;
        struct request *request;
        void (*found)(struct link *link, const struct open_op *open);
    };

    /* For the op's arguments. */
    struct buffer bytes;
    struct buffer items;
    struct lock_token token;
    uint64_t *sequences;
    struct arena arena;

    union {
        struct shard_op op;
        struct change change;
        struct open_op open;
        struct send_op send;
        struct cancel_op cancel;
        struct settle_op settle;
        struct session_op session;
        struct stop_waiting_op stop;
        struct put_back_op put_back;
        struct receive_deferred_op deferred;
        struct peek_op peek;
        struct purge_op purge;
        struct session_list_op session_list;
        struct rule_op rule;
        struct rule_list_op rule_list;
        struct append_op append;
        struct producer_op producer;
        struct watch_op watch;
    };
};

/* End each with call_start or call_refuse. */
struct call *call_new(struct link *link, void (*answer)(struct call *call));

/* Returns the broker to hand the op to, at once. The call is freed after its answer or, if it is a
 * part of a transaction, with that. */
struct broker *call_start(struct call *call);

struct streams *call_start_on_streams(struct call *call);

/* Answers with the failure in op.err. */
void call_refuse(struct call *call);

size_t call_memory(const struct call *call);
void call_free(struct call *call);

/* For sends: checks a message and adds it to the op, and then, after the last, completes the op. */
enum rc call_add_message(struct call *call, struct slice encoded);
enum rc call_end_messages(struct call *call);
