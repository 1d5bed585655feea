/* mirror.h: the index of a range that another node writes, for this node's queries.
 * Its rows are in the store, and its tail is rebuilt here from the range's log. So a query needs
 * nothing of the owner. Private to this folder. Any thread may call. */
#pragma once

#include "documents/documents.h"

struct mirror;

/* Those in use. One that has been idle for a while is dropped. */
struct mirrors {
    const struct shard_host *host;
    pthread_mutex_t mutex; /* Guards the list, and each range's `mirror`. */
    struct list all;
    struct alarm sweep;
};

void mirrors_init(struct mirrors *mirrors, const struct shard_host *host);

/* Call once the host's pools have been freed. */
void mirrors_destroy(struct mirrors *mirrors);

/* A snapshot that the views of several ranges share. */
struct shared_snapshot {
    struct store *store;
    struct store_snapshot *snapshot;
    bool is_settled;
};

/* Makes sure that all it shows is durable, the first time that it is called. It blocks. */
enum rc shared_snapshot_settle(struct shared_snapshot *shared, struct err *err);

/* The stored state of a range, as a snapshot has it. */
struct range_records {
    struct slice log;
    struct slice indexing;
};

/* Gives the view a reference to an index, and the range's position in the snapshot. It blocks. */
enum rc mirror_open_view(struct mirrors *mirrors, const struct resource *container,
                         struct range *range, struct range_records records,
                         struct shared_snapshot *shared, struct index_view *view, struct err *err);
