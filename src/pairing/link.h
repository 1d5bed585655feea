/* link.h: a passive side following its partner, as two state machines that exchange frames.
 * The two meet, and so agree which of them serves. The follower hands back what only it has, and
 * says where it stands. The feeder then sends the rest, in rounds. Neither keeps anything durable,
 * so a link that breaks is simply made again. One thread drives each, as it does a region's. */
#pragma once

#include "pairing/side.h"
#include "replication/link.h"

/* Each copies the side, and borrows the outlet. The follower has the first word. */
struct link_end pair_feeder_new(struct side side, struct link_outlet *outlet);
struct link_end pair_follower_new(struct side side, struct link_outlet *outlet);
