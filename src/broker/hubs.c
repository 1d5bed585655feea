#include "broker/hubs.h"

#include "shard/lineage.h"
#include "streams/streams.h"

static struct hub_definition definition_of(const struct entity *hub, struct arena *arena)
{
    const struct entity_settings *settings = &hub->settings;
    uint64_t *groups = arena_alloc(arena, hub->subscriptions.count * sizeof *groups);
    struct hub_definition definition = {
        .number = hub->number,
        .partition_count = (uint32_t)settings->partition_count,
        .retention = {settings->retention_ms, UINT64_MAX},
        .takes_sends = !(settings->status & STATUS_SEND_DISABLED),
        .takes_readers = !(settings->status & STATUS_RECEIVE_DISABLED),
        .groups = groups,
        .era = era_of(hub->next_sequence),
    };
    if (settings->retention_megabytes > 0) {
        definition.retention.max_bytes =
            settings->retention_megabytes * MIB / settings->partition_count;
    }
    LIST_EACH (node, &hub->subscriptions) {
        groups[definition.group_count++] = subscription_at(node)->number;
    }
    return definition;
}

static void publish_names(struct broker *broker)
{
    struct access_table *table = &broker->access;
    pthread_mutex_lock(&table->mutex);
    map_clear(&table->hubs);
    arena_free(&table->hub_names);
    struct map_node *node = map_first(&broker->entities_by_number);
    for (; node; node = map_next(node)) {
        const struct entity *entity = CONTAINER_OF(node, struct entity, by_number);
        if (entity->kind == ENTITY_HUB) {
            map_add(&table->hubs, ARENA_NEW(&table->hub_names, struct map_node),
                    arena_copy(&table->hub_names, buffer_slice(&entity->folded_path)));
        }
    }
    atomic_fetch_add(&table->version, 1);
    pthread_mutex_unlock(&table->mutex);
}

bool broker_has_hub(struct broker *broker, struct slice folded_name)
{
    pthread_mutex_lock(&broker->access.mutex);
    bool has_it = map_find(&broker->access.hubs, folded_name) != NULL;
    pthread_mutex_unlock(&broker->access.mutex);
    return has_it;
}

void hubs_publish(struct broker *broker, struct turn *turn)
{
    if (!broker->hubs_changed || !broker->streams) {
        return;
    }
    struct buffer hubs = {0};
    struct map_node *node = map_first(&broker->entities_by_number);
    for (; node; node = map_next(node)) {
        const struct entity *entity = CONTAINER_OF(node, struct entity, by_number);
        if (entity->kind == ENTITY_HUB) {
            struct hub_definition hub = definition_of(entity, &turn->arena);
            buffer_append(&hubs, slice_of(&hub, sizeof hub));
        }
    }
    struct hub_list list = {broker->number,
                            broker->shard,
                            broker->last_entity_number,
                            (const void *)hubs.data,
                            hubs.len / sizeof(struct hub_definition),
                            !broker->is_serving};
    publish_names(broker);
    streams_publish(broker->streams, &list);
    buffer_free(&hubs);
    broker->hubs_changed = false;
}
