/* page.c: runs a query for one page.
 *
 * Rows come in stretches. A stretch starts at a position that a later page can go back to, and
 * gives the same rows when it is run again, so a continuation is a position and a number of rows to
 * skip. A stretch is usually one item, or one group or distinct row of a query that gathers. For
 * DISTINCT with ORDER BY, it is as many items as have to be seen together to find their repeats. */
#include "query/compiled.h"

#include "base/binary.h"
#include "query/continuation.h"
#include "query/evaluate.h"
#include "query/leftovers.h"
#include "query/set.h"

struct pager {
    struct item_reader reader;
    struct sink rows;
    struct run run;
    const struct query *query;
    const struct query_source *source;
    struct query_page *page;
    size_t rows_start; /* In page->rows. */
    struct continuation from;

    struct sink *item_sink;
    struct slice item_text;
    bool ended; /* The select wants no more items. */

    size_t stretch_count;
    struct buffer position; /* Of the current stretch. */
    uint64_t stretch_rows;
    uint64_t skip;
    uint64_t passed;

    bool removes_repeats; /* DISTINCT with ORDER BY. */
    bool remembers_rows;  /* Repeats may be anywhere in this stretch, not just adjacent. */
    struct value_set seen;
    char last_row[DIGEST_SIZE];
    bool has_last_row;

    /* Once the page is full, it takes the rows: each one's position, how many of its stretch come
     * before it, and its text. A last one without text says where to go on from. */
    struct leftover *leftover;
    struct buffer row_text;
};

/* Returns false, as whatever calls it then does. */
static bool end_page(struct pager *pager)
{
    struct continuation next = {
        .gathered = pager->query->gatherer != NULL,
        .position = buffer_slice(&pager->position),
        .skip = pager->stretch_rows,
        .passed = pager->passed,
        .first_page_ms = pager->run.first_page_ms,
        .last_row = slice_of(pager->last_row, pager->has_last_row ? DIGEST_SIZE : 0),
        .leftover = pager->leftover ? pager->leftover->key.name : 0,
    };
    continuation_write(&pager->page->next, &next);
    return false;
}

static void set_place(struct pager *pager, struct slice position, uint64_t stretch_rows)
{
    pager->stretch_rows = stretch_rows;
    pager->position.len = 0;
    buffer_append(&pager->position, position);
}

static void start_stretch(struct pager *pager, struct slice position)
{
    /* If what the last page stopped in has gone, there is nothing to skip. */
    bool resumes = pager->stretch_count++ == 0 && slice_equal(position, pager->from.position);
    pager->skip = resumes ? pager->from.skip : 0;
    set_place(pager, position, 0);
}

static bool is_time_to_pause(const struct query_page *page)
{
    return page->should_pause && page->should_pause(page->clock);
}

/* Not for a page that would have to read everything again to go on. */
static bool wants_pause(const struct pager *pager)
{
    return !pager->query->gatherer && is_time_to_pause(pager->page);
}

/* It lasts until the next call. */
static struct slice text_of(struct pager *pager, const struct json *row)
{
    if (pager->query->needs.returns_items) {
        return pager->item_text;
    }
    pager->row_text.len = 0;
    if (run_can_write(&pager->run, row)) {
        json_write(&pager->row_text, row);
    }
    return buffer_slice(&pager->row_text);
}

static bool has_all_rows(const struct query_page *page)
{
    return page->row_count > 0 && page->row_count >= page->max_rows;
}

/* False if it does not fit. */
static bool write_row(struct pager *pager, struct slice text)
{
    struct query_page *page = pager->page;
    size_t bytes = page->rows->len - pager->rows_start + strlen(",") + text.len;
    if (has_all_rows(page) || (page->row_count > 0 && bytes > page->max_bytes)) {
        return false;
    }
    json_write_separator(page->rows);
    buffer_append(page->rows, text);
    page->row_count++;
    return true;
}

/* False if no more are to be kept. */
static bool keep_row(struct pager *pager, struct slice text)
{
    struct buffer *kept = &pager->leftover->rows;
    bool stops = kept->len > 0 && (leftovers_is_full(pager->page->leftovers, pager->leftover) ||
                                   is_time_to_pause(pager->page));
    put_sized(kept, buffer_slice(&pager->position));
    put_varint(kept, pager->stretch_rows);
    put_optional(kept, stops ? SLICE_NONE : text);
    return !stops;
}

/* False if no more rows are wanted. */
static bool place_row(struct pager *pager, const struct json *row)
{
    const struct query_page *page = pager->page;
    if (pager->leftover) {
        return keep_row(pager, text_of(pager, row));
    }
    if (!has_all_rows(page) && write_row(pager, text_of(pager, row))) {
        return true;
    }
    if (page->leftovers && pager->query->gatherer && !pager->removes_repeats) {
        pager->leftover = leftover_new(page->question, pager->passed, page->now_ms);
    }
    end_page(pager);
    return pager->leftover && keep_row(pager, text_of(pager, row));
}

static bool is_repeat(struct pager *pager, const struct json *row, char digest[DIGEST_SIZE])
{
    struct run *run = &pager->run;
    if (pager->remembers_rows) {
        bool added = false;
        set_add(run, &run->gathered, &pager->seen, row, 1, &added);
        return !added;
    }
    value_digest(run, row, digest);
    return pager->has_last_row && memcmp(digest, pager->last_row, DIGEST_SIZE) == 0;
}

static bool is_complete(const struct pager *pager)
{
    const struct query *query = pager->query;
    return query->limit != NO_LIMIT &&
           (query->limit == 0 || pager->passed >= query->offset + query->limit);
}

static bool take_row(struct sink *sink, const struct json *row)
{
    struct pager *pager = CONTAINER_OF(sink, struct pager, rows);
    char digest[DIGEST_SIZE] = {0};
    if (pager->removes_repeats && is_repeat(pager, row, digest)) {
        return true;
    }
    if (pager->stretch_rows < pager->skip) {
        pager->stretch_rows++;
        return true;
    }
    if (pager->stretch_rows > pager->skip && !pager->remembers_rows && wants_pause(pager)) {
        return end_page(pager);
    }
    if (pager->passed >= pager->query->offset && !place_row(pager, row)) {
        return false;
    }
    pager->passed++;
    pager->stretch_rows++;
    pager->has_last_row = pager->removes_repeats && !pager->remembers_rows;
    memcpy(pager->last_row, digest, DIGEST_SIZE);
    return !is_complete(pager);
}

/* Arrays and objects tie in the sort, so equal ones need not be adjacent. */
static bool sorts_by_container(const struct pager *pager)
{
    struct query_path path = pager->query->needs.order[0].path;
    const struct json *value = &pager->run.item;
    for (size_t i = 0; i < path.count; i++) {
        value = json_get(value, path.steps[i]);
    }
    return value_is_container(value);
}

/* False if the page ends here. Its first stretch never ends it, so every page gets somewhere. */
static bool move_to(struct pager *pager, struct slice position)
{
    start_stretch(pager, position);
    return pager->stretch_count > 1 && wants_pause(pager) ? end_page(pager) : true;
}

/* False if the page ends at this position, where there is no item. */
static bool pass_position(struct pager *pager, struct slice position)
{
    return pager->query->gatherer || pager->remembers_rows || move_to(pager, position);
}

/* False if the page ends before this item. */
static bool place_item(struct pager *pager, struct slice position)
{
    const struct query *query = pager->query;
    if (query->gatherer || (pager->removes_repeats && !query->repeats_are_adjacent)) {
        return true;
    }
    bool remembers_rows = pager->removes_repeats && sorts_by_container(pager);
    if (remembers_rows && pager->remembers_rows) {
        return true;
    }
    pager->remembers_rows = remembers_rows;
    return move_to(pager, position);
}

static bool load_item(struct pager *pager, struct slice text, bool satisfies)
{
    const struct query *query = pager->query;
    struct run *run = &pager->run;
    scratch_reset(&run->for_item);
    pager->item_text = text;
    run->item_passes_filter = query->filter_is_condition && (satisfies || !query->select->filter);
    if (run->item_passes_filter && (query->needs.returns_items || query->only_counts)) {
        run->item = value_object(NULL, 0); /* Nothing will look inside. */
    } else if (query_parse_item(&query->needs, text, run->for_item.arena, &run->item, run->err) !=
               RC_OK) {
        err_prefix(run->err, "read a stored item");
        run->rc = run->err->code = RC_CORRUPT;
    }
    return run_step(run, 1 + text.len / BYTES_PER_STEP);
}

static bool take_item(struct pager *pager, const struct source_item *item)
{
    if (!item->text.ptr) {
        return pass_position(pager, item->position);
    }
    return load_item(pager, item->text, item->satisfies) && place_item(pager, item->position) &&
           pager->item_sink->take(pager->item_sink, &pager->run.item);
}

static bool visit_item(void *visitor, const struct source_item *item)
{
    struct pager *pager = visitor;
    pager->ended = pager->ended || !take_item(pager, item);
    return !pager->ended;
}

/* One more than fits, to learn whether there is another page. */
static size_t expected_items(const struct pager *pager)
{
    const struct query *query = pager->query;
    if (query->gatherer || pager->removes_repeats || pager->page->max_rows >= UINT32_MAX) {
        return 0;
    }
    uint64_t end = max_u64(pager->passed, query->offset) + pager->page->max_rows + 1;
    if (query->limit != NO_LIMIT) {
        end = min_u64(end, query->offset + query->limit);
    }
    return end - pager->passed;
}

static bool read_items(struct item_reader *reader, struct sink *sink)
{
    struct pager *pager = CONTAINER_OF(reader, struct pager, reader);
    const struct query_source *source = pager->source;
    struct slice from = pager->query->gatherer ? SLICE_NONE : pager->from.position;
    pager->item_sink = sink;
    struct err err;
    enum rc rc =
        source->visit(source->context, from, expected_items(pager), visit_item, pager, &err);
    if (rc != RC_OK) {
        run_fail(&pager->run, rc, "%s", err.text);
    }
    return !pager->ended && rc == RC_OK;
}

static bool start_gathered_row(struct item_reader *reader, const struct select *select,
                               struct slice rank)
{
    struct pager *pager = CONTAINER_OF(reader, struct pager, reader);
    if (select != pager->query->gatherer) {
        return true;
    }
    if (slice_compare(rank, pager->from.position) < 0) {
        return false;
    }
    start_stretch(pager, rank);
    return true;
}

/* False if the source would have to visit the items anyway. */
static bool answer_from_count(struct pager *pager)
{
    const struct query *query = pager->query;
    const struct query_source *source = pager->source;
    struct run *run = &pager->run;
    if (!query->only_counts || !query->filter_is_condition || !source->count) {
        return false;
    }
    bool counted = false;
    uint64_t count = 0;
    run->rc = source->count(source->context, &counted, &count, run->err);
    if (run->rc != RC_OK || !counted) {
        return run->rc != RC_OK;
    }
    for (const struct expr *call = query->select->aggregates; call; call = call->next_aggregate) {
        run->slots[call->slot] = value_number((double)count);
    }
    struct json row = evaluate(run, query->select->value);
    if (value_is_defined(&row)) {
        take_row(&pager->rows, &row);
    }
    return true;
}

/* False if an earlier page has left no rows for this one. */
static bool answer_from_leftover(struct pager *pager)
{
    const struct query_page *page = pager->page;
    struct leftover_key key = {pager->from.leftover, page->question, pager->passed};
    struct leftover *leftover = key.name != 0 && page->leftovers
                                    ? leftovers_take(page->leftovers, key, page->now_ms)
                                    : NULL;
    if (!leftover) {
        return false;
    }
    struct reader kept = {.rest = slice_after(buffer_slice(&leftover->rows), leftover->read_bytes)};
    while (kept.rest.len > 0) {
        struct slice position = take_sized(&kept);
        uint64_t stretch_rows = take_varint(&kept);
        struct slice text = take_optional(&kept);
        if (!text.ptr || !write_row(pager, text)) {
            pager->leftover = text.ptr ? leftover : NULL;
            set_place(pager, position, stretch_rows);
            end_page(pager);
            break;
        }
        leftover->key.passed = ++pager->passed;
        leftover->read_bytes = leftover->rows.len - kept.rest.len;
    }
    if (!pager->leftover) {
        leftover_free(leftover);
    }
    return true;
}

static bool resume(struct pager *pager, struct arena *arena)
{
    struct continuation *from = &pager->from;
    if (!continuation_parse(pager->page->continuation, arena, from) ||
        from->gathered != (pager->query->gatherer != NULL) || from->passed > INT64_MAX ||
        (from->last_row.len != 0 && from->last_row.len != DIGEST_SIZE)) {
        return false;
    }
    pager->passed = from->passed;
    pager->run.first_page_ms = from->first_page_ms;
    pager->has_last_row = from->last_row.len > 0;
    memcpy(pager->last_row, from->last_row.ptr, from->last_row.len);
    return true;
}

enum rc query_run_page(struct query *query, const struct query_source *source,
                       struct query_page *page, struct err *err)
{
    struct pager pager = {
        .reader = {read_items, start_gathered_row},
        .rows = {take_row},
        .query = query,
        .source = source,
        .page = page,
        .rows_start = page->rows->len,
        .removes_repeats = query->select->distinct && !select_gathers(query->select),
    };
    pager.remembers_rows = pager.removes_repeats && !query->repeats_are_adjacent;
    struct run *run = &pager.run;
    run_init(run, query->slot_count, page->now_ms, err);
    run->must_stop = page->must_stop;
    run->clock = page->clock;
    run->reader = &pager.reader;
    page->row_count = 0;
    page->next.len = 0;

    if (page->continuation.len > 0 && !resume(&pager, run->gathered.arena)) {
        run_fail(run, RC_INVALID, "the continuation token is malformed or is not this query's");
    } else if (!is_complete(&pager) && !answer_from_leftover(&pager) &&
               !answer_from_count(&pager)) {
        /* Rows that come before any position form a stretch from the beginning. */
        pager.skip = pager.from.position.len == 0 ? pager.from.skip : 0;
        select_rows(run, query->select, &pager.rows);
    }
    if (run->rc != RC_OK) {
        page->rows->len = pager.rows_start;
        page->row_count = 0;
        buffer_free(&page->next);
        leftover_free(pager.leftover);
    } else if (pager.leftover) {
        leftovers_put(page->leftovers, pager.leftover);
    }
    buffer_free(&pager.row_text);
    set_clear(&pager.seen);
    buffer_free(&pager.position);
    return run_finish(run);
}
