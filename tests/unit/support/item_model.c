#include "support/item_model.h"

#include "documents/path.h"
#include "support/check.h"

struct candidate {
    const struct model_item *item;
    struct json tree;
};

struct listing {
    struct candidate candidates[RANDOM_PARTITIONS * RANDOM_IDS];
    size_t count;
};

bool never(void *clock UNUSED)
{
    return false;
}

static int compare_values(const struct json *a, const struct json *b)
{
    if (a->type != b->type) {
        return a->type < b->type ? -1 : 1;
    }
    switch (a->type) {
    case JSON_BOOLEAN:
        return a->boolean - b->boolean;
    case JSON_NUMBER:
        return (a->number > b->number) - (a->number < b->number);
    case JSON_STRING:
        return slice_compare(a->text, b->text);
    default:
        return 0;
    }
}

static int compare_candidates(const void *left, const void *right, void *context)
{
    const struct query_needs *needs = context;
    const struct candidate *a = left;
    const struct candidate *b = right;
    int direction = 1;
    for (size_t i = 0; i < needs->order_count; i++) {
        struct query_path path = needs->order[i].path;
        int order = compare_values(path_follow(path, &a->tree), path_follow(path, &b->tree));
        direction = needs->order[i].descending ? -1 : 1;
        if (order != 0) {
            return direction * order;
        }
    }
    return a->item->number < b->item->number ? -direction : direction;
}

static enum rc visit_all(void *context, struct slice from UNUSED, size_t expected UNUSED,
                         source_visitor visit, void *visitor, struct err *err UNUSED)
{
    const struct listing *listing = context;
    for (size_t i = 0; i < listing->count; i++) {
        const struct model_item *item = listing->candidates[i].item;
        struct source_item next = {slice_of(&item->number, sizeof item->number),
                                   buffer_slice(&item->text)};
        if (!visit(visitor, &next)) {
            break;
        }
    }
    return RC_OK;
}

void item_model_query(const struct item_model *model, struct query *query, size_t partition,
                      uint64_t now_ms, struct buffer *rows)
{
    struct arena arena = {0};
    struct listing listing = {0};
    for (size_t i = 0; i < COUNT_OF(model->items); i++) {
        const struct model_item *item = &model->items[i];
        if (item->exists && item->expires_ms > now_ms &&
            (partition == ANY_PARTITION || item->partition == partition)) {
            struct candidate *candidate = &listing.candidates[listing.count++];
            candidate->item = item;
            assert_ok(json_parse(buffer_slice(&item->text), &arena, &candidate->tree, &test_err));
        }
    }
    qsort_r(listing.candidates, listing.count, sizeof(struct candidate), compare_candidates,
            (void *)query_needs(query));
    buffer_byte(rows, '[');
    struct query_page page = {.max_rows = INT32_MAX,
                              .max_bytes = INT32_MAX,
                              .should_pause = never,
                              .must_stop = never,
                              .rows = rows};
    struct query_source source = {.visit = visit_all, .context = &listing};
    assert_ok(query_run_page(query, &source, &page, &test_err));
    assert_int_equal(page.next.len, 0);
    buffer_free(&page.next);
    arena_free(&arena);
}

void item_model_free(struct item_model *model)
{
    for (size_t i = 0; i < COUNT_OF(model->items); i++) {
        buffer_free(&model->items[i].text);
    }
}
