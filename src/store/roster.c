#include "store/roster.h"

#include "base/binary.h"
#include "base/clock.h"
#include "store/postgres.h"

#include <inttypes.h>

/* The lock's number spells "holdnode". */
static const char LOCK[] = "SET lock_timeout = '2min';"
                           "SELECT pg_advisory_lock(x'686f6c646e6f6465'::bigint)";

static const char JOIN[] =
    "WITH ended AS (DELETE FROM holdfast.nodes WHERE identity = $1)"
    "  INSERT INTO holdfast.nodes (identity, address, stores)"
    "    SELECT $1, $2, $3::text::bigint[] FROM " PG_LOCK_PLACES " RETURNING number";

static const char OFFER[] = "UPDATE holdfast.nodes SET offers = $2 WHERE number = $1";

/* One statement, so that its commit proves that what it read is durable. Nodes have addresses. */
static const char BEAT[] =
    "WITH beaten AS (UPDATE holdfast.nodes SET beat = beat + 1 WHERE number = $1 RETURNING number)"
    "  SELECT number, beat, NULL::bigint, NULL::bigint, address, offers FROM holdfast.nodes"
    "    WHERE EXISTS (TABLE beaten)"
    "  UNION ALL SELECT shard, coalesce(node, 0), term, news, NULL, NULL FROM holdfast.leases"
    "    WHERE EXISTS (TABLE beaten)"
    "  ORDER BY 1";

/* A beat can wait seconds for a standby, as it does after a failover. This does not, so that time
 * counts towards the silence of a node that was lost together with the primary. */
static const char GLANCE[] = "SELECT number, beat FROM holdfast.nodes";

enum beat_column {
    COLUMN_NUMBER,
    COLUMN_BEAT,
    COLUMN_SHARD = COLUMN_NUMBER,
    COLUMN_NODE,
    COLUMN_TERM,
    COLUMN_NEWS,
    COLUMN_ADDRESS,
    COLUMN_OFFERS,
};

static const char REMOVE[] =
    "DELETE FROM holdfast.nodes WHERE number = $1 AND $2::bigint IN (beat, -1)";

static const char GIVE[] =
    "INSERT INTO holdfast.leases AS known"
    "  SELECT shard, node, term + 1 FROM json_to_recordset($2::text::json)"
    "    AS given (shard bigint, node bigint, term bigint)"
    "    WHERE node IN (SELECT number FROM holdfast.nodes)"
    "  ON CONFLICT (shard) DO UPDATE SET node = excluded.node, term = excluded.term"
    "    WHERE known.term + 1 = excluded.term AND coalesce(known.node, $1) = $1";

static const char RAISE_NEWS[] =
    "UPDATE holdfast.leases SET news = news + 1"
    "  WHERE shard = $1 AND term = $2 AND node IS NOT NULL RETURNING news";

struct roster {
    struct pg_stores *stores;
    struct pg_pool *pool;
    struct pg_link *lock_holder;
};

struct roster *roster_new(struct store *store)
{
    struct roster *roster = NEW(struct roster);
    roster->stores = postgres_stores(store);
    roster->pool = postgres_pool(store);
    return roster;
}

void roster_free(struct roster *roster)
{
    if (roster) {
        roster_unlock(roster);
        free(roster);
    }
}

enum rc roster_lock_for_start(struct roster *roster, struct err *err)
{
    TRY(pg_pool_take(roster->pool, &roster->lock_holder, err));
    if (pg_execute(roster->lock_holder, LOCK, NULL, err) != RC_OK) {
        return err_wrap(err, "wait for another node to finish starting");
    }
    return RC_OK;
}

void roster_unlock(struct roster *roster)
{
    pg_link_close(roster->lock_holder);
    roster->lock_holder = NULL;
}

enum rc roster_join(struct roster *roster, struct slice identity, struct slice address,
                    uint64_t *number, struct err *err)
{
    struct slice parameters[] = {identity, address, slice_from(roster->stores->numbers)};
    PGresult *result = NULL;
    TRY(pg_pool_run(roster->pool, JOIN, parameters, COUNT_OF(parameters), &result, err));
    *number = pg_bigint_field(result, 0, 0);
    PQclear(result);
    /* Until now, nothing kept shards off a store that this node lacks. */
    if (pg_stores_check_complete(roster->stores, err) != RC_OK) {
        struct err ignored; /* The others will then take it for dead. */
        roster_remove(roster, *number, ROSTER_ANY_BEAT, &ignored);
        return err->code;
    }
    return RC_OK;
}

enum rc roster_offer(struct roster *roster, uint64_t node, const uint32_t *shards, size_t count,
                     struct err *err)
{
    struct buffer offers = {0};
    for (size_t i = 0; i < count; i++) {
        put_fixed(&offers, shards[i], sizeof shards[i]);
    }
    struct pg_bigint room;
    struct slice parameters[] = {pg_bigint(&room, node), buffer_slice(&offers)};
    enum rc rc = pg_pool_run(roster->pool, OFFER, parameters, COUNT_OF(parameters), NULL, err);
    buffer_free(&offers);
    return rc;
}

static struct roster_node node_in(const PGresult *result, int row, struct arena *arena)
{
    struct reader stored = {.rest = pg_field(result, row, COLUMN_OFFERS)};
    size_t count = stored.rest.len / sizeof(uint32_t);
    uint32_t *offers = arena_alloc(arena, count * sizeof *offers);
    for (size_t i = 0; i < count; i++) {
        offers[i] = (uint32_t)take_fixed(&stored, sizeof *offers);
    }
    return (struct roster_node){
        .number = pg_bigint_field(result, row, COLUMN_NUMBER),
        .beat = pg_bigint_field(result, row, COLUMN_BEAT),
        .address = arena_copy(arena, pg_field(result, row, COLUMN_ADDRESS)),
        .offers = offers,
        .offer_count = count,
    };
}

static struct roster_lease lease_in(const PGresult *result, int row)
{
    return (struct roster_lease){
        .shard = (uint32_t)pg_bigint_field(result, row, COLUMN_SHARD),
        .node = pg_bigint_field(result, row, COLUMN_NODE),
        .term = pg_bigint_field(result, row, COLUMN_TERM),
        .news = pg_bigint_field(result, row, COLUMN_NEWS),
    };
}

static void note_glance(struct roster_view *view, const PGresult *glance, uint64_t glanced_ms)
{
    uint64_t now_ms = clock_uptime_ms();
    for (struct roster_node *node = view->nodes; node < view->nodes + view->node_count; node++) {
        node->seen_ms = now_ms;
        for (int row = 0; row < PQntuples(glance); row++) {
            if (pg_bigint_field(glance, row, COLUMN_NUMBER) == node->number &&
                pg_bigint_field(glance, row, COLUMN_BEAT) == node->beat) {
                node->seen_ms = glanced_ms;
            }
        }
    }
}

static enum rc beat(struct pg_link *link, uint64_t node, struct roster_view *view, struct err *err)
{
    struct pg_bigint room;
    struct slice number = pg_bigint(&room, node);
    PGresult *result = NULL;
    TRY(pg_run(link, BEAT, &number, 1, &result, err));
    int rows = PQntuples(result);
    view->nodes = arena_alloc(&view->arena, (size_t)rows * sizeof *view->nodes);
    view->leases = arena_alloc(&view->arena, (size_t)rows * sizeof *view->leases);
    for (int row = 0; row < rows; row++) {
        if (pg_field(result, row, COLUMN_ADDRESS).ptr) {
            view->nodes[view->node_count++] = node_in(result, row, &view->arena);
        } else {
            view->leases[view->lease_count++] = lease_in(result, row);
        }
    }
    PQclear(result);
    return rows > 0 ? RC_OK : err_set(err, RC_NOT_FOUND, "the other nodes have taken it for dead");
}

/* Both on one link, since a failover between them could undo a beat that the glance saw. */
enum rc roster_beat(struct roster *roster, uint64_t node, struct roster_view *view, struct err *err)
{
    *view = (struct roster_view){0};
    struct pg_link *link = NULL;
    TRY(pg_pool_take(roster->pool, &link, err));
    PGresult *glance = NULL;
    enum rc rc = pg_run(link, GLANCE, NULL, 0, &glance, err);
    if (rc == RC_OK) {
        uint64_t glanced_ms = clock_uptime_ms();
        rc = beat(link, node, view, err);
        note_glance(view, glance, glanced_ms);
    }
    PQclear(glance);
    pg_pool_give_back(roster->pool, link);
    return rc;
}

enum rc roster_remove(struct roster *roster, uint64_t node, uint64_t beat, struct err *err)
{
    struct pg_bigint room[2];
    struct slice parameters[] = {pg_bigint(&room[0], node), pg_bigint(&room[1], beat)};
    return pg_pool_run(roster->pool, REMOVE, parameters, COUNT_OF(parameters), NULL, err);
}

enum rc roster_give(struct roster *roster, uint64_t giver, const struct roster_lease *leases,
                    size_t count, struct err *err)
{
    struct buffer given = {0};
    buffer_byte(&given, '[');
    for (size_t i = 0; i < count; i++) {
        buffer_printf(&given, "%s{\"shard\":%" PRIu32 ",\"node\":%" PRIu64 ",\"term\":%" PRIu64 "}",
                      i > 0 ? "," : "", leases[i].shard, leases[i].node, leases[i].term);
    }
    buffer_byte(&given, ']');
    struct pg_bigint room;
    struct slice parameters[] = {pg_bigint(&room, giver), buffer_slice(&given)};
    enum rc rc = pg_pool_run(roster->pool, GIVE, parameters, COUNT_OF(parameters), NULL, err);
    buffer_free(&given);
    return rc;
}

enum rc roster_raise_news(struct roster *roster, struct roster_lease *lease, struct err *err)
{
    struct pg_bigint room[2];
    struct slice parameters[] = {pg_bigint(&room[0], lease->shard),
                                 pg_bigint(&room[1], lease->term)};
    PGresult *result = NULL;
    TRY(pg_pool_run(roster->pool, RAISE_NEWS, parameters, COUNT_OF(parameters), &result, err));
    bool is_ours = PQntuples(result) > 0;
    lease->news = is_ours ? pg_bigint_field(result, 0, 0) : lease->news;
    PQclear(result);
    return is_ours
               ? RC_OK
               : err_set(err, RC_UNAVAILABLE, "shard %" PRIu32 " has another owner", lease->shard);
}
