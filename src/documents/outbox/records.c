#include "documents/outbox/records.h"

#include "documents/forms.h"
#include "documents/replica/numbered.h"
#include "documents/writer.h"

#include <xxhash.h>

static const size_t MAX_MOVED_BYTES_PER_OP = 4 * MIB;

void outbox_record_put(struct buffer *out, const struct outbox_record *record)
{
    put_sized(out, record->space);
    put_sized(out, record->target);
    put_fixed(out, record->partition, sizeof record->partition);
    put_varint(out, record->written_ms);
    put_sized(out, record->text);
    put_sized(out, record->reason);
}

enum rc outbox_record_decode(struct slice body, struct outbox_record *out, struct err *err)
{
    struct reader reader = {.rest = body};
    out->space = take_sized(&reader);
    out->target = take_sized(&reader);
    out->partition = take_fixed(&reader, sizeof out->partition);
    out->written_ms = take_varint(&reader);
    out->text = take_sized(&reader);
    out->reason = take_sized(&reader);
    return reader.failed ? err_set(err, RC_CORRUPT, "a stored record of an outbox is damaged")
                         : RC_OK;
}

static struct short_key lane_of(struct slice space, struct slice target, uint32_t member)
{
    struct buffer text = {0};
    buffer_lowercase(&text, space);
    buffer_byte(&text, ',');
    buffer_lowercase(&text, target);
    struct short_key lane = {0};
    key_add(&lane, KEY_OUTBOX, 1);
    key_add(&lane, XXH3_64bits(text.data, text.len), sizeof(uint64_t));
    key_add(&lane, member, 1);
    buffer_free(&text);
    return lane;
}

struct short_key outbox_name(const struct outbox_record *record, struct version_name written)
{
    struct short_key name = lane_of(record->space, record->target, origin_member(written.origin));
    key_add(&name, written.number, sizeof written.number);
    key_add(&name, written.origin, sizeof written.origin);
    return name;
}

struct short_key outbox_lane_end(struct slice name)
{
    struct short_key end = key_from(outbox_name_lane(name));
    end.bytes[OUTBOX_LANE_SIZE - 1]++;
    return end;
}

struct version_name outbox_name_written(struct slice name)
{
    struct reader reader = {.rest = slice_after(name, OUTBOX_LANE_SIZE)};
    struct version_name written = {.number = take_fixed(&reader, sizeof written.number)};
    written.origin = (uint32_t)take_fixed(&reader, sizeof written.origin);
    return written;
}

struct scanning {
    const struct outbox_scan *scan;
    enum rc rc;
    struct err *err;
};

static bool visit_row(void *context, struct slice key, struct slice value)
{
    struct scanning *scanning = context;
    struct slice name = slice_after(key, KEY_RANGE_SIZE);
    struct version version;
    struct outbox_record record;
    scanning->rc = name.len == OUTBOX_NAME_SIZE
                       ? item_decode(value, &version, scanning->err)
                       : err_set(scanning->err, RC_CORRUPT, "a key of an outbox is damaged");
    if (scanning->rc == RC_OK) {
        scanning->rc = outbox_record_decode(version.body, &record, scanning->err);
    }
    return scanning->rc == RC_OK &&
           scanning->scan->visit(scanning->scan->context, name, &version, &record);
}

enum rc outbox_scan(const struct range *range, const struct outbox_scan *scan, struct err *err)
{
    struct arena arena = {0};
    struct short_key prefix = key_of_range(range->id);
    struct scanning scanning = {scan, .err = err};
    struct store_scan rows = {
        .family = FAMILY_DATA,
        .span = {key_join(&arena, key_slice(&prefix), scan->names.first),
                 key_join(&arena, key_slice(&prefix), scan->names.end)},
        .read_once = true,
        .expected_rows = scan->expected_rows,
        .visit = visit_row,
        .context = &scanning,
    };
    enum rc rc = store_scan(documents_host(range->home->documents)->store, &rows, err);
    arena_free(&arena);
    return rc == RC_OK ? scanning.rc : rc;
}

/* Its new place is written before the old is forgotten, so no region is ever without it. */
static enum rc write_anew(struct workspace *space, const struct outbox_op *request,
                          const struct holding *old, struct err *err)
{
    struct range *range = request->range;
    struct outbox_record record;
    TRY(outbox_record_decode(old->shown.body, &record, err));
    record.reason = request->reason;
    struct version version = holding_next_version(space, range, NULL, 0, false);
    struct short_key name = outbox_name(&record, version.name);
    if (request->action == OUTBOX_PARK) {
        name = numbered_name(KEY_PARKED, rid_child_of_item(version.name, range->ordinal));
    }
    struct buffer body = {0};
    outbox_record_put(&body, &record);
    version.body = buffer_slice(&body);
    struct holding held = {.address = record_address(range, key_slice(&name), space->fetched)};
    holding_merge(space, &held, &version);
    enum rc rc = holding_settle(space, &held, (struct arrival){&version}, err);
    buffer_free(&body);
    return rc;
}

static enum rc move_record(struct workspace *space, struct outbox_op *request, struct slice name)
{
    struct err *err = &request->op.err;
    struct holding held;
    TRY(holding_load(space, record_address(request->range, name, space->fetched), &held, err));
    if (!held.record.ptr) {
        return RC_OK;
    }
    request->found++;
    space->replaced_bytes += held.record.len;
    if (request->action != OUTBOX_FORGET) {
        TRY(write_anew(space, request, &held, err));
    }
    return holding_forget(space, &held, held.versions, held.count, err);
}

static enum rc apply(struct shard_op *op, struct turn *turn)
{
    struct outbox_op *request = CONTAINER_OF(op, struct outbox_op, op);
    struct range *range = request->range;
    TRY(range_open(range, request->container, turn, &op->err));
    struct buffer keys = {0};
    for (size_t i = 0; i < request->count; i++) {
        holding_want(turn, record_address(range, request->names[i], &turn->arena), &keys);
    }
    TRY(turn_prefetch_listed(turn, &keys, &op->err));
    struct workspace space = {turn, &turn->batch, range_horizon(range, turn->now_ms), &turn->arena};
    request->found = 0;
    request->taken = 0;
    while (request->taken < request->count && space.replaced_bytes < MAX_MOVED_BYTES_PER_OP) {
        TRY(move_record(&space, request, request->names[request->taken++]));
    }
    return RC_OK;
}

static struct shard_op *prepare(struct outbox_op *request)
{
    request->op.apply = apply;
    request->op.form = &range_forms[FORM_OUTBOX];
    return &request->op;
}

void outbox_op_submit(struct outbox_op *request)
{
    shard_submit(request->range->home->shard, prepare(request));
}

enum rc outbox_op_call(struct outbox_op *request, struct err *err)
{
    request->found = 0;
    for (request->taken = 0; request->taken < request->count;) {
        struct outbox_op part = *request;
        part.names += request->taken;
        part.count -= request->taken;
        if (shard_call(request->range->home->shard, prepare(&part)) != RC_OK) {
            *err = part.op.err;
            return err->code;
        }
        request->taken += part.taken;
        request->found += part.found;
    }
    return RC_OK;
}
