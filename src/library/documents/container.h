/* container.h: what the library knows of a container, and its partition keys. */
#pragma once

#include "library/documents/call.h"

enum {
    MAX_KEY_PATHS = 3
};

struct hf_container {
    struct hf_account *account;
    char *items_path;
    struct session session;
    atomic_bool relays; /* The server takes $inbox and $outbox out of its items. */

    struct arena arena;
    struct key_path {
        const char *text;
        const struct slice *steps;
        size_t count;
    } key_paths[MAX_KEY_PATHS];
    size_t key_path_count;
};

/* A call that is in the container's session, with the path of its items. */
struct call container_call(struct hf_container *container, enum effect effect);

/* Asks again whether it relays. */
enum hf_code container_refresh(struct hf_container *container, struct hf_error *error);

/* True if each partition is one item. */
bool container_is_keyed_by_id(const struct hf_container *container);

/* A key is a JSON array in ASCII, as its header has it. These put it in the arena. */
enum hf_code key_of_value(struct hf_value value, struct arena *arena, struct slice *out,
                          struct hf_error *error);
struct slice key_of_item(const struct hf_container *container, const struct json *item,
                         struct arena *arena);
