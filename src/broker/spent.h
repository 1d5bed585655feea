/* spent.h: bodies that no entry needs, and a passive side may have yet to be sent.
 * A transcript only names its bodies, so they must outlast it. Each commit lists those that it has
 * spent, and they are deleted once the passive side has got that far. The lists replicate, so that
 * whichever side serves does so. Private to this folder. */
#pragma once

#include "broker/state.h"

/* In place of a body's number: all that its owner has. */
static const uint64_t ALL_BODIES = 0;

/* Whether a body that is spent now, or was, may be deleted later. Its number is then not free. */
bool spent_bodies_linger(const struct broker *broker);

/* Has it deleted, in this turn or a later one. */
void spent_add(struct turn *turn, uint64_t owner, uint64_t number, uint64_t size);

/* Deletes some of those that need wait no longer. Call it at the start of a turn. */
void spent_sweep(struct turn *turn);

/* Stores this turn's list, and asks for a turn when the next sweep is due. */
void spent_seal(struct turn *turn);

/* Forgets what is in memory. The next sweep looks at the store. */
void spent_unload(struct broker *broker);
