/* entities.c: creates, describes, updates, lists and deletes queues. */
#include "broker/state.h"

enum {
    MAX_QUEUES = 100000
};

static enum rc create(struct broker *broker, struct turn *turn, struct entity_op *entity)
{
    struct err *err = &entity->op.err;
    TRY(entity_name_check(entity->name, err));
    if (queue_named(broker, entity->name)) {
        return err_set(err, RC_EXISTS, "the messaging entity '%.*s' already exists",
                       SLICE_ARG(entity->name));
    }
    if (map_count(&broker->queues_by_number) >= MAX_QUEUES) {
        return err_set(err, RC_QUOTA, "a namespace may have %d queues", MAX_QUEUES);
    }
    struct queue_description description = {
        .number = ++broker->last_queue_number,
        .settings = entity->queue.settings,
        .created_ms = turn->now_ms,
        .updated_ms = turn->now_ms,
        .accessed_ms = turn->now_ms,
    };
    memcpy(description.name, entity->name.ptr, entity->name.len);
    struct queue *queue = queue_add(broker, &description);
    namespace_store(broker, turn);
    queue_store_definition(queue, turn);
    queue_touch(queue, true);
    entity->queue = description;
    return RC_OK;
}

static enum rc administer(struct shard_op *op, struct turn *turn)
{
    struct entity_op *entity = CONTAINER_OF(op, struct entity_op, op);
    struct broker *broker = turn->tenant;
    if (entity->action == ENTITY_CREATE || entity->action == ENTITY_UPDATE) {
        TRY(queue_settings_check(&entity->queue.settings, &op->err));
    }
    if (entity->action == ENTITY_CREATE) {
        return create(broker, turn, entity);
    }
    struct queue *queue = queue_named(broker, entity->name);
    if (!queue) {
        return err_set(&op->err, RC_NOT_FOUND, "there is no queue '%.*s'", SLICE_ARG(entity->name));
    }
    if (entity->action == ENTITY_UPDATE) {
        queue->description.settings = entity->queue.settings;
        queue->description.updated_ms = turn->now_ms;
        queue_store_definition(queue, turn);
    }
    entity->queue = queue->description;
    if (entity->action == ENTITY_DELETE) {
        struct err cause;
        err_set(&cause, RC_NOT_FOUND, "the queue has been deleted");
        queue_delete_records(queue, turn);
        queue_remove(queue, turn, &cause);
    }
    return RC_OK;
}

void broker_administer(struct broker *broker, struct entity_op *entity)
{
    entity->op.apply = administer;
    shard_submit(broker->shard, &entity->op);
}

static int compare_names(const void *a, const void *b)
{
    return strcmp((*(struct queue *const *)a)->folded_name,
                  (*(struct queue *const *)b)->folded_name);
}

static enum rc list_queues(struct shard_op *op, struct turn *turn)
{
    struct list_op *list = CONTAINER_OF(op, struct list_op, op);
    struct broker *broker = turn->tenant;
    struct queue **queues = mem_zeroed(map_count(&broker->queues_by_name), sizeof(struct queue *));
    size_t total = 0;
    for (struct map_node *node = map_first(&broker->queues_by_name); node; node = map_next(node)) {
        queues[total++] = CONTAINER_OF(node, struct queue, by_name);
    }
    qsort(queues, total, sizeof(struct queue *), compare_names);

    size_t next = list->skip;
    for (list->count = 0; next < total && list->count < list->capacity; next++) {
        list->queues[list->count++] = queues[next]->description;
    }
    list->more = next < total;
    free(queues);
    return RC_OK;
}

void broker_list(struct broker *broker, struct list_op *list)
{
    list->op.apply = list_queues;
    shard_submit(broker->shard, &list->op);
}
