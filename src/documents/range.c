#include "documents/range.h"

static const struct log_retention LOG_RETENTION = {.max_age_ms = DAY_MS, .max_bytes = 1024 * MIB};

struct range_set *range_set_new(size_t count)
{
    struct range_set *set = mem_zeroed(1, sizeof *set + count * sizeof(struct range));
    set->references = 1;
    set->count = count;
    return set;
}

struct range_set *range_set_share(struct range_set *set)
{
    atomic_fetch_add(&set->references, 1);
    return set;
}

void range_set_release(struct range_set *set)
{
    if (set && atomic_fetch_sub(&set->references, 1) == 1) {
        for (size_t i = 0; i < set->count; i++) {
            log_free(&set->ranges[i].log);
        }
        free(set);
    }
}

struct range *range_set_find(struct range_set *set, struct slice effective_key)
{
    size_t low = 0;
    for (size_t high = set->count; high - low > 1;) {
        size_t middle = low + (high - low) / 2;
        if (slice_compare(partition_slice(&set->ranges[middle].first), effective_key) <= 0) {
            low = middle;
        } else {
            high = middle;
        }
    }
    return &set->ranges[low];
}

enum rc range_open(struct range *range, struct turn *turn, struct err *err)
{
    if (atomic_load(&range->dropped)) {
        return err_set(err, RC_NOT_FOUND, "the container has been deleted");
    }
    if (range->generation != range->home->generation) {
        log_free(&range->log);
        TRY(log_load(&range->log, turn, range->id, LOG_RETENTION, err));
        range->generation = range->home->generation;
        atomic_store(&range->committed_position, range->log.last_position);
    }
    return RC_OK;
}

void range_record(struct range *range, struct turn *turn, const struct slice *parts, size_t count)
{
    log_append(&range->log, turn, parts, count);
    if (!range->changed) {
        range->changed = true;
        list_append(&range->home->changed, &range->changed_node);
    }
}

void range_clear(struct range_id id, struct turn *turn)
{
    struct short_key prefix = key_of_range(id);
    struct key_span span = key_span_of(&turn->arena, key_slice(&prefix));
    for (enum family family = 0; family < FAMILY_COUNT; family++) {
        batch_clear_span(&turn->batch, family, span);
    }
}

static struct range *range_of(struct list_node *node)
{
    return CONTAINER_OF(node, struct range, changed_node);
}

static enum rc load(struct turn *turn, struct err *err)
{
    (void)err;
    struct range_shard *home = turn->tenant;
    home->generation++;
    return RC_OK;
}

static void seal(struct turn *turn)
{
    struct range_shard *home = turn->tenant;
    LIST_EACH (node, &home->changed) {
        /* A dropped range may have been cleared in this very turn, and must stay empty. */
        if (!atomic_load(&range_of(node)->dropped)) {
            log_seal(&range_of(node)->log, turn);
        }
    }
}

static void forget_changed(struct range_shard *home)
{
    for (struct list_node *node; (node = list_shift(&home->changed));) {
        range_of(node)->changed = false;
    }
}

static void committed(struct turn *turn)
{
    struct range_shard *home = turn->tenant;
    LIST_EACH (node, &home->changed) {
        atomic_store(&range_of(node)->committed_position, range_of(node)->log.last_position);
    }
    forget_changed(home);
}

static void unload(struct turn *turn)
{
    struct range_shard *home = turn->tenant;
    forget_changed(home);
    buffer_free(&home->scratch);
}

const struct tenant_type range_shard_tenant = {
    .load = load,
    .seal = seal,
    .committed = committed,
    .unload = unload,
};
