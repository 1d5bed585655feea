#include "backup/chain.h"

/* Writes are restored several times more slowly than rows, but a few are not worth a new copy. */
static const uint64_t MIN_BYTES_FOR_FULL = 64 * MIB;

enum {
    MAX_LATER_BACKUPS = 20000
};

static void note_backup(struct chain *chain, const struct backup_summary *summary, uint64_t id)
{
    if (summary->is_full) {
        part_set_free(&chain->ends);
        *chain = (struct chain){chain->series, .full_taken_ms = summary->taken_ms,
                                .full_bytes = summary->bytes};
    } else {
        chain->later_bytes += summary->bytes;
        chain->later_count++;
    }
    part_set_add(&chain->ends, summary);
    chain->last = *summary;
    chain->last.parts = NULL;
    chain->last.part_count = 0;
    chain->last_id = id;
}

static enum rc note_file(void *context, size_t place, struct backup_reader *reader, struct err *err)
{
    (void)place;
    (void)err;
    note_backup(context, &reader->summary, reader->seal.file_id);
    return RC_OK;
}

static enum rc read_latest(struct chain *chain, struct err *err)
{
    struct series_walk walk = {0, chain->series->count - 1, note_file, chain};
    TRY(series_check_end(chain->series, err));
    if (chain->series->count == 0) {
        return RC_OK;
    }
    TRY(series_find_full(chain->series, walk.last, &walk.first, err));
    return series_walk(chain->series, walk, err);
}

enum rc chain_open(struct chain *chain, struct series *series, bool wants_full, struct err *err)
{
    *chain = (struct chain){series};
    enum rc rc = read_latest(chain, err);
    if (rc != RC_CORRUPT) {
        return rc;
    }
    if (!wants_full) {
        return err_wrap(err, "only a --full backup can follow");
    }
    part_set_free(&chain->ends);
    chain->last_id = 0;
    return RC_OK;
}

void chain_free(struct chain *chain)
{
    part_set_free(&chain->ends);
}

bool chain_needs_full(const struct chain *chain, uint64_t now_ms, uint64_t max_age_ms)
{
    uint64_t age_ms = now_ms - min_u64(chain->full_taken_ms, now_ms);
    return chain->last_id == 0 || age_ms >= max_age_ms || chain->later_count >= MAX_LATER_BACKUPS ||
           chain->later_bytes > max_u64(chain->full_bytes / 2, MIN_BYTES_FOR_FULL);
}

void chain_put_order(const struct chain *chain, bool is_full, struct buffer *out)
{
    struct arena arena = {0};
    struct backup_summary order = chain->last;
    order.is_full = is_full;
    part_set_list(&chain->ends, &arena, &order);
    summary_put(out, &order);
    arena_free(&arena);
}

enum rc chain_add(struct chain *chain, struct backup_writer *draft, struct backup_summary *summary,
                  struct err *err)
{
    struct series *series = chain->series;
    summary->number = series->last_number + 1;
    summary->parent_id = chain->last_id;
    if (series->count > 0) {
        const struct series_file *last = &series->files[series->count - 1];
        summary->number = max_u64(summary->number, last->number + 1);
        summary->taken_ms = max_u64(summary->taken_ms, last->taken_ms + 1);
    }
    TRY(backup_writer_finish(draft, summary, err));
    TRY(series_add(series, summary, draft->size, err));
    note_backup(chain, summary, draft->seal.file_id);
    return RC_OK;
}
