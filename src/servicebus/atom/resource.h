/* resource.h: what the path of an administration request names. Its slices borrow the path. */
#pragma once

#include "broker/broker.h"

enum resource_kind {
    RESOURCE_NAMESPACE,
    RESOURCE_ENTITIES,
    RESOURCE_ENTITY,
    RESOURCE_RULES,
    RESOURCE_RULE,
    RESOURCE_PARTITIONS, /* Azure has them below a consumer group. */
    RESOURCE_PARTITION,
};

struct resource {
    enum resource_kind kind;
    enum entity_kind listed; /* Of RESOURCE_ENTITIES. */
    struct entity_name entity;
    struct slice part; /* A rule's name, or a partition's id. */
};

/* Takes a decoded path without outer slashes. */
enum rc atom_resource_parse(struct slice path, struct resource *out, struct err *err);

/* Appends the path of an entity, or of its part if that is present, for use in a URL. */
void resource_write_path(struct buffer *out, struct entity_name entity, struct slice part);

/* The one wording for a request that tries to carry a message. */
enum rc refuse_http_messaging(struct err *err);
