#include "servicebus/atom/resource.h"

#include "servicebus/path.h"

enum {
    LOCK_TOKEN_LENGTH = sizeof "00112233-4455-6677-8899-aabbccddeeff" - 1
};

static const struct {
    const char *path;
    struct resource resource;
} namespace_resources[] = {
    {"$namespaceinfo", {RESOURCE_NAMESPACE}},
    {"$Resources/queues", {RESOURCE_ENTITIES, ENTITY_QUEUE}},
    {"$Resources/topics", {RESOURCE_ENTITIES, ENTITY_TOPIC}},
    {"$Resources/EventHubs", {RESOURCE_ENTITIES, ENTITY_HUB}},
};

/* The paths below an entity have the form /{children}/{name}/{parts}/{name}. */
struct branch {
    const char *children;
    enum entity_kind child_kind;
    const char *parts;
    enum resource_kind all_parts;
    enum resource_kind one_part;
};

static const struct branch topic_branch = {"Subscriptions", ENTITY_SUBSCRIPTION, "Rules",
                                           RESOURCE_RULES, RESOURCE_RULE};
static const struct branch hub_branch = {"ConsumerGroups", ENTITY_CONSUMER_GROUP, "Partitions",
                                         RESOURCE_PARTITIONS, RESOURCE_PARTITION};

enum rc refuse_http_messaging(struct err *err)
{
    return err_unsupported(err, "sending or receiving messages over HTTP; use AMQP");
}

/* These end in /messages/head, or in /messages/{id}/{lock token}. */
static bool names_a_message(struct slice path)
{
    slice_cut(&path, '/');
    while (path.len > 0) {
        if (slice_is_nocase(slice_cut(&path, '/'), "messages")) {
            struct slice token = path;
            slice_cut(&token, '/');
            if (slice_is_nocase(path, "head") ||
                (token.len == LOCK_TOKEN_LENGTH && !slice_has_any(token, "/"))) {
                return true;
            }
        }
    }
    return false;
}

static enum rc refuse_path(struct slice path, struct err *err)
{
    return err_unsupported(err, "administering /%.*s", SLICE_ARG(path));
}

static enum rc parse_namespace_resource(struct slice path, struct resource *out, struct err *err)
{
    for (size_t i = 0; i < COUNT_OF(namespace_resources); i++) {
        if (slice_is_nocase(path, namespace_resources[i].path)) {
            *out = namespace_resources[i].resource;
            return RC_OK;
        }
    }
    return refuse_path(path, err);
}

/* Takes what follows the name of a topic or hub and its slash. */
static bool parse_below(struct slice rest, const struct branch *branch, struct resource *out)
{
    if (!slice_is_nocase(slice_cut(&rest, '/'), branch->children)) {
        return false;
    }
    if (rest.len == 0) {
        out->kind = RESOURCE_ENTITIES;
        out->listed = branch->child_kind;
        return true;
    }
    out->entity.is_consumer_group = branch->child_kind == ENTITY_CONSUMER_GROUP;
    out->entity.subscription = slice_cut(&rest, '/');
    if (out->entity.subscription.len == 0) {
        return false;
    }
    if (rest.len == 0) {
        return true;
    }
    if (!slice_is_nocase(slice_cut(&rest, '/'), branch->parts)) {
        return false;
    }
    out->kind = rest.len == 0 ? branch->all_parts : branch->one_part;
    out->part = rest.len == 0 ? SLICE_NONE : rest;
    return true;
}

enum rc atom_resource_parse(struct slice path, struct resource *out, struct err *err)
{
    if (path.len == 0 || path.ptr[0] == '$') {
        return parse_namespace_resource(path, out, err);
    }
    if (names_a_message(path)) {
        return refuse_http_messaging(err);
    }
    *out = (struct resource){RESOURCE_ENTITY, .entity.name = path_owner(path)};
    struct slice rest = slice_after(path, out->entity.name.len);
    if (rest.len == 0) {
        return RC_OK;
    }
    rest = slice_after(rest, strlen("/"));
    if (parse_below(rest, &topic_branch, out) || parse_below(rest, &hub_branch, out)) {
        return RC_OK;
    }
    return refuse_path(path, err);
}

/* The JavaScript SDK takes names from the URL without decoding them, and needs this spelling of the
 * words between. Of what a name may hold, only a space has to be escaped. */
void resource_write_path(struct buffer *out, struct entity_name entity, struct slice part)
{
    const struct branch *branch = entity.is_consumer_group ? &hub_branch : &topic_branch;
    buffer_append(out, entity.name);
    if (entity.subscription.ptr) {
        buffer_printf(out, "/%s/%.*s", branch->children, SLICE_ARG(entity.subscription));
    }
    if (!part.ptr) {
        return;
    }
    buffer_printf(out, "/%s/", branch->parts);
    for (size_t i = 0; i < part.len; i++) {
        buffer_append(out, part.ptr[i] == ' ' ? SLICE("%20") : slice_of(&part.ptr[i], 1));
    }
}
