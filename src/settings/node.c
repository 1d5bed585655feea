#include "settings/node.h"

void node_write_place(struct buffer *out, const struct node *node)
{
    if (node->parent) {
        node_write_place(out, node->parent);
        if (!node->name.ptr) {
            buffer_printf(out, "[%td]", node - node->parent->children);
            return;
        }
        buffer_text(out, node->parent->parent ? "." : ": ");
    }
    buffer_append(out, node->name);
}

enum rc node_blame(const struct node *node, struct err *err)
{
    struct buffer place = {0};
    node_write_place(&place, node);
    err_prefix(err, "%.*s", SLICE_ARG(buffer_slice(&place)));
    buffer_free(&place);
    return err->code;
}

const struct node *node_get(const struct node *object, const char *name)
{
    NODE_EACH (member, object) {
        if (slice_is_nocase(member->name, name)) {
            return member->type == NODE_NULL ? NULL : member;
        }
    }
    return NULL;
}

bool node_says_nothing(const struct node *node)
{
    NODE_EACH (child, node) {
        if (!node_says_nothing(child)) {
            return false;
        }
    }
    return !node || node->text.len == 0;
}

enum rc node_check_object(const struct node *node, struct err *err)
{
    if (node && node->type != NODE_OBJECT) {
        return node_refuse(node, err, "it must be an object, in { }");
    }
    NODE_EACH (member, node) {
        for (const struct node *earlier = node->children; earlier < member; earlier++) {
            if (slice_equal_nocase(earlier->name, member->name)) {
                return node_refuse(member, err, "it repeats %.*s", SLICE_ARG(earlier->name));
            }
        }
    }
    return RC_OK;
}

static bool is_known(struct slice name, const char *const *known)
{
    while (*known && !slice_is_nocase(name, *known)) {
        known++;
    }
    return *known != NULL;
}

static enum rc refuse_unknown(const struct node *member, const char *const *known, struct err *err)
{
    struct buffer choices = {0};
    for (size_t i = 0; known[i]; i++) {
        buffer_printf(&choices, "%s%s", i > 0 ? ", " : "", known[i]);
    }
    enum rc rc = node_refuse(member, err, "there is no such setting; here you may give %.*s",
                             SLICE_ARG(buffer_slice(&choices)));
    buffer_free(&choices);
    return rc;
}

enum rc node_check_members(const struct node *node, const char *const *known, struct err *err)
{
    TRY(node_check_object(node, err));
    NODE_EACH (member, node) {
        if (!is_known(member->name, known)) {
            return refuse_unknown(member, known, err);
        }
    }
    return RC_OK;
}

enum rc node_check_list(const struct node *node, struct err *err)
{
    if (node && node->type != NODE_LIST) {
        return node_refuse(node, err, "it must be a list, in [ ]");
    }
    return RC_OK;
}

enum rc node_read_text(const struct node *node, struct slice *out, struct err *err)
{
    *out = node ? node->text : SLICE_NONE;
    if (node && !out->ptr) {
        return node_refuse(node, err, "it must be a single value");
    }
    return RC_OK;
}

enum rc node_read_count(const struct node *node, uint64_t *out, struct err *err)
{
    *out = 0;
    if (node && (!slice_to_u64(slice_trim(node->text, " "), out) || *out == 0)) {
        return node_refuse(node, err, "it must be a whole number above zero");
    }
    return RC_OK;
}

enum rc node_read_flag(const struct node *node, bool *out, struct err *err)
{
    *out = node && slice_is_nocase(node->text, "true");
    if (node && !*out && !slice_is_nocase(node->text, "false")) {
        return node_refuse(node, err, "it must be true or false");
    }
    return RC_OK;
}

enum rc node_require_text(const struct node *object, const char *name, struct slice *out,
                          struct err *err)
{
    TRY(node_read_text(node_get(object, name), out, err));
    return out->len > 0 ? RC_OK : node_refuse(object, err, "it needs a %s", name);
}
