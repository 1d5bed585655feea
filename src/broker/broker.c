/* broker.c: a namespace as the tenant of its shard. */
#include "broker/state.h"

static const struct log_retention LOG_RETENTION = {.max_age_ms = HOUR_MS, .max_bytes = 256 * MIB};

static bool load_definition(void *context, struct slice key, struct slice record)
{
    struct turn *turn = context;
    struct queue_description description;
    struct err err;
    if (!queue_decode_definition(key, record, &description)) {
        turn_corrupt(turn, "a queue", &err);
        return false;
    }
    queue_add(turn->tenant, &description);
    return true;
}

static bool load_state(void *context, struct slice key, struct slice record)
{
    struct turn *turn = context;
    struct queue *queue = NULL;
    struct err err;
    if (queue_numbered(turn->tenant, key_last_number(key), &queue, &err) != RC_OK ||
        !queue_decode_state(record, queue)) {
        turn_corrupt(turn, "a queue's counts", &err);
        return false;
    }
    return true;
}

static enum rc load_each(struct turn *turn, enum key_kind kind,
                         bool (*visit)(void *, struct slice, struct slice), struct err *err)
{
    const struct broker *broker = turn->tenant;
    struct short_key prefix = key_of_kind(broker->range, kind);
    struct store_scan scan = {
        .family = FAMILY_DATA,
        .span = key_span_of(&turn->arena, key_slice(&prefix)),
        .visit = visit,
        .context = turn,
    };
    return turn_scan_committed(turn, &scan, err);
}

static enum rc load(struct turn *turn, struct err *err)
{
    struct broker *broker = turn->tenant;
    struct short_key key = key_of_kind(broker->range, KEY_NAMESPACE);
    struct reader record = {0};
    TRY(turn_get(turn, FAMILY_DATA, key_slice(&key), &record.rest, err));
    broker->last_queue_number = record.rest.ptr ? take_varint(&record) : 0;
    if (record.failed) {
        return turn_corrupt(turn, "a namespace", err);
    }
    TRY(log_load(&broker->log, turn, broker->range, LOG_RETENTION, err));
    TRY(load_each(turn, KEY_QUEUE, load_definition, err));
    return load_each(turn, KEY_QUEUE_STATE, load_state, err);
}

static void begin(struct turn *turn)
{
    messages_expire_locks(turn->tenant, turn);
}

static void seal(struct turn *turn)
{
    struct broker *broker = turn->tenant;
    for (struct list_node *node; (node = list_shift(&broker->touched));) {
        struct queue *queue = CONTAINER_OF(node, struct queue, touched_node);
        for (enum subqueue_kind kind = 0; kind < SUBQUEUE_KINDS; kind++) {
            dispatch(&queue->subqueues[kind], turn);
            /* If the commit fails instead, all of this is loaded afresh. */
            queue->subqueues[kind].committed_end = queue->subqueues[kind].end;
        }
        if (queue->changed) {
            queue_store_state(queue, turn);
        }
        queue->touched = false;
        queue->changed = false;
    }
    log_seal(&broker->log, turn);
    const struct heap_node *next_expiry = heap_lowest(&broker->lock_expiries);
    if (next_expiry) {
        turn_wake_at(turn, next_expiry->key);
    }
}

static void unload(struct turn *turn)
{
    struct broker *broker = turn->tenant;
    for (struct map_node *node; (node = map_first(&broker->queues_by_number));) {
        queue_remove(CONTAINER_OF(node, struct queue, by_number), turn, &turn->failure);
    }
    heap_free(&broker->lock_expiries);
    log_free(&broker->log);
    buffer_free(&broker->record);
}

static const struct tenant_type tenant = {
    .load = load,
    .begin = begin,
    .seal = seal,
    .unload = unload,
};

enum rc broker_open(const struct shard_host *host, uint32_t shard, struct broker **out,
                    struct err *err)
{
    struct broker *broker = NEW(struct broker);
    broker->range.shard = shard;
    if (shard_open(host, shard, &tenant, broker, &broker->shard, err) != RC_OK) {
        free(broker);
        return err->code;
    }
    *out = broker;
    return RC_OK;
}

void broker_close(struct broker *broker)
{
    if (broker) {
        shard_close(broker->shard);
        free(broker);
    }
}
