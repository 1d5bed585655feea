/* standing.h: a namespace's standing in a pair, in memory and in the store. Private to this folder.
 */
#pragma once

#include "broker/state.h"

/* Also decides the range, and whether it serves and keeps a transcript. */
enum rc standing_load(struct turn *turn, struct err *err);

/* Has this turn store it, and the entities loaded again afterwards if they should be. */
void standing_note_change(struct broker *broker);

void standing_seal(struct turn *turn);
void standing_publish(struct broker *broker);

void carry_standing(struct courier *courier, struct pair_standing *standing);

/* These change the sets of keys that it accepts. The first copies them. */
void standing_set_keys(struct broker *broker, struct slice sets);
void standing_adopt_keys(struct broker *broker, struct slice partners_sets, uint64_t own_region);
void standing_forget_keys(struct broker *broker);

/* Leaves a gap in the numbers of every entity that exists now, at the next load. */
void standing_plan_gap(struct turn *turn);

/* Fails for a namespace that is passive, or is about to be. */
static inline enum rc check_serving(const struct broker *broker, struct err *err)
{
    return broker->is_serving ? RC_OK : refuse_passive(err);
}
