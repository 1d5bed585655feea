/* keeper.h: a node's share of the work that stores on PostgreSQL need besides serving: moving
 * shards, deleting what has been discarded, and vacuuming. It has threads of its own. Many nodes
 * may have one, and locks in PostgreSQL give each job to one of them. */
#pragma once

#include "store/store.h"

struct keeper;

/* Borrows the store. */
struct keeper *keeper_start(struct store *store);

/* Looks for moves now, and not at its next round. Any thread may call. */
void keeper_wake(struct keeper *keeper);

/* A move that it is making is undone, or left for another node to finish. Accepts NULL. */
void keeper_stop(struct keeper *keeper);
