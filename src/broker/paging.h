/* paging.h: one page of a list in order of name. Private to this folder. */
#pragma once

#include "broker/administration.h"

struct named {
    struct slice folded_name;
    void *item;
};

/* Sorts the list, fills in the page, and returns the first of its items. */
const struct named *page_select(struct page *page, struct named *list, size_t count);
