/* producer.h: a link on which a client sends. Private to this folder.
 * A send is accepted once it is durable. Only the entity tells messages from events. */
#pragma once

#include "message/sections.h"
#include "servicebus/call.h"

struct producer {
    struct link link;
    uint64_t destination; /* Where its messages go by way of its own entity; or 0. */
    uint32_t in_flight;
    struct traffic last_transfer;

    bool is_for_events;
    bool has_partition;
    uint32_t partition; /* Its own; or else the next in the round. */
    struct producer_mark mark;
    bool names_its_sequence; /* The attach gave mark.sequence. */
};

static inline struct producer *producer_of(struct link *link)
{
    return CONTAINER_OF(link, struct producer, link);
}

/* Accepts the link. The properties are an encoded map, or absent. */
void producer_start(struct link *link, struct slice properties);

/* Calls `add` with the transfer's message, or with each of its batch. */
enum rc producer_unpack(struct call *call, const struct amqp_incoming *incoming,
                        enum rc (*add)(struct call *call, struct slice message));

/* events/sending.c */
enum rc events_read_attach(struct producer *producer, const struct amqp_attach *attach,
                           struct err *err);
enum rc events_open(struct producer *producer, struct err *err);

/* Starts the call, unless it fails. */
enum rc events_send(struct call *call, const struct amqp_incoming *incoming);
