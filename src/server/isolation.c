#include "server/isolation.h"

#include "broker/namespace.h"
#include "server/keys.h"

static const struct declared_namespace *default_of(const struct isolation *isolation)
{
    return DECLARED(isolation->declarations->namespaces.first, struct declared_namespace);
}

/* The part of the settings by which that host name means the namespace; NULL if it does not. */
static const struct declared *find_claim(const struct isolation *isolation,
                                         const struct declared_namespace *space, struct slice host)
{
    if (host_starts_with_label(host, space->declared.name)) {
        return &space->declared;
    }
    return declarations_find(isolation->declarations, &space->hosts, host);
}

static bool has_key(const struct isolation *isolation, const struct declared_namespace *space,
                    struct slice key)
{
    LIST_EACH (node, &space->access) {
        const struct access_rule *rule = &DECLARED(node, struct declared_access)->rule;
        if (slice_equal(rule->primary_key, key) || slice_equal(rule->secondary_key, key)) {
            return true;
        }
    }
    return space == default_of(isolation) && slice_equal(isolation->root_key, key);
}

static enum rc check_hosts(const struct isolation *isolation,
                           const struct declared_namespace *space,
                           const struct declared_namespace *other, struct err *err)
{
    LIST_EACH (node, &space->hosts) {
        const struct declared *host = &DECLARED(node, struct declared_host)->declared;
        if (find_claim(isolation, other, host->name)) {
            return node_refuse(host->source, err, "'%.*s' also means the namespace '%.*s'",
                               SLICE_ARG(host->name), SLICE_ARG(other->declared.name));
        }
    }
    bool uses_own_host = space == default_of(isolation) || space->hosts.count == 0;
    const struct declared *claim = find_claim(isolation, other, isolation->own_host);
    if (uses_own_host && claim) {
        /* There are two namespaces, so a file in Holdfast's own format has given each a source. */
        return node_refuse(claim->source, err,
                           "the server's own host name, %.*s, would mean the namespace '%.*s', and "
                           "the clients of '%.*s' use it too",
                           SLICE_ARG(isolation->own_host), SLICE_ARG(other->declared.name),
                           SLICE_ARG(space->declared.name));
    }
    return RC_OK;
}

/* A key that several have leads to the first of them, so the others need a host name. */
static enum rc check_key(const struct isolation *isolation, const struct declared_namespace *space,
                         const struct node *key, struct err *err)
{
    if (!isolation->allows_public_keys && key_is_public(key->text)) {
        return node_refuse(key, err, "it is " PUBLIC_KEY_REFUSAL);
    }
    if (space == default_of(isolation) || space->hosts.count > 0) {
        return RC_OK;
    }
    LIST_EACH (node, &isolation->declarations->namespaces) {
        const struct declared_namespace *other = DECLARED(node, struct declared_namespace);
        if (other != space && has_key(isolation, other, key->text)) {
            return node_refuse(key, err,
                               "the namespace '%.*s' has the same key, so the two could not be "
                               "told apart; give '%.*s' another key, or HostNames",
                               SLICE_ARG(other->declared.name), SLICE_ARG(space->declared.name));
        }
    }
    return RC_OK;
}

static enum rc check_keys(const struct isolation *isolation, const struct declared_namespace *space,
                          struct err *err)
{
    static const char *const names[] = {"PrimaryKey", "SecondaryKey"};
    LIST_EACH (node, &space->access) {
        const struct node *rule = DECLARED(node, struct declared_access)->declared.source;
        for (size_t i = 0; i < COUNT_OF(names); i++) {
            const struct node *key = node_get(rule, names[i]);
            TRY(key ? check_key(isolation, space, key, err) : RC_OK);
        }
    }
    return RC_OK;
}

enum rc isolation_check(const struct isolation *isolation, struct err *err)
{
    const struct list *namespaces = &isolation->declarations->namespaces;
    LIST_EACH (node, namespaces) {
        const struct declared_namespace *space = DECLARED(node, struct declared_namespace);
        TRY(check_keys(isolation, space, err));
        LIST_EACH (other, namespaces) {
            if (other != node) {
                TRY(check_hosts(isolation, space, DECLARED(other, struct declared_namespace), err));
            }
        }
    }
    return RC_OK;
}
