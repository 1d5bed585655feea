#include "broker/entity.h"

/* One entity's. It points into its own buffers. */
struct published_rules {
    struct map_node by_name;
    struct buffer folded_name;
    struct buffer record;
    struct access_rules access;
};

static struct published_rules *published_at(struct map_node *node)
{
    return CONTAINER_OF(node, struct published_rules, by_name);
}

static void withdraw(struct access_table *table, struct map_node *node)
{
    struct published_rules *published = published_at(node);
    map_remove(&table->by_name, node);
    buffer_free(&published->folded_name);
    buffer_free(&published->record);
    free(published);
}

static void withdraw_all(struct access_table *table)
{
    for (struct map_node *node; (node = map_first(&table->by_name));) {
        withdraw(table, node);
    }
}

void access_init(struct access_table *table)
{
    pthread_mutex_init(&table->mutex, NULL);
}

void access_destroy(struct access_table *table)
{
    withdraw_all(table);
    buffer_free(&table->changed_names);
    buffer_free(&table->key_sets);
    map_clear(&table->hubs);
    arena_free(&table->hub_names);
    pthread_mutex_destroy(&table->mutex);
}

void access_note_change(struct access_table *table, struct slice folded_name)
{
    put_sized(&table->changed_names, folded_name);
}

void access_note_reload(struct access_table *table)
{
    table->changed_names.len = 0;
    table->starts_afresh = true;
}

static void publish_one(struct broker *broker, struct slice folded_name)
{
    struct access_table *table = &broker->access;
    struct map_node *outdated = map_find(&table->by_name, folded_name);
    if (outdated) {
        withdraw(table, outdated);
    }
    const struct entity *entity = entity_named(broker, (struct entity_name){folded_name});
    if (!entity || entity->settings.access.count == 0) {
        return;
    }
    struct published_rules *published = NEW(struct published_rules);
    buffer_append(&published->folded_name, folded_name);
    access_rules_put(&published->record, &entity->settings.access);
    access_rules_take(&(struct reader){buffer_slice(&published->record)}, &published->access);
    map_add(&table->by_name, &published->by_name, buffer_slice(&published->folded_name));
}

void access_publish(struct broker *broker)
{
    struct access_table *table = &broker->access;
    if (table->changed_names.len == 0 && !table->starts_afresh) {
        return;
    }
    pthread_mutex_lock(&table->mutex);
    if (table->starts_afresh) {
        withdraw_all(table);
    }
    for (struct reader names = {buffer_slice(&table->changed_names)}; names.rest.len > 0;) {
        publish_one(broker, take_sized(&names));
    }
    atomic_fetch_add(&table->version, 1);
    pthread_mutex_unlock(&table->mutex);
    buffer_free(&table->changed_names);
    table->starts_afresh = false;
}

void broker_visit_access_rules(struct broker *broker, struct slice name,
                               bool (*visit)(void *context, struct slice entity,
                                             const struct access_rule *rule),
                               void *context)
{
    struct access_table *table = &broker->access;
    struct buffer folded = {0};
    buffer_lowercase(&folded, name);
    pthread_mutex_lock(&table->mutex);
    struct map_node *node =
        name.ptr ? map_find(&table->by_name, buffer_slice(&folded)) : map_first(&table->by_name);
    for (bool more = true; node && more; node = name.ptr ? NULL : map_next(node)) {
        const struct published_rules *published = published_at(node);
        for (size_t i = 0; i < published->access.count && more; i++) {
            more =
                visit(context, buffer_slice(&published->folded_name), &published->access.rules[i]);
        }
    }
    pthread_mutex_unlock(&table->mutex);
    buffer_free(&folded);
}

uint64_t broker_access_version(struct broker *broker)
{
    return atomic_load(&broker->access.version);
}

enum rc broker_check_access_rules(struct broker *broker, struct err *err)
{
    return shard_check_copy(broker->shard, err);
}
