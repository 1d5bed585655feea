#include "library/processor/work.h"

#include "library/documents/query.h"
#include "library/messaging/outgoing.h"
#include "library/processor/ledger.h"
#include "library/processor/trees.h"
#include "library/value.h"

#include <inttypes.h>
#include <openssl/sha.h>

/* Of version 8 (RFC 9562), from the text's SHA-256. */
static void derive_uuid(struct slice text, char out[UUID_TEXT_SIZE])
{
    enum {
        VERSION = 8
    };
    char digest[SHA256_DIGEST_LENGTH];
    SHA256((const unsigned char *)text.ptr, text.len, (unsigned char *)digest);
    uuid_set_version(digest, VERSION);
    struct buffer uuid = {0};
    uuid_encode(&uuid, digest);
    memcpy(out, uuid.data, uuid.len);
    out[uuid.len] = '\0';
    buffer_free(&uuid);
}

/* Number 0 is the id for an item, and the rest are those of the outgoing messages. */
static void derive_id(const char *marker, size_t number, char out[UUID_TEXT_SIZE])
{
    char *text = mem_printf("%s/%zu", marker, number);
    derive_uuid(slice_from(text), out);
    free(text);
}

struct identity identity_of(const char *processor_name, const struct received *received,
                            struct slice partition)
{
    struct identity identity;
    struct buffer text = {0};
    buffer_printf(&text, "%zu:%s", strlen(processor_name), processor_name);
    if (received->id.len > 0) {
        buffer_text(&text, "/id/");
        buffer_append(&text, received->id);
    } else {
        buffer_printf(&text, "/place/%.*s/%" PRId64 "/%" PRIu64, SLICE_ARG(partition),
                      received->message.sequence, received->message.enqueued_ms);
    }
    derive_uuid(buffer_slice(&text), identity.marker);
    derive_id(identity.marker, 0, identity.item_id);
    buffer_free(&text);
    return identity;
}

const char *hf_work_id(const struct hf_work *work)
{
    return work->identity->item_id;
}

void work_free(struct hf_work *work)
{
    arena_free(&work->arena);
    buffer_free(&work->seen);
    buffer_free(&work->writes);
    buffer_free(&work->records);
}

bool work_recall(const struct hf_work *work, struct slice id, struct stored_item *out)
{
    const struct stored_item *seen = (const void *)work->seen.data;
    for (size_t i = 0; i < work->seen.len / sizeof *seen; i++) {
        if (slice_equal(seen[i].id, id)) {
            *out = seen[i];
            return true;
        }
    }
    return false;
}

/* The earlier delivery may have died before it had sent all. */
static enum hf_code finish_earlier_work(struct hf_work *work, struct stored_item item,
                                        struct hf_error *error)
{
    TRY_HF(dispatch_item(&work->processor->dispatcher, work->container, work->key, item, error));
    return fail(error, HF_REPEATED, "the message has been handled already");
}

enum hf_code work_see(struct hf_work *work, struct slice id, struct stored_item *out,
                      struct hf_error *error)
{
    if (work_recall(work, id, out)) {
        return HF_OK;
    }
    TRY_HF(stored_item_read(work->container, work->key, id, &work->arena, out, error));
    if (item_has_marker(&out->body, slice_from(work->identity->marker))) {
        return finish_earlier_work(work, *out, error);
    }
    buffer_append(&work->seen, slice_of(out, sizeof *out));
    return HF_OK;
}

static enum hf_code finish_any_found(struct hf_work *work, struct hf_query *query,
                                     struct hf_error *error)
{
    const struct json *rows = NULL;
    do {
        TRY_HF(query_next_page(query, &rows, error));
    } while (rows && rows->count == 0);
    return rows ? finish_earlier_work(work, stored_item_of(&rows->items[0]), error) : HF_OK;
}

enum hf_code work_look_in_items(struct hf_work *work, struct hf_error *error)
{
    struct json key;
    TRY_HF(parse_given_json(work->key.ptr, "the key", JSON_ARRAY, &work->arena, &key, error));
    if (container_is_keyed_by_id(work->container) && key.count == 1) {
        struct stored_item only;
        TRY_HF(name_check(key.items[0].type == JSON_STRING ? key.items[0].text : SLICE_NONE,
                          "a partition key that is an item's id", error));
        return work_see(work, key.items[0].text, &only, error);
    }
    struct hf_query_options options = {
        "SELECT * FROM c WHERE ARRAY_CONTAINS(c[\"" INBOX "\"].ids, @marker)",
        &(struct hf_pair){"@marker", hf_string(work->identity->marker)}, 1, hf_json(work->key.ptr)};
    struct hf_query *query = NULL;
    TRY_HF(hf_query_open(work->container, &options, &query, error));
    enum hf_code code = finish_any_found(work, query, error);
    hf_query_close(query);
    return code;
}

/* The server tells a repeat before it finds that there is no such item. */
static enum hf_code ask_the_relay(struct hf_work *work, struct hf_error *error)
{
    struct slice marker = slice_from(work->identity->marker);
    struct operation probe = {HF_PATCH, marker,
                              cargo_as_patch((struct cargo){tree_string(marker)}, &work->arena),
                              SLICE("\"none\"")};
    enum hf_code code = transaction_run(
        &(struct transaction){work->container, work->key, &probe, 1, .needs_relay = true}, error);
    return code == HF_NOT_FOUND || code == HF_CHANGED ? HF_OK : code;
}

enum hf_code work_look_for_marker(struct hf_work *work, struct hf_error *error)
{
    work->seen.len = 0;
    return work->relays ? ask_the_relay(work, error) : work_look_in_items(work, error);
}

static enum hf_code remember_failure(struct hf_work *work, enum hf_code code,
                                     const struct hf_error *error)
{
    if (code != HF_OK && !work->has_failed) {
        work->has_failed = true;
        work->failure = *error;
    }
    return code;
}

static enum hf_code begin(struct hf_work *work, struct hf_container *container, struct hf_value key,
                          struct hf_error *error)
{
    const struct hf_processor_options *options = &work->processor->options;
    bool is_known = false;
    for (size_t i = 0; i < options->container_count; i++) {
        is_known |= options->containers[i] == container;
    }
    if (work->container) {
        return fail(error, HF_INVALID, "hf_work_begin may be called only once");
    }
    if (!is_known) {
        return fail(error, HF_INVALID, "the container is not among the processor's containers");
    }
    TRY_HF(key_of_value(key, &work->arena, &work->key, error));
    work->container = container;
    work->relays = container->relays;
    return HF_OK;
}

enum hf_code hf_work_begin(struct hf_work *work, struct hf_container *container,
                           struct hf_value key, struct hf_error *error)
{
    return remember_failure(work, begin(work, container, key, error), error);
}

static enum hf_code check_begun(const struct hf_work *work, struct hf_error *error)
{
    return work->container ? HF_OK : fail(error, HF_INVALID, "hf_work_begin must come first");
}

static enum hf_code read_item(struct hf_work *work, const char *id, const char **json,
                              struct hf_error *error)
{
    struct stored_item item;
    TRY_HF(check_begun(work, error));
    TRY_HF(name_check(slice_from(id), "an item's id", error));
    TRY_HF(work_see(work, slice_from(id), &item, error));
    if (item.etag.ptr) {
        struct json own = item_with_cargo(&item.body, (struct cargo){0}, &work->arena);
        *json = json_to_text(&own, &work->arena).ptr;
    }
    return HF_OK;
}

enum hf_code hf_work_read(struct hf_work *work, const char *id, const char **json,
                          struct hf_error *error)
{
    *json = NULL;
    return remember_failure(work, read_item(work, id, json, error), error);
}

static enum hf_code stage_write(struct hf_work *work, const struct hf_operation *given,
                                struct hf_error *error)
{
    struct operation write;
    TRY_HF(check_begun(work, error));
    TRY_HF(operation_read(given, &work->arena, &write, error));
    if (write.verb == HF_READ || work_write_count(work) == MAX_WRITES) {
        return fail(error, HF_INVALID, "work stages up to %d writes, and no reads", MAX_WRITES);
    }
    if (json_is_set(json_get(&write.body, SLICE(INBOX))) ||
        json_is_set(json_get(&write.body, SLICE(OUTBOX)))) {
        return fail(error, HF_INVALID, "the processor sets " INBOX " and " OUTBOX " itself");
    }
    const struct operation *writes = (const void *)work->writes.data;
    for (size_t i = 0; i < work_write_count(work); i++) {
        if (slice_equal(writes[i].id, write.id)) {
            return fail(error, HF_INVALID, "the work writes '%.*s' twice", SLICE_ARG(write.id));
        }
    }
    buffer_append(&work->writes, slice_of(&write, sizeof write));
    return HF_OK;
}

enum hf_code hf_work_write(struct hf_work *work, const struct hf_operation *operation,
                           struct hf_error *error)
{
    return remember_failure(work, stage_write(work, operation, error), error);
}

static enum hf_code read_properties(const struct hf_outgoing *outgoing, struct arena *arena,
                                    struct json *out, struct hf_error *error)
{
    struct json_member *members = arena_alloc(arena, outgoing->property_count * sizeof *members);
    *out = (struct json){outgoing->property_count > 0 ? JSON_OBJECT : JSON_UNDEFINED,
                         (uint32_t)outgoing->property_count, .members = members};
    for (size_t i = 0; i < outgoing->property_count; i++) {
        const struct hf_pair *property = &outgoing->properties[i];
        TRY_HF(property_check(property, error));
        members[i].name = arena_copy(arena, slice_from(property->name));
        TRY_HF(value_to_json(property->value, arena, &members[i].value, error));
    }
    return HF_OK;
}

static struct json copied_text(const char *text, struct arena *arena)
{
    return tree_string(text ? arena_copy(arena, slice_from(text)) : SLICE_NONE);
}

static enum hf_code stage_record(struct hf_work *work, const struct hf_outgoing *outgoing,
                                 struct hf_error *error)
{
    struct arena *arena = &work->arena;
    struct json body;
    struct json properties;
    TRY_HF(check_begun(work, error));
    if (slice_from(outgoing->to).len == 0 || work_record_count(work) == MAX_RECORDS) {
        return fail(error, HF_INVALID,
                    "work stages up to %d messages, each with an entity to go to", MAX_RECORDS);
    }
    TRY_HF(outgoing_check_id(outgoing->session_id, "the session's id", error));
    TRY_HF(outgoing_check_id(outgoing->partition_key, "the partition key", error));
    TRY_HF(parse_given_json(outgoing->json, "the message's body", JSON_UNDEFINED, arena, &body,
                            error));
    TRY_HF(read_properties(outgoing, arena, &properties, error));
    char id[UUID_TEXT_SIZE];
    derive_id(work->identity->marker, work_record_count(work) + 1, id);
    const struct json_member members[] = {
        {SLICE("id"), copied_text(id, arena)},
        {SLICE("to"), copied_text(outgoing->to, arena)},
        {SLICE("body"), body},
        {SLICE("properties"), properties},
        {SLICE("sessionId"), copied_text(outgoing->session_id, arena)},
        {SLICE("partitionKey"), copied_text(outgoing->partition_key, arena)},
    };
    struct json record = tree_object(members, COUNT_OF(members), arena);
    buffer_append(&work->records, slice_of(&record, sizeof record));
    return HF_OK;
}

enum hf_code hf_work_send(struct hf_work *work, const struct hf_outgoing *outgoing,
                          struct hf_error *error)
{
    return remember_failure(work, stage_record(work, outgoing, error), error);
}
