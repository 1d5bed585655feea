#include "simulation/disk.h"

#include "support/check.h"

struct row {
    size_t references;
    struct slice key;
    struct slice value;
    char bytes[];
};

/* Rows in the order of their keys. One that is shared is copied before it is changed. */
struct table {
    size_t references;
    struct row **rows;
    size_t count;
};

static const size_t ROW_POINTER_SIZE = sizeof(struct row *);

static struct disk *disk_of(struct store *store)
{
    return CONTAINER_OF(store, struct disk, store);
}

/* A snapshot is a clone. */
static struct table *table_in(struct store *store, struct store_snapshot *snapshot,
                              enum family family)
{
    return (snapshot ? (struct disk *)(void *)snapshot : disk_of(store))->tables[family];
}

static void release_rows(struct table *table, size_t first, size_t end)
{
    for (size_t i = first; i < end; i++) {
        if (--table->rows[i]->references == 0) {
            free(table->rows[i]);
        }
    }
}

static void release_table(struct table *table)
{
    if (--table->references == 0) {
        release_rows(table, 0, table->count);
        free(table->rows);
        free(table);
    }
}

static struct table *table_to_change(struct disk *disk, enum family family)
{
    struct table *shared = disk->tables[family];
    if (shared->references == 1) {
        return shared;
    }
    struct table *own = NEW(struct table);
    *own = (struct table){1, mem_zeroed(shared->count + 1, ROW_POINTER_SIZE), shared->count};
    for (size_t i = 0; i < own->count; i++) {
        own->rows[i] = shared->rows[i];
        own->rows[i]->references++;
    }
    shared->references--;
    disk->tables[family] = own;
    return own;
}

/* How many rows come before the key. */
static size_t place_of(const struct table *table, struct slice key)
{
    size_t low = 0;
    for (size_t high = table->count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (slice_compare(table->rows[middle]->key, key) < 0) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return low;
}

static bool has_at(const struct table *table, size_t place, struct slice key)
{
    return place < table->count && slice_equal(table->rows[place]->key, key);
}

static struct slice find(const struct table *table, struct slice key)
{
    size_t place = place_of(table, key);
    return has_at(table, place, key) ? table->rows[place]->value : SLICE_NONE;
}

/* Puts the row, or nothing if it is NULL, in place of those from `first` up to `end`. */
static void replace_rows(struct table *table, size_t first, size_t end, struct row *row)
{
    size_t added = row ? 1 : 0;
    release_rows(table, first, end);
    table->rows = mem_resize(table->rows, (table->count + 1) * ROW_POINTER_SIZE);
    memmove(table->rows + first + added, table->rows + end,
            (table->count - end) * ROW_POINTER_SIZE);
    table->count = table->count + added - (end - first);
    if (row) {
        table->rows[first] = row;
    }
}

static struct row *row_new(struct slice key, struct slice value)
{
    struct row *row = mem_alloc(sizeof *row + key.len + value.len);
    *row =
        (struct row){1, slice_of(row->bytes, key.len), slice_of(row->bytes + key.len, value.len)};
    memcpy(row->bytes, key.ptr, key.len);
    memcpy(row->bytes + key.len, value.ptr, value.len);
    return row;
}

static void commit_family(struct disk *disk, const struct batch *batch, enum family family)
{
    LIST_EACH (node, &batch->cleared[family]) {
        struct key_span span = CONTAINER_OF(node, struct batch_cleared_span, node)->span;
        struct table *table = table_to_change(disk, family);
        size_t first = place_of(table, span.first);
        replace_rows(table, first, max_u64(first, place_of(table, span.end)), NULL);
    }
    for (const struct batch_change *change = batch_first(batch, family); change;
         change = batch_next(change)) {
        struct table *table = table_to_change(disk, family);
        size_t place = place_of(table, change->key);
        replace_rows(table, place, place + has_at(table, place, change->key),
                     change->value.ptr ? row_new(change->key, change->value) : NULL);
    }
}

static enum rc commit(struct store *store, const struct store_lease *lease UNUSED,
                      const struct batch *batch, struct err *err UNUSED)
{
    struct disk *disk = disk_of(store);
    for (enum family family = 0; family < FAMILY_COUNT; family++) {
        commit_family(disk, batch, family);
    }
    if (disk->stored) {
        disk->stored(disk->context, batch);
    }
    return RC_OK;
}

static enum rc claim(struct store *store UNUSED, struct store_lease *lease UNUSED,
                     struct err *err UNUSED)
{
    return RC_OK;
}

static enum rc snapshot_open(struct store *store, const uint32_t *shards UNUSED,
                             size_t count UNUSED, struct store_snapshot **out,
                             struct err *err UNUSED)
{
    *out = (struct store_snapshot *)(void *)disk_clone(disk_of(store));
    return RC_OK;
}

static void snapshot_close(struct store *store UNUSED, struct store_snapshot *snapshot)
{
    store_close(&((struct disk *)(void *)snapshot)->store);
}

static enum rc get(struct store *store, const struct store_get *request, struct err *err UNUSED)
{
    const struct table *table = table_in(store, request->snapshot, request->family);
    size_t bytes = 0;
    for (size_t i = 0; i < request->count; i++) {
        if (request->limit && bytes >= request->limit->max_bytes) {
            request->limit->keys_read = i;
            break;
        }
        struct slice value = find(table, request->keys[i]);
        request->values[i] = value.ptr ? arena_copy(request->arena, value) : SLICE_NONE;
        bytes += value.len;
    }
    return RC_OK;
}

static enum rc scan(struct store *store, const struct store_scan *request, struct err *err UNUSED)
{
    struct table *table = table_in(store, request->snapshot, request->family);
    size_t first = place_of(table, request->span.first);
    size_t end = place_of(table, request->span.end);
    table->references++;
    for (size_t i = 0; i < end - first; i++) {
        const struct row *row = table->rows[request->descending ? end - 1 - i : first + i];
        if (!request->visit(request->context, row->key, row->value)) {
            break;
        }
    }
    release_table(table);
    return RC_OK;
}

static void close_disk(struct store *store)
{
    for (enum family family = 0; family < FAMILY_COUNT; family++) {
        release_table(disk_of(store)->tables[family]);
    }
    free(disk_of(store));
}

struct disk *disk_new(void)
{
    static const struct store_engine engine = {
        .claim = claim,
        .commit = commit,
        .snapshot_open = snapshot_open,
        .snapshot_close = snapshot_close,
        .get = get,
        .scan = scan,
        .close = close_disk,
    };
    struct disk *disk = NEW(struct disk);
    disk->store.engine = &engine;
    for (enum family family = 0; family < FAMILY_COUNT; family++) {
        disk->tables[family] = NEW(struct table);
        disk->tables[family]->references = 1;
    }
    return disk;
}

struct disk *disk_clone(const struct disk *disk)
{
    struct disk *clone = NEW(struct disk);
    clone->store = disk->store;
    for (enum family family = 0; family < FAMILY_COUNT; family++) {
        clone->tables[family] = disk->tables[family];
        clone->tables[family]->references++;
    }
    return clone;
}

struct slice disk_get(const struct disk *disk, struct slice key)
{
    return find(disk->tables[FAMILY_DATA], key);
}

size_t disk_count(const struct disk *disk, size_t offset, char byte)
{
    const struct table *table = disk->tables[FAMILY_DATA];
    size_t count = 0;
    for (size_t i = 0; i < table->count; i++) {
        struct slice key = table->rows[i]->key;
        count += key.len > offset && key.ptr[offset] == byte;
    }
    return count;
}
