/* A generation is current for at least one window and previous for at least another, so an id is
 * kept for long enough whenever it came. Its record has the time that decides. */
#include "broker/duplicates.h"

#include "broker/entity.h"
#include "broker/records.h"

/* Each generation ends as a cleared span, and the store does better with few of those. */
static const uint64_t MIN_GENERATION_MS = 10 * MINUTE_MS;

static struct short_key generation_prefix(const struct entity *entity, uint64_t generation)
{
    struct short_key prefix = part_prefix(entity->broker, entity->number, PART_SEEN_ID);
    key_add(&prefix, generation, sizeof generation);
    return prefix;
}

static struct slice seen_key(const struct entity *entity, struct turn *turn, uint64_t generation,
                             struct slice identity)
{
    return named_key(turn, generation_prefix(entity, generation), identity);
}

static struct slice partition_key_of(const struct arrival *arrival)
{
    struct amqp_value key = arrival->fields[PROPERTY_GROUP_ID];
    if (key.type == AMQP_NULL) {
        key = amqp_lookup(&arrival->message.annotations, ANNOTATION_PARTITION_KEY);
    }
    return amqp_text(&key);
}

static struct slice identity_of(const struct arrival *arrival, struct turn *turn)
{
    const struct amqp_value *id = &arrival->fields[PROPERTY_MESSAGE_ID];
    struct buffer *scratch = &arrival->entity->broker->record;
    if (arrival->entity->settings.partitioned) {
        put_sized(scratch, partition_key_of(arrival));
    }
    buffer_byte(scratch, id->type);
    if (id->type == AMQP_UNSIGNED) {
        put_varint(scratch, id->number);
    } else {
        buffer_append(scratch, id->bytes);
    }
    struct slice identity = arena_copy(&turn->arena, buffer_slice(scratch));
    scratch->len = 0;
    return identity;
}

/* The number of the message seen under the key, or 0 if none was within the window. */
static uint64_t seen_under(const struct entity *entity, struct turn *turn, struct slice key)
{
    struct reader record = {.rest = record_get(turn, key)};
    uint64_t seen_ms = take_varint(&record);
    uint64_t sequence = take_varint(&record);
    return seen_ms + entity->settings.duplicate_window_ms > turn->now_ms ? sequence : 0;
}

uint64_t duplicates_check_in(const struct arrival *arrival, struct turn *turn, uint64_t sequence)
{
    struct entity *entity = arrival->entity;
    struct history *history = &entity->history;
    if (!entity->settings.detects_duplicates) {
        return 0;
    }
    struct slice identity = identity_of(arrival, turn);
    struct slice key = seen_key(entity, turn, history->generation, identity);
    uint64_t original = history->has_current ? seen_under(entity, turn, key) : 0;
    if (original == 0 && history->has_previous) {
        struct slice previous = seen_key(entity, turn, history->generation - 1, identity);
        original = seen_under(entity, turn, previous);
    }
    if (original != 0) {
        return original;
    }
    if (!history->has_current && !history->has_previous) {
        history->started_ms = turn->now_ms;
    }
    history->has_current = true;
    put_varint(&entity->broker->record, turn->now_ms);
    put_varint(&entity->broker->record, sequence);
    record_store(turn, key);
    entity_touch(entity, true);
    return 0;
}

void duplicates_foresee(const struct arrival *arrival, struct turn *turn)
{
    const struct entity *entity = arrival->entity;
    const struct history *history = &entity->history;
    if (!entity->settings.detects_duplicates) {
        return;
    }
    struct slice identity = identity_of(arrival, turn);
    turn_want(turn, seen_key(entity, turn, history->generation, identity));
    if (history->has_previous) {
        turn_want(turn, seen_key(entity, turn, history->generation - 1, identity));
    }
}

uint64_t duplicates_due_ms(const struct entity *entity)
{
    const struct history *history = &entity->history;
    if (!history->has_current && !history->has_previous) {
        return NEVER;
    }
    return history->started_ms + max_u64(entity->settings.duplicate_window_ms, MIN_GENERATION_MS);
}

void duplicates_forget_old(struct entity *entity, struct turn *turn)
{
    struct history *history = &entity->history;
    if (history->has_previous) {
        records_clear(turn, FAMILY_DATA, generation_prefix(entity, history->generation - 1));
    }
    *history = (struct history){
        .generation = history->generation + 1,
        .started_ms = turn->now_ms,
        .has_previous = history->has_current,
    };
    entity_touch(entity, true);
}
