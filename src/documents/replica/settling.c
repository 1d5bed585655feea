/* settling.c: decides between concurrent versions. A deletion wins; otherwise the highest number at
 * the container's conflict path, and then the latest time. An expired version keeps its rank. */
#include "documents/account.h"
#include "documents/replica/conflicts.h"
#include "documents/writer.h"

/* Something left for after the transaction. It lives in the turn's arena. */
struct errand {
    struct list_node node;
    struct item_address address;
    struct slice conflict; /* The body to keep there; absent to settle the item that is there. */
    struct version_name shows_again;
};

static struct errand *add_errand(struct workspace *space, struct item_address address)
{
    struct errand *errand = ARENA_NEW(&space->turn->arena, struct errand);
    errand->address = address;
    list_append(&space->aftermath, &errand->node);
    return errand;
}

void aftermath_resettle(struct workspace *space, struct item_address address)
{
    add_errand(space, address);
}

static bool is_item(const struct holding *held)
{
    return names_item(record_name(held->address));
}

/* Whatever is not a number counts as 0. */
static enum rc custom_rank(struct workspace *space, const struct holding *held,
                           const struct version *version, double *out, struct err *err)
{
    struct query_path path = held->address.range->state.settings.conflicts.path;
    struct json body;
    *out = 0;
    if (path.count > 0 && is_item(held) && version->body.len > 0) {
        TRY(item_parse(version, space->fetched, &body, err));
        const struct json *value = path_follow(path, &body);
        *out = value->type == JSON_NUMBER ? value->number : 0;
    }
    return RC_OK;
}

static bool outranks(const struct version *a, double a_rank, const struct version *b, double b_rank)
{
    if (a->forgets != b->forgets) {
        return b->forgets;
    }
    if ((a->body.len == 0) != (b->body.len == 0)) {
        return a->body.len == 0;
    }
    if (a_rank != b_rank) {
        return a_rank > b_rank;
    }
    if (a->written_ms != b->written_ms) {
        return a->written_ms > b->written_ms;
    }
    return version_name_compare(a->name, b->name) > 0;
}

static enum rc put_winner_first(struct workspace *space, struct holding *held, struct err *err)
{
    struct version *versions = held->versions;
    double best = 0;
    for (size_t i = 0; i < held->count && held->count > 1; i++) {
        double rank = 0;
        TRY(custom_rank(space, held, &versions[i], &rank, err));
        if (i == 0 || outranks(&versions[i], rank, &versions[0], best)) {
            struct version winner = versions[i];
            versions[i] = versions[0];
            versions[0] = winner;
            best = rank;
        }
    }
    return RC_OK;
}

/* Either may be NULL or lack a body, which stands for nothing. */
static bool is_same(const struct version *a, const struct version *b)
{
    bool has_a = a && a->body.len > 0;
    bool has_b = b && b->body.len > 0;
    return has_a && has_b ? version_name_compare(a->name, b->name) == 0 : has_a == has_b;
}

struct verdict {
    struct version *claimant; /* The winner, unless it is a deletion or has expired. */
    struct version *shown;    /* The same, unless it has lost a unique key. */
};

static enum rc judge(struct workspace *space, struct holding *held, struct verdict *out,
                     struct err *err)
{
    TRY(put_winner_first(space, held, err));
    struct version *winner = held->count > 0 ? held->versions : NULL;
    bool lives = winner && winner->body.len > 0 && !horizon_has_passed(space->horizon, winner);
    out->claimant = lives ? winner : NULL;
    out->shown = out->claimant;
    if (!is_item(held)) {
        return RC_OK;
    }
    bool has_lost = false;
    if (!is_same(&held->claimant, out->claimant)) {
        TRY(unique_keys_move(space, held, out->claimant, NULL, err));
    }
    if (lives) {
        TRY(unique_keys_judge(space, held->address, winner, &has_lost, err));
    }
    out->shown = has_lost ? NULL : out->shown;
    return RC_OK;
}

static void keep_losers(struct workspace *space, struct holding *held, struct verdict verdict)
{
    struct range *range = held->address.range;
    struct arena *arena = &space->turn->arena;
    bool winner_has_lost = verdict.claimant && !verdict.shown;
    for (size_t i = winner_has_lost ? 0 : 1; i < held->count && is_item(held); i++) {
        struct version *loser = &held->versions[i];
        if (loser->is_kept || loser->body.len == 0) {
            continue;
        }
        loser->is_kept = true;
        if (space->is_given_conflicts) {
            continue;
        }
        enum conflict_cause cause = held->versions[0].body.len > 0 ? LOST_TO_WRITE : LOST_TO_DELETE;
        struct buffer *body = &range->home->scratch;
        body->len = 0;
        conflict_put_body(body, i == 0 ? LOST_UNIQUE_KEY : cause, item_place(held->address), loser);
        add_errand(space, conflict_address(range, loser->name, arena))->conflict =
            arena_copy(arena, buffer_slice(body));
        range->set->usage.conflicts++;
    }
}

/* A version that lost for a while elsewhere may have been in view here all along. A change feed's
 * reader that comes from there has not been given it last, so it is shown again. */
static enum rc heed_conflict(struct workspace *space, struct range *range,
                             const struct version *record, struct err *err)
{
    struct conflict conflict;
    TRY(conflict_decode(range, record, &conflict, err));
    struct item_address item = {range, item_key(range, conflict.place, &space->turn->arena)};
    add_errand(space, item)->shows_again = conflict.loser.name;
    return RC_OK;
}

static bool alters_view(const struct holding *held, struct verdict verdict, struct arrival arrival)
{
    return !is_same(&held->shown, verdict.shown) ||
           (verdict.shown && version_name_compare(verdict.shown->name, arrival.shows_again) == 0);
}

static enum rc store_and_log(struct workspace *space, struct holding *held, struct verdict verdict,
                             struct slice siblings, struct arrival arrival, struct err *err)
{
    struct range *range = held->address.range;
    uint64_t position = range->state.log.last_position + 1;
    uint64_t transaction_end = position + arrival.writes_to_come;
    struct item_change change = {.name = record_name(held->address)};
    if (arrival.version) {
        change.written = *arrival.version;
        range_place_version(range, &change.written, position, transaction_end);
    }
    bool is_altered = alters_view(held, verdict, arrival);
    if (is_altered) {
        struct version nothing = {.written_ms = space->turn->now_ms};
        struct version *version = verdict.shown ? verdict.shown : &nothing;
        range_place_version(range, version, position, transaction_end);
        change.version = *version;
    }
    if (is_altered && is_item(held)) {
        change.alters_item = true;
        change.replaced = held->record;
        change.expired = !verdict.shown && horizon_has_passed(space->horizon, &held->shown);
    }
    if (is_altered && change.name.ptr[0] == KEY_CONFLICT && verdict.shown &&
        heed_conflict(space, range, verdict.shown, err) != RC_OK) {
        return turn_fail(space->turn, err);
    }
    if (verdict.shown && !held->record.ptr) {
        backlog_add(range, change.name, verdict.shown);
    } else if (!verdict.shown && held->record.ptr) {
        backlog_remove(range, change.name);
    }
    holding_store(space, held, verdict.shown, siblings, verdict.claimant && !verdict.shown,
                  position);
    const struct json *body = is_same(verdict.shown, arrival.version) ? arrival.body : NULL;
    return range_log_change(held->address, space->turn, &change, body, &(size_t){0}, err);
}

enum rc holding_settle(struct workspace *space, struct holding *held, struct arrival arrival,
                       struct err *err)
{
    struct verdict verdict;
    if (judge(space, held, &verdict, err) != RC_OK) {
        return turn_fail(space->turn, err);
    }
    keep_losers(space, held, verdict);
    struct buffer siblings = {0};
    for (size_t i = verdict.shown ? 1 : 0; i < held->count; i++) {
        version_put(&siblings, &held->versions[i]);
    }
    enum rc rc = RC_OK;
    if (arrival.version || alters_view(held, verdict, arrival) ||
        !is_same(&held->claimant, verdict.claimant) ||
        !slice_equal(held->siblings, buffer_slice(&siblings))) {
        rc = store_and_log(space, held, verdict, buffer_slice(&siblings), arrival, err);
    }
    buffer_free(&siblings);
    return rc;
}

static enum rc write_here(struct workspace *space, struct holding *held,
                          const struct version *version, struct err *err)
{
    holding_merge(space, held, version);
    return holding_settle(space, held, (struct arrival){version}, err);
}

enum rc holding_forget(struct workspace *space, struct holding *held,
                       const struct version *versions, size_t count, struct err *err)
{
    struct version forgetting =
        holding_next_version(space, held->address.range, versions, count, true);
    return write_here(space, held, &forgetting, err);
}

enum rc holding_repeat_winner(struct workspace *space, struct holding *held, struct err *err)
{
    struct version repeat =
        holding_next_version(space, held->address.range, held->versions, held->count, false);
    repeat.created = held->versions[0].created;
    repeat.written_ms = held->versions[0].written_ms;
    repeat.ttl = held->versions[0].ttl;
    repeat.body = held->versions[0].body;
    return write_here(space, held, &repeat, err);
}

enum rc holding_expire(struct workspace *space, struct holding *held, struct err *err)
{
    /* A region that is alone has nobody to agree with. */
    if (documents_view(held->address.range->home->documents).peers == 0) {
        return holding_forget(space, held, held->versions, held->count, err);
    }
    return holding_settle(space, held, (struct arrival){0}, err);
}

static enum rc run_errand(struct workspace *space, const struct errand *errand, struct err *err)
{
    struct holding held;
    TRY(holding_load(space, errand->address, &held, err));
    if (!errand->conflict.ptr) {
        return holding_settle(space, &held, (struct arrival){.shows_again = errand->shows_again},
                              err);
    }
    /* Another region may have found the same conflict. But a record from an unfinished copy is in
     * no log here, and must not reach others later than a write that replaces the loser. */
    struct range *range = errand->address.range;
    struct slice logged = buffer_slice(&range->state.replica.progress.held);
    if (held.count > 0 && (!held.record.ptr || vector_covers(logged, held.shown.name))) {
        return RC_OK;
    }
    struct version kept = holding_next_version(space, range, held.versions, held.count, false);
    kept.body = errand->conflict;
    return write_here(space, &held, &kept, err);
}

enum rc aftermath_run(struct workspace *space, struct err *err)
{
    for (struct list_node *node; (node = list_shift(&space->aftermath));) {
        if (run_errand(space, CONTAINER_OF(node, struct errand, node), err) != RC_OK) {
            return turn_fail(space->turn, err);
        }
    }
    return RC_OK;
}
