/* A new copy is filled in the order of places. Each page first takes the logs up to its snapshot,
 * for the places that the copy has, and only then scans on. So no snapshot outlasts a page, no row
 * is sent twice, and the logs need not reach back to the start of a long scan. */
#include "documents/search/deltas.h"

#include "documents/account.h"
#include "documents/change.h"
#include "documents/delta.h"
#include "documents/search/feed.h"

struct range_cursor {
    struct feed_place place;
    uint64_t goal; /* The position to stop at. */
};

struct cursor {
    struct key_span scanned; /* Its end is absent once the copy has every place. */
    struct horizon horizon;  /* When the goals were set. */
    struct range_cursor ranges[MAX_RANGES_PER_CONTAINER];
};

struct paging {
    const struct delta_request *request;
    struct reading reading;
    struct cursor cursor;
    struct buffer rows;
    size_t bytes_read;
    size_t ordinal; /* Of the range that is being read. */
    enum rc rc;
    struct err *err;
};

/* A namesake in this account or another has a different one. */
static void put_identity(struct buffer *out, struct documents *documents,
                         const struct resource *container)
{
    put_fixed(out, documents_account_id(documents), sizeof(uint64_t));
    put_varint(out, container->number);
    version_name_put(out, container->created);
}

static void put_cursor(struct buffer *out, const struct cursor *cursor, size_t range_count)
{
    put_optional(out, cursor->scanned.end);
    horizon_put(out, cursor->horizon);
    for (size_t i = 0; i < range_count; i++) {
        put_varint(out, cursor->ranges[i].place.origin);
        put_varint(out, cursor->ranges[i].place.position);
        put_varint(out, cursor->ranges[i].goal);
    }
}

static bool take_cursor(struct slice bytes, size_t range_count, struct cursor *out)
{
    struct reader reader = {.rest = bytes};
    out->scanned.end = take_optional(&reader);
    out->horizon = horizon_take(&reader);
    for (size_t i = 0; i < range_count; i++) {
        out->ranges[i].place.origin = (uint32_t)take_varint(&reader);
        out->ranges[i].place.position = take_varint(&reader);
        out->ranges[i].goal = take_varint(&reader);
    }
    return !reader.failed && reader.rest.len == 0;
}

/* It cannot if it is of another container or region, from a future that a restore has undone, or
 * older than the logs. */
static enum rc resume(struct paging *paging, struct slice identity, bool *can_resume)
{
    struct reading *reading = &paging->reading;
    struct slice given = paging->request->cursor;
    *can_resume =
        slice_starts_with(given, identity) &&
        take_cursor(slice_after(given, identity.len), reading->range_count, &paging->cursor);
    for (size_t i = 0; i < reading->range_count && *can_resume; i++) {
        const struct range_reading *part = &reading->ranges[i];
        struct feed_place place = paging->cursor.ranges[i].place;
        TRY(feed_is_own_place(reading, part, place, can_resume, paging->err));
        *can_resume = *can_resume && place.position >= log_trimmed_in(part->log_state);
    }
    return RC_OK;
}

static void start_over(struct paging *paging)
{
    paging->cursor.scanned.end = SLICE("");
    for (size_t i = 0; i < paging->reading.range_count; i++) {
        paging->cursor.ranges[i].place.position = paging->reading.ranges[i].view.position;
    }
}

/* Goals that were set under another origin may have been undone by a restore, so they lapse. */
static enum rc set_goals(struct paging *paging)
{
    const struct reading *reading = &paging->reading;
    struct cursor *cursor = &paging->cursor;
    bool takes_aim = paging->request->takes_aim || cursor->scanned.end.ptr;
    for (size_t i = 0; i < reading->range_count; i++) {
        struct range_cursor *range = &cursor->ranges[i];
        struct range_note note;
        TRY(range_note_decode(log_note_in(reading->ranges[i].log_state), &note, paging->err));
        takes_aim |=
            range->place.origin != note.writer || range->goal > reading->ranges[i].view.position;
        range->place.origin = note.writer;
    }
    for (size_t i = 0; i < reading->range_count && takes_aim; i++) {
        cursor->ranges[i].goal = reading->ranges[i].view.position;
        cursor->horizon = reading->horizon;
    }
    return RC_OK;
}

static bool has_room(const struct paging *paging)
{
    return paging->bytes_read < paging->request->max_bytes;
}

static void add_row(struct paging *paging, const struct version *version, bool is_removed)
{
    struct delta_row row = {
        .is_removed = is_removed,
        .key = version->position << ORDINAL_BITS | paging->ordinal,
        .written_second = version->written_ms / SECOND_MS,
        .ttl = version->ttl,
        .body = version->body,
    };
    delta_row_put(&paging->rows, &row);
}

static enum rc add_change(struct paging *paging, struct slice logged)
{
    struct item_change change;
    TRY(item_change_decode(logged, &change, paging->err));
    if (!change.alters_item || !places_hold(paging->cursor.scanned, change_place(&change))) {
        return RC_OK;
    }
    if (change.replaced.len > 0) {
        struct version replaced;
        TRY(item_decode(change.replaced, &replaced, paging->err));
        add_row(paging, &replaced, true);
    }
    if (change.version.body.len > 0) {
        add_row(paging, &change.version, false);
    }
    return RC_OK;
}

static bool visit_change(void *context, const struct log_change *logged)
{
    struct paging *paging = context;
    struct range_cursor *range = &paging->cursor.ranges[paging->ordinal];
    paging->rc = add_change(paging, logged->bytes);
    paging->bytes_read += logged->bytes.len;
    range->place.position = logged->position;
    return paging->rc == RC_OK && has_room(paging) && logged->position < range->goal;
}

static enum rc read_log(struct paging *paging, size_t ordinal)
{
    const struct reading *reading = &paging->reading;
    const struct range_cursor *range = &paging->cursor.ranges[ordinal];
    struct log_scan scan = {
        .range = reading->ranges[ordinal].range->id,
        .after = range->place.position,
        .visit = visit_change,
        .context = paging,
        .snapshot = reading->snapshot,
        .expected_bytes = paging->request->max_bytes,
    };
    paging->ordinal = ordinal;
    enum rc rc = log_read(reading->store, &scan, paging->err);
    if (rc == RC_NOT_FOUND || (rc == RC_OK && range->place.position == scan.after)) {
        return err_set(paging->err, RC_CORRUPT, "a range's log lacks changes that it should have");
    }
    return rc == RC_OK ? paging->rc : rc;
}

static bool visit_item(void *context, const struct found_item *item)
{
    struct paging *paging = context;
    if (!has_room(paging)) {
        paging->cursor.scanned.end = arena_copy(&paging->reading.arena, item->place);
        return false;
    }
    paging->ordinal = item->range->ordinal;
    paging->bytes_read += item->version.body.len;
    add_row(paging, &item->version, false);
    return true;
}

static enum rc scan_on(struct paging *paging)
{
    struct reading *reading = &paging->reading;
    reading->places.first = paging->cursor.scanned.end;
    reading->horizon = (struct horizon){0}; /* The log will remove the expired items too. */
    reading->reads_once = true;
    paging->cursor.scanned.end = SLICE_NONE;
    return reading_scan(reading, (struct item_visitor){visit_item, paging}, paging->err);
}

static enum rc fill_page(struct paging *paging, struct slice identity, struct delta *delta)
{
    const struct reading *reading = &paging->reading;
    struct cursor *cursor = &paging->cursor;
    bool can_resume = false;
    TRY(resume(paging, identity, &can_resume));
    if (!can_resume) {
        start_over(paging);
    }
    TRY(set_goals(paging));
    bool is_at_goals = true;
    for (size_t i = 0; i < reading->range_count; i++) {
        const struct range_cursor *range = &cursor->ranges[i];
        if (range->place.position < range->goal && has_room(paging)) {
            TRY(read_log(paging, i));
        }
        is_at_goals = is_at_goals && range->place.position >= range->goal;
        delta->changes_left += reading->ranges[i].view.position - range->place.position;
    }
    if (is_at_goals && cursor->scanned.end.ptr && has_room(paging)) {
        TRY(scan_on(paging));
    }
    delta->starts_over = !can_resume;
    delta->is_whole = is_at_goals && !cursor->scanned.end.ptr;
    delta->horizon = cursor->horizon;
    return RC_OK;
}

enum rc documents_read_delta(struct documents *documents, const struct delta_request *request,
                             struct buffer *out, struct err *err)
{
    struct paging paging = {.request = request, .err = err};
    struct delta delta = {0};
    struct buffer cursor = {0};
    put_identity(&cursor, documents, request->container);
    enum rc rc = reading_open_exactly(&paging.reading, documents, request->container,
                                      (struct key_span){SLICE("")}, err);
    if (rc == RC_OK) {
        rc = fill_page(&paging, buffer_slice(&cursor), &delta);
    }
    if (rc == RC_OK) {
        put_cursor(&cursor, &paging.cursor, paging.reading.range_count);
        delta.cursor = buffer_slice(&cursor);
        delta.rows = buffer_slice(&paging.rows);
        delta_put(out, &delta);
    }
    buffer_free(&paging.rows);
    buffer_free(&cursor);
    return reading_close(&paging.reading, rc, err);
}
