/* disk.h: a store in memory, for one thread. Snapshots and clones share rows with it. */
#pragma once

#include "store/engine.h"

struct table;

struct disk {
    struct store store; /* Close it with store_close. */
    struct table *tables[FAMILY_COUNT];
    /* Called once a batch shows, and before its commit returns. May be NULL. */
    void (*stored)(void *context, const struct batch *batch);
    void *context;
};

struct disk *disk_new(void);

/* It has the same rows, and no hook. */
struct disk *disk_clone(const struct disk *disk);

/* A value of the data family, or absent. It lasts until the next commit. */
struct slice disk_get(const struct disk *disk, struct slice key);

/* How many keys of the data family have this byte at this offset. */
size_t disk_count(const struct disk *disk, size_t offset, char byte);
