/* capture.c: takes the snapshots, and sends out pages as they fill. */
#include "backup/capturing.h"
#include "documents/account.h"
#include "shard/journal.h"
#include "shard/routing.h"

/* Small enough for an event loop to send one between other clients' requests. */
static const size_t PAGE_BYTES = 512 * KIB;

/* PostgreSQL ends a transaction that has been idle for a minute. */
static const uint64_t TOUCH_INTERVAL_MS = 10 * SECOND_MS;

static const uint32_t *shards_in(const struct buffer *list, size_t *count)
{
    *count = list->len / sizeof(uint32_t);
    return (const uint32_t *)(const void *)list->data;
}

/* An outbox's records go on to a broker, and a checkpoint names an event. */
static bool is_source(uint32_t shard)
{
    enum shard_use use = shard_use_of(shard);
    return use == SHARD_FOR_ITEMS || use == SHARD_FOR_CHECKPOINTS;
}

struct store_snapshot *capture_snapshot_of(const struct capture *capture, uint32_t shard)
{
    return is_source(shard) ? capture->sources : capture->destinations;
}

void capture_add_part(struct capture *capture, struct backup_part part)
{
    buffer_append(&capture->parts, slice_of(&part, sizeof part));
}

static enum rc touch_snapshots(struct capture *capture, struct err *err)
{
    size_t count = 0;
    const uint32_t *shards = shards_in(&capture->shards, &count);
    capture->touch_at_ms = clock_steady_ms() + TOUCH_INTERVAL_MS;
    for (size_t i = 0; i < count; i++) {
        uint64_t unused = 0;
        TRY(log_last_position(capture->store, capture_snapshot_of(capture, shards[i]),
                              journal_range(shards[i]), &unused, err));
    }
    return RC_OK;
}

static enum rc send_page(struct capture *capture, struct err *err)
{
    struct buffer page = page_finish(&capture->writer);
    capture->bytes += page.len;
    TRY(capture->order->take_page(capture->order->context, page, err));
    return clock_steady_ms() < capture->touch_at_ms ? RC_OK : touch_snapshots(capture, err);
}

bool capture_go_on(struct capture *capture)
{
    if (capture->writer.page.len >= PAGE_BYTES && capture->failure.code == RC_OK) {
        capture->failure.code = send_page(capture, &capture->failure);
        buffer_reserve(&capture->writer.page, PAGE_BYTES + PAGE_BYTES / 4);
    }
    return capture->failure.code == RC_OK;
}

enum rc capture_outcome(struct capture *capture, enum rc rc, struct err *err)
{
    if (rc == RC_OK && capture->failure.code != RC_OK) {
        *err = capture->failure;
        return err->code;
    }
    return rc;
}

struct row_scan {
    struct capture *capture;
    enum family family;
};

static bool copy_row(void *context, struct slice key, struct slice value)
{
    struct row_scan *scan = context;
    page_put_row(&scan->capture->writer, scan->family, key, value.ptr ? value : SLICE(""));
    return capture_go_on(scan->capture);
}

enum rc capture_rows(struct capture *capture, enum family family, struct key_span span,
                     struct err *err)
{
    struct store_scan scan = {
        .snapshot = capture_snapshot_of(capture, store_shard_of(span.first)),
        .family = family,
        .span = span,
        .read_once = true,
        .visit = copy_row,
        .context = &(struct row_scan){capture, family},
    };
    return capture_outcome(capture, store_scan(capture->store, &scan, err), err);
}

static void list_shard(struct capture *capture, uint32_t shard)
{
    buffer_append(&capture->shards, KEY_OF(shard));
}

static bool list_namespace(void *context, struct slice key, struct slice record)
{
    (void)record;
    list_shard(context, (uint32_t)key_last_number(key));
    return true;
}

/* The directory also has the namespaces that this node does not serve. A cluster's keys stay out.
 */
static enum rc list_shards(struct capture *capture, uint32_t spread, struct err *err)
{
    static const uint32_t fixed[] = {SHARD_CATALOG, SHARD_NAMESPACE_DIRECTORY, SHARD_CHECKPOINTS,
                                     SHARD_AUDIT};
    buffer_append(&capture->shards, slice_of(fixed, sizeof fixed));
    for (uint32_t i = 0; i < spread; i++) {
        list_shard(capture, SHARD_FIRST_FOR_ITEMS + i);
        list_shard(capture, SHARD_FIRST_FOR_EVENTS + i);
    }
    struct short_key prefix =
        key_of_kind((struct range_id){.shard = SHARD_NAMESPACE_DIRECTORY}, KEY_NAMESPACE_RECORD);
    struct store_scan scan = {
        .family = FAMILY_DATA,
        .span = key_span_of(&capture->arena, key_slice(&prefix)),
        .visit = list_namespace,
        .context = capture,
    };
    return store_scan(capture->store, &scan, err);
}

/* Ranges have logs of their own, and the directory has no owner. */
static bool keeps_journal(uint32_t shard)
{
    enum shard_use use = shard_use_of(shard);
    return use != SHARD_FOR_ITEMS && use != SHARD_FOR_DIRECTORY && use != SHARD_FOR_KEYS;
}

static enum rc follow_shards(struct capture *capture, const struct shard_host *host,
                             struct err *err)
{
    struct shard *const *shards = (struct shard *const *)(void *)host->census->shards.data;
    size_t count = host->census->shards.len / sizeof(void *);
    struct shard_op *ops = arena_zeroed(&capture->arena, count * sizeof *ops);
    struct shard_wait wait;
    shard_wait_begin(&wait);
    for (size_t i = 0; i < count; i++) {
        if (keeps_journal(shard_number(shards[i]))) {
            shard_wait_add(&wait, &ops[i]);
            shard_submit_follow(shards[i], &ops[i]);
        }
    }
    shard_wait_end(&wait);
    for (size_t i = 0; i < count; i++) {
        if (ops[i].err.code != RC_OK) {
            *err = ops[i].err;
            return err->code;
        }
    }
    return RC_OK;
}

static enum rc open_snapshot(struct capture *capture, struct store_snapshot **out, struct err *err)
{
    size_t count = 0;
    const uint32_t *shards = shards_in(&capture->shards, &count);
    TRY(store_snapshot_open(capture->store, shards, count, out, err));
    return store_snapshot_settle(capture->store, *out, err);
}

static enum rc open_snapshots(struct capture *capture, struct err *err)
{
    capture->touch_at_ms = clock_steady_ms() + TOUCH_INTERVAL_MS;
    TRY(open_snapshot(capture, &capture->sources, err));
    if (capture->order->has_several_stores) {
        return open_snapshot(capture, &capture->destinations, err);
    }
    capture->destinations = capture->sources;
    return RC_OK;
}

static void close_snapshots(struct capture *capture)
{
    if (capture->destinations && capture->destinations != capture->sources) {
        store_snapshot_close(capture->store, capture->destinations);
    }
    if (capture->sources) {
        store_snapshot_close(capture->store, capture->sources);
    }
}

static enum rc check_region(const struct capture_order *order, const struct backup_summary *summary,
                            struct err *err)
{
    const struct backup_summary *previous = &order->previous;
    if (previous->account_id != 0 &&
        (previous->account_id != summary->account_id || previous->member != summary->member)) {
        return err_set(err, RC_EXISTS,
                       "the destination holds backups of another region; a restored region is a "
                       "new one, and needs a destination of its own");
    }
    if (documents_view(order->documents).state == MEMBER_JOINING) {
        return documents_check_serving(order->documents, err);
    }
    return RC_OK;
}

static enum rc capture_all(struct capture *capture, struct backup_summary *summary, struct err *err)
{
    const struct shard_host *host = documents_host(capture->order->documents);
    TRY(check_region(capture->order, summary, err));
    TRY(follow_shards(capture, host, err));
    summary->taken_ms = host->wall_ms();
    TRY(list_shards(capture, host->spread, err));
    TRY(open_snapshots(capture, err));
    size_t count = 0;
    const uint32_t *shards = shards_in(&capture->shards, &count);
    for (size_t i = 0; i < count; i++) {
        if (shard_use_of(shards[i]) != SHARD_FOR_ITEMS) {
            TRY(capture_shard(capture, shards[i], err));
        }
    }
    TRY(capture_ranges(capture, summary->taken_ms, err));
    return capture->writer.page.len > 0 ? send_page(capture, err) : RC_OK;
}

enum rc capture_run(const struct capture_order *order, struct buffer *summary, struct err *err)
{
    const struct shard_host *host = documents_host(order->documents);
    struct capture capture = {order, host->store};
    struct backup_summary made = {
        .store_format = STORE_FORMAT,
        .account_id = documents_account_id(order->documents),
        .member = documents_view(order->documents).own,
        .spread = host->spread,
        .is_full = order->previous.is_full,
    };
    part_set_add(&capture.previous, &order->previous);
    enum rc rc = capture_all(&capture, &made, err);
    close_snapshots(&capture);
    if (rc == RC_OK) {
        made.bytes = capture.bytes;
        made.parts = (struct backup_part *)(void *)capture.parts.data;
        made.part_count = capture.parts.len / sizeof *made.parts;
        summary_put(summary, &made);
    }
    buffer_free(&capture.parts);
    buffer_free(&capture.writer.page);
    buffer_free(&capture.shards);
    part_set_free(&capture.previous);
    arena_free(&capture.arena);
    return rc;
}
