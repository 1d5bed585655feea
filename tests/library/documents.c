/* documents.c: the puppet's calls on an account. */
#include "puppet.h"

#include <stdlib.h>
#include <string.h>

static struct hf_container *container_of(const struct order *order)
{
    return handle_in(order->given, "container");
}

static enum hf_code open_account(struct order *order)
{
    json_object *given = order->given;
    struct hf_account_options options = {
        text_in(given, "endpoint"), text_in(given, "key"),        text_in(given, "preferred"),
        number_in(given, "stays"),  number_in(given, "eventual"), transport_in(given),
    };
    struct hf_account *account = NULL;
    enum hf_code code = hf_account_open(&options, &account, &order->error);
    order->result = from_handle(account);
    return code;
}

static enum hf_code close_account(struct order *order)
{
    hf_account_close(handle_in(order->given, "handle"));
    return HF_OK;
}

static enum hf_code create_database(struct order *order)
{
    return hf_database_create(handle_in(order->given, "account"), text_in(order->given, "name"),
                              &order->error);
}

static enum hf_code delete_database(struct order *order)
{
    return hf_database_delete(handle_in(order->given, "account"), text_in(order->given, "name"),
                              &order->error);
}

static enum hf_code create_container(struct order *order)
{
    return hf_container_create(handle_in(order->given, "account"),
                               text_in(order->given, "database"),
                               text_in(order->given, "definition"), &order->error);
}

static enum hf_code open_container(struct order *order)
{
    struct hf_container *container = NULL;
    enum hf_code code =
        hf_container_open(handle_in(order->given, "account"), text_in(order->given, "database"),
                          text_in(order->given, "name"), &container, &order->error);
    order->result = from_handle(container);
    return code;
}

static enum hf_code close_container(struct order *order)
{
    hf_container_close(handle_in(order->given, "handle"));
    return HF_OK;
}

static enum hf_code key_path(struct order *order)
{
    size_t level = (size_t)number_in(order->given, "level");
    order->result = from_text(hf_container_key_path(container_of(order), level));
    return HF_OK;
}

static enum hf_code session_token(struct order *order)
{
    char *token = hf_session_token(container_of(order));
    order->result = from_text(token);
    free(token);
    return HF_OK;
}

static enum hf_code resume_session(struct order *order)
{
    return hf_session_resume(container_of(order), text_in(order->given, "token"), &order->error);
}

/* Frees it. */
static json_object *from_item(struct hf_item *item)
{
    json_object *result = json_object_new_object();
    json_object_object_add(result, "json", from_text(item->json));
    json_object_object_add(result, "etag", from_text(item->etag));
    hf_item_free(item);
    return result;
}

static struct hf_operation operation_in(json_object *given)
{
    static const char *const verbs[] = {"read", "create", "upsert", "replace", "patch", "delete"};
    enum hf_verb verb = HF_READ;
    while (verb < HF_DELETE && strcmp(verbs[verb], text_in(given, "verb")) != 0) {
        verb++;
    }
    return (struct hf_operation){verb, text_in(given, "id"), text_in(given, "json"),
                                 text_in(given, "etag")};
}

static enum hf_code call_on_item(struct order *order, struct hf_item *out)
{
    struct hf_container *container = container_of(order);
    struct hf_operation given = operation_in(order->given);
    struct hf_value key = value_in(order->given, "key");
    struct hf_error *error = &order->error;
    switch (given.verb) {
    case HF_READ:
        return hf_read(container, key, given.id, out, error);
    case HF_CREATE:
        return hf_create(container, given.json, out, error);
    case HF_UPSERT:
        return hf_upsert(container, given.json, out, error);
    case HF_REPLACE:
        return hf_replace(container, given.json, given.etag, out, error);
    case HF_PATCH:
        return hf_patch(container, key, given.id, given.json, given.etag, out, error);
    default:
        return hf_delete(container, key, given.id, given.etag, error);
    }
}

static enum hf_code item(struct order *order)
{
    struct hf_item result = {0};
    enum hf_code code = call_on_item(order, number_in(order->given, "blind") ? NULL : &result);
    order->result = from_item(&result);
    return code;
}

static enum hf_code batch(struct order *order)
{
    json_object *given = member(order->given, "operations");
    size_t count = json_object_array_length(given);
    struct hf_operation operations[MAX_LIST] = {0};
    struct hf_item results[MAX_LIST];
    for (size_t i = 0; i < count; i++) {
        operations[i] = operation_in(json_object_array_get_idx(given, i));
    }
    enum hf_code code = hf_batch(container_of(order), value_in(order->given, "key"), operations,
                                 count, results, &order->error);
    order->result = json_object_new_array();
    for (size_t i = 0; i < count; i++) {
        json_object_array_add(order->result, from_item(&results[i]));
    }
    return code;
}

static enum hf_code open_query(struct order *order)
{
    json_object *given = order->given;
    struct hf_pair parameters[MAX_LIST];
    struct hf_query_options options = {
        text_in(given, "sql"),
        parameters,
        pairs_in(given, "parameters", parameters),
        value_in(given, "key"),
        (uint32_t)number_in(given, "pageSize"),
        text_in(given, "continuation"),
    };
    struct hf_query *query = NULL;
    enum hf_code code = hf_query_open(container_of(order), &options, &query, &order->error);
    order->result = from_handle(query);
    return code;
}

static enum hf_code next_row(struct order *order)
{
    struct hf_query *query = handle_in(order->given, "query");
    const char *row = NULL;
    enum hf_code code = hf_query_next(query, &row, &order->error);
    order->result = json_object_new_object();
    json_object_object_add(order->result, "row", from_text(row));
    json_object_object_add(order->result, "continuation", from_text(hf_query_continuation(query)));
    return code;
}

static enum hf_code close_query(struct order *order)
{
    hf_query_close(handle_in(order->given, "handle"));
    return HF_OK;
}

const struct action document_actions[] = {
    {"openAccount", open_account},
    {"closeAccount", close_account},
    {"createDatabase", create_database},
    {"deleteDatabase", delete_database},
    {"createContainer", create_container},
    {"openContainer", open_container},
    {"closeContainer", close_container},
    {"keyPath", key_path},
    {"sessionToken", session_token},
    {"resumeSession", resume_session},
    {"item", item},
    {"batch", batch},
    {"openQuery", open_query},
    {"nextRow", next_row},
    {"closeQuery", close_query},
    {0},
};
