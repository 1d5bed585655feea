#include "documents/search/feed.h"

#include "documents/account.h"
#include "documents/change.h"
#include "documents/replica/exchange.h"
#include "documents/search/access.h"
#include "documents/search/partition_changes.h"

enum {
    POSITION_SIZE = 8,
    ROWS_BETWEEN_LOOKS_AT_THE_CLOCK = 1024,
    FIRST_BATCH_LIMIT = 16
};

struct feeding {
    struct feed_page *page;
    struct reading *reading;
    struct range *range;
    uint64_t end;             /* The last position that the reading can see. */
    uint64_t transaction_end; /* Of the last row. */
    struct loader loader;
    enum rc rc;
    struct err *err;
};

/* Stops the page before this position, unless that would split a transaction. */
static bool stop_before(struct feeding *feeding, uint64_t position)
{
    if (position > feeding->transaction_end && feeding->page->caught_up) {
        feeding->page->place.position = position - 1;
        feeding->page->caught_up = false;
    }
    return !feeding->page->caught_up;
}

static bool takes_row(struct feeding *feeding, const struct version *version)
{
    struct feed_page *page = feeding->page;
    bool full = page->row_count >= page->max_rows ||
                (page->row_count > 0 && page->rows->len + version->body.len > page->max_bytes);
    if (full && stop_before(feeding, version->position)) {
        return false;
    }
    feeding->transaction_end = version->transaction_end;
    page->row_count++;
    json_write_separator(page->rows);
    return true;
}

/* A page that passes over many other partitions' changes ends early, perhaps empty. */
static bool is_time_to_pause(struct feeding *feeding)
{
    return ++feeding->reading->costs.index_rows % ROWS_BETWEEN_LOOKS_AT_THE_CLOCK == 0 &&
           feeding->page->should_pause(feeding->page->clock);
}

static bool add_latest(void *context, const struct found_item *item)
{
    struct feeding *feeding = context;
    struct buffer *rows = feeding->page->rows;
    if (item->version.written_ms < feeding->page->since_ms) {
        return true;
    }
    if (!takes_row(feeding, &item->version)) {
        return false;
    }
    item_write_json(rows, feeding->page->container, item->range, &item->version);
    rows->len--;
    json_write_name(rows, "_lsn");
    buffer_decimal(rows, item->version.transaction_end);
    buffer_byte(rows, '}');
    return true;
}

static bool visit_change_term(void *context, struct slice term, struct slice place)
{
    struct feeding *feeding = context;
    if (is_time_to_pause(feeding)) {
        loader_finish(&feeding->loader);
        if (feeding->loader.stopped ||
            stop_before(feeding, binary_load(term.ptr + TERM_INDEX_SIZE, POSITION_SIZE))) {
            return false;
        }
    }
    return !places_hold(feeding->reading->places, place) ||
           loader_add(&feeding->loader, &(struct posting){feeding->range, place});
}

static enum rc scan_changes(struct feeding *feeding, uint64_t after, struct index_scan scan)
{
    struct short_key first = {0};
    struct short_key end = {0};
    key_add(&first, INDEX_OF_CHANGES, TERM_INDEX_SIZE);
    key_add(&first, after + 1, POSITION_SIZE);
    key_add(&end, INDEX_OF_CHANGES + 1, TERM_INDEX_SIZE);
    scan.terms = (struct key_span){key_slice(&first), key_slice(&end)};
    return index_view_scan(&feeding->reading->ranges[0].view, &scan, feeding->err);
}

struct probe {
    struct feeding *feeding;
    struct arena arena;
    struct slice key;
};

static bool take_first(void *context, struct slice term, struct slice place)
{
    (void)term;
    struct probe *probe = context;
    probe->key = item_key(probe->feeding->range, place, &probe->arena);
    return false;
}

/* When the first item after a position came into view; NEVER if there is none. */
static enum rc time_after(struct feeding *feeding, uint64_t position, uint64_t *shown_ms)
{
    struct probe probe = {feeding};
    struct slice record;
    struct version version = {.shown_ms = NEVER};
    struct reading *reading = feeding->reading;
    struct store_get get = {reading->snapshot, FAMILY_DATA, 1, &probe.key, &record, &probe.arena};
    enum rc rc = scan_changes(
        feeding, position,
        (struct index_scan){.expected_rows = 1, .visit = take_first, .context = &probe});
    if (rc == RC_OK && probe.key.ptr) {
        rc = store_get(reading->store, &get, feeding->err);
        rc = rc == RC_OK ? item_decode(record, &version, feeding->err) : rc;
    }
    *shown_ms = version.shown_ms;
    arena_free(&probe.arena);
    return rc;
}

/* Those times rise with positions and are no earlier than the writes, so the start can be found by
 * halving. */
static enum rc find_start_time(struct feeding *feeding, uint64_t *after)
{
    for (uint64_t high = feeding->end; *after < high;) {
        uint64_t middle = *after + (high - *after) / 2;
        uint64_t shown_ms = 0;
        TRY(time_after(feeding, middle, &shown_ms));
        if (shown_ms < feeding->page->since_ms) {
            *after = middle + 1;
        } else {
            high = middle;
        }
    }
    return RC_OK;
}

static enum rc read_latest(struct feeding *feeding, uint64_t after)
{
    struct feed_page *page = feeding->page;
    if (page->start == FEED_FROM_BEGINNING && page->since_ms > 0) {
        TRY(find_start_time(feeding, &after));
    }
    feeding->loader = (struct loader){feeding->reading,
                                      {add_latest, feeding},
                                      min_u64(page->max_rows + 1, FIRST_BATCH_LIMIT),
                                      feeding->err};
    bool is_listed = false;
    enum rc rc = RC_OK;
    if (page->is_one_partition) {
        rc = partition_changes_load(&feeding->loader, after, page->max_rows, &is_listed);
    }
    if (rc == RC_OK && !is_listed) {
        rc = scan_changes(feeding, after,
                          (struct index_scan){.expected_rows = page->max_rows + 1,
                                              .visit = visit_change_term,
                                              .context = feeding});
    }
    feeding->loader.stopped |= rc != RC_OK;
    enum rc loaded = loader_finish(&feeding->loader);
    return rc == RC_OK ? loaded : rc;
}

/* A deletion has no body, so its metadata names the item. */
static enum rc write_identity(const struct feeding *feeding, const struct version *deleted)
{
    const struct partition_scheme *scheme = &feeding->page->container->settings.partitioning;
    struct buffer *out = feeding->page->rows;
    struct arena arena = {0};
    struct json item = {0};
    enum rc rc = item_parse(deleted, &arena, &item, feeding->err);
    json_write_name(out, "id");
    json_write_string(out, json_get_string(&item, "id"));
    buffer_text(out, ",\"partitionKey\":{");
    for (size_t i = 0; i < scheme->path_count; i++) {
        struct query_path path = scheme->paths[i];
        const struct json *value = path_follow(path, &item);
        if (value->type != JSON_UNDEFINED) {
            json_write_name(out, path.steps[path.count - 1].ptr);
            json_write(out, value);
        }
    }
    buffer_byte(out, '}');
    arena_free(&arena);
    return rc;
}

static enum rc write_change(const struct feeding *feeding, const struct item_change *change)
{
    const struct version *version = &change->version;
    struct buffer *out = feeding->page->rows;
    bool deletes = version->body.len == 0;
    bool creates = change->replaced.len == 0;
    buffer_text(out, "{\"current\":");
    if (deletes) {
        buffer_text(out, "{}");
    } else {
        item_write_json(out, feeding->page->container, feeding->range, version);
    }
    buffer_text(out, ",\"metadata\":{\"lsn\":");
    buffer_decimal(out, version->transaction_end);
    json_write_name(out, "crts");
    buffer_decimal(out, version->written_ms / SECOND_MS);
    json_write_name(out, "operationType");
    buffer_text(out, creates ? "\"create\"" : (deletes ? "\"delete\"" : "\"replace\""));
    struct version previous;
    if (!creates) {
        TRY(item_decode(change->replaced, &previous, feeding->err));
        json_write_name(out, "previousImageLSN");
        buffer_decimal(out, previous.transaction_end);
    }
    if (!creates && deletes) {
        json_write_name(out, "timeToLiveExpired");
        buffer_text(out, change->expired ? "true" : "false");
        TRY(write_identity(feeding, &previous));
    }
    buffer_text(out, "}}");
    return RC_OK;
}

static bool add_logged(void *context, const struct log_change *logged)
{
    struct feeding *feeding = context;
    struct item_change change;
    if (logged->position > feeding->end ||
        (is_time_to_pause(feeding) && stop_before(feeding, logged->position))) {
        return false;
    }
    feeding->rc = item_change_decode(logged->bytes, &change, feeding->err);
    if (feeding->rc != RC_OK || !change.alters_item ||
        !places_hold(feeding->reading->places, change_place(&change))) {
        return feeding->rc == RC_OK;
    }
    if (!takes_row(feeding, &change.version)) {
        return false;
    }
    feeding->reading->costs.items++;
    feeding->reading->costs.bytes += change.version.body.len;
    feeding->rc = write_change(feeding, &change);
    return feeding->rc == RC_OK;
}

static enum rc refuse_old_continuation(struct err *err)
{
    return err_set(err, RC_INVALID,
                   "the continuation is older than the changes that are kept for the all "
                   "versions and deletes mode");
}

static enum rc read_all_versions(struct feeding *feeding, uint64_t after)
{
    const struct reading *reading = feeding->reading;
    struct log_scan scan = {feeding->range->id, after, add_logged, feeding, reading->snapshot};
    enum rc rc = log_read(reading->store, &scan, feeding->err);
    if (rc == RC_NOT_FOUND) {
        return refuse_old_continuation(feeding->err);
    }
    return rc == RC_OK ? feeding->rc : rc;
}

enum rc feed_is_own_place(struct reading *reading, const struct range_reading *part,
                          struct feed_place place, bool *out, struct err *err)
{
    struct range_note note;
    uint64_t end = part->view.position;
    TRY(range_note_decode(log_note_in(part->log_state), &note, err));
    if (place.origin != note.writer) {
        struct short_key room = key_numbered(part->range->id, KEY_TENURE, place.origin);
        struct slice key = key_slice(&room);
        struct reader tenure = {0};
        struct store_get get = {reading->snapshot, FAMILY_DATA,    1, &key,
                                &tenure.rest,      &reading->arena};
        TRY(store_get(reading->store, &get, err));
        end = take_fixed(&tenure, sizeof end);
    }
    *out = place.position <= end;
    return RC_OK;
}

/* From elsewhere, it starts where this region held nothing that the reader had not been through.
 * Behind a copy that says too little, since a copy skips the states in between. */
static enum rc find_place(struct feeding *feeding, const struct range_note *note, uint64_t *after)
{
    struct reading *reading = feeding->reading;
    struct feed_page *page = feeding->page;
    bool is_own = false;
    *after = page->place.position;
    TRY(feed_is_own_place(reading, reading->ranges, page->place, &is_own, feeding->err));
    if (is_own) {
        return RC_OK;
    }
    /* It may now be given older versions than it has had, so it has passed only what is here. */
    struct buffer passed = {0};
    enum rc rc = exchange_find_mark(feeding->range, reading->snapshot, reading->ranges[0].log_state,
                                    page->place.passed, after, &passed, feeding->err);
    page->place.passed = arena_copy(page->arena, buffer_slice(&passed));
    buffer_free(&passed);
    TRY(rc);
    if (*after == NEVER && page->all_versions) {
        return refuse_old_continuation(feeding->err);
    }
    if (*after == NEVER || (*after < note->copied_through && !page->all_versions)) {
        *after = 0;
        page->place.passed = SLICE_NONE;
    }
    return RC_OK;
}

static enum rc read_page(struct reading *reading, struct feed_page *page, struct err *err)
{
    if (reading->range_count > 1) {
        return err_set(err, RC_INVALID,
                       "a change feed request must name a key range or a partition key");
    }
    struct feeding feeding = {page, reading, reading->ranges[0].range,
                              reading->ranges[0].view.position, .err = err};
    struct range_note note;
    uint64_t after = page->start == FEED_FROM_NOW ? feeding.end : 0;
    TRY(range_note_decode(log_note_in(reading->ranges[0].log_state), &note, err));
    if (page->start == FEED_FROM_PLACE) {
        TRY(find_place(&feeding, &note, &after));
    }
    page->range = feeding.range;
    page->place.origin = note.writer;
    page->place.position = feeding.end;
    page->caught_up = true;
    if (after < feeding.end) {
        TRY(page->all_versions ? read_all_versions(&feeding, after) : read_latest(&feeding, after));
    }
    /* Not before: an item's earlier version is passed over, and its latest may be lost elsewhere.
     */
    if (page->caught_up && documents_view(feeding.range->home->documents).peers != 0) {
        page->place.passed = arena_copy(page->arena, note.held);
    }
    return RC_OK;
}

enum rc documents_read_feed(struct documents *documents, struct feed_page *page, struct err *err)
{
    if (page->all_versions && page->start == FEED_FROM_BEGINNING) {
        return err_set(err, RC_INVALID,
                       "the all versions and deletes mode starts from now or from a continuation");
    }
    struct reading reading;
    enum rc rc = reading_open_exactly(&reading, documents, page->container, page->places, err);
    if (rc == RC_OK) {
        rc = read_page(&reading, page, err);
    }
    page->costs = reading.costs;
    return reading_close(&reading, rc, err);
}
