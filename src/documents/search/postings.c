#include "documents/search/postings.h"

/* Rows fetched at once for one span, and for all the spans of a merge together. */
enum {
    MIN_FETCHED_ROWS = 4,
    MAX_FETCHED_ROWS = 2048,
    MAX_ROWS_HELD = 65536
};

/* A merge gives a milestone for one in this many of the rows that it leaves out. */
enum {
    ROWS_BETWEEN_MILESTONES = 256
};

static const size_t MAX_COLLECTED_BYTES = 32 * MIB;

struct visiting {
    struct reading *reading;
    struct range *range;
    struct posting_visitor visitor;
    bool wanted;
    enum rc rc;
    struct err *err;
};

static bool visit_term(void *context, struct slice term, struct slice place)
{
    struct visiting *visiting = context;
    visiting->reading->costs.index_rows++;
    visiting->rc = reading_step(visiting->reading, visiting->err);
    visiting->wanted = visiting->rc == RC_OK;
    if (visiting->wanted && places_hold(visiting->reading->places, place)) {
        struct posting posting = {visiting->range, place,
                                  slice_after(term, term.len - TERM_NUMBER_SIZE)};
        visiting->wanted = visiting->visitor.visit(visiting->visitor.context, &posting);
    }
    return visiting->wanted;
}

static bool wants_preview(const struct reading *reading, size_t span_count)
{
    return store_wants_preview(reading->store, reading->range_count * span_count);
}

/* Tells the store that these spans will be scanned in every range. */
static enum rc preview(struct reading *reading, const struct term_span *wanted, size_t wanted_count,
                       bool descending, struct err *err)
{
    if (!wants_preview(reading, wanted_count)) {
        return RC_OK;
    }
    struct arena arena = {0};
    size_t room = min_u64(reading->range_count * wanted_count, STORE_PREVIEWED_SPANS);
    struct key_span *spans = arena_alloc(&arena, room * sizeof *spans);
    struct store_preview all = {spans, 0, descending};
    for (size_t i = 0; i < reading->range_count; i++) {
        const struct index *index = reading->ranges[i].view.index;
        size_t stored_spans = index->stored_through > 0 ? wanted_count : 0;
        for (size_t span = 0; span < stored_spans && all.count < room; span++) {
            spans[all.count++] = index_stored_span(index, wanted[span].terms, &arena);
        }
    }
    enum rc rc = store_snapshot_preview(reading->store, reading->snapshot, all, err);
    arena_free(&arena);
    return rc;
}

enum rc postings_visit(struct reading *reading, const struct access *access, size_t expected,
                       struct posting_visitor visitor, struct err *err)
{
    TRY(preview(reading, access->spans, access->count, false, err));
    struct visiting visiting = {.reading = reading, .visitor = visitor, .wanted = true, .err = err};
    struct index_scan scan = {.expected_rows = expected, .visit = visit_term, .context = &visiting};
    for (size_t i = 0; i < reading->range_count; i++) {
        visiting.range = reading->ranges[i].range;
        for (size_t span = 0; span < access->count && visiting.wanted; span++) {
            scan.terms = access->spans[span].terms;
            scan.one_value = access->spans[span].one_value;
            TRY(reading_step(reading, err));
            TRY(index_view_scan(&reading->ranges[i].view, &scan, err));
        }
    }
    return visiting.rc;
}

/* Its memory is its own, so a list that turns out too long leaves nothing behind. */
struct collecting {
    struct arena arena;
    struct buffer postings;
    size_t bytes;
    size_t room;
    bool complete;
};

static struct posting copy_posting(const struct posting *posting, struct arena *arena)
{
    return (struct posting){posting->range, arena_copy(arena, posting->place),
                            arena_copy(arena, posting->position)};
}

static bool collect(void *context, const struct posting *posting)
{
    struct collecting *collecting = context;
    collecting->bytes += posting->place.len;
    collecting->complete = collecting->room-- > 0 && collecting->bytes <= MAX_COLLECTED_BYTES;
    if (collecting->complete) {
        struct posting copy = copy_posting(posting, &collecting->arena);
        buffer_append(&collecting->postings, slice_of(&copy, sizeof copy));
    }
    return collecting->complete;
}

static int compare_positions(const void *a, const void *b)
{
    return slice_compare(((const struct posting *)a)->position,
                         ((const struct posting *)b)->position);
}

enum rc postings_collect(struct reading *reading, const struct access *access, size_t limit,
                         struct arena *arena, struct posting_list *out, struct err *err)
{
    struct collecting collecting = {.room = limit, .complete = true};
    enum rc rc = postings_visit(reading, access, limit + 1,
                                (struct posting_visitor){collect, &collecting}, err);
    *out = (struct posting_list){.complete = rc == RC_OK && collecting.complete};
    size_t count = out->complete ? collecting.postings.len / sizeof(struct posting) : 0;
    if (count > 0) {
        struct posting *found = (struct posting *)(void *)collecting.postings.data;
        qsort(found, count, sizeof *found, compare_positions);
        out->postings = arena_alloc(arena, count * sizeof *found);
        for (size_t i = 0; i < count; i++) {
            if (i == 0 || compare_positions(&found[i - 1], &found[i]) != 0) {
                out->postings[out->count++] = copy_posting(&found[i], arena);
            }
        }
    }
    buffer_free(&collecting.postings);
    arena_free(&collecting.arena);
    return rc;
}

/* One span of one range, fetched a few rows at a time. */
struct cursor {
    struct range_reading *part;
    struct term_span span;
    struct buffer bound; /* Where the next fetch starts; the span's end if going down. */
    bool exhausted;
    size_t fetch_rows;
    size_t room;
    struct buffer fetched; /* Each term and place, with their lengths. */
    struct reader unread;
    uint64_t rows_left_out;
    struct posting current;
};

struct merger {
    struct reading *reading;
    bool descending;
    size_t max_fetch_rows;
    struct cursor **heap; /* Those that have a current posting, the next one first. */
    size_t count;
};

static bool keep_row(void *context, struct slice term, struct slice place)
{
    struct cursor *cursor = context;
    put_sized(&cursor->fetched, term);
    put_sized(&cursor->fetched, place);
    return --cursor->room > 0;
}

static struct key_span terms_left(const struct merger *merger, const struct cursor *cursor)
{
    struct key_span terms = cursor->span.terms;
    *(merger->descending ? &terms.end : &terms.first) = buffer_slice(&cursor->bound);
    return terms;
}

static enum rc fetch(const struct merger *merger, struct cursor *cursor, struct err *err)
{
    struct index_scan scan = {terms_left(merger, cursor), merger->descending, cursor->fetch_rows,
                              keep_row, cursor};
    scan.one_value = cursor->span.one_value && !merger->descending &&
                     cursor->bound.len == cursor->span.terms.first.len;
    cursor->room = cursor->fetch_rows;
    cursor->fetched.len = 0;
    TRY(index_view_scan(&cursor->part->view, &scan, err));
    cursor->exhausted = cursor->room > 0;
    cursor->unread = (struct reader){.rest = buffer_slice(&cursor->fetched)};
    cursor->fetch_rows = min_u64(2 * cursor->fetch_rows, merger->max_fetch_rows);
    return RC_OK;
}

/* Leaves current.range NULL at the end. */
static enum rc advance(const struct merger *merger, struct cursor *cursor, struct err *err)
{
    cursor->current.range = NULL;
    while (!cursor->current.range && (cursor->unread.rest.len > 0 || !cursor->exhausted)) {
        TRY(reading_step(merger->reading, err));
        if (cursor->unread.rest.len == 0) {
            TRY(fetch(merger, cursor, err));
            continue;
        }
        struct slice term = take_sized(&cursor->unread);
        struct slice place = take_sized(&cursor->unread);
        if (cursor->unread.rest.len == 0) {
            cursor->bound.len = 0;
            buffer_append(&cursor->bound, term);
            buffer_append(&cursor->bound, merger->descending ? SLICE_NONE : SLICE("\0"));
        }
        merger->reading->costs.index_rows++;
        bool is_wanted = places_hold(merger->reading->places, place);
        if (is_wanted || ++cursor->rows_left_out % ROWS_BETWEEN_MILESTONES == 0) {
            cursor->current = (struct posting){cursor->part->range, is_wanted ? place : SLICE_NONE,
                                               slice_after(term, cursor->span.shared)};
        }
    }
    return RC_OK;
}

static bool comes_before(const struct merger *merger, size_t a, size_t b)
{
    int order = compare_positions(&merger->heap[a]->current, &merger->heap[b]->current);
    return merger->descending ? order > 0 : order < 0;
}

static void sift_down(struct merger *merger, size_t place)
{
    for (size_t child = 2 * place + 1; child < merger->count; child = 2 * place + 1) {
        if (child + 1 < merger->count && comes_before(merger, child + 1, child)) {
            child++;
        }
        if (!comes_before(merger, child, place)) {
            return;
        }
        struct cursor *lower = merger->heap[child];
        merger->heap[child] = merger->heap[place];
        merger->heap[place] = lower;
        place = child;
    }
}

static void start_cursor(struct cursor *cursor, const struct posting_stream *stream)
{
    struct key_span terms = cursor->span.terms;
    struct slice limit = stream->descending ? terms.end : terms.first;
    if (stream->from.len > 0) {
        buffer_append(&cursor->bound, slice_head(terms.first, cursor->span.shared));
        buffer_append(&cursor->bound, stream->from);
        buffer_append(&cursor->bound, stream->descending ? SLICE("\0") : SLICE_NONE);
    }
    int order = slice_compare(buffer_slice(&cursor->bound), limit);
    if (stream->from.len == 0 || (stream->descending ? order > 0 : order < 0)) {
        cursor->bound.len = 0;
        buffer_append(&cursor->bound, limit);
    }
}

/* Every range's cursors start as the first range's do. One value's terms may well be few. */
static enum rc preview_starts(const struct merger *merger, const struct cursor *cursors,
                              size_t span_count, struct err *err)
{
    if (!wants_preview(merger->reading, span_count) ||
        !(cursors->span.one_value || cursors->fetch_rows <= STORE_PREVIEWED_ROWS)) {
        return RC_OK;
    }
    struct term_span *spans = mem_zeroed(span_count, sizeof *spans);
    for (size_t i = 0; i < span_count; i++) {
        spans[i].terms = terms_left(merger, &cursors[i]);
    }
    enum rc rc = preview(merger->reading, spans, span_count, merger->descending, err);
    free(spans);
    return rc;
}

static enum rc start_all(struct merger *merger, struct cursor *cursors, size_t total,
                         const struct posting_stream *stream, struct err *err)
{
    for (size_t i = 0; i < total; i++) {
        struct cursor *cursor = &cursors[i];
        cursor->part = &merger->reading->ranges[i / stream->span_count];
        cursor->span = stream->spans[i % stream->span_count];
        /* Twice its share, so that one fetch is usually enough. */
        size_t share = total == 1 ? stream->expected + 1 : 2 * stream->expected / total;
        cursor->fetch_rows = min_u64(max_u64(share, MIN_FETCHED_ROWS), merger->max_fetch_rows);
        start_cursor(cursor, stream);
    }
    TRY(preview_starts(merger, cursors, stream->span_count, err));
    for (size_t i = 0; i < total; i++) {
        struct cursor *cursor = &cursors[i];
        TRY(advance(merger, cursor, err));
        if (cursor->current.range) {
            merger->heap[merger->count++] = cursor;
        }
    }
    for (size_t place = merger->count / 2; place > 0; place--) {
        sift_down(merger, place - 1);
    }
    return RC_OK;
}

static enum rc drain(struct merger *merger, struct buffer *last, struct posting_visitor visitor,
                     struct err *err)
{
    while (merger->count > 0) {
        struct cursor *next = merger->heap[0];
        if (!slice_equal(buffer_slice(last), next->current.position)) {
            last->len = 0;
            buffer_append(last, next->current.position);
            if (!visitor.visit(visitor.context, &next->current)) {
                break;
            }
        }
        TRY(advance(merger, next, err));
        if (!next->current.range) {
            merger->heap[0] = merger->heap[--merger->count];
        }
        sift_down(merger, 0);
    }
    return RC_OK;
}

enum rc postings_merge(struct reading *reading, const struct posting_stream *stream,
                       struct posting_visitor visitor, struct err *err)
{
    size_t total = reading->range_count * stream->span_count;
    struct cursor *cursors = mem_zeroed(total, sizeof *cursors);
    struct merger merger = {
        .reading = reading,
        .descending = stream->descending,
        .max_fetch_rows =
            min_u64(max_u64(MAX_ROWS_HELD / max_u64(total, 1), MIN_FETCHED_ROWS), MAX_FETCHED_ROWS),
        .heap = mem_zeroed(total, sizeof(struct cursor *)),
    };
    struct buffer last = {0};
    enum rc rc = start_all(&merger, cursors, total, stream, err);
    if (rc == RC_OK) {
        rc = drain(&merger, &last, visitor, err);
    }
    for (size_t i = 0; i < total; i++) {
        buffer_free(&cursors[i].bound);
        buffer_free(&cursors[i].fetched);
    }
    buffer_free(&last);
    free(merger.heap);
    free(cursors);
    return rc;
}
