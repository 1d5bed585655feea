/* An edit is two AMQP values, a key and what it is set to. The key's type says what is edited: a
 * string sets that application property, a symbol removes it, and a number sets a field. */
#include "message/edits.h"

#include "base/arena.h"
#include "base/map.h"
#include "message/azure.h"
#include "message/encode.h"

/* Numbered after the fields of the properties section. */
enum {
    FIELD_TIME_TO_LIVE = PROPERTY_FIELDS
};

struct edit {
    struct amqp_value key;
    struct amqp_value value;
    struct map_node by_name;
};

/* The edits that count, in an arena. Properties are found by hash, as there may be thousands. */
struct edit_table {
    struct arena arena;
    struct map properties;
    struct edit *fields[FIELD_TIME_TO_LIVE + 1];
    bool has_fields;
};

void edits_set_property(struct buffer *edits, struct slice name)
{
    amqp_put_string(edits, name);
}

void edits_set_field(struct buffer *edits, unsigned field)
{
    amqp_put_ubyte(edits, (uint8_t)field);
}

void edits_remove_property(struct buffer *edits, struct slice name)
{
    amqp_put_symbol(edits, name);
    amqp_put_null(edits);
}

void edits_set_cause(struct buffer *edits, struct slice reason, struct slice description)
{
    edits_set_property(edits, SLICE(DEAD_LETTER_REASON));
    amqp_put_string(edits, reason);
    edits_set_property(edits, SLICE(DEAD_LETTER_DESCRIPTION));
    amqp_put_string(edits, description);
}

void edits_set_time_to_live(struct buffer *edits, uint64_t ms)
{
    edits_set_field(edits, FIELD_TIME_TO_LIVE);
    amqp_put_ulong(edits, ms);
}

static bool take_edit(struct reader *reader, struct edit *out)
{
    out->key = amqp_take(reader);
    out->value = amqp_take(reader);
    return !reader->failed;
}

static void put_edit(struct buffer *out, const struct edit *edit)
{
    amqp_put_value(out, &edit->key);
    amqp_put_value(out, &edit->value);
}

static struct edit *edit_of(struct map_node *node)
{
    return CONTAINER_OF(node, struct edit, by_name);
}

static void table_add(struct edit_table *table, struct slice edits)
{
    struct reader reader = {.rest = edits};
    for (struct edit taken = {0}; take_edit(&reader, &taken);) {
        struct edit *edit = memcpy(ARENA_NEW(&table->arena, struct edit), &taken, sizeof taken);
        if (edit->key.type != AMQP_UNSIGNED) {
            struct map_node *overridden = map_find(&table->properties, edit->key.bytes);
            if (overridden) {
                map_remove(&table->properties, overridden);
            }
            map_add(&table->properties, &edit->by_name, edit->key.bytes);
        } else if (edit->key.number < COUNT_OF(table->fields)) {
            table->fields[edit->key.number] = edit;
            table->has_fields = true;
        }
    }
}

static void table_free(struct edit_table *table)
{
    map_clear(&table->properties);
    arena_free(&table->arena);
}

void edits_merge(struct buffer *out, struct slice earlier, struct slice later)
{
    struct edit_table table = {0};
    table_add(&table, earlier);
    table_add(&table, later);
    for (size_t i = 0; i < COUNT_OF(table.fields); i++) {
        if (table.fields[i]) {
            put_edit(out, table.fields[i]);
        }
    }
    for (struct map_node *node = map_first(&table.properties); node; node = map_next(node)) {
        put_edit(out, edit_of(node));
    }
    table_free(&table);
}

bool edits_find_field(struct slice edits, unsigned field, struct amqp_value *value)
{
    bool found = false;
    struct reader reader = {.rest = edits};
    for (struct edit edit; reader.rest.len > 0 && take_edit(&reader, &edit);) {
        if (edit.key.type == AMQP_UNSIGNED && edit.key.number == field) {
            *value = edit.value;
            found = true;
        }
    }
    return found;
}

bool edits_find_property(struct slice edits, const char *name, struct amqp_value *value)
{
    bool found = false;
    struct reader reader = {.rest = edits};
    for (struct edit edit; reader.rest.len > 0 && take_edit(&reader, &edit);) {
        if (edit.key.type != AMQP_UNSIGNED && slice_is(edit.key.bytes, name)) {
            *value = edit.value;
            found = true;
        }
    }
    return found;
}

bool edits_find_time_to_live(struct slice edits, uint64_t *ms)
{
    struct amqp_value value;
    if (!edits_find_field(edits, FIELD_TIME_TO_LIVE, &value)) {
        return false;
    }
    *ms = value.number;
    return true;
}

static void write_fields(struct buffer *out, const struct amqp_value *sent,
                         const struct edit_table *table)
{
    struct amqp_value fields[PROPERTY_FIELDS];
    amqp_fields(sent, fields, PROPERTY_FIELDS);
    size_t mark = amqp_open_composite(out, AMQP_PROPERTIES);
    for (size_t i = 0; i < PROPERTY_FIELDS; i++) {
        amqp_put_value(out, table->fields[i] ? &table->fields[i]->value : &fields[i]);
    }
    amqp_close_composite(out, mark, PROPERTY_FIELDS);
}

static void write_application_properties(struct buffer *out, const struct amqp_value *sent,
                                         const struct edit_table *table)
{
    amqp_put_descriptor(out, AMQP_APPLICATION_PROPERTIES);
    size_t mark = amqp_open_map(out);
    struct amqp_items items = amqp_items_of(sent);
    for (struct edit kept; amqp_next(&items, &kept.key) && amqp_next(&items, &kept.value);) {
        if (!map_find(&table->properties, kept.key.bytes)) {
            put_edit(out, &kept);
        }
    }
    for (struct map_node *node = map_first(&table->properties); node; node = map_next(node)) {
        if (edit_of(node)->key.type == AMQP_STRING) {
            put_edit(out, edit_of(node));
        }
    }
    amqp_close_map(out, mark);
}

void edits_write_properties(struct buffer *out, const struct amqp_message *message,
                            struct slice edits)
{
    struct edit_table table = {0};
    if (edits.len > 0) {
        table_add(&table, edits);
    }
    if (table.has_fields) {
        write_fields(out, &message->properties, &table);
    } else {
        buffer_append(out, message->properties.encoded);
    }
    if (map_count(&table.properties) > 0) {
        write_application_properties(out, &message->application_properties, &table);
    } else {
        buffer_append(out, message->application_properties.encoded);
    }
    table_free(&table);
}

static void write_header(struct buffer *out, const struct amqp_value *sent, uint64_t ttl_ms)
{
    struct amqp_value fields[HEADER_TTL];
    amqp_fields(sent, fields, COUNT_OF(fields));
    size_t mark = amqp_open_composite(out, AMQP_HEADER);
    for (size_t i = 0; i < COUNT_OF(fields); i++) {
        amqp_put_value(out, &fields[i]);
    }
    amqp_put_uint(out, (uint32_t)min_u64(ttl_ms, UINT32_MAX));
    amqp_close_composite(out, mark, HEADER_FIELDS);
}

void edits_write_message(struct buffer *out, const struct amqp_message *message, struct slice edits)
{
    uint64_t ttl_ms = 0;
    if (edits_find_time_to_live(edits, &ttl_ms)) {
        write_header(out, &message->header, ttl_ms);
    } else {
        buffer_append(out, message->header.encoded);
    }
    buffer_append(out, message->delivery_annotations.encoded);
    buffer_append(out, message->annotations.encoded);
    edits_write_properties(out, message, edits);
    buffer_append(out, message->body);
}
