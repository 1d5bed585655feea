/* witness.h: tells the model which writes a region has had, by looking at what it stores.
 * That decides what it ought to show. Whether it does is left to clients, who see only its API. */
#pragma once

#include "simulation/world.h"

/* Call once the batch is on the region's disk. */
void witness_commit(struct region *region, const struct batch *batch);

struct sighting {
    write_set known;
    int shown;
};

/* In a turn, whose writes so far it includes. The range must be open. */
struct sighting witness_turn(const struct region *region, struct key *key,
                             const struct range *range, struct turn *turn);
