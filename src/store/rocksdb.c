/* rocksdb.c: the embedded engine. One database and one write-ahead log serve every shard, so
 * shards that commit at the same moment share a sync. */
#include "base/file.h"
#include "store/engine.h"
#include "store/rocksdb_janitor.h"
#include "store/rocksdb_options.h"

#include <dirent.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdatomic.h>
#include <unistd.h>

#define DRAFT_SUFFIX ".draft"

enum {
    READ_TIER_MEMORY_ONLY = 1
};

struct shard_epoch {
    struct map_node node;
    uint32_t shard;
    uint64_t epoch;
};

struct embedded {
    struct store store;
    char *directory;
    rocksdb_t *db;
    rocksdb_options_t *family_options[FAMILY_COUNT];
    rocksdb_column_family_handle_t *families[FAMILY_COUNT];
    struct janitor *janitor;
    rocksdb_writeoptions_t *synced;
    /* Each key's search starts where the last one's ended. RocksDB keeps one such place for keys
     * and cleared spans, which are in different lists, so a batch with both would corrupt the
     * memtable. */
    rocksdb_writeoptions_t *synced_with_hints;
    rocksdb_readoptions_t *latest;
    rocksdb_readoptions_t *memory_only;

    /* RocksDB's lock file keeps other processes out, so epochs need not be stored. */
    pthread_mutex_t epochs_mutex;
    struct map epochs;
    struct arena epochs_arena;

    pthread_mutex_t ingest_mutex; /* Keeps commits to the index out while a run goes in. */
    _Atomic uint64_t draft_count;

    atomic_bool has_failed; /* Some write has, since the store was opened. */
};

struct store_snapshot {
    const rocksdb_snapshot_t *snapshot;
    rocksdb_readoptions_t *options;
};

static struct embedded *embedded_of(struct store *store)
{
    return CONTAINER_OF(store, struct embedded, store);
}

/* Takes ownership of RocksDB's message, which is NULL on success. */
static enum rc outcome(char *failure, const char *action, struct err *err)
{
    if (!failure) {
        return RC_OK;
    }
    bool corrupt = slice_starts_with(slice_from(failure), SLICE("Corruption"));
    enum rc rc = err_set(err, corrupt ? RC_CORRUPT : RC_UNAVAILABLE, "%s: %s", action, failure);
    rocksdb_free(failure);
    return rc;
}

/* Adds `step` to the shard's epoch and returns the result. */
static uint64_t advance_epoch(struct embedded *self, uint32_t shard, uint64_t step)
{
    pthread_mutex_lock(&self->epochs_mutex);
    struct map_node *node = map_find(&self->epochs, KEY_OF(shard));
    if (!node) {
        struct shard_epoch *added = ARENA_NEW(&self->epochs_arena, struct shard_epoch);
        added->shard = shard;
        node = &added->node;
        map_add(&self->epochs, node, KEY_OF(added->shard));
    }
    uint64_t epoch = CONTAINER_OF(node, struct shard_epoch, node)->epoch += step;
    pthread_mutex_unlock(&self->epochs_mutex);
    return epoch;
}

/* Takes ownership of the changes. */
static enum rc write_synced(struct embedded *self, rocksdb_writebatch_t *changes, bool clears,
                            const char *action, struct err *err)
{
    char *failure = NULL;
    rocksdb_write(self->db, clears ? self->synced : self->synced_with_hints, changes, &failure);
    rocksdb_writebatch_destroy(changes);
    if (failure) {
        atomic_store(&self->has_failed, true);
    }
    return outcome(failure, action, err);
}

static enum rc claim(struct store *store, struct store_lease *lease, struct err *err)
{
    struct embedded *self = embedded_of(store);
    /* A failed write is hidden from readers, yet may be in the log and return at the next start.
     * RocksDB takes no more writes until it has left that log behind, so an empty one tells. */
    if (atomic_load(&self->has_failed)) {
        TRY(write_synced(self, rocksdb_writebatch_create(), false, "recover from a failed write",
                         err));
    }
    lease->epoch = advance_epoch(self, lease->shard, 1);
    return RC_OK;
}

static enum rc check_lease(struct embedded *self, const struct store_lease *lease, struct err *err)
{
    if (advance_epoch(self, lease->shard, 0) != lease->epoch) {
        return err_set(err, RC_UNAVAILABLE, "shard %" PRIu32 " has another writer", lease->shard);
    }
    return RC_OK;
}

static int compare_changes(const void *a, const void *b)
{
    return slice_compare((*(const struct batch_change *const *)a)->key,
                         (*(const struct batch_change *const *)b)->key);
}

/* A memtable takes keys much faster in order. The caller frees the list. */
static const struct batch_change **sorted_changes(const struct batch *batch, enum family family,
                                                  size_t *count)
{
    const struct batch_change **changes =
        mem_zeroed(map_count(&batch->changes[family]), sizeof(void *));
    *count = 0;
    for (const struct batch_change *c = batch_first(batch, family); c; c = batch_next(c)) {
        changes[(*count)++] = c;
    }
    qsort(changes, *count, sizeof(void *), compare_changes);
    return changes;
}

static void add_family(rocksdb_writebatch_t *out, rocksdb_column_family_handle_t *handle,
                       const struct batch *batch, enum family family)
{
    LIST_EACH (node, &batch->cleared[family]) {
        struct key_span span = CONTAINER_OF(node, struct batch_cleared_span, node)->span;
        rocksdb_writebatch_delete_range_cf(out, handle, span.first.ptr, span.first.len,
                                           span.end.ptr, span.end.len);
    }
    size_t count = 0;
    const struct batch_change **changes = sorted_changes(batch, family, &count);
    for (size_t i = 0; i < count; i++) {
        const struct batch_change *c = changes[i];
        if (c->value.ptr) {
            rocksdb_writebatch_put_cf(out, handle, c->key.ptr, c->key.len, c->value.ptr,
                                      c->value.len);
        } else {
            rocksdb_writebatch_delete_cf(out, handle, c->key.ptr, c->key.len);
        }
    }
    free(changes);
}

static enum rc commit(struct store *store, const struct store_lease *lease,
                      const struct batch *batch, struct err *err)
{
    struct embedded *self = embedded_of(store);
    TRY(check_lease(self, lease, err));
    rocksdb_writebatch_t *changes = rocksdb_writebatch_create();
    bool clears = false;
    for (enum family family = 0; family < FAMILY_COUNT; family++) {
        add_family(changes, self->families[family], batch, family);
        clears |= batch->cleared[family].count > 0;
    }
    bool writes_index = batch->cleared[FAMILY_INDEX].count > 0 || batch_first(batch, FAMILY_INDEX);
    if (writes_index) {
        pthread_mutex_lock(&self->ingest_mutex);
    }
    enum rc rc = write_synced(self, changes, clears, "commit", err);
    if (writes_index) {
        pthread_mutex_unlock(&self->ingest_mutex);
    }
    if (rc == RC_OK) {
        janitor_note(self->janitor, batch);
    }
    return rc;
}

/* Starts with the change that the run is at. Returns RocksDB's failure, or NULL. */
static char *write_table_file(const char *path, const rocksdb_options_t *options,
                              struct checked_run *checked)
{
    rocksdb_envoptions_t *environment = rocksdb_envoptions_create();
    rocksdb_sstfilewriter_t *writer = rocksdb_sstfilewriter_create(environment, options);
    char *failure = NULL;
    rocksdb_sstfilewriter_open(writer, path, &failure);
    for (bool more = true; more && !failure; more = checked_run_next(checked)) {
        struct slice key = checked->key;
        struct slice value = checked->value;
        if (value.ptr) {
            rocksdb_sstfilewriter_put(writer, key.ptr, key.len, value.ptr, value.len, &failure);
        } else {
            rocksdb_sstfilewriter_delete(writer, key.ptr, key.len, &failure);
        }
    }
    if (!failure) {
        rocksdb_sstfilewriter_finish(writer, &failure);
    }
    rocksdb_sstfilewriter_destroy(writer);
    rocksdb_envoptions_destroy(environment);
    return failure;
}

static char *flush_family(struct embedded *self, enum family family)
{
    char *failure = NULL;
    rocksdb_flushoptions_t *options = rocksdb_flushoptions_create();
    rocksdb_flush_cf(self->db, options, self->families[family], &failure);
    rocksdb_flushoptions_destroy(options);
    return failure;
}

/* This steers round two faults of RocksDB 7.8. A table that goes in while the memtable has entries
 * can leave level 0 out of order, so the memtable is emptied first. And under universal compaction
 * a table can be put behind older values, unless a snapshot is open to force it to the front. */
static char *ingest(struct embedded *self, enum family family, const char *path)
{
    pthread_mutex_lock(&self->ingest_mutex);
    char *failure = flush_family(self, family);
    if (!failure) {
        const rocksdb_snapshot_t *snapshot = rocksdb_create_snapshot(self->db);
        rocksdb_ingestexternalfileoptions_t *options = rocksdb_ingestexternalfileoptions_create();
        rocksdb_ingestexternalfileoptions_set_move_files(options, true);
        rocksdb_ingest_external_file_cf(self->db, self->families[family], &path, 1, options,
                                        &failure);
        rocksdb_ingestexternalfileoptions_destroy(options);
        rocksdb_release_snapshot(self->db, snapshot);
    }
    pthread_mutex_unlock(&self->ingest_mutex);
    return failure;
}

static enum rc write_draft(struct store *store, struct checked_run *checked,
                           struct store_draft *draft, struct err *err)
{
    struct embedded *self = embedded_of(store);
    if (!checked_run_next(checked)) {
        return checked->rc; /* RocksDB has no empty tables. */
    }
    draft->path = mem_printf("%s/%" PRIu64 DRAFT_SUFFIX, self->directory,
                             atomic_fetch_add(&self->draft_count, 1));
    char *failure = write_table_file(draft->path, self->family_options[draft->family], checked);
    TRY(outcome(failure, "write a sorted run", err));
    return checked->rc;
}

static enum rc load_draft(struct store *store, const struct store_lease *lease,
                          const struct store_draft *draft, struct err *err)
{
    struct embedded *self = embedded_of(store);
    TRY(check_lease(self, lease, err));
    char *failure = draft->path ? ingest(self, draft->family, draft->path) : NULL;
    return outcome(failure, "load a sorted run", err);
}

/* A draft left by a crash may be a hard link to a live table, which must not be overwritten. */
static enum rc remove_old_drafts(const struct embedded *self, struct err *err)
{
    DIR *directory = opendir(self->directory);
    if (!directory) {
        return err_system(err, "list the store's files");
    }
    enum rc rc = RC_OK;
    for (const struct dirent *entry; rc == RC_OK && (entry = readdir(directory));) {
        if (fnmatch("*" DRAFT_SUFFIX, entry->d_name, 0) == 0 &&
            unlinkat(dirfd(directory), entry->d_name, 0) != 0) {
            rc = err_system(err, "remove %s", entry->d_name);
        }
    }
    closedir(directory);
    return rc;
}

static enum rc snapshot_open(struct store *store, const uint32_t *shards, size_t count,
                             struct store_snapshot **out, struct err *err)
{
    (void)shards;
    (void)count;
    (void)err;
    struct store_snapshot *snapshot = NEW(struct store_snapshot);
    snapshot->snapshot = rocksdb_create_snapshot(embedded_of(store)->db);
    snapshot->options = rocksdb_readoptions_create();
    rocksdb_readoptions_set_snapshot(snapshot->options, snapshot->snapshot);
    *out = snapshot;
    return RC_OK;
}

static void snapshot_close(struct store *store, struct store_snapshot *snapshot)
{
    rocksdb_readoptions_destroy(snapshot->options);
    rocksdb_release_snapshot(embedded_of(store)->db, snapshot->snapshot);
    free(snapshot);
}

/* Returns RocksDB's failure, or NULL. */
static char *get_one(struct embedded *self, const rocksdb_readoptions_t *options,
                     enum family family, struct slice key, struct arena *arena, struct slice *value)
{
    char *failure = NULL;
    rocksdb_pinnableslice_t *pinned = rocksdb_get_pinned_cf(
        self->db, options, self->families[family], key.ptr, key.len, &failure);
    *value = SLICE_NONE;
    if (pinned) {
        struct slice found;
        found.ptr = rocksdb_pinnableslice_value(pinned, &found.len);
        *value = arena_copy(arena, found);
        rocksdb_pinnableslice_destroy(pinned);
    }
    return failure;
}

/* One key at a time: RocksDB 7.8 can give a wrong result for a key that is twice in a MultiGet. */
static enum rc get(struct store *store, const struct store_get *request, struct err *err)
{
    struct embedded *self = embedded_of(store);
    const rocksdb_readoptions_t *options =
        request->snapshot ? request->snapshot->options : self->latest;
    char *failure = NULL;
    size_t bytes = 0;
    for (size_t i = 0; i < request->count && !failure; i++) {
        if (request->limit && bytes >= request->limit->max_bytes) {
            request->limit->keys_read = i;
            break;
        }
        failure = get_one(self, options, request->family, request->keys[i], request->arena,
                          &request->values[i]);
        bytes += request->values[i].len;
    }
    return outcome(failure, "read", err);
}

static bool get_cached(struct store *store, enum family family, struct slice key,
                       struct arena *arena, struct slice *value)
{
    struct embedded *self = embedded_of(store);
    char *failure = get_one(self, self->memory_only, family, key, arena, value);
    bool answered = failure == NULL;
    rocksdb_free(failure);
    /* When it would have to read a block, RocksDB may say "found" and give no bytes. */
    return answered && (value->len > 0 || !value->ptr);
}

/* Seeking a whole key lets RocksDB skip the tables whose filters lack its stem. */
static void seek_to_stem(rocksdb_iterator_t *rows, struct slice stem)
{
    char key[STORE_MAX_KEY_SIZE + STORE_INDEX_SUFFIX_SIZE];
    memcpy(key, stem.ptr, stem.len);
    memset(key + stem.len, 0, STORE_INDEX_SUFFIX_SIZE);
    rocksdb_iter_seek(rows, key, stem.len + STORE_INDEX_SUFFIX_SIZE);
}

static enum rc scan(struct store *store, const struct store_scan *request, struct err *err)
{
    struct embedded *self = embedded_of(store);
    rocksdb_readoptions_t *options = rocksdb_readoptions_create();
    rocksdb_readoptions_set_total_order_seek(options, !request->one_stem);
    rocksdb_readoptions_set_fill_cache(options, !request->read_once);
    rocksdb_readoptions_set_iterate_upper_bound(options, request->span.end.ptr,
                                                request->span.end.len);
    rocksdb_readoptions_set_iterate_lower_bound(options, request->span.first.ptr,
                                                request->span.first.len);
    if (request->snapshot) {
        rocksdb_readoptions_set_snapshot(options, request->snapshot->snapshot);
    }
    rocksdb_iterator_t *rows =
        rocksdb_create_iterator_cf(self->db, options, self->families[request->family]);
    if (request->one_stem) {
        seek_to_stem(rows, request->span.first);
    } else {
        (request->descending ? rocksdb_iter_seek_to_last : rocksdb_iter_seek_to_first)(rows);
    }
    void (*step)(rocksdb_iterator_t *) =
        request->descending ? rocksdb_iter_prev : rocksdb_iter_next;
    for (; rocksdb_iter_valid(rows); step(rows)) {
        struct slice key;
        struct slice value;
        key.ptr = rocksdb_iter_key(rows, &key.len);
        value.ptr = rocksdb_iter_value(rows, &value.len);
        if (!request->visit(request->context, key, value)) {
            break;
        }
    }
    char *failure = NULL;
    rocksdb_iter_get_error(rows, &failure);
    rocksdb_iter_destroy(rows);
    rocksdb_readoptions_destroy(options);
    return outcome(failure, "scan", err);
}

static void close_database(struct embedded *self)
{
    janitor_free(self->janitor);
    /* Flushing spares the next start a replay. If it fails, the log still has everything. */
    for (enum family family = 0; family < FAMILY_COUNT; family++) {
        rocksdb_free(flush_family(self, family));
        rocksdb_column_family_handle_destroy(self->families[family]);
    }
    rocksdb_close(self->db);
}

static void close_store(struct store *store)
{
    struct embedded *self = embedded_of(store);
    if (self->db) {
        close_database(self);
    }
    for (enum family family = 0; family < FAMILY_COUNT; family++) {
        rocksdb_options_destroy(self->family_options[family]);
    }
    rocksdb_writeoptions_destroy(self->synced);
    rocksdb_writeoptions_destroy(self->synced_with_hints);
    rocksdb_readoptions_destroy(self->latest);
    rocksdb_readoptions_destroy(self->memory_only);
    map_clear(&self->epochs);
    arena_free(&self->epochs_arena);
    pthread_mutex_destroy(&self->epochs_mutex);
    pthread_mutex_destroy(&self->ingest_mutex);
    free(self->directory);
    free(self);
}

static const struct store_engine engine = {
    .claim = claim,
    .commit = commit,
    .write_draft = write_draft,
    .load_draft = load_draft,
    .snapshot_open = snapshot_open,
    .snapshot_close = snapshot_close,
    .get = get,
    .get_cached = get_cached,
    .scan = scan,
    .close = close_store,
};

static enum rc open_database(struct embedded *self, bool create, struct err *err)
{
    const char *names[FAMILY_COUNT];
    for (enum family family = 0; family < FAMILY_COUNT; family++) {
        names[family] = family == FAMILY_DATA ? "default" : family_name(family);
    }
    rocksdb_options_t *options = tuned_database_options();
    rocksdb_options_set_create_if_missing(options, create);
    rocksdb_options_set_create_missing_column_families(options, create);
    char *failure = NULL;
    self->db = rocksdb_open_column_families(options, self->directory, FAMILY_COUNT, names,
                                            (const rocksdb_options_t **)self->family_options,
                                            self->families, &failure);
    rocksdb_options_destroy(options);
    if (failure && strstr(failure, "/LOCK: ")) {
        return outcome(failure, "the store is in use by another process", err);
    }
    return outcome(failure, "open", err);
}

/* The format file is read before RocksDB touches anything, and written once the database exists.
 * So a store that has the file and has lost its database is reported rather than started afresh. */
static enum rc open_checked(struct embedded *self, struct err *err)
{
    char *path = mem_printf("%s/FORMAT", self->directory);
    struct buffer format = {0};
    enum rc rc = file_read(path, &format, err);
    bool create = rc == RC_NOT_FOUND;
    if (rc == RC_OK) {
        rc = store_check_format(buffer_slice(&format), err);
    } else if (create) {
        rc = path_make_directory(self->directory, err);
    }
    if (rc == RC_OK) {
        rc = open_database(self, create, err);
    }
    if (rc == RC_OK) {
        rc = remove_old_drafts(self, err);
    }
    if (rc == RC_OK && create) {
        buffer_printf(&format, "%d\n", STORE_FORMAT);
        rc = file_replace(path, buffer_slice(&format), err);
    }
    buffer_free(&format);
    free(path);
    return rc;
}

enum rc store_open_rocksdb(const char *directory, struct store **out, struct err *err)
{
    struct embedded *self = NEW(struct embedded);
    self->store.engine = &engine;
    self->directory = mem_string(slice_from(directory));
    pthread_mutex_init(&self->epochs_mutex, NULL);
    pthread_mutex_init(&self->ingest_mutex, NULL);
    tuned_family_options(self->family_options);
    self->synced = rocksdb_writeoptions_create();
    rocksdb_writeoptions_set_sync(self->synced, true);
    self->synced_with_hints = rocksdb_writeoptions_create();
    rocksdb_writeoptions_set_sync(self->synced_with_hints, true);
    rocksdb_writeoptions_set_memtable_insert_hint_per_batch(self->synced_with_hints, true);
    self->latest = rocksdb_readoptions_create();
    self->memory_only = rocksdb_readoptions_create();
    rocksdb_readoptions_set_read_tier(self->memory_only, READ_TIER_MEMORY_ONLY);

    if (open_checked(self, err) != RC_OK) {
        close_store(&self->store);
        return err_wrap(err, "%s", directory);
    }
    self->janitor = janitor_new(self->db, self->families);
    *out = &self->store;
    return RC_OK;
}
