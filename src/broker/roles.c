/* roles.c: the steps by which a namespace is paired, promoted, stood down and unpaired. */
#include "broker/entity.h"
#include "broker/forms.h"
#include "broker/standing.h"
#include "broker/transcribing.h"
#include "documents/account.h"

#include <inttypes.h>

/* Progress is kept in memory, and stored now and then for whoever asks after a restart. */
static const uint64_t STORE_PROGRESS_MS = 10 * SECOND_MS;

static enum rc describe(struct pair_op *pair, struct turn *turn)
{
    (void)pair;
    (void)turn;
    return RC_OK;
}

static enum rc note_progress(struct pair_op *pair, struct turn *turn)
{
    struct broker *broker = turn->tenant;
    struct pair_standing *standing = &broker->standing;
    if (pair->terms.id != standing->terms.id || pair->terms.term != standing->terms.term) {
        return RC_OK;
    }
    if (pair->progress.heard_ms == 0) {
        standing->progress.heard_ms = 0;
        return RC_OK;
    }
    pair->progress.synced_ms = max_u64(pair->progress.synced_ms, standing->progress.synced_ms);
    standing->progress = pair->progress;
    broker->standing_changed |= turn->now_ms >= broker->standing_stored_ms + STORE_PROGRESS_MS;
    return RC_OK;
}

static uint64_t next_term(const struct pair_terms *terms)
{
    uint64_t next = terms->term + 1;
    return (next % 2 == 1) == terms->is_founder ? next : next + 1;
}

static enum rc check_unpaired(const struct broker *broker, struct err *err)
{
    if (broker->standing.terms.role != ROLE_UNPAIRED || !broker->is_serving) {
        return err_set(err, RC_PRECONDITION, "the namespace is paired already");
    }
    return RC_OK;
}

static enum rc begin(struct turn *turn, struct pair_terms terms, struct err *err)
{
    struct broker *broker = turn->tenant;
    struct pair_standing *standing = &broker->standing;
    struct topology topology;
    TRY(documents_peek_topology(turn->store, &topology, err));
    standing->account = topology.account_id;
    standing->terms = terms;
    standing->progress = (struct pair_progress){.synced_ms = turn->now_ms, .is_copying = true};
    standing->has_met = terms.role == ROLE_PASSIVE;
    standing->has_copy = terms.role == ROLE_ACTIVE;
    standing->has_leftovers = terms.role == ROLE_ACTIVE && terms.definitions_only;
    standing_note_change(broker);
    return RC_OK;
}

static enum rc found(struct pair_op *pair, struct turn *turn)
{
    struct broker *broker = turn->tenant;
    struct pair_terms terms = pair->terms;
    TRY(check_unpaired(broker, &pair->op.err));
    terms.role = ROLE_ACTIVE;
    terms.is_founder = true;
    terms.term = broker->standing.terms.term;
    terms.term = next_term(&terms);
    TRY(begin(turn, terms, &pair->op.err));
    transcript_mark_start(turn);
    return RC_OK;
}

static enum rc consider(struct pair_op *pair, struct turn *turn)
{
    const struct broker *broker = turn->tenant;
    TRY(check_unpaired(broker, &pair->op.err));
    size_t entities = map_count(&broker->entities_by_number);
    if (entities == 0 || pair->overwrites) {
        return RC_OK;
    }
    uint64_t messages = 0;
    struct map_node *node = map_first(&broker->entities_by_number);
    for (; node; node = map_next(node)) {
        struct message_counts counts = entity_counts(CONTAINER_OF(node, struct entity, by_number));
        messages +=
            counts.active + counts.scheduled + counts.dead_letters + counts.transfer_dead_letters;
    }
    return err_set(&pair->op.err, RC_EXISTS, "it has %zu entities, with %" PRIu64 " messages",
                   entities, messages);
}

static enum rc enlist(struct pair_op *pair, struct turn *turn)
{
    struct pair_terms terms = pair->terms;
    TRY(consider(pair, turn));
    terms.role = ROLE_PASSIVE;
    terms.is_founder = false;
    terms.partner = take_varint(&(struct reader){pair->keys});
    TRY(begin(turn, terms, &pair->op.err));
    standing_adopt_keys(turn->tenant, pair->keys, pair->terms.partner);
    return RC_OK;
}

static void change_role(struct broker *broker, enum pair_role role)
{
    broker->standing.terms.role = role;
    broker->standing.progress.heard_ms = 0;
    standing_note_change(broker);
}

static enum rc meet(struct pair_op *pair, struct turn *turn)
{
    struct broker *broker = turn->tenant;
    struct pair_standing *standing = &broker->standing;
    struct pair_terms *own = &standing->terms;
    struct pair_terms theirs = pair->terms;
    if (theirs.id != own->id || own->id == 0) {
        return err_set(&pair->op.err, RC_NOT_FOUND, "one of the two does not know of this pairing");
    }
    if (own->role == ROLE_UNPAIRED) {
        return RC_OK;
    }
    bool is_outranked = theirs.term > own->term && theirs.role != ROLE_PASSIVE;
    if (own->role != ROLE_PASSIVE && is_outranked) {
        change_role(broker, ROLE_PASSIVE);
    } else if (own->role != ROLE_PASSIVE && theirs.role == ROLE_UNPAIRED) {
        change_role(broker, ROLE_UNPAIRED);
    }
    if (theirs.term > own->term || !standing->has_met) {
        own->term = max_u64(own->term, theirs.term);
        standing->has_met = true;
        standing_note_change(broker);
    }
    standing_adopt_keys(broker, pair->keys, theirs.partner);
    return RC_OK;
}

static enum rc check_term(const struct broker *broker, struct pair_op *pair, bool has_role)
{
    const struct pair_terms *own = &broker->standing.terms;
    if (!has_role || pair->terms.id != own->id || pair->terms.term != own->term) {
        return err_set(&pair->op.err, RC_PRECONDITION, "the pairing has changed meanwhile");
    }
    return RC_OK;
}

static enum rc yield(struct pair_op *pair, struct turn *turn)
{
    struct broker *broker = turn->tenant;
    enum pair_role role = broker->standing.terms.role;
    TRY(check_term(broker, pair, role == ROLE_ACTIVE || role == ROLE_YIELDING));
    broker->standing.terms.role = ROLE_YIELDING;
    standing_note_change(broker);
    return RC_OK;
}

static enum rc promote(struct pair_op *pair, struct turn *turn)
{
    struct broker *broker = turn->tenant;
    struct pair_standing *standing = &broker->standing;
    enum pair_role role = standing->terms.role;
    bool is_forced = pair->action == PAIR_SEIZE;
    TRY(check_term(broker, pair, role == ROLE_PASSIVE || (is_forced && role == ROLE_YIELDING)));
    if (!standing->has_copy) {
        return err_set(&pair->op.err, RC_FORBIDDEN,
                       "its first copy is not complete, so it has nothing to serve");
    }
    if (broker->must_reload) {
        return err_set(&pair->op.err, RC_UNAVAILABLE, "its copy is just being replaced; try again");
    }
    transcript_drop_draft(turn);
    standing->terms.term = next_term(&standing->terms);
    standing->has_leftovers = standing->terms.definitions_only;
    standing->progress.synced_ms = turn->now_ms;
    standing->progress.is_copying = false;
    if (is_forced || standing->terms.definitions_only) {
        standing_plan_gap(turn);
    }
    change_role(broker, ROLE_ACTIVE);
    return RC_OK;
}

static enum rc end(struct pair_op *pair, struct turn *turn)
{
    struct broker *broker = turn->tenant;
    TRY(check_term(broker, pair, broker->standing.terms.role == ROLE_ACTIVE));
    change_role(broker, ROLE_UNPAIRED);
    return RC_OK;
}

/* Until its first copy was whole, it still has what it had before it was paired. */
static enum rc release(struct pair_op *pair, struct turn *turn)
{
    struct broker *broker = turn->tenant;
    TRY(check_term(broker, pair,
                   broker->standing.terms.role == ROLE_PASSIVE && !broker->must_reload));
    transcript_drop_draft(turn);
    if (broker->standing.has_copy) {
        TRY(transcript_keep_definitions(turn, &pair->op.err));
    }
    standing_set_keys(broker, SLICE_NONE);
    change_role(broker, ROLE_UNPAIRED);
    return RC_OK;
}

static enum rc forget_keys(struct pair_op *pair, struct turn *turn)
{
    TRY(check_serving(turn->tenant, &pair->op.err));
    standing_forget_keys(turn->tenant);
    return RC_OK;
}

static enum rc apply(struct shard_op *op, struct turn *turn)
{
    static enum rc (*const actions[PAIR_ACTIONS])(struct pair_op *, struct turn *) = {
        [PAIR_DESCRIBE] = describe, [PAIR_NOTE] = note_progress, [PAIR_FOUND] = found,
        [PAIR_CONSIDER] = consider, [PAIR_ENLIST] = enlist,      [PAIR_MEET] = meet,
        [PAIR_YIELD] = yield,       [PAIR_TAKE_OVER] = promote,  [PAIR_SEIZE] = promote,
        [PAIR_END] = end,           [PAIR_RELEASE] = release,    [PAIR_FORGET_KEYS] = forget_keys,
    };
    struct pair_op *pair = CONTAINER_OF(op, struct pair_op, op);
    const struct broker *broker = turn->tenant;
    enum pair_role role = broker->standing.terms.role;
    TRY(actions[pair->action](pair, turn));
    pair->has_changed_role = broker->standing.terms.role != role;
    pair->standing = broker->standing;
    pair->standing.keys = arena_copy(&pair->arena, broker->standing.keys);
    pair->position = broker->transcript.last_position;
    pair->arrivals = transcript_arrivals(broker);
    pair->load = broker->load;
    return RC_OK;
}

void broker_pair(struct broker *broker, struct pair_op *pair)
{
    broker_submit(broker, &pair->op, FORM_PAIR, apply);
}
