/* batch.c: transactional batches and bulk requests, in JSON or in .NET's HybridRow. */
#include "base/encoding.h"
#include "cosmos/hybridrow.h"
#include "cosmos/operation.h"

enum {
    MAX_OPERATIONS = 100
};

struct range_write {
    struct item_write write;
    struct batch_call *batch;
};

struct batch_call {
    struct call *call;
    bool is_hybridrow;
    enum write_mode mode;
    bool needs_outbox;
    struct given_key key; /* The request's own. */

    size_t count;
    struct item_operation *operations;
    bool minimal[MAX_OPERATIONS];

    struct range_write *writes[MAX_OPERATIONS];
    size_t write_count;
    size_t unanswered;
};

/* Either format's operation. */
struct sent_operation {
    int32_t type;
    struct slice key;
    struct slice id;
    const struct json *body;
    struct precondition precondition;
    struct slice unsupported;
};

static const struct {
    const char *name;
    enum batch_row_operation type;
    enum item_action action;
} OPERATION_TYPES[] = {
    {"Create", BATCH_ROW_CREATE, ITEM_CREATE},    {"Upsert", BATCH_ROW_UPSERT, ITEM_UPSERT},
    {"Replace", BATCH_ROW_REPLACE, ITEM_REPLACE}, {"Delete", BATCH_ROW_DELETE, ITEM_DELETE},
    {"Patch", BATCH_ROW_PATCH, ITEM_PATCH},       {"Read", BATCH_ROW_READ, ITEM_READ},
};

static enum rc make_request(struct batch_call *batch, const struct sent_operation *sent,
                            struct given_key *key, struct item_request *out, struct err *err)
{
    size_t kind = 0;
    while (kind < COUNT_OF(OPERATION_TYPES) && (int32_t)OPERATION_TYPES[kind].type != sent->type) {
        kind++;
    }
    if (kind == COUNT_OF(OPERATION_TYPES)) {
        return err_set(err, RC_INVALID,
                       "the operationType must be Create, Upsert, Replace, Delete, Patch or Read");
    }
    if (sent->unsupported.ptr) {
        return err_unsupported(err, "the batch option '%.*s'", SLICE_ARG(sent->unsupported));
    }
    TRY(call_parse_key(batch->call, sent->key, key, err));
    const struct partition *own = key->partition.levels > 0 ? &key->partition : NULL;
    const struct partition *shared = batch->key.partition.levels > 0 ? &batch->key.partition : NULL;
    if (own && shared && !slice_equal(partition_slice(own), partition_slice(shared))) {
        return err_set(err, RC_INVALID, "the operation's partition key is not that of its batch");
    }
    *out = (struct item_request){OPERATION_TYPES[kind].action, shared ? shared : own, sent->id,
                                 sent->body, sent->precondition};
    return RC_OK;
}

static void add_operation(struct batch_call *batch, const struct sent_operation *sent)
{
    struct item_operation *operation = &batch->operations[batch->count++];
    struct given_key key;
    struct item_request request;
    if (operation->state == OPERATION_FAILED ||
        make_request(batch, sent, &key, &request, &operation->err) != RC_OK) {
        operation->state = OPERATION_FAILED;
        return;
    }
    item_operation_prepare(call_container(batch->call), &request, &batch->call->exchange->arena,
                           operation);
}

static enum rc make_room(struct batch_call *batch, size_t count)
{
    if (count == 0 || count > MAX_OPERATIONS) {
        return err_set(&batch->call->err, RC_INVALID,
                       "a batch must be an array of 1 to %d operations", MAX_OPERATIONS);
    }
    batch->operations =
        arena_zeroed(&batch->call->exchange->arena, count * sizeof *batch->operations);
    return RC_OK;
}

/* The key as a JSON array in text, which is how it should be sent. In a transaction the JavaScript
 * SDK passes on whatever its caller wrote instead: a bare value, or an array. */
static struct slice key_text_of(const struct batch_call *batch, const struct json *sent)
{
    bool is_text = sent->type == JSON_STRING;
    bool is_batch_key = is_text && batch->key.partition.levels == 1 &&
                        batch->key.values->type == JSON_STRING &&
                        slice_equal(sent->text, batch->key.values->text);
    if (!json_is_set(sent) || is_batch_key) {
        return SLICE_NONE;
    }
    if (is_text && slice_starts_with(sent->text, SLICE("["))) {
        return sent->text;
    }
    struct json value = *sent;
    struct json array = {.type = JSON_ARRAY, .count = 1, .items = &value};
    struct buffer text = {0};
    json_write(&text, sent->type == JSON_ARRAY ? sent : &array);
    struct slice copy = arena_copy(&batch->call->exchange->arena, buffer_slice(&text));
    buffer_free(&text);
    return copy;
}

static enum rc check_texts(const struct json *entry, struct err *err)
{
    static const char *const names[] = {"id", "ifMatch", "ifNoneMatch"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        const struct json *value = json_get(entry, slice_from(names[i]));
        if (json_is_set(value) && value->type != JSON_STRING) {
            return err_set(err, RC_INVALID, "an operation's %s must be a string", names[i]);
        }
    }
    return RC_OK;
}

static void add_json_operation(struct batch_call *batch, const struct json *entry)
{
    static const char *const known[] = {"operationType", "partitionKey", "id", "resourceBody",
                                        "ifMatch",       "ifNoneMatch",  NULL};
    struct sent_operation sent = {
        .type = -1,
        .key = key_text_of(batch, json_get(entry, SLICE("partitionKey"))),
        .id = json_get_string(entry, "id"),
        .body = json_get(entry, SLICE("resourceBody")),
        .precondition = {json_get_string(entry, "ifMatch"), json_get_string(entry, "ifNoneMatch")},
        .unsupported = json_find_other_member(entry, known),
    };
    for (size_t i = 0; i < COUNT_OF(OPERATION_TYPES); i++) {
        if (slice_is_nocase(json_get_string(entry, "operationType"), OPERATION_TYPES[i].name)) {
            sent.type = OPERATION_TYPES[i].type;
        }
    }
    if (check_texts(entry, &batch->operations[batch->count].err) != RC_OK) {
        batch->operations[batch->count].state = OPERATION_FAILED;
    }
    batch->minimal[batch->count] = call_wants_minimal(batch->call);
    add_operation(batch, &sent);
}

static enum rc read_json(struct batch_call *batch)
{
    struct call *call = batch->call;
    struct json *entries = ARENA_NEW(&call->exchange->arena, struct json);
    TRY(json_parse_wrapped(call->exchange->request->body, OPERATION_ENVELOPE_LEVELS,
                           &call->exchange->arena, entries, &call->err));
    TRY(make_room(batch, entries->type == JSON_ARRAY ? entries->count : 0));
    for (uint32_t i = 0; i < entries->count; i++) {
        add_json_operation(batch, &entries->items[i]);
    }
    return RC_OK;
}

static enum rc read_hybridrow(struct batch_call *batch)
{
    struct call *call = batch->call;
    struct arena *arena = &call->exchange->arena;
    struct batch_request_row *rows = NULL;
    size_t count = 0;
    TRY(hybridrow_read_requests(call->exchange->request->body, MAX_OPERATIONS, arena, &rows, &count,
                                &call->err));
    TRY(make_room(batch, count));
    for (size_t i = 0; i < count; i++) {
        const struct batch_request_row *row = &rows[i];
        struct json *body = ARENA_NEW(arena, struct json);
        if (row->body.len > 0 && json_parse_wrapped(row->body, OPERATION_ENVELOPE_LEVELS, arena,
                                                    body, &batch->operations[i].err)) {
            batch->operations[i].state = OPERATION_FAILED;
        }
        batch->minimal[i] = row->minimal_return || call_wants_minimal(call);
        add_operation(batch, &(struct sent_operation){row->operation_type,
                                                      row->partition_key,
                                                      row->id,
                                                      body,
                                                      {row->if_match, row->if_none_match},
                                                      slice_from(row->unsupported_field)});
    }
    return RC_OK;
}

static void write_json_result(struct buffer *out, const struct item_operation *operation,
                              const struct batch_result_row *result)
{
    json_write_separator(out);
    buffer_text(out, "{\"statusCode\":");
    buffer_decimal(out, result->status);
    if (result->substatus != 0) {
        json_write_name(out, "subStatusCode");
        buffer_decimal(out, result->substatus);
    }
    json_write_name(out, "requestCharge");
    charge_write(out, operation->charge);
    if (result->etag.ptr) {
        json_write_name(out, "eTag");
        json_write_string(out, result->etag);
    }
    if (result->body.ptr) {
        json_write_name(out, "resourceBody");
        buffer_append(out, result->body);
    }
    if (operation->state == OPERATION_FAILED) {
        json_write_name(out, "message");
        json_write_string(out, slice_from(operation->err.text));
    }
    buffer_byte(out, '}');
}

static void write_result(struct batch_call *batch, size_t place, struct buffer *scratch)
{
    const struct item_operation *operation = &batch->operations[place];
    const struct range *range = operation->address.range;
    struct batch_result_row result = {
        .status = operation_status(operation),
        .substatus = operation->is_repeat ? SUBSTATUS_REPEATED_INBOX : 0,
        .request_charge = (double)operation->charge / CHARGE_PER_UNIT};
    scratch->len = 0;
    if (operation->state == OPERATION_DONE && operation->action != ITEM_DELETE) {
        buffer_byte(scratch, '"');
        etag_write(scratch, operation->version.name, range->id.range);
        buffer_byte(scratch, '"');
        size_t etag_size = scratch->len;
        if (operation_returns_item(operation, batch->minimal[place])) {
            item_write_json(scratch, call_container(batch->call), range, &operation->version);
            result.body = slice_after(buffer_slice(scratch), etag_size);
        }
        result.etag = slice_head(buffer_slice(scratch), etag_size);
    }
    struct buffer *out = &batch->call->exchange->body;
    if (batch->is_hybridrow) {
        hybridrow_write_result(out, &result);
    } else {
        write_json_result(out, operation, &result);
    }
}

static void free_results(struct batch_call *batch)
{
    for (size_t i = 0; i < batch->write_count; i++) {
        arena_free(&batch->writes[i]->write.arena);
    }
}

/* From the first range that it wrote to, through the last. */
static void reply_sessions(const struct batch_call *batch)
{
    const struct range *first = NULL;
    const struct range *last = NULL;
    for (size_t i = 0; i < batch->write_count; i++) {
        const struct range *range = batch->writes[i]->write.range;
        first = !first || range < first ? range : first;
        last = !last || range > last ? range : last;
    }
    call_reply_session(batch->call, first, first ? (size_t)(last - first) + 1 : 0, 0);
}

static enum rc reply_with_results(struct call *call)
{
    struct batch_call *batch = call->state;
    struct buffer *out = &call->exchange->body;
    if (batch->write_count == 1 && batch->writes[0]->write.op.err.code != RC_OK) {
        call->err = batch->writes[0]->write.op.err;
        free_results(batch);
        return call->err.code;
    }
    if (batch->is_hybridrow) {
        hybridrow_write_start(out);
    } else {
        buffer_byte(out, '[');
    }
    struct buffer scratch = {0};
    bool all_done = true;
    call->charge = 0;
    for (size_t i = 0; i < batch->count; i++) {
        struct item_operation *operation = &batch->operations[i];
        if (operation->state == OPERATION_FAILED) {
            operation->charge = MINIMUM_CHARGE; /* As it is alone, wherever it failed. */
        }
        write_result(batch, i, &scratch);
        all_done &= operation->state == OPERATION_DONE;
        call->charge += operation->charge;
    }
    buffer_free(&scratch);
    buffer_text(out, batch->is_hybridrow ? "" : "]");
    call_reply_status(call, all_done ? HTTP_STATUS_OK : HTTP_STATUS_MULTI_STATUS);
    reply_sessions(batch);
    free_results(batch);
    return batch->is_hybridrow ? call_reply_end_as(call, "application/octet-stream")
                               : call_reply_end(call);
}

static void on_written(struct shard_op *op)
{
    struct range_write *part = CONTAINER_OF(op, struct range_write, write.op);
    for (size_t i = 0; op->err.code != RC_OK && i < part->write.count; i++) {
        part->write.operations[i]->state = OPERATION_FAILED;
        part->write.operations[i]->err = op->err;
    }
    if (--part->batch->unanswered == 0) {
        call_run(part->batch->call, reply_with_results);
    }
}

static struct item_write *write_for(struct batch_call *batch, struct range *range)
{
    for (size_t i = 0; i < batch->write_count; i++) {
        if (batch->writes[i]->write.range == range) {
            return &batch->writes[i]->write;
        }
    }
    struct arena *arena = &batch->call->exchange->arena;
    struct range_write *part = ARENA_NEW(arena, struct range_write);
    part->batch = batch;
    part->write.container = call_container(batch->call);
    part->write.range = range;
    part->write.mode = batch->mode;
    part->write.needs_outbox = batch->needs_outbox;
    part->write.operations = arena_alloc(arena, batch->count * sizeof(struct item_operation *));
    part->write.op.reply_to = connection_executor(batch->call->exchange->connection);
    part->write.op.done = on_written;
    batch->writes[batch->write_count++] = part;
    return &part->write;
}

static void add_to_write(struct batch_call *batch, struct range *range,
                         struct item_operation *operation)
{
    struct item_write *write = write_for(batch, range);
    write->operations[write->count++] = operation;
}

/* One that is malformed is submitted only if it may turn out to be a repeat. */
static void plan_transaction(struct batch_call *batch)
{
    struct range *marked = NULL;
    bool is_malformed = false;
    for (size_t i = 0; i < batch->count; i++) {
        const struct item_operation *operation = &batch->operations[i];
        marked = operation->marker.ptr ? operation->address.range : marked;
        is_malformed |= operation->state == OPERATION_FAILED;
    }
    struct range *range = is_malformed ? marked : batch->operations[0].address.range;
    for (size_t i = 0; range && i < batch->count; i++) {
        add_to_write(batch, range, &batch->operations[i]);
    }
}

static void plan_bulk(struct batch_call *batch)
{
    for (size_t i = 0; i < batch->count; i++) {
        struct item_operation *operation = &batch->operations[i];
        bool is_malformed = operation->state == OPERATION_FAILED;
        if (!is_malformed || operation->marker.ptr) {
            add_to_write(batch, operation->address.range, operation);
        }
        if (is_malformed && batch->mode == WRITE_UNTIL_FAILURE) {
            return;
        }
    }
}

static enum rc submit(struct call *call)
{
    struct batch_call *batch = call->state;
    if (batch->mode == WRITE_ALL_OR_NOTHING) {
        plan_transaction(batch);
    } else {
        plan_bulk(batch);
    }
    if (batch->mode != WRITE_EACH && batch->write_count > 1) {
        return err_set(&call->err, RC_INVALID,
                       "a bulk request that stops at a failure must stay within one key range");
    }
    batch->unanswered = batch->write_count;
    for (size_t i = 0; i < batch->write_count; i++) {
        item_write_submit(&batch->writes[i]->write);
    }
    return batch->write_count == 0 ? reply_with_results(call) : RC_OK;
}

enum rc items_batch(struct call *call)
{
    struct batch_call *batch = ARENA_NEW(&call->exchange->arena, struct batch_call);
    call->state = batch;
    batch->call = call;
    batch->is_hybridrow = hybridrow_is_stream(call->exchange->request->body);
    batch->mode =
        call_flag(call, "x-ms-cosmos-batch-continue-on-error") ? WRITE_EACH : WRITE_UNTIL_FAILURE;
    struct precondition precondition = call_precondition(call);
    if (precondition.if_match.len > 0 || precondition.if_none_match.len > 0) {
        return err_set(
            &call->err, RC_INVALID,
            "a batch takes no precondition; give each operation its ifMatch or ifNoneMatch");
    }
    TRY(call_needs_outbox(call, &batch->needs_outbox));
    TRY(call_header_key(call, &batch->key));
    if (call_flag(call, "x-ms-cosmos-batch-atomic")) {
        batch->mode = WRITE_ALL_OR_NOTHING;
        if (batch->key.partition.levels == 0) {
            return err_set(&call->err, RC_INVALID, "a transactional batch needs a partition key");
        }
    }
    TRY(batch->is_hybridrow ? read_hybridrow(batch) : read_json(batch));
    return submit(call);
}
