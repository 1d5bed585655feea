#include "shard/turn.h"

static const size_t MAX_PREFETCHED_BYTES = 2 * MIB;

struct fetched_value {
    struct map_node node;
    struct slice value;
};

enum rc turn_fail(struct turn *turn, const struct err *cause)
{
    if (!turn_has_failed(turn)) {
        turn->failure = *cause;
    }
    return cause->code;
}

enum rc turn_corrupt(struct turn *turn, const char *what, struct err *err)
{
    err_set(err, RC_CORRUPT, "the stored record of %s is damaged", what);
    turn_fail(turn, err);
    return RC_CORRUPT;
}

enum rc turn_get_committed(struct turn *turn, const struct store_get *get, struct err *err)
{
    struct store_get request = *get;
    request.snapshot = turn->snapshot;
    return store_get(turn->store, &request, err) == RC_OK ? RC_OK : turn_fail(turn, err);
}

enum rc turn_scan_committed(struct turn *turn, const struct store_scan *scan, struct err *err)
{
    struct store_scan request = *scan;
    request.snapshot = turn->snapshot;
    if (store_scan(turn->store, &request, err) != RC_OK) {
        return turn_fail(turn, err);
    }
    if (turn_has_failed(turn)) {
        *err = turn->failure; /* A visitor has stopped the scan short. */
    }
    return turn->failure.code;
}

enum rc turn_get(struct turn *turn, enum family family, struct slice key, struct slice *value,
                 struct err *err)
{
    return turn_get_into(turn, family, key, &turn->arena, value, err);
}

enum rc turn_get_into(struct turn *turn, enum family family, struct slice key, struct arena *arena,
                      struct slice *value, struct err *err)
{
    if (batch_find(&turn->batch, family, key, value)) {
        return RC_OK;
    }
    struct map_node *node = map_find(&turn->fetched[family], key);
    if (node) {
        *value = CONTAINER_OF(node, struct fetched_value, node)->value;
        return RC_OK;
    }
    struct store_get get = {
        .family = family, .count = 1, .keys = &key, .values = value, .arena = arena};
    TRY(turn_get_committed(turn, &get, err));
    turn->other_bytes += value->len;
    return RC_OK;
}

enum rc turn_get_many(struct turn *turn, const struct store_get *get, struct err *err)
{
    struct slice *keys = arena_alloc(&turn->arena, get->count * sizeof *keys);
    size_t *places = arena_alloc(&turn->arena, get->count * sizeof *places);
    struct store_get rest = *get;
    rest.count = 0;
    rest.keys = keys;
    rest.values = arena_alloc(&turn->arena, get->count * sizeof *rest.values);
    for (size_t i = 0; i < get->count; i++) {
        struct slice *value = &get->values[i];
        if (!batch_find(&turn->batch, get->family, get->keys[i], value)) {
            keys[rest.count] = get->keys[i];
            places[rest.count++] = i;
        } else if (value->ptr) {
            *value = arena_copy(get->arena, *value);
        }
    }
    TRY(turn_get_committed(turn, &rest, err));
    for (size_t i = 0; i < rest.count; i++) {
        get->values[places[i]] = rest.values[i];
    }
    return RC_OK;
}

bool turn_has_at_hand(const struct turn *turn, enum family family, struct slice key)
{
    struct slice value;
    return batch_find(&turn->batch, family, key, &value) || map_find(&turn->fetched[family], key);
}

enum rc turn_prefetch(struct turn *turn, enum family family, const struct slice *keys, size_t count,
                      struct err *err)
{
    struct store_get_limit limit = {MAX_PREFETCHED_BYTES};
    struct store_get get = {
        .family = family,
        .count = count,
        .keys = keys,
        .values = arena_alloc(&turn->arena, count * sizeof(struct slice)),
        .arena = &turn->arena,
        .limit = &limit,
    };
    TRY(turn_get_committed(turn, &get, err));
    for (size_t i = 0; i < limit.keys_read; i++) {
        turn->other_bytes += get.values[i].len;
        if (!map_find(&turn->fetched[family], keys[i])) {
            struct fetched_value *fetched = arena_alloc(&turn->arena, sizeof *fetched);
            fetched->value = get.values[i];
            map_add(&turn->fetched[family], &fetched->node, keys[i]);
        }
    }
    return RC_OK;
}

enum rc turn_prefetch_listed(struct turn *turn, struct buffer *keys, struct err *err)
{
    enum rc rc = turn_prefetch(turn, FAMILY_DATA, (const struct slice *)(void *)keys->data,
                               keys->len / sizeof(struct slice), err);
    buffer_free(keys);
    return rc;
}

enum rc turn_load_draft(struct turn *turn, const struct store_draft *draft, struct err *err)
{
    enum rc rc = store_load_draft(turn->store, &turn->lease, draft, err);
    return rc == RC_OK ? RC_OK : turn_fail(turn, err);
}

void turn_finish(struct turn *turn, struct shard_op *op)
{
    op->parked = false;
    list_append(&turn->finished, &op->task.node);
}
