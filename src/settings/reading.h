/* reading.h: turns the parts of a file into declarations. Private to this folder. */
#pragma once

#include "documents/settings.h"
#include "settings/declarations.h"

/* Where in the files the reader is. */
struct reading {
    struct declarations *declarations;
    struct arena *arena;
    struct err *err;
    bool is_emulator_file;

    struct declared_namespace *space;
    struct declared_entity *topic;
    struct declared_entity *subscription;
    struct declared_resource *database;
};

/* Reads each item of the object's list of that name, which may be absent. */
enum rc read_each(struct reading *reading, const struct node *object, const char *name,
                  enum rc (*read)(struct reading *reading, const struct node *item));

/* read_namespaces.c: the top level of Holdfast's file is the default namespace. */
enum rc read_default_namespace(struct reading *reading, const struct node *root);
enum rc read_namespace(struct reading *reading, const struct node *source);

/* read_entities.c: the object's Queues and Topics. */
enum rc read_entities(struct reading *reading, const struct node *object);

/* Changes those settings that the properties mention. The settings borrow from them. */
enum rc read_properties(enum entity_kind kind, const struct node *properties,
                        struct entity_settings *settings, struct err *err);

/* read_rules.c */
enum rc read_rule(struct reading *reading, const struct node *source);

/* read_databases.c */
enum rc read_database(struct reading *reading, const struct node *source);

/* Appends a definition in Cosmos DB's own form, for resource_parse. What the file does not mention
 * is taken from `current`, which is an undefined value for a resource that has yet to be made. */
enum rc write_definition(struct buffer *out, enum resource_kind kind,
                         const struct declared *resource, const struct json *current,
                         struct err *err);
