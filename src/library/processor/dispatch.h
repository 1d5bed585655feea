/* dispatch.h: sends the records that items hold where no server relays them, and clears them.
 * Any thread may call. */
#pragma once

#include "library/documents/operations.h"

/* Trouble that no message is to blame for. */
static inline bool is_outage(enum hf_code code)
{
    return code_may_pass(code) || code == HF_DENIED;
}

struct dispatcher {
    struct hf_namespace *space;
    pthread_mutex_t mutex; /* Guards the senders. */
    struct map senders;
};

void dispatcher_init(struct dispatcher *dispatcher, struct hf_namespace *space);
void dispatcher_free(struct dispatcher *dispatcher);

/* A version of an item. It borrows. */
struct stored_item {
    struct slice id;
    struct slice etag; /* Absent if there is no such item. */
    struct json body;
};

/* Into the arena. It succeeds too if there is no such item. */
enum hf_code stored_item_read(struct hf_container *container, struct slice key, struct slice id,
                              struct arena *arena, struct stored_item *out, struct hf_error *error);

/* Takes a whole item, as a query gives it. */
struct stored_item stored_item_of(const struct json *row);

/* Fails only for an outage. Records that their entity refuses stay in the item, with a warning. */
enum hf_code dispatch_item(struct dispatcher *dispatcher, struct hf_container *container,
                           struct slice key, struct stored_item item, struct hf_error *error);

/* Does that for all the items whose records have been left behind. Sets `finds_any` if an item
 * holds records, however new. */
enum hf_code dispatch_leftovers(struct dispatcher *dispatcher, struct hf_container *container,
                                bool *finds_any, struct hf_error *error);
