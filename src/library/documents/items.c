/* items.c: the caller's operations on items. */
#include "library/documents/operations.h"

void hf_item_free(struct hf_item *item)
{
    if (item) {
        free(item->json);
        free(item->etag);
        *item = (struct hf_item){0};
    }
}

/* Without a key, it is that of the first operation's item. */
static enum hf_code prepare(struct transaction *transaction, const struct hf_value *key,
                            const struct hf_operation *given, struct arena *arena,
                            struct hf_error *error)
{
    struct operation *operations = arena_alloc(arena, transaction->count * sizeof *operations);
    transaction->operations = operations;
    for (size_t i = 0; i < transaction->count; i++) {
        if (operation_read(&given[i], arena, &operations[i], error) != HF_OK) {
            return transaction->count > 1 ? fail_within(error, "operation %zu", i) : error->code;
        }
    }
    if (key) {
        return key_of_value(*key, arena, &transaction->key, error);
    }
    transaction->key = key_of_item(transaction->container, &operations[0].body, arena);
    return HF_OK;
}

static enum hf_code run(struct hf_container *container, const struct hf_value *key,
                        const struct hf_operation *operations, size_t count,
                        struct hf_item *results, struct hf_error *error)
{
    for (size_t i = 0; results && i < count; i++) {
        results[i] = (struct hf_item){0};
    }
    if (count == 0 || count > MAX_OPERATIONS) {
        return fail(error, HF_INVALID, "a batch has 1 to %d operations, not %zu", MAX_OPERATIONS,
                    count);
    }
    struct arena arena = {0};
    struct transaction transaction = {container, .count = count, .results = results};
    enum hf_code code = prepare(&transaction, key, operations, &arena, error);
    if (code == HF_OK) {
        code = transaction_run(&transaction, error);
    }
    arena_free(&arena);
    return code;
}

enum hf_code hf_batch(struct hf_container *container, struct hf_value key,
                      const struct hf_operation *operations, size_t count, struct hf_item *results,
                      struct hf_error *error)
{
    return run(container, &key, operations, count, results, error);
}

enum hf_code hf_read(struct hf_container *container, struct hf_value key, const char *id,
                     struct hf_item *out, struct hf_error *error)
{
    return run(container, &key, &(struct hf_operation){HF_READ, id}, 1, out, error);
}

enum hf_code hf_create(struct hf_container *container, const char *json, struct hf_item *out,
                       struct hf_error *error)
{
    return run(container, NULL, &(struct hf_operation){HF_CREATE, NULL, json}, 1, out, error);
}

enum hf_code hf_upsert(struct hf_container *container, const char *json, struct hf_item *out,
                       struct hf_error *error)
{
    return run(container, NULL, &(struct hf_operation){HF_UPSERT, NULL, json}, 1, out, error);
}

enum hf_code hf_replace(struct hf_container *container, const char *json, const char *etag,
                        struct hf_item *out, struct hf_error *error)
{
    return run(container, NULL, &(struct hf_operation){HF_REPLACE, NULL, json, etag}, 1, out,
               error);
}

enum hf_code hf_delete(struct hf_container *container, struct hf_value key, const char *id,
                       const char *etag, struct hf_error *error)
{
    return run(container, &key, &(struct hf_operation){HF_DELETE, id, NULL, etag}, 1, NULL, error);
}

enum hf_code hf_patch(struct hf_container *container, struct hf_value key, const char *id,
                      const char *changes, const char *etag, struct hf_item *out,
                      struct hf_error *error)
{
    return run(container, &key, &(struct hf_operation){HF_PATCH, id, changes, etag}, 1, out, error);
}
