/* visiting.c: what every way of searching does with the items that it finds. */
#include "documents/index/sort_key.h"
#include "documents/search/plan.h"

enum {
    FIRST_BATCH_LIMIT = 16,
    /* A position goes into a continuation, which goes into a header. */
    MAX_POSITION_SIZE = 8192,
};

bool search_check(struct search *search, enum rc rc)
{
    if (rc != RC_OK) {
        search->rc = rc;
        search->stopped = true;
    }
    return !search->stopped;
}

bool search_has_passed(const struct search *search, struct slice position)
{
    int order = slice_compare(position, search->from);
    return search->from.len > 0 && (search->descending ? order > 0 : order < 0);
}

void search_write_text(struct search *search, const struct found_item *item)
{
    search->text = item->version.body;
    if (search->adds_system_properties) {
        struct buffer *whole = &search->whole_text;
        whole->len = 0;
        item_write_json(whole, search->reading.container, item->range, &item->version);
        search->text = buffer_slice(whole);
    }
}

bool search_write_position(struct search *search, const struct found_item *item)
{
    const struct query_needs *needs = search->needs;
    struct buffer *position = &search->position;
    position->len = 0;
    if (needs->order_count > 0) {
        struct arena arena = {0};
        struct json tree = {0};
        search_check(search, query_parse_item(needs, search->text, &arena, &tree, search->err));
        for (size_t i = 0; i < needs->order_count; i++) {
            sort_key_put_part(position, path_follow(needs->order[i].path, &tree),
                              needs->order[i].descending != search->descending, MAX_POSITION_SIZE);
        }
        arena_free(&arena);
    }
    if (position->len > MAX_POSITION_SIZE) {
        search_check(search,
                     err_set(search->err, RC_INVALID,
                             "ORDER BY takes values of up to %d bytes, and an item's is longer",
                             MAX_POSITION_SIZE));
    }
    put_fixed(position, item_number(item->range, &item->version), TERM_NUMBER_SIZE);
    return !search->stopped;
}

bool search_offer(struct search *search, struct slice position, struct slice text, bool satisfies)
{
    search->stopped =
        search->stopped ||
        !search->visit(search->visitor, &(struct source_item){position, text, satisfies});
    return !search->stopped;
}

bool search_pass(struct search *search, struct slice position)
{
    return search_offer(search, position, SLICE_NONE, false);
}

struct loader search_loader(struct search *search, struct item_visitor visitor)
{
    return (struct loader){&search->reading, visitor, min_u64(search->expected, FIRST_BATCH_LIMIT),
                           search->err};
}

static bool load(void *loader, const struct posting *posting)
{
    return loader_add(loader, posting);
}

void search_visit_candidates(struct search *search, const struct candidates *candidates,
                             struct item_visitor visitor)
{
    if (candidates->source == FROM_SCAN) {
        search_check(search, reading_scan(&search->reading, visitor, search->err));
        return;
    }
    struct loader loader = search_loader(search, visitor);
    if (candidates->source == FROM_ACCESS) {
        search_check(search, postings_visit(&search->reading, &candidates->access, 0,
                                            (struct posting_visitor){load, &loader}, search->err));
    }
    for (size_t i = 0; candidates->source == FROM_LIST && i < candidates->list.count; i++) {
        if (!loader_add(&loader, &candidates->list.postings[i])) {
            break;
        }
    }
    loader.stopped |= search->stopped;
    search_check(search, loader_finish(&loader));
}

void search_note_path(struct search *search, struct query_path path)
{
    struct buffer *lines = &search->report->path_indexes;
    size_t start = lines->len;
    path_write(lines, path);
    buffer_text(lines, "/?\n");
    struct slice line = slice_of(lines->data + start, lines->len - start - 1);
    for (struct slice earlier = slice_of(lines->data, start); earlier.len > 0;) {
        if (slice_equal(slice_cut(&earlier, '\n'), line)) {
            lines->len = start;
        }
    }
}

void search_note_access(struct search *search, const struct condition *condition)
{
    if (condition->kind != CONDITION_ALL && condition->kind != CONDITION_ANY) {
        search_note_path(search, condition->path);
        return;
    }
    for (size_t i = 0; i < condition->part_count; i++) {
        struct access used;
        if (!condition_repeats_path(condition, i) &&
            access_for(&search->reading, &condition->parts[i], &search->arena, &used)) {
            search_note_access(search, used.condition);
        }
    }
}
