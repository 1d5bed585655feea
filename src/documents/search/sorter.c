/* sorter.c: sorts items that no index has in order. It keeps the first that fit in its memory, and
 * goes over the candidates again if the query wants more than those. */
#include "documents/search/plan.h"

static const size_t MAX_HELD_BYTES = 32 * MIB;

struct held_item {
    size_t position_len;
    size_t text_len;
    char bytes[];
};

struct sorter {
    struct search *search;
    struct buffer items; /* Pointers to them. */
    size_t bytes;
    size_t room; /* How many more candidates it may see. */
    bool overflowed;
    struct buffer cutoff; /* Items from here on have been dropped. Empty if none has. */
};

static struct slice position_of(const struct held_item *item)
{
    return slice_of(item->bytes, item->position_len);
}

static size_t size_of(const struct held_item *item)
{
    return sizeof *item + item->position_len + item->text_len;
}

static struct held_item **items_of(const struct sorter *sorter, size_t *count)
{
    *count = sorter->items.len / sizeof(struct held_item *);
    return (struct held_item **)(void *)sorter->items.data;
}

static int compare_in_order(const struct search *search, struct slice a, struct slice b)
{
    return search->descending ? slice_compare(b, a) : slice_compare(a, b);
}

static int compare_items(const void *a, const void *b, void *search)
{
    return compare_in_order(search, position_of(*(struct held_item *const *)a),
                            position_of(*(struct held_item *const *)b));
}

/* Sorts the items, and drops the last until those left fit in `bytes`. */
static void sort_and_trim(struct sorter *sorter, size_t bytes)
{
    size_t count = 0;
    struct held_item **items = items_of(sorter, &count);
    if (count > 1) {
        qsort_r(items, count, sizeof(struct held_item *), compare_items, sorter->search);
    }
    while (sorter->bytes > bytes) {
        struct held_item *last = items[--count];
        sorter->bytes -= size_of(last);
        sorter->cutoff.len = 0;
        buffer_append(&sorter->cutoff, position_of(last));
        free(last);
    }
    sorter->items.len = count * sizeof(struct held_item *);
}

static bool hold(void *context, const struct found_item *found)
{
    struct sorter *sorter = context;
    struct search *search = sorter->search;
    sorter->overflowed = sorter->room-- == 0;
    search_write_text(search, found);
    if (sorter->overflowed || !search_write_position(search, found)) {
        return false;
    }
    struct slice position = buffer_slice(&search->position);
    bool dropped = sorter->cutoff.len > 0 &&
                   compare_in_order(search, position, buffer_slice(&sorter->cutoff)) >= 0;
    if (!dropped && !search_has_passed(search, position)) {
        struct held_item *item = mem_alloc(sizeof *item + position.len + search->text.len);
        item->position_len = position.len;
        item->text_len = search->text.len;
        memcpy(item->bytes, position.ptr, position.len);
        memcpy(item->bytes + position.len, search->text.ptr, search->text.len);
        buffer_append(&sorter->items, slice_of(&item, sizeof(struct held_item *)));
        sorter->bytes += size_of(item);
    }
    if (sorter->bytes > MAX_HELD_BYTES) {
        sort_and_trim(sorter, MAX_HELD_BYTES / 2);
    }
    return true;
}

static void offer_and_free(struct sorter *sorter, bool satisfy)
{
    size_t count = 0;
    struct held_item **items = items_of(sorter, &count);
    for (size_t i = 0; i < count; i++) {
        if (!sorter->overflowed) {
            struct slice text =
                slice_of(items[i]->bytes + items[i]->position_len, items[i]->text_len);
            search_offer(sorter->search, position_of(items[i]), text, satisfy);
        }
        free(items[i]);
    }
    sorter->items.len = 0;
    sorter->bytes = 0;
}

bool search_sort(struct search *search, const struct candidates *candidates, size_t limit)
{
    struct sorter sorter = {.search = search};
    struct slice from = search->from;
    do {
        if (sorter.cutoff.len > 0) {
            search->from = arena_copy(&search->arena, buffer_slice(&sorter.cutoff));
            sorter.cutoff.len = 0;
        }
        sorter.room = limit;
        search_visit_candidates(search, candidates, (struct item_visitor){hold, &sorter});
        sort_and_trim(&sorter, MAX_HELD_BYTES);
        offer_and_free(&sorter, candidates->satisfy);
    } while (sorter.cutoff.len > 0 && !sorter.overflowed && !search->stopped);
    search->from = from;
    buffer_free(&sorter.items);
    buffer_free(&sorter.cutoff);
    return !sorter.overflowed;
}
