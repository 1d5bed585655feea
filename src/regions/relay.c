/* relay.c: takes a change of the catalog to the hub. The request is this region's vector of the
 * catalog and the op. The answer is what it lacks of the hub's catalog, and the op's result. */
#include "regions/state.h"

static const uint64_t SPREAD_PATIENCE_MS = 2 * SECOND_MS;

enum {
    LONGEST_PAUSE_MS = 32
};

static bool has_spread(struct regions *regions, struct slice vector)
{
    struct region_view view = documents_view(regions->documents);
    struct link_survey survey;
    struct err err;
    if (documents_survey_links(regions->documents, vector, &survey, &err) != RC_OK) {
        return false;
    }
    for (uint32_t member = 0; member < MAX_REGIONS; member++) {
        if (view_has_peer(view, member) && survey.links[member].is_connected &&
            !(survey.informed >> member & 1)) {
            return false;
        }
    }
    return true;
}

void await_spread(struct regions *regions)
{
    struct buffer vector = {0};
    documents_put_catalog_vector(regions->documents, &vector);
    uint64_t deadline_ms = clock_steady_ms() + SPREAD_PATIENCE_MS;
    for (uint64_t pause_ms = 1; !has_spread(regions, buffer_slice(&vector)) &&
                                clock_steady_ms() < deadline_ms && !regions->is_retiring;
         pause_ms = min_u64(2 * pause_ms, LONGEST_PAUSE_MS)) {
        clock_sleep_ms(pause_ms);
    }
    buffer_free(&vector);
}

enum rc regions_change_topology(struct regions *regions, const struct topology *topology,
                                struct err *err)
{
    TRY(documents_merge_topology(regions->documents, topology, err));
    await_spread(regions);
    return RC_OK;
}

/* So that a client which goes on to any region finds what it has made. */
static enum rc change_and_spread(struct regions *regions, struct catalog_op *change,
                                 struct err *err)
{
    if (documents_call_catalog_here(regions->documents, change) != RC_OK) {
        *err = change->op.err;
        return err->code;
    }
    await_spread(regions);
    return RC_OK;
}

enum rc serve_catalog_change(struct regions *regions, struct reader request, struct buffer *answer,
                             struct err *err)
{
    TRY(check_not_isolated(regions, err));
    struct buffer known = {0};
    struct catalog_op change = {0};
    buffer_set(&known, take_sized(&request));
    struct courier courier = {.in = request};
    catalog_op_form->carry_request(&courier, &change);
    enum rc rc = change.op.err.code;
    *err = change.op.err;
    if (rc == RC_OK && courier.in.failed) {
        rc = err_set(err, RC_INVALID, "the change of the catalog is malformed");
    }
    if (rc == RC_OK) {
        /* Even a refusal, such as "it exists", may rest on what the other has yet to hear of. */
        struct buffer catalog = {0};
        struct err outcome = {0};
        change_and_spread(regions, &change, &outcome);
        documents_put_catalog(regions->documents, &known, &catalog);
        put_sized(answer, buffer_slice(&catalog));
        carry_failure(&(struct courier){.out = answer}, &outcome);
        if (outcome.code == RC_OK) {
            catalog_op_form->carry_answer(&(struct courier){.out = answer}, &change);
        }
        buffer_free(&catalog);
    }
    resource_release(change.definition);
    buffer_free(&known);
    return rc;
}

static enum rc take_answer(struct regions *regions, struct catalog_op *change, struct reader answer)
{
    struct err *err = &change->op.err;
    TRY(documents_merge_catalog(regions->documents, take_sized(&answer), err));
    TRY(wire_take_outcome(&answer, err));
    catalog_op_form->carry_answer(&(struct courier){.in = answer}, change);
    return err->code;
}

static enum rc send_to_hub(struct regions *regions, uint32_t hub, struct catalog_op *change)
{
    struct err *err = &change->op.err;
    struct buffer vector = {0};
    struct buffer request = {0};
    struct buffer answer = {0};
    documents_put_catalog_vector(regions->documents, &vector);
    put_sized(&request, buffer_slice(&vector));
    catalog_op_form->carry_request(&(struct courier){.out = &request}, change);
    enum rc rc = check_not_isolated(regions, err);
    if (rc == RC_OK) {
        rc = call_member(regions, hub, CALL_CHANGE_CATALOG, buffer_slice(&request), &answer, err);
    }
    if (rc == RC_OK) {
        rc = take_answer(regions, change, (struct reader){buffer_slice(&answer)});
    } else {
        err_prefix(err, "databases and containers are changed through the account's first region");
    }
    buffer_free(&vector);
    buffer_free(&request);
    buffer_free(&answer);
    return rc;
}

struct relayed_change {
    struct task task;
    struct regions *regions;
    struct catalog_op *change;
};

static void relay(struct task *task)
{
    struct relayed_change *relayed = CONTAINER_OF(task, struct relayed_change, task);
    struct regions *regions = relayed->regions;
    struct catalog_op *change = relayed->change;
    struct shard_op submitted = change->op;
    struct region_view view = documents_view(regions->documents);
    enum rc rc = view.hub == view.own || view.hub == NO_MEMBER
                     ? change_and_spread(regions, change, &change->op.err)
                     : send_to_hub(regions, view.hub, change);
    change->op.err.code = rc;
    change->op.reply_to = submitted.reply_to;
    change->op.done = submitted.done;
    shard_op_answer(&change->op);
    free(relayed);
}

void relay_catalog_change(struct account_hooks *hooks, struct catalog_op *change)
{
    struct relayed_change *relayed = NEW(struct relayed_change);
    relayed->regions = CONTAINER_OF(hooks, struct regions, hooks);
    relayed->change = change;
    executor_post(pool_executor(relayed->regions->relays), &relayed->task, relay);
}
