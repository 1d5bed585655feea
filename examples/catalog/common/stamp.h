/* stamp.h: the connections to one region's database and broker. All threads share them. */
#pragma once

#include "common/documents.h"
#include "holdfast.h"

/* The hubs and the group that settings.jsonc declares. */
#define WRITES_HUB "writes"
#define WORKER_GROUP "worker"
#define ANNOUNCEMENTS_HUB "announcements"

struct stamp {
    struct hf_account *account;
    struct hf_container *containers[KIND_COUNT];
    bool is_keyed_by_item[KIND_COUNT]; /* Its partition key is /catalogItemId, and not /id. */
    struct hf_container *probes;
    struct hf_namespace *space;
};

/* Connects to where the variables of `holdfast env` say. Close the stamp even if this fails. */
enum hf_code stamp_open(struct stamp *stamp, struct hf_transport transport, struct hf_error *error);
void stamp_close(struct stamp *stamp);

/* The document's partition key, which borrows from the reference. */
struct hf_value stamp_key(const struct stamp *stamp, struct reference reference);
