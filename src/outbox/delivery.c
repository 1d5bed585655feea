#include "outbox/delivery.h"

#include "message/compose.h"
#include "outbox/relay.h"
#include "streams/streams.h"

enum rc destination_open(const struct namespaces *namespaces, struct slice space,
                         struct slice target, struct destination *out, struct err *err)
{
    *out = (struct destination){namespace_named(namespaces, space.len > 0 ? space : SLICE_NONE),
                                {.name.name = target, .purpose = FOR_MANAGING}};
    if (!out->space) {
        return err_set(err, RC_NOT_FOUND, "this region has no namespace '%.*s'", SLICE_ARG(space));
    }
    struct shard_wait wait;
    shard_wait_begin(&wait);
    shard_wait_add(&wait, &out->entity.op);
    broker_open_entity(out->space->broker, &out->entity);
    shard_wait_end(&wait);
    *err = out->entity.op.err;
    return err->code;
}

enum rc relay_check_target(const struct namespaces *namespaces, struct slice space,
                           struct slice target, struct err *err)
{
    struct destination destination;
    return destination_open(namespaces, space, target, &destination, err);
}

enum rc parcel_make(const struct outbox_record *record, uint64_t number, struct arena *arena,
                    struct parcel *out, struct err *err)
{
    struct json given;
    TRY(json_parse(record->text, arena, &given, err));
    *out = (struct parcel){number, record->partition, json_get_string(&given, "partitionKey")};
    struct buffer message = {0};
    compose_outbox_record(&message, &given);
    out->message = arena_copy(arena, buffer_slice(&message));
    buffer_free(&message);
    return RC_OK;
}

/* Some parcels, as the lists that an op takes. */
struct load {
    uint64_t *numbers;
    struct slice *messages;
    struct slice *keys;
    size_t count;
};

/* Without a key of its own, a record goes where the others of its item's partition key do. */
static uint32_t partition_of(const struct destination *destination, const struct parcel *parcel)
{
    uint32_t count = destination->entity.hub.partition_count;
    if (destination->entity.kind != ENTITY_HUB) {
        return 0;
    }
    return parcel->key.ptr ? partition_for_key(parcel->key, count)
                           : (uint32_t)(parcel->partition % count);
}

/* Gives a load for each partition, in the arena. */
static struct load *sort_into_loads(const struct destination *destination, size_t load_count,
                                    const struct parcel *parcels, size_t count, struct arena *arena)
{
    struct load *loads = arena_zeroed(arena, load_count * sizeof *loads);
    for (size_t i = 0; i < count; i++) {
        loads[partition_of(destination, &parcels[i])].count++;
    }
    for (struct load *load = loads; load < loads + load_count; load++) {
        *load = (struct load){arena_alloc(arena, load->count * sizeof *load->numbers),
                              arena_alloc(arena, load->count * sizeof *load->messages),
                              arena_alloc(arena, load->count * sizeof *load->keys)};
    }
    for (size_t i = 0; i < count; i++) {
        struct load *load = &loads[partition_of(destination, &parcels[i])];
        load->numbers[load->count] = parcels[i].number;
        load->messages[load->count] = parcels[i].message;
        load->keys[load->count++] = parcels[i].key;
    }
    return loads;
}

/* Returns the op, which lives in the arena. */
static struct shard_op *submit(const struct destination *destination, uint32_t partition,
                               const struct load *load, struct consignment consignment,
                               struct shard_wait *wait, struct arena *arena)
{
    const struct open_op *entity = &destination->entity;
    consignment.numbers = load->numbers;
    if (entity->kind != ENTITY_HUB) {
        struct send_op *send = ARENA_NEW(arena, struct send_op);
        *send = (struct send_op){.entity = entity->entity,
                                 .messages = load->messages,
                                 .count = load->count,
                                 .consignment = consignment};
        shard_wait_add(wait, &send->change.op);
        broker_send(destination->space->broker, send);
        return &send->change.op;
    }
    struct append_op *append = ARENA_NEW(arena, struct append_op);
    *append = (struct append_op){.partition = {entity->hub.number, entity->hub.space, partition},
                                 .events = load->messages,
                                 .count = load->count,
                                 .keys = load->keys,
                                 .consignment = consignment};
    shard_wait_add(wait, &append->op);
    streams_append(destination->space->streams, append);
    return &append->op;
}

enum rc destination_deliver(const struct destination *destination, uint64_t source, uint32_t origin,
                            const struct parcel *parcels, size_t count, struct err *err)
{
    struct arena arena = {0};
    bool is_hub = destination->entity.kind == ENTITY_HUB;
    size_t load_count = is_hub ? destination->entity.hub.partition_count : 1;
    struct load *loads = sort_into_loads(destination, load_count, parcels, count, &arena);
    struct shard_op **ops = arena_zeroed(&arena, load_count * sizeof(struct shard_op *));
    struct shard_wait wait;
    shard_wait_begin(&wait);
    for (uint32_t i = 0; i < load_count; i++) {
        if (loads[i].count > 0) {
            ops[i] = submit(destination, i, &loads[i], (struct consignment){source, origin}, &wait,
                            &arena);
        }
    }
    shard_wait_end(&wait);
    enum rc rc = RC_OK;
    for (size_t i = 0; i < load_count && rc == RC_OK; i++) {
        if (ops[i] && ops[i]->err.code != RC_OK) {
            *err = ops[i]->err;
            rc = err->code;
        }
    }
    arena_free(&arena);
    /* It was there a moment ago. Opening it again tells whether it has gone, or been made anew. */
    return rc == RC_NOT_FOUND ? (err->code = RC_UNAVAILABLE) : rc;
}

bool failure_is_lasting(enum rc rc)
{
    return rc == RC_NOT_FOUND || rc == RC_INVALID || rc == RC_TOO_BIG || rc == RC_FORBIDDEN;
}
