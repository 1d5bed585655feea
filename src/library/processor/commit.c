/* commit.c: stores a work's writes, its marker and its records in one transaction.
 *
 * One of the writes is the carrier, and takes the marker and the records along. With the relay that
 * is all. Without, items keep them in their ledgers: so each write is made on the condition that
 * its item is as it was read, passes that item's ledger on, and the records are sent afterwards.
 *
 * The marker is looked for after the last read. Another delivery that commits before then is found,
 * and one that commits later fails the conditions. */
#include "library/processor/work.h"

#include "base/clock.h"
#include "library/processor/ledger.h"
#include "library/processor/trees.h"

#include <inttypes.h>

struct plan {
    struct hf_work *work;
    struct operation *writes;
    size_t write_count;
    size_t carrier;
    struct cargo cargo; /* The carrier's. */

    struct operation operations[MAX_OPERATIONS];
    size_t count;
    size_t last_on_carrier;
};

/* A whole item carries them at no cost, and one that is deleted cannot keep them. */
static size_t choose_carrier(const struct operation *writes, size_t count)
{
    size_t best = 0;
    for (size_t i = 1; i < count; i++) {
        best = writes[i].verb < writes[best].verb ? i : best;
    }
    return best;
}

/* Makes the write fail unless its item is still as it was seen. */
static enum hf_code guard(struct operation *write, const struct stored_item *seen,
                          struct hf_error *error)
{
    if (write->etag.ptr && !slice_equal(write->etag, seen->etag)) {
        return fail(error, HF_CHANGED, "the item '%.*s' has another ETag", SLICE_ARG(write->id));
    }
    if (write->verb == HF_UPSERT) {
        write->verb = seen->etag.ptr ? HF_REPLACE : HF_CREATE;
    }
    if (write->verb == HF_CREATE) {
        return HF_OK;
    }
    write->etag = seen->etag;
    return seen->etag.ptr
               ? HF_OK
               : fail(error, HF_NOT_FOUND, "there is no item '%.*s'", SLICE_ARG(write->id));
}

static enum hf_code guard_writes(struct plan *plan, struct hf_error *error)
{
    for (size_t i = 0; i < plan->write_count; i++) {
        struct stored_item seen;
        if (work_recall(plan->work, plan->writes[i].id, &seen)) {
            TRY_HF(guard(&plan->writes[i], &seen, error));
        }
    }
    return HF_OK;
}

static bool only_deletes(const struct plan *plan)
{
    return plan->writes[plan->carrier].verb == HF_DELETE;
}

/* Without the relay. Work that only deletes leaves no marker, just the absence of its items. */
static enum hf_code check_is_new(const struct plan *plan, struct hf_error *error)
{
    struct hf_work *work = plan->work;
    if (only_deletes(plan) && work_record_count(work) > 0) {
        return fail(
            error, HF_INVALID,
            "without the relay, work that only deletes has no item to keep its messages in");
    }
    bool finds_any = false;
    for (size_t i = 0; i < plan->write_count; i++) {
        struct stored_item seen;
        if (plan->writes[i].verb != HF_CREATE) {
            TRY_HF(work_see(work, plan->writes[i].id, &seen, error));
            finds_any |= seen.etag.ptr != NULL;
        }
    }
    TRY_HF(work_look_in_items(work, error));
    return only_deletes(plan) && !finds_any ? fail(error, HF_REPEATED, "the items are gone already")
                                            : HF_OK;
}

static struct cargo cargo_for_relay(struct hf_work *work)
{
    struct cargo cargo = {tree_string(slice_from(work->identity->marker))};
    if (work_record_count(work) > 0) {
        cargo.outbox = (struct json){JSON_ARRAY, (uint32_t)work_record_count(work),
                                     .items = (void *)work->records.data};
    }
    return cargo;
}

static void take_over_from(struct ledger *ledger, const struct hf_work *work,
                           const struct operation *write)
{
    uint64_t now_seconds = clock_wall_ms() / SECOND_MS;
    struct stored_item seen;
    if (write->verb != HF_CREATE && work_recall(work, write->id, &seen)) {
        ledger_take_over(ledger, &seen.body,
                         now_seconds -
                             min_u64(work->processor->options.marker_seconds, now_seconds));
    }
}

static struct cargo cargo_to_keep(const struct plan *plan, size_t index)
{
    struct hf_work *work = plan->work;
    struct ledger ledger = {0};
    take_over_from(&ledger, work, &plan->writes[index]);
    if (index == plan->carrier) {
        for (size_t i = 0; i < plan->write_count; i++) {
            if (plan->writes[i].verb == HF_DELETE) {
                take_over_from(&ledger, work, &plan->writes[i]);
            }
        }
        ledger_add_marker(&ledger, slice_from(work->identity->marker), clock_wall_ms() / SECOND_MS);
        for (size_t i = 0; i < work_record_count(work); i++) {
            ledger_add_record(&ledger, (const struct json *)(const void *)work->records.data + i);
        }
    }
    struct cargo cargo = ledger_cargo(&ledger, &work->arena);
    ledger_free(&ledger);
    return cargo;
}

static void add_write(struct plan *plan, size_t index)
{
    struct hf_work *work = plan->work;
    struct operation write = plan->writes[index];
    bool is_carrier = index == plan->carrier;
    if (verb_takes_item(write.verb) && (is_carrier || !work->relays)) {
        struct cargo cargo = is_carrier ? plan->cargo : cargo_to_keep(plan, index);
        write.body = item_with_cargo(&write.body, cargo, &work->arena);
    } else if (is_carrier && plan->cargo.inbox.type != JSON_UNDEFINED) {
        plan->operations[plan->count++] = (struct operation){
            HF_PATCH, write.id, cargo_as_patch(plan->cargo, &work->arena), write.etag};
        write.etag = SLICE_NONE;
    }
    plan->last_on_carrier = is_carrier ? plan->count : plan->last_on_carrier;
    plan->operations[plan->count++] = write;
}

/* Records may be about to go with their items: all of the writes are deletes, or the relay has been
 * enabled since they were made. They are sent first, which changes the items. */
static enum hf_code send_what_would_be_lost(struct plan *plan, struct hf_error *error)
{
    struct hf_work *work = plan->work;
    for (size_t i = 0; i < plan->write_count; i++) {
        struct stored_item seen;
        if (!work_recall(work, plan->writes[i].id, &seen) || item_records(&seen.body)->count == 0) {
            continue;
        }
        TRY_HF(
            dispatch_item(&work->processor->dispatcher, work->container, work->key, seen, error));
        TRY_HF(stored_item_read(work->container, work->key, seen.id, &work->arena, &seen, error));
        work->has_lost_race = item_records(&seen.body)->count == 0;
        return fail(error, HF_CHANGED, "the item '%.*s' holds messages that have not been sent",
                    SLICE_ARG(seen.id));
    }
    return HF_OK;
}

static enum hf_code make_plan(struct plan *plan, struct hf_error *error)
{
    struct hf_work *work = plan->work;
    plan->carrier = choose_carrier(plan->writes, plan->write_count);
    if (!work->relays) {
        TRY_HF(check_is_new(plan, error));
    }
    TRY_HF(guard_writes(plan, error));
    if (!work->relays && !only_deletes(plan)) {
        plan->cargo = cargo_to_keep(plan, plan->carrier);
    } else {
        TRY_HF(send_what_would_be_lost(plan, error));
        plan->cargo = work->relays ? cargo_for_relay(work) : (struct cargo){0};
    }
    for (size_t i = 0; i < plan->write_count; i++) {
        add_write(plan, i);
    }
    return HF_OK;
}

/* The relay refuses to patch an item that still has its ledger from before. */
static enum hf_code drop_old_ledger(struct hf_work *work, struct slice id, struct hf_error *error)
{
    struct stored_item item;
    TRY_HF(work_see(work, id, &item, error));
    if (!item_has_ledger(&item.body)) {
        return HF_INVALID;
    }
    struct operation patch = {HF_PATCH, id, patch_to_drop_ledger(&work->arena), item.etag};
    enum hf_code code = transaction_run(
        &(struct transaction){work->container, work->key, &patch, 1, .needs_relay = true}, error);
    work->has_lost_race = code == HF_OK || code == HF_CHANGED;
    return work->has_lost_race ? fail(error, HF_CHANGED, "the item has changed") : code;
}

/* The relay may have been enabled or disabled since the work began. */
static enum hf_code judge_invalid(struct hf_work *work, const struct operation *culprit,
                                  struct hf_error *error)
{
    TRY_HF(container_refresh(work->container, error));
    work->has_lost_race = work->container->relays != work->relays;
    if (!work->has_lost_race && work->relays && culprit && culprit->verb == HF_PATCH) {
        return drop_old_ledger(work, culprit->id, error);
    }
    return HF_INVALID;
}

static enum hf_code judge_clash(struct hf_work *work, const struct operation *culprit,
                                struct hf_error *error)
{
    struct stored_item seen;
    if (!work_recall(work, culprit->id, &seen)) {
        return error->code;
    }
    struct hf_error ignored;
    struct stored_item now;
    work->has_lost_race = error->code == HF_CHANGED ||
                          stored_item_read(work->container, work->key, seen.id, &work->arena, &now,
                                           &ignored) != HF_OK ||
                          !slice_equal(now.etag, seen.etag);
    return error->code;
}

/* Tells a write that someone else's has overtaken from one that is wrong in itself. */
static enum hf_code judge_refusal(struct plan *plan, size_t index, struct hf_error *error)
{
    const struct operation *culprit = index < plan->count ? &plan->operations[index] : NULL;
    uint32_t markers = cargo_marker_count(plan->cargo);
    if (error->code == HF_TOO_BIG && markers > 1) {
        return fail_within(error,
                           "the item '%.*s' remembers %" PRIu32 " messages, as marker_seconds asks",
                           SLICE_ARG(plan->writes[plan->carrier].id), markers);
    }
    if (error->code == HF_INVALID) {
        struct hf_error finding;
        enum hf_code code = judge_invalid(plan->work, culprit, &finding);
        *error = code == HF_INVALID ? *error : finding;
        return code;
    }
    bool is_clash =
        error->code == HF_CHANGED || error->code == HF_EXISTS || error->code == HF_NOT_FOUND;
    return culprit && is_clash ? judge_clash(plan->work, culprit, error) : error->code;
}

static enum hf_code send_records(const struct plan *plan, const struct hf_item *carrier,
                                 struct hf_error *error)
{
    struct hf_work *work = plan->work;
    const struct json_member records = {SLICE(OUTBOX), plan->cargo.outbox};
    struct stored_item item = {plan->writes[plan->carrier].id, slice_from(carrier->etag),
                               tree_object(&records, 1, &work->arena)};
    return dispatch_item(&work->processor->dispatcher, work->container, work->key, item, error);
}

enum hf_code work_commit(struct hf_work *work, struct hf_error *error)
{
    if (work_write_count(work) == 0 && work_record_count(work) > 0) {
        return fail(error, HF_INVALID, "messages need a write to be committed with");
    }
    if (work_write_count(work) == 0) {
        /* The handler may have found its work done, by a delivery that has yet to send. */
        return work->container && !work->relays ? work_look_in_items(work, error) : HF_OK;
    }
    struct plan plan = {work, (void *)work->writes.data, work_write_count(work)};
    TRY_HF(make_plan(&plan, error));
    bool sends = !work->relays && plan.cargo.outbox.type != JSON_UNDEFINED;
    struct hf_item *results =
        sends ? arena_zeroed(&work->arena, plan.count * sizeof *results) : NULL;
    struct transaction transaction = {work->container, work->key,    plan.operations,
                                      plan.count,      work->relays, results};
    enum hf_code code = transaction_run(&transaction, error);
    if (code != HF_OK) {
        code = judge_refusal(&plan, transaction.culprit, error);
    } else if (sends) {
        code = send_records(&plan, &results[plan.last_on_carrier], error);
    }
    for (size_t i = 0; sends && i < plan.count; i++) {
        hf_item_free(&results[i]);
    }
    return code;
}
