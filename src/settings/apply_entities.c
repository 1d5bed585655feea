/* apply_entities.c: one round finds out what a namespace has, and a second makes the changes. */
#include "settings/apply.h"
#include "settings/reading.h"
#include "settings/round.h"

enum {
    USUAL_RULE_COUNT = 16
};

static const char *const forwarding_names[] = {"ForwardTo", "ForwardDeadLetteredMessagesTo"};

/* What the broker has of one declared entity. */
struct finding {
    const struct declared_entity *entity;
    struct entity_op *described;
    struct rule_list_op *rules;                            /* NULL unless it declares some. */
    struct entity_op *targets[COUNT_OF(forwarding_names)]; /* Those that no file declares. */
};

struct pass {
    struct application *application;
    const struct declared_namespace *space;
    struct broker *broker;
    struct round survey;
    struct round changes;
    struct finding *findings; /* One for each of the namespace's entities. */
    struct err *err;
};

static struct entity_op *describe(struct pass *pass, struct entity_name name,
                                  const struct node *source)
{
    struct entity_op *op = ARENA_NEW(&pass->survey.arena, struct entity_op);
    op->action = ADMINISTER_DESCRIBE;
    op->name = name;
    round_add(&pass->survey, &op->op, &op->arena, source);
    broker_administer(pass->broker, op);
    return op;
}

static void list_rules(struct pass *pass, struct finding *finding, size_t capacity)
{
    struct rule_list_op *op = ARENA_NEW(&pass->survey.arena, struct rule_list_op);
    op->subscription = finding->entity->name;
    op->page.capacity = capacity;
    round_add(&pass->survey, &op->op, &op->arena, finding->entity->declared.source);
    broker_list_rules(pass->broker, op);
    finding->rules = op;
}

static bool is_forwarding_target(enum entity_kind kind)
{
    return kind == ENTITY_QUEUE || kind == ENTITY_TOPIC;
}

static bool declares_target(const struct pass *pass, struct slice name)
{
    const struct declared *found =
        declarations_find(pass->application->declarations, &pass->space->entities, name);
    return found && is_forwarding_target(DECLARED(&found->in_scope, struct declared_entity)->kind);
}

static void ask_about(struct pass *pass, struct finding *finding)
{
    const struct declared_entity *entity = finding->entity;
    finding->described = describe(pass, entity->name, entity->declared.source);
    if (entity->rules.count > 0) {
        list_rules(pass, finding, max_u64(entity->rules.count, USUAL_RULE_COUNT));
    }
    for (size_t i = 0; i < COUNT_OF(forwarding_names); i++) {
        const struct node *target = node_get(entity->properties, forwarding_names[i]);
        if (!node_says_nothing(target) && !declares_target(pass, target->text)) {
            finding->targets[i] = describe(pass, (struct entity_name){target->text}, target);
        }
    }
}

static enum rc survey(struct pass *pass)
{
    struct finding *next = pass->findings;
    LIST_EACH (node, &pass->space->entities) {
        next->entity = DECLARED(node, struct declared_entity);
        ask_about(pass, next++);
    }
    TRY(round_wait(&pass->survey, RC_NOT_FOUND, pass->err));
    for (struct finding *finding = pass->findings; finding < next; finding++) {
        while (finding->rules && finding->rules->op.err.code == RC_OK &&
               finding->rules->page.more) {
            list_rules(pass, finding, 2 * finding->rules->page.capacity);
            TRY(round_wait(&pass->survey, RC_NOT_FOUND, pass->err));
        }
    }
    return RC_OK;
}

static bool exists(const struct entity_op *described)
{
    return described->op.err.code == RC_OK;
}

static void submit_entity(struct pass *pass, const struct declared_entity *entity,
                          struct entity_op change)
{
    if (pass->application->rehearsal) {
        return;
    }
    struct entity_op *op = ARENA_NEW(&pass->changes.arena, struct entity_op);
    *op = change;
    op->name = entity->name;
    op->kind = entity->kind;
    round_add(&pass->changes, &op->op, &op->arena, entity->declared.source);
    broker_administer(pass->broker, op);
}

static void submit_rule(struct pass *pass, const struct declared_entity *subscription,
                        enum administration_action action, const struct rule_definition *rule)
{
    if (pass->application->rehearsal) {
        return;
    }
    struct rule_op *op = ARENA_NEW(&pass->changes.arena, struct rule_op);
    *op = (struct rule_op){.action = action, .subscription = subscription->name, .rule = *rule};
    round_add(&pass->changes, &op->op, &op->arena, subscription->declared.source);
    broker_administer_rule(pass->broker, op);
}

/* Without its forwarding, whose target may come later in the file. */
static void create(struct pass *pass, const struct declared_entity *entity)
{
    struct entity_op op = {.action = ADMINISTER_CREATE, .settings = entity->settings};
    op.settings.forward_to = SLICE_NONE;
    op.settings.forward_dead_letters_to = SLICE_NONE;
    struct rule_definition *rules =
        arena_alloc(&pass->changes.arena, entity->rules.count * sizeof *rules);
    LIST_EACH (node, &entity->rules) {
        rules[op.rule_count++] = DECLARED(node, struct declared_rule)->definition;
    }
    op.rules = op.rule_count > 0 ? rules : NULL;
    if (entity_is_default_group(entity->kind, entity->name.subscription)) {
        op.action = ADMINISTER_UPDATE; /* It has just been made, with its hub. */
    }
    submit_entity(pass, entity, op);
    pass->application->created += 1 + op.rule_count;
}

static void start_forwarding(struct pass *pass, const struct declared_entity *entity)
{
    const struct entity_settings *settings = &entity->settings;
    if (settings->forward_to.len > 0 || settings->forward_dead_letters_to.len > 0) {
        submit_entity(pass, entity,
                      (struct entity_op){.action = ADMINISTER_UPDATE, .settings = *settings});
    }
}

/* Frees both. */
static bool same_bytes(struct buffer *a, struct buffer *b)
{
    bool same = slice_equal(buffer_slice(a), buffer_slice(b));
    buffer_free(a);
    buffer_free(b);
    return same;
}

static bool same_settings(const struct entity_settings *a, const struct entity_settings *b)
{
    struct buffer stored[2] = {0};
    entity_settings_put(&stored[0], a);
    entity_settings_put(&stored[1], b);
    return same_bytes(&stored[0], &stored[1]);
}

static bool same_rule(const struct rule_definition *current, struct rule_definition wanted)
{
    wanted.name = current->name;
    wanted.created_ms = current->created_ms;
    struct buffer stored[2] = {0};
    rule_definition_put(&stored[0], current);
    rule_definition_put(&stored[1], &wanted);
    return same_bytes(&stored[0], &stored[1]);
}

static const struct rule_definition *find_rule(const struct rule_list_op *list, struct slice name)
{
    for (size_t i = 0; i < list->page.count; i++) {
        if (slice_equal_nocase(list->rules[i].name, name)) {
            return &list->rules[i];
        }
    }
    return NULL;
}

/* The new rules come first, so that the subscription is never without any. */
static void change_rules(struct pass *pass, const struct finding *finding)
{
    const struct declared_entity *entity = finding->entity;
    struct application *application = pass->application;
    LIST_EACH (node, &entity->rules) {
        const struct rule_definition *wanted = &DECLARED(node, struct declared_rule)->definition;
        const struct rule_definition *current = find_rule(finding->rules, wanted->name);
        if (!current) {
            submit_rule(pass, entity, ADMINISTER_CREATE, wanted);
            application->created++;
        } else if (!same_rule(current, *wanted)) {
            submit_rule(pass, entity, ADMINISTER_UPDATE, wanted);
            application->changed++;
        }
    }
    for (size_t i = 0; i < finding->rules->page.count; i++) {
        const struct rule_definition *current = &finding->rules->rules[i];
        if (!declarations_find(application->declarations, &entity->rules, current->name)) {
            submit_rule(pass, entity, ADMINISTER_DELETE, current);
            application->deleted_rules++;
        }
    }
}

/* The broker would refuse these too, but only once other changes had been made. */
static enum rc check_fixed(const struct declared_entity *entity,
                           const struct entity_settings *before,
                           const struct entity_settings *after, struct err *err)
{
    const char *fixed = entity_settings_fixed_change(before, after);
    if (!fixed) {
        return RC_OK;
    }
    return node_refuse(find_property(entity, fixed), err,
                       "it cannot be changed once '%.*s' exists; keep its value, or declare a %s "
                       "of another name",
                       SLICE_ARG(entity->declared.name), entity_kind_name(entity->kind));
}

static enum rc change(struct pass *pass, const struct finding *finding)
{
    const struct declared_entity *entity = finding->entity;
    const struct entity_description *current = &finding->described->description;
    if (current->kind != entity->kind) {
        return node_refuse(entity->declared.source, pass->err, "'%.*s' exists already, as a %s",
                           SLICE_ARG(entity->declared.name), entity_kind_name(current->kind));
    }
    struct entity_op op = {.action = ADMINISTER_UPDATE, .settings = current->settings};
    TRY(read_properties(entity, &op.settings, pass->err));
    TRY(check_fixed(entity, &current->settings, &op.settings, pass->err));
    if (!same_settings(&current->settings, &op.settings)) {
        submit_entity(pass, entity, op);
        pass->application->changed++;
    }
    if (finding->rules && finding->rules->op.err.code == RC_OK) {
        change_rules(pass, finding);
    }
    return RC_OK;
}

static enum rc check_targets(const struct finding *finding, struct err *err)
{
    for (size_t i = 0; i < COUNT_OF(forwarding_names); i++) {
        const struct node *target = node_get(finding->entity->properties, forwarding_names[i]);
        const struct entity_op *found = finding->targets[i];
        if (found && !(exists(found) && is_forwarding_target(found->description.kind))) {
            return node_refuse(target, err, "this namespace has no queue or topic '%.*s'",
                               SLICE_ARG(target->text));
        }
    }
    return RC_OK;
}

/* The broker applies ops in the order that they are submitted. */
static enum rc reconcile(struct pass *pass)
{
    const struct finding *end = pass->findings + pass->space->entities.count;
    for (const struct finding *finding = pass->findings; finding < end; finding++) {
        TRY(check_targets(finding, pass->err));
        if (!exists(finding->described)) {
            create(pass, finding->entity);
        }
    }
    for (const struct finding *finding = pass->findings; finding < end; finding++) {
        if (exists(finding->described)) {
            TRY(change(pass, finding));
        } else {
            start_forwarding(pass, finding->entity);
        }
    }
    return RC_OK;
}

enum rc apply_entities(struct application *application, const struct declared_namespace *space,
                       struct broker *broker, struct err *err)
{
    struct pass pass = {.application = application, .space = space, .broker = broker, .err = err};
    round_init(&pass.survey);
    round_init(&pass.changes);
    pass.findings = arena_zeroed(&pass.survey.arena, space->entities.count * sizeof *pass.findings);
    enum rc rc = survey(&pass);
    if (rc == RC_OK) {
        rc = round_finish(&pass.changes, reconcile(&pass), err);
    }
    round_free(&pass.changes);
    round_free(&pass.survey);
    return rc;
}
