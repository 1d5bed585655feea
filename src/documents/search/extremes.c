/* extremes.c: MIN and MAX from the two ends of a path's index. Arrays and objects, which make
 * either undefined, sort last, so both ends are always offered. */
#include "documents/search/plan.h"

struct end {
    struct search *search;
    struct loader loader;
    bool is_in_doubt; /* Its value was cut short, and so may tie with others. */
};

static bool offer_and_stop(void *context, const struct found_item *item)
{
    struct search *search = ((struct end *)context)->search;
    search_write_text(search, item);
    search_offer(search, item->position, search->text, true);
    return false;
}

static bool load_posting(void *context, const struct posting *posting)
{
    struct end *end = context;
    end->is_in_doubt |= posting->position.len >= TERM_MAX_VALUE_SIZE + TERM_NUMBER_SIZE;
    return loader_add(&end->loader, posting);
}

static bool offer_end(struct search *search, const struct term_span *span, bool descending)
{
    struct end end = {search};
    end.loader = search_loader(search, (struct item_visitor){offer_and_stop, &end});
    end.loader.batch_size = 1;
    struct posting_stream stream = {span, 1, descending, .expected = 1};
    search_check(search, postings_merge(&search->reading, &stream,
                                        (struct posting_visitor){load_posting, &end}, search->err));
    search_check(search, loader_finish(&end.loader));
    return !end.is_in_doubt;
}

static bool offer_ends(struct search *search, struct query_path path)
{
    if (!reading_indexes_path(&search->reading, path) ||
        !reading_lists_every_item(&search->reading, index_of_path(path))) {
        return false;
    }
    search_note_path(search, path);
    uint64_t index = index_of_path(path);
    struct slice lowest_type = slice_of(&(char){JSON_NULL}, 1);
    struct term_span defined = {
        {terms_starting_with(index, lowest_type, &search->arena).first,
         terms_starting_with(index, SLICE_NONE, &search->arena).end},
        TERM_INDEX_SIZE,
    };
    return offer_end(search, &defined, false) &&
           (search->stopped || offer_end(search, &defined, true));
}

bool search_offer_extremes(struct search *search)
{
    const struct query_needs *needs = search->needs;
    bool is_known = needs->extreme_count > 0 && !search->in_partition;
    for (size_t i = 0; is_known && !search->stopped && i < needs->extreme_count; i++) {
        is_known = offer_ends(search, needs->extremes[i]);
    }
    return is_known || search->stopped;
}
