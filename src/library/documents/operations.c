#include "library/documents/operations.h"

#include "library/documents/result.h"
#include "library/value.h"

static const struct {
    const char *name;
    const char *method;
    enum cosmos_request_kind kind;
} verbs[] = {
    [HF_READ] = {"Read", "GET"},
    [HF_CREATE] = {"Create", "POST"},
    [HF_UPSERT] = {"Upsert", "POST", COSMOS_UPSERT},
    [HF_REPLACE] = {"Replace", "PUT"},
    [HF_PATCH] = {"Patch", "PATCH", COSMOS_PATCH},
    [HF_DELETE] = {"Delete", "DELETE"},
};

enum hf_code operation_read(const struct hf_operation *given, struct arena *arena,
                            struct operation *out, struct hf_error *error)
{
    if ((size_t)given->verb >= COUNT_OF(verbs)) {
        return fail(error, HF_INVALID, "the operation has no known verb");
    }
    *out = (struct operation){given->verb, arena_copy(arena, slice_from(given->id))};
    struct slice etag = slice_trim(slice_from(given->etag), " \t");
    if (given->etag && (etag.len == 0 || given->verb < HF_UPSERT)) {
        return fail(error, HF_INVALID, "an ETag cannot be empty, nor be given to read or create");
    }
    out->etag = given->etag ? arena_copy(arena, etag) : SLICE_NONE;
    if (verb_takes_item(given->verb)) {
        TRY_HF(parse_given_json(given->json, "the item", JSON_OBJECT, arena, &out->body, error));
        out->id = json_get_string(&out->body, "id");
        if (given->id && !slice_is(out->id, given->id)) {
            return fail(error, HF_INVALID, "the operation's id is not its item's");
        }
    } else if (given->verb == HF_PATCH) {
        TRY_HF(parse_given_json(given->json, "the patch", JSON_ARRAY, arena, &out->body, error));
    }
    return name_check(out->id, "an item's id", error);
}

/* "*" matches every version, so it would not stop a second try. */
static bool names_a_version(const struct operation *operation)
{
    return operation->etag.ptr && !slice_is(operation->etag, "*");
}

static enum effect effect_of(const struct operation *operation, bool relays)
{
    if (operation->verb == HF_READ) {
        return EFFECT_NONE;
    }
    const struct json *item = &operation->body;
    bool is_guarded = names_a_version(operation) || operation->verb == HF_CREATE ||
                      (relays && json_is_set(json_get(item, SLICE("$inbox"))));
    bool adds_up = operation->verb == HF_PATCH || json_is_set(json_get(item, SLICE("$outbox")));
    return adds_up && !is_guarded ? EFFECT_ONCE : EFFECT_REPEATABLE;
}

static bool has_id_in_address(enum hf_verb verb)
{
    return verb != HF_CREATE && verb != HF_UPSERT;
}

static void write_body(struct buffer *out, const struct operation *operation)
{
    buffer_text(out, operation->verb == HF_PATCH ? "{\"operations\":" : "");
    json_write(out, &operation->body);
    buffer_text(out, operation->verb == HF_PATCH ? "}" : "");
}

static enum hf_code run_singly(struct transaction *transaction, struct call *call,
                               struct hf_error *error)
{
    const struct operation *operation = transaction->operations;
    struct buffer path = {0};
    struct buffer body = {0};
    buffer_append(&path, call->request.path);
    if (has_id_in_address(operation->verb)) {
        buffer_byte(&path, '/');
        buffer_append(&path, operation->id);
    }
    if (operation->body.type != JSON_UNDEFINED) {
        write_body(&body, operation);
        call->request.body = buffer_slice(&body);
    }
    call->request.kind = verbs[operation->verb].kind;
    call->request.method = verbs[operation->verb].method;
    call->request.path = buffer_slice(&path);
    call->request.etag = operation->etag;
    enum hf_code code = call_make(call, error);
    buffer_free(&path);
    buffer_free(&body);
    transaction->culprit = 0;
    if (code == HF_OK && transaction->results && operation->verb != HF_DELETE) {
        *transaction->results = (struct hf_item){mem_string(call->response->body),
                                                 mem_string(http_header(call->response, "etag"))};
    }
    bool was_deleted_at_first_try = code == HF_UNCERTAIN && operation->verb == HF_DELETE &&
                                    !names_a_version(operation) && call->last_code == HF_NOT_FOUND;
    return was_deleted_at_first_try ? HF_OK : code;
}

static void write_batch(struct buffer *out, const struct transaction *transaction)
{
    buffer_byte(out, '[');
    for (size_t i = 0; i < transaction->count; i++) {
        const struct operation *operation = &transaction->operations[i];
        json_write_separator(out);
        buffer_text(out, "{\"operationType\":");
        json_write_string(out, slice_from(verbs[operation->verb].name));
        if (has_id_in_address(operation->verb)) {
            json_write_name(out, "id");
            json_write_string(out, operation->id);
        }
        if (operation->etag.ptr) {
            json_write_name(out, "ifMatch");
            json_write_string(out, operation->etag);
        }
        if (operation->body.type != JSON_UNDEFINED) {
            json_write_name(out, "resourceBody");
            write_body(out, operation);
        }
        buffer_byte(out, '}');
    }
    buffer_byte(out, ']');
}

static enum hf_code lacks_results(const struct call *call, struct hf_error *error)
{
    return fail(error, call_code_of_nonsense(call),
                "the server's response lacks a result for each operation");
}

static enum hf_code find_culprit(struct transaction *transaction, const struct call *call,
                                 const struct json *results, struct hf_error *error)
{
    bool are_all_done = true;
    for (size_t i = 0; i < transaction->count; i++) {
        struct batch_result result = batch_result_read(&results->items[i]);
        enum hf_code code = call_code_of(call, result.status, result.substatus);
        are_all_done &= code == HF_OK;
        if (code != HF_OK && result.status != 0 && result.status != HTTP_STATUS_FAILED_DEPENDENCY) {
            struct err cause;
            bool leaves_doubt = code == HF_UNAVAILABLE && call->effect != EFFECT_NONE;
            batch_result_describe(&result, &cause);
            transaction->culprit = i;
            return fail(error, leaves_doubt ? HF_UNCERTAIN : code, "operation %zu, on '%.*s': %s",
                        i, SLICE_ARG(transaction->operations[i].id), cause.text);
        }
    }
    return are_all_done ? HF_OK : lacks_results(call, error);
}

static enum hf_code take_results(struct transaction *transaction, const struct call *call,
                                 struct arena *arena, struct hf_error *error)
{
    struct json results;
    TRY_HF(call_read_json(call, arena, &results, error));
    if (results.type != JSON_ARRAY || results.count != transaction->count) {
        return lacks_results(call, error);
    }
    TRY_HF(find_culprit(transaction, call, &results, error));
    for (size_t i = 0; transaction->results && i < transaction->count; i++) {
        const struct json *item = json_get(&results.items[i], SLICE("resourceBody"));
        if (item->type == JSON_OBJECT) {
            transaction->results[i] =
                (struct hf_item){mem_string(json_to_text(item, arena)),
                                 mem_string(json_get_string(&results.items[i], "eTag"))};
        }
    }
    return HF_OK;
}

static enum hf_code run_as_batch(struct transaction *transaction, struct call *call,
                                 struct hf_error *error)
{
    struct buffer body = {0};
    struct arena arena = {0};
    write_batch(&body, transaction);
    call->request.kind = COSMOS_BATCH;
    call->request.body = buffer_slice(&body);
    enum hf_code code = call_make(call, error);
    if (code == HF_OK) {
        code = take_results(transaction, call, &arena, error);
    }
    buffer_free(&body);
    arena_free(&arena);
    return code;
}

enum hf_code transaction_run(struct transaction *transaction, struct hf_error *error)
{
    enum effect effect = EFFECT_NONE;
    for (size_t i = 0; i < transaction->count; i++) {
        enum effect own = effect_of(&transaction->operations[i], transaction->needs_relay);
        effect = own > effect ? own : effect;
    }
    struct call call = container_call(transaction->container, effect);
    call.request.partition_key = transaction->key;
    call.request.wants_no_item = !transaction->results && effect != EFFECT_NONE;
    call.request.needs_outbox = transaction->needs_relay;
    transaction->culprit = transaction->count;
    enum hf_code code = transaction->count == 1 ? run_singly(transaction, &call, error)
                                                : run_as_batch(transaction, &call, error);
    call_end(&call);
    return code;
}
