#include "documents/index/index.h"

/* The longest bound of a scan: a whole term, and a byte to get past it. */
enum {
    MAX_BOUND_SIZE = TERM_PREFIX_SIZE + TERM_INDEX_SIZE + TERM_MAX_VALUE_SIZE + TERM_NUMBER_SIZE + 1
};

static struct short_key slot_prefix(struct range_id range, uint8_t slot)
{
    struct short_key prefix = key_of_kind(range, KEY_TERM);
    key_add(&prefix, slot, 1);
    return prefix;
}

/* It has no tail yet. */
static enum rc new_with_prefix(struct short_key prefix, struct slice settings_text,
                               bool lists_expiry, struct index **out, struct err *err)
{
    struct index *index = NEW(struct index);
    index->references = 1;
    index->prefix = prefix;
    index->slot = (uint8_t)prefix.bytes[KEY_PREFIX_SIZE];
    index->lists_expiry = lists_expiry;
    if (settings_parse(RESOURCE_CONTAINER, settings_text, &index->arena, &index->settings, err)) {
        index_release(index);
        return err->code;
    }
    *out = index;
    return RC_OK;
}

enum rc index_new(struct range_id range, uint8_t slot, struct slice settings_text,
                  bool lists_expiry, struct index **out, struct err *err)
{
    TRY(new_with_prefix(slot_prefix(range, slot), settings_text, lists_expiry, out, err));
    (*out)->tail = tail_new();
    return RC_OK;
}

struct index *index_share(struct index *index)
{
    atomic_fetch_add(&index->references, 1);
    return index;
}

void index_release(struct index *index)
{
    if (index && atomic_fetch_sub(&index->references, 1) == 1) {
        tail_release(index->tail);
        tail_release(index->leaving);
        arena_free(&index->arena);
        free(index);
    }
}

void index_put(struct buffer *out, const struct index *index)
{
    put_varint(out, index->slot);
    put_varint(out, index->lists_expiry);
    put_sized(out, index->settings.text);
    put_varint(out, index->stored_through);
    put_varint(out, index->usual.chosen);
    put_varint(out, index->usual.count);
    for (size_t i = 0; i < index->usual.count; i++) {
        put_fixed(out, index->usual.indexes[i], TERM_INDEX_SIZE);
    }
}

enum rc index_take(struct reader *record, struct range_id range, struct index **out,
                   struct err *err)
{
    uint8_t slot = (uint8_t)take_varint(record);
    bool lists_expiry = take_varint(record) != 0;
    TRY(index_new(range, slot, take_sized(record), lists_expiry, out, err));
    struct index *index = *out;
    index->stored_through = take_varint(record);
    index->usual.chosen = take_varint(record) != 0;
    index->usual_chosen = index->usual.chosen;
    index->usual.count = min_u64(take_varint(record), MAX_USUAL_PATHS);
    for (size_t i = 0; i < index->usual.count; i++) {
        index->usual.indexes[i] = take_fixed(record, TERM_INDEX_SIZE);
    }
    return RC_OK;
}

/* Sorting drops the repeats that a long array can make, but is not worth it for a usual item. */
enum {
    MAX_UNSORTED_TERMS = 1024
};

static void list_terms(struct index *index, struct term_list *list, const struct indexed_item *item)
{
    list->count = 0;
    if (item) {
        terms_of_item(list, &index->settings.indexing, index->lists_expiry, &index->usual, item);
        atomic_store_explicit(&index->usual_chosen, true, memory_order_release);
    }
}

/* Leaves in each list only the terms that the other lacks. */
static void drop_shared_terms(struct term_list *before, struct term_list *after)
{
    term_list_sort(before);
    term_list_sort(after);
    size_t removed = 0;
    size_t added = 0;
    for (size_t old = 0, new = 0; old < before->count || new < after->count;) {
        int order = old == before->count ? 1 : -1;
        if (old < before->count && new < after->count) {
            order = slice_compare(before->terms[old].key, after->terms[new].key);
        }
        if (order < 0) {
            before->terms[removed++] = before->terms[old];
        } else if (order > 0) {
            after->terms[added++] = after->terms[new];
        }
        old += order <= 0 ? 1 : 0;
        new += order >= 0 ? 1 : 0;
    }
    before->count = removed;
    after->count = added;
}

static size_t add_to_tail(struct index *index, const struct term_list *list, struct slice place,
                          uint64_t position)
{
    if (list->count > 0) {
        tail_add(index->tail, &(struct tail_update){key_slice(&index->prefix), place, position,
                                                    list->terms, list->count});
    }
    size_t billable = 0;
    for (size_t i = 0; i < list->count; i++) {
        billable += list->terms[i].billable ? 1 : 0;
    }
    return billable;
}

size_t index_update(struct index *index, const struct index_update *update,
                    struct index_scratch *scratch)
{
    list_terms(index, &scratch->before, update->before);
    list_terms(index, &scratch->after, update->after);
    if (update->before && update->after) {
        drop_shared_terms(&scratch->before, &scratch->after);
    } else if (scratch->before.count + scratch->after.count > MAX_UNSORTED_TERMS) {
        term_list_sort(update->before ? &scratch->before : &scratch->after);
    }
    return add_to_tail(index, &scratch->before, SLICE_NONE, update->position) +
           add_to_tail(index, &scratch->after, update->place, update->position);
}

void index_scratch_trim(struct index_scratch *scratch, size_t keep)
{
    if (scratch->before.bytes.capacity + scratch->after.bytes.capacity > keep) {
        term_list_free(&scratch->before);
        term_list_free(&scratch->after);
    }
}

static enum rc new_successor(const struct index *index, uint64_t stored_through, struct index **out,
                             struct err *err)
{
    TRY(new_with_prefix(index->prefix, index->settings.text, index->lists_expiry, out, err));
    (*out)->stored_through = stored_through;
    (*out)->usual = index->usual;
    (*out)->usual_chosen = index->usual.chosen;
    return RC_OK;
}

enum rc index_with_tail_leaving(const struct index *index, struct index **out, struct err *err)
{
    TRY(new_successor(index, index->stored_through, out, err));
    (*out)->tail = tail_new();
    (*out)->leaving = tail_share(index->tail);
    return RC_OK;
}

enum rc index_with_tail_stored(const struct index *index, uint64_t through, struct index **out,
                               struct err *err)
{
    TRY(new_successor(index, through, out, err));
    (*out)->tail = tail_share(index->tail);
    return RC_OK;
}

void index_clear_slot(struct range_id range, uint8_t slot, struct turn *turn)
{
    struct short_key prefix = slot_prefix(range, slot);
    batch_clear_span(&turn->batch, FAMILY_INDEX, key_span_of(&turn->arena, key_slice(&prefix)));
}

void index_view_open_tails(struct index_view *view)
{
    if (view->index->leaving) {
        tail_view_add(&view->tail, view->index->leaving);
    }
    tail_view_add(&view->tail, view->index->tail);
}

struct merging {
    const struct index_scan *scan;
    struct tail_cursor cursor;
    const struct tail_change *pending;
    bool wanted;
};

static void pass_on(struct merging *merging, struct slice key, struct slice place)
{
    if (place.ptr) {
        const struct index_scan *scan = merging->scan;
        merging->wanted = scan->visit(scan->context, slice_after(key, TERM_PREFIX_SIZE), place);
    }
}

static void pass_on_pending(struct merging *merging)
{
    pass_on(merging, tail_change_key(merging->pending), tail_change_place(merging->pending));
    merging->pending = tail_cursor_next(&merging->cursor);
}

static bool merge_row(void *context, struct slice key, struct slice place)
{
    struct merging *merging = context;
    while (merging->pending && merging->wanted) {
        int order = slice_compare(tail_change_key(merging->pending), key);
        if (order != 0 && (order > 0) != merging->scan->descending) {
            break;
        }
        pass_on_pending(merging);
        if (order == 0) {
            return merging->wanted; /* The tail's change replaces the row. */
        }
    }
    if (merging->wanted) {
        pass_on(merging, key, place);
    }
    return merging->wanted;
}

static struct slice with_prefix(const struct index *index, struct slice term,
                                char room[MAX_BOUND_SIZE])
{
    term = slice_head(term, MAX_BOUND_SIZE - TERM_PREFIX_SIZE);
    memcpy(room, index->prefix.bytes, TERM_PREFIX_SIZE);
    memcpy(room + TERM_PREFIX_SIZE, term.ptr, term.len);
    return slice_of(room, TERM_PREFIX_SIZE + term.len);
}

struct key_span index_stored_span(const struct index *index, struct key_span terms,
                                  struct arena *arena)
{
    return (struct key_span){with_prefix(index, terms.first, arena_alloc(arena, MAX_BOUND_SIZE)),
                             with_prefix(index, terms.end, arena_alloc(arena, MAX_BOUND_SIZE))};
}

enum rc index_view_scan(const struct index_view *view, const struct index_scan *scan,
                        struct err *err)
{
    char first[MAX_BOUND_SIZE];
    char end[MAX_BOUND_SIZE];
    struct merging merging;
    merging.scan = scan;
    merging.wanted = true;
    struct store_scan rows = {
        .snapshot = view->snapshot,
        .family = FAMILY_INDEX,
        .span = {with_prefix(view->index, scan->terms.first, first),
                 with_prefix(view->index, scan->terms.end, end)},
        .descending = scan->descending,
        .one_stem = scan->one_value,
        .expected_rows = scan->expected_rows,
        .visit = merge_row,
        .context = &merging,
    };
    tail_cursor_open(&merging.cursor, &view->tail, rows.span, scan->descending, view->position);
    merging.pending = tail_cursor_next(&merging.cursor);
    if (view->index->stored_through > 0) {
        TRY(store_scan(view->store, &rows, err));
    }
    while (merging.pending && merging.wanted) {
        pass_on_pending(&merging);
    }
    return RC_OK;
}
