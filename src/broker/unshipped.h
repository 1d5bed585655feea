/* unshipped.h: what one side of a pair holds and the other never got. A passive side reads it from
 * its store, and the side that serves keeps it as dead letters. */
#pragma once

#include "broker/messaging.h"

/* The queue that is made for letters whose own entity is not there. */
#define ORPHANS_QUEUE "holdfast-unshipped"

struct stored_entity {
    struct entity_name name;
    enum entity_kind kind;
    uint64_t number;
    uint64_t born; /* As a message's entry has it. */
    struct hub_facts owner;
    struct extent extents[SUBQUEUES];
};

struct stored_entities {
    struct arena arena;
    struct stored_entity *items; /* In order of number. */
    size_t count;
};

/* Whatever the namespace's role. It blocks; any thread may call. Free the arena whatever the
 * result. */
enum rc broker_read_entities(struct broker *broker, struct stored_entities *out, struct err *err);

/* NULL if there is none. */
const struct stored_entity *stored_entity_numbered(const struct stored_entities *entities,
                                                   uint64_t number);

/* Makes dead letters of them, however full their entity is, and of each only once. */
struct take_back_op {
    struct shard_op op;
    uint64_t pairing;
    struct entity_name name;
    enum entity_kind kind;
    /* The letters' sequence numbers rise within it, and their edits give the reason. */
    uint64_t source;
    const struct delivery *letters;
    size_t count;
};

void broker_take_back(struct broker *broker, struct take_back_op *take_back);
void carry_take_back(struct courier *courier, void *op);
