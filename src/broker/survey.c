/* A turn gives only what is in memory. The age of each backlog is read from a snapshot after. */
#include "broker/standing.h"
#include "broker/surveying.h"

#include "broker/entity.h"
#include "broker/entries.h"
#include "broker/forms.h"

enum {
    ENTITIES_PER_STEP = 1024
};

static struct surveyed_entity look_at(struct entity *entity, struct arena *arena)
{
    const struct entity *owner = owner_of(entity);
    const struct lane *active = &entity->lanes[SUBQUEUE_ACTIVE];
    return (struct surveyed_entity){
        .number = entity->number,
        .kind = entity->kind,
        .path = arena_copy(arena, slice_from(entity->path)),
        .status = entity->settings.status,
        .requires_session = entity->settings.requires_session,
        .forwards = entity->settings.forward_to.len > 0,
        .partition_count = owner->kind == ENTITY_HUB ? owner->settings.partition_count : 0,
        .counts = entity_counts(entity),
        .bytes = entity->topic ? 0 : entity->bytes,
        .max_bytes = owner->settings.max_megabytes * MIB,
        .traffic = entity->traffic,
        .receivers = active->waiting.count + map_count(&entity->sessions),
        .locked = active->held.count - active->available.count,
        .held_sessions = map_count(&entity->sessions),
        .deferred = active->shelves[MESSAGE_DEFERRED].count,
        .head = active->shelves[MESSAGE_READY].head,
    };
}

static struct entity *entity_at(struct map_node *node)
{
    return CONTAINER_OF(node, struct entity, by_number);
}

/* The map is in order of number. The one that was next may have been deleted since. */
static struct map_node *first_from(const struct map *entities, uint64_t number)
{
    struct map_node *node = map_find(entities, KEY_OF(number));
    node = node ? node : map_first(entities);
    while (node && entity_at(node)->number < number) {
        node = map_next(node);
    }
    return node;
}

static enum rc survey_some(struct shard_op *op, struct turn *turn)
{
    struct survey_op *step = CONTAINER_OF(op, struct survey_op, op);
    const struct map *entities = &((struct broker *)turn->tenant)->entities_by_number;
    size_t capacity = min_u64(map_count(entities), ENTITIES_PER_STEP);
    TRY(check_serving(turn->tenant, &op->err));
    struct map_node *node = first_from(entities, step->from_number);
    step->entities = arena_alloc(&step->arena, capacity * sizeof *step->entities);
    for (step->count = 0; node && step->count < capacity; node = map_next(node)) {
        step->entities[step->count++] = look_at(entity_at(node), &step->arena);
    }
    step->next_number = node ? entity_at(node)->number : 0;
    return RC_OK;
}

void broker_survey_some(struct broker *broker, struct survey_op *step)
{
    broker_submit(broker, &step->op, FORM_SURVEY, survey_some);
}

struct dating {
    const struct broker *broker;
    struct entity_survey *survey;
    struct arena scratch;
};

static bool take_date(void *context, struct slice key, struct slice record)
{
    (void)key;
    struct surveyed_entity *entity = context;
    struct entry entry;
    entity->oldest_ms = entry_parse(record, &entry) ? entry.enqueued_ms : 0;
    return false;
}

/* Most heads are messages, and all of those are read in one trip. The others are only bounds. */
static enum rc date_backlogs(void *context, struct store *store, struct store_snapshot *snapshot,
                             struct err *err)
{
    struct dating *dating = context;
    struct entity_survey *survey = dating->survey;
    struct arena *arena = &dating->scratch;
    struct surveyed_entity **waiting = arena_alloc(arena, survey->count * sizeof(void *));
    struct slice *keys = arena_alloc(arena, survey->count * sizeof *keys);
    struct slice *records = arena_alloc(arena, survey->count * sizeof *records);
    size_t count = 0;
    for (size_t i = 0; i < survey->count; i++) {
        struct surveyed_entity *entity = &survey->entities[i];
        if (entity->head != NEVER) {
            struct short_key key = shelf_key(dating->broker, entity->number, SUBQUEUE_ACTIVE,
                                             MESSAGE_READY, entity->head);
            keys[count] = arena_copy(arena, key_slice(&key));
            waiting[count++] = entity;
        }
    }
    TRY(store_get(store, &(struct store_get){snapshot, FAMILY_DATA, count, keys, records, arena},
                  err));
    for (size_t i = 0; i < count; i++) {
        struct store_scan scan = {
            .snapshot = snapshot,
            .family = FAMILY_DATA,
            .span = span_from_numbered(arena, keys[i]),
            .expected_rows = 1,
            .visit = take_date,
            .context = waiting[i],
        };
        if (records[i].ptr) {
            take_date(waiting[i], keys[i], records[i]);
        } else {
            TRY(store_scan(store, &scan, err));
        }
    }
    return RC_OK;
}

enum rc broker_survey(struct broker *broker, struct entity_survey *out, struct err *err)
{
    struct survey_op step = {.next_number = 1};
    struct buffer all = {0};
    bool has_backlog = false;
    while (step.next_number != 0 && step.op.err.code == RC_OK) {
        step = (struct survey_op){.from_number = step.next_number, .arena = step.arena};
        SHARD_AWAIT(&step.op, broker_survey_some(broker, &step));
        for (size_t i = 0; step.op.err.code == RC_OK && i < step.count; i++) {
            has_backlog |= step.entities[i].head != NEVER;
            buffer_append(&all, slice_of(&step.entities[i], sizeof *step.entities));
        }
    }
    *out = (struct entity_survey){step.arena, (void *)all.data, all.len / sizeof *out->entities};
    *err = step.op.err;
    if (err->code != RC_OK || !has_backlog) {
        return err->code;
    }
    struct dating dating = {broker, out};
    enum rc rc = shard_read_snapshot(broker->shard, date_backlogs, &dating, err);
    arena_free(&dating.scratch);
    return rc;
}

void entity_survey_free(struct entity_survey *survey)
{
    arena_free(&survey->arena);
    free(survey->entities);
    *survey = (struct entity_survey){0};
}
