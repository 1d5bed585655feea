/* access.c: what a read-only key and a resource token may do. */
#include "cosmos/call.h"

static enum rc forbid(struct call *call, const char *reason)
{
    return err_set(&call->err, RC_FORBIDDEN, "Insufficient permissions: %s", reason);
}

static enum rc parse_link(struct call *call, const struct resource *permission,
                          struct address *link)
{
    TRY(address_parse(permission->settings.link, &call->exchange->arena, link, &call->err));
    bool to_item = address_matches(link, "dbs/*/colls/*/docs/*");
    if (to_item && link->by_rid) {
        return err_unsupported(&call->err, "a permission on an item's _self; name it by its id");
    }
    if (!to_item && !address_matches(link, "dbs/*/colls/*")) {
        return err_set(&call->err, RC_INVALID,
                       "a permission's resource must be a container or an item");
    }
    return RC_OK;
}

static bool is_in_database(const struct address *link, const struct resource *database)
{
    struct slice name = link->segments[SEGMENT_DATABASE];
    struct rid rid;
    return link->by_rid ? rid_parse(name, RID_DATABASE, &rid) && rid.database == database->number
                        : slice_equal(name, database->settings.name);
}

/* The caller releases it. */
static struct resource *linked_container(const struct call *call, const struct address *link)
{
    return call_find_child(call, call->named[RESOURCE_DATABASE], RESOURCE_CONTAINER,
                           link->segments[SEGMENT_CONTAINER], link->by_rid);
}

enum rc call_find_grant(struct call *call, const struct resource *permission, uint32_t *number)
{
    struct address link;
    TRY(parse_link(call, permission, &link));
    struct resource *container = linked_container(call, &link);
    *number = container ? container->number : ACCOUNT_NUMBER;
    resource_release(container);
    return RC_OK;
}

/* An id names an item only within a partition, so a permission on an item needs a whole key. */
static enum rc find_partition(struct call *call, const struct resource *permission,
                              const struct address *link, const struct resource *container,
                              struct partition *out)
{
    const struct partition_scheme *scheme = &container->settings.partitioning;
    const struct json *key = permission->settings.partition_key;
    TRY(partition_from_values(scheme, key ? key->items : NULL, key ? key->count : 0, out,
                              &call->err));
    if (link->count > SEGMENT_CHILD && out->levels < scheme->path_count) {
        return err_set(&call->err, RC_INVALID,
                       "a permission on an item needs its whole resourcePartitionKey");
    }
    return RC_OK;
}

enum rc call_check_permission(struct call *call, const struct resource *permission)
{
    struct address link;
    uint64_t seconds = 0;
    TRY(call_token_lifetime(call, &seconds));
    TRY(parse_link(call, permission, &link));
    if (!is_in_database(&link, call->named[RESOURCE_DATABASE])) {
        return err_set(&call->err, RC_INVALID,
                       "a permission's resource must be in its user's database");
    }
    struct resource *container = linked_container(call, &link);
    if (!container) {
        return err_set(&call->err, RC_NOT_FOUND, "the permission's container does not exist");
    }
    struct partition partition;
    enum rc rc = find_partition(call, permission, &link, container, &partition);
    resource_release(container);
    return rc;
}

/* Every operation on items is confined to the request's partition key, if it has one. */
static enum rc check_partition(struct call *call, const struct address *link)
{
    struct partition granted;
    struct given_key given;
    TRY(find_partition(call, call->granted, link, call_container(call), &granted));
    TRY(call_header_key(call, &given));
    return slice_starts_with(partition_slice(&given.partition), partition_slice(&granted))
               ? RC_OK
               : forbid(call, "the token is for one partition key, which the request must give");
}

static enum rc check_token(struct call *call)
{
    const struct address *path = &call->address;
    const struct settings *permission = &call->granted->settings;
    const struct resource *container = call_container(call);
    struct address link;
    TRY(parse_link(call, call->granted, &link));
    if (!container || container->number != call->granted_container) {
        return forbid(call, "the token is for another resource");
    }
    if (address_matches(path, "dbs/*/colls/*/conflicts/...") && permission->partition_key) {
        return forbid(call, "conflicts need a token for the whole container");
    }
    /* SDKs need these before they can do anything. */
    bool about_items = address_matches(path, "dbs/*/colls/*/docs/...") && call->verb != VERB_PLAN;
    if (!about_items && call->verb < VERB_CREATE) {
        return RC_OK;
    }
    if (call->verb >= VERB_CREATE && !permission->may_write) {
        return forbid(call, "the token is read-only");
    }
    if (link.count > SEGMENT_CHILD &&
        (path->count <= SEGMENT_CHILD || path->by_rid ||
         !slice_equal(path->segments[SEGMENT_CHILD], link.segments[SEGMENT_CHILD]))) {
        return forbid(call, "the token is for one item");
    }
    if (!permission->partition_key) {
        return RC_OK;
    }
    return about_items ? check_partition(call, &link)
                       : forbid(call, "the token is for one partition key");
}

enum rc call_check_access(struct call *call, enum rc lookup)
{
    /* Reading a permission gives a token, which may allow writing. */
    if (call->read_only && (call->verb >= VERB_CREATE ||
                            address_matches(&call->address, "dbs/*/users/*/permissions/..."))) {
        return forbid(call, "the key is read-only");
    }
    return call->granted && call->address.count > 0 ? check_token(call) : lookup;
}
