/* administration.h: the ops that create, describe, change, list and delete entities and rules. */
#pragma once

#include "broker/broker.h"
#include "broker/setting_text.h"
#include "filter/definition.h"

#define DEFAULT_RULE_NAME "$Default"

struct message_counts {
    uint64_t active; /* Locked and deferred messages included. */
    uint64_t scheduled;
    uint64_t dead_letters;
    uint64_t transfer_dead_letters;
};

struct entity_description {
    uint64_t number; /* Never used again, even for an entity of the same name. */
    enum entity_kind kind;
    struct entity_name name; /* As it was spelled when it was created. */
    struct entity_settings settings;
    uint64_t created_ms;
    uint64_t updated_ms;
    uint64_t accessed_ms;
    uint64_t bytes; /* A topic's include its subscriptions', whose own are 0. */
    struct message_counts counts;
    size_t subscription_count;
};

enum administration_action {
    ADMINISTER_DESCRIBE,
    ADMINISTER_CREATE,
    ADMINISTER_UPDATE, /* One that changes nothing writes nothing. */
    ADMINISTER_DELETE
};

struct entity_op {
    struct shard_op op;
    enum administration_action action;
    struct entity_name name;

    /* To create or update. An entity that it is to forward to must exist. */
    enum entity_kind kind;
    struct entity_settings settings;
    /* To create a subscription with. NULL gives it the default rule, which takes every message. */
    const struct rule_definition *rules;
    size_t rule_count;
    /* To update: the settings that stay as they are, whatever `settings` has for them. */
    const struct setting *const *kept;
    size_t kept_count;

    bool overlooks_hubs; /* A hub counts as missing, though its name is still taken. */

    struct arena arena;
    struct entity_description description;
};

void broker_administer(struct broker *broker, struct entity_op *entity);

/* A part of a list that is in order of name. */
struct page {
    size_t skip;
    size_t capacity;

    size_t count;
    bool more;
};

struct list_op {
    struct shard_op op;
    enum entity_kind kind;
    /* Whose subscriptions, or the hub whose consumer groups, to list. Absent for those of all. */
    struct slice topic;
    struct page page;

    struct arena arena;
    struct entity_description *entities;
};

void broker_list(struct broker *broker, struct list_op *list);

struct rule_op {
    struct shard_op op;
    enum administration_action action;
    struct entity_name subscription;
    struct rule_definition rule; /* Only its name, to describe or delete. */

    struct arena arena;
    struct rule_definition description;
};

void broker_administer_rule(struct broker *broker, struct rule_op *rule);

struct rule_list_op {
    struct shard_op op;
    struct entity_name subscription;
    struct page page;

    struct arena arena;
    struct rule_definition *rules;
};

void broker_list_rules(struct broker *broker, struct rule_list_op *list);
