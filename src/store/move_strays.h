/* move_strays.h: finds the slots that a move has left on a server which was the primary then.
 * A slot is not replicated, so no mover sees one on a server that has come back as a standby, where
 * it would keep the write-ahead log for ever. Private to this folder. Any thread may call. */
#pragma once

#include "store/postgres_stores.h"

/* Drops them from each standby that the store's URL names, and passes over those that are down. */
void strays_drop(const struct pg_store *store);
