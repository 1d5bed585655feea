#include "broker/unshipped.h"

#include "broker/arrival.h"
#include "broker/carrying.h"
#include "broker/entity.h"
#include "broker/lane.h"
#include "broker/records.h"
#include "broker/standing.h"

/* Receipts are the namespace's, since a letter that comes again may find another entity. */
static const uint64_t NO_ENTITY = 0;

static int compare_numbers(const void *number, const void *entity)
{
    uint64_t wanted = *(const uint64_t *)number;
    uint64_t own = ((const struct stored_entity *)entity)->number;
    return compare_u64(wanted, own);
}

const struct stored_entity *stored_entity_numbered(const struct stored_entities *entities,
                                                   uint64_t number)
{
    return entities->count == 0 ? NULL
                                : bsearch(&number, entities->items, entities->count,
                                          sizeof *entities->items, compare_numbers);
}

struct reading {
    struct broker *broker;
    struct stored_entities *entities;
    struct buffer items;
    bool is_damaged;
};

static bool add_definition(void *context, struct slice key, struct slice record)
{
    struct reading *reading = context;
    struct stored_entities *entities = reading->entities;
    struct entity_definition definition;
    reading->is_damaged = !definition_decode(record, &definition);
    struct stored_entity entity = {
        .name = {arena_copy(&entities->arena, definition.name)},
        .kind = definition.kind,
        .number = key_last_number(key),
        .owner = {key_last_number(key), reading->broker->number,
                  (uint32_t)definition.settings.partition_count, definition.created_ms},
    };
    const struct stored_entity *parent = stored_entity_numbered(entities, definition.topic);
    if (parent) {
        entity.name = (struct entity_name){parent->name.name, entity.name.name,
                                           entity.kind == ENTITY_CONSUMER_GROUP};
        entity.owner = parent->owner;
    }
    buffer_append(&reading->items, slice_of(&entity, sizeof entity));
    entities->items = (void *)reading->items.data;
    entities->count++;
    return !reading->is_damaged;
}

static bool add_state(void *context, struct slice key, struct slice record)
{
    struct reading *reading = context;
    struct stored_entity *stored =
        (struct stored_entity *)stored_entity_numbered(reading->entities, key_last_number(key));
    struct entity state = {0};
    reading->is_damaged = !stored || !entity_decode_state(&state, record);
    if (reading->is_damaged) {
        return false;
    }
    stored->born = state.born;
    for (enum subqueue subqueue = 0; subqueue < SUBQUEUES; subqueue++) {
        state.lanes[subqueue].entity = &state;
        stored->extents[subqueue] = lane_extent(&state.lanes[subqueue]);
    }
    return true;
}

static enum rc read_entities(void *context, struct store *store, struct store_snapshot *snapshot,
                             struct err *err)
{
    static const struct {
        enum key_kind kind;
        bool (*visit)(void *context, struct slice key, struct slice record);
    } parts[] = {{KEY_ENTITY, add_definition}, {KEY_ENTITY_STATE, add_state}};
    struct reading *reading = context;
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        struct short_key prefix = key_of_kind(broker_range(reading->broker), parts[i].kind);
        struct store_scan scan = {
            .snapshot = snapshot,
            .family = FAMILY_DATA,
            .span = key_span_of(&reading->entities->arena, key_slice(&prefix)),
            .visit = parts[i].visit,
            .context = reading,
        };
        TRY(store_scan(store, &scan, err));
        if (reading->is_damaged) {
            return err_set(err, RC_CORRUPT, "the stored record of an entity is damaged");
        }
    }
    return RC_OK;
}

enum rc broker_read_entities(struct broker *broker, struct stored_entities *out, struct err *err)
{
    struct reading reading = {broker, out};
    *out = (struct stored_entities){0};
    enum rc rc = shard_read_snapshot(broker->shard, read_entities, &reading, err);
    out->items = (void *)arena_copy(&out->arena, buffer_slice(&reading.items)).ptr;
    buffer_free(&reading.items);
    return rc;
}

static struct entity *orphans_queue(struct turn *turn)
{
    struct buffer name = {0};
    buffer_text(&name, ORPHANS_QUEUE);
    struct entity *queue = NULL;
    while ((queue = entity_named(turn->tenant, (struct entity_name){buffer_slice(&name)})) &&
           queue->kind != ENTITY_QUEUE) {
        buffer_text(&name, "-queue");
    }
    if (!queue) {
        queue = entity_create(turn, ENTITY_QUEUE, NULL, buffer_slice(&name),
                              entity_settings_default(ENTITY_QUEUE));
    }
    buffer_free(&name);
    return queue;
}

/* Returns how many of the first letters it has had already. */
static size_t check_in(const struct take_back_op *take_back, struct turn *turn)
{
    uint64_t *numbers = arena_alloc(&turn->arena, take_back->count * sizeof *numbers);
    for (size_t i = 0; i < take_back->count; i++) {
        numbers[i] = take_back->letters[i].entry.sequence;
    }
    struct consignment consignment = {.source = take_back->source, .numbers = numbers};
    return record_check_in(turn, NO_ENTITY, consignment, take_back->count);
}

static enum rc take_letters(struct shard_op *op, struct turn *turn)
{
    const struct take_back_op *take_back = CONTAINER_OF(op, struct take_back_op, op);
    struct broker *broker = turn->tenant;
    TRY(check_serving(broker, &op->err));
    if (take_back->pairing != broker->standing.terms.id) {
        return err_set(&op->err, RC_PRECONDITION, "the letters are of another pairing");
    }
    size_t repeats = take_back->count > 0 ? check_in(take_back, turn) : 0;
    if (repeats == take_back->count) {
        return RC_OK;
    }
    struct entity *entity = entity_named(broker, take_back->name);
    char *orphaned_from = NULL;
    if (!entity || entity->kind != take_back->kind) {
        entity = orphans_queue(turn);
        orphaned_from = entity_name_path(take_back->name);
    }
    for (size_t i = repeats; i < take_back->count; i++) {
        const struct delivery *letter = &take_back->letters[i];
        struct arrival arrival;
        arrival_read(&arrival, entity, letter->message);
        arrival.dead_letter_source =
            orphaned_from ? slice_from(orphaned_from) : letter->entry.dead_letter_source;
        arrival_take_back(&arrival, turn, &letter->entry);
    }
    free(orphaned_from);
    return RC_OK;
}

void broker_take_back(struct broker *broker, struct take_back_op *take_back)
{
    broker_submit(broker, &take_back->op, FORM_TAKE_BACK, take_letters);
}

void carry_take_back(struct courier *courier, void *op)
{
    struct take_back_op *take_back = op;
    CARRY(courier, take_back->pairing);
    carry_name(courier, &take_back->name);
    CARRY(courier, take_back->kind);
    CARRY(courier, take_back->source);
    take_back->letters = carry_deliveries(courier, take_back->letters, &take_back->count);
}
