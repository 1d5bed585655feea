/* writer.h: what runs in the turns of a range's shard. Private to this folder. */
#pragma once

#include "documents/change.h"
#include "documents/documents.h"
#include "documents/item.h"

/* tenant.c: ranges come and go on their shard. */
extern const struct tenant_type range_shard_tenant;

/* Loads the range's state if need be, and tells it of the container's settings. An op calls it
 * before it uses the range. */
enum rc range_open(struct range *range, const struct resource *container, struct turn *turn,
                   struct err *err);

/* Has the range's log and upkeep seen to at the end of the turn. */
void range_touch(struct range *range);

/* In a turn, or after shard_close. */
void range_shard_forget_all(struct range_shard *home);

/* indexing.c: keeps a range's index in step with its items and its policy. Failures fail the turn.
 */
enum rc indexing_load(struct range *range, struct turn *turn, struct err *err);
void indexing_follow_settings(struct range *range, struct turn *turn);

/* These two are for any thread. The first makes an index without its tail from a range's stored
 * record, or from the settings if that is absent. The second adds the log's changes after a
 * position. */
enum rc indexing_decode(const struct range *range, struct slice record, struct slice settings_text,
                        bool *spare_slot_is_used, struct index **out, struct err *err);
enum rc indexing_replay(const struct range *range, struct index *index, struct store *store,
                        struct store_snapshot *snapshot, uint64_t after, struct err *err);

/* Takes the new body as a tree, or NULL to have it parsed. Sets the number of billable terms. */
enum rc indexing_apply(struct range *range, struct turn *turn, const struct item_change *change,
                       const struct json *new_body, size_t *terms, struct err *err);

/* The memory in the tails of its index, and of any that is being built. */
size_t indexing_tail_bytes(const struct range *range);

/* Runs at the start of a turn, when every change so far is committed. */
void indexing_do_chores(struct range *range, struct turn *turn);
uint64_t indexing_next_chore_ms(const struct range *range, uint64_t now_ms);
void indexing_committed(struct range *range);
void indexing_abandon_build(struct range *range);

/* expiry.c: removes items whose time has run out. Readers have stopped seeing them already. */
void expiry_do_chores(struct range *range, struct turn *turn);
void expiry_restart(struct range *range, uint64_t now_ms);

/* write.c. A turn's writes, and above them those of a transaction that may yet fail. */
struct workspace {
    struct turn *turn;
    struct batch *batch; /* The turn's own, or the transaction's. */
    struct horizon horizon;
    struct arena *fetched; /* For what is read, which need not outlast its operation. */
    size_t replaced_bytes;
};

enum rc workspace_get(struct workspace *space, struct slice key, struct slice *value,
                      struct err *err);

struct stored_item {
    struct slice record; /* Absent if there is no item. */
    struct version version;
};

/* An item that has expired is removed there and then, whatever becomes of the transaction. */
enum rc workspace_get_item(struct workspace *space, struct item_address address,
                           struct stored_item *out, struct err *err);

/* unique.c. An item as a write finds or leaves it; `body` is NULL where there is none. */
struct unique_change {
    const struct settings *settings;
    struct item_address address;
    const struct json *before;
    const struct json *after;
};

/* Checks every unique key, and only then claims and frees them. */
enum rc unique_keys_update(struct workspace *space, const struct unique_change *change,
                           struct err *err);
