/* administration.c: creates, describes, updates, lists and deletes entities. */
#include "broker/entity.h"
#include "broker/forms.h"
#include "broker/lane.h"
#include "broker/paging.h"
#include "broker/rules.h"
#include "broker/standing.h"

enum {
    MAX_ENTITIES = 100000,
    MAX_PARTITIONS_IN_ALL = 50000,
    MAX_SUBSCRIPTIONS = 2000 /* Of a topic, as in Azure; and of a hub's consumer groups. */
};

static void describe(const struct entity *entity, struct arena *arena,
                     struct entity_description *out)
{
    struct entity_definition copy;
    definition_decode(arena_copy(arena, buffer_slice(&entity->definition)), &copy);
    *out = (struct entity_description){
        .number = entity->number,
        .kind = entity->kind,
        .name = {copy.name},
        .settings = copy.settings,
        .created_ms = entity->created_ms,
        .updated_ms = entity->updated_ms,
        .accessed_ms = entity->accessed_ms,
        .bytes = entity->topic ? 0 : entity->bytes,
        .counts = entity_counts(entity),
        .subscription_count = entity->subscriptions.count,
    };
    if (entity->topic) {
        out->name = (struct entity_name){arena_copy(arena, entity->topic->name), copy.name,
                                         entity->kind == ENTITY_CONSUMER_GROUP};
    }
}

/* One that is unchanged may have been deleted since. */
static enum rc check_target(const struct broker *broker, const char *setting, struct slice target,
                            struct slice before, struct err *err)
{
    if (target.len == 0 || slice_equal_nocase(target, before)) {
        return RC_OK;
    }
    const struct entity *entity = entity_named(broker, (struct entity_name){target});
    if (!entity || entity->kind == ENTITY_HUB) {
        return err_set(err, RC_INVALID, "%s names '%.*s', and there is no such queue or topic",
                       setting, SLICE_ARG(target));
    }
    return RC_OK;
}

static enum rc check_settings(const struct broker *broker, const struct entity_op *request,
                              const struct entity_settings *before, struct err *err)
{
    const struct entity_settings *wanted = &request->settings;
    const char *looping = entity_settings_own_target(request->kind, request->name.name, wanted);
    TRY(entity_settings_check(wanted, err));
    if (looping) {
        return err_set(err, RC_INVALID, "%s cannot name %s", looping,
                       request->kind == ENTITY_QUEUE ? "the queue itself"
                                                     : "the subscription's own topic");
    }
    TRY(check_target(broker, "ForwardTo", wanted->forward_to, before->forward_to, err));
    return check_target(broker, "ForwardDeadLetteredMessagesTo", wanted->forward_dead_letters_to,
                        before->forward_dead_letters_to, err);
}

static enum rc find_parent(const struct broker *broker, enum entity_kind child, struct slice name,
                           struct entity **out, struct err *err)
{
    enum entity_kind wanted = child == ENTITY_SUBSCRIPTION ? ENTITY_TOPIC : ENTITY_HUB;
    TRY(entity_find(broker, (struct entity_name){name}, out, err));
    if ((*out)->kind != wanted) {
        return err_set(err, RC_INVALID, "'%s' is a %s, and only %ss have %ss", (*out)->path,
                       entity_kind_name((*out)->kind), entity_kind_name(wanted),
                       entity_kind_name(child));
    }
    return RC_OK;
}

static enum rc check_new(const struct broker *broker, const struct entity_op *request,
                         struct slice name, struct err *err)
{
    if (!entity_name_suits(request->name, request->kind)) {
        return err_set(err, RC_INVALID, "that is not the path of a %s",
                       entity_kind_name(request->kind));
    }
    TRY(entity_name_check(request->kind, name, err));
    const struct entity *existing = entity_named(broker, request->name);
    if (existing) {
        return err_set(err, RC_EXISTS, "the messaging entity '%s' already exists", existing->path);
    }
    if (map_count(&broker->entities_by_number) >= MAX_ENTITIES) {
        return err_set(err, RC_QUOTA, "a namespace may have %d entities", MAX_ENTITIES);
    }
    return check_settings(broker, request, &(struct entity_settings){0}, err);
}

static enum rc create_child(struct entity_op *request, struct turn *turn, struct entity **out)
{
    static const struct rule_definition default_rule = {.name = SLICE_INIT(DEFAULT_RULE_NAME),
                                                        .kind = FILTER_TRUE};
    struct err *err = &request->op.err;
    const struct rule_definition *rules = request->rules ? request->rules : &default_rule;
    size_t rule_count = request->rules ? request->rule_count : 1;
    struct entity *parent = NULL;
    TRY(check_new(turn->tenant, request, request->name.subscription, err));
    TRY(find_parent(turn->tenant, request->kind, request->name.name, &parent, err));
    if (parent->subscriptions.count >= MAX_SUBSCRIPTIONS) {
        return err_set(err, RC_QUOTA, "a %s may have %d %ss", entity_kind_name(parent->kind),
                       MAX_SUBSCRIPTIONS, entity_kind_name(request->kind));
    }
    rule_count = request->kind == ENTITY_SUBSCRIPTION ? rule_count : 0;
    TRY(rules_check_new(parent, rules, rule_count, err));
    *out =
        entity_create(turn, request->kind, parent, request->name.subscription, request->settings);
    for (size_t i = 0; i < rule_count; i++) {
        struct rule_definition rule = rules[i];
        rule.created_ms = turn->now_ms;
        rule_create(*out, turn, rule);
    }
    return RC_OK;
}

static enum rc check_room_for_partitions(const struct broker *broker, uint64_t count,
                                         struct err *err)
{
    struct map_node *node = map_first(&broker->entities_by_number);
    for (; node; node = map_next(node)) {
        const struct entity *entity = CONTAINER_OF(node, struct entity, by_number);
        count += entity->kind == ENTITY_HUB ? entity->settings.partition_count : 0;
    }
    if (count > MAX_PARTITIONS_IN_ALL) {
        return err_set(err, RC_QUOTA, "a namespace's hubs may have %d partitions in all",
                       MAX_PARTITIONS_IN_ALL);
    }
    return RC_OK;
}

static enum rc create(struct entity_op *request, struct turn *turn, struct entity **out)
{
    struct err *err = &request->op.err;
    if (entity_kind_has_parent(request->kind)) {
        return create_child(request, turn, out);
    }
    TRY(check_new(turn->tenant, request, request->name.name, err));
    if (request->kind == ENTITY_HUB) {
        TRY(check_room_for_partitions(turn->tenant, request->settings.partition_count, err));
    }
    *out = entity_create(turn, request->kind, NULL, request->name.name, request->settings);
    if (request->kind == ENTITY_HUB) {
        entity_create(turn, ENTITY_CONSUMER_GROUP, *out, SLICE(DEFAULT_CONSUMER_GROUP),
                      entity_settings_default(ENTITY_CONSUMER_GROUP));
    }
    return RC_OK;
}

static enum rc check_update(const struct entity *entity, const struct entity_op *request,
                            struct err *err)
{
    const struct entity_settings *before = &entity->settings;
    const char *fixed = entity_settings_fixed_change(before, &request->settings);
    if (request->kind != entity->kind) {
        return err_set(err, RC_INVALID, "'%s' is a %s, and cannot become a %s", entity->path,
                       entity_kind_name(entity->kind), entity_kind_name(request->kind));
    }
    if (fixed) {
        return err_set(err, RC_INVALID, "%s cannot be changed once '%s' exists", fixed,
                       entity->path);
    }
    return check_settings(entity->broker, request, before, err);
}

/* Waiting receivers may have to go, and forwarding to start. */
static void stir_all(struct entity *entity)
{
    for (enum subqueue subqueue = 0; subqueue < SUBQUEUES; subqueue++) {
        lane_stir(&entity->lanes[subqueue]);
    }
    for (struct map_node *node = map_first(&entity->sessions); node; node = map_next(node)) {
        lane_stir(&CONTAINER_OF(node, struct session, by_id)->lane);
    }
    LIST_EACH (node, &entity->subscriptions) {
        stir_all(subscription_at(node));
    }
}

static enum rc update(struct entity *entity, struct entity_op *request, struct turn *turn)
{
    for (size_t i = 0; i < request->kept_count; i++) {
        setting_copy(request->kept[i], &entity->settings, &request->settings);
    }
    TRY(check_update(entity, request, &request->op.err));
    struct entity_definition definition;
    struct buffer record = {0};
    definition_decode(buffer_slice(&entity->definition), &definition);
    definition.settings = request->settings;
    definition_put(&record, &definition);
    bool differs = !slice_equal(buffer_slice(&record), buffer_slice(&entity->definition));
    buffer_free(&record);
    entity_access(entity, turn);
    if (differs) {
        definition.updated_ms = turn->now_ms;
        entity_redefine(entity, &definition);
        entity_store_definition(entity, turn);
        entity_touch(entity, true);
        stir_all(entity);
    }
    return RC_OK;
}

static enum rc find(const struct broker *broker, struct entity_op *request, struct entity **out)
{
    TRY(entity_find(broker, request->name, out, &request->op.err));
    if (request->overlooks_hubs && (*out)->kind == ENTITY_HUB) {
        entity_not_found(request->name.name, &request->op.err);
        return RC_NOT_FOUND;
    }
    return RC_OK;
}

static enum rc administer(struct shard_op *op, struct turn *turn)
{
    struct entity_op *request = CONTAINER_OF(op, struct entity_op, op);
    struct entity *entity = NULL;
    TRY(check_serving(turn->tenant, &op->err));
    TRY(request->action == ADMINISTER_CREATE ? create(request, turn, &entity)
                                             : find(turn->tenant, request, &entity));
    if (request->action == ADMINISTER_UPDATE) {
        TRY(update(entity, request, turn));
    }
    if (request->action == ADMINISTER_DELETE &&
        entity_is_default_group(entity->kind, entity->name)) {
        return err_set(&op->err, RC_INVALID,
                       "the consumer group " DEFAULT_CONSUMER_GROUP " cannot be deleted");
    }
    describe(entity, &request->arena, &request->description);
    if (request->action == ADMINISTER_DELETE) {
        entity_delete(entity, turn);
    }
    return RC_OK;
}

void broker_administer(struct broker *broker, struct entity_op *entity)
{
    broker_submit(broker, &entity->op, FORM_ADMINISTER, administer);
}

static enum rc list_entities(struct shard_op *op, struct turn *turn)
{
    struct list_op *list = CONTAINER_OF(op, struct list_op, op);
    const struct map *entities = &((struct broker *)turn->tenant)->entities_by_number;
    struct entity *topic = NULL;
    TRY(check_serving(turn->tenant, &op->err));
    if (entity_kind_has_parent(list->kind) && list->topic.ptr) {
        TRY(find_parent(turn->tenant, list->kind, list->topic, &topic, &op->err));
    }
    struct named *all = mem_zeroed(map_count(entities), sizeof *all);
    size_t count = 0;
    for (struct map_node *node = map_first(entities); node; node = map_next(node)) {
        struct entity *entity = CONTAINER_OF(node, struct entity, by_number);
        if (entity->kind == list->kind && (!topic || entity->topic == topic)) {
            all[count++] = (struct named){buffer_slice(&entity->folded_path), entity};
        }
    }
    const struct named *chosen = page_select(&list->page, all, count);
    list->entities = arena_alloc(&list->arena, list->page.count * sizeof *list->entities);
    for (size_t i = 0; i < list->page.count; i++) {
        describe(chosen[i].item, &list->arena, &list->entities[i]);
    }
    free(all);
    return RC_OK;
}

void broker_list(struct broker *broker, struct list_op *list)
{
    broker_submit(broker, &list->op, FORM_LIST, list_entities);
}
