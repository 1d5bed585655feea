/* mirror.h: keeps the partitions of a passive namespace like those of its partner.
 * A partition goes over as it is stored, so both have the same entries at the same positions. With
 * it goes its ledger: what it knows of idempotent producers, and its receipts.
 * The calls block, and are not for event loops or writers. */
#pragma once

#include "shard/lineage.h"
#include "streams/streams.h"

struct listed_partition {
    struct partition_id id;
    struct range_id range;
    struct lineage lineage;  /* Its stints only if they were asked for. */
    uint64_t ledger_version; /* Another whenever the ledger or the stints have changed; never 0. */
};

/* In order of hub and index. */
struct partition_list {
    struct arena arena;
    struct listed_partition *items;
    size_t count;
};

/* Lists what is durable of a namespace's partitions. Once the namespace has stopped serving, no
 * event can follow those. It reuses the list's arena, which the caller frees. */
enum rc streams_list(struct streams *streams, uint32_t space, bool with_stints,
                     struct partition_list *list, struct err *err);

/* The space is not compared. NULL if there is none. */
const struct listed_partition *partition_list_find(const struct partition_list *list,
                                                   struct partition_id id);

/* What is taken lives in the courier's arena. */
void carry_partition_list(struct courier *courier, struct partition_list *list);

/* What follows a position in a partition. */
struct partition_piece {
    struct partition_id id;
    uint64_t after;
    uint64_t through;
    struct slice entries;
    struct slice stints; /* These two are absent unless the ledger was wanted. */
    struct slice ledger; /* Also absent unless the piece reaches the partition's end. */
};

void carry_piece(struct courier *courier, struct partition_piece *piece);

struct piece_request {
    const struct listed_partition *partition;
    uint64_t after;
    size_t max_bytes;
    bool wants_ledger;
};

/* The piece lives in the arena. RC_NOT_FOUND if the partition has gone since it was listed. */
enum rc streams_read_piece(struct streams *streams, struct piece_request request,
                           struct arena *arena, struct partition_piece *out, struct err *err);

/* For a passive namespace's partition that ends at piece.after. If piece.through is before that,
 * the partition is cut back to there. */
struct mirror_op {
    struct shard_op op;
    struct partition_piece piece;
};

void streams_mirror(struct streams *streams, struct mirror_op *mirror);
