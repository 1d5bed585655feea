/* chores.h: work that no op asked for: what time makes due, and forwarding. Private to this folder.
 * There may be any amount of it, so a turn does a bounded part and asks for another turn. */
#pragma once

#include "broker/state.h"

/* Gives what follows a new allowance. */
void chores_allow(struct turn *turn);

/* Takes one step from the allowance. False if that is spent, or the turn has failed. */
bool chore_begin(struct turn *turn);

/* The lane's first available message, once those that have expired are out of the way. NULL if
 * there is none, or if the allowance ran out first; the lane then still has some available. */
struct held_message *lane_first_unexpired(struct lane *lane, struct turn *turn, size_t wanted);

/* Does what is due, at the start of a turn. */
void chores_do_due(struct turn *turn);

/* Notes when the entity is next due, once it has been loaded or touched. */
void chores_plan(struct entity *entity, const struct turn *turn);

/* Asks for a turn when anything is next due. */
void chores_set_alarm(struct turn *turn);
