#include "broker/namespace_directory.h"

#include "shard/keys.h"

static const struct range_id DIRECTORY_RANGE = {.shard = SHARD_NAMESPACE_DIRECTORY};

static void add(struct namespace_directory *directory, struct namespace_record *record)
{
    list_append(&directory->records, &record->in_directory);
    directory->next_shard = (uint32_t)max_u64(directory->next_shard, record->shard + 1);
}

static bool load_record(void *context, struct slice key, struct slice value)
{
    struct turn *turn = context;
    struct namespace_directory *directory = turn->tenant;
    struct namespace_record *record = ARENA_NEW(&directory->arena, struct namespace_record);
    record->stored = arena_copy(&directory->arena, value);
    record->shard = (uint32_t)key_last_number(key);
    struct reader reader = {.rest = record->stored};
    record->name = take_sized(&reader);
    record->created_ms = take_varint(&reader);
    access_rules_take(&reader, &record->generated);
    if (reader.failed) {
        struct err err;
        turn_corrupt(turn, "the directory of namespaces", &err);
        return false;
    }
    add(directory, record);
    return true;
}

static enum rc load(struct shard_op *op, struct turn *turn)
{
    struct short_key prefix = key_of_kind(DIRECTORY_RANGE, KEY_NAMESPACE_RECORD);
    struct store_scan scan = {
        .family = FAMILY_DATA,
        .span = key_span_of(&turn->arena, key_slice(&prefix)),
        .visit = load_record,
        .context = turn,
    };
    return turn_scan_committed(turn, &scan, &op->err);
}

static enum rc save(struct shard_op *op, struct turn *turn)
{
    (void)op;
    const struct namespace_directory *directory = turn->tenant;
    struct buffer value = {0};
    LIST_EACH (node, &directory->records) {
        const struct namespace_record *record =
            CONTAINER_OF(node, struct namespace_record, in_directory);
        value.len = 0;
        put_sized(&value, record->name);
        put_varint(&value, record->created_ms);
        access_rules_put(&value, &record->generated);
        if (!slice_equal(buffer_slice(&value), record->stored)) {
            struct short_key key =
                key_numbered(DIRECTORY_RANGE, KEY_NAMESPACE_RECORD, record->shard);
            batch_put(&turn->batch, FAMILY_DATA, key_slice(&key), buffer_slice(&value));
        }
    }
    buffer_free(&value);
    return RC_OK;
}

/* The calling thread waits meanwhile, so the turn has the records to itself. */
static enum rc call(struct namespace_directory *directory,
                    enum rc (*apply)(struct shard_op *op, struct turn *turn), struct err *err)
{
    struct shard_op op = {.apply = apply};
    if (shard_call(directory->shard, &op) != RC_OK) {
        *err = op.err;
    }
    return op.err.code;
}

enum rc namespace_directory_open(struct namespace_directory *directory,
                                 const struct shard_host *host, struct err *err)
{
    static const struct tenant_type without_hooks = {0};
    *directory =
        (struct namespace_directory){.host = *host, .next_shard = SHARD_FIRST_FOR_NAMESPACES};
    directory->host.router = NULL;
    directory->host.census = NULL; /* Only a node that is starting may write to it. */
    TRY(shard_open(&directory->host, DIRECTORY_RANGE.shard, &without_hooks, directory,
                   &directory->shard, err));
    return call(directory, load, err);
}

void namespace_directory_close(struct namespace_directory *directory)
{
    shard_close(directory->shard);
    arena_free(&directory->arena);
}

struct namespace_record *namespace_directory_enter(struct namespace_directory *directory,
                                                   struct slice name)
{
    LIST_EACH (node, &directory->records) {
        struct namespace_record *record = CONTAINER_OF(node, struct namespace_record, in_directory);
        if (slice_equal_nocase(record->name, name)) {
            return record;
        }
    }
    struct namespace_record *record = ARENA_NEW(&directory->arena, struct namespace_record);
    record->name = arena_copy(&directory->arena, name);
    record->shard = directory->records.count == 0 ? SHARD_DEFAULT_NAMESPACE : directory->next_shard;
    record->created_ms = directory->host.wall_ms();
    add(directory, record);
    return record;
}

enum rc namespace_directory_save(struct namespace_directory *directory, struct err *err)
{
    return call(directory, save, err);
}
