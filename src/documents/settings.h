/* settings.h: what a client may say of a resource, checked and completed. */
#pragma once

#include "documents/index/policy.h"
#include "documents/partition.h"
#include "documents/version.h"

/* These values are stored. */
enum resource_kind {
    RESOURCE_DATABASE,
    RESOURCE_CONTAINER,  /* In a database. */
    RESOURCE_USER,       /* In a database. */
    RESOURCE_PERMISSION, /* Of a user. */
    RESOURCE_KINDS,
};

const char *resource_kind_name(enum resource_kind kind);

/* False unless the value is -1, a positive 32-bit integer, null or undefined. */
bool ttl_parse(const struct json *value, int32_t *out);

struct unique_key {
    struct query_path *paths;
    size_t count;
};

/* How concurrent versions of an item rank, after deletions. */
struct conflict_policy {
    struct query_path path; /* To a number, of which the highest wins. Without steps, the time. */
    bool has_feed;          /* Losers are the application's to deal with. */
};

struct settings {
    struct slice name;
    /* The settings as a JSON object, defaults included. Parsing it gives the same settings. */
    struct slice text;

    /* Of a container. */
    struct partition_scheme partitioning;
    struct index_policy indexing;
    int32_t default_ttl; /* While it is unset, nothing expires. */
    struct unique_key *unique_keys;
    size_t unique_key_count;
    struct conflict_policy conflicts;

    /* Of a permission. */
    bool may_write;
    struct slice link;                /* To a container or an item. */
    const struct json *partition_key; /* An array, or NULL for any partition. */
};

/* Everything lives in the arena. A setting that would have no effect is refused by name. */
enum rc settings_parse(enum resource_kind kind, struct slice text, struct arena *arena,
                       struct settings *out, struct err *err);

/* Refuses a change to what is fixed when a container is created. */
enum rc settings_check_change(const struct settings *before, const struct settings *after,
                              struct err *err);
