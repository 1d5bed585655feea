/* planner.c: chooses how to find a page's items. It keeps no statistics. Instead it reads a little
 * of each index that might help, and uses one that turns out to be short. */
#include "documents/search/plan.h"

#include <math.h>

enum {
    FIRST_PROBE_ROWS = 64,
    PROBE_GROWTH = 16,
    MAX_PROBED_CONDITIONS = 8,
    MAX_COLLECTED_POSTINGS = 200000,
    /* Roughly how many index rows, or items in a scan, can be read in the time of one fetch. */
    INDEX_ROWS_PER_FETCH = 25,
    SCANNED_ITEMS_PER_FETCH = 4,
    SMALL_PARTITION_ITEMS = 256,
    EXPECTED_WHEN_ALL = 1024,
};

/* The ways that the indexes offer to the condition's parts, equalities first. */
struct options {
    struct access accesses[MAX_PROBED_CONDITIONS];
    size_t count;
};

static bool is_partition_key(const struct search *search, const struct condition *part)
{
    const struct partition_scheme *scheme = &search->reading.container->settings.partitioning;
    for (size_t i = 0; part->kind == CONDITION_EQUAL && i < scheme->path_count; i++) {
        if (paths_equal(part->path, scheme->paths[i])) {
            return true;
        }
    }
    return false;
}

static void list_options(struct search *search, bool with_partition_key, struct options *out)
{
    out->count = 0;
    for (int equalities = 1; equalities >= 0; equalities--) {
        for (size_t i = 0; i < search->conjuncts.count && out->count < MAX_PROBED_CONDITIONS; i++) {
            const struct condition *part = &search->conjuncts.parts[i];
            struct access *access = &out->accesses[out->count];
            if ((part->kind == CONDITION_EQUAL) == equalities &&
                (with_partition_key || !is_partition_key(search, part)) &&
                access_for(&search->reading, part, &search->arena, access)) {
                access->exact = search->places_satisfy ||
                                (access->exact && i == 0 && search->own_conjuncts == 1);
                out->count++;
            }
        }
    }
}

/* Looks for an option with at most `limit` items, trying all of them a little before any a lot. */
static bool find_short_option(struct search *search, const struct options *options, size_t limit,
                              struct candidates *out)
{
    size_t rows = options->count == 1 ? limit : min_u64(FIRST_PROBE_ROWS, limit);
    for (;; rows = min_u64(rows * PROBE_GROWTH, limit)) {
        for (size_t i = 0; i < options->count && !search->stopped; i++) {
            const struct access *access = &options->accesses[i];
            *out = (struct candidates){FROM_LIST, .satisfy = access->exact};
            search_check(search, postings_collect(&search->reading, access, rows, &search->arena,
                                                  &out->list, search->err));
            if (out->list.complete) {
                search_note_access(search, access->condition);
                return true;
            }
        }
        if (rows == limit || options->count == 0 || search->stopped) {
            return false;
        }
    }
}

/* Gathering m matches costs m. Passing by them among n items, until a page is full, costs
 * expected * n / m fetches. This is the m at which the two are level. */
static size_t break_even(const struct search *search, double matches_per_fetch)
{
    double items = (double)reading_most_items(&search->reading);
    double level = sqrt((double)search->expected * items * matches_per_fetch);
    return min_u64(max_u64((uint64_t)level, FIRST_PROBE_ROWS), MAX_COLLECTED_POSTINGS);
}

/* The option to follow in the order of items' numbers; all items if there is none. */
static struct access stream_option(struct search *search, const struct options *options)
{
    for (size_t i = 0; i < options->count; i++) {
        if (options->accesses[i].by_number) {
            return options->accesses[i];
        }
    }
    struct access all = access_to_all_items(&search->arena);
    all.exact = search->places_satisfy;
    return all;
}

struct offering {
    struct search *search;
    bool satisfies;
    struct loader loader;
};

static bool offer_item(void *context, const struct found_item *item)
{
    struct offering *offering = context;
    struct search *search = offering->search;
    search_write_text(search, item);
    return search_offer(search, item->position, search->text, offering->satisfies);
}

static bool pass_position(void *context, struct slice position)
{
    return search_pass(((struct offering *)context)->search, position);
}

static struct item_visitor visitor_for(struct offering *offering)
{
    return (struct item_visitor){offer_item, offering, pass_position};
}

static bool load_posting(void *context, const struct posting *posting)
{
    return loader_add(&((struct offering *)context)->loader, posting);
}

static void offer_as_they_come(struct search *search, const struct candidates *candidates)
{
    struct offering offering = {search, candidates->satisfy};
    search_visit_candidates(search, candidates, visitor_for(&offering));
}

static void offer_stream(struct search *search, const struct access *access)
{
    if (access->condition) {
        search_note_access(search, access->condition);
    }
    struct offering offering = {search, access->exact};
    offering.loader = search_loader(search, visitor_for(&offering));
    struct posting_stream stream = {access->spans, access->count, false, search->from,
                                    search->expected};
    search_check(search,
                 postings_merge(&search->reading, &stream,
                                (struct posting_visitor){load_posting, &offering}, search->err));
    offering.loader.stopped |= search->stopped;
    search_check(search, loader_finish(&offering.loader));
}

static void offer_list(struct search *search, struct candidates *candidates)
{
    if (search->needs->order_count > 0 && !search->needs->takes_any_order) {
        search_sort(search, candidates, SIZE_MAX);
        return;
    }
    struct posting_list *list = &candidates->list;
    while (list->count > 0 && search_has_passed(search, list->postings->position)) {
        list->postings++;
        list->count--;
    }
    offer_as_they_come(search, candidates);
}

static struct candidates whole_scan(const struct search *search)
{
    return (struct candidates){FROM_SCAN, .satisfy = search->places_satisfy};
}

/* A partition's items lie together, so reading a small one beats any index. */
static bool offer_partition(struct search *search)
{
    struct options options;
    struct candidates candidates;
    struct candidates scan = whole_scan(search);
    bool is_one_item = slice_starts_with(search->reading.places.end, search->reading.places.first);
    list_options(search, false, &options);
    if (!is_one_item && find_short_option(search, &options, FIRST_PROBE_ROWS, &candidates)) {
        offer_list(search, &candidates);
        return true;
    }
    if (search->needs->takes_any_order) {
        offer_as_they_come(search, &scan);
        return true;
    }
    bool ordered = search->needs->order_count > 0;
    return search_sort(search, &scan,
                       max_u64(ordered ? break_even(search, 1) : 0, SMALL_PARTITION_ITEMS));
}

static void offer_in_any_order(struct search *search, const struct options *options)
{
    struct candidates candidates;
    uint64_t limit = reading_most_items(&search->reading) / SCANNED_ITEMS_PER_FETCH;
    limit = min_u64(max_u64(limit, FIRST_PROBE_ROWS), MAX_COLLECTED_POSTINGS);
    if (!find_short_option(search, options, limit, &candidates)) {
        candidates = whole_scan(search);
    }
    offer_as_they_come(search, &candidates);
}

static void offer_by_number(struct search *search, const struct options *options)
{
    struct access stream = stream_option(search, options);
    struct candidates candidates;
    /* An equality can be followed as it is, so others are worth only a short look. */
    bool follows_equality = stream.condition != NULL;
    size_t limit = break_even(search, follows_equality ? 1 : INDEX_ROWS_PER_FETCH);
    if (!(follows_equality && options->count == 1) &&
        find_short_option(search, options, limit, &candidates)) {
        offer_list(search, &candidates);
    } else if (!search->stopped) {
        offer_stream(search, &stream);
    }
}

static void offer_in_order(struct search *search, struct options *options)
{
    struct access others = stream_option(search, options);
    /* A condition on the one ORDER BY path narrows the walk itself, and needs no look. */
    struct options filters = {0};
    for (size_t i = 0; i < options->count; i++) {
        const struct condition *part = options->accesses[i].condition;
        if (search->needs->order_count > 1 || part->kind < CONDITION_EQUAL ||
            !paths_equal(part->path, search->needs->order[0].path)) {
            filters.accesses[filters.count++] = options->accesses[i];
        }
    }
    struct candidates candidates;
    if (find_short_option(search, &filters, break_even(search, 1), &candidates)) {
        offer_list(search, &candidates);
    } else if (!search->stopped && !search_walk_in_order(search, &others)) {
        candidates = whole_scan(search);
        search_sort(search, &candidates, SIZE_MAX);
    }
}

static void choose_and_offer(struct search *search)
{
    const struct query_needs *needs = search->needs;
    bool ordered = needs->order_count > 0 && !needs->takes_any_order;
    /* A composite index that takes in every condition leaves nothing to gain. */
    if (ordered && search->conjuncts.count > 0 &&
        search_walk_composite(search, search->conjuncts.count)) {
        return;
    }
    if (search->in_partition && (offer_partition(search) || search->stopped)) {
        return;
    }
    if (search_offer_extremes(search)) {
        return;
    }
    struct options options;
    list_options(search, true, &options);
    if (needs->takes_any_order) {
        offer_in_any_order(search, &options);
    } else if (ordered) {
        offer_in_order(search, &options);
    } else {
        offer_by_number(search, &options);
    }
}

enum rc search_visit(void *context, struct slice from, size_t expected, source_visitor visit,
                     void *visitor, struct err *err)
{
    struct search *search = context;
    if (from.len > 0 && from.len < TERM_NUMBER_SIZE) {
        return err_set(err, RC_INVALID, "the continuation token is malformed");
    }
    search->from = from.len > 0 ? from : search->resume_position;
    search->expected = expected > 0 ? min_u64(expected, EXPECTED_WHEN_ALL) : EXPECTED_WHEN_ALL;
    search->visit = visit;
    search->visitor = visitor;
    search->stopped = false;
    search->err = err;
    choose_and_offer(search);
    return search->rc;
}

static bool count_posting(void *count, const struct posting *posting)
{
    *(uint64_t *)count += posting->place.ptr ? 1 : 0;
    return true;
}

enum rc search_count(void *context, bool *counted, uint64_t *count, struct err *err)
{
    struct search *search = context;
    search->err = err;
    struct options options;
    list_options(search, true, &options);
    struct access access = stream_option(search, &options);
    if (!access.exact && options.count > 0) {
        access = options.accesses[0];
    }
    /* Terms do not say whether their item has expired, and a partition is quicker to scan. */
    *counted = access.exact && (access.distinct || access.by_number) &&
               !horizon_has_moved(search->reading.horizon) &&
               !(search->in_partition && !access.condition);
    if (!*counted) {
        return RC_OK;
    }
    if (access.condition) {
        search_note_access(search, access.condition);
    }
    *count = 0;
    struct posting_visitor visitor = {count_posting, count};
    if (access.distinct) {
        return postings_visit(&search->reading, &access, EXPECTED_WHEN_ALL, visitor, err);
    }
    struct posting_stream stream = {access.spans, access.count, .expected = EXPECTED_WHEN_ALL};
    return postings_merge(&search->reading, &stream, visitor, err);
}
