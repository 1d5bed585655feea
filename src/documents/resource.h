/* resource.h: a database, container, user or permission, as one version of its definition.
 * It is immutable once shared, but for its budget, and counts its references; any thread may hold
 * one. */
#pragma once

#include "documents/identity.h"
#include "documents/outbox/effects.h"
#include "documents/range.h"
#include "documents/units.h"

/* The parent of every database. */
enum {
    ACCOUNT_NUMBER = 0
};

/* An offer's id has no room for more, nor has a range's beside its ordinal. */
enum {
    MAX_RESOURCE_NUMBER = (1 << (32 - ORDINAL_BITS)) - 1
};

struct resource {
    atomic_size_t references;
    enum resource_kind kind;
    uint32_t number; /* Never used again, even after a deletion. */
    uint32_t parent;
    uint32_t database; /* The one that it is, or is in. */
    struct version_name created;
    struct version_name version;
    uint64_t modified_ms;
    uint64_t position;      /* In this region's log of the catalog. */
    struct horizon horizon; /* A container's, when this version was made. */
    struct settings settings;
    struct throughput throughput;
    struct outbox_settings outbox;
    struct budget budget;
    struct range_set *ranges; /* Of a container; otherwise NULL. */
    struct arena arena;
};

/* A definition with one reference, and no number, version or ranges yet. */
enum rc resource_parse(enum resource_kind kind, struct slice text, struct resource **out,
                       struct err *err);

struct resource *resource_share(struct resource *resource);
void resource_release(struct resource *resource); /* Accepts NULL. */

/* Copies the settings into a resource that has yet to be shared. */
void resource_set_outbox(struct resource *resource, struct outbox_settings outbox);

struct rid resource_rid(const struct resource *resource);
void resource_write_rid(struct buffer *out, const struct resource *resource);

/* Appends its address by resource ids, such as "dbs/AQAAAA==/". */
void resource_write_self(struct buffer *out, const struct resource *resource);

/* Appends its definition with the system properties. */
void resource_write_json(struct buffer *out, const struct resource *resource);

/* Appends the _etag and _ts properties of this version, and the closing brace. */
void resource_write_stamp(struct buffer *out, const struct resource *resource);

/* The stored form. A container that is taken has ranges without their `home`. */
void resource_put(struct buffer *out, const struct resource *resource);
enum rc resource_take(struct slice record, struct resource **out, struct err *err);
