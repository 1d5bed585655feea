#include "documents/forms.h"

#include "base/atomic.h"
#include "documents/outbox/records.h"
#include "documents/read.h"
#include "documents/state.h"
#include "documents/write.h"

static void carry_precondition(struct courier *courier, struct precondition *precondition)
{
    carry_slice(courier, &precondition->if_match);
    carry_slice(courier, &precondition->if_none_match);
}

/* The catalog */

static void carry_catalog_change(struct courier *courier, void *op)
{
    struct catalog_op *change = op;
    const struct resource *given = change->definition;
    enum resource_kind kind = given ? given->kind : RESOURCE_DATABASE;
    struct slice text = given ? given->settings.text : SLICE_NONE;
    CARRY(courier, change->action);
    CARRY(courier, change->number);
    carry_precondition(courier, &change->precondition);
    CARRY(courier, change->throughput.units_per_second);
    CARRY(courier, change->throughput.autoscale);
    carry_slice(courier, &change->outbox.space);
    carry_slice(courier, &change->outbox.targets);
    CARRY(courier, change->outbox.is_paused);
    CARRY(courier, kind);
    carry_slice(courier, &text);
    if (courier_takes(courier) && text.ptr) {
        resource_parse(kind, text, &change->definition, &change->op.err);
    }
}

static void carry_catalog_result(struct courier *courier, void *op)
{
    struct catalog_op *change = op;
    CARRY(courier, change->action);
    if (change->action == CATALOG_DELETE) {
        return;
    }
    if (!courier_takes(courier)) {
        resource_put(courier->out, change->definition);
        return;
    }
    resource_release(change->definition);
    change->definition = NULL;
    resource_take(courier->in.rest, &change->definition, &change->op.err);
}

static void release_definition(void *op)
{
    resource_release(((struct catalog_op *)op)->definition);
}

static void carry_account_request(struct courier *courier, void *op)
{
    struct account_op *request = op;
    CARRY(courier, request->action);
    carry_slice(courier, &request->argument);
}

static void carry_survey(struct courier *courier, void *op)
{
    struct link_survey *survey = &((struct account_op *)op)->survey;
    CARRY(courier, survey->informed);
    for (size_t i = 0; i < MAX_REGIONS; i++) {
        CARRY(courier, survey->links[i].is_connected);
        CARRY(courier, survey->links[i].has_caught_up);
        CARRY(courier, survey->links[i].is_drained);
        CARRY(courier, survey->links[i].lag_ms);
    }
}

DEFINE_SUBMIT(documents_change_catalog_here)
DEFINE_SUBMIT(account_op_submit)

const struct op_form catalog_forms[CATALOG_FORMS] = {
    [FORM_CHANGE_RESOURCE] = {sizeof(struct catalog_op), submit_documents_change_catalog_here,
                              carry_catalog_change, carry_catalog_result,
                              .release = release_definition},
    [FORM_ACCOUNT] = {sizeof(struct account_op), submit_account_op_submit, carry_account_request,
                      carry_survey},
};

const struct op_form *const catalog_op_form = &catalog_forms[FORM_CHANGE_RESOURCE];

/* Ranges */

static enum rc find_container(struct documents *documents, uint32_t number, uint64_t position,
                              const struct resource **out, struct err *err)
{
    TRY(documents_check_catalog(documents, err));
    if (number == PROBE_CONTAINER) {
        *out = resource_share(documents->probe);
        return RC_OK;
    }
    if (atomic_load(&documents->published.position) < position) {
        return err_set(err, RC_UNAVAILABLE, "the range's node has yet to hear of its container");
    }
    *out = documents_find(documents, number);
    return *out ? RC_OK : err_set(err, RC_NOT_FOUND, "the container has been deleted");
}

/* The owner gets a reference to its own copy of the container. False if it has none. */
static bool carry_range(struct courier *courier, const struct resource **container,
                        struct range **range, struct err *err)
{
    if (!courier_takes(courier)) {
        put_varint(courier->out, (*container)->number);
        put_varint(courier->out, (*container)->position);
        put_varint(courier->out, (*range)->ordinal);
        return true;
    }
    const struct range_shard *home = courier->tenant;
    uint32_t number = (uint32_t)take_varint(&courier->in);
    if (find_container(home->documents, number, take_varint(&courier->in), container, err)) {
        return false;
    }
    struct range_set *set = (*container)->ranges;
    *range = &set->ranges[take_below(&courier->in, set->count)];
    return true;
}

/* So that the node that asked can make and judge session tokens. */
static void carry_session_numbers(struct courier *courier, struct range *range)
{
    size_t count = documents_view(range->home->documents).member_span;
    CARRY(courier, count);
    for (size_t i = 0; i < min_u64(count, MAX_REGIONS); i++) {
        uint64_t held = atomic_load(&range->held_numbers[i]);
        uint64_t shown = atomic_load(&range->shown_numbers[i]);
        CARRY(courier, held);
        CARRY(courier, shown);
        atomic_raise(&range->shown_numbers[i], shown);
        atomic_raise(&range->held_numbers[i], held);
    }
}

static void put_operation(struct courier *courier, struct item_operation *operation)
{
    struct buffer source = {0};
    if (operation->action == ITEM_PATCH || effects_count(&operation->draft.effects) > 0) {
        json_write(&source, operation->source);
    }
    put_sized(courier->out, record_name(operation->address));
    put_sized(courier->out, source.len > 0 ? buffer_slice(&source) : operation->draft.body);
    buffer_free(&source);
}

static enum rc take_operation(struct courier *courier, const struct item_write *write,
                              struct item_operation *operation)
{
    operation->address = record_address(write->range, take_sized(&courier->in), courier->arena);
    return item_operation_restore(write->container, take_sized(&courier->in), courier->arena,
                                  operation);
}

static void carry_write(struct courier *courier, void *op)
{
    struct item_write *write = op;
    if (!carry_range(courier, &write->container, &write->range, &write->op.err)) {
        return;
    }
    CARRY(courier, write->mode);
    CARRY(courier, write->needs_outbox);
    write->operations = carry_list(courier, write->operations, &write->count, sizeof(void *));
    for (size_t i = 0; i < write->count && write->op.err.code == RC_OK; i++) {
        if (courier_takes(courier)) {
            write->operations[i] = ARENA_NEW(courier->arena, struct item_operation);
            write->operations[i]->address.range = write->range;
        }
        struct item_operation *operation = write->operations[i];
        CARRY(courier, operation->action);
        carry_precondition(courier, &operation->precondition);
        carry_slice(courier, &operation->marker);
        CARRY(courier, operation->state);
        if (operation->state == OPERATION_FAILED) {
            carry_failure(courier, &operation->err);
        } else if (!courier_takes(courier)) {
            put_operation(courier, operation);
        } else if (take_operation(courier, write, operation) != RC_OK) {
            write->op.err = operation->err;
        }
    }
}

/* A body that came with the request does not go back. */
static void carry_version(struct courier *courier, struct item_operation *operation)
{
    bool has_sent_body = operation->action <= ITEM_REPLACE;
    if (courier_takes(courier)) {
        operation->version = version_take(&courier->in);
        operation->version.body = has_sent_body ? operation->draft.body : operation->version.body;
        return;
    }
    struct version version = operation->version;
    version.seen = SLICE_NONE;
    version.body = has_sent_body ? SLICE("") : version.body;
    version_put(courier->out, &version);
}

static void carry_written(struct courier *courier, void *op)
{
    struct item_write *write = op;
    courier_unload_into(courier, &write->arena);
    carry_session_numbers(courier, write->range);
    for (size_t i = 0; i < write->count; i++) {
        struct item_operation *operation = write->operations[i];
        CARRY(courier, operation->state);
        CARRY(courier, operation->created);
        CARRY(courier, operation->is_repeat);
        CARRY(courier, operation->charge);
        carry_failure(courier, &operation->err);
        if (operation->state == OPERATION_DONE) {
            carry_version(courier, operation);
        }
    }
}

/* A lone read that memory can answer need not wait for a turn. */
static void submit_write(void *home, void *op)
{
    struct item_write *write = op;
    bool is_lone_read = write->count == 1 && write->operations[0]->action == ITEM_READ;
    struct item_operation *read = is_lone_read ? write->operations[0] : NULL;
    struct documents *documents = ((struct range_shard *)home)->documents;
    if (read && read->precondition.if_match.len == 0 &&
        item_read_cached(documents, read->address, &write->arena, &read->version, &read->err) &&
        read->err.code == RC_OK) {
        read->state = OPERATION_DONE;
        read->charge = charge_for_read(read->version.body.len);
        shard_op_answer(&write->op);
        return;
    }
    if (read) {
        read->err.code = RC_OK;
    }
    item_write_submit(write);
}

static void release_write(void *op)
{
    resource_release((struct resource *)((struct item_write *)op)->container);
}

static void carry_opening(struct courier *courier, void *op)
{
    struct opening_op *opening = op;
    carry_range(courier, &opening->container, &opening->range, &opening->op.err);
}

static void carry_opened(struct courier *courier, void *op)
{
    struct opening_op *opening = op;
    CARRY(courier, opening->follows_policy);
    carry_session_numbers(courier, opening->range);
}

static void submit_opening(void *home, void *op)
{
    (void)home;
    range_submit_opening(op);
}

static void release_opening(void *op)
{
    resource_release((struct resource *)((struct opening_op *)op)->container);
}

static void carry_clearing(struct courier *courier, void *op)
{
    struct clearing_op *clearing = op;
    CARRY(courier, clearing->id.shard);
    CARRY(courier, clearing->id.range);
    CARRY(courier, clearing->keeps_log);
}

DEFINE_SUBMIT(range_submit_clearing)

static void carry_outbox_request(struct courier *courier, void *op)
{
    struct outbox_op *request = op;
    if (carry_range(courier, &request->container, &request->range, &request->op.err)) {
        CARRY(courier, request->action);
        request->names = carry_slices(courier, request->names, &request->count);
        carry_slice(courier, &request->reason);
    }
}

static void carry_outbox_answer(struct courier *courier, void *op)
{
    struct outbox_op *request = op;
    CARRY(courier, request->taken);
    CARRY(courier, request->found);
}

static void submit_outbox_request(void *home, void *op)
{
    (void)home;
    outbox_op_submit(op);
}

static void release_outbox_request(void *op)
{
    resource_release((struct resource *)((struct outbox_op *)op)->container);
}

/* Replication */

static void carry_merge(struct courier *courier, void *op)
{
    struct range_merge *merge = op;
    if (carry_range(courier, &merge->container, &merge->range, &merge->op.err)) {
        CARRY(courier, merge->member);
        CARRY(courier, merge->subscription);
        carry_slice(courier, &merge->pieces);
        carry_slice(courier, &merge->held);
        carry_slice(courier, &merge->resume);
    }
}

static void carry_merged(struct courier *courier, void *op)
{
    struct range_merge *merge = op;
    courier_unload_into(courier, &merge->arena);
    carry_slice(courier, &merge->held);
    carry_slice(courier, &merge->resume);
    CARRY(courier, merge->taken);
    CARRY(courier, merge->origin);
    carry_session_numbers(courier, merge->range);
}

static void submit_merge(void *home, void *op)
{
    (void)home;
    range_merge_submit(op);
}

static void release_merge(void *op)
{
    resource_release((struct resource *)((struct range_merge *)op)->container);
}

static uint32_t index_of(const struct range_shard *home)
{
    return (uint32_t)(home - home->documents->item_shards);
}

static void carry_watch(struct courier *courier, void *op)
{
    struct shard_watch *watch = op;
    CARRY(courier, watch->waits);
    CARRY(courier, watch->epoch);
    CARRY(courier, watch->changes);
}

static void carry_watched(struct courier *courier, void *op)
{
    struct shard_watch *watch = op;
    courier_unload_into(courier, &watch->arena);
    carry_watch(courier, watch);
    CARRY(courier, watch->is_complete);
    carry_slice(courier, &watch->ranges);
}

static void submit_watch(void *home, void *op)
{
    shard_watch_submit(((struct range_shard *)home)->documents, index_of(home), op);
}

static void carry_peer_clock(struct courier *courier, void *op)
{
    struct peer_clock *clock = op;
    CARRY(courier, clock->member);
    CARRY(courier, clock->wall_ms);
    CARRY(courier, clock->peers);
}

static void submit_peer_clock(void *home, void *op)
{
    peer_clock_submit(((struct range_shard *)home)->documents, index_of(home), op);
}

const struct op_form range_forms[RANGE_FORMS] = {
    [FORM_WRITE_ITEMS] = {sizeof(struct item_write), submit_write, carry_write, carry_written,
                          offsetof(struct item_write, arena), .release = release_write},
    [FORM_OPEN_RANGE] = {sizeof(struct opening_op), submit_opening, carry_opening, carry_opened,
                         .release = release_opening},
    [FORM_CLEAR_RANGE] = {sizeof(struct clearing_op), submit_range_submit_clearing, carry_clearing},
    [FORM_OUTBOX] = {sizeof(struct outbox_op), submit_outbox_request, carry_outbox_request,
                     carry_outbox_answer, .release = release_outbox_request},
    [FORM_MERGE] = {sizeof(struct range_merge), submit_merge, carry_merge, carry_merged,
                    offsetof(struct range_merge, arena), .release = release_merge},
    [FORM_WATCH] = {sizeof(struct shard_watch), submit_watch, carry_watch, carry_watched,
                    offsetof(struct shard_watch, arena)},
    [FORM_PEER_CLOCK] = {sizeof(struct peer_clock), submit_peer_clock, carry_peer_clock},
};
