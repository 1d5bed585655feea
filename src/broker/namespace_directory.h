/* namespace_directory.h: what a region remembers of each namespace that it has ever served.
 * It has a shard of its own, which is not leased: a node claims it while it starts, which nodes do
 * one at a time. These calls block, and one thread makes them. */
#pragma once

#include "broker/settings.h"
#include "shard/shard.h"

struct namespace_record {
    struct slice name;
    uint32_t shard; /* Of its broker. It never changes. */
    uint64_t created_ms;
    struct access_rules generated; /* Names and primary keys: those that no settings file gives. */

    struct slice stored; /* The directory's own: the record as it was loaded, if it was. */
    struct list_node in_directory;
};

struct namespace_directory {
    struct list records;
    struct arena arena; /* Holds the records, and the keys that are put into them. */

    /* The rest is private. */
    struct shard_host host;
    struct shard *shard;
    uint32_t next_shard;
};

/* Borrows the host. Call namespace_directory_close whatever the result. */
enum rc namespace_directory_open(struct namespace_directory *directory,
                                 const struct shard_host *host, struct err *err);

/* Call once the host's pools have been freed. A zeroed directory is closed already. */
void namespace_directory_close(struct namespace_directory *directory);

/* The record of that name, in any case. A new one gets the next free shard; the very first gets
 * the default namespace's. */
struct namespace_record *namespace_directory_enter(struct namespace_directory *directory,
                                                   struct slice name);

/* Commits the records that are new or differ from how they were loaded. Until then, nothing may be
 * created in a new namespace. */
enum rc namespace_directory_save(struct namespace_directory *directory, struct err *err);
