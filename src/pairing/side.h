/* side.h: one region's side of a paired namespace, with its events and checkpoints.
 * The calls block, work on any node, and are not for event loops or writers. */
#pragma once

#include "broker/namespace.h"
#include "broker/pairing.h"
#include "checkpoints/mirror.h"
#include "documents/account.h"

/* All of it is borrowed. */
struct side {
    struct documents *documents;
    struct checkpoints *checkpoints;
    const struct namespaces *namespaces;
    struct slice blob_key;
    const struct namespace *space;
};

static inline struct own_marks side_marks(const struct side *side)
{
    return (struct own_marks){side->checkpoints, side->namespaces, side->space};
}

static inline uint64_t side_wall_ms(const struct side *side)
{
    return documents_host(side->documents)->wall_ms();
}

/* Runs the op, and frees its arena: the standing that it gives has no keys. */
enum rc side_act(const struct side *side, struct pair_op *pair, struct err *err);
enum rc side_describe(const struct side *side, struct pair_op *out, struct err *err);

/* Appends a greeting, which has its terms and keys. */
enum rc side_greet(const struct side *side, struct buffer *out, struct err *err);

/* An op for the partner's greeting, which it points into. */
struct pair_op greeting_take(struct reader *reader, enum pair_action action);

/* Promotes it with what it has, and moves its checkpoints back to the events that it has. */
enum rc side_seize(const struct side *side, struct pair_terms terms, struct err *err);

/* Unpairs a passive side. It is left with the definitions, and no messages, events or checkpoints
 * of the pair's. */
enum rc side_release(const struct side *side, const struct pair_standing *standing,
                     struct err *err);

/* The partner's place in the topology; NO_MEMBER if it has been removed. */
uint32_t partner_member(const struct topology *topology, uint64_t partner);

struct pair_report {
    struct pair_terms terms;
    char partner[REGION_NAME_SIZE]; /* Empty if it has been removed. */
    bool has_met;                   /* The partner is known to have taken its part. */
    bool is_connected;
    bool is_copying;
    bool is_promotable;
    /* What the passive side lacks. That side knows it only as of when it last heard. */
    uint64_t lag_ms;
    struct pair_tally lag;
};

enum rc side_report(const struct side *side, struct pair_report *out, struct err *err);

/* Such as "passive". */
const char *pair_role_name(enum pair_role role);
