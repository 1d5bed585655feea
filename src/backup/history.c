#include "backup/history.h"

struct following {
    struct history *history;
    struct history_steps *steps;
    uint64_t position;
    bool is_over;
    enum rc rc;
    struct err *err;
};

static bool follow_change(void *context, const struct log_change *change)
{
    struct following *following = context;
    const struct history_steps *steps = following->steps;
    following->is_over = change->committed_ms > steps->until_ms;
    if (following->is_over) {
        return false;
    }
    following->position = change->position;
    following->rc =
        archive_follow_change(&following->history->resources, change->bytes, following->err);
    if (steps->changed) {
        steps->changed(steps->context, change->committed_ms);
    }
    return following->rc == RC_OK;
}

static enum rc follow_record(struct following *following, const struct backup_record *record)
{
    struct short_key entries =
        key_of_kind((struct range_id){.shard = SHARD_CATALOG}, KEY_LOG_ENTRY);
    if (following->is_over || record->kind != RECORD_ROW || record->family != FAMILY_LOG ||
        !slice_starts_with(record->key, key_slice(&entries))) {
        return RC_OK;
    }
    struct log_scan scan = {
        .after = following->position, .visit = follow_change, .context = following};
    enum rc rc = log_read_entry(record->key, record->value, &scan, following->err);
    if (rc == RC_NOT_FOUND) {
        return RC_OK; /* It stays short of the end, which shows the gap. */
    }
    return rc == RC_OK ? following->rc : rc;
}

/* `following` may be NULL. */
static enum rc read_catalog(struct history *history, struct backup_reader *reader,
                            struct following *following, struct err *err)
{
    const struct backup_record *record = NULL;
    TRY(backup_reader_next(reader, &record, err));
    if (!record || record->id.shard != SHARD_CATALOG) {
        return RC_OK;
    }
    if (record->part_kind == WHOLE_SHARD) {
        batch_reset(&history->image);
    }
    for (;;) {
        TRY(backup_reader_next(reader, &record, err));
        if (!record || record->kind == RECORD_PART) {
            return RC_OK;
        }
        record_apply(record, &history->image);
        if (following) {
            TRY(follow_record(following, record));
        }
    }
}

enum rc history_read(struct history *history, struct backup_reader *reader, struct err *err)
{
    return read_catalog(history, reader, NULL, err);
}

enum rc history_catch_up(struct history *history, struct err *err)
{
    return archive_read_resources(&history->image, &history->resources, err);
}

enum rc history_follow(struct history *history, struct backup_reader *reader,
                       struct history_steps *steps, struct err *err)
{
    struct following following = {history, steps, archive_catalog_position(&history->image),
                                  .err = err};
    TRY(read_catalog(history, reader, &following, err));
    steps->has_gap =
        !following.is_over && following.position != archive_catalog_position(&history->image);
    return RC_OK;
}

struct resource *history_find_container(const struct history *history, struct slice database,
                                        struct slice name)
{
    const struct directory *resources = &history->resources;
    const struct resource *parent =
        directory_find_named(resources, ACCOUNT_NUMBER, RESOURCE_DATABASE, database);
    return parent ? directory_find_named(resources, parent->number, RESOURCE_CONTAINER, name)
                  : NULL;
}

void history_free(struct history *history)
{
    directory_clear(&history->resources);
    batch_free(&history->image);
}
