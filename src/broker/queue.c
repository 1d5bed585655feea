#include "broker/state.h"

enum {
    FIRST_POSITION = 1
};

/* Names are compared in lower case. Returns an absent slice for one too long to exist. */
static struct slice fold_name(struct slice name, char room[ENTITY_MAX_NAME_SIZE])
{
    if (name.len > ENTITY_MAX_NAME_SIZE) {
        return SLICE_NONE;
    }
    for (size_t i = 0; i < name.len; i++) {
        room[i] = ascii_lower(name.ptr[i]);
    }
    return slice_of(room, name.len);
}

struct queue *queue_add(struct broker *broker, const struct queue_description *description)
{
    struct queue *queue = NEW(struct queue);
    queue->broker = broker;
    queue->description = *description;
    for (enum subqueue_kind kind = 0; kind < SUBQUEUE_KINDS; kind++) {
        queue->subqueues[kind] = (struct subqueue){
            .queue = queue,
            .kind = kind,
            .cursor = FIRST_POSITION,
            .committed_end = FIRST_POSITION,
            .end = FIRST_POSITION,
        };
    }
    map_add(&broker->queues_by_name, &queue->by_name,
            fold_name(slice_from(description->name), queue->folded_name));
    map_add(&broker->queues_by_number, &queue->by_number, KEY_OF(queue->description.number));
    return queue;
}

struct queue *queue_named(const struct broker *broker, struct slice name)
{
    char room[ENTITY_MAX_NAME_SIZE];
    struct map_node *node = map_find(&broker->queues_by_name, fold_name(name, room));
    return node ? CONTAINER_OF(node, struct queue, by_name) : NULL;
}

enum rc queue_numbered(const struct broker *broker, uint64_t number, struct queue **out,
                       struct err *err)
{
    struct map_node *node = map_find(&broker->queues_by_number, KEY_OF(number));
    if (!node) {
        return err_set(err, RC_NOT_FOUND, "the queue has been deleted");
    }
    *out = CONTAINER_OF(node, struct queue, by_number);
    return RC_OK;
}

void queue_touch(struct queue *queue, bool changed)
{
    queue->changed |= changed;
    if (!queue->touched) {
        queue->touched = true;
        list_append(&queue->broker->touched, &queue->touched_node);
    }
}

void queue_remove(struct queue *queue, struct turn *turn, const struct err *cause)
{
    struct broker *broker = queue->broker;
    for (enum subqueue_kind kind = 0; kind < SUBQUEUE_KINDS; kind++) {
        struct subqueue *subqueue = &queue->subqueues[kind];
        LIST_EACH (node, &subqueue->held) {
            message_forget(CONTAINER_OF(node, struct held_message, in_order));
        }
        heap_free(&subqueue->available);
        for (struct list_node *node; (node = list_shift(&subqueue->receivers));) {
            struct shard_op *op = CONTAINER_OF(node, struct shard_op, task.node);
            op->err = *cause;
            turn_finish(turn, op);
        }
    }
    if (queue->touched) {
        list_remove(&broker->touched, &queue->touched_node);
    }
    map_remove(&broker->queues_by_name, &queue->by_name);
    map_remove(&broker->queues_by_number, &queue->by_number);
    free(queue);
}
