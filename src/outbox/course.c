#include "outbox/course.h"

#include "base/report.h"
#include "broker/pairing.h"
#include "documents/account.h"
#include "documents/replica/exchange.h"
#include "outbox/delivery.h"
#include "outbox/escrow.h"

#include <xxhash.h>

static const size_t MAX_RUN_BYTES = MIB;
static const uint64_t RETRY_MS = 500;
static const uint64_t COMPLAIN_AFTER_MS = 10 * SECOND_MS;

enum {
    MAX_RUN_RECORDS = 1024
};

/* The records that one member has for one entity. A lane that waits holds up no other. */
struct lane {
    struct short_key prefix;
    /* It starts at the later of these, so as not to step over the records that have left. */
    struct short_key head;
    struct short_key cursor;
    struct escrow escrow; /* They are at or before the cursor. */
    size_t max_records;   /* Less than usual while it narrows down which one is refused. */
    uint64_t failing_since_ms;
    uint64_t retry_at_ms;
    bool has_complained;
};

/* Records of one origin, in order. It lives in its arena. */
struct run {
    const struct course *course;
    const struct lane *lane;
    struct arena arena;
    struct slice space;
    struct slice target;
    uint32_t origin;
    struct slice names[MAX_RUN_RECORDS];
    struct parcel parcels[MAX_RUN_RECORDS];
    size_t count;
    size_t bytes;
    bool has_more;
    bool has_found_any; /* Even one that is left for later. */
    struct err err;
};

/* The hub also relays what removed regions left behind. */
static uint32_t relayer_of(struct region_view view, uint32_t member)
{
    bool is_removed =
        member != view.own && member < view.member_span && !view_has_peer(view, member);
    return is_removed ? view.hub : member;
}

static bool is_ours(const struct course *course, uint32_t member)
{
    struct region_view view = documents_view(course->range->home->documents);
    return relayer_of(view, member) == view.own;
}

/* A paired namespace's records are relayed by the side that serves it, whichever of the two wrote
 * them. Its receipts replicate, so a promotion repeats none. */
static bool stands_in_for(const struct course *course, const struct namespace *space,
                          uint32_t member)
{
    if (!space || broker_role(space->broker) != ROLE_ACTIVE) {
        return false;
    }
    struct documents *documents = course->range->home->documents;
    struct topology topology;
    documents_topology(documents, &topology);
    uint64_t partner = broker_partner(space->broker);
    uint32_t relayer = relayer_of(documents_view(documents), member);
    return topology.members[member].joined_ms == partner ||
           (relayer != NO_MEMBER && topology.members[relayer].joined_ms == partner);
}

static bool may_be_ours(const struct course *course, uint32_t member)
{
    bool may = is_ours(course, member);
    for (size_t i = 0; i < course->namespaces->count && !may; i++) {
        may = stands_in_for(course, &course->namespaces->items[i], member);
    }
    return may;
}

/* Only a record says which namespace its lane is for. */
static bool is_relayed_here(const struct course *course, const struct run *run)
{
    const struct namespace *space =
        namespace_named(course->namespaces, run->space.len > 0 ? run->space : SLICE_NONE);
    uint32_t member = outbox_name_member(run->names[0]);
    return stands_in_for(course, space, member) ||
           (is_ours(course, member) && (!space || broker_serves(space->broker)));
}

/* Receipts are kept for each lane, since two could lead to one entity under different names. */
static uint64_t source_of(const struct course *course, const struct lane *lane)
{
    return max_u64(
        XXH3_64bits_withSeed(lane->prefix.bytes, lane->prefix.len, course->range->id.range), 1);
}

/* As the last run left it, or else new. It takes over what that held. */
static struct lane recall_lane(struct course *course, struct slice prefix)
{
    for (size_t i = 0; i < course->lane_count; i++) {
        if (slice_equal(key_slice(&course->lanes[i].prefix), prefix)) {
            struct lane lane = course->lanes[i];
            course->lanes[i].escrow = (struct escrow){0};
            return lane;
        }
    }
    return (struct lane){.prefix = key_from(prefix), .max_records = MAX_RUN_RECORDS};
}

static void free_lanes(struct course *course)
{
    for (size_t i = 0; i < course->lane_count; i++) {
        escrow_clear(&course->lanes[i].escrow);
    }
    free(course->lanes);
}

/* Keeps just the lanes that have records for this region to relay. */
static void take_up_lanes(struct course *course, const struct backlog *backlog)
{
    struct lane *lanes = mem_zeroed(backlog->lane_count, sizeof *lanes);
    size_t count = 0;
    for (size_t i = 0; i < backlog->lane_count; i++) {
        struct slice head = key_slice(&backlog->lanes[i].head);
        if (may_be_ours(course, outbox_name_member(head))) {
            lanes[count] = recall_lane(course, outbox_name_lane(head));
            lanes[count++].head = key_from(head);
        }
    }
    free_lanes(course);
    course->lanes = lanes;
    course->lane_count = count;
}

static enum rc find_lanes(struct course *course, struct err *err)
{
    struct backlog backlog;
    enum rc rc = backlog_read(course->range, &backlog, err);
    if (rc == RC_OK) {
        take_up_lanes(course, &backlog);
    }
    backlog_free(&backlog);
    return rc;
}

/* Those that it held are sent again, and their receipts make nothing of that. */
static void go_back_to_head(struct lane *lane)
{
    lane->cursor.len = 0;
    escrow_clear(&lane->escrow);
}

static enum rc refresh(struct course *course, struct err *err)
{
    struct log_end end = {0};
    enum rc rc = exchange_find_end(course->range, &end, err);
    vector_join(&course->durable, buffer_slice(&end.held));
    buffer_free(&end.held);
    for (size_t i = 0; i < course->lane_count; i++) {
        go_back_to_head(&course->lanes[i]);
    }
    return rc;
}

static bool add_to_run(void *context, struct slice name, const struct version *version,
                       const struct outbox_record *record)
{
    struct run *run = context;
    struct version_name written = outbox_name_written(name);
    run->has_found_any = true;
    if (escrow_count(&run->lane->escrow) > 0 && slice_equal(name, key_slice(&run->lane->cursor))) {
        return true;
    }
    if (!vector_covers(buffer_slice(&run->course->durable), version->name)) {
        return false;
    }
    run->has_more = run->count == run->lane->max_records || run->bytes >= MAX_RUN_BYTES ||
                    (run->count > 0 && written.origin != run->origin);
    if (run->has_more) {
        return false;
    }
    if (run->count == 0) {
        run->space = arena_copy(&run->arena, record->space);
        run->target = arena_copy(&run->arena, record->target);
        run->origin = written.origin;
    }
    run->err.code =
        parcel_make(record, written.number, &run->arena, &run->parcels[run->count], &run->err);
    run->names[run->count++] = arena_copy(&run->arena, name);
    run->bytes += record->text.len;
    return run->err.code == RC_OK;
}

/* Cuts the run short before a record that is too large, or fails if that is the first. Nothing may
 * be delivered past a record that has yet to be parked, since a receipt covers all before it. */
static enum rc keep_within_size(struct run *run, size_t max_size)
{
    size_t fitting = 0;
    while (fitting < run->count && run->parcels[fitting].message.len <= max_size) {
        fitting++;
    }
    run->has_more |= fitting < run->count;
    run->count = max_u64(fitting, 1);
    if (fitting == 0) {
        return err_set(&run->err, RC_TOO_BIG, "the message has %zu bytes, and '%s' takes %zu",
                       run->parcels[0].message.len, run->target.ptr, max_size);
    }
    return RC_OK;
}

/* Parks them if there is a reason, and otherwise forgets them. */
static enum rc take_out(const struct course *course, const struct slice *names, size_t count,
                        struct slice reason, struct err *err)
{
    struct outbox_op request = {
        .container = course->container,
        .range = course->range,
        .action = reason.ptr ? OUTBOX_PARK : OUTBOX_FORGET,
        .names = names,
        .count = count,
        .reason = reason,
    };
    return outbox_op_call(&request, err);
}

static void move_past(struct lane *lane, const struct run *run)
{
    lane->cursor = key_from(run->names[run->count - 1]);
    lane->max_records = min_u64(2 * lane->max_records, MAX_RUN_RECORDS);
}

static enum rc park(struct course *course, struct lane *lane, struct run *run)
{
    struct err cause = run->err;
    TRY(take_out(course, run->names, run->count, slice_from(cause.text), &run->err));
    if (clock_steady_ms() >= course->quiet_until_ms) {
        course->quiet_until_ms = clock_steady_ms() + COMPLAIN_AFTER_MS;
        /* Not the cause, which may quote the record. */
        report(SEVERITY_WARNING,
               "outbox records of '%s' are being parked; `holdfast outbox parked` says why",
               course->container->settings.name.ptr);
    }
    move_past(lane, run);
    return RC_OK;
}

static uint64_t wall_ms(const struct course *course)
{
    return documents_host(course->range->home->documents)->wall_ms();
}

static enum rc forget_or_hold(const struct course *course, struct lane *lane, struct run *run,
                              struct broker *broker)
{
    if (broker_role(broker) == ROLE_UNPAIRED) {
        TRY(take_out(course, run->names, run->count, SLICE_NONE, &run->err));
    } else {
        uint64_t now_ms = wall_ms(course);
        for (size_t i = 0; i < run->count; i++) {
            escrow_add(&lane->escrow, broker, run->names[i], now_ms);
        }
    }
    move_past(lane, run);
    return RC_OK;
}

static enum rc forget_held(const struct course *course, struct lane *lane, struct err *err)
{
    struct escrow *escrow = &lane->escrow;
    if (escrow_count(escrow) == 0 || clock_steady_ms() < escrow->review_at_ms) {
        return RC_OK;
    }
    size_t count = 0;
    enum rc rc = escrow_review(escrow, wall_ms(course), &count, err);
    if (rc == RC_PRECONDITION) {
        go_back_to_head(lane);
        return RC_OK;
    }
    size_t forgotten = 0;
    while (rc == RC_OK && forgotten < count) {
        struct slice names[MAX_RUN_RECORDS];
        size_t some = min_u64(count - forgotten, COUNT_OF(names));
        for (size_t i = 0; i < some; i++) {
            names[i] = key_slice(&escrow_records(escrow)[forgotten + i].name);
        }
        rc = take_out(course, names, some, SLICE_NONE, err);
        forgotten += rc == RC_OK ? some : 0;
    }
    escrow_drop(escrow, forgotten);
    return rc;
}

static void read_run(const struct course *course, struct lane *lane, struct run *run)
{
    bool is_past_head = slice_compare(key_slice(&lane->cursor), key_slice(&lane->head)) > 0;
    struct slice first = key_slice(is_past_head ? &lane->cursor : &lane->head);
    struct short_key end = outbox_lane_end(first);
    struct outbox_scan scan = {{first, key_slice(&end)}, 0, add_to_run, run};
    struct err err;
    if (outbox_scan(course->range, &scan, &err) != RC_OK) {
        run->err = err;
    } else if (is_past_head && !run->has_found_any && escrow_count(&lane->escrow) == 0) {
        /* So its records are behind the cursor, as those are that a restored region gets back. */
        lane->cursor.len = 0;
        run->has_more = true;
    }
}

static enum rc relay_run(struct course *course, struct lane *lane, struct run *run)
{
    TRY(forget_held(course, lane, &run->err));
    read_run(course, lane, run);
    if (run->err.code != RC_OK || run->count == 0) {
        return run->err.code;
    }
    if (!is_relayed_here(course, run)) {
        go_back_to_head(lane);
        lane->retry_at_ms = clock_steady_ms() + RETRY_MS;
        run->has_more = false;
        return RC_OK;
    }
    struct destination destination;
    enum rc rc =
        destination_open(course->namespaces, run->space, run->target, &destination, &run->err);
    if (rc != RC_OK) {
        return failure_is_lasting(rc) ? park(course, lane, run) : rc;
    }
    rc = keep_within_size(run, destination.entity.max_message_size);
    if (rc == RC_OK) {
        rc = destination_deliver(&destination, source_of(course, lane), run->origin, run->parcels,
                                 run->count, &run->err);
    }
    if (failure_is_lasting(rc) && run->count > 1) {
        lane->max_records = run->count / 2;
        run->has_more = true;
        return RC_OK;
    }
    if (rc == RC_OK) {
        return forget_or_hold(course, lane, run, destination.space->broker);
    }
    return failure_is_lasting(rc) ? park(course, lane, run) : rc;
}

static void note_failure(const struct course *course, struct lane *lane, const struct err *err)
{
    uint64_t now_ms = clock_steady_ms();
    lane->retry_at_ms = now_ms + RETRY_MS;
    lane->failing_since_ms = lane->failing_since_ms > 0 ? lane->failing_since_ms : now_ms;
    if (!lane->has_complained && now_ms - lane->failing_since_ms >= COMPLAIN_AFTER_MS) {
        report(SEVERITY_WARNING, "outbox records of '%s' are waiting: %s",
               course->container->settings.name.ptr, err->text);
        lane->has_complained = true;
    }
}

/* Gives the time at which it next has something to do, as far as is known. */
static uint64_t serve_lane(struct course *course, struct lane *lane)
{
    if (lane->retry_at_ms > clock_steady_ms()) {
        return lane->retry_at_ms;
    }
    struct run *run = mem_alloc(sizeof *run);
    *run = (struct run){course, lane};
    uint64_t due_ms = NEVER;
    if (relay_run(course, lane, run) != RC_OK) {
        note_failure(course, lane, &run->err);
        due_ms = lane->retry_at_ms;
    } else {
        lane->failing_since_ms = 0;
        lane->has_complained = false;
        due_ms = escrow_count(&lane->escrow) > 0 ? lane->escrow.review_at_ms : NEVER;
        due_ms = run->has_more ? 0 : due_ms;
    }
    arena_free(&run->arena);
    free(run);
    return due_ms;
}

uint64_t course_run(struct course *course)
{
    struct err err;
    if ((course->is_stale && refresh(course, &err) != RC_OK) || find_lanes(course, &err) != RC_OK) {
        return clock_steady_ms() + RETRY_MS;
    }
    course->is_stale = false;
    uint64_t due_ms = NEVER;
    for (size_t i = 0; i < course->lane_count; i++) {
        due_ms = min_u64(due_ms, serve_lane(course, &course->lanes[i]));
    }
    return due_ms;
}

void course_free(struct course *course)
{
    free_lanes(course);
    buffer_free(&course->durable);
    resource_release(course->container);
}
