#include "library/processor/dispatch.h"

#include "base/clock.h"
#include "library/documents/query.h"
#include "library/messaging/sender.h"
#include "library/processor/ledger.h"
#include "library/value.h"
#include "message/compose.h"

enum {
    /* An item that was marked more recently is probably still in its handler's care. */
    LEFTOVER_AGE_SECONDS = 5
};

struct target {
    struct map_node node;
    char *name;
    struct hf_sender *sender;
};

void dispatcher_init(struct dispatcher *dispatcher, struct hf_namespace *space)
{
    *dispatcher = (struct dispatcher){space};
    pthread_mutex_init(&dispatcher->mutex, NULL);
}

void dispatcher_free(struct dispatcher *dispatcher)
{
    for (struct map_node *node; (node = map_first(&dispatcher->senders));) {
        struct target *target = CONTAINER_OF(node, struct target, node);
        map_remove(&dispatcher->senders, node);
        hf_sender_close(target->sender);
        free(target->name);
        free(target);
    }
    pthread_mutex_destroy(&dispatcher->mutex);
}

static struct hf_sender *sender_to(struct dispatcher *dispatcher, struct slice name)
{
    pthread_mutex_lock(&dispatcher->mutex);
    struct map_node *node = map_find(&dispatcher->senders, name);
    struct target *target = node ? CONTAINER_OF(node, struct target, node) : NEW(struct target);
    if (!node) {
        target->name = mem_string(name);
        target->sender = hf_sender_open(dispatcher->space, target->name);
        map_add(&dispatcher->senders, &target->node, slice_of(target->name, name.len));
    }
    pthread_mutex_unlock(&dispatcher->mutex);
    return target->sender;
}

struct stored_item stored_item_of(const struct json *row)
{
    return (struct stored_item){json_get_string(row, "id"), json_get_string(row, "_etag"), *row};
}

enum hf_code stored_item_read(struct hf_container *container, struct slice key, struct slice id,
                              struct arena *arena, struct stored_item *out, struct hf_error *error)
{
    struct hf_item result = {0};
    struct transaction reading = {container, key, &(struct operation){HF_READ, id}, 1,
                                  .results = &result};
    *out = (struct stored_item){arena_copy(arena, id)};
    enum hf_code code = transaction_run(&reading, error);
    if (code == HF_OK) {
        out->etag = arena_copy(arena, slice_from(result.etag));
        code =
            parse_given_json(result.json, "the stored item", JSON_OBJECT, arena, &out->body, error);
    }
    hf_item_free(&result);
    return code == HF_NOT_FOUND ? HF_OK : code;
}

/* Adds those that were accepted to `sent`. */
static enum hf_code send_records(struct dispatcher *dispatcher, const struct stored_item *item,
                                 struct buffer *sent, struct hf_error *error)
{
    const struct json *records = item_records(&item->body);
    struct buffer encoded = {0};
    enum hf_code code = HF_OK;
    for (uint32_t i = 0; i < records->count && !code_may_pass(code); i++) {
        const struct json *record = &records->items[i];
        struct slice id = json_get_string(record, "id");
        encoded.len = 0;
        compose_outbox_record(&encoded, record);
        code = sender_send_encoded(sender_to(dispatcher, json_get_string(record, "to")), 0,
                                   buffer_slice(&encoded), error);
        if (code == HF_OK) {
            buffer_append(sent, slice_of(&id, sizeof id));
        } else if (!code_may_pass(code)) {
            give_warning("a message stays in the item '%.*s': %s", SLICE_ARG(item->id),
                         error->message);
        }
    }
    buffer_free(&encoded);
    return code_may_pass(code) ? code : HF_OK;
}

static bool is_among(const struct buffer *ids, struct slice id)
{
    const struct slice *each = (const void *)ids->data;
    for (size_t i = 0; i < ids->len / sizeof *each; i++) {
        if (slice_equal(each[i], id)) {
            return true;
        }
    }
    return false;
}

static enum hf_code clear_version(struct hf_container *container, struct slice key,
                                  const struct stored_item *item, const struct buffer *sent,
                                  struct arena *arena, struct hf_error *error)
{
    const struct json *records = item_records(&item->body);
    struct ledger left = {0};
    bool has_sent_any = false;
    for (uint32_t i = 0; i < records->count; i++) {
        if (is_among(sent, json_get_string(&records->items[i], "id"))) {
            has_sent_any = true;
        } else {
            ledger_add_record(&left, &records->items[i]);
        }
    }
    bool relays = container->relays;
    struct operation patch = {HF_PATCH, item->id, records_as_patch(&left, relays, arena),
                              item->etag};
    ledger_free(&left);
    if (!has_sent_any) {
        return HF_OK;
    }
    enum hf_code code =
        transaction_run(&(struct transaction){container, key, &patch, 1, relays}, error);
    if (code != HF_INVALID) {
        return code;
    }
    TRY_HF(container_refresh(container, error));
    return container->relays == relays
               ? code
               : fail(error, HF_CHANGED, "the relay has been enabled or disabled");
}

/* Whoever has written the item since has kept the records, so they are taken from that version. */
static enum hf_code clear(struct hf_container *container, struct slice key, struct stored_item item,
                          const struct buffer *sent, struct hf_error *error)
{
    struct arena arena = {0};
    struct backoff backoff = backoff_start(container->account->routes.transport.patience_ms);
    enum hf_code code = clear_version(container, key, &item, sent, &arena, error);
    for (struct slice id = item.id; code == HF_CHANGED || code == HF_NOT_FOUND;) {
        arena_reset(&arena, MIB);
        code = stored_item_read(container, key, id, &arena, &item, error);
        if (code == HF_OK) {
            code = clear_version(container, key, &item, sent, &arena, error);
        }
        if (code == HF_CHANGED && !backoff_pause(&backoff, 0)) {
            code = error->code = HF_UNAVAILABLE;
        }
    }
    arena_free(&arena);
    return code;
}

enum hf_code dispatch_item(struct dispatcher *dispatcher, struct hf_container *container,
                           struct slice key, struct stored_item item, struct hf_error *error)
{
    struct buffer sent = {0};
    struct hf_error later;
    enum hf_code code = send_records(dispatcher, &item, &sent, error);
    if (sent.len > 0) {
        enum hf_code cleared = clear(container, key, item, &sent, &later);
        if (cleared != HF_OK && !is_outage(cleared)) {
            give_warning("messages that have been sent stay in the item '%.*s': %s",
                         SLICE_ARG(item.id), later.message);
        } else if (cleared != HF_OK && code == HF_OK) {
            *error = later;
            code = cleared;
        }
    }
    buffer_free(&sent);
    return code;
}

static enum hf_code dispatch_pages(struct dispatcher *dispatcher, struct hf_container *container,
                                   struct hf_query *query, bool *finds_any, struct hf_error *error)
{
    uint64_t before_seconds = clock_wall_ms() / SECOND_MS - LEFTOVER_AGE_SECONDS;
    for (;;) {
        const struct json *rows = NULL;
        TRY_HF(query_next_page(query, &rows, error));
        if (!rows || !pause_for(0)) {
            return HF_OK;
        }
        for (const struct json *row = rows->items; row < rows->items + rows->count; row++) {
            *finds_any = true;
            if (item_marked_seconds(row) >= before_seconds) {
                continue;
            }
            struct arena arena = {0};
            enum hf_code code =
                dispatch_item(dispatcher, container, key_of_item(container, row, &arena),
                              stored_item_of(row), error);
            arena_free(&arena);
            TRY_HF(code);
        }
    }
}

enum hf_code dispatch_leftovers(struct dispatcher *dispatcher, struct hf_container *container,
                                bool *finds_any, struct hf_error *error)
{
    struct hf_query_options options = {"SELECT * FROM c WHERE c[\"" INBOX "\"].sending = true"};
    struct hf_query *query = NULL;
    TRY_HF(hf_query_open(container, &options, &query, error));
    enum hf_code code = dispatch_pages(dispatcher, container, query, finds_any, error);
    hf_query_close(query);
    return code;
}
