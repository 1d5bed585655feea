#include "servicebus/path.h"

#include "broker/namespace.h"

/* Removes the scheme and the authority, and returns the latter. */
static struct slice cut_authority(struct slice *url)
{
    const char *scheme_end = url->len > 0 ? memmem(url->ptr, url->len, "://", strlen("://")) : NULL;
    if (!scheme_end) {
        return SLICE_NONE;
    }
    *url = slice_after(*url, (size_t)(scheme_end - url->ptr) + strlen("://"));
    return slice_cut(url, '/');
}

struct slice path_of_address(struct slice address)
{
    struct slice path = slice_cut(&address, '?');
    cut_authority(&path);
    return slice_trim(path, "/");
}

struct slice host_of_address(struct slice address)
{
    struct slice url = slice_cut(&address, '?');
    return host_of_authority(cut_authority(&url));
}

bool path_covers(struct slice scope, struct slice path)
{
    return scope.len == 0 || (slice_equal_nocase(scope, slice_head(path, scope.len)) &&
                              (path.len == scope.len || path.ptr[scope.len] == '/'));
}

struct slice path_owner(struct slice path)
{
    struct slice rest = path;
    size_t len = slice_cut(&rest, '/').len;
    while (rest.len > 0) {
        struct slice segment = slice_cut(&rest, '/');
        if (slice_starts_with(segment, SLICE("$")) || entity_segment_is_reserved(segment)) {
            break;
        }
        len += strlen("/") + segment.len;
    }
    return slice_head(path, len);
}

static enum subqueue strip_subqueue(struct slice *path)
{
    if (!slice_strip_suffix(path, "/$DeadLetterQueue")) {
        return SUBQUEUE_ACTIVE;
    }
    return slice_strip_suffix(path, "/$Transfer") ? SUBQUEUE_TRANSFER_DEAD_LETTERS
                                                  : SUBQUEUE_DEAD_LETTERS;
}

enum rc path_parse(struct slice path, struct entity_path *out, struct err *err)
{
    if (path.len == 0 || path.len > PATH_MAX_SIZE) {
        return err_set(err, RC_INVALID, "an entity's path must have 1 to %d bytes", PATH_MAX_SIZE);
    }
    struct slice rest = path;
    slice_strip_suffix(&rest, "/$management");
    *out = (struct entity_path){.subqueue = strip_subqueue(&rest)};
    out->name.name = path_owner(rest);
    rest = slice_after(rest, out->name.name.len);
    if (slice_strip_prefix(&rest, "/ConsumerGroups/")) {
        const char *slash = memchr(rest.ptr, '/', rest.len);
        out->name.is_consumer_group = true;
        out->name.subscription = slice_head(rest, slash ? (size_t)(slash - rest.ptr) : rest.len);
        rest = slice_after(rest, out->name.subscription.len);
    }
    if (out->subqueue == SUBQUEUE_ACTIVE && slice_strip_prefix(&rest, "/Partitions/")) {
        out->partition = rest;
    } else if (!out->name.is_consumer_group && slice_strip_prefix(&rest, "/Subscriptions/")) {
        out->name.subscription = rest;
    } else if (rest.len > 0) {
        return entity_not_found(path, err);
    }
    return RC_OK;
}
