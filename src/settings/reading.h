/* reading.h: turns the parts of a file into declarations. Private to this folder. */
#pragma once

#include "documents/settings.h"
#include "settings/declarations.h"

/* What a namespace may have in Holdfast's own format, be it the default one or a further one. */
#define NAMESPACE_MEMBERS                                                                 \
    "Queues", "Topics", "EventHubs", "AuthorizationRules", "HostNames", "MessagingUnits", \
        "MaximumMessagingUnits", "Autoscale", "ThroughputUnits", "MaximumThroughputUnits"

/* Where in the files the reader is. */
struct reading {
    struct declarations *declarations;
    struct arena *arena;
    struct err *err;
    bool is_emulator_file;

    struct declared_namespace *space;
    struct declared_entity *parent; /* A topic or a hub. */
    struct declared_entity *subscription;
    struct declared_resource *database;
};

/* Reads each item of the object's list of that name, which may be absent. */
enum rc read_each(struct reading *reading, const struct node *object, const char *name,
                  enum rc (*read)(struct reading *reading, const struct node *item));

/* read_namespaces.c: the top level of Holdfast's file is the default namespace. */
enum rc read_default_namespace(struct reading *reading, const struct node *root);
enum rc read_namespace(struct reading *reading, const struct node *source);

/* read_units.c: the object's messaging and throughput units. */
enum rc read_namespace_units(struct declared_namespace *space, const struct node *object,
                             struct err *err);

/* read_entities.c: the object's Queues, Topics and EventHubs. */
enum rc read_entities(struct reading *reading, const struct node *object);
enum rc read_hub(struct reading *reading, const struct node *source);

/* Changes those settings that the entity's file mentions. The settings borrow from the file. */
enum rc read_properties(const struct declared_entity *entity, struct entity_settings *settings,
                        struct err *err);

/* Where the file gives that setting. NULL if it does not. */
const struct node *find_property(const struct declared_entity *entity, const char *name);

/* read_rules.c */
enum rc read_rule(struct reading *reading, const struct node *source);

/* read_databases.c */
enum rc read_database(struct reading *reading, const struct node *source);

/* Appends a definition in Cosmos DB's own form, for resource_parse. What the file does not mention
 * is taken from `current`, which is an undefined value for a resource that has yet to be made. */
enum rc write_definition(struct buffer *out, enum resource_kind kind,
                         const struct declared *resource, const struct json *current,
                         struct err *err);
