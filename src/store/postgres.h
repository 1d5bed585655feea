/* postgres.h: what the cluster engine shares with the roster and the mover. Private to this
 * folder. Both last as long as the store. */
#pragma once

#include "store/postgres_stores.h"
#include "store/store.h"

struct pg_stores *postgres_stores(struct store *store);

/* The connections to the home, which holds the roster. */
struct pg_pool *postgres_pool(struct store *store);
