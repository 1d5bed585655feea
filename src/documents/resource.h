/* resource.h: a database or a container, as one version of its definition.
 * It is immutable once shared, and counts its references; any thread may hold one. */
#pragma once

#include "documents/identity.h"
#include "documents/range.h"
#include "documents/settings.h"

/* The parent of every database. */
enum {
    ACCOUNT_NUMBER = 0
};

struct resource {
    atomic_size_t references;
    uint32_t number; /* Never used again, even after a deletion. */
    uint32_t parent;
    struct version_name version;
    uint64_t modified_ms;
    struct settings settings;
    struct range_set *ranges; /* NULL for a database. */
    struct arena arena;
};

/* A definition with one reference, and no number, version or ranges yet. */
enum rc resource_parse(uint32_t parent, struct slice text, struct resource **out, struct err *err);

struct resource *resource_share(struct resource *resource);
void resource_release(struct resource *resource); /* Accepts NULL. */

static inline bool resource_is_container(const struct resource *resource)
{
    return resource->parent != ACCOUNT_NUMBER;
}

struct rid resource_rid(const struct resource *resource);
void resource_write_rid(struct buffer *out, const struct resource *resource);

/* Appends its address by resource ids, such as "dbs/AQAAAA==/". */
void resource_write_self(struct buffer *out, const struct resource *resource);

/* Appends its definition with the system properties. */
void resource_write_json(struct buffer *out, const struct resource *resource);

/* The stored form. A container that is taken has ranges without their `home`. */
void resource_put(struct buffer *out, const struct resource *resource);
enum rc resource_take(struct slice record, struct resource **out, struct err *err);
