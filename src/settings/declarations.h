/* declarations.h: what a server's settings files declare, checked as far as it can be without the
 * store. Everything lives in its arena. One thread uses it at a time. */
#pragma once

#include "base/list.h"
#include "base/map.h"
#include "broker/administration.h"
#include "broker/autoscale.h"
#include "documents/units.h"
#include "settings/node.h"

#define DEFAULT_NAMESPACE_NAME "default"

/* The start of each thing that has a name. Its scope is the list that it is in. */
struct declared {
    const struct node *source;
    struct slice name;
    struct list_node in_scope;
    struct map_node by_name;
};

/* The declaration that a node of a scope belongs to. */
#define DECLARED(list_node, type) CONTAINER_OF(list_node, type, declared.in_scope)

struct declared_rule {
    struct declared declared;
    struct rule_definition definition;
};

struct declared_entity {
    struct declared declared; /* A subscription or consumer group has its whole path for a name. */
    enum entity_kind kind;
    struct entity_name name;
    const struct node *properties;   /* Only those that the file mentions. May be NULL. */
    struct entity_settings settings; /* What it is created with. */
    struct list rules;
};

struct declared_access {
    struct declared declared;
    struct access_rule rule; /* Its keys are empty where the file gives none. */
};

struct declared_host {
    struct declared declared;
};

struct declared_namespace {
    /* The default one has no source until a file in Holdfast's own format has been read. */
    struct declared declared;
    uint64_t messaging_units; /* Each of these is 0 if no file gives it. */
    uint64_t throughput_units;
    uint64_t max_throughput_units;
    struct autoscale_rule autoscale;
    struct list hosts;
    struct list access;
    struct list entities; /* A topic or hub comes before its subscriptions or groups. */
};

/* A database or a container. */
struct declared_resource {
    struct declared declared;
    struct throughput throughput; /* Zero if the file gives none. */
    struct list containers;
};

struct declarations {
    struct arena arena;
    struct map by_name;
    struct list namespaces; /* The first is the default. */
    struct list databases;
};

/* Reads and checks the files. One whose contents have been read already is passed over.
 * Borrows the paths. `out` must not move; call declarations_free whatever the result. */
enum rc declarations_read(const char *const *paths, size_t count, struct declarations *out,
                          struct err *err);
void declarations_free(struct declarations *declarations);

/* Adds it to the scope, unless the name is taken there. Case matters only in a resource's name. */
enum rc declarations_add(struct declarations *declarations, struct list *scope,
                         struct declared *declared, struct err *err);
enum rc declarations_add_resource(struct declarations *declarations, struct list *scope,
                                  struct declared *declared, struct err *err);

/* NULL if the scope has nothing of that name, in any case. */
const struct declared *declarations_find(const struct declarations *declarations,
                                         const struct list *scope, struct slice name);
