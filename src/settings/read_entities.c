/* read_entities.c: queues, topics, hubs and their parts, which read alike in every format. */
#include "broker/setting_text.h"
#include "settings/reading.h"

/* The emulator's schema gives these where Azure has 10 and ten minutes. Its default time to live
 * is not taken over: that hour is the emulator's quota, and would drop messages unasked. */
static const uint64_t EMULATOR_MAX_DELIVERIES = 3;
static const uint64_t EMULATOR_DUPLICATE_WINDOW_MS = 20 * SECOND_MS;

/* "" is how a file takes one of these away, and setting_read would leave it as it is. */
static void clear_text(struct slice name, struct entity_settings *settings)
{
    if (slice_is_nocase(name, "ForwardTo")) {
        settings->forward_to = SLICE_NONE;
    } else if (slice_is_nocase(name, "ForwardDeadLetteredMessagesTo")) {
        settings->forward_dead_letters_to = SLICE_NONE;
    } else if (slice_is_nocase(name, "UserMetadata")) {
        settings->metadata = SLICE_NONE;
    }
}

static enum rc read_property(enum entity_kind kind, const struct node *property,
                             struct entity_settings *settings, struct err *err)
{
    const struct setting *setting = setting_named(kind, property->name);
    if (!setting) {
        return node_refuse(property, err, "a %s has no such setting", entity_kind_name(kind));
    }
    if (property->type == NODE_NULL) {
        return RC_OK;
    }
    struct slice text;
    TRY(node_read_text(property, &text, err));
    clear_text(property->name, settings);
    if (setting_read(setting, text, settings, err) != RC_OK ||
        entity_settings_check(settings, err) != RC_OK) {
        return node_blame(property, err);
    }
    return RC_OK;
}

const struct node *find_property(const struct declared_entity *entity, const char *name)
{
    const struct node *property = node_get(entity->properties, name);
    return property ? property : node_get(entity->declared.source, name);
}

enum rc read_properties(const struct declared_entity *entity, struct entity_settings *settings,
                        struct err *err)
{
    TRY(node_check_object(entity->properties, err));
    NODE_EACH (property, entity->properties) {
        TRY(read_property(entity->kind, property, settings, err));
    }
    /* The Event Hubs emulator's file has this one beside the name. */
    const struct node *partitions = node_get(entity->declared.source, "PartitionCount");
    if (partitions && node_get(entity->properties, "PartitionCount")) {
        return node_refuse(partitions, err, "it is given in Properties too");
    }
    return partitions ? read_property(entity->kind, partitions, settings, err) : RC_OK;
}

static struct entity_settings defaults_of(const struct reading *reading, enum entity_kind kind)
{
    struct entity_settings settings = entity_settings_default(kind);
    if (reading->is_emulator_file && (kind == ENTITY_QUEUE || kind == ENTITY_SUBSCRIPTION)) {
        settings.max_deliveries = EMULATOR_MAX_DELIVERIES;
    }
    if (reading->is_emulator_file && (kind == ENTITY_QUEUE || kind == ENTITY_TOPIC)) {
        settings.duplicate_window_ms = EMULATOR_DUPLICATE_WINDOW_MS;
    }
    return settings;
}

static void give_name(struct reading *reading, struct declared_entity *entity, struct slice name)
{
    if (!entity_kind_has_parent(entity->kind)) {
        entity->name.name = name;
        entity->declared.name = name;
        return;
    }
    entity->name = (struct entity_name){reading->parent->name.name, name,
                                        entity->kind == ENTITY_CONSUMER_GROUP};
    char *path = entity_name_path(entity->name);
    entity->declared.name = arena_copy(reading->arena, slice_from(path));
    free(path);
}

static enum rc refuse_own_target(const struct declared_entity *entity, struct err *err)
{
    struct slice own = entity->name.name;
    const char *looping = entity_settings_own_target(entity->kind, own, &entity->settings);
    if (looping) {
        return node_refuse(node_get(entity->properties, looping), err,
                           "it would forward '%.*s' to itself", SLICE_ARG(own));
    }
    return RC_OK;
}

static enum rc read_entity(struct reading *reading, const struct node *source,
                           enum entity_kind kind, struct declared_entity **out)
{
    static const char *const known[ENTITY_KINDS][5] = {
        [ENTITY_QUEUE] = {"Name", "Properties"},
        [ENTITY_TOPIC] = {"Name", "Properties", "Subscriptions"},
        [ENTITY_SUBSCRIPTION] = {"Name", "Properties", "Rules"},
        [ENTITY_HUB] = {"Name", "PartitionCount", "Properties", "ConsumerGroups"},
        [ENTITY_CONSUMER_GROUP] = {"Name", "Properties"},
    };
    struct err *err = reading->err;
    struct slice name;
    TRY(node_check_members(source, known[kind], err));
    TRY(node_require_text(source, "Name", &name, err));
    if (entity_name_check(kind, name, err) != RC_OK) {
        return node_blame(node_get(source, "Name"), err);
    }
    struct declared_entity *entity = ARENA_NEW(reading->arena, struct declared_entity);
    *entity = (struct declared_entity){
        .declared.source = source,
        .kind = kind,
        .properties = node_get(source, "Properties"),
        .settings = defaults_of(reading, kind),
    };
    *out = entity;
    give_name(reading, entity, name);
    TRY(read_properties(entity, &entity->settings, err));
    TRY(refuse_own_target(entity, err));
    return declarations_add(reading->declarations, &reading->space->entities, &entity->declared,
                            err);
}

static enum rc read_queue(struct reading *reading, const struct node *source)
{
    struct declared_entity *queue = NULL;
    return read_entity(reading, source, ENTITY_QUEUE, &queue);
}

static enum rc read_subscription(struct reading *reading, const struct node *source)
{
    TRY(read_entity(reading, source, ENTITY_SUBSCRIPTION, &reading->subscription));
    return read_each(reading, source, "Rules", read_rule);
}

static enum rc read_topic(struct reading *reading, const struct node *source)
{
    TRY(read_entity(reading, source, ENTITY_TOPIC, &reading->parent));
    return read_each(reading, source, "Subscriptions", read_subscription);
}

static enum rc read_consumer_group(struct reading *reading, const struct node *source)
{
    struct declared_entity *group = NULL;
    return read_entity(reading, source, ENTITY_CONSUMER_GROUP, &group);
}

enum rc read_hub(struct reading *reading, const struct node *source)
{
    TRY(read_entity(reading, source, ENTITY_HUB, &reading->parent));
    return read_each(reading, source, "ConsumerGroups", read_consumer_group);
}

enum rc read_entities(struct reading *reading, const struct node *object)
{
    TRY(read_each(reading, object, "Queues", read_queue));
    TRY(read_each(reading, object, "Topics", read_topic));
    return read_each(reading, object, "EventHubs", read_hub);
}
