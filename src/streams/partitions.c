/* partitions.c: keeps a shard's partitions in step with the hubs that have been published.
 * No commit spans a namespace's shard and this one. Instead this compares the two whenever they may
 * differ, after a restart too, so nothing depends on a message getting through. */
#include "base/random.h"
#include "streams/state.h"

/* A reader takes whole entries, so they are kept small. */
static const size_t ENTRY_BYTES = 64 * KIB;

static struct range_id range_numbered(const struct stream_shard *home, uint32_t range)
{
    return (struct range_id){SHARD_FIRST_FOR_EVENTS + home->index, range};
}

static struct short_key partition_key(const struct stream_shard *home, uint32_t range)
{
    return key_numbered(range_numbered(home, 0), KEY_PARTITION, range);
}

static struct partition *partition_at(struct map_node *node)
{
    return node ? CONTAINER_OF(node, struct partition, by_id) : NULL;
}

struct partition *partition_look_up(const struct stream_shard *home, struct partition_id id)
{
    return partition_at(map_find(&home->partitions, KEY_OF(id)));
}

static struct partition *add(struct stream_shard *home, struct partition_id id, uint32_t range)
{
    struct partition *partition = NEW(struct partition);
    partition->id = id;
    partition->log.range = range_numbered(home, range);
    map_add(&home->partitions, &partition->by_id, KEY_OF(partition->id));
    return partition;
}

static void forget(struct partition *partition, struct turn *turn, const struct err *cause)
{
    struct stream_shard *home = turn->tenant;
    readers_fail(partition, turn, cause);
    if (partition->touched) {
        list_remove(&home->touched, &partition->touched_node);
    }
    heap_remove(&home->trims, &partition->trim_due);
    map_remove(&home->partitions, &partition->by_id);
    log_free(&partition->log);
    free(partition);
}

static bool load_partition(void *context, struct slice key, struct slice record)
{
    struct turn *turn = context;
    struct reader reader = {.rest = record};
    struct partition_id id = {.hub = take_varint(&reader)};
    id.space = (uint32_t)take_varint(&reader);
    id.index = (uint32_t)take_varint(&reader);
    if (reader.failed) {
        struct err err;
        turn_corrupt(turn, "a hub's partition", &err);
        return false;
    }
    add(turn->tenant, id, (uint32_t)key_last_number(key));
    return true;
}

enum rc partitions_load(struct turn *turn, struct err *err)
{
    struct stream_shard *home = turn->tenant;
    struct short_key counter = key_of_kind(range_numbered(home, 0), KEY_LAST_PARTITION);
    struct short_key prefix = key_of_kind(range_numbered(home, 0), KEY_PARTITION);
    struct reader record = {0};
    TRY(turn_get(turn, FAMILY_DATA, key_slice(&counter), &record.rest, err));
    home->last_range = record.rest.ptr ? (uint32_t)take_varint(&record) : 0;
    home->applied_version = 0;
    if (record.failed) {
        return turn_corrupt(turn, "the hubs' partitions", err);
    }
    struct store_scan scan = {
        .family = FAMILY_DATA,
        .span = key_span_of(&turn->arena, key_slice(&prefix)),
        .visit = load_partition,
        .context = turn,
    };
    return turn_scan_committed(turn, &scan, err);
}

void partitions_unload(struct turn *turn)
{
    struct stream_shard *home = turn->tenant;
    for (struct partition *first; (first = partition_at(map_first(&home->partitions)));) {
        forget(first, turn, &turn->failure);
    }
    heap_free(&home->trims);
}

/* Returns its number. */
static uint32_t create_range(struct turn *turn, struct partition_id id)
{
    struct stream_shard *home = turn->tenant;
    struct short_key counter = key_of_kind(range_numbered(home, 0), KEY_LAST_PARTITION);
    struct short_key key = partition_key(home, ++home->last_range);
    struct buffer record = {0};
    put_varint(&record, home->last_range);
    batch_put(&turn->batch, FAMILY_DATA, key_slice(&counter), buffer_slice(&record));
    record.len = 0;
    put_varint(&record, id.hub);
    put_varint(&record, id.space);
    put_varint(&record, id.index);
    batch_put(&turn->batch, FAMILY_DATA, key_slice(&key), buffer_slice(&record));
    buffer_free(&record);
    return home->last_range;
}

static void open_log(struct partition *partition, struct turn *turn, struct log_retention retention)
{
    struct err err;
    log_load(&partition->log, turn, partition->log.range, retention, &err);
    partition->log.max_entry_bytes = ENTRY_BYTES;
    random_fill(&partition->ledger_version, sizeof(uint32_t));
    partition->ledger_version++;
}

static void define(struct turn *turn, struct partition_id id, const struct hub_definition *hub,
                   const struct publication *publication)
{
    struct stream_shard *home = turn->tenant;
    struct partition *partition = partition_look_up(home, id);
    if (!partition) {
        partition = add(home, id, create_range(turn, id));
    }
    struct log *log = &partition->log;
    if (!partition->is_defined) {
        open_log(partition, turn, hub->retention);
    }
    if (!partition->is_defined || log->retention.max_age_ms != hub->retention.max_age_ms ||
        log->retention.max_bytes != hub->retention.max_bytes) {
        log->retention = hub->retention;
        log->trim_due_ms = 0;
        heap_set(&home->trims, &partition->trim_due, 0);
    }
    partition->is_defined = true;
    partition->seen_version = publication->version;
    partition->definer = publication->list.definer;
    partition->takes_sends = hub->takes_sends;
    partition->takes_readers = hub->takes_readers;
    partition->is_passive = publication->list.is_passive;
    partition->has_stint &= !partition->is_passive;
    partition->era = hub->era;
    readers_review(partition, turn, hub);
}

static void discard_range(const struct partition *partition, struct turn *turn)
{
    struct short_key key = partition_key(turn->tenant, partition->log.range.range);
    struct short_key prefix = key_of_range(partition->log.range);
    struct key_span everything = key_span_of(&turn->arena, key_slice(&prefix));
    batch_delete(&turn->batch, FAMILY_DATA, key_slice(&key));
    if (!partition->is_defined || partition->log.last_position > 0) {
        batch_discard_span(&turn->batch, FAMILY_DATA, everything);
        batch_discard_span(&turn->batch, FAMILY_LOG, everything);
    }
}

void partition_start_afresh(struct partition *partition, struct turn *turn)
{
    discard_range(partition, turn);
    log_free(&partition->log);
    partition->log.range.range = create_range(turn, partition->id);
    open_log(partition, turn, partition->log.retention);
}

static void drop(struct partition *partition, struct turn *turn)
{
    discard_range(partition, turn);
    struct err cause;
    err_set(&cause, RC_NOT_FOUND, "the hub has been deleted");
    forget(partition, turn, &cause);
}

static void apply_publication(struct turn *turn, const struct publication *publication)
{
    struct stream_shard *home = turn->tenant;
    for (size_t i = 0; i < publication->list.count; i++) {
        const struct hub_definition *hub = &publication->list.hubs[i];
        struct partition_id id = {hub->number, publication->list.space};
        for (; id.index < hub->partition_count; id.index++) {
            if (shard_index_of(home->streams, id) == home->index) {
                define(turn, id, hub, publication);
            }
        }
    }
    for (struct map_node *node = map_first(&home->partitions), *next; node; node = next) {
        struct partition *partition = partition_at(node);
        next = map_next(node);
        if (partition->id.space == publication->list.space &&
            partition->id.hub <= publication->list.last_number &&
            partition->seen_version != publication->version) {
            drop(partition, turn);
        }
    }
}

void partitions_catch_up(struct turn *turn)
{
    struct stream_shard *home = turn->tenant;
    struct streams *streams = home->streams;
    if (atomic_load(&streams->version) == home->applied_version) {
        return;
    }
    pthread_mutex_lock(&streams->mutex);
    LIST_EACH (node, &streams->publications) {
        const struct publication *publication = CONTAINER_OF(node, struct publication, node);
        if (publication->version > home->applied_version) {
            apply_publication(turn, publication);
        }
    }
    home->applied_version = atomic_load(&streams->version);
    pthread_mutex_unlock(&streams->mutex);
}

static struct shard *definer_of(struct streams *streams, uint32_t space)
{
    struct shard *definer = NULL;
    pthread_mutex_lock(&streams->mutex);
    LIST_EACH (node, &streams->publications) {
        const struct hub_list *list = &CONTAINER_OF(node, struct publication, node)->list;
        definer = list->space == space ? list->definer : definer;
    }
    pthread_mutex_unlock(&streams->mutex);
    return definer;
}

enum rc partitions_catch_up_with(struct turn *turn, uint32_t space, struct err *err)
{
    struct shard *definer = definer_of(((struct stream_shard *)turn->tenant)->streams, space);
    if (!definer) {
        return err_set(err, RC_UNAVAILABLE, "a node for events does not know of the namespace");
    }
    TRY(shard_check_copy(definer, err));
    partitions_catch_up(turn);
    return RC_OK;
}

static enum rc explain_absence(struct streams *streams, struct partition_id id, struct err *err)
{
    bool is_deleted = false;
    pthread_mutex_lock(&streams->mutex);
    LIST_EACH (node, &streams->publications) {
        const struct hub_list *list = &CONTAINER_OF(node, struct publication, node)->list;
        is_deleted |= list->space == id.space && id.hub <= list->last_number;
    }
    pthread_mutex_unlock(&streams->mutex);
    if (is_deleted) {
        return err_set(err, RC_NOT_FOUND, "the hub has been deleted");
    }
    return err_set(
        err, RC_UNAVAILABLE,
        "the partition's node does not know of the hub; all nodes need the same settings");
}

/* In this order: a copy counts as current only after it has been published. */
bool partition_is_current(const struct partition *partition, const struct stream_shard *home)
{
    struct err err;
    return shard_check_copy(partition->definer, &err) == RC_OK &&
           atomic_load(&home->streams->version) == home->applied_version;
}

enum rc partition_find(struct turn *turn, struct partition_id id, struct partition **out,
                       struct err *err)
{
    TRY(partition_find_in_any_role(turn, id, out, err));
    return (*out)->is_passive ? refuse_passive(err) : RC_OK;
}

enum rc partition_find_in_any_role(struct turn *turn, struct partition_id id,
                                   struct partition **out, struct err *err)
{
    const struct stream_shard *home = turn->tenant;
    for (;;) {
        partitions_catch_up(turn);
        *out = partition_look_up(home, id);
        if (!*out || !(*out)->is_defined) {
            return explain_absence(home->streams, id, err);
        }
        if (partition_is_current(*out, home)) {
            return RC_OK;
        }
        TRY(shard_check_copy((*out)->definer, err));
    }
}

void partition_touch(struct partition *partition, struct turn *turn)
{
    struct stream_shard *home = turn->tenant;
    if (!partition->touched) {
        partition->touched = true;
        list_append(&home->touched, &partition->touched_node);
    }
}
