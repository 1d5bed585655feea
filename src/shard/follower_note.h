/* follower_note.h: what a follower last reported, for monitoring. It is stored beside the journal,
 * and is neither in it nor in any backup, so a report is no change for the follower to copy. */
#pragma once

#include "shard/courier.h"
#include "shard/keys.h"
#include "shard/shard.h"

struct follower_note {
    uint64_t reached_ms;  /* It has all that was acknowledged before this wall time. */
    uint64_t interval_ms; /* How often it means to come; 0 if it did not say. */
};

struct follower_note_op {
    struct shard_op op;
    struct follower_note note;
};

struct short_key follower_note_key(uint32_t shard);

/* Set op.reply_to and op.done first. */
void follower_note_submit(struct shard *shard, struct follower_note_op *request);

/* Its `submit` takes the shard in place of a tenant. */
extern const struct op_form follower_note_form;

/* Gives a zeroed note if there is none. It blocks; any thread of any node may call. */
enum rc follower_note_read(struct store *store, uint32_t shard, struct follower_note *out,
                           struct err *err);
