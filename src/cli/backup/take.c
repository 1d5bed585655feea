/* take.c: takes one backup, or one after another. */
#include "backup/chain.h"
#include "backup/exports.h"
#include "cli/backup/work.h"
#include "cli/quantity.h"

#include <inttypes.h>
#include <unistd.h>

static const uint64_t CONTINUOUS_INTERVAL_MS = SECOND_MS;
static const uint64_t RETRY_MS = 5 * SECOND_MS;
static const uint64_t MAX_FULL_AGE_MS = 7 * DAY_MS;
static const uint64_t MAX_DURATION_MS = 36500 * DAY_MS;
static const uint64_t WAKE_INTERVAL_MS = 50;

struct taker {
    struct work *work;
    uint64_t interval_ms; /* 0 for one backup. */
    uint64_t keep_ms;     /* NEVER to remove nothing. */
    bool is_continuous;
    bool wants_full;
    struct series series;
    struct chain chain;
};

/* One backup on its way. */
struct transfer {
    struct remote remote;
    struct http_client client;
    struct backup_writer draft;
    struct backup_summary summary; /* It lives in the remote's arena. */
};

static enum rc fetch_next(struct transfer *transfer, uint64_t id, uint64_t page, struct slice *out,
                          struct err *err)
{
    char *target = mem_printf("/api/backup/next?backup=%" PRIu64 "&page=%" PRIu64, id, page);
    struct operations_request request = {"POST", slice_from(target), SLICE("")};
    enum rc rc =
        operations_send_more(&transfer->remote.operations, &request, &transfer->client, err);
    free(target);
    *out = transfer->client.parser.message.body;
    return rc;
}

static enum rc fetch_pages(struct taker *taker, struct transfer *transfer, struct err *err)
{
    uint64_t id = 0;
    bool is_understood = slice_to_u64(transfer->client.parser.message.body, &id);
    for (uint64_t page = 0; is_understood;) {
        struct reader answer = {0};
        TRY(fetch_next(transfer, id, page, &answer.rest, err));
        uint64_t kind = take_fixed(&answer, 1);
        if (kind == EXPORT_SUMMARY) {
            return summary_take(answer.rest, &transfer->remote.arena, &transfer->summary, err);
        }
        if (kind == EXPORT_PAGE) {
            TRY(backup_writer_add(&transfer->draft, answer.rest, err));
            page++;
        }
        TRY(work_count(taker->work, answer.rest.len, err));
        is_understood = kind == EXPORT_PAGE || kind == EXPORT_PENDING;
    }
    return err_set(err, RC_INVALID, "what answers is not Holdfast's operations port");
}

static void print_backup(const struct taker *taker, const struct backup_summary *summary,
                         size_t removed)
{
    const struct series_file *file = &taker->series.files[taker->series.count - 1];
    double seconds = progress_seconds(&taker->work->progress);
    const char *kind = file->is_full ? "full" : "incremental";
    struct buffer json = {0};
    struct buffer text = {0};
    buffer_text(&json, "{\"file\":");
    json_write_string(&json, slice_from(file->path));
    write_time_member(&json, "taken", file->taken_ms);
    buffer_printf(&json,
                  ",\"kind\":\"%s\",\"bytes\":%" PRIu64 ",\"uncompressedBytes\":%" PRIu64
                  ",\"seconds\":%.3f,\"removed\":%zu}",
                  kind, file->size, summary->bytes, seconds, removed);
    buffer_printf(&text, "Wrote %s: %s, %s MB in %.1f s.", file->path, kind,
                  quantity_show((double)file->size / (double)MIB).text, seconds);
    if (removed > 0) {
        buffer_printf(&text, " Older backups removed: %zu.", removed);
    }
    work_print(taker->work, &json, &text);
}

static enum rc keep_backup(struct taker *taker, struct transfer *transfer, struct err *err)
{
    struct backup_summary *summary = &transfer->summary;
    if (taker->is_continuous && summary->part_count == 0) {
        return RC_OK;
    }
    size_t removed = 0;
    TRY(chain_add(&taker->chain, &transfer->draft, summary, err));
    taker->wants_full = false;
    if (taker->keep_ms < summary->taken_ms) {
        TRY(series_prune(&taker->series, summary->taken_ms - taker->keep_ms, &removed, err));
    }
    /* A line a second would drown the rest. */
    if (!taker->is_continuous || summary->is_full || removed > 0 ||
        argument(taker->work->arguments, "json")) {
        print_backup(taker, summary, removed);
    }
    return RC_OK;
}

static enum rc run_transfer(struct taker *taker, struct transfer *transfer, struct err *err)
{
    struct chain *chain = &taker->chain;
    bool is_full = taker->wants_full || chain_needs_full(chain, clock_wall_ms(),
                                                         min_u64(taker->keep_ms, MAX_FULL_AGE_MS));
    struct buffer order = {0};
    chain_put_order(chain, is_full, &order);
    work_begin_stage(taker->work, "Backing up", is_full ? chain->full_bytes : 0);
    struct operations_request request = {"POST", SLICE("/api/backup"), buffer_slice(&order)};
    enum rc rc = operations_send(&transfer->remote.operations, &request, &transfer->client, err);
    buffer_free(&order);
    if (rc == RC_OK) {
        rc = fetch_pages(taker, transfer, err);
    }
    http_client_close(&transfer->client);
    return rc == RC_OK ? keep_backup(taker, transfer, err) : rc;
}

/* The server is looked for each time, since it may have started again on other ports. */
static enum rc take_one(struct taker *taker, struct err *err)
{
    struct transfer transfer = {0};
    char *draft_path = series_draft_path(&taker->series);
    enum rc rc = remote_locate(taker->work->arguments, &transfer.remote, err);
    if (rc == RC_OK) {
        rc = backup_writer_open(&transfer.draft, draft_path, taker->work->secret, err);
    }
    if (rc == RC_OK) {
        rc = run_transfer(taker, &transfer, err);
    }
    backup_writer_close(&transfer.draft);
    unlink(draft_path);
    free(draft_path);
    arena_free(&transfer.remote.arena);
    return rc;
}

static void rest_until(uint64_t until_ms)
{
    for (uint64_t now_ms; (now_ms = clock_uptime_ms()) < until_ms && !work_is_interrupted();) {
        clock_sleep_ms(min_u64(until_ms - now_ms, WAKE_INTERVAL_MS));
    }
}

/* It waits out a server that is away or a disk that is full, once it has had one backup. */
static enum rc take_many(struct taker *taker, struct err *err)
{
    bool has_worked = false;
    bool is_failing = false;
    while (!work_is_interrupted()) {
        uint64_t started_ms = clock_uptime_ms();
        enum rc rc = take_one(taker, err);
        status_line_erase();
        if (rc != RC_OK && (!has_worked || (rc != RC_UNAVAILABLE && rc != RC_UNREACHABLE))) {
            return rc;
        }
        if (rc != RC_OK && !work_is_interrupted()) {
            fprintf(stderr, "holdfast: the backup failed, and will be tried again: %s\n",
                    err->text);
        } else if (rc == RC_OK && is_failing) {
            fputs("holdfast: backups are being taken again\n", stderr);
        }
        has_worked = true;
        is_failing = rc != RC_OK;
        rest_until(started_ms +
                   (is_failing ? min_u64(RETRY_MS, taker->interval_ms) : taker->interval_ms));
    }
    return RC_OK;
}

/* *ms stays as it is if the option is not given. */
static enum rc read_duration(const struct arguments *arguments, const char *name, uint64_t *ms,
                             struct err *err)
{
    double seconds = 0;
    if (!argument(arguments, name)) {
        return RC_OK;
    }
    if (quantity_parse_duration(slice_from(argument(arguments, name)), &seconds, err) != RC_OK) {
        return err_wrap(err, "--%s", name);
    }
    double given_ms = seconds * (double)SECOND_MS;
    if (given_ms < (double)SECOND_MS || given_ms > (double)MAX_DURATION_MS) {
        return err_set(err, RC_USAGE, "--%s must be from a second to a hundred years", name);
    }
    *ms = (uint64_t)given_ms;
    return RC_OK;
}

static enum rc read_options(struct taker *taker, struct err *err)
{
    const struct arguments *arguments = taker->work->arguments;
    taker->wants_full = argument(arguments, "full") != NULL;
    taker->is_continuous = argument(arguments, "continuous") != NULL;
    if (taker->is_continuous && argument(arguments, "every")) {
        return err_set(err, RC_USAGE, "give --every or --continuous, not both");
    }
    taker->interval_ms = taker->is_continuous ? CONTINUOUS_INTERVAL_MS : 0;
    TRY(read_duration(arguments, "every", &taker->interval_ms, err));
    TRY(read_duration(arguments, "keep", &taker->keep_ms, err));
    /* Before the directory is made. */
    struct remote remote;
    enum rc rc = remote_locate(arguments, &remote, err);
    arena_free(&remote.arena);
    return rc;
}

enum rc backup_take(struct work *work, const char *directory, struct err *err)
{
    struct taker taker = {work, .keep_ms = NEVER};
    TRY(read_options(&taker, err));
    enum rc rc = series_open_to_write(&taker.series, directory, work->secret, err);
    if (rc == RC_OK) {
        rc = chain_open(&taker.chain, &taker.series, taker.wants_full, err);
    }
    if (rc == RC_OK) {
        rc = taker.interval_ms > 0 ? take_many(&taker, err) : take_one(&taker, err);
    }
    chain_free(&taker.chain);
    series_close(&taker.series);
    return rc;
}
