#include "broker/paging.h"

static int compare_names(const void *a, const void *b)
{
    return slice_compare(((const struct named *)a)->folded_name,
                         ((const struct named *)b)->folded_name);
}

const struct named *page_select(struct page *page, struct named *list, size_t count)
{
    qsort(list, count, sizeof *list, compare_names);
    size_t skipped = min_u64(page->skip, count);
    page->count = min_u64(count - skipped, page->capacity);
    page->more = skipped + page->count < count;
    return list + skipped;
}
