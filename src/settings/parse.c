/* parse.c: the only file that knows json-c. */
#include "settings/parse.h"

#include <json-c/json.h>
#include <limits.h>

#define BYTE_ORDER_MARK "\xEF\xBB\xBF"

struct parsing {
    struct json_tokener *tokener;
    struct slice text;
    size_t offset; /* Of what has yet to be fed. */
    struct json_object *result;
    struct err *err;
};

static enum json_tokener_error feed(struct parsing *parsing, struct slice piece)
{
    parsing->result = json_tokener_parse_ex(parsing->tokener, piece.ptr, (int)piece.len);
    return json_tokener_get_error(parsing->tokener);
}

/* Up to and including the next colon or slash. */
static struct slice next_piece(const struct parsing *parsing)
{
    struct slice rest = slice_after(parsing->text, parsing->offset);
    size_t len = 0;
    while (len < rest.len && rest.ptr[len] != ':' && rest.ptr[len] != '/') {
        len++;
    }
    return slice_head(rest, len + 1);
}

/* json-c has two habits that would drop settings in silence: it keeps only the last of two members
 * with one name, and it reads past the end of a comment that closes with two stars. So it is fed in
 * pieces, and its state is looked at after each. */
static enum rc inspect(struct parsing *parsing, struct slice piece)
{
    const struct json_tokener_srec *level = &parsing->tokener->stack[parsing->tokener->depth];
    const char *name = level->obj_field_name;
    if (name && json_object_object_get_ex(level->current, name, NULL)) {
        return err_set(parsing->err, RC_INVALID, "%s is given twice", name);
    }
    if (level->state == json_tokener_state_comment && slice_strip_suffix(&piece, "**/")) {
        feed(parsing, SLICE("*/"));
    }
    return RC_OK;
}

/* The text is read as the contents of a list, so that whatever follows its value is parsed too. */
static enum rc feed_all(struct parsing *parsing)
{
    feed(parsing, SLICE("["));
    while (parsing->offset < parsing->text.len) {
        struct slice piece = next_piece(parsing);
        enum json_tokener_error outcome = feed(parsing, piece);
        parsing->offset += json_tokener_get_parse_end(parsing->tokener);
        if (outcome != json_tokener_continue) {
            bool outside = parsing->tokener->depth == 0;
            return err_set(parsing->err, RC_INVALID, "%s",
                           outside ? "there is more after the settings have ended"
                                   : json_tokener_error_desc(outcome));
        }
        TRY(inspect(parsing, piece));
    }
    if (feed(parsing, SLICE("\n]")) != json_tokener_success) {
        return err_set(parsing->err, RC_INVALID,
                       "the file ends inside an object, a list, a string or a comment");
    }
    if (json_object_array_length(parsing->result) != 1) {
        return err_set(parsing->err, RC_INVALID, "the file must hold one JSON object");
    }
    return RC_OK;
}

static size_t line_at(struct slice text, size_t offset)
{
    size_t line = 1;
    for (size_t i = 0; i < offset; i++) {
        line += text.ptr[i] == '\n';
    }
    return line;
}

static enum rc convert(struct json_object *value, struct arena *arena, struct node *node,
                       struct err *err);

static void make_children(struct node *node, enum node_type type, size_t count, struct arena *arena)
{
    node->type = type;
    node->count = count;
    node->children = arena_zeroed(arena, count * sizeof *node->children);
    for (size_t i = 0; i < count; i++) {
        node->children[i].parent = node;
    }
}

static enum rc convert_object(struct json_object *object, struct arena *arena, struct node *node,
                              struct err *err)
{
    make_children(node, NODE_OBJECT, (size_t)json_object_object_length(object), arena);
    struct json_object_iterator member = json_object_iter_begin(object);
    for (size_t i = 0; i < node->count; i++, json_object_iter_next(&member)) {
        struct node *child = &node->children[i];
        child->name = arena_copy(arena, slice_from(json_object_iter_peek_name(&member)));
        TRY(convert(json_object_iter_peek_value(&member), arena, child, err));
    }
    return RC_OK;
}

static enum rc convert(struct json_object *value, struct arena *arena, struct node *node,
                       struct err *err)
{
    switch (json_object_get_type(value)) {
    case json_type_null:
        node->type = NODE_NULL;
        break;
    case json_type_object:
        TRY(convert_object(value, arena, node, err));
        break;
    case json_type_array:
        make_children(node, NODE_LIST, json_object_array_length(value), arena);
        for (size_t i = 0; i < node->count; i++) {
            TRY(convert(json_object_array_get_idx(value, i), arena, &node->children[i], err));
        }
        break;
    case json_type_string:
        node->type = NODE_STRING;
        node->text = arena_copy(arena, slice_of(json_object_get_string(value),
                                                (size_t)json_object_get_string_len(value)));
        break;
    case json_type_boolean:
    case json_type_int:
    case json_type_double:
        node->type = json_object_is_type(value, json_type_boolean) ? NODE_BOOLEAN : NODE_NUMBER;
        node->text = arena_copy(arena, slice_from(json_object_get_string(value)));
        break;
    }
    if (node->parent && (!slice_is_utf8(node->name) || !slice_is_utf8(node->text))) {
        return node_refuse(node, err, "it is not UTF-8; save the file as UTF-8");
    }
    return RC_OK;
}

enum rc node_parse(const char *path, struct slice text, struct arena *arena,
                   const struct node **out, struct err *err)
{
    if (text.len > INT_MAX || memchr(text.ptr, '\0', text.len)) {
        return err_set(err, RC_INVALID, "%s: it is not a text file in UTF-8", path);
    }
    slice_strip_prefix(&text, BYTE_ORDER_MARK);
    struct parsing parsing = {.tokener = mem_require(json_tokener_new()), .text = text, .err = err};
    struct node *root = ARENA_NEW(arena, struct node);
    root->name = slice_from(path);
    *out = root;
    enum rc rc = feed_all(&parsing);
    if (rc == RC_OK) {
        rc = convert(json_object_array_get_idx(parsing.result, 0), arena, root, err);
    } else {
        err_prefix(err, "%s: line %zu", path, line_at(text, parsing.offset));
    }
    json_object_put(parsing.result);
    json_tokener_free(parsing.tokener);
    return rc;
}
