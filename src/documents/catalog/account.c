#include "documents/account.h"

#include "documents/catalog/catalog.h"
#include "documents/forms.h"

struct region_view documents_view(const struct documents *documents)
{
    return atomic_load(&documents->published.view);
}

enum rc documents_check_serving(const struct documents *documents, struct err *err)
{
    static const char *const reasons[MEMBER_STATES] = {
        [MEMBER_JOINING] = "is joining its account, and has yet to catch up",
        [MEMBER_LEAVING] = "is leaving its account",
        [MEMBER_REMOVED] = "has been removed from its account",
    };
    struct region_view view = documents_view(documents);
    const char *reason = view.is_failed ? "has been failed by a drill" : reasons[view.state];
    return reason ? err_set(err, RC_UNAVAILABLE, "this region %s", reason) : RC_OK;
}

uint64_t documents_account_id(const struct documents *documents)
{
    return atomic_load(&documents->published.account_id);
}

uint64_t documents_catalog_changes(const struct documents *documents)
{
    return atomic_load(&documents->published.changes);
}

uint64_t documents_catalog_number(const struct documents *documents)
{
    return atomic_load(&documents->published.highest_number);
}

void documents_topology(struct documents *documents, struct topology *out)
{
    pthread_rwlock_rdlock(&documents->published.lock);
    *out = documents->published.topology;
    pthread_rwlock_unlock(&documents->published.lock);
}

struct drill documents_drill(struct documents *documents)
{
    pthread_rwlock_rdlock(&documents->published.lock);
    struct drill drill = documents->published.topology.drill;
    pthread_rwlock_unlock(&documents->published.lock);
    return drill;
}

bool documents_is_draining(struct documents *documents)
{
    pthread_rwlock_rdlock(&documents->published.lock);
    bool is_draining = documents->published.topology.is_draining;
    pthread_rwlock_unlock(&documents->published.lock);
    return is_draining;
}

struct region_view range_view(const struct range *range)
{
    struct region_view view = documents_view(range->home->documents);
    view.peers = range_is_for_probes(range) ? 0 : view.peers;
    return view;
}

uint64_t documents_first_number_of(struct documents *documents, uint32_t member)
{
    pthread_rwlock_rdlock(&documents->published.lock);
    uint64_t joined_ms = documents->published.topology.members[member].joined_ms;
    pthread_rwlock_unlock(&documents->published.lock);
    return version_number_at(joined_ms);
}

void documents_put_catalog_vector(struct documents *documents, struct buffer *out)
{
    pthread_rwlock_rdlock(&documents->published.lock);
    buffer_append(out, buffer_slice(&documents->published.held));
    pthread_rwlock_unlock(&documents->published.lock);
}

enum rc documents_peek_topology(struct store *store, struct topology *out, struct err *err)
{
    struct arena arena = {0};
    struct short_key room = key_of_kind(CATALOG_RANGE, KEY_ACCOUNT);
    struct slice key = key_slice(&room);
    struct reader record = {0};
    enum rc rc = store_get(
        store, &(struct store_get){NULL, FAMILY_DATA, 1, &key, &record.rest, &arena}, err);
    if (rc == RC_OK && !record.rest.ptr) {
        rc = err_set(err, RC_NOT_FOUND, "the store has no account yet");
    }
    if (rc == RC_OK) {
        topology_take(&record, out);
    }
    arena_free(&arena);
    return record.failed ? err_set(err, RC_CORRUPT, "the stored record of the account is damaged")
                         : rc;
}

void documents_set_hooks(struct documents *documents, struct account_hooks *hooks)
{
    atomic_store(&documents->hooks, hooks);
}

bool documents_node_follows(struct documents *documents)
{
    return !documents->host->router || shard_stamp(documents->catalog_shard) != 0;
}

void documents_post_link(struct documents *documents, uint32_t member, struct link_state state)
{
    pthread_mutex_lock(&documents->links_mutex);
    documents->links[member] = state;
    pthread_mutex_unlock(&documents->links_mutex);
}

static void survey(struct turn *turn, struct slice awaited, struct link_survey *out)
{
    struct documents *documents = turn->tenant;
    pthread_mutex_lock(&documents->links_mutex);
    memcpy(out->links, documents->links, sizeof out->links);
    pthread_mutex_unlock(&documents->links_mutex);
    uint64_t now_ms = clock_steady_ms();
    out->informed = 0;
    for (uint32_t member = 0; member < MAX_REGIONS; member++) {
        struct link_state *link = &out->links[member];
        if (link->probing_since_ms > 0 && now_ms > link->probing_since_ms) {
            link->lag_ms = max_u64(link->lag_ms, now_ms - link->probing_since_ms);
        }
        if (vector_includes(buffer_slice(&documents->catalog.progress.reported[member]), awaited)) {
            out->informed |= (uint16_t)(1U << member);
        }
    }
}

static enum rc join(struct turn *turn, const struct topology *topology, struct err *err)
{
    struct catalog *catalog = &((struct documents *)turn->tenant)->catalog;
    if (catalog->last_resource > 0 || topology_view(&catalog->topology).member_span > 1) {
        return err_set(err, RC_INVALID,
                       "only a region that has never had a database or a peer can join an account");
    }
    catalog->topology = *topology;
    catalog->progress.held.len = 0;
    return RC_OK;
}

static enum rc change_topology(struct account_op *request, struct turn *turn)
{
    struct catalog *catalog = &((struct documents *)turn->tenant)->catalog;
    struct err *err = &request->op.err;
    struct topology *given = ARENA_NEW(&turn->arena, struct topology);
    struct reader reader = {.rest = request->argument};
    topology_take(&reader, given);
    if (reader.failed) {
        return err_set(err, RC_INVALID, "the list of regions is malformed");
    }
    if (request->action == ACCOUNT_MERGE_TOPOLOGY) {
        TRY(catalog_merge_topology(turn, given, err));
        if (catalog->has_changed) {
            catalog_next_name(turn); /* So that a survey can tell who has it. */
        }
        return RC_OK;
    }
    if (request->action == ACCOUNT_JOIN) {
        TRY(join(turn, given, err));
    } else if (request->action == ACCOUNT_SET_DRAINING) {
        catalog->topology.is_draining = given->is_draining;
    } else {
        catalog->topology.drill = given->drill;
    }
    catalog_touch(turn);
    return RC_OK;
}

static enum rc apply(struct shard_op *op, struct turn *turn)
{
    struct account_op *request = CONTAINER_OF(op, struct account_op, op);
    switch (request->action) {
    case ACCOUNT_SURVEY:
        survey(turn, request->argument, &request->survey);
        return RC_OK;
    case ACCOUNT_MERGE_CATALOG:
        return catalog_merge(turn, request->argument, &op->err);
    default:
        return change_topology(request, turn);
    }
}

static void prepare(struct account_op *request)
{
    request->op.apply = apply;
    request->op.form = &catalog_forms[FORM_ACCOUNT];
}

void account_op_submit(struct documents *documents, struct account_op *request)
{
    prepare(request);
    shard_submit(documents->catalog_shard, &request->op);
}

static enum rc call(struct documents *documents, struct account_op *request, struct err *err)
{
    prepare(request);
    if (shard_call(documents->catalog_shard, &request->op) != RC_OK) {
        *err = request->op.err;
    }
    return request->op.err.code;
}

static enum rc call_with_topology(struct documents *documents, enum account_action action,
                                  const struct topology *topology, struct err *err)
{
    struct buffer bytes = {0};
    topology_put(&bytes, topology);
    enum rc rc = call(
        documents, &(struct account_op){.action = action, .argument = buffer_slice(&bytes)}, err);
    buffer_free(&bytes);
    return rc;
}

enum rc documents_merge_topology(struct documents *documents, const struct topology *topology,
                                 struct err *err)
{
    return call_with_topology(documents, ACCOUNT_MERGE_TOPOLOGY, topology, err);
}

enum rc documents_join(struct documents *documents, const struct topology *topology,
                       uint32_t member, struct err *err)
{
    struct topology own = *topology;
    own.own = member;
    own.own_joined_ms = topology->members[member].joined_ms;
    own.drill = (struct drill){0};
    own.is_draining = false;
    return call_with_topology(documents, ACCOUNT_JOIN, &own, err);
}

enum rc documents_set_drill(struct documents *documents, struct drill drill, struct err *err)
{
    return call_with_topology(documents, ACCOUNT_SET_DRILL, &(struct topology){.drill = drill},
                              err);
}

enum rc documents_set_draining(struct documents *documents, bool is_draining, struct err *err)
{
    return call_with_topology(documents, ACCOUNT_SET_DRAINING,
                              &(struct topology){.is_draining = is_draining}, err);
}

enum rc documents_merge_catalog(struct documents *documents, struct slice catalog, struct err *err)
{
    return call(documents,
                &(struct account_op){.action = ACCOUNT_MERGE_CATALOG, .argument = catalog}, err);
}

enum rc documents_survey_links(struct documents *documents, struct slice awaited,
                               struct link_survey *out, struct err *err)
{
    struct account_op request = {.action = ACCOUNT_SURVEY, .argument = awaited};
    TRY(call(documents, &request, err));
    *out = request.survey;
    return RC_OK;
}
