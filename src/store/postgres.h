/* postgres.h: what the cluster engine shares with the roster. Private to this folder. */
#pragma once

#include "store/postgres_link.h"
#include "store/store.h"

/* The connections to the database that holds the roster. They last as long as the store. */
struct pg_pool *postgres_pool(struct store *store);
