#include "store/rocksdb_janitor.h"

#include "base/binary.h"
#include "base/clock.h"
#include "base/pool.h"

#include <pthread.h>

/* Each round flushes a memtable, so spans are left to collect for this long. */
static const uint64_t ROUND_MS = 3 * SECOND_MS;

/* A file of large values goes when all of them have. Where a few live long, the rest stay as waste.
 * Once that is over half, the live ones are moved, so each byte is moved about once at most. */
static const uint64_t MIN_WASTE_TO_MOVE = 64 * MIB;

/* The other families are merged in tiers, where compacting a span rewrites everything. */
static const enum family TENDED[] = {FAMILY_LOG, FAMILY_BODIES};
static const struct key_span EVERYTHING = {{NULL, 0}, {NULL, 0}};

enum {
    REWRITE_LAST_LEVEL_ONCE = 3
};

struct janitor {
    rocksdb_t *db;
    rocksdb_column_family_handle_t **families;
    struct pool *pool;
    struct alarm alarm;

    pthread_mutex_t mutex; /* Guards the rest. */
    struct buffer spans;   /* Each is a family, and two keys with their lengths. */
};

static void compact(struct janitor *janitor, enum family family, struct key_span span, bool moves)
{
    rocksdb_compactoptions_t *options = rocksdb_compactoptions_create();
    rocksdb_compactoptions_set_exclusive_manual_compaction(options, false);
    if (moves) {
        rocksdb_compactoptions_set_bottommost_level_compaction(options, REWRITE_LAST_LEVEL_ONCE);
    }
    rocksdb_compact_range_cf_opt(janitor->db, janitor->families[family], options, span.first.ptr,
                                 span.first.len, span.end.ptr, span.end.len);
    rocksdb_compactoptions_destroy(options);
}

static uint64_t log_property(const struct janitor *janitor, const char *name)
{
    uint64_t value = 0;
    rocksdb_property_int_cf(janitor->db, janitor->families[FAMILY_LOG], name, &value);
    return value;
}

/* If this fails the waste stays, and the next round tries again. */
static void set_moving(struct janitor *janitor, const char *value)
{
    const char *name = "enable_blob_garbage_collection";
    char *failure = NULL;
    rocksdb_set_options_cf(janitor->db, janitor->families[FAMILY_LOG], 1, &name, &value, &failure);
    rocksdb_free(failure);
}

static void move_live_values_if_worthwhile(struct janitor *janitor)
{
    uint64_t waste = log_property(janitor, "rocksdb.live-blob-file-garbage-size");
    uint64_t total = log_property(janitor, "rocksdb.live-blob-file-size");
    if (waste >= MIN_WASTE_TO_MOVE && waste > total / 2) {
        set_moving(janitor, "true");
        compact(janitor, FAMILY_LOG, EVERYTHING, true);
        set_moving(janitor, "false");
    }
}

/* The write-ahead log has a copy of what was cleared, and is kept until every family is flushed. If
 * this fails, the log's own limit applies. */
static void release_write_ahead_log(struct janitor *janitor)
{
    rocksdb_flushoptions_t *options = rocksdb_flushoptions_create();
    for (enum family family = 0; family < FAMILY_COUNT; family++) {
        char *failure = NULL;
        rocksdb_flush_cf(janitor->db, options, janitor->families[family], &failure);
        rocksdb_free(failure);
    }
    rocksdb_flushoptions_destroy(options);
}

/* One more round follows the last that had spans. */
static void do_round(struct alarm *alarm)
{
    struct janitor *janitor = CONTAINER_OF(alarm, struct janitor, alarm);
    pthread_mutex_lock(&janitor->mutex);
    struct buffer spans = janitor->spans;
    janitor->spans = (struct buffer){0};
    pthread_mutex_unlock(&janitor->mutex);
    if (spans.len == 0) {
        release_write_ahead_log(janitor);
        return;
    }
    for (struct reader reader = {buffer_slice(&spans)}; reader.rest.len > 0;) {
        enum family family = (enum family)take_varint(&reader);
        struct key_span span = {.first = take_optional(&reader)};
        span.end = take_optional(&reader);
        compact(janitor, family, span, false);
    }
    buffer_free(&spans);
    move_live_values_if_worthwhile(janitor);
    pool_set_alarm(janitor->pool, &janitor->alarm, ROUND_MS);
}

static void note_span(struct janitor *janitor, enum family family, struct key_span span)
{
    pthread_mutex_lock(&janitor->mutex);
    put_varint(&janitor->spans, family);
    put_optional(&janitor->spans, span.first);
    put_optional(&janitor->spans, span.end);
    pthread_mutex_unlock(&janitor->mutex);
    pool_set_alarm(janitor->pool, &janitor->alarm, ROUND_MS);
}

/* Left by a process that ended before its next round. */
static bool has_cleared_spans(const struct janitor *janitor, enum family family)
{
    char *tables = rocksdb_property_value_cf(janitor->db, janitor->families[family],
                                             "rocksdb.aggregated-table-properties");
    bool found = tables && !strstr(tables, "# range deletions=0;");
    rocksdb_free(tables);
    return found;
}

struct janitor *janitor_new(rocksdb_t *db, rocksdb_column_family_handle_t **families)
{
    struct janitor *janitor = NEW(struct janitor);
    janitor->db = db;
    janitor->families = families;
    janitor->pool = pool_new_unhurried("janitor", 1);
    janitor->alarm.ring = do_round;
    pthread_mutex_init(&janitor->mutex, NULL);
    for (size_t i = 0; i < COUNT_OF(TENDED); i++) {
        if (has_cleared_spans(janitor, TENDED[i])) {
            note_span(janitor, TENDED[i], EVERYTHING);
        }
    }
    return janitor;
}

void janitor_free(struct janitor *janitor)
{
    if (janitor) {
        rocksdb_disable_manual_compaction(janitor->db);
        pool_free(janitor->pool);
        buffer_free(&janitor->spans);
        pthread_mutex_destroy(&janitor->mutex);
        free(janitor);
    }
}

void janitor_note(struct janitor *janitor, const struct batch *batch)
{
    for (size_t i = 0; i < COUNT_OF(TENDED); i++) {
        LIST_EACH (node, &batch->cleared[TENDED[i]]) {
            note_span(janitor, TENDED[i],
                      CONTAINER_OF(node, struct batch_cleared_span, node)->span);
        }
    }
}
