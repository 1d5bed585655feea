/* rocksdb_options.h: how the embedded engine is tuned. The caller destroys what it is given. */
#pragma once

#include "store/batch.h"

#include <rocksdb/c.h>

rocksdb_options_t *tuned_database_options(void);

/* Fills in one set of options per family. */
void tuned_family_options(rocksdb_options_t *options[FAMILY_COUNT]);
