/* patch.c: reads a patch's operations and applies them to a JSON tree. */
#include "documents/patch.h"

#include "documents/item.h"
#include "query/value.h"

#include <inttypes.h>
#include <math.h>

/* A JSON Pointer (RFC 6901) with its escapes resolved. */
struct pointer {
    struct slice *steps;
    size_t count; /* At least 1. */
};

struct operation {
    const struct verb *verb;
    struct slice path_text;
    struct pointer path;
    struct pointer from;
    const struct json *value;
};

struct patch {
    struct operation operations[PATCH_MAX_OPERATIONS];
    size_t count;
};

/* Where a pointer leads. */
struct place {
    struct json *parent; /* An array or an object. */
    struct slice name;
    uint32_t index;     /* The parent's count if there is no value. */
    struct json *value; /* NULL if there is none yet. */
    size_t depth;       /* How many arrays and objects enclose it. */
};

static struct json *child_at(const struct json *parent, uint32_t index)
{
    return parent->type == JSON_ARRAY ? &parent->items[index] : &parent->members[index].value;
}

static bool has_children(const struct json *value)
{
    return value->type == JSON_ARRAY || value->type == JSON_OBJECT;
}

static size_t child_size(const struct json *parent)
{
    return parent->type == JSON_ARRAY ? sizeof(struct json) : sizeof(struct json_member);
}

static char *children_of(const struct json *parent)
{
    return parent->type == JSON_ARRAY ? (char *)parent->items : (char *)parent->members;
}

/* Gives the parent a list of children that nothing else shares, with room for `extra` more. */
static void reallocate_children(struct json *parent, size_t extra, struct arena *arena)
{
    void *children = arena_alloc(arena, (parent->count + extra) * child_size(parent));
    if (parent->count > 0) {
        memcpy(children, children_of(parent), parent->count * child_size(parent));
    }
    if (parent->type == JSON_ARRAY) {
        parent->items = children;
    } else {
        parent->members = children;
    }
}

/* Later operations may change what an earlier one put in the item, so that has to be a copy. */
static struct json deep_copy(const struct json *value, struct arena *arena)
{
    struct json copy = *value;
    if (has_children(value)) {
        reallocate_children(&copy, 0, arena);
        for (uint32_t i = 0; i < copy.count; i++) {
            *child_at(&copy, i) = deep_copy(child_at(value, i), arena);
        }
    }
    return copy;
}

static enum rc find_index(const struct json *array, struct slice step, uint32_t *out,
                          struct err *err)
{
    uint64_t index = array->count;
    bool zero_padded = step.len > 1 && step.ptr[0] == '0';
    if (!slice_is(step, "-") && (zero_padded || !slice_to_u64(step, &index))) {
        return err_set(err, RC_INVALID, "'%.*s' is not an array index", SLICE_ARG(step));
    }
    if (index > array->count) {
        return err_set(err, RC_INVALID, "index %" PRIu64 " is outside an array of length %" PRIu32,
                       index, array->count);
    }
    *out = (uint32_t)index;
    return RC_OK;
}

static uint32_t find_member(const struct json *object, struct slice name)
{
    uint32_t index = 0;
    while (index < object->count && !slice_equal(object->members[index].name, name)) {
        index++;
    }
    return index;
}

static enum rc require_value(const struct place *place, struct err *err)
{
    if (!place->value) {
        return err_set(err, RC_INVALID, "'%.*s' does not exist", SLICE_ARG(place->name));
    }
    return RC_OK;
}

/* Moves the place from a value to one of its children. */
static enum rc descend(struct place *place, struct slice step, struct err *err)
{
    TRY(require_value(place, err));
    struct json *parent = place->value;
    if (parent->type == JSON_ARRAY) {
        TRY(find_index(parent, step, &place->index, err));
    } else if (parent->type == JSON_OBJECT) {
        place->index = find_member(parent, step);
    } else {
        return err_set(err, RC_INVALID, "'%.*s' is neither an object nor an array",
                       SLICE_ARG(place->name));
    }
    place->parent = parent;
    place->name = step;
    place->value = place->index < parent->count ? child_at(parent, place->index) : NULL;
    place->depth++;
    return RC_OK;
}

static enum rc find_place(struct json *item, struct pointer pointer, struct place *out,
                          struct err *err)
{
    *out = (struct place){.value = item};
    TRY(descend(out, pointer.steps[0], err));
    for (size_t i = 1; i < pointer.count; i++) {
        TRY(descend(out, pointer.steps[i], err));
    }
    return RC_OK;
}

static void open_gap(const struct place *place, struct arena *arena)
{
    struct json *parent = place->parent;
    reallocate_children(parent, 1, arena);
    size_t size = child_size(parent);
    char *gap = children_of(parent) + place->index * size;
    memmove(gap + size, gap, (parent->count - place->index) * size);
    parent->count++;
    if (parent->type == JSON_OBJECT) {
        parent->members[place->index].name = place->name;
    }
}

static void close_gap(const struct place *place)
{
    struct json *parent = place->parent;
    size_t size = child_size(parent);
    char *gap = children_of(parent) + place->index * size;
    parent->count--;
    memmove(gap, gap + size, (parent->count - place->index) * size);
}

/* Overwrites the value at the place, or creates it. */
static enum rc put(const struct place *place, struct json value, struct arena *arena,
                   struct err *err)
{
    if (place->depth + json_depth(&value) > JSON_MAX_DEPTH) {
        return err_set(err, RC_INVALID, "the item would be nested deeper than %d levels",
                       JSON_MAX_DEPTH);
    }
    if (!place->value) {
        open_gap(place, arena);
    }
    *child_at(place->parent, place->index) = value;
    return RC_OK;
}

/* Like put, except that the elements of an array make way. */
static enum rc insert(struct place place, struct json value, struct arena *arena, struct err *err)
{
    if (place.parent->type == JSON_ARRAY) {
        place.value = NULL;
    }
    return put(&place, value, arena, err);
}

static enum rc take_out(struct json *item, struct pointer pointer, struct json *out,
                        struct err *err)
{
    struct place place;
    TRY(find_place(item, pointer, &place, err));
    TRY(require_value(&place, err));
    *out = *place.value;
    close_gap(&place);
    return RC_OK;
}

static enum rc apply_add(const struct operation *operation, struct json *item, struct arena *arena,
                         struct err *err)
{
    struct place place;
    TRY(find_place(item, operation->path, &place, err));
    return insert(place, deep_copy(operation->value, arena), arena, err);
}

static enum rc apply_set(const struct operation *operation, struct json *item, struct arena *arena,
                         struct err *err)
{
    struct place place;
    TRY(find_place(item, operation->path, &place, err));
    return put(&place, deep_copy(operation->value, arena), arena, err);
}

static enum rc apply_replace(const struct operation *operation, struct json *item,
                             struct arena *arena, struct err *err)
{
    struct place place;
    TRY(find_place(item, operation->path, &place, err));
    TRY(require_value(&place, err));
    return put(&place, deep_copy(operation->value, arena), arena, err);
}

static enum rc apply_remove(const struct operation *operation, struct json *item,
                            struct arena *arena, struct err *err)
{
    (void)arena;
    struct json removed;
    return take_out(item, operation->path, &removed, err);
}

static enum rc apply_move(const struct operation *operation, struct json *item, struct arena *arena,
                          struct err *err)
{
    struct json moved;
    TRY(take_out(item, operation->from, &moved, err));
    struct place place;
    TRY(find_place(item, operation->path, &place, err));
    return insert(place, moved, arena, err);
}

/* Integers are added as integers, because a double drops digits of a counter beyond 2^53. */
static enum rc add_numbers(struct json *total, const struct json *addend, struct arena *arena,
                           struct err *err)
{
    int64_t left;
    int64_t right;
    int64_t sum;
    if (value_to_integer(total, &left) && value_to_integer(addend, &right) &&
        !__builtin_add_overflow(left, right, &sum)) {
        *total = value_integer(arena, sum);
    } else if (isfinite(total->number + addend->number)) {
        *total = value_number(total->number + addend->number);
    } else {
        return err_set(err, RC_INVALID, "the sum is too large for a number");
    }
    struct buffer text = {0};
    json_write(&text, total);
    total->text = arena_copy(arena, buffer_slice(&text));
    buffer_free(&text);
    return RC_OK;
}

static enum rc apply_increment(const struct operation *operation, struct json *item,
                               struct arena *arena, struct err *err)
{
    struct place place;
    TRY(find_place(item, operation->path, &place, err));
    if (!place.value) {
        return put(&place, *operation->value, arena, err);
    }
    if (place.value->type != JSON_NUMBER) {
        return err_set(err, RC_INVALID, "'%.*s' is not a number", SLICE_ARG(place.name));
    }
    return add_numbers(place.value, operation->value, arena, err);
}

enum operand {
    OPERAND_NONE,
    OPERAND_VALUE,
    OPERAND_NUMBER,
    OPERAND_FROM
};

static const struct verb {
    const char *name;
    enum operand operand;
    enum rc (*apply)(const struct operation *operation, struct json *item, struct arena *arena,
                     struct err *err);
} verbs[] = {
    {"add", OPERAND_VALUE, apply_add},         {"set", OPERAND_VALUE, apply_set},
    {"replace", OPERAND_VALUE, apply_replace}, {"remove", OPERAND_NONE, apply_remove},
    {"incr", OPERAND_NUMBER, apply_increment}, {"move", OPERAND_FROM, apply_move},
};

static enum rc unescape_step(struct slice escaped, struct arena *arena, struct slice *out,
                             struct err *err)
{
    char *step = arena_alloc(arena, escaped.len);
    size_t len = 0;
    while (escaped.len > 0) {
        if (slice_strip_prefix(&escaped, "~0")) {
            step[len++] = '~';
        } else if (slice_strip_prefix(&escaped, "~1")) {
            step[len++] = '/';
        } else if (escaped.ptr[0] == '~') {
            return err_set(err, RC_INVALID, "a ~ in a path must be written as ~0");
        } else {
            step[len++] = escaped.ptr[0];
            escaped = slice_after(escaped, 1);
        }
    }
    *out = slice_of(step, len);
    return RC_OK;
}

static enum rc parse_pointer(const struct json *operation, const char *member, struct arena *arena,
                             struct pointer *out, struct err *err)
{
    struct slice rest = json_get_string(operation, member);
    /* RFC 6901 reads a final / as a property with an empty name, and Azure does not. */
    if (!slice_strip_prefix(&rest, "/") || rest.len == 0 || slice_strip_suffix(&rest, "/")) {
        return err_set(err, RC_INVALID, "'%s' must start with / and end with a name or an index",
                       member);
    }
    out->steps = arena_alloc(arena, min_u64(rest.len, JSON_MAX_DEPTH) * sizeof(struct slice));
    do {
        if (out->count == JSON_MAX_DEPTH) {
            return err_set(err, RC_INVALID, "'%s' has more than %d levels", member, JSON_MAX_DEPTH);
        }
        TRY(unescape_step(slice_cut(&rest, '/'), arena, &out->steps[out->count++], err));
    } while (rest.len > 0);

    struct slice property = out->steps[0];
    if (slice_is(property, "id") || item_is_system_property(property)) {
        return err_set(err, RC_INVALID, "the property '%.*s' cannot be patched",
                       SLICE_ARG(property));
    }
    return RC_OK;
}

static bool is_inside(struct pointer inner, struct pointer outer)
{
    bool inside = inner.count > outer.count;
    for (size_t i = 0; inside && i < outer.count; i++) {
        inside = slice_equal(inner.steps[i], outer.steps[i]);
    }
    return inside;
}

static enum rc parse_operands(const struct json *json, struct arena *arena, struct operation *out,
                              struct err *err)
{
    TRY(parse_pointer(json, "path", arena, &out->path, err));
    out->value = json_get(json, SLICE("value"));
    enum operand operand = out->verb->operand;
    if (operand == OPERAND_VALUE && out->value->type == JSON_UNDEFINED) {
        return err_set(err, RC_INVALID, "'value' is missing");
    }
    if (operand == OPERAND_NUMBER && out->value->type != JSON_NUMBER) {
        return err_set(err, RC_INVALID, "'value' must be a number");
    }
    if (operand == OPERAND_FROM) {
        TRY(parse_pointer(json, "from", arena, &out->from, err));
        if (is_inside(out->path, out->from)) {
            return err_set(err, RC_INVALID, "a value cannot be moved into itself");
        }
    }
    return RC_OK;
}

static const struct verb *find_verb(struct slice name)
{
    for (size_t i = 0; i < COUNT_OF(verbs); i++) {
        if (slice_is(name, verbs[i].name)) {
            return &verbs[i];
        }
    }
    return NULL;
}

static enum rc blame_operation(const struct patch *patch, size_t index, struct err *err)
{
    enum {
        MAX_PATH_SHOWN = 200 /* Leaves room for the cause. */
    };
    const struct operation *operation = &patch->operations[index];
    struct slice path = slice_head(operation->path_text, MAX_PATH_SHOWN);
    return err_wrap(err, "patch operation %zu (%s '%.*s')", index + 1, operation->verb->name,
                    SLICE_ARG(path));
}

enum rc patch_parse(const struct json *operations, struct arena *arena, struct patch **out,
                    struct err *err)
{
    if (operations->type != JSON_ARRAY || operations->count == 0 ||
        operations->count > PATCH_MAX_OPERATIONS) {
        return err_set(err, RC_INVALID, "a patch must be an array of 1 to %d operations",
                       PATCH_MAX_OPERATIONS);
    }
    struct patch *patch = ARENA_NEW(arena, struct patch);
    patch->count = operations->count;
    for (size_t i = 0; i < patch->count; i++) {
        const struct json *json = &operations->items[i];
        struct operation *operation = &patch->operations[i];
        operation->verb = find_verb(json_get_string(json, "op"));
        operation->path_text = json_get_string(json, "path");
        if (!operation->verb) {
            return err_set(err, RC_INVALID,
                           "patch operation %zu: 'op' must be add, set, replace, remove, incr or "
                           "move",
                           i + 1);
        }
        if (parse_operands(json, arena, operation, err) != RC_OK) {
            return blame_operation(patch, i, err);
        }
    }
    *out = patch;
    return RC_OK;
}

enum rc patch_apply(const struct patch *patch, struct json *item, struct arena *arena,
                    struct err *err)
{
    for (size_t i = 0; i < patch->count; i++) {
        const struct operation *operation = &patch->operations[i];
        if (operation->verb->apply(operation, item, arena, err) != RC_OK) {
            return blame_operation(patch, i, err);
        }
    }
    return RC_OK;
}
