/* courier.h: takes an op to its shard's owner on another node, and its answer back.
 * One function lists an op's fields, and serves both to put them into bytes and to take them out.
 * Whoever changes such a function raises COURIER_VERSION. */
#pragma once

#include "base/binary.h"
#include "shard/turn.h"

enum {
    COURIER_VERSION = 6 /* Nodes that differ in it do not talk to each other. */
};

struct courier {
    struct buffer *out; /* NULL while it takes. */
    struct reader in;
    struct arena *arena; /* For what it takes. */

    /* These two while it takes a request. */
    void *tenant;
    /* The op that the same node sent under this name, if it is still here.
     */
    const struct shard_op *(*find)(struct courier *courier, uint64_t name);
};

static inline bool courier_takes(const struct courier *courier)
{
    return courier->out == NULL;
}

/* Any whole number, enum or bool. */
#define CARRY(courier, field) carry_number((courier), &(field), sizeof(field))
void carry_number(struct courier *courier, void *field, size_t size);

/* What is taken points into the courier's bytes. */
void carry_slice(struct courier *courier, struct slice *slice);

/* Carries the count, and returns the items: zeroed room for them, while it takes. */
void *carry_list(struct courier *courier, const void *items, size_t *count, size_t item_size);

const struct slice *carry_slices(struct courier *courier, const struct slice *items, size_t *count);
uint64_t *carry_numbers(struct courier *courier, const uint64_t *items, size_t *count);

/* The address of another op, which is compared and never followed. NULL if that has been answered.
 */
const void *carry_reference(struct courier *courier, const void *op);

void carry_nothing(struct courier *courier, void *op);
void carry_failure(struct courier *courier, struct err *err);

/* An answer that has slices or lists starts with this, so that they last as long as the arena. */
void courier_unload_into(struct courier *courier, struct arena *arena);

/* How one kind of op travels. The op is the first member of its struct. */
struct op_form {
    size_t size;
    void (*submit)(void *tenant, void *op); /* On the owner. */
    /* A failure that it leaves in op->err, while it takes, is the answer. */
    void (*carry_request)(struct courier *courier, void *op);

    /* The rest may be left out. */
    void (*carry_answer)(struct courier *courier, void *op);
    size_t arena_offset;       /* Of an arena that its submitter frees. */
    bool answers_failures;     /* Otherwise only a success has more than op->err. */
    void (*release)(void *op); /* On the owner, frees what else it holds. */
    /* The node that sent it is gone. Zeroed `room` of this size is for an op that ends its wait. */
    void (*abandon)(void *tenant, void *op, void *room);
    size_t abandon_size;
    bool ends_wait; /* It must reach the shard that has parked the other op, whatever its state. */
};

/* Defines submit_FUNCTION, for a form, from a tenant's own function. */
#define DEFINE_SUBMIT(function)                           \
    static void submit_##function(void *tenant, void *op) \
    {                                                     \
        function(tenant, op);                             \
    }
