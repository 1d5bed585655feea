#include "servicebus/events/partition.h"

#include "message/encode.h"
#include "servicebus/envelope.h"

#include <inttypes.h>

enum rc partition_named(const struct hub_facts *hub, struct slice id, struct partition_id *out,
                        struct err *err)
{
    uint64_t index = 0;
    if (!slice_to_u64(id, &index) || index >= hub->partition_count) {
        return err_set(err, RC_OUT_OF_RANGE,
                       "the hub has the partitions 0 to %" PRIu32 ", and no '%.*s'",
                       hub->partition_count - 1, SLICE_ARG(id));
    }
    *out = (struct partition_id){hub->number, hub->space, (uint32_t)index};
    return RC_OK;
}

enum rc partition_of_link(const struct link *link, enum entity_kind kind, struct partition_id *out,
                          struct err *err)
{
    struct entity_path path;
    TRY(path_parse(slice_from(link->path), &path, err));
    if (link->kind != kind) {
        return err_set(err, RC_FORBIDDEN,
                       "'%s' is in a %s. Events are sent to HUB/Partitions/N, and read from "
                       "HUB/ConsumerGroups/GROUP/Partitions/N",
                       link->path, entity_kind_name(link->kind));
    }
    return partition_named(&link->hub, path.partition, out, err);
}

void partition_put_offset(struct buffer *out, int64_t sequence)
{
    char digits[DECIMAL_MAX_SIZE];
    amqp_put_string(out, sequence < 0 ? SLICE("-1") : decimal_of((uint64_t)sequence, digits));
}

void partition_put_last_event(struct buffer *out, const struct partition_state *state,
                              void (*put_key)(struct buffer *out, struct slice key))
{
    int64_t last = (int64_t)state->next - 1;
    put_key(out, SLICE("last_enqueued_sequence_number"));
    amqp_put_long(out, last);
    put_key(out, SLICE("last_enqueued_offset"));
    partition_put_offset(out, last);
    put_key(out, SLICE("last_enqueued_time_utc"));
    amqp_put_timestamp(out, state->last_enqueued_ms);
}

/* Such as: amqp.annotation.x-opt-offset > '42' */
static bool parse_selector(struct slice text, struct start *out)
{
    if (!slice_strip_prefix(&text, "amqp.annotation.")) {
        return false;
    }
    struct slice annotation = slice_trim(slice_cut(&text, '>'), " ");
    bool is_inclusive = slice_strip_prefix(&text, "=");
    struct slice value = slice_trim(text, " '");
    bool is_time = slice_is(annotation, ANNOTATION_ENQUEUED_TIME);
    if (!is_time && !slice_is(annotation, ANNOTATION_OFFSET) &&
        !slice_is(annotation, ANNOTATION_SEQUENCE_NUMBER)) {
        return false;
    }
    if (!is_time && slice_is_nocase(value, "@latest")) {
        out->is_at_end = true;
        return true;
    }
    bool is_before_all = slice_strip_prefix(&value, "-");
    uint64_t number = 0;
    if (!slice_to_u64(value, &number) || number > INT64_MAX) {
        return false;
    }
    if (!is_before_all) {
        *(is_time ? &out->not_before_ms : &out->sequence) = is_inclusive ? number : number + 1;
    }
    return true;
}

enum rc start_read(const struct amqp_value *source, struct start *out, struct err *err)
{
    struct amqp_value fields[SOURCE_FIELDS];
    amqp_fields(source, fields, SOURCE_FIELDS);
    struct amqp_items filters = amqp_items_of(&fields[SOURCE_FILTER]);
    *out = (struct start){0};
    for (struct amqp_value name, filter;
         amqp_next(&filters, &name) && amqp_next(&filters, &filter);) {
        if (!slice_is(name.bytes, AMQP_SELECTOR_FILTER)) {
            return err_unsupported(err, "the filter '%.*s'", SLICE_ARG(name.bytes));
        }
        if (!parse_selector(filter.bytes, out)) {
            return err_set(err, RC_INVALID,
                           "a reader starts from an offset, a sequence number or a time, and "
                           "\"%.*s\" is none of them",
                           SLICE_ARG(filter.bytes));
        }
    }
    return RC_OK;
}
