/* lane.h: the part of a lane that is in memory. Private to this folder. */
#pragma once

#include "broker/state.h"

void lane_init(struct lane *lane, struct entity *entity, enum subqueue subqueue);
void lane_free(struct lane *lane); /* No op may be waiting on it. */

void lane_put(struct buffer *out, const struct lane *lane);
void lane_take(struct reader *reader, struct lane *lane);

struct extent lane_extent(const struct lane *lane);

enum rc lane_find(const struct broker *broker, struct source source, struct lane **out,
                  struct err *err);

/* Where its messages are forwarded; empty if they stay. */
struct slice lane_forward_target(const struct lane *lane);

/* True for the lane of a subqueue whose messages are taken through its sessions' lanes. */
bool lane_needs_session(const struct lane *lane);

/* Whether a receiver, of sessions or not, may take from it. */
enum rc lane_check_receivable(const struct lane *lane, bool wants_session, struct err *err);

/* Counts an entry that has been stored, or deleted. */
void lane_count_in(struct lane *lane, const struct entry *entry);
void lane_count_out(struct lane *lane, const struct entry *entry);

/* Has it dispatched when this turn is sealed. */
void lane_stir(struct lane *lane);

void lane_finish_waiting(struct lane *lane, struct turn *turn, struct waiting_op *waiting);
void lane_fail_waiting(struct lane *lane, struct turn *turn, const struct err *cause);

/* Brings the cursor and heads up to date with this turn. */
void lane_seal(struct lane *lane);

/* The first available message, expired or not; NULL if there is none. If it has to go to the store,
 * it reads about `wanted`. */
struct held_message *lane_first(struct lane *lane, struct turn *turn, size_t wanted);

/* After messages below that number were removed without being received: brings the cursor, and so
 * the head, past them where that is quick. Otherwise a later turn would step over them all at once.
 */
void lane_pass_removed(struct lane *lane, struct turn *turn, uint64_t end);

/* True unless it is certain that no message is available. */
bool lane_may_have_more(const struct lane *lane);

/* Copies the entry, and holds it as available. */
struct held_message *message_hold(struct lane *lane, const struct entry *entry);
struct held_message *message_held(const struct entity *entity, uint64_t sequence);

/* In a session the lock lasts as long as the session's. Both return when it expires. */
uint64_t message_lock(struct held_message *message, const struct turn *turn);
uint64_t message_renew(struct held_message *message, const struct turn *turn);

struct lock_token message_token(const struct held_message *message);

/* A token is good only for the lane that the caller has access to. NULL if the lock is lost. */
struct held_message *message_locked_by(const struct lane *lane, const struct lock_token *token);

/* Each ends any lock and frees it, and leaves the store as it is. The entry lasts for the turn. */
struct entry message_take(struct held_message *message, struct turn *turn);
void message_forget(struct held_message *message);
