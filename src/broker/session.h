/* session.h: sessions in memory and in the store, and their locks. Private to this folder.
 * A session with ready messages has a ticket. Those who ask for the next one get the free session
 * with the earliest, and a session that is released goes to the back of the line. */
#pragma once

#include "broker/state.h"

/* Every id names a session, if only an empty one. It lasts for the turn, or while it is locked. */
struct session *session_get(struct entity *entity, struct turn *turn, struct slice id);

/* Has the turn fetch what session_get will read. */
void session_foresee(const struct entity *entity, struct turn *turn, struct slice id);

/* NULL if there is none, or if the turn has no time left to look: see sessions_may_be_free. */
struct session *session_next_free(struct entity *entity, struct turn *turn);
bool sessions_may_be_free(const struct entity *entity);

/* Locks it, or renews its lock. */
void session_lock(struct session *session, const struct turn *turn);

/* An expired lock counts a delivery of each locked message. */
void session_unlock(struct session *session, struct turn *turn, bool expired);

/* What the store says of a session, for those who list them. */
struct session_summary {
    bool has_messages;
    uint64_t state_set_ms;
};

bool session_summarise(struct slice record, struct session_summary *out);

/* Stores the sessions that this turn has changed, and frees those that are not locked. */
void sessions_seal(struct entity *entity, struct turn *turn);

/* Fails their waiting ops with the cause. */
void sessions_unload(struct entity *entity, struct turn *turn, const struct err *cause);
