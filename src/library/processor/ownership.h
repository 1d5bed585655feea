/* ownership.h: who reads each partition of a hub, and how far each has been read. Both are kept in
 * blobs, as Azure's SDKs keep them, so the two kinds of consumer can share a group:
 *
 *     HOST/HUB/GROUP/ownership/PARTITION     ownerid
 *     HOST/HUB/GROUP/checkpoint/PARTITION    sequencenumber, offset
 *
 * One thread uses a register. Calls block, and are not retried. Private to this folder. */
#pragma once

#include "client/blob.h"
#include "library/messaging/hub.h"

enum {
    OFFSET_SIZE = 64
};

struct checkpoint {
    int64_t sequence; /* That of the last event that has been handled; -1 for none. */
    char offset[OFFSET_SIZE];
};

/* It must not move once open. */
struct group_register {
    struct blob_client blobs;
    char *prefix;
    char *instance;
    uint64_t ownership_ms;
    struct hub_description hub;
};

/* Retries for a while. Call register_close whatever the result. */
enum hf_code register_open(struct group_register *group, const struct hf_processor_options *options,
                           struct hf_error *error);
void register_close(struct group_register *group);

/* Renews this instance's claims, and makes more until it has its share. Sets one flag for each
 * partition. */
enum rc register_balance(struct group_register *group, bool *is_ours, struct err *err);

/* Gives up all its claims, so that others need not wait for them to lapse. */
enum rc register_leave(struct group_register *group, struct err *err);

/* Sets one for each partition. */
enum rc register_read_checkpoints(struct group_register *group, struct checkpoint *out,
                                  struct err *err);
enum rc register_write_checkpoint(struct group_register *group, uint32_t partition,
                                  const struct checkpoint *checkpoint, struct err *err);
