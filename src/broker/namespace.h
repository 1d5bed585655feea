/* namespace.h: a broker, with the name and keys by which clients reach it.
 * Nothing but the throttles change once the server is serving, so any thread may read it. */
#pragma once

#include "broker/autoscale.h"
#include "broker/broker.h"

#define ROOT_KEY_NAME "RootManageSharedAccessKey"

struct namespace
{
    /* A client whose host name starts with this and a dot, or is one of `hosts`, means this one. */
    struct slice name;
    const struct slice *hosts;
    size_t host_count;

    uint64_t created_ms;
    struct access_rules access;
    struct throttle throttle;
    struct autoscale_rule autoscale; /* For that throttle. */
    struct throttle hub_throttle;
    struct broker *broker;
    struct streams *streams; /* The region's. */
};

static inline bool host_starts_with_label(struct slice host, struct slice label)
{
    struct slice first = slice_cut(&host, '.');
    return host.len > 0 && slice_equal_nocase(first, label);
}

/* A region's namespaces. The first is the default. */
struct namespaces {
    struct namespace *items;
    size_t count;
};

/* NULL if there is none. An absent name means the default. */
struct namespace *namespace_named(const struct namespaces *namespaces, struct slice name);

struct slice host_of_authority(struct slice authority); /* Such as "host:5671". */

/* NULL if the host name is no namespace's own. */
struct namespace *namespace_of_host(const struct namespaces *namespaces, struct slice host);

/* The same as an index, which is their count for none. */
size_t namespace_index_of_host(const struct namespaces *namespaces, struct slice host);
