#include "support/faulty_store.h"

#include "support/check.h"

static struct faulty_store *faulty_of(struct store *store)
{
    return CONTAINER_OF(store, struct faulty_store, store);
}

static enum rc injected(struct err *err)
{
    return err_set(err, RC_UNAVAILABLE, "injected fault");
}

static enum rc claim(struct store *store, struct store_lease *lease, struct err *err)
{
    struct faulty_store *self = faulty_of(store);
    return self->claims_fail ? injected(err) : self->real->engine->claim(self->real, lease, err);
}

static enum rc commit(struct store *store, const struct store_lease *lease,
                      const struct batch *batch, struct err *err)
{
    struct faulty_store *self = faulty_of(store);
    enum commit_fate fate = atomic_exchange(&self->next_commit, COMMIT_WORKS);
    self->commits++;
    if (fate != COMMIT_IS_LOST) {
        TRY(self->real->engine->commit(self->real, lease, batch, err));
    }
    if (self->during_commit) {
        self->during_commit();
        self->during_commit = NULL;
    }
    return fate == COMMIT_WORKS ? RC_OK : injected(err);
}

static enum rc write_draft(struct store *store, struct checked_run *checked,
                           struct store_draft *draft, struct err *err UNUSED)
{
    void (*before_draft)(void) = faulty_of(store)->before_draft;
    if (before_draft) {
        before_draft();
    }
    return draft_as_batch(checked, draft);
}

static enum rc snapshot_open(struct store *store, const uint32_t *shards, size_t count,
                             struct store_snapshot **out, struct err *err)
{
    return store_snapshot_open(faulty_of(store)->real, shards, count, out, err);
}

static void snapshot_close(struct store *store, struct store_snapshot *snapshot)
{
    store_snapshot_close(faulty_of(store)->real, snapshot);
}

static enum rc get(struct store *store, const struct store_get *request, struct err *err)
{
    struct faulty_store *self = faulty_of(store);
    self->gets++;
    TRY(self->reads_fail ? injected(err) : store_get(self->real, request, err));
    void (*during_get)(void) = self->during_get;
    if (during_get) {
        during_get();
    }
    return RC_OK;
}

static enum rc scan(struct store *store, const struct store_scan *request, struct err *err)
{
    struct faulty_store *self = faulty_of(store);
    return self->reads_fail ? injected(err) : store_scan(self->real, request, err);
}

void faulty_store_init(struct faulty_store *faulty, struct store *real)
{
    static const struct store_engine engine = {
        .claim = claim,
        .commit = commit,
        .write_draft = write_draft,
        .snapshot_open = snapshot_open,
        .snapshot_close = snapshot_close,
        .get = get,
        .scan = scan,
    };
    *faulty = (struct faulty_store){.store.engine = &engine, .real = real};
}
