/* ordered.c: ORDER BY along a path's index or a composite index. */
#include "documents/index/sort_key.h"
#include "documents/search/plan.h"

struct walk {
    struct search *search;
    struct term_span span;
    bool satisfies;
    struct loader loader;
    struct buffer
        sorted_value; /* The last value that was cut short, whose items have been sorted. */
};

static bool offer_walked(void *context, const struct found_item *item)
{
    struct walk *walk = context;
    search_write_text(walk->search, item);
    return search_offer(walk->search, item->position, walk->search->text, walk->satisfies);
}

static bool pass_walked(void *context, struct slice position)
{
    return search_pass(((struct walk *)context)->search, position);
}

/* How many bytes of a position's sort key the span's terms have room for. */
static size_t room_for_value(const struct walk *walk)
{
    return TERM_INDEX_SIZE + TERM_MAX_VALUE_SIZE - walk->span.shared;
}

/* The index cannot tell long values apart that start alike, so their items are read and sorted. */
static bool sort_long_values(struct walk *walk, struct slice value)
{
    struct search *search = walk->search;
    if (slice_equal(value, buffer_slice(&walk->sorted_value))) {
        return true;
    }
    walk->sorted_value.len = 0;
    buffer_append(&walk->sorted_value, value);
    if (!search_check(search, loader_finish(&walk->loader))) {
        return false;
    }
    struct arena arena = {0};
    struct slice shared = slice_head(walk->span.terms.first, walk->span.shared);
    struct term_span span = {key_span_of(&arena, key_join(&arena, shared, value))};
    search_sort(search, &(struct candidates){FROM_ACCESS, .access = {&span, 1}}, SIZE_MAX);
    arena_free(&arena);
    return !search->stopped;
}

static bool walk_posting(void *context, const struct posting *posting)
{
    struct walk *walk = context;
    struct slice value = slice_head(posting->position, posting->position.len - TERM_NUMBER_SIZE);
    return value.len < room_for_value(walk) ? loader_add(&walk->loader, posting)
                                            : sort_long_values(walk, value);
}

/* Where in the index to go on from. For a long value, that is the near end of all that start alike.
 */
static struct slice starting_point(const struct walk *walk)
{
    struct search *search = walk->search;
    if (search->from.len < room_for_value(walk) + TERM_NUMBER_SIZE) {
        return search->from;
    }
    char number[TERM_NUMBER_SIZE];
    binary_store(number, search->descending ? UINT64_MAX : 0, sizeof number);
    return key_join(&search->arena, slice_head(search->from, room_for_value(walk)),
                    slice_of(number, sizeof number));
}

static void walk_span(struct search *search, struct term_span span, bool satisfies)
{
    if (search->stopped) {
        return;
    }
    struct walk walk = {search, span, satisfies};
    walk.loader = search_loader(search, (struct item_visitor){offer_walked, &walk, pass_walked});
    struct posting_stream stream = {&span, 1, search->descending, starting_point(&walk),
                                    search->expected};
    search_check(search,
                 postings_merge(&search->reading, &stream,
                                (struct posting_visitor){walk_posting, &walk}, search->err));
    walk.loader.stopped |= search->stopped;
    search_check(search, loader_finish(&walk.loader));
    buffer_free(&walk.sorted_value);
}

struct type_search {
    struct search *search;
    enum json_type type;
    struct loader loader;
};

/* The position is the one that an item of the type would have with this number. */
static bool pass_number(void *context, struct slice number)
{
    struct type_search *wanted = context;
    struct buffer *position = &wanted->search->position;
    position->len = 0;
    sort_key_put_type(position, wanted->type);
    buffer_append(position, number);
    return search_pass(wanted->search, buffer_slice(position));
}

static bool offer_if_of_type(void *context, const struct found_item *item)
{
    struct type_search *wanted = context;
    struct search *search = wanted->search;
    search_write_text(search, item);
    if (!search_write_position(search, item)) {
        return false;
    }
    struct slice position = buffer_slice(&search->position);
    return sort_key_type(position) == wanted->type
               ? search_offer(search, position, search->text, false)
               : pass_number(wanted, item->position);
}

static bool load_candidate(void *context, const struct posting *posting)
{
    return loader_add(&((struct type_search *)context)->loader, posting);
}

/* Items whose value is missing, an array or an object have no terms, unless the path is a usual
 * one. They tie within their type, so they are looked for in the order of their numbers. */
static void search_for_type(struct search *search, const struct access *others, enum json_type type)
{
    struct posting_stream stream = {others->spans, others->count, search->descending,
                                    .expected = search->expected};
    if (search->from.len > 0 && sort_key_type(search->from) == type) {
        stream.from = slice_after(search->from, 1);
    } else if (search_has_passed(search, slice_of(&(char){(char)type}, 1))) {
        return;
    }
    if (search->stopped) {
        return;
    }
    struct type_search wanted = {search, type};
    wanted.loader =
        search_loader(search, (struct item_visitor){offer_if_of_type, &wanted, pass_number});
    search_check(search,
                 postings_merge(&search->reading, &stream,
                                (struct posting_visitor){load_candidate, &wanted}, search->err));
    wanted.loader.stopped |= search->stopped;
    search_check(search, loader_finish(&wanted.loader));
}

static void walk_whole_path(struct search *search, uint64_t index, const struct access *others)
{
    struct term_span span = {terms_starting_with(index, SLICE_NONE, &search->arena),
                             TERM_INDEX_SIZE};
    bool satisfies = search->places_satisfy;
    if (reading_lists_every_item(&search->reading, index)) {
        walk_span(search, span, satisfies);
        return;
    }
    static const char types[] = {JSON_UNDEFINED, JSON_NULL, JSON_ARRAY, JSON_OBJECT};
    span.terms.first = terms_starting_with(index, slice_of(&types[1], 1), &search->arena).first;
    span.terms.end = terms_starting_with(index, slice_of(&types[2], 1), &search->arena).first;
    for (size_t i = 0; i < sizeof types; i++) {
        enum json_type type = (enum json_type)types[search->descending ? sizeof types - 1 - i : i];
        if (type == JSON_NULL) {
            walk_span(search, span, satisfies); /* And on through the strings. */
        } else {
            search_for_type(search, others, type);
        }
    }
}

static bool walk_path(struct search *search, const struct access *others)
{
    struct query_path path = search->needs->order[0].path;
    if (search->needs->order_count != 1 || !reading_indexes_path(&search->reading, path)) {
        return false;
    }
    search_note_path(search, path);
    for (size_t i = 0; i < search->conjuncts.count; i++) {
        const struct condition *part = &search->conjuncts.parts[i];
        struct access access;
        if (part->kind >= CONDITION_EQUAL && paths_equal(part->path, path) &&
            access_for(&search->reading, part, &search->arena, &access)) {
            walk_span(search, (struct term_span){access.spans[0].terms, TERM_INDEX_SIZE},
                      access.exact && i == 0 && search->own_conjuncts == 1);
            return true;
        }
    }
    walk_whole_path(search, index_of_path(path), others);
    return true;
}

/* A composite index, narrowed by the values that the condition gives its first paths, and by any
 * range that it gives the next. */
struct composite_choice {
    const struct composite_index *composite;
    size_t narrowed_paths;
    struct term_span span;
};

/* The terms that go on from `fixed` with the bound's value, or without one, with any of its type.
 */
static struct key_span terms_at_bound(struct search *search, struct slice fixed, bool descending,
                                      const struct json *bound, const struct json *other_bound)
{
    bool is_open = bound->type == JSON_UNDEFINED;
    struct buffer key = {0};
    buffer_append(&key, fixed);
    sort_key_put_part(&key, is_open ? other_bound : bound, descending, TERM_MAX_VALUE_SIZE);
    size_t len = is_open ? fixed.len + 1 : min_u64(key.len, TERM_INDEX_SIZE + TERM_MAX_VALUE_SIZE);
    struct key_span terms = key_span_of(&search->arena, slice_head(buffer_slice(&key), len));
    buffer_free(&key);
    return terms;
}

static void narrow_to_range(struct search *search, struct composite_choice *choice)
{
    struct query_order next = choice->composite->parts[choice->narrowed_paths];
    struct slice fixed = choice->span.terms.first;
    for (size_t i = 0; i < search->conjuncts.count; i++) {
        const struct condition *part = &search->conjuncts.parts[i];
        if (part->kind == CONDITION_RANGE && paths_equal(part->path, next.path)) {
            const struct json *first = next.descending ? &part->high.value : &part->low.value;
            const struct json *last = next.descending ? &part->low.value : &part->high.value;
            choice->span.terms =
                (struct key_span){terms_at_bound(search, fixed, next.descending, first, last).first,
                                  terms_at_bound(search, fixed, next.descending, last, first).end};
            choice->narrowed_paths++;
            return;
        }
    }
}

static bool fit_composite(struct search *search, const struct composite_index *composite,
                          struct composite_choice *out)
{
    const struct query_needs *needs = search->needs;
    size_t skipped = composite->count - min_u64(needs->order_count, composite->count);
    uint64_t index = index_of_composite(composite);
    if (!composite_serves(composite, skipped, needs->order, needs->order_count) ||
        !reading_indexes_composite(&search->reading, index)) {
        return false;
    }
    for (size_t i = 0; i < composite->count; i++) {
        if (!path_can_have_terms(composite->parts[i].path)) {
            return false;
        }
    }
    struct buffer key = {0};
    size_t shared = 0;
    size_t fixed = 0;
    for (const struct json *value;
         fixed < composite->count &&
         (value = conjuncts_fix(search->conjuncts, composite->parts[fixed].path));) {
        sort_key_put_part(&key, value, composite->parts[fixed].descending, TERM_MAX_VALUE_SIZE);
        shared = ++fixed <= skipped ? key.len : shared;
    }
    bool fits = fixed >= skipped && shared < TERM_MAX_VALUE_SIZE;
    *out = (struct composite_choice){
        composite,
        fixed,
        {terms_starting_with(index, buffer_slice(&key), &search->arena), TERM_INDEX_SIZE + shared}};
    if (fixed < composite->count && key.len < TERM_MAX_VALUE_SIZE) {
        narrow_to_range(search, out);
    }
    buffer_free(&key);
    return fits;
}

static void note_composite(struct search *search, const struct composite_index *composite)
{
    struct buffer *lines = &search->report->composite_indexes;
    for (size_t i = 0; i < composite->count; i++) {
        path_write(lines, composite->parts[i].path);
        bool descending = composite->parts[i].descending != search->descending;
        buffer_text(lines, descending ? " DESC\n" : " ASC\n");
    }
}

bool search_walk_composite(struct search *search, size_t min_narrowed_paths)
{
    const struct index_policy *policy = &search->reading.container->settings.indexing;
    struct composite_choice best = {0};
    for (size_t i = 0; i < policy->composite_count; i++) {
        struct composite_choice choice;
        if (fit_composite(search, &policy->composites[i], &choice) &&
            choice.narrowed_paths >= min_narrowed_paths &&
            (!best.composite || choice.narrowed_paths > best.narrowed_paths)) {
            best = choice;
        }
    }
    if (best.composite) {
        note_composite(search, best.composite);
        walk_span(search, best.span, false);
    }
    return best.composite != NULL;
}

bool search_walk_in_order(struct search *search, const struct access *others)
{
    return search_walk_composite(search, 0) || walk_path(search, others);
}
