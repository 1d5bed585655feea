/* inventory.h: the entities and partitions that a side has stored, whatever its role.
 * Private to this folder. The calls block. */
#pragma once

#include "broker/unshipped.h"
#include "pairing/side.h"
#include "streams/mirror.h"

struct inventory {
    struct stored_entities entities;
    struct partition_list partitions; /* With their stints. */
    struct map hubs;
};

/* Give it a zeroed one, and free that whatever the result. */
enum rc inventory_take(const struct side *side, struct inventory *out, struct err *err);
void inventory_free(struct inventory *inventory);

/* NULL if there is none. */
const struct listed_partition *inventory_find_partition(const struct inventory *inventory,
                                                        struct slice folded_hub, uint64_t index);

/* Cuts each partition of a passive side back to the position that `keep` gives. */
enum rc inventory_cut_back(const struct side *side, const struct inventory *inventory,
                           uint64_t (*keep)(void *context,
                                            const struct listed_partition *partition),
                           void *context, struct err *err);

/* Has a passive side's partitions take the pieces. One whose hub has been deleted is passed over.
 */
enum rc side_mirror(const struct side *side, struct mirror_op *ops, size_t count, struct err *err);

/* The partitions that replicate under those terms: all, or none. */
enum rc side_list_shipped(const struct side *side, struct pair_terms terms, bool with_stints,
                          struct partition_list *list, struct err *err);

/* Ever sent to them. */
uint64_t events_in(const struct partition_list *list);
