#include "library/documents/container.h"

#include "base/text.h"
#include "library/value.h"
#include "json/path.h"

enum {
    LAST_ASCII = 0x7E,
    FIRST_PAIRED_CHARACTER = 0x10000,
    HIGH_SURROGATES = 0xD800,
    LOW_SURROGATES = 0xDC00,
    SURROGATE_COUNT = 0x400
};

struct call container_call(struct hf_container *container, enum effect effect)
{
    return (struct call){container->account,
                         {.method = "POST", .path = slice_from(container->items_path)},
                         effect,
                         container->account->keeps_sessions ? &container->session : NULL};
}

static enum hf_code read_key_paths(struct hf_container *container, const struct call *call,
                                   struct hf_error *error)
{
    struct json definition;
    TRY_HF(call_read_json(call, &container->arena, &definition, error));
    const struct json *paths =
        json_get(json_get(&definition, SLICE("partitionKey")), SLICE("paths"));
    bool is_valid = paths->type == JSON_ARRAY && paths->count > 0 && paths->count <= MAX_KEY_PATHS;
    for (uint32_t i = 0; is_valid && i < paths->count; i++) {
        struct key_path *path = &container->key_paths[container->key_path_count++];
        path->text = paths->items[i].text.ptr;
        is_valid =
            json_path_parse(paths->items[i].text, &container->arena, &path->steps, &path->count);
    }
    return is_valid ? HF_OK : fail(error, HF_INVALID, "the container has no partition key");
}

enum hf_code container_refresh(struct hf_container *container, struct hf_error *error)
{
    struct call call = container_call(container, EFFECT_NONE);
    call.session = NULL;
    call.request.method = "GET";
    slice_strip_suffix(&call.request.path, "/docs");
    enum hf_code code = call_make(&call, error);
    if (code == HF_OK) {
        container->relays = slice_is(http_header(call.response, "x-holdfast-outbox"), "enabled");
    }
    /* Only while it is being opened, when no other thread has it. */
    if (code == HF_OK && container->key_path_count == 0) {
        code = read_key_paths(container, &call, error);
    }
    call_end(&call);
    return code;
}

enum hf_code hf_container_open(struct hf_account *account, const char *database, const char *name,
                               struct hf_container **out, struct hf_error *error)
{
    *out = NULL;
    TRY_HF(name_check(slice_from(database), "a database's name", error));
    TRY_HF(name_check(slice_from(name), "a container's name", error));
    struct hf_container *container = NEW(struct hf_container);
    container->account = account;
    container->items_path = mem_printf("dbs/%s/colls/%s/docs", database, name);
    session_init(&container->session);
    if (container_refresh(container, error) != HF_OK) {
        hf_container_close(container);
        return error->code;
    }
    *out = container;
    return HF_OK;
}

void hf_container_close(struct hf_container *container)
{
    if (container) {
        session_free(&container->session);
        arena_free(&container->arena);
        free(container->items_path);
        free(container);
    }
}

const char *hf_container_key_path(const struct hf_container *container, size_t level)
{
    return level < container->key_path_count ? container->key_paths[level].text : NULL;
}

char *hf_session_token(struct hf_container *container)
{
    struct buffer token = {0};
    session_write(&container->session, &token);
    buffer_byte(&token, '\0');
    return token.data;
}

enum hf_code hf_session_resume(struct hf_container *container, const char *token,
                               struct hf_error *error)
{
    if (!container->account->keeps_sessions) {
        return fail(error, HF_INVALID,
                    "the account was opened with is_eventual, and has no session");
    }
    if (!session_merge(&container->session, SLICE_NONE, slice_from(token))) {
        return fail(error, HF_INVALID, "'%s' is not a session token", token);
    }
    return HF_OK;
}

bool container_is_keyed_by_id(const struct hf_container *container)
{
    const struct key_path *path = &container->key_paths[0];
    return container->key_path_count == 1 && path->count == 1 && slice_is(path->steps[0], "id");
}

static void append_in_ascii(struct buffer *out, struct slice json)
{
    while (json.len > 0) {
        unsigned character = (unsigned)text_take(&json);
        if (character <= LAST_ASCII) {
            buffer_byte(out, (uint8_t)character);
        } else if (character < FIRST_PAIRED_CHARACTER) {
            buffer_printf(out, "\\u%04x", character);
        } else {
            unsigned beyond = character - FIRST_PAIRED_CHARACTER;
            buffer_printf(out, "\\u%04x\\u%04x", HIGH_SURROGATES + beyond / SURROGATE_COUNT,
                          LOW_SURROGATES + beyond % SURROGATE_COUNT);
        }
    }
}

/* An empty object stands for a property that is missing. */
static struct slice key_of_parts(struct json *parts, size_t count, struct arena *arena)
{
    for (size_t i = 0; i < count; i++) {
        parts[i] = parts[i].type == JSON_UNDEFINED ? (struct json){JSON_OBJECT} : parts[i];
    }
    struct buffer ascii = {0};
    append_in_ascii(
        &ascii, json_to_text(&(struct json){JSON_ARRAY, (uint32_t)count, .items = parts}, arena));
    struct slice key = arena_copy(arena, buffer_slice(&ascii));
    buffer_free(&ascii);
    return key;
}

enum hf_code key_of_value(struct hf_value value, struct arena *arena, struct slice *out,
                          struct hf_error *error)
{
    struct json key;
    if (value_to_json(value, arena, &key, error) != HF_OK) {
        return fail_within(error, "the partition key");
    }
    bool is_hierarchical = key.type == JSON_ARRAY;
    *out = key_of_parts(is_hierarchical ? key.items : &key, is_hierarchical ? key.count : 1, arena);
    return HF_OK;
}

struct slice key_of_item(const struct hf_container *container, const struct json *item,
                         struct arena *arena)
{
    struct json parts[MAX_KEY_PATHS];
    for (size_t i = 0; i < container->key_path_count; i++) {
        parts[i] = *json_follow(item, container->key_paths[i].steps, container->key_paths[i].count);
    }
    return key_of_parts(parts, container->key_path_count, arena);
}
