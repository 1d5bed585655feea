/* pair_orders.c: an operator's orders to pair, promote and unpair a namespace. */
#include "base/random.h"
#include "regions/state.h"

/* Together they are inside the time for which one region waits for another. */
static const uint64_t READY_PATIENCE_MS = 3 * SECOND_MS;
static const uint64_t DRAIN_PATIENCE_MS = 12 * SECOND_MS;

/* Clients are turned away while the rest is shipped, so that must be little. */
static const uint64_t MAX_LAG_TO_DRAIN_MS = 10 * SECOND_MS;

enum {
    PAUSE_MS = 10
};

struct errand {
    struct regions *regions;
    struct side side;
    struct pair_order order;
    struct pair_report report; /* The latest. */
};

static void carry_order(struct courier *courier, struct pair_order *order)
{
    CARRY(courier, order->deed);
    carry_slice(courier, &order->space);
    carry_slice(courier, &order->partner);
    CARRY(courier, order->definitions_only);
    CARRY(courier, order->overwrites);
    CARRY(courier, order->is_forced);
}

static bool is_in_step(const struct pair_report *report)
{
    return report->is_connected && !report->is_copying && report->lag_ms < MAX_LAG_TO_DRAIN_MS;
}

static bool is_active(const struct pair_report *report)
{
    return report->terms.role == ROLE_ACTIVE;
}

static bool is_unpaired(const struct pair_report *report)
{
    return report->terms.role == ROLE_UNPAIRED;
}

static bool is_ready_or_active(const struct pair_report *report)
{
    return is_in_step(report) || is_active(report);
}

/* Returns whether it came to hold. */
static bool await(struct errand *errand, bool (*holds)(const struct pair_report *report),
                  uint64_t patience_ms)
{
    uint64_t deadline_ms = clock_steady_ms() + patience_ms;
    struct err err;
    liaisons_wake(errand->regions);
    while (side_report(&errand->side, &errand->report, &err) != RC_OK || !holds(&errand->report)) {
        if (clock_steady_ms() >= deadline_ms || errand->regions->is_retiring) {
            return false;
        }
        clock_sleep_ms(PAUSE_MS);
    }
    return true;
}

static enum rc ask(struct errand *errand, enum pair_action action, struct err *err)
{
    struct pair_terms theirs;
    struct partner_request request = {errand->report.terms.partner, action,
                                      errand->order.overwrites};
    return partner_ask(errand->regions, &errand->side, request, &theirs, err);
}

static enum rc act(struct errand *errand, enum pair_action action, struct err *err)
{
    struct pair_op pair = {.action = action, .terms = errand->report.terms};
    TRY(side_act(&errand->side, &pair, err));
    errand->report.terms = pair.standing.terms;
    return RC_OK;
}

static enum rc refuse_partner(const struct errand *errand, struct err *err)
{
    return err_wrap(err, "the namespace '%.*s' of the region '%.*s'",
                    SLICE_ARG(errand->side.space->name), SLICE_ARG(errand->order.partner));
}

/* This side goes first. If the other then fails to follow suit, this one still serves. */
static enum rc pair(struct errand *errand, struct err *err)
{
    struct topology topology;
    uint32_t member = 0;
    TRY(find_member(errand->regions, errand->order.partner, &member, err));
    documents_topology(errand->regions->documents, &topology);
    if (member == topology.own) {
        return err_set(err, RC_INVALID, "name another region than '%s', to be its passive side",
                       topology.members[member].name);
    }
    if (is_active(&errand->report) && !errand->report.has_met) {
        TRY(act(errand, PAIR_END, err)); /* A crash has left it half made. */
    }
    if (!is_unpaired(&errand->report)) {
        return err_set(err, RC_PRECONDITION, "the namespace is paired with '%s' already",
                       errand->report.partner);
    }
    struct pair_terms *terms = &errand->report.terms;
    *terms = (struct pair_terms){.definitions_only = errand->order.definitions_only,
                                 .partner = topology.members[member].joined_ms};
    while (terms->id == 0) {
        random_fill(&terms->id, sizeof terms->id);
    }
    TRY(ask(errand, PAIR_CONSIDER, err) == RC_OK ? RC_OK : refuse_partner(errand, err));
    TRY(act(errand, PAIR_FOUND, err));
    if (ask(errand, PAIR_ENLIST, err) != RC_OK) {
        act(errand, PAIR_END, &(struct err){0});
        return refuse_partner(errand, err);
    }
    await(errand, is_in_step, READY_PATIENCE_MS);
    return RC_OK;
}

/* The follower takes over when it has the last round, even if this is interrupted. */
static enum rc drain(struct errand *errand, struct err *err)
{
    const struct pair_report *report = &errand->report;
    if (report->terms.role == ROLE_YIELDING) {
        return err_set(err, RC_PRECONDITION,
                       "it is handing over to '%s'; only a forced promotion takes it back",
                       report->partner);
    }
    if (!await(errand, is_ready_or_active, READY_PATIENCE_MS)) {
        const char *state = report->is_copying ? "is still copying from" : "is far behind";
        return err_set(err, RC_UNAVAILABLE,
                       "it %s the active side; wait, or force its promotion without what it lacks",
                       report->is_connected ? state : "is out of touch with");
    }
    if (!is_active(report) && ask(errand, PAIR_YIELD, err) != RC_OK) {
        return await(errand, is_active, 0) ? RC_OK : err_wrap(err, "have the active side yield");
    }
    if (!await(errand, is_active, DRAIN_PATIENCE_MS)) {
        return err_set(err, RC_TIMEOUT,
                       "'%s' has stopped serving, and is still handing over; the promotion goes on",
                       report->partner);
    }
    return RC_OK;
}

static enum rc promote(struct errand *errand, struct err *err)
{
    if (is_active(&errand->report)) {
        return RC_OK;
    }
    TRY(errand->order.is_forced ? side_seize(&errand->side, errand->report.terms, err)
                                : drain(errand, err));
    /* An old primary that is in reach stands down before the operator is answered. */
    if (ask(errand, PAIR_MEET, &(struct err){0}) == RC_OK) {
        await(errand, is_in_step, READY_PATIENCE_MS);
    }
    return RC_OK;
}

/* So that the two can be paired again at once. */
static void await_release(struct errand *errand)
{
    uint64_t deadline_ms = clock_steady_ms() + READY_PATIENCE_MS;
    struct pair_terms theirs;
    struct err err;
    while (partner_meet(errand->regions, &errand->side, &theirs, &err) == RC_OK &&
           theirs.role != ROLE_UNPAIRED && clock_steady_ms() < deadline_ms) {
        clock_sleep_ms(PAUSE_MS);
    }
}

static enum rc unpair_from_passive(struct errand *errand, struct err *err)
{
    struct pair_op described;
    if (errand->order.is_forced) {
        TRY(side_describe(&errand->side, &described, err));
        return side_release(&errand->side, &described.standing, err);
    }
    if (ask(errand, PAIR_END, err) != RC_OK) {
        return err_wrap(err, "it is passive here, and the active side cannot be unpaired; promote "
                             "this one first, or force it and lose its copy");
    }
    await(errand, is_unpaired, READY_PATIENCE_MS);
    return RC_OK;
}

static enum rc unpair(struct errand *errand, struct err *err)
{
    if (errand->report.terms.role == ROLE_PASSIVE) {
        return unpair_from_passive(errand, err);
    }
    if (errand->report.terms.role == ROLE_YIELDING) {
        return err_set(err, RC_PRECONDITION, "a promotion is under way; let it end, or force one");
    }
    TRY(act(errand, PAIR_END, err));
    await_release(errand);
    return RC_OK;
}

static enum rc refuse_unpaired(const struct side *side, struct err *err)
{
    return err_set(err, RC_NOT_FOUND, "the namespace '%.*s' is not paired in that region",
                   SLICE_ARG(side->space->name));
}

enum rc serve_pair_order(struct regions *regions, struct reader request, struct buffer *answer,
                         struct err *err)
{
    (void)answer;
    struct errand errand = {regions};
    struct courier courier = {.in = request};
    carry_order(&courier, &errand.order);
    if (courier.in.failed || errand.order.deed >= PAIR_DEEDS) {
        return err_set(err, RC_INVALID, "the order is malformed");
    }
    TRY(side_named(regions, errand.order.space, &errand.side, err));
    TRY(side_report(&errand.side, &errand.report, err));
    if (errand.order.deed == DEED_PAIR) {
        return pair(&errand, err);
    }
    if (errand.order.deed == DEED_FORGET_KEYS) {
        return act(&errand, PAIR_FORGET_KEYS, err);
    }
    if (is_unpaired(&errand.report)) {
        return refuse_unpaired(&errand.side, err);
    }
    return errand.order.deed == DEED_PROMOTE ? promote(&errand, err) : unpair(&errand, err);
}

enum rc regions_order_pair(struct regions *regions, struct slice name, struct pair_order order,
                           struct err *err)
{
    uint32_t member = documents_view(regions->documents).own;
    TRY(name.ptr ? find_member(regions, name, &member, err) : RC_OK);
    struct buffer request = {0};
    struct buffer answer = {0};
    carry_order(&(struct courier){.out = &request}, &order);
    enum rc rc =
        call_member(regions, member, CALL_PAIR_ORDER, buffer_slice(&request), &answer, err);
    buffer_free(&request);
    buffer_free(&answer);
    return rc;
}
