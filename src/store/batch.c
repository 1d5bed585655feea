#include "store/batch.h"

static const size_t KEPT_MEMORY = MIB;

const char *family_name(enum family family)
{
    static const char *const names[FAMILY_COUNT] = {
        [FAMILY_DATA] = "data",
        [FAMILY_LOG] = "log",
        [FAMILY_INDEX] = "index",
        [FAMILY_BODIES] = "bodies",
    };
    return names[family];
}

static struct batch_change *change_of(const struct map_node *node)
{
    return node ? CONTAINER_OF(node, struct batch_change, node) : NULL;
}

static bool span_holds(struct key_span span, struct slice key)
{
    return slice_compare(span.first, key) <= 0 && slice_compare(key, span.end) < 0;
}

static struct batch_change *change_for(struct batch *batch, enum family family, struct slice key)
{
    struct batch_change *change = change_of(map_find(&batch->changes[family], key));
    if (!change) {
        change = arena_alloc(&batch->arena, sizeof *change);
        change->key = arena_copy(&batch->arena, key);
        map_add(&batch->changes[family], &change->node, change->key);
        batch->bytes += key.len;
    }
    return change;
}

void batch_put(struct batch *batch, enum family family, struct slice key, struct slice value)
{
    change_for(batch, family, key)->value = arena_copy(&batch->arena, value);
    batch->bytes += value.len;
}

void batch_delete(struct batch *batch, enum family family, struct slice key)
{
    change_for(batch, family, key)->value = SLICE_NONE;
}

static void add_span(struct batch *batch, enum family family, struct key_span span,
                     bool is_discarded)
{
    if (slice_compare(span.first, span.end) >= 0) {
        return;
    }
    /* Engines clear spans first, so earlier changes inside this one must not be applied. */
    struct map *changes = &batch->changes[family];
    for (struct map_node *node = map_first(changes), *next; node; node = next) {
        next = map_next(node);
        if (span_holds(span, change_of(node)->key)) {
            map_remove(changes, node);
        }
    }
    struct batch_cleared_span *cleared = ARENA_NEW(&batch->arena, struct batch_cleared_span);
    cleared->span.first = arena_copy(&batch->arena, span.first);
    cleared->span.end = arena_copy(&batch->arena, span.end);
    cleared->is_discarded = is_discarded;
    list_append(&batch->cleared[family], &cleared->node);
    batch->bytes += span.first.len + span.end.len;
}

void batch_clear_span(struct batch *batch, enum family family, struct key_span span)
{
    add_span(batch, family, span, false);
}

void batch_discard_span(struct batch *batch, enum family family, struct key_span span)
{
    add_span(batch, family, span, true);
}

void batch_add_changes(struct batch *batch, const struct batch *other, enum family family)
{
    for (const struct batch_change *c = batch_first(other, family); c; c = batch_next(c)) {
        if (c->value.ptr) {
            batch_put(batch, family, c->key, c->value);
        } else {
            batch_delete(batch, family, c->key);
        }
    }
}

bool batch_find(const struct batch *batch, enum family family, struct slice key,
                struct slice *value)
{
    const struct batch_change *change = change_of(map_find(&batch->changes[family], key));
    if (change) {
        *value = change->value;
        return true;
    }
    LIST_EACH (node, &batch->cleared[family]) {
        if (span_holds(CONTAINER_OF(node, struct batch_cleared_span, node)->span, key)) {
            *value = SLICE_NONE;
            return true;
        }
    }
    return false;
}

const struct batch_change *batch_first(const struct batch *batch, enum family family)
{
    return change_of(map_first(&batch->changes[family]));
}

const struct batch_change *batch_next(const struct batch_change *change)
{
    return change_of(map_next(&change->node));
}

void batch_reset(struct batch *batch)
{
    for (enum family family = 0; family < FAMILY_COUNT; family++) {
        map_clear(&batch->changes[family]);
        batch->cleared[family] = (struct list){0};
    }
    arena_reset(&batch->arena, KEPT_MEMORY);
    batch->bytes = 0;
}

void batch_free(struct batch *batch)
{
    batch_reset(batch);
    arena_free(&batch->arena);
}
