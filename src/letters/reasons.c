#include "letters/reasons.h"

#include "base/map.h"

static int compare_counts(const void *a, const void *b)
{
    const struct reason_count *first = a;
    const struct reason_count *second = b;
    if (first->count != second->count) {
        return first->count > second->count ? -1 : 1;
    }
    return slice_compare(first->reason, second->reason);
}

enum rc reasons_count(struct selector *selector, struct arena *arena, struct reason_tally *out,
                      struct err *err)
{
    struct map known = {0};
    struct map_node *nodes = arena_zeroed(arena, MAX_REASONS * sizeof *nodes);
    *out = (struct reason_tally){arena_zeroed(arena, MAX_REASONS * sizeof *out->items)};
    const struct delivery *letter = NULL;
    enum rc rc = RC_OK;
    while ((rc = selector_next(selector, &letter, err)) == RC_OK && letter) {
        struct slice reason = letter_reason(letter);
        struct map_node *node = map_find(&known, reason);
        if (!node && out->count < MAX_REASONS) {
            node = &nodes[out->count];
            out->items[out->count].reason = arena_copy(arena, reason);
            map_add(&known, node, out->items[out->count++].reason);
        }
        if (node) {
            out->items[node - nodes].count++;
        } else {
            out->others++;
        }
    }
    map_clear(&known);
    qsort(out->items, out->count, sizeof *out->items, compare_counts);
    return rc;
}
