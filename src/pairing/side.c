#include "pairing/side.h"

#include "base/report.h"
#include "pairing/inventory.h"

static enum rc call(const struct side *side, struct pair_op *pair, struct err *err)
{
    SHARD_AWAIT(&pair->op, broker_pair(side->space->broker, pair));
    *err = pair->op.err;
    return err->code;
}

enum rc side_act(const struct side *side, struct pair_op *pair, struct err *err)
{
    enum rc rc = call(side, pair, err);
    arena_free(&pair->arena);
    pair->standing.keys = SLICE_NONE;
    if (rc == RC_OK && pair->has_changed_role) {
        report(SEVERITY_INFO, "the namespace '%.*s' is now %s here", SLICE_ARG(side->space->name),
               pair_role_name(pair->standing.terms.role));
    }
    return rc;
}

enum rc side_describe(const struct side *side, struct pair_op *out, struct err *err)
{
    *out = (struct pair_op){.action = PAIR_DESCRIBE};
    return side_act(side, out, err);
}

enum rc side_greet(const struct side *side, struct buffer *out, struct err *err)
{
    struct pair_op described = {.action = PAIR_DESCRIBE};
    if (call(side, &described, err) == RC_OK) {
        struct topology topology;
        struct buffer keys = {0};
        documents_topology(side->documents, &topology);
        key_set_put(&keys,
                    &(struct key_set){topology.own_joined_ms, side->space->access, side->blob_key});
        buffer_append(&keys, described.standing.keys);
        carry_terms(&(struct courier){.out = out}, &described.standing.terms);
        put_sized(out, buffer_slice(&keys));
        buffer_free(&keys);
    }
    arena_free(&described.arena);
    return err->code;
}

struct pair_op greeting_take(struct reader *reader, enum pair_action action)
{
    struct pair_op pair = {.action = action};
    struct courier courier = {.in = *reader};
    carry_terms(&courier, &pair.terms);
    *reader = courier.in;
    pair.keys = take_sized(reader);
    return pair;
}

static uint64_t find_end(void *inventory, const struct mark *mark)
{
    const struct listed_partition *partition =
        inventory_find_partition(inventory, mark_hub(mark), mark->partition);
    return partition ? partition->lineage.end : NEVER;
}

/* In this order, so that a consumer which has begun meanwhile never seems to be past the end. */
static enum rc clamp_checkpoints(const struct side *side, struct err *err)
{
    struct buffer marks = {0};
    struct inventory inventory = {0};
    enum rc rc = own_marks_collect(side_marks(side), &marks, err);
    if (rc == RC_OK) {
        rc = inventory_take(side, &inventory, err);
    }
    if (rc == RC_OK) {
        rc = checkpoints_clamp(side->checkpoints, buffer_slice(&marks), find_end, &inventory, err);
    }
    inventory_free(&inventory);
    buffer_free(&marks);
    return rc;
}

/* A checkpoint that stays past the end lies in the gap, and so still leads to the next event. */
enum rc side_seize(const struct side *side, struct pair_terms terms, struct err *err)
{
    TRY(side_act(side, &(struct pair_op){.action = PAIR_SEIZE, .terms = terms}, err));
    if (clamp_checkpoints(side, err) != RC_OK) {
        report(SEVERITY_WARNING, "cannot move checkpoints back to the events that are here: %s",
               err->text);
    }
    return RC_OK;
}

static uint64_t keep_nothing(void *context, const struct listed_partition *partition)
{
    (void)context;
    (void)partition;
    return 0;
}

/* The checkpoints first: one that outlived its events would have later ones skipped. */
static enum rc drop_events(const struct side *side, struct err *err)
{
    struct buffer marks = {0};
    struct buffer deletions = {0};
    struct inventory inventory = {0};
    enum rc rc = own_marks_collect(side_marks(side), &marks, err);
    mark_sets_compare(buffer_slice(&marks), SLICE_NONE, &deletions);
    if (rc == RC_OK) {
        rc = checkpoints_mirror(side->checkpoints, buffer_slice(&deletions), err);
    }
    if (rc == RC_OK) {
        rc = inventory_take(side, &inventory, err);
    }
    if (rc == RC_OK) {
        rc = inventory_cut_back(side, &inventory, keep_nothing, NULL, err);
    }
    inventory_free(&inventory);
    buffer_free(&deletions);
    buffer_free(&marks);
    return rc;
}

enum rc side_release(const struct side *side, const struct pair_standing *standing, struct err *err)
{
    TRY(standing->has_copy && !standing->terms.definitions_only ? drop_events(side, err) : RC_OK);
    return side_act(side, &(struct pair_op){.action = PAIR_RELEASE, .terms = standing->terms}, err);
}

uint32_t partner_member(const struct topology *topology, uint64_t partner)
{
    uint32_t member = 0;
    while (member < MAX_REGIONS && (topology->members[member].joined_ms != partner ||
                                    !member_replicates(&topology->members[member]))) {
        member++;
    }
    return member;
}

static uint64_t excess(uint64_t count, uint64_t over)
{
    return count - min_u64(over, count);
}

static enum rc count_made(const struct side *side, const struct pair_op *described,
                          struct pair_tally *out, struct err *err)
{
    struct partition_list partitions = {0};
    enum rc rc = side_list_shipped(side, described->standing.terms, false, &partitions, err);
    *out = (struct pair_tally){described->arrivals, events_in(&partitions)};
    arena_free(&partitions.arena);
    return rc;
}

enum rc side_report(const struct side *side, struct pair_report *out, struct err *err)
{
    struct pair_op described;
    TRY(side_describe(side, &described, err));
    const struct pair_standing *standing = &described.standing;
    struct pair_progress progress = standing->progress;
    enum pair_role role = standing->terms.role;
    if (role == ROLE_ACTIVE || role == ROLE_YIELDING) {
        TRY(count_made(side, &described, &progress.made, err));
    }
    uint64_t now_ms = side_wall_ms(side);
    *out = (struct pair_report){
        .terms = standing->terms,
        .has_met = standing->has_met,
        .is_connected = progress_is_live(&progress, now_ms),
        .is_copying = progress.is_copying,
        .is_promotable = !role_serves(role) && standing->has_copy,
        .lag_ms = excess(now_ms, progress.synced_ms),
        .lag = {excess(progress.made.messages, progress.held.messages),
                excess(progress.made.events, progress.held.events)},
    };
    struct topology topology;
    documents_topology(side->documents, &topology);
    uint32_t member = partner_member(&topology, standing->terms.partner);
    if (member != NO_MEMBER) {
        memcpy(out->partner, topology.members[member].name, sizeof out->partner);
    }
    return RC_OK;
}

const char *pair_role_name(enum pair_role role)
{
    static const char *const names[PAIR_ROLES] = {"unpaired", "active", "yielding", "passive"};
    return names[role];
}
