/* partition.h: partition keys, and the hashes by which Azure's SDKs place them in ranges. */
#pragma once

#include "documents/path.h"

enum {
    PARTITION_MAX_PATHS = 3,
    PARTITION_MAX_VALUE_SIZE = 2048,
    PARTITION_MAX_SIZE = 136,
};

/* How a container derives partition keys from its items. */
struct partition_scheme {
    unsigned hash_version;
    size_t path_count; /* More than one for hierarchical keys. */
    struct query_path paths[PARTITION_MAX_PATHS];
};

/* A logical partition, or a group of them if only the first levels of a hierarchy are given.
 * Its bytes are the effective partition key. They sort as ranges do, and those of one whole key
 * never start those of another. */
struct partition {
    size_t levels;
    size_t len;
    char bytes[PARTITION_MAX_SIZE];
};

static inline struct slice partition_slice(const struct partition *partition)
{
    return slice_of(partition->bytes, partition->len);
}

/* From a container's "partitionKey" object. The paths live in the arena. */
enum rc partition_scheme_parse(const struct json *definition, struct arena *arena,
                               struct partition_scheme *out, struct err *err);

/* From one value per level, as an SDK names a partition; {} and undefined stand for "missing". */
enum rc partition_from_values(const struct partition_scheme *scheme, const struct json *values,
                              size_t count, struct partition *out, struct err *err);

enum rc partition_of_item(const struct partition_scheme *scheme, const struct json *item,
                          struct partition *out, struct err *err);

/* Where range `index` of `count` equal ranges starts. Empty for the first. */
struct partition partition_boundary(const struct partition_scheme *scheme, size_t index,
                                    size_t count);
