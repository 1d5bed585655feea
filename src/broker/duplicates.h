/* duplicates.h: the message ids that a queue or topic has seen lately. Private to this folder. */
#pragma once

#include "broker/arrival.h"

/* Returns the sequence number of a message that came with the same id within the window. If there
 * is none, remembers the id with this number and returns 0. */
uint64_t duplicates_check_in(const struct arrival *arrival, struct turn *turn, uint64_t sequence);

/* Has the turn fetch what duplicates_check_in will read. */
void duplicates_foresee(const struct arrival *arrival, struct turn *turn);

/* When duplicates_forget_old is next due. */
uint64_t duplicates_due_ms(const struct entity *entity);
void duplicates_forget_old(struct entity *entity, struct turn *turn);
