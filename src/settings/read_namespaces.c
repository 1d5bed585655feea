/* read_namespaces.c: a namespace's name, host names and authorization rules. */
#include "broker/namespace.h"
#include "settings/reading.h"

#include <ctype.h>

enum {
    MAX_NAME_SIZE = 50,
    MAX_HOST_SIZE = 253,
};

static const struct {
    const char *name;
    unsigned rights;
} right_names[] = {{"Send", RIGHT_SEND}, {"Listen", RIGHT_LISTEN}, {"Manage", ALL_RIGHTS}};

static bool in_default_namespace(const struct reading *reading)
{
    return &reading->space->declared.in_scope == reading->declarations->namespaces.first;
}

static enum rc read_host(struct reading *reading, const struct node *source)
{
    struct declared *host = &ARENA_NEW(reading->arena, struct declared_host)->declared;
    host->source = source;
    TRY(node_read_text(source, &host->name, reading->err));
    if (host->name.len == 0 || host->name.len > MAX_HOST_SIZE ||
        !slice_is_alphanumeric_or(host->name, ".-_")) {
        return node_refuse(source, reading->err, "it must be a host name, without scheme or port");
    }
    return declarations_add(reading->declarations, &reading->space->hosts, host, reading->err);
}

static enum rc read_rights(const struct node *list, unsigned *out, struct err *err)
{
    TRY(node_check_list(list, err));
    NODE_EACH (item, list) {
        size_t i = 0;
        while (i < COUNT_OF(right_names) && !slice_is_nocase(item->text, right_names[i].name)) {
            i++;
        }
        if (i == COUNT_OF(right_names)) {
            return node_refuse(item, err, "it must be Send, Listen or Manage");
        }
        *out |= right_names[i].rights;
    }
    return RC_OK;
}

/* It has to fit into a connection string. */
static enum rc read_key(const struct node *source, struct slice *out, struct err *err)
{
    TRY(node_read_text(source, out, err));
    if (source && (out->len == 0 || !slice_is_alphanumeric_or(*out, "+/=_-."))) {
        return node_refuse(source, err,
                           "a key is made of letters, digits and + / = _ - . only; leave it out to "
                           "have one generated");
    }
    return RC_OK;
}

static enum rc check_access(const struct reading *reading, const struct declared_access *access)
{
    const struct node *source = access->declared.source;
    struct err *err = reading->err;
    bool is_root = slice_is_nocase(access->rule.name, ROOT_KEY_NAME);
    if (is_root && in_default_namespace(reading)) {
        return node_refuse(source, err,
                           "the default namespace's root key is kept in the data directory");
    }
    if (is_root && access->rule.rights != ALL_RIGHTS) {
        return node_refuse(source, err, ROOT_KEY_NAME " must have the right Manage");
    }
    bool lists_root =
        declarations_find(reading->declarations, &reading->space->access, SLICE(ROOT_KEY_NAME));
    if (reading->space->access.count + (lists_root ? 0 : 1) > MAX_ACCESS_RULES) {
        return node_refuse(source, err, "a namespace may have %d rules, with " ROOT_KEY_NAME,
                           MAX_ACCESS_RULES);
    }
    struct access_rules alone = {.count = 1, .rules = {access->rule}};
    if (!access->rule.primary_key.ptr) {
        alone.rules[0].primary_key = SLICE("yet to be generated");
    }
    return access_rules_check(&alone, err) == RC_OK ? RC_OK : node_blame(source, err);
}

static enum rc read_access(struct reading *reading, const struct node *source)
{
    static const char *const known[] = {"Name", "Rights", "PrimaryKey", "SecondaryKey", NULL};
    struct err *err = reading->err;
    struct declared_access *access = ARENA_NEW(reading->arena, struct declared_access);
    struct access_rule *rule = &access->rule;
    TRY(node_check_members(source, known, err));
    TRY(node_require_text(source, "Name", &rule->name, err));
    TRY(read_rights(node_get(source, "Rights"), &rule->rights, err));
    TRY(read_key(node_get(source, "PrimaryKey"), &rule->primary_key, err));
    TRY(read_key(node_get(source, "SecondaryKey"), &rule->secondary_key, err));

    access->declared = (struct declared){.source = source, .name = rule->name};
    TRY(declarations_add(reading->declarations, &reading->space->access, &access->declared, err));
    return check_access(reading, access);
}

static enum rc read_contents(struct reading *reading, const struct node *source)
{
    TRY(read_namespace_units(reading->space, source, reading->err));
    TRY(read_each(reading, source, "HostNames", read_host));
    TRY(read_each(reading, source, "AuthorizationRules", read_access));
    return read_entities(reading, source);
}

enum rc read_default_namespace(struct reading *reading, const struct node *root)
{
    reading->space->declared.source = root;
    return read_contents(reading, root);
}

/* It is the first label of a host name, and must not be mistaken for the start of an address. */
static enum rc check_name(const struct node *source, struct slice name, struct err *err)
{
    if (name.len > MAX_NAME_SIZE || !slice_is_alphanumeric_or(name, "-") || !isalpha(name.ptr[0])) {
        return node_refuse(source, err,
                           "a namespace's name has 1 to %d letters, digits and hyphens, and starts "
                           "with a letter",
                           MAX_NAME_SIZE);
    }
    if (slice_is_nocase(name, DEFAULT_NAMESPACE_NAME)) {
        return node_refuse(source, err, "the default namespace is declared at the top of the file");
    }
    return RC_OK;
}

enum rc read_namespace(struct reading *reading, const struct node *source)
{
    static const char *const known[] = {"Name", NAMESPACE_MEMBERS, NULL};
    struct err *err = reading->err;
    reading->space = ARENA_NEW(reading->arena, struct declared_namespace);
    struct declared *declared = &reading->space->declared;
    declared->source = source;
    TRY(node_check_members(source, known, err));
    TRY(node_require_text(source, "Name", &declared->name, err));
    TRY(check_name(node_get(source, "Name"), declared->name, err));
    TRY(declarations_add(reading->declarations, &reading->declarations->namespaces, declared, err));
    return read_contents(reading, source);
}
