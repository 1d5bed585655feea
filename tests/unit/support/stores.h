/* stores.h: three empty databases for a region, and keys that begin with their shards' numbers. */
#pragma once

#include "store/layout.h"
#include "support/site.h"

enum {
    SITE_COUNT = 3
};

/* The databases of the running test. They are called "A", "B" and "C". */
extern struct site *sites[SITE_COUNT];

/* cmocka fixtures. The teardown closes what stores_open gave. */
int stores_setup(void **state);
int stores_teardown(void **state);

#define ON_STORES(test) cmocka_unit_test_setup_teardown(test, stores_setup, stores_teardown)

/* As a node would that was given these databases, such as "BA". */
enum rc stores_try_open(const char *letters, struct store **out);
struct store *stores_open(const char *letters);

/* The shard's number and then the name, in the arena. */
struct slice shard_key(struct arena *arena, uint32_t shard, const char *name);

struct store_lease shard_claim(struct store *store, uint32_t shard);

/* These use the data family, and put their errors in test_err. An absent key reads as 0. */
enum rc shard_put(struct store *store, struct store_lease *lease, const char *name, uint64_t value);
enum rc shard_get(struct store *store, struct store_snapshot *snapshot, uint32_t shard,
                  const char *name, uint64_t *value);

/* The number of the store that the home names for the shard. */
uint32_t shard_place(struct store *store, uint32_t shard);

/* In all families. */
uint64_t shard_count_rows(const struct site *site, uint32_t shard);

/* Polls the SQL condition until it holds. */
void site_await(const struct site *site, const char *condition);
