#include "reports/view.h"

#include "reports/engine.h"

#include <inttypes.h>

enum {
    INTEGERS = 1 << KIND_INTEGER | 1 << KIND_WIDE_INTEGER,
    DOUBLES = 1 << KIND_INTEGER | 1 << KIND_REAL,
    NUMBERS = INTEGERS | DOUBLES | 1 << KIND_HUGE_INTEGER,
    SYSTEM_FIELD_COUNT = 3 /* id, _ts and _document. */
};

#define JSON_NUMBER_TYPES "'BIGINT', 'UBIGINT', 'DOUBLE'"

struct scalar {
    unsigned kinds;
    const char *type;
    const char *json_types; /* What DuckDB's json_type calls them. */
};

/* A property has the first of these types that holds all its values exactly. */
static const struct scalar PLAIN_TYPES[] = {
    {1 << KIND_STRING, "VARCHAR", "'VARCHAR'"},
    {1 << KIND_BOOLEAN, "BOOLEAN", "'BOOLEAN'"},
    {INTEGERS, "BIGINT", JSON_NUMBER_TYPES},
    {DOUBLES, "DOUBLE", JSON_NUMBER_TYPES},
};

/* Failing that it has these members, which sort as live queries do, and then its exact JSON. */
static const struct {
    const char *name;
    enum json_type holds;
    struct scalar scalar;
} MIXED_MEMBERS[] = {
    {"boolean", JSON_BOOLEAN, {1 << KIND_BOOLEAN, "BOOLEAN", "'BOOLEAN'"}},
    {"number", JSON_NUMBER, {NUMBERS, "DOUBLE", JSON_NUMBER_TYPES}},
    {"string", JSON_STRING, {1 << KIND_STRING, "VARCHAR", "'VARCHAR'"}},
};

#define MIXED_JSON_MEMBER "json"

/* Where a property's value is, for when its columns do not have it. */
struct path {
    const struct property *property;
    const struct path *parent; /* NULL for the item, and for an element of an array. */
};

/* A column of the view, or a member of a struct. */
struct field {
    struct slice name;
    const struct property *property;
    const char *expression; /* If it has no property. */
};

struct fields {
    struct field list[SHAPE_MAX_TOP_PROPERTIES + SYSTEM_FIELD_COUNT];
    size_t count;
};

static void write_value(struct buffer *out, struct view *view, const struct path *path);

static unsigned kinds_held(const struct property *property)
{
    unsigned kinds = 0;
    for (enum kind kind = 0; kind < KIND_COUNT; kind++) {
        kinds |= property->counts[kind] > 0 ? 1U << kind : 0;
    }
    return kinds;
}

/* A property without values keeps its type, so that reports of it go on working. */
static unsigned kinds_shown(const struct property *property)
{
    const unsigned all_but_null = ~(1U << KIND_NULL);
    unsigned held = kinds_held(property) & all_but_null;
    return held != 0 ? held : property->kinds_seen & all_but_null;
}

static const struct scalar *plain_type_of(const struct property *property)
{
    for (size_t i = 0; i < COUNT_OF(PLAIN_TYPES); i++) {
        if ((kinds_shown(property) & ~PLAIN_TYPES[i].kinds) == 0) {
            return &PLAIN_TYPES[i];
        }
    }
    return NULL;
}

/* Appends a JSON pointer (RFC 6901), and returns what it starts from. */
static const struct property *write_pointer(struct buffer *out, const struct path *path)
{
    if (!path->parent) {
        return path->property;
    }
    const struct property *start = write_pointer(out, path->parent);
    struct slice name = path->property->name;
    buffer_byte(out, '/');
    for (size_t i = 0; i < name.len; i++) {
        if (name.ptr[i] == '~' || name.ptr[i] == '/') {
            buffer_text(out, name.ptr[i] == '~' ? "~0" : "~1");
        } else {
            buffer_byte(out, (uint8_t)name.ptr[i]);
        }
    }
    return start;
}

static void write_extraction(struct buffer *out, const struct path *path)
{
    struct buffer pointer = {0};
    unsigned depth = write_pointer(&pointer, path)->depth;
    if (depth == 0) {
        buffer_text(out, "nullif(json_extract(stored.document, ");
    } else {
        buffer_printf(out, "nullif(json_extract(element%u, ", depth);
    }
    sql_string(out, pointer.len > 0 ? buffer_slice(&pointer) : SLICE("$"));
    buffer_text(out, "), 'null')");
    buffer_free(&pointer);
}

/* Like every expression here, it is NULL where the value is null or missing. */
static void write_json(struct buffer *out, const struct path *path)
{
    const struct property *property = path->property;
    if (!property->has_columns) {
        write_extraction(out, path);
        return;
    }
    buffer_text(out, "coalesce(");
    for (enum kind kind = 0; kind < KIND_COUNT; kind++) {
        size_t column = kinds_shown(property) & 1U << kind ? property->columns[kind] : 0;
        if (column != 0 && kind == KIND_OBJECT) {
            buffer_printf(out, "CASE WHEN stored.c%zu THEN ", column);
            write_extraction(out, path);
            buffer_text(out, " END, ");
        } else if (column != 0) {
            bool is_json = kind == KIND_ARRAY || kind == KIND_HUGE_INTEGER;
            buffer_printf(out, "%s(stored.c%zu), ", is_json ? "" : "to_json", column);
        }
    }
    buffer_text(out, "NULL::JSON)");
}

/* It is NULL also where the value is of another kind. */
static void write_scalar(struct buffer *out, const struct path *path, const struct scalar *scalar)
{
    const struct property *property = path->property;
    if (!property->has_columns) {
        buffer_text(out, "CASE WHEN json_type(");
        write_extraction(out, path);
        buffer_printf(out, ") IN (%s) THEN json_extract_string(", scalar->json_types);
        write_extraction(out, path);
        buffer_printf(out, ", '$')::%s END", scalar->type);
        return;
    }
    unsigned kinds = kinds_shown(property) & scalar->kinds;
    if (kinds == 0) {
        buffer_printf(out, "NULL::%s", scalar->type);
        return;
    }
    const char *before = "coalesce(";
    for (enum kind kind = 0; kind < KIND_COUNT; kind++) {
        if (kinds & 1U << kind) {
            buffer_printf(out, "%sstored.c%zu::%s", before, property->columns[kind], scalar->type);
            before = ", ";
        }
    }
    buffer_byte(out, ')');
}

static void open_struct(struct buffer *out, const struct path *path)
{
    const struct property *property = path->property;
    buffer_text(out, "CASE WHEN ");
    if (property->has_columns) {
        buffer_text(out, "false");
        for (enum kind kind = 0; kind < KIND_COUNT; kind++) {
            if (kinds_shown(property) & 1U << kind) {
                buffer_printf(out, " OR stored.c%zu IS NOT NULL", property->columns[kind]);
            }
        }
    } else {
        write_extraction(out, path);
        buffer_text(out, " IS NOT NULL");
    }
    buffer_text(out, " THEN struct_pack(");
}

static void write_mixed(struct buffer *out, const struct path *path)
{
    open_struct(out, path);
    for (size_t i = 0; i < COUNT_OF(MIXED_MEMBERS); i++) {
        buffer_printf(out, "\"%s\" := ", MIXED_MEMBERS[i].name);
        write_scalar(out, path, &MIXED_MEMBERS[i].scalar);
        buffer_text(out, ", ");
    }
    buffer_text(out, "\"" MIXED_JSON_MEMBER "\" := ");
    write_json(out, path);
    buffer_text(out, ") END");
}

static void note_mixed(struct view *view, const struct path *path)
{
    struct slice name = path->property->name;
    view->has_mixed = true;
    if (name.ptr && words_mention(view->words, name)) {
        view->mixed_name = name;
    }
}

static void write_list(struct buffer *out, struct view *view, const struct path *path)
{
    const struct property *element = path->property->element;
    const struct scalar *plain = element ? plain_type_of(element) : PLAIN_TYPES;
    if (plain) {
        write_json(out, path);
        buffer_printf(out, "::%s[]", plain->type);
        return;
    }
    buffer_text(out, "list_transform(");
    write_json(out, path);
    buffer_printf(out, "::JSON[], lambda element%u: ", element->depth);
    write_value(out, view, &(struct path){element});
    buffer_byte(out, ')');
}

/* Those that no item has any longer are there only for a report that asks for them. */
static void find_fields(const struct view *view, const struct property *object, struct fields *out)
{
    for (const struct property *member = property_first_member(object); member;
         member = property_next_member(member)) {
        if (kinds_held(member) != 0 || words_mention(view->words, member->name)) {
            out->list[out->count++] = (struct field){member->name, member};
        }
    }
}

static bool has_field(const struct fields *fields, struct slice name)
{
    for (size_t i = 0; i < fields->count; i++) {
        if (slice_equal_nocase(fields->list[i].name, name)) {
            return true;
        }
    }
    return false;
}

/* DuckDB would take "Name" for "name". So of those that differ only in case, one keeps its name
 * only if the report spells that one and no other. The rest are numbered, in the order of bytes. */
static void write_label(struct buffer *out, struct view *view, const struct fields *fields,
                        size_t index)
{
    struct slice name = fields->list[index].name;
    size_t rank = 1;
    bool has_rival = false;
    bool is_rival_spelled = false;
    for (size_t i = 0; i < fields->count; i++) {
        struct slice other = fields->list[i].name;
        if (i != index && slice_equal_nocase(other, name)) {
            has_rival = true;
            is_rival_spelled = is_rival_spelled || words_spell(view->words, other);
            rank += slice_equal(other, name) ? i < index : slice_compare(other, name) < 0;
        }
    }
    if (is_rival_spelled && words_spell(view->words, name)) {
        view->ambiguous_name = name;
    }
    struct buffer label = {0};
    buffer_append(&label, name);
    if (has_rival && (is_rival_spelled || !words_spell(view->words, name))) {
        do {
            buffer_printf(&label, "#%zu", rank);
        } while (has_field(fields, buffer_slice(&label)));
    }
    sql_name(out, buffer_slice(&label));
    buffer_free(&label);
}

/* `joint` goes between a label and its value. */
static void write_fields(struct buffer *out, struct view *view, const struct path *object,
                         const struct fields *fields, const char *joint)
{
    for (size_t i = 0; i < fields->count; i++) {
        const struct field *field = &fields->list[i];
        buffer_text(out, i > 0 ? ", " : "");
        write_label(out, view, fields, i);
        buffer_text(out, joint);
        if (field->property) {
            write_value(out, view, &(struct path){field->property, object});
        } else {
            buffer_text(out, field->expression);
        }
    }
}

static void write_object(struct buffer *out, struct view *view, const struct path *path)
{
    struct fields fields = {0};
    find_fields(view, path->property, &fields);
    if (fields.count == 0) {
        write_json(out, path);
        return;
    }
    open_struct(out, path);
    write_fields(out, view, path, &fields, " := ");
    buffer_text(out, ") END");
}

static void write_value(struct buffer *out, struct view *view, const struct path *path)
{
    const struct property *property = path->property;
    unsigned kinds = kinds_shown(property);
    if (kinds == 0) {
        buffer_text(out, "NULL");
    } else if (plain_type_of(property)) {
        write_scalar(out, path, plain_type_of(property));
    } else if (kinds != 1U << KIND_ARRAY && kinds != 1U << KIND_OBJECT) {
        write_mixed(out, path);
        note_mixed(view, path);
    } else if (property->unplaced > 0) {
        write_json(out, path);
    } else {
        (kinds == 1U << KIND_ARRAY ? write_list : write_object)(out, view, path);
    }
}

/* It says in SQL what horizon_has_passed does. */
static void write_expiry(struct buffer *out, struct horizon horizon)
{
    buffer_printf(out,
                  " AND CASE stored.ttl WHEN %d THEN true WHEN %d THEN stored.written > %" PRIu64
                  " ELSE stored.written + stored.ttl > %" PRIu64 " END",
                  TTL_NEVER, TTL_UNSET, horizon.written_through, horizon.due_through);
}

void view_write(struct buffer *out, struct view *view)
{
    const struct property *item = &view->shape->item;
    struct fields fields = {0};
    find_fields(view, item, &fields);
    if (!map_find(&item->members, SLICE("id"))) {
        /* There has been no item, or the first had so many properties that there was no room. */
        fields.list[fields.count++] = (struct field){SLICE("id"), NULL, "stored.document ->> 'id'"};
    }
    fields.list[fields.count++] = (struct field){SLICE("_ts"), NULL, "stored.written"};
    if (item->unplaced > 0 || words_mention(view->words, SLICE("_document"))) {
        fields.list[fields.count++] = (struct field){SLICE("_document"), NULL, "stored.document"};
    }
    buffer_text(out, "SELECT ");
    write_fields(out, view, &(struct path){item}, &fields, ": ");
    buffer_printf(out, " FROM %s AS stored WHERE stored.written IS NOT NULL", view->rows);
    if (horizon_has_moved(view->horizon)) {
        write_expiry(out, view->horizon);
    }
}

const char *view_mixed_member(size_t index)
{
    _Static_assert(COUNT_OF(MIXED_MEMBERS) + 1 == MIXED_MEMBER_COUNT, "the last is the JSON");
    return index < COUNT_OF(MIXED_MEMBERS) ? MIXED_MEMBERS[index].name : MIXED_JSON_MEMBER;
}

static bool is_mixed(const struct json *value)
{
    size_t last = COUNT_OF(MIXED_MEMBERS);
    if (value->type != JSON_OBJECT || value->count != last + 1 ||
        !slice_is(value->members[last].name, MIXED_JSON_MEMBER)) {
        return false;
    }
    enum json_type type = value->members[last].value.type;
    for (size_t i = 0; i < last; i++) {
        const struct json_member *member = &value->members[i];
        if (!slice_is(member->name, MIXED_MEMBERS[i].name) ||
            member->value.type != (type == MIXED_MEMBERS[i].holds ? type : JSON_NULL)) {
            return false;
        }
    }
    return type != JSON_NULL;
}

void view_unwrap_mixed(struct json *value)
{
    if (is_mixed(value)) {
        *value = value->members[value->count - 1].value;
        return;
    }
    for (uint32_t i = 0; value->type == JSON_ARRAY && i < value->count; i++) {
        view_unwrap_mixed(&value->items[i]);
    }
    for (uint32_t i = 0; value->type == JSON_OBJECT && i < value->count; i++) {
        view_unwrap_mixed(&value->members[i].value);
    }
}
