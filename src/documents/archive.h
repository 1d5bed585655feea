/* archive.h: the document database's stored records, for backups, which read and write them with no
 * shard open. Any thread may call, and those that take a store block. */
#pragma once

#include "documents/catalog/directory.h"
#include "documents/catalog/topology.h"

struct archived_range {
    struct range_id id;
    bool is_dropped; /* Only its log is left. */
};

/* Appends an archived_range for each range that the catalog has, or has kept the log of. */
enum rc archive_list_ranges(struct store *store, struct store_snapshot *snapshot, uint64_t now_ms,
                            struct buffer *out, struct err *err);

/* The position after which a range needs its log in order to open. */
enum rc archive_find_indexed(struct store *store, struct store_snapshot *snapshot,
                             struct range_id id, uint64_t *out, struct err *err);

/* The rest work on an image: a batch that holds all of the catalog's shard. */

/* Replaces what is in the directory. */
enum rc archive_read_resources(const struct batch *image, struct directory *out, struct err *err);

/* Applies a change from the catalog's log. */
enum rc archive_follow_change(struct directory *resources, struct slice change, struct err *err);

/* Leaves the image with these resources and no others, and with no range left to be cleared. */
void archive_write_resources(struct batch *image, const struct directory *resources);

uint64_t archive_catalog_position(const struct batch *image);

enum rc archive_read_topology(const struct batch *image, struct topology *out, struct err *err);

/* Call once that has succeeded. */
void archive_write_topology(struct batch *image, const struct topology *topology);
