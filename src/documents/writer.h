/* writer.h: what runs in the turns of a range's shard. Private to this folder. */
#pragma once

#include "documents/documents.h"
#include "documents/replica/holding.h"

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

/* For any thread: an index without its tail, from a range's stored record. */
enum rc indexing_take_state(struct slice record, struct range_id range, bool *spare_slot_is_used,
                            struct index **out, struct err *err);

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

/* Call for each version that comes into view. */
void expiry_note_version(struct range *range, const struct version *version);

/* replica/replica.c. Load after the log; seal before it. */
enum rc replica_load(struct range *range, struct turn *turn, struct err *err);
void replica_seal(struct range *range);
void replica_publish(struct range *range);
void replica_free(struct range *range);

uint32_t range_origin(const struct range *range);

/* Sets what is this region's own in a version that is about to be logged. */
void range_place_version(struct range *range, struct version *version, uint64_t position,
                         uint64_t transaction_end);

/* Logs a change that has been stored, and brings the cache and the index in step. The last three
 * are those of indexing_apply. */
enum rc range_log_change(struct item_address address, struct turn *turn,
                         const struct item_change *change, const struct json *body, size_t *terms,
                         struct err *err);

/* The range now holds these writes, which are not in its log. */
void range_log_needs(struct range *range, struct turn *turn, struct slice vector);

/* replica/tidying.c. Its chores come before any other that writes items. */
void tidying_do_chores(struct range *range, struct turn *turn);
uint64_t tidying_next_chore_ms(const struct range *range);

/* The range has had all that each peer held at some moment after the shard had this many reports,
 * and no peer was then still following a region that has been removed. */
bool range_has_heard_all_since(const struct range *range, uint64_t report_count);

/* replica/adopting.c: one of those chores, for a range that a copy has left in parts. */
enum rc adopting_go_on(struct workspace *space, struct range *range, bool *has_more,
                       struct err *err);

/* replica/watch.c: at the end of a turn, and when the shard is unloaded. */
void watches_answer(struct turn *turn);
void watches_abandon(struct turn *turn);

/* write.c: like holding_load, but a version that has expired leaves view there and then, whatever
 * becomes of the transaction. */
enum rc workspace_get_item(struct workspace *space, struct item_address address,
                           struct holding *out, struct err *err);

/* unique.c. Refuses a write in this region that would take another item's values. */
enum rc unique_keys_check(struct workspace *space, const struct holding *held,
                          const struct json *body, struct err *err);

/* Gives up the claims of the holding's claimant, and makes those of the version, which may be NULL
 * or a deletion. `body` is NULL to have it parsed. */
enum rc unique_keys_move(struct workspace *space, const struct holding *held,
                         const struct version *version, const struct json *body, struct err *err);

/* Whether an older item claims any of the same values. */
enum rc unique_keys_judge(struct workspace *space, struct item_address address,
                          const struct version *version, bool *has_lost, struct err *err);
