#include "pairing/inventory.h"

struct named_hub {
    struct map_node by_name;
    uint64_t number;
};

enum rc inventory_take(const struct side *side, struct inventory *out, struct err *err)
{
    const struct namespace *space = side->space;
    struct stored_entities *entities = &out->entities;
    TRY(broker_read_entities(space->broker, entities, err));
    struct buffer folded = {0};
    for (size_t i = 0; i < entities->count; i++) {
        if (entities->items[i].kind == ENTITY_HUB) {
            struct named_hub *hub = ARENA_NEW(&entities->arena, struct named_hub);
            hub->number = entities->items[i].number;
            folded.len = 0;
            buffer_lowercase(&folded, entities->items[i].name.name);
            map_add(&out->hubs, &hub->by_name, arena_copy(&entities->arena, buffer_slice(&folded)));
        }
    }
    buffer_free(&folded);
    return streams_list(space->streams, broker_space(space->broker), true, &out->partitions, err);
}

void inventory_free(struct inventory *inventory)
{
    map_clear(&inventory->hubs);
    arena_free(&inventory->entities.arena);
    arena_free(&inventory->partitions.arena);
}

const struct listed_partition *inventory_find_partition(const struct inventory *inventory,
                                                        struct slice folded_hub, uint64_t index)
{
    struct map_node *node = map_find(&inventory->hubs, folded_hub);
    if (!node || index > UINT32_MAX) {
        return NULL;
    }
    struct partition_id id = {CONTAINER_OF(node, struct named_hub, by_name)->number,
                              .index = (uint32_t)index};
    return partition_list_find(&inventory->partitions, id);
}

enum rc side_mirror(const struct side *side, struct mirror_op *ops, size_t count, struct err *err)
{
    struct shard_wait wait;
    shard_wait_begin(&wait);
    for (size_t i = 0; i < count; i++) {
        ops[i].piece.id.space = broker_space(side->space->broker);
        shard_wait_add(&wait, &ops[i].op);
        streams_mirror(side->space->streams, &ops[i]);
    }
    shard_wait_end(&wait);
    for (size_t i = 0; i < count; i++) {
        *err = ops[i].op.err;
        TRY(err->code == RC_NOT_FOUND ? RC_OK : err->code);
    }
    return RC_OK;
}

enum rc inventory_cut_back(const struct side *side, const struct inventory *inventory,
                           uint64_t (*keep)(void *context,
                                            const struct listed_partition *partition),
                           void *context, struct err *err)
{
    struct buffer cuts = {0};
    for (size_t i = 0; i < inventory->partitions.count; i++) {
        const struct listed_partition *partition = &inventory->partitions.items[i];
        struct mirror_op cut = {
            .piece = {partition->id, partition->lineage.end, keep(context, partition)}};
        if (cut.piece.through < cut.piece.after) {
            buffer_append(&cuts, slice_of(&cut, sizeof cut));
        }
    }
    enum rc rc = side_mirror(side, (void *)cuts.data, cuts.len / sizeof(struct mirror_op), err);
    buffer_free(&cuts);
    return rc;
}

enum rc side_list_shipped(const struct side *side, struct pair_terms terms, bool with_stints,
                          struct partition_list *list, struct err *err)
{
    const struct namespace *space = side->space;
    list->count = 0;
    return terms.definitions_only
               ? RC_OK
               : streams_list(space->streams, broker_space(space->broker), with_stints, list, err);
}

uint64_t events_in(const struct partition_list *list)
{
    uint64_t count = 0;
    for (size_t i = 0; i < list->count; i++) {
        count += without_gaps(list->items[i].lineage.end);
    }
    return count;
}
