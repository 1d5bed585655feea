#include "reports/shape.h"

#include <math.h>

/* Up to here a double tells every integer from its neighbours. */
static const double EXACT_INTEGER_LIMIT = 0x1p53;

struct tally {
    struct shape *shape;
    bool adds;
    const struct json **values;
};

static bool parse_integer(struct slice text, int64_t *out)
{
    bool is_negative = slice_strip_prefix(&text, "-");
    uint64_t magnitude = 0;
    bool fits = slice_to_u64(text, &magnitude) && magnitude <= (uint64_t)INT64_MAX + is_negative;
    *out = (int64_t)(is_negative ? -magnitude : magnitude);
    return fits;
}

int64_t integer_of(const struct json *number)
{
    int64_t written = 0;
    return parse_integer(number->text, &written) ? written : (int64_t)number->number;
}

/* As in live queries, 2.0 is the same number as 2. */
static enum kind kind_of_number(const struct json *value)
{
    if (fabs(value->number) < EXACT_INTEGER_LIMIT) {
        return value->number == trunc(value->number) ? KIND_INTEGER : KIND_REAL;
    }
    if (slice_has_any(value->text, ".eE")) {
        return KIND_REAL;
    }
    return parse_integer(value->text, &(int64_t){0}) ? KIND_WIDE_INTEGER : KIND_HUGE_INTEGER;
}

static enum kind kind_of(const struct json *value)
{
    static const enum kind kinds[] = {
        [JSON_NULL] = KIND_NULL,   [JSON_BOOLEAN] = KIND_BOOLEAN, [JSON_STRING] = KIND_STRING,
        [JSON_ARRAY] = KIND_ARRAY, [JSON_OBJECT] = KIND_OBJECT,
    };
    return value->type == JSON_NUMBER ? kind_of_number(value) : kinds[value->type];
}

static struct property *property_of(struct map_node *node)
{
    return node ? CONTAINER_OF(node, struct property, node) : NULL;
}

struct property *property_first_member(const struct property *property)
{
    return property_of(map_first(&property->members));
}

struct property *property_next_member(const struct property *member)
{
    return property_of(map_next(&member->node));
}

/* An absent name stands for the elements. */
static bool has_room_for(const struct shape *shape, const struct property *parent,
                         struct slice name)
{
    if (name.ptr &&
        (name.len == 0 || name.len > SHAPE_MAX_NAME_SIZE || memchr(name.ptr, '\0', name.len))) {
        return false;
    }
    if (parent->depth == 0) {
        return map_count(&parent->members) < SHAPE_MAX_TOP_PROPERTIES;
    }
    return parent->depth < SHAPE_MAX_DEPTH && shape->nested_count < SHAPE_MAX_NESTED_PROPERTIES &&
           (!name.ptr || map_count(&parent->members) < SHAPE_MAX_NESTED_MEMBERS);
}

/* NULL if there is no such child, and no room for one. */
static struct property *child_named(struct shape *shape, struct property *parent, struct slice name)
{
    struct property *child =
        name.ptr ? property_of(map_find(&parent->members, name)) : parent->element;
    if (child || !has_room_for(shape, parent, name)) {
        return child;
    }
    child = ARENA_NEW(&shape->arena, struct property);
    child->depth = parent->depth + 1;
    child->has_columns = name.ptr && (parent->depth == 0 || parent->has_columns);
    shape->nested_count += parent->depth > 0;
    if (name.ptr) {
        child->name = arena_copy(&shape->arena, name);
        map_add(&parent->members, &child->node, child->name);
    } else {
        parent->element = child;
    }
    return child;
}

static void step(const struct tally *tally, uint64_t *count)
{
    *count = tally->adds ? *count + 1 : *count - 1;
}

static void note_value(const struct tally *tally, struct property *property, enum kind kind,
                       const struct json *value)
{
    struct shape *shape = tally->shape;
    property->kinds_seen |= 1U << kind;
    if (!property->has_columns || kind == KIND_NULL) {
        return;
    }
    if (property->columns[kind] == 0) {
        property->columns[kind] = ++shape->column_count;
        shape->column_kinds[shape->column_count] = kind;
    }
    tally->values[property->columns[kind]] = value;
}

static void count_value(const struct tally *tally, struct property *property,
                        const struct json *value)
{
    enum kind kind = kind_of(value);
    step(tally, &property->counts[kind]);
    if (tally->adds) {
        note_value(tally, property, kind, value);
    }
    if (kind == KIND_OBJECT && property->depth > 0 && value->count > SHAPE_MAX_NESTED_MEMBERS) {
        step(tally, &property->unplaced);
        return;
    }
    for (uint32_t i = 0; (kind == KIND_OBJECT || kind == KIND_ARRAY) && i < value->count; i++) {
        struct slice name = kind == KIND_OBJECT ? value->members[i].name : SLICE_NONE;
        struct property *child = child_named(tally->shape, property, name);
        if (child) {
            count_value(tally, child, name.ptr ? &value->members[i].value : &value->items[i]);
        } else {
            step(tally, &property->unplaced);
        }
    }
}

void shape_add(struct shape *shape, const struct json *item, const struct json **values)
{
    count_value(&(struct tally){shape, true, values}, &shape->item, item);
}

void shape_remove(struct shape *shape, const struct json *item)
{
    count_value(&(struct tally){shape, false}, &shape->item, item);
}

static void put_property(struct buffer *out, const struct property *property)
{
    for (enum kind kind = 0; kind < KIND_COUNT; kind++) {
        put_varint(out, property->counts[kind]);
        put_varint(out, property->columns[kind]);
    }
    put_varint(out, property->unplaced);
    put_varint(out, property->kinds_seen);
    put_varint(out, map_count(&property->members) + (property->element != NULL));
    for (const struct property *member = property_first_member(property); member;
         member = property_next_member(member)) {
        put_optional(out, member->name);
        put_property(out, member);
    }
    if (property->element) {
        put_optional(out, SLICE_NONE);
        put_property(out, property->element);
    }
}

void shape_put(struct buffer *out, const struct shape *shape)
{
    put_property(out, &shape->item);
}

static void take_property(struct reader *reader, struct shape *shape, struct property *property)
{
    for (enum kind kind = 0; kind < KIND_COUNT; kind++) {
        property->counts[kind] = take_varint(reader);
        property->columns[kind] = take_below(reader, SHAPE_MAX_COLUMNS + 1);
        shape->column_kinds[property->columns[kind]] = kind;
        shape->column_count = max_u64(shape->column_count, property->columns[kind]);
    }
    property->unplaced = take_varint(reader);
    property->kinds_seen = (unsigned)take_varint(reader);
    for (uint64_t left = take_varint(reader); left > 0 && !reader->failed; left--) {
        struct property *child = child_named(shape, property, take_optional(reader));
        if (child) {
            take_property(reader, shape, child);
        } else {
            reader->failed = true;
        }
    }
}

void shape_take(struct reader *reader, struct shape *out)
{
    take_property(reader, out, &out->item);
}

static void free_property(struct property *property)
{
    for (struct property *member = property_first_member(property); member;
         member = property_next_member(member)) {
        free_property(member);
    }
    if (property->element) {
        free_property(property->element);
    }
    map_clear(&property->members);
}

void shape_free(struct shape *shape)
{
    free_property(&shape->item);
    arena_free(&shape->arena);
    memset(shape, 0, sizeof *shape);
}
