#include "shard/follower_note.h"

#include "shard/journal.h"

struct short_key follower_note_key(uint32_t shard)
{
    return key_of_kind(journal_range(shard), KEY_FOLLOWER_NOTE);
}

static void carry_note(struct courier *courier, struct follower_note *note)
{
    CARRY(courier, note->reached_ms);
    CARRY(courier, note->interval_ms);
}

static enum rc store_note(struct shard_op *op, struct turn *turn)
{
    struct short_key key = follower_note_key(turn->lease.shard);
    struct buffer record = {0};
    carry_note(&(struct courier){.out = &record},
               &CONTAINER_OF(op, struct follower_note_op, op)->note);
    batch_put(&turn->batch, FAMILY_DATA, key_slice(&key), buffer_slice(&record));
    buffer_free(&record);
    return RC_OK;
}

void follower_note_submit(struct shard *shard, struct follower_note_op *request)
{
    request->op.apply = store_note;
    request->op.form = &follower_note_form;
    shard_submit(shard, &request->op);
}

DEFINE_SUBMIT(follower_note_submit)

static void carry_request(struct courier *courier, void *op)
{
    struct follower_note_op *request = op;
    carry_note(courier, &request->note);
}

const struct op_form follower_note_form = {sizeof(struct follower_note_op),
                                           submit_follower_note_submit, carry_request};

enum rc follower_note_read(struct store *store, uint32_t shard, struct follower_note *out,
                           struct err *err)
{
    struct arena arena = {0};
    struct short_key room = follower_note_key(shard);
    struct slice key = key_slice(&room);
    struct courier courier = {0};
    struct store_get get = {NULL, FAMILY_DATA, 1, &key, &courier.in.rest, &arena};
    enum rc rc = store_get(store, &get, err);
    *out = (struct follower_note){0};
    if (rc == RC_OK && courier.in.rest.ptr) {
        carry_note(&courier, out);
    }
    arena_free(&arena);
    return rc;
}
