/* postgres.c: the cluster engine. It takes each call to the database that has the shard, and waits
 * for a shard that is between two. A lease holds good in the shard's new place, so its owner
 * notices a move only as a slow call. */
#include "store/postgres.h"

#include "base/clock.h"
#include "store/engine.h"
#include "store/postgres_database.h"
#include "store/postgres_places.h"
#include "store/postgres_preview.h"

#include <inttypes.h>

enum {
    FIRST_PAGE_ROWS = 64,
    MAX_PAGE_ROWS = 4096,
    PAGE_GROWTH = 4,
};

static const size_t MAX_PAGE_BYTES = 4 * MIB;
static const uint64_t MOVE_PATIENCE_MS = 5 * SECOND_MS;
static const uint64_t MOVE_POLL_MS = 10;

struct cluster {
    struct store store;
    struct pg_statements *statements;
    struct pg_stores stores;
    struct pg_places places;
};

struct store_snapshot {
    struct pg_link *links[PG_MAX_STORES]; /* In the order of the stores; NULL for one not needed. */
    struct pg_preview preview;
    size_t shard_count;
    struct shown_shard {
        uint32_t shard;
        struct pg_store *store;
    } shards[];
};

static struct cluster *cluster_of(struct store *store)
{
    return CONTAINER_OF(store, struct cluster, store);
}

struct pg_stores *postgres_stores(struct store *store)
{
    return &cluster_of(store)->stores;
}

struct pg_pool *postgres_pool(struct store *store)
{
    return &cluster_of(store)->stores.home->pool;
}

/* Whether to try again, after a pause, a call that ended with *rc. The deadline starts as 0. */
static bool waits_for_move(enum rc *rc, uint64_t *deadline_ms, struct err *err)
{
    if (*rc != PG_ELSEWHERE) {
        return false;
    }
    if (*deadline_ms == 0) {
        *deadline_ms = clock_steady_ms() + MOVE_PATIENCE_MS;
        return true; /* At once, since the move may be long over. */
    }
    if (clock_steady_ms() >= *deadline_ms) {
        *rc = err->code = RC_UNAVAILABLE;
        return false;
    }
    clock_sleep_ms(MOVE_POLL_MS);
    return true;
}

/* A store that fails may have been switched off because its shards have left. */
static void note_outcome(struct cluster *self, uint32_t shard, const struct pg_store *store,
                         enum rc rc)
{
    if (rc == PG_ELSEWHERE || (rc != RC_OK && store != self->stores.home)) {
        pg_places_forget(&self->places, shard);
    }
}

static enum rc locate(struct cluster *self, const struct store_snapshot *snapshot, uint32_t shard,
                      struct pg_store **out, struct err *err)
{
    if (!snapshot) {
        return pg_places_find(&self->places, shard, out, err);
    }
    for (size_t i = 0; i < snapshot->shard_count; i++) {
        if (snapshot->shards[i].shard == shard) {
            *out = snapshot->shards[i].store;
            return RC_OK;
        }
    }
    if (self->stores.count > 1) {
        return err_set(err, RC_INVALID, "the snapshot does not show shard %" PRIu32, shard);
    }
    *out = self->stores.home;
    return RC_OK;
}

struct call {
    struct store_snapshot *snapshot;
    enum rc (*run)(struct pg_access access, void *argument, struct err *err);
    void *argument;
};

/* Runs on the snapshot's connection if there is one, and otherwise on any. */
static enum rc call_store(struct cluster *self, struct pg_store *store, struct call call,
                          struct err *err)
{
    struct pg_access access = {self->statements};
    if (call.snapshot) {
        access.link = call.snapshot->links[store - self->stores.items];
        return call.run(access, call.argument, err);
    }
    TRY(pg_pool_take(&store->pool, &access.link, err));
    enum rc rc = call.run(access, call.argument, err);
    pg_pool_give_back(&store->pool, access.link);
    return rc;
}

static enum rc call_shard(struct cluster *self, uint32_t shard, struct call call, struct err *err)
{
    uint64_t deadline_ms = 0;
    enum rc rc = RC_OK;
    do {
        struct pg_store *store = NULL;
        TRY(locate(self, call.snapshot, shard, &store, err));
        rc = call_store(self, store, call, err);
        note_outcome(self, shard, store, rc);
    } while (waits_for_move(&rc, &deadline_ms, err));
    return rc;
}

static enum rc run_claim(struct pg_access access, void *lease, struct err *err)
{
    return pg_claim(access, lease, err);
}

static enum rc claim(struct store *store, struct store_lease *lease, struct err *err)
{
    struct cluster *self = cluster_of(store);
    TRY(pg_places_assign(&self->places, lease->shard, err));
    return call_shard(self, lease->shard, (struct call){NULL, run_claim, lease}, err);
}

struct leased_batch {
    const struct store_lease *lease;
    const struct batch *batch;
};

static enum rc run_commit(struct pg_access access, void *argument, struct err *err)
{
    struct leased_batch *leased = argument;
    return pg_commit(access, leased->lease, leased->batch, err);
}

/* Another shard's key would be stored where nobody looks for it. */
static enum rc check_own_keys(uint32_t shard, const struct batch *batch, struct err *err)
{
    for (enum family family = 0; family < FAMILY_COUNT; family++) {
        for (const struct batch_change *c = batch_first(batch, family); c; c = batch_next(c)) {
            if (store_shard_of(c->key) != shard) {
                return err_set(err, RC_INVALID, "shard %" PRIu32 " wrote a key of shard %" PRIu32,
                               shard, store_shard_of(c->key));
            }
        }
    }
    return RC_OK;
}

static enum rc commit(struct store *store, const struct store_lease *lease,
                      const struct batch *batch, struct err *err)
{
    struct cluster *self = cluster_of(store);
    if (self->stores.count > 1) {
        TRY(check_own_keys(lease->shard, batch, err));
    }
    struct leased_batch leased = {lease, batch};
    return call_shard(self, lease->shard, (struct call){NULL, run_commit, &leased}, err);
}

static void end_transactions(struct cluster *self, struct store_snapshot *snapshot)
{
    for (size_t i = 0; i < self->stores.count; i++) {
        if (snapshot->links[i]) {
            pg_snapshot_end(snapshot->links[i]);
            pg_pool_give_back(&self->stores.items[i].pool, snapshot->links[i]);
            snapshot->links[i] = NULL;
        }
    }
}

static enum rc begin_transaction(struct cluster *self, struct pg_store *store,
                                 const struct store_snapshot *snapshot, struct pg_link **link,
                                 struct err *err)
{
    uint32_t *shards = mem_zeroed(snapshot->shard_count, sizeof *shards);
    size_t count = 0;
    for (size_t i = 0; i < snapshot->shard_count; i++) {
        if (snapshot->shards[i].store == store) {
            shards[count++] = snapshot->shards[i].shard;
        }
    }
    enum rc rc = pg_pool_take(&store->pool, link, err);
    if (rc == RC_OK) {
        rc = pg_snapshot_begin(*link, shards, count, err);
    }
    for (size_t i = 0; i < count; i++) {
        note_outcome(self, shards[i], store, rc);
    }
    free(shards);
    return rc;
}

static enum rc begin_transactions(struct cluster *self, struct store_snapshot *snapshot,
                                  struct err *err)
{
    struct shown_shard *end = snapshot->shards + snapshot->shard_count;
    for (struct shown_shard *shown = snapshot->shards; shown < end; shown++) {
        TRY(pg_places_find(&self->places, shown->shard, &shown->store, err));
    }
    for (struct shown_shard *shown = snapshot->shards; shown < end; shown++) {
        struct pg_link **link = &snapshot->links[shown->store - self->stores.items];
        if (!*link) {
            TRY(begin_transaction(self, shown->store, snapshot, link, err));
        }
    }
    return RC_OK;
}

static enum rc snapshot_open(struct store *store, const uint32_t *shards, size_t count,
                             struct store_snapshot **out, struct err *err)
{
    struct cluster *self = cluster_of(store);
    struct store_snapshot *snapshot =
        mem_zeroed(1, sizeof *snapshot + count * sizeof *snapshot->shards);
    snapshot->shard_count = count;
    for (size_t i = 0; i < count; i++) {
        snapshot->shards[i].shard = shards[i];
    }
    uint64_t deadline_ms = 0;
    enum rc rc = RC_OK;
    do {
        rc = begin_transactions(self, snapshot, err);
        if (rc == RC_OK) {
            *out = snapshot;
            return RC_OK;
        }
        end_transactions(self, snapshot);
    } while (waits_for_move(&rc, &deadline_ms, err));
    free(snapshot);
    return rc;
}

/* A commit on another server, after a failover, would prove nothing about this snapshot. */
static enum rc run_settle(struct pg_access access, void *argument, struct err *err)
{
    const struct pg_link *reader = argument;
    if (strcmp(access.link->server, reader->server) != 0) {
        return err_set(err, RC_UNAVAILABLE, "PostgreSQL has failed over");
    }
    return pg_settle(access.link, err);
}

static enum rc snapshot_settle(struct store *store, struct store_snapshot *snapshot,
                               struct err *err)
{
    struct cluster *self = cluster_of(store);
    for (size_t i = 0; i < self->stores.count; i++) {
        if (snapshot->links[i]) {
            struct call call = {NULL, run_settle, snapshot->links[i]};
            TRY(call_store(self, &self->stores.items[i], call, err));
        }
    }
    return RC_OK;
}

/* Fetches those of the spans that are in one store. `share` has room for them all. */
static enum rc preview_share(struct cluster *self, struct store_snapshot *snapshot, size_t index,
                             struct store_preview wanted, struct key_span *share, struct err *err)
{
    struct store_preview here = {share, 0, wanted.descending};
    for (size_t i = 0; i < wanted.count; i++) {
        struct pg_store *store = NULL;
        TRY(locate(self, snapshot, store_shard_of(wanted.spans[i].first), &store, err));
        if (store == &self->stores.items[index]) {
            share[here.count++] = wanted.spans[i];
        }
    }
    return pg_preview_fetch(&snapshot->preview, snapshot->links[index], here, err);
}

static enum rc snapshot_preview(struct store *store, struct store_snapshot *snapshot,
                                struct store_preview wanted, struct err *err)
{
    struct cluster *self = cluster_of(store);
    struct key_span *share = mem_alloc(wanted.count * sizeof *share);
    enum rc rc = RC_OK;
    for (size_t i = 0; i < self->stores.count && rc == RC_OK; i++) {
        if (snapshot->links[i]) {
            rc = preview_share(self, snapshot, i, wanted, share, err);
        }
    }
    free(share);
    return rc;
}

static enum rc snapshot_discards(struct store *store, struct store_snapshot *snapshot,
                                 uint32_t shard, struct batch *out, struct err *err)
{
    struct cluster *self = cluster_of(store);
    struct pg_store *holder = NULL;
    TRY(locate(self, snapshot, shard, &holder, err));
    return pg_list_discards(snapshot->links[holder - self->stores.items], shard, out, err);
}

static void snapshot_close(struct store *store, struct store_snapshot *snapshot)
{
    end_transactions(cluster_of(store), snapshot);
    pg_preview_free(&snapshot->preview);
    free(snapshot);
}

static enum rc run_get(struct pg_access access, void *request, struct err *err)
{
    return pg_get(access, request, err);
}

/* A get that is shared out among the stores. */
struct split_get {
    const struct store_get *request;
    struct pg_store **stores; /* Of each key; NULL once that store has been asked. */
    size_t wanted;            /* The keys from here on are beyond the limit. */
    struct arena scratch;
};

/* Reads the key at `first`, and all later ones in the same store. */
static enum rc get_share(struct cluster *self, struct split_get *split, size_t first,
                         struct err *err)
{
    const struct store_get *request = split->request;
    struct pg_store *store = split->stores[first];
    size_t *positions = arena_alloc(&split->scratch, request->count * sizeof *positions);
    struct slice *keys = arena_alloc(&split->scratch, request->count * sizeof *keys);
    size_t count = 0;
    for (size_t i = first; i < split->wanted; i++) {
        if (split->stores[i] == store) {
            split->stores[i] = NULL;
            positions[count] = i;
            keys[count++] = request->keys[i];
        }
    }
    struct store_get_limit limit = {request->limit ? request->limit->max_bytes : 0, count};
    struct store_get share = *request;
    share.count = count;
    share.keys = keys;
    share.values = arena_zeroed(&split->scratch, count * sizeof *share.values);
    share.limit = request->limit ? &limit : NULL;
    enum rc rc = call_store(self, store, (struct call){request->snapshot, run_get, &share}, err);
    for (size_t i = 0; i < count; i++) {
        note_outcome(self, store_shard_of(keys[i]), store, rc);
        request->values[positions[i]] = share.values[i];
    }
    if (limit.keys_read < count) {
        split->wanted = positions[limit.keys_read];
    }
    return rc;
}

/* Each store has counted only its own values. */
static void keep_to_limit(const struct store_get *request)
{
    size_t bytes = 0;
    size_t read = 0;
    while (read < request->count && bytes < request->limit->max_bytes) {
        bytes += request->values[read++].len;
    }
    request->limit->keys_read = read;
    for (size_t i = read; i < request->count; i++) {
        request->values[i] = SLICE_NONE;
    }
}

static enum rc get_shares(struct cluster *self, struct split_get *split, struct err *err)
{
    const struct store_get *request = split->request;
    split->wanted = request->count;
    split->stores = arena_alloc(&split->scratch, request->count * sizeof(struct pg_store *));
    for (size_t i = 0; i < request->count; i++) {
        uint32_t shard = store_shard_of(request->keys[i]);
        TRY(locate(self, request->snapshot, shard, &split->stores[i], err));
    }
    for (size_t i = 0; i < split->wanted; i++) {
        if (split->stores[i]) {
            TRY(get_share(self, split, i, err));
        }
    }
    if (request->limit) {
        keep_to_limit(request);
    }
    return RC_OK;
}

static enum rc get(struct store *store, const struct store_get *request, struct err *err)
{
    uint64_t deadline_ms = 0;
    enum rc rc = RC_OK;
    do {
        struct split_get split = {request};
        rc = get_shares(cluster_of(store), &split, err);
        arena_free(&split.scratch);
    } while (waits_for_move(&rc, &deadline_ms, err));
    return rc;
}

static enum rc run_scan_page(struct pg_access access, void *page, struct err *err)
{
    return pg_scan_page(access, page, err);
}

static enum rc scan(struct store *store, const struct store_scan *request, struct err *err)
{
    struct pg_page page = {
        .request = request,
        .max_rows = request->expected_rows > 0 ? request->expected_rows : FIRST_PAGE_ROWS,
        .max_bytes = request->expected_bytes > 0 ? request->expected_bytes : MAX_PAGE_BYTES,
    };
    buffer_append(&page.from, request->descending ? request->span.end : request->span.first);
    if (request->snapshot) {
        pg_preview_scan(&request->snapshot->preview, &page);
    }
    struct call call = {request->snapshot, run_scan_page, &page};
    enum rc rc = RC_OK;
    while (rc == RC_OK && !page.is_last) {
        page.max_rows = min_u64(page.max_rows, MAX_PAGE_ROWS);
        page.max_bytes = min_u64(page.max_bytes, MAX_PAGE_BYTES);
        rc = call_shard(cluster_of(store), store_shard_of(request->span.first), call, err);
        page.max_rows *= PAGE_GROWTH;
        page.max_bytes *= PAGE_GROWTH;
    }
    buffer_free(&page.from);
    return rc;
}

static void each_warning(struct store *store, void (*visit)(void *, const char *), void *context)
{
    const struct pg_stores *stores = postgres_stores(store);
    for (size_t i = 0; i < stores->count; i++) {
        struct err warning;
        if (pg_primary_lacks_standby(stores->items[i].pool.primary, &warning)) {
            visit(context, warning.text);
        }
    }
}

static void close_store(struct store *store)
{
    struct cluster *self = cluster_of(store);
    pg_places_destroy(&self->places);
    pg_stores_close(&self->stores);
    pg_statements_free(self->statements);
    free(self);
}

static const struct store_engine engine = {
    .claim = claim,
    .commit = commit,
    .snapshot_open = snapshot_open,
    .snapshot_settle = snapshot_settle,
    .snapshot_preview = snapshot_preview,
    .snapshot_discards = snapshot_discards,
    .snapshot_close = snapshot_close,
    .get = get,
    .scan = scan,
    .each_warning = each_warning,
    .close = close_store,
};

enum rc store_open_postgres(const char *const *urls, size_t count, struct store **out,
                            struct err *err)
{
    struct cluster *self = NEW(struct cluster);
    self->store.engine = &engine;
    self->statements = pg_statements_new();
    pg_places_init(&self->places, &self->stores);
    if (pg_stores_open(&self->stores, urls, count, err) != RC_OK) {
        close_store(&self->store);
        return err->code;
    }
    *out = &self->store;
    return RC_OK;
}
