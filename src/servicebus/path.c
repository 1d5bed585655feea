#include "servicebus/path.h"

struct slice path_of_address(struct slice address)
{
    struct slice path = slice_cut(&address, '?');
    const char *scheme_end = path.len > 0 ? memmem(path.ptr, path.len, "://", strlen("://")) : NULL;
    if (scheme_end) {
        path = slice_after(path, (size_t)(scheme_end - path.ptr) + strlen("://"));
        slice_cut(&path, '/');
    }
    return slice_trim(path, "/");
}

bool path_covers(struct slice scope, struct slice path)
{
    return scope.len == 0 || (slice_equal_nocase(scope, slice_head(path, scope.len)) &&
                              (path.len == scope.len || path.ptr[scope.len] == '/'));
}

static enum rc refuse_other_entities(struct slice path, struct err *err)
{
    static const struct {
        const char *segment;
        const char *feature;
    } refused[] = {
        {"Subscriptions", "topics and subscriptions"},
        {"ConsumerGroups", "Event Hubs"},
        {"Partitions", "Event Hubs"},
        {"$Transfer", "transfer dead-letter queues"},
    };
    if (slice_is_nocase(slice_cut(&path, '/'), "$management")) {
        return err_unsupported(err, "Event Hubs");
    }
    while (path.len > 0) {
        struct slice segment = slice_cut(&path, '/');
        for (size_t i = 0; i < COUNT_OF(refused); i++) {
            if (slice_is_nocase(segment, refused[i].segment)) {
                return err_unsupported(err, "%s", refused[i].feature);
            }
        }
    }
    return RC_OK;
}

enum rc path_parse(struct slice path, struct entity_path *out, struct err *err)
{
    if (path.len == 0 || path.len > PATH_MAX_SIZE) {
        return err_set(err, RC_INVALID, "an entity's path must have 1 to %d bytes", PATH_MAX_SIZE);
    }
    TRY(refuse_other_entities(path, err));
    out->management = slice_strip_suffix(&path, "/$management");
    bool dead_letters = slice_strip_suffix(&path, "/$DeadLetterQueue");
    out->subqueue = dead_letters ? SUBQUEUE_DEAD_LETTERS : SUBQUEUE_ACTIVE;
    out->queue = path;
    return RC_OK;
}

enum rc path_not_found(struct slice path, struct err *err)
{
    return err_set(err, RC_NOT_FOUND, "The messaging entity '%.*s' could not be found.",
                   SLICE_ARG(path));
}
