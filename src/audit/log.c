/* log.c: the tenant keeps nothing in memory, since operators act seldom. */
#include "audit/log.h"

#include "shard/courier.h"
#include "shard/keys.h"
#include "json/json.h"

#include <inttypes.h>

#define AUDIT_RANGE ((struct range_id){.shard = SHARD_AUDIT})

enum {
    EXPIRIES_PER_TURN = 256
};

struct bounds {
    uint64_t oldest;
    uint64_t next;
};

struct stored_entry {
    uint64_t id;
    uint64_t stored_ms;
    struct slice json;
};

static struct short_key bounds_key(void)
{
    return key_of_kind(AUDIT_RANGE, KEY_AUDIT_BOUNDS);
}

static struct short_key entry_key(uint64_t number)
{
    return key_numbered(AUDIT_RANGE, KEY_AUDIT_ENTRY, number);
}

static struct short_key number_key(uint64_t id)
{
    return key_numbered(AUDIT_RANGE, KEY_AUDIT_NUMBER, id);
}

/* Its rest is absent if there is no such key. */
static enum rc start_reading(struct turn *turn, struct short_key key, struct reader *out,
                             struct err *err)
{
    *out = (struct reader){0};
    return turn_get(turn, FAMILY_DATA, key_slice(&key), &out->rest, err);
}

/* Frees the value. */
static void put_value(struct turn *turn, struct short_key key, struct buffer *value)
{
    batch_put(&turn->batch, FAMILY_DATA, key_slice(&key), buffer_slice(value));
    buffer_free(value);
}

static void delete_key(struct turn *turn, struct short_key key)
{
    batch_delete(&turn->batch, FAMILY_DATA, key_slice(&key));
}

static enum rc read_bounds(struct turn *turn, struct bounds *out, struct err *err)
{
    struct reader reader;
    TRY(start_reading(turn, bounds_key(), &reader, err));
    *out = (struct bounds){1, 1};
    if (reader.rest.ptr) {
        out->oldest = take_varint(&reader);
        out->next = take_varint(&reader);
    }
    return reader.failed ? turn_corrupt(turn, "the audit log's bounds", err) : RC_OK;
}

static void write_bounds(struct turn *turn, struct bounds bounds)
{
    struct buffer value = {0};
    put_varint(&value, bounds.oldest);
    put_varint(&value, bounds.next);
    put_value(turn, bounds_key(), &value);
}

static bool decode_entry(struct reader reader, struct stored_entry *out)
{
    out->id = take_varint(&reader);
    out->stored_ms = take_varint(&reader);
    out->json = reader.rest;
    return !reader.failed && slice_starts_with(out->json, SLICE("{"));
}

static enum rc read_entry(struct turn *turn, uint64_t number, struct stored_entry *out,
                          struct err *err)
{
    struct reader reader;
    TRY(start_reading(turn, entry_key(number), &reader, err));
    return decode_entry(reader, out) ? RC_OK : turn_corrupt(turn, "an entry of the audit log", err);
}

static void write_entry(struct turn *turn, uint64_t number, const struct audit_version *version)
{
    struct buffer value = {0};
    put_varint(&value, version->id);
    put_varint(&value, turn->now_ms);
    buffer_append(&value, version->json);
    put_value(turn, entry_key(number), &value);
}

static enum rc store_version(struct turn *turn, const struct audit_version *version,
                             struct err *err)
{
    struct reader known;
    TRY(start_reading(turn, number_key(version->id), &known, err));
    if (known.rest.ptr) {
        if (version->is_final) {
            write_entry(turn, take_varint(&known), version);
        }
        return RC_OK;
    }
    struct bounds bounds;
    struct buffer number = {0};
    TRY(read_bounds(turn, &bounds, err));
    put_varint(&number, bounds.next);
    put_value(turn, number_key(version->id), &number);
    write_entry(turn, bounds.next++, version);
    write_bounds(turn, bounds);
    return RC_OK;
}

static enum rc expire(struct turn *turn, struct err *err)
{
    const struct audit_retention *retention = &((struct audit_log *)turn->tenant)->retention;
    struct bounds bounds;
    TRY(read_bounds(turn, &bounds, err));
    for (size_t expired = 0; bounds.oldest < bounds.next; expired++) {
        struct stored_entry entry;
        TRY(read_entry(turn, bounds.oldest, &entry, err));
        bool is_surplus = bounds.next - bounds.oldest > retention->entries;
        uint64_t due_ms = is_surplus ? turn->now_ms : entry.stored_ms + retention->ms;
        if (due_ms > turn->now_ms || expired == EXPIRIES_PER_TURN) {
            turn_wake_at(turn, due_ms);
            break;
        }
        delete_key(turn, number_key(entry.id));
        delete_key(turn, entry_key(bounds.oldest++));
        write_bounds(turn, bounds);
    }
    return RC_OK;
}

static void seal(struct turn *turn)
{
    struct err err;
    if (expire(turn, &err) != RC_OK) {
        turn_fail(turn, &err);
    }
}

struct storing {
    struct shard_op op;
    const struct audit_version *versions;
    size_t count;
};

static enum rc store_versions(struct shard_op *op, struct turn *turn)
{
    const struct storing *storing = CONTAINER_OF(op, struct storing, op);
    for (size_t i = 0; i < storing->count; i++) {
        TRY(store_version(turn, &storing->versions[i], &op->err));
    }
    return RC_OK;
}

static void carry_storing(struct courier *courier, void *op)
{
    struct storing *storing = op;
    struct audit_version *versions =
        carry_list(courier, storing->versions, &storing->count, sizeof *versions);
    for (size_t i = 0; i < storing->count; i++) {
        CARRY(courier, versions[i].id);
        CARRY(courier, versions[i].is_final);
        carry_slice(courier, &versions[i].json);
    }
    storing->versions = versions;
}

static void submit_storing(void *log, void *op)
{
    struct storing *storing = op;
    storing->op.apply = store_versions;
    shard_submit(((struct audit_log *)log)->shard, &storing->op);
}

static const struct op_form STORING_FORM = {sizeof(struct storing), submit_storing, carry_storing};

enum rc audit_log_open(struct audit_log *log, const struct shard_host *host,
                       struct audit_retention retention, struct err *err)
{
    static const struct tenant_type type = {.seal = seal, .forms = &STORING_FORM, .form_count = 1};
    log->retention = retention;
    return shard_open(host, SHARD_AUDIT, &type, log, &log->shard, err);
}

enum rc audit_log_store(struct audit_log *log, const struct audit_version *versions, size_t count,
                        struct err *err)
{
    struct storing storing = {{.apply = store_versions, .form = &STORING_FORM}, versions, count};
    if (shard_call(log->shard, &storing.op) != RC_OK) {
        *err = storing.op.err;
    }
    return storing.op.err.code;
}

struct listing {
    struct audit_page page; /* Its limit counts down. */
    struct buffer *out;
    bool met_damage;
};

static bool list_entry(void *context, struct slice key, struct slice value)
{
    struct listing *listing = context;
    struct stored_entry entry;
    listing->met_damage = !decode_entry((struct reader){value}, &entry);
    json_write_separator(listing->out);
    buffer_printf(listing->out, "{\"number\":%" PRIu64 ",", key_last_number(key));
    buffer_append(listing->out, slice_after(entry.json, 1));
    return !listing->met_damage && --listing->page.limit > 0;
}

static enum rc list_entries(void *context, struct store *store, struct store_snapshot *snapshot,
                            struct err *err)
{
    struct listing *listing = context;
    struct short_key first = entry_key(0);
    struct short_key end = entry_key(listing->page.before);
    struct store_scan scan = {
        .snapshot = snapshot,
        .family = FAMILY_DATA,
        .span = {key_slice(&first), key_slice(&end)},
        .descending = true,
        .expected_rows = listing->page.limit,
        .visit = list_entry,
        .context = listing,
    };
    TRY(store_scan(store, &scan, err));
    return listing->met_damage ? err_set(err, RC_CORRUPT, "an entry of the audit log is damaged")
                               : RC_OK;
}

enum rc audit_log_list(struct audit_log *log, struct audit_page page, struct buffer *out,
                       struct err *err)
{
    struct listing listing = {page, out};
    buffer_byte(out, '[');
    TRY(shard_read_snapshot(log->shard, list_entries, &listing, err));
    buffer_byte(out, ']');
    return RC_OK;
}
