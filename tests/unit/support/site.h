/* site.h: a store of one test's own, in a temporary directory or a new database. */
#pragma once

#include "base/buffer.h"
#include "store/store.h"
#include "support/check.h"

struct site {
    bool on_postgres;
    char *name;     /* Of the database. */
    char *location; /* The directory, or the connection string. */
    struct store *store;
};

/* cmocka fixtures. The test's state is a struct site whose store is open and empty. */
int site_setup_rocksdb(void **state);
int site_setup_postgres(void **state);
int site_teardown(void **state);

/* An empty database that is not opened as a store. site_teardown drops it. */
struct site *site_new_database(void);

#define ON_ROCKSDB(test)                                                  \
    {                                                                     \
#test " (RocksDB)", test, site_setup_rocksdb, site_teardown, NULL \
    }
#define ON_POSTGRES(test)                                                     \
    {                                                                         \
#test " (PostgreSQL)", test, site_setup_postgres, site_teardown, NULL \
    }
#define ON_BOTH_ENGINES(test) ON_ROCKSDB(test), ON_POSTGRES(test)

/* Opens the site's location once more, whether or not site->store is open. */
enum rc site_open(const struct site *site, struct store **out, struct err *err);

void site_close(struct site *site);
void site_reopen(struct site *site);

/* Runs SQL in the site's database, on a connection of its own. */
void site_execute(const struct site *site, const char *sql);
uint64_t site_ask_number(const struct site *site, const char *sql);

/* Closes every connection to the site's database and lets no new one in, or lets them in again. */
void site_set_reachable(const struct site *site, bool is_reachable);

/* Deletes what has been discarded, as a keeper would in time. */
void site_sweep(const struct site *site);
