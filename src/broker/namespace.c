#include "broker/namespace.h"

struct namespace *namespace_named(const struct namespaces *namespaces, struct slice name)
{
    for (size_t i = 0; i < namespaces->count; i++) {
        if (!name.ptr || slice_equal_nocase(namespaces->items[i].name, name)) {
            return &namespaces->items[i];
        }
    }
    return NULL;
}

struct slice host_of_authority(struct slice authority)
{
    bool is_ipv6 = slice_strip_prefix(&authority, "[");
    return authority.ptr ? slice_cut(&authority, is_ipv6 ? ']' : ':') : SLICE_NONE;
}

static bool is_named_by(const struct namespace *space, struct slice host)
{
    bool named = false;
    for (size_t i = 0; i < space->host_count; i++) {
        named |= slice_equal_nocase(host, space->hosts[i]);
    }
    return named || host_starts_with_label(host, space->name);
}

size_t namespace_index_of_host(const struct namespaces *namespaces, struct slice host)
{
    size_t index = 0;
    while (index < namespaces->count && !is_named_by(&namespaces->items[index], host)) {
        index++;
    }
    return index;
}

struct namespace *namespace_of_host(const struct namespaces *namespaces, struct slice host)
{
    size_t index = namespace_index_of_host(namespaces, host);
    return index < namespaces->count ? &namespaces->items[index] : NULL;
}
