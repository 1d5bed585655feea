/* incoming.h: a message or an event that has been received. */
#pragma once

#include "amqp/connection.h"
#include "base/arena.h"
#include "base/list.h"
#include "library/error.h"
#include "message/azure.h"

/* It lives in its own arena, with all that it points to. */
struct received {
    struct hf_message message;
    struct slice id; /* As the message has it, but whole if it holds a NUL. */
    struct slice encoded;
    struct slice offset;      /* Of an event. */
    uint64_t locked_until_ms; /* Wall time. */

    uint32_t delivery;
    struct lock_token token;
    uint64_t receiver;    /* Its number; 0 once it has been settled. */
    uint64_t attachment;  /* The link that it came on. */
    uint64_t renew_at_ms; /* Steady time. */

    struct list_node in_arrived;
    struct arena arena;
};

/* One that is not an AMQP message is given as a body and nothing else. */
struct received *received_new(const struct amqp_incoming *incoming);

static inline struct received *received_of(const struct hf_message *message)
{
    return CONTAINER_OF(message, struct received, message);
}

/* Moves up to `max` from the front of the list, and returns how many. */
size_t received_take(struct list *arrived, struct hf_message **out, size_t max);

void received_free_all(struct list *arrived);
