/* node.h: a value in a settings file. It knows its place there, so that a mistake can be named.
 * Names match in any case. A NULL node stands for a member that is absent or null. */
#pragma once

#include "base/arena.h"
#include "base/buffer.h"
#include "base/error.h"

enum node_type {
    NODE_NULL,
    NODE_BOOLEAN,
    NODE_NUMBER,
    NODE_STRING,
    NODE_LIST,
    NODE_OBJECT
};

struct node {
    enum node_type type;
    const struct node *parent;
    struct slice name; /* Absent for a list's item. The root has the path of its file. */
    struct slice text; /* Of a string, number or boolean alike, so that those may be quoted. */
    struct node *children;
    size_t count;
};

/* Visits each child of a node that may be NULL. */
#define NODE_EACH(child, owner)                                           \
    for (const struct node *(child) = (owner) ? (owner)->children : NULL; \
         (child) && (child) < (owner)->children + (owner)->count; (child)++)

/* Appends its file and path, such as "Config.json: Queues[2].Properties". */
void node_write_place(struct buffer *out, const struct node *node);

/* Puts the node's place before the failure's text, and returns its code. */
enum rc node_blame(const struct node *node, struct err *err);

#define node_refuse(node, err, ...) \
    (err_set((err), RC_INVALID, __VA_ARGS__), node_blame((node), (err)), RC_INVALID)

const struct node *node_get(const struct node *object, const char *name);

/* True for NULL, null and "", and for a list or object that holds nothing else. */
bool node_says_nothing(const struct node *node);

/* The checks below accept NULL. */

/* Refuses anything but an object in which no name is repeated. */
enum rc node_check_object(const struct node *node, struct err *err);

/* The same, and refuses a name that is not in `known`, which ends with NULL. */
enum rc node_check_members(const struct node *node, const char *const *known, struct err *err);

enum rc node_check_list(const struct node *node, struct err *err);

/* These leave *out absent, 0 or false for NULL. They never quote the value, which may be a key. */
enum rc node_read_text(const struct node *node, struct slice *out, struct err *err);
enum rc node_read_count(const struct node *node, uint64_t *out, struct err *err);
enum rc node_read_flag(const struct node *node, bool *out, struct err *err);

/* The text of a member that must be there, and must not be empty. */
enum rc node_require_text(const struct node *object, const char *name, struct slice *out,
                          struct err *err);
