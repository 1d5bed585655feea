#include "broker/entity.h"

#include "broker/bodies.h"
#include "broker/lane.h"
#include "broker/records.h"
#include "broker/rules.h"
#include "broker/session.h"
#include "broker/spent.h"
#include "broker/standing.h"
#include "broker/transcribing.h"

#include <inttypes.h>

enum {
    FIRST_NUMBER = 1 /* Of sequence numbers and tickets. */
};

void definition_put(struct buffer *out, const struct entity_definition *definition)
{
    put_varint(out, definition->kind);
    put_varint(out, definition->topic);
    put_sized(out, definition->name);
    put_varint(out, definition->created_ms);
    put_varint(out, definition->updated_ms);
    entity_settings_put(out, &definition->settings);
}

bool definition_decode(struct slice record, struct entity_definition *out)
{
    struct reader reader = {.rest = record};
    out->kind = (enum entity_kind)take_below(&reader, ENTITY_KINDS);
    out->topic = take_varint(&reader);
    out->name = take_sized(&reader);
    out->created_ms = take_varint(&reader);
    out->updated_ms = take_varint(&reader);
    entity_settings_take(&reader, &out->settings);
    return !reader.failed;
}

/* For the copies that are published after the commit. */
static void note_change(struct entity *entity)
{
    bool is_in_hub = owner_of(entity)->kind == ENTITY_HUB;
    entity->broker->hubs_changed |= is_in_hub;
    entity->broker->has_news |= is_in_hub || entity->settings.access.count > 0;
    if (entity->settings.access.count > 0) {
        access_note_change(&entity->broker->access, buffer_slice(&entity->folded_path));
    }
}

void entity_redefine(struct entity *entity, const struct entity_definition *definition)
{
    note_change(entity);
    struct buffer record = {0};
    struct entity_definition own;
    definition_put(&record, definition);
    definition_decode(buffer_slice(&record), &own);
    buffer_free(&entity->definition);
    entity->definition = record;
    entity->kind = own.kind;
    entity->name = own.name;
    entity->created_ms = own.created_ms;
    entity->updated_ms = own.updated_ms;
    entity->settings = own.settings;
    note_change(entity);
}

char *entity_name_path(struct entity_name name)
{
    if (!name.subscription.ptr) {
        return mem_string(name.name);
    }
    return mem_printf("%.*s/%s/%.*s", SLICE_ARG(name.name),
                      name.is_consumer_group ? "ConsumerGroups" : "Subscriptions",
                      SLICE_ARG(name.subscription));
}

struct entity_name entity_name_of_group(struct slice path)
{
    size_t group_at = (size_t)((const char *)memrchr(path.ptr, '/', path.len) - path.ptr) + 1;
    struct slice hub = slice_head(path, group_at - strlen("/ConsumerGroups/"));
    return (struct entity_name){hub, slice_after(path, group_at), true};
}

struct entity *entity_add(struct broker *broker, uint64_t number,
                          const struct entity_definition *definition)
{
    struct entity *entity = NEW(struct entity);
    struct entity_name name = {definition->name};
    struct err exists;
    entity->broker = broker;
    entity->number = number;
    if (entity_kind_has_parent(definition->kind) &&
        entity_numbered(broker, definition->topic, &entity->topic, &exists) == RC_OK) {
        list_append(&entity->topic->subscriptions, &entity->in_topic);
        name = (struct entity_name){entity->topic->name, definition->name,
                                    definition->kind == ENTITY_CONSUMER_GROUP};
    }
    entity->path = entity_name_path(name);
    buffer_lowercase(&entity->folded_path, slice_from(entity->path));
    if (number == PROBE_QUEUE) {
        broker->probe_queue = entity;
    } else {
        map_add(&broker->entities_by_path, &entity->by_path, buffer_slice(&entity->folded_path));
        map_add(&broker->entities_by_number, &entity->by_number, KEY_OF(entity->number));
    }
    entity_redefine(entity, definition);

    entity->accessed_ms = definition->created_ms;
    entity->next_sequence = FIRST_NUMBER;
    entity->next_ticket = FIRST_NUMBER;
    entity->ticket_cursor = FIRST_NUMBER;
    entity->timers_from_ms = NEVER;
    entity->new_timer_ms = NEVER;
    entity->passed_timer_ms = NEVER;
    entity->expiry_check_ms = NEVER;
    for (enum subqueue subqueue = 0; subqueue < SUBQUEUES; subqueue++) {
        lane_init(&entity->lanes[subqueue], entity, subqueue);
    }
    return entity;
}

struct entity *entity_create(struct turn *turn, enum entity_kind kind, const struct entity *parent,
                             struct slice name, struct entity_settings settings)
{
    struct broker *broker = turn->tenant;
    struct entity_definition definition = {
        kind, parent ? parent->number : 0, name, turn->now_ms, turn->now_ms, settings};
    struct entity *entity = entity_add(broker, ++broker->last_entity_number, &definition);
    entity->born = transcript_birth(broker);
    put_varint(&broker->record, broker->last_entity_number);
    record_store(turn,
                 named_key(turn, key_of_kind(broker_range(broker), KEY_NAMESPACE), SLICE_NONE));
    entity_store_definition(entity, turn);
    entity_access(entity, turn);
    entity_touch(entity, true);
    return entity;
}

void entity_remove(struct entity *entity, struct turn *turn, const struct err *cause)
{
    struct broker *broker = entity->broker;
    LIST_EACH (node, &entity->subscriptions) {
        entity_remove(subscription_at(node), turn, cause);
    }
    sessions_unload(entity, turn, cause);
    for (enum subqueue subqueue = 0; subqueue < SUBQUEUES; subqueue++) {
        lane_fail_waiting(&entity->lanes[subqueue], turn, cause);
        lane_free(&entity->lanes[subqueue]);
    }
    rules_free(entity);
    if (entity->topic) {
        list_remove(&entity->topic->subscriptions, &entity->in_topic);
    }
    if (entity->touched) {
        list_remove(&broker->touched, &entity->touched_node);
    }
    note_change(entity);
    heap_remove(&broker->wakes, &entity->wake);
    if (entity->number == PROBE_QUEUE) {
        broker->probe_queue = NULL;
    } else {
        map_remove(&broker->entities_by_path, &entity->by_path);
        map_remove(&broker->entities_by_number, &entity->by_number);
    }
    buffer_free(&entity->definition);
    buffer_free(&entity->folded_path);
    free(entity->path);
    free(entity);
}

static struct slice key_of(const struct entity *entity, struct turn *turn, enum key_kind kind)
{
    struct range_id range = range_of_entity(entity->broker, entity->number);
    return numbered_key(turn, key_of_kind(range, kind), entity->number);
}

static void delete_definition(struct entity *entity, struct turn *turn)
{
    record_delete(turn, key_of(entity, turn, KEY_ENTITY));
    record_delete(turn, key_of(entity, turn, KEY_ENTITY_STATE));
    rules_delete_records(entity, turn);
}

/* A cleared span slows reads until it is compacted away, so none is cleared that was never used. */
static void clear_contents(const struct entity *entity, struct turn *turn)
{
    struct range_id range = broker_range(entity->broker);
    if (entity->next_sequence > FIRST_NUMBER || entity->settings.requires_session) {
        records_clear(turn, FAMILY_DATA, key_numbered(range, KEY_CONTENT, entity->number));
    }
    if (entity->next_sequence > FIRST_NUMBER && !entity->topic) {
        spent_add(turn, entity->number, ALL_BODIES, entity->bytes);
    }
}

void entity_delete(struct entity *entity, struct turn *turn)
{
    LIST_EACH (node, &entity->subscriptions) {
        delete_definition(subscription_at(node), turn);
        clear_contents(subscription_at(node), turn);
    }
    delete_definition(entity, turn);
    if (entity->topic) {
        entity->topic->bytes -= entity->bytes;
        entity_touch(entity->topic, true);
    }
    if (entity->topic && entity->next_sequence > FIRST_NUMBER) {
        bodies_drop_subscription(entity, turn);
    } else {
        clear_contents(entity, turn);
    }
    struct err cause;
    entity_not_found(slice_from(entity->path), &cause);
    entity_remove(entity, turn, &cause);
}

enum rc entity_not_found(struct slice path, struct err *err)
{
    return err_set(err, RC_NOT_FOUND, ENTITY_NOT_FOUND_START "%.*s' could not be found.",
                   SLICE_ARG(path));
}

struct entity *entity_named(const struct broker *broker, struct entity_name name)
{
    struct buffer folded = {0};
    char *path = entity_name_path(name);
    buffer_lowercase(&folded, name.subscription.ptr ? slice_from(path) : name.name);
    free(path);
    struct map_node *node = map_find(&broker->entities_by_path, buffer_slice(&folded));
    buffer_free(&folded);
    struct entity *entity = node ? CONTAINER_OF(node, struct entity, by_path) : NULL;
    return entity && (entity->topic != NULL) == (name.subscription.ptr != NULL) ? entity : NULL;
}

enum rc entity_find(const struct broker *broker, struct entity_name name, struct entity **out,
                    struct err *err)
{
    *out = entity_named(broker, name);
    if (*out) {
        return RC_OK;
    }
    TRY(check_serving(broker, err));
    char *path = entity_name_path(name);
    entity_not_found(slice_from(path), err);
    free(path);
    return RC_NOT_FOUND;
}

enum rc entity_numbered(const struct broker *broker, uint64_t number, struct entity **out,
                        struct err *err)
{
    if (number == PROBE_QUEUE) {
        *out = broker->probe_queue;
        return RC_OK;
    }
    struct map_node *node = map_find(&broker->entities_by_number, KEY_OF(number));
    if (!node) {
        TRY(check_serving(broker, err));
        return err_set(err, RC_NOT_FOUND, "the entity has been deleted");
    }
    *out = CONTAINER_OF(node, struct entity, by_number);
    return RC_OK;
}

void entity_touch(struct entity *entity, bool changed)
{
    entity->changed |= changed;
    if (!entity->touched) {
        entity->touched = true;
        list_append(&entity->broker->touched, &entity->touched_node);
    }
}

void entity_access(struct entity *entity, const struct turn *turn)
{
    entity->accessed_ms = turn->now_ms;
    owner_of(entity)->accessed_ms = turn->now_ms;
}

void entity_store_definition(const struct entity *entity, struct turn *turn)
{
    buffer_append(&entity->broker->record, buffer_slice(&entity->definition));
    record_store(turn, key_of(entity, turn, KEY_ENTITY));
}

void entity_store_state(const struct entity *entity, struct turn *turn)
{
    struct buffer *record = &entity->broker->record;
    put_varint(record, entity->born);
    put_varint(record, entity->accessed_ms);
    put_varint(record, entity->bytes);
    put_varint(record, entity->next_sequence);
    put_varint(record, entity->next_ticket);
    put_varint_or_never(record, entity->latest_expiry_ms);
    put_varint_or_never(record, min_u64(entity->timers_from_ms, entity->passed_timer_ms));
    put_varint(record, entity->history.generation);
    put_varint(record, entity->history.started_ms);
    put_varint(record, entity->history.has_current);
    put_varint(record, entity->history.has_previous);
    for (enum subqueue subqueue = 0; subqueue < SUBQUEUES; subqueue++) {
        lane_put(record, &entity->lanes[subqueue]);
    }
    record_store(turn, key_of(entity, turn, KEY_ENTITY_STATE));
}

bool entity_decode_state(struct entity *entity, struct slice record)
{
    struct reader reader = {.rest = record};
    entity->born = take_varint(&reader);
    entity->accessed_ms = take_varint(&reader);
    entity->bytes = take_varint(&reader);
    entity->next_sequence = take_varint(&reader);
    entity->next_ticket = take_varint(&reader);
    entity->latest_expiry_ms = take_varint_or_never(&reader);
    entity->timers_from_ms = take_varint_or_never(&reader);
    entity->history.generation = take_varint(&reader);
    entity->history.started_ms = take_varint(&reader);
    entity->history.has_current = take_varint(&reader) != 0;
    entity->history.has_previous = take_varint(&reader) != 0;
    for (enum subqueue subqueue = 0; subqueue < SUBQUEUES; subqueue++) {
        lane_take(&reader, &entity->lanes[subqueue]);
    }
    return !reader.failed;
}

static uint64_t count_waiting_in(const struct lane *lane)
{
    return lane->shelves[MESSAGE_READY].count + lane->shelves[MESSAGE_DEFERRED].count;
}

struct message_counts entity_counts(const struct entity *entity)
{
    const struct lane *active = &entity->lanes[SUBQUEUE_ACTIVE];
    return (struct message_counts){
        .active = count_waiting_in(active),
        .scheduled = active->shelves[MESSAGE_SCHEDULED].count,
        .dead_letters = count_waiting_in(&entity->lanes[SUBQUEUE_DEAD_LETTERS]),
        .transfer_dead_letters = count_waiting_in(&entity->lanes[SUBQUEUE_TRANSFER_DEAD_LETTERS]),
    };
}

void entity_count_taking(struct entity *entity, const struct turn *turn, const struct entry *entry,
                         bool completes)
{
    if (entry->subqueue == SUBQUEUE_ACTIVE) {
        entity->traffic.last_taken_ms = turn->now_ms;
        entity->traffic.completed += completes;
    }
}

enum rc entity_check_status(const struct entity *entity, enum entity_status bar, struct err *err)
{
    if (entity->settings.status & bar) {
        return err_set(err, RC_DISABLED, "the %s '%s' is disabled for %s",
                       entity_kind_name(entity->kind), entity->path,
                       bar == STATUS_SEND_DISABLED ? "sending" : "receiving");
    }
    return RC_OK;
}

enum rc entity_check_sendable(const struct entity *entity, struct err *err)
{
    if (entity->kind == ENTITY_HUB || entity->kind == ENTITY_CONSUMER_GROUP) {
        return err_set(err, RC_FORBIDDEN, "'%s' is a %s, and only a queue or topic can take this",
                       entity->path, entity_kind_name(entity->kind));
    }
    if (entity->topic) {
        return err_set(err, RC_FORBIDDEN, "'%s' is a subscription; send to its topic",
                       entity->path);
    }
    return entity_check_status(entity, STATUS_SEND_DISABLED, err);
}

enum rc entity_check_readable(const struct entity *entity, struct err *err)
{
    if (entity->topic) {
        TRY(entity_check_status(entity->topic, STATUS_RECEIVE_DISABLED, err));
    }
    return entity_check_status(entity, STATUS_RECEIVE_DISABLED, err);
}

enum rc entity_check_room(const struct entity *owner, uint64_t bytes, struct err *err)
{
    if (owner->bytes + bytes > owner->settings.max_megabytes * MIB) {
        return err_set(err, RC_QUOTA,
                       "the %s '%s' is full: it holds %" PRIu64
                       " bytes and its MaxSizeInMegabytes is %" PRIu64,
                       entity_kind_name(owner->kind), owner->path, owner->bytes,
                       owner->settings.max_megabytes);
    }
    return RC_OK;
}
