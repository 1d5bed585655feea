#include "broker/rules.h"

#include "broker/entity.h"
#include "broker/forms.h"
#include "broker/paging.h"
#include "broker/records.h"

enum {
    MAX_RULES_PER_TOPIC = 100000, /* Azure's limit for correlation filters. */
};
static const size_t MAX_RULE_SIZE = 64 * KIB;

static struct subscription_rule *rule_at(struct map_node *node)
{
    return node ? CONTAINER_OF(node, struct subscription_rule, by_name) : NULL;
}

static void free_rule(struct subscription_rule *rule)
{
    rule_free(rule->compiled);
    buffer_free(&rule->record);
    buffer_free(&rule->folded_name);
    free(rule);
}

/* The caller owns *out, which has its own copy of the definition. */
static enum rc compile(const struct rule_definition *definition, struct subscription_rule **out,
                       struct err *err)
{
    struct subscription_rule *rule = NEW(struct subscription_rule);
    buffer_lowercase(&rule->folded_name, definition->name);
    rule_definition_put(&rule->record, definition);
    rule_definition_take(&(struct reader){buffer_slice(&rule->record)}, &rule->definition);
    enum rc rc = rule->record.len > MAX_RULE_SIZE
                     ? err_set(err, RC_INVALID, "a rule may have %zu bytes", MAX_RULE_SIZE)
                     : rule_compile(&rule->definition, &rule->compiled, err);
    if (rc != RC_OK) {
        free_rule(rule);
        return rc;
    }
    *out = rule;
    return RC_OK;
}

static enum rc check(const struct rule_definition *definition, struct err *err)
{
    struct subscription_rule *rule = NULL;
    TRY(rule_name_check(definition->name, err));
    if (compile(definition, &rule, err) != RC_OK) {
        return err_wrap(err, "the rule '%.*s'", SLICE_ARG(definition->name));
    }
    free_rule(rule);
    return RC_OK;
}

static enum rc check_room(const struct entity *topic, size_t count, struct err *err)
{
    if (topic->rule_count + count > MAX_RULES_PER_TOPIC) {
        return err_set(err, RC_QUOTA, "a topic's subscriptions may have %d rules in all",
                       MAX_RULES_PER_TOPIC);
    }
    return RC_OK;
}

enum rc rules_check_new(const struct entity *topic, const struct rule_definition *rules,
                        size_t count, struct err *err)
{
    TRY(check_room(topic, count, err));
    for (size_t i = 0; i < count; i++) {
        TRY(check(&rules[i], err));
        for (size_t earlier = 0; earlier < i; earlier++) {
            if (slice_equal_nocase(rules[earlier].name, rules[i].name)) {
                return err_set(err, RC_INVALID, "two rules are named '%.*s'",
                               SLICE_ARG(rules[i].name));
            }
        }
    }
    return RC_OK;
}

static struct subscription_rule *add(struct entity *subscription,
                                     const struct rule_definition *definition)
{
    struct subscription_rule *rule = NULL;
    struct err err;
    if (compile(definition, &rule, &err) == RC_OK) {
        map_add(&subscription->rules, &rule->by_name, buffer_slice(&rule->folded_name));
        subscription->topic->rule_count++;
    }
    return rule;
}

static void forget(struct entity *subscription, struct subscription_rule *rule)
{
    map_remove(&subscription->rules, &rule->by_name);
    subscription->topic->rule_count--;
    free_rule(rule);
}

static struct slice key_of(const struct entity *subscription, struct turn *turn,
                           const struct subscription_rule *rule)
{
    struct short_key prefix =
        key_numbered(broker_range(subscription->broker), KEY_RULE, subscription->number);
    return named_key(turn, prefix, buffer_slice(&rule->folded_name));
}

void rule_create(struct entity *subscription, struct turn *turn, struct rule_definition definition)
{
    const struct subscription_rule *rule = add(subscription, &definition);
    if (rule) {
        buffer_append(&subscription->broker->record, buffer_slice(&rule->record));
        record_store(turn, key_of(subscription, turn, rule));
    }
}

bool rule_load(struct broker *broker, struct slice key, struct slice record)
{
    struct reader after_kind = {.rest = slice_after(key, KEY_PREFIX_SIZE)};
    struct reader reader = {.rest = record};
    struct rule_definition definition;
    struct entity *subscription = NULL;
    struct err err;
    uint64_t number = take_fixed(&after_kind, sizeof number);
    rule_definition_take(&reader, &definition);
    return !reader.failed && entity_numbered(broker, number, &subscription, &err) == RC_OK &&
           subscription->topic && add(subscription, &definition);
}

void rules_delete_records(const struct entity *subscription, struct turn *turn)
{
    for (struct map_node *node = map_first(&subscription->rules); node; node = map_next(node)) {
        record_delete(turn, key_of(subscription, turn, rule_at(node)));
    }
}

void rules_free(struct entity *subscription)
{
    for (struct map_node *node; (node = map_first(&subscription->rules));) {
        forget(subscription, rule_at(node));
    }
}

/* Ops */

static enum rc find_subscription(struct turn *turn, struct entity_name name, struct entity **out,
                                 struct err *err)
{
    TRY(entity_find(turn->tenant, name, out, err));
    if ((*out)->kind != ENTITY_SUBSCRIPTION) {
        return err_set(err, RC_FORBIDDEN, "'%s' is not a subscription, and so has no rules",
                       (*out)->path);
    }
    return RC_OK;
}

static struct subscription_rule *rule_named(const struct entity *subscription, struct slice name)
{
    struct buffer folded = {0};
    buffer_lowercase(&folded, name);
    struct map_node *node = map_find(&subscription->rules, buffer_slice(&folded));
    buffer_free(&folded);
    return rule_at(node);
}

static void describe(const struct subscription_rule *rule, struct arena *arena,
                     struct rule_definition *out)
{
    rule_definition_take(&(struct reader){arena_copy(arena, buffer_slice(&rule->record))}, out);
}

static enum rc check_presence(const struct rule_op *request, const struct entity *subscription,
                              bool exists, struct err *err)
{
    if (exists == (request->action != ADMINISTER_CREATE)) {
        return RC_OK;
    }
    char *path = mem_printf("%s/Rules/%.*s", subscription->path, SLICE_ARG(request->rule.name));
    enum rc rc = exists ? err_set(err, RC_EXISTS, "the messaging entity '%s' already exists", path)
                        : entity_not_found(slice_from(path), err);
    free(path);
    return rc;
}

static bool is_unchanged(const struct subscription_rule *rule, const struct rule_definition *wanted)
{
    struct buffer record = {0};
    rule_definition_put(&record, wanted);
    bool same = slice_equal(buffer_slice(&record), buffer_slice(&rule->record));
    buffer_free(&record);
    return same;
}

static enum rc administer_rule(struct shard_op *op, struct turn *turn)
{
    struct rule_op *request = CONTAINER_OF(op, struct rule_op, op);
    struct entity *subscription = NULL;
    TRY(find_subscription(turn, request->subscription, &subscription, &op->err));
    struct subscription_rule *rule = rule_named(subscription, request->rule.name);
    TRY(check_presence(request, subscription, rule != NULL, &op->err));

    struct rule_definition wanted = request->rule;
    wanted.created_ms = rule ? rule->definition.created_ms : turn->now_ms;
    if (request->action == ADMINISTER_CREATE ||
        (request->action == ADMINISTER_UPDATE && rule && !is_unchanged(rule, &wanted))) {
        TRY(check_room(subscription->topic, rule ? 0 : 1, &op->err));
        TRY(check(&wanted, &op->err));
        if (rule) {
            forget(subscription, rule);
        }
        rule_create(subscription, turn, wanted);
        entity_access(subscription, turn);
        rule = rule_named(subscription, wanted.name);
    }
    describe(rule, &request->arena, &request->description);
    if (request->action == ADMINISTER_DELETE) {
        record_delete(turn, key_of(subscription, turn, rule));
        forget(subscription, rule);
    }
    return RC_OK;
}

void broker_administer_rule(struct broker *broker, struct rule_op *rule)
{
    broker_submit(broker, &rule->op, FORM_ADMINISTER_RULE, administer_rule);
}

static enum rc list_rules(struct shard_op *op, struct turn *turn)
{
    struct rule_list_op *list = CONTAINER_OF(op, struct rule_list_op, op);
    struct entity *subscription = NULL;
    TRY(find_subscription(turn, list->subscription, &subscription, &op->err));
    struct named *all = mem_zeroed(map_count(&subscription->rules), sizeof *all);
    size_t count = 0;
    for (struct map_node *node = map_first(&subscription->rules); node; node = map_next(node)) {
        all[count++] = (struct named){buffer_slice(&rule_at(node)->folded_name), rule_at(node)};
    }
    const struct named *chosen = page_select(&list->page, all, count);
    list->rules = arena_alloc(&list->arena, list->page.count * sizeof *list->rules);
    for (size_t i = 0; i < list->page.count; i++) {
        describe(chosen[i].item, &list->arena, &list->rules[i]);
    }
    free(all);
    return RC_OK;
}

void broker_list_rules(struct broker *broker, struct rule_list_op *list)
{
    broker_submit(broker, &list->op, FORM_LIST_RULES, list_rules);
}
