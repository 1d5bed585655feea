/* standing.c: how far a node may rely on what it holds of a shard. */
#include "shard/probe.h"
#include "shard/state.h"

#include <inttypes.h>

static bool has_passed(_Atomic uint64_t *deadline_ms)
{
    uint64_t until_ms = atomic_load(deadline_ms);
    return until_ms != NEVER && clock_uptime_ms() >= until_ms;
}

enum rc shard_check_lease(struct shard *shard, struct err *err)
{
    if (has_passed(&shard->lease_until_ms)) {
        return err_set(err, RC_UNAVAILABLE, "this node cannot renew its leases in PostgreSQL");
    }
    return RC_OK;
}

enum rc shard_check_copy(struct shard *shard, struct err *err)
{
    if (!has_passed(&shard->copy_until_ms)) {
        return RC_OK;
    }
    TRY(shard_check_lease(shard, err));
    return err_set(err, RC_UNAVAILABLE, "this node's copy of shard %" PRIu32 " is out of date",
                   shard->number);
}

uint64_t shard_stamp(struct shard *shard)
{
    return atomic_load(&shard->stamp);
}

enum rc shard_check_stamp(struct shard *shard, uint64_t stamp, struct err *err)
{
    if (stamp == 0 || stamp != shard_stamp(shard)) {
        return err_set(err, RC_UNAVAILABLE, "shard %" PRIu32 " is reloading after a store failure",
                       shard->number);
    }
    return shard_check_lease(shard, err);
}

enum rc shard_read_snapshot(struct shard *shard, snapshot_reader read, void *context,
                            struct err *err)
{
    struct store *store = shard->host->store;
    struct store_snapshot *snapshot = NULL;
    uint64_t stamp = shard_stamp(shard);
    TRY(store_snapshot_open(store, &shard->number, 1, &snapshot, err));
    enum rc rc = shard->route ? store_snapshot_settle(store, snapshot, err)
                              : shard_check_stamp(shard, stamp, err);
    if (rc == RC_OK) {
        rc = read(context, store, snapshot, err);
    }
    store_snapshot_close(store, snapshot);
    return rc;
}

/* Call with the mutex held. No news at all means that nobody has yet loaded the shard. */
static bool review_copy(struct shard *shard)
{
    bool has_all_news = shard->known_news > 0 && shard->known_news >= shard->orders.news;
    bool is_current = has_all_news || !shard->type->follow;
    if (is_current) {
        atomic_store(&shard->copy_until_ms, shard->orders.until_ms);
    }
    return is_current;
}

void shard_note_news(struct shard *shard, uint64_t news)
{
    pthread_mutex_lock(&shard->mutex);
    shard->known_news = news;
    review_copy(shard);
    pthread_mutex_unlock(&shard->mutex);
}

void shard_give_orders(struct shard *shard, struct shard_orders orders)
{
    pthread_mutex_lock(&shard->mutex);
    bool term_changes = orders.term != shard->orders.term;
    shard->must_stand_down |= term_changes && orders.term == 0;
    orders.news = max_u64(orders.news, shard->orders.news);
    shard->orders = orders;
    atomic_store(&shard->lease_until_ms, orders.until_ms);
    bool is_current = review_copy(shard);
    pthread_mutex_unlock(&shard->mutex);
    if (term_changes || !is_current) {
        shard_wake(shard);
    }
}

bool shard_hear_news(struct shard *shard, uint64_t news)
{
    pthread_mutex_lock(&shard->mutex);
    shard->orders.news = max_u64(shard->orders.news, news);
    bool has_it = shard->known_news >= news;
    pthread_mutex_unlock(&shard->mutex);
    if (!has_it) {
        shard_wake(shard);
    }
    return has_it;
}

enum rc shard_check_last_turn(struct shard *shard, struct err *err)
{
    pthread_mutex_lock(&shard->mutex);
    *err = shard->last_failure;
    pthread_mutex_unlock(&shard->mutex);
    return err->code;
}

uint32_t shard_number(const struct shard *shard)
{
    return shard->number;
}

/* Every shard takes these. They are numbered after its tenant's. */
static const struct op_form *const common_forms[] = {&shard_probe_form, &shard_follow_form};

/* The count of those forms, if it is not among them. */
static size_t common_place(const struct op_form *form)
{
    size_t place = 0;
    while (place < COUNT_OF(common_forms) && common_forms[place] != form) {
        place++;
    }
    return place;
}

const struct op_form *shard_form_numbered(const struct shard *shard, uint64_t number)
{
    if (number < shard->type->form_count) {
        return &shard->type->forms[number];
    }
    uint64_t place = number - shard->type->form_count;
    return place < COUNT_OF(common_forms) ? common_forms[place] : NULL;
}

uint64_t shard_form_number(const struct shard *shard, const struct op_form *form)
{
    const struct tenant_type *type = shard->type;
    size_t place = common_place(form);
    return place < COUNT_OF(common_forms) ? type->form_count + place
                                          : (uint64_t)(form - type->forms);
}

void shard_submit_carried(struct shard *shard, const struct op_form *form, struct shard_op *op)
{
    form->submit(common_place(form) < COUNT_OF(common_forms) ? shard : shard_tenant(shard), op);
}

void *shard_tenant(const struct shard *shard)
{
    return shard->turn.tenant;
}
