#include "store/postgres_places.h"

#include "store/postgres_text.h"

#include <inttypes.h>

/* It writes, so that no node acts on a place that a failover of the home could undo. */
static const char CONFIRM[] =
    "UPDATE holdfast.places SET store = store WHERE shard = $1 RETURNING store";

struct known_place {
    struct map_node node;
    uint32_t shard;
    struct pg_store *store; /* NULL once it is forgotten. */
};

static struct known_place *place_of(struct map_node *node)
{
    return node ? CONTAINER_OF(node, struct known_place, node) : NULL;
}

void pg_places_init(struct pg_places *places, struct pg_stores *stores)
{
    *places = (struct pg_places){.stores = stores};
    pthread_mutex_init(&places->mutex, NULL);
}

void pg_places_destroy(struct pg_places *places)
{
    for (struct map_node *node; (node = map_first(&places->known));) {
        map_remove(&places->known, node);
        free(place_of(node));
    }
    pthread_mutex_destroy(&places->mutex);
}

static struct pg_store *recall(struct pg_places *places, uint32_t shard)
{
    pthread_mutex_lock(&places->mutex);
    struct known_place *place = place_of(map_find(&places->known, KEY_OF(shard)));
    struct pg_store *store = place ? place->store : NULL;
    pthread_mutex_unlock(&places->mutex);
    return store;
}

static void remember(struct pg_places *places, uint32_t shard, struct pg_store *store)
{
    pthread_mutex_lock(&places->mutex);
    struct known_place *place = place_of(map_find(&places->known, KEY_OF(shard)));
    if (!place) {
        place = NEW(struct known_place);
        place->shard = shard;
        map_add(&places->known, &place->node, KEY_OF(place->shard));
    }
    place->store = store;
    pthread_mutex_unlock(&places->mutex);
}

/* Gives NULL for a shard that has no place. */
static enum rc look_up(struct pg_places *places, uint32_t shard, struct pg_store **out,
                       struct err *err)
{
    *out = recall(places, shard);
    if (*out) {
        return RC_OK;
    }
    struct pg_bigint room;
    struct slice parameter = pg_bigint(&room, shard);
    PGresult *result = NULL;
    TRY(pg_pool_run(&places->stores->home->pool, CONFIRM, &parameter, 1, &result, err));
    uint64_t number = PQntuples(result) > 0 ? pg_bigint_field(result, 0, 0) : 0;
    PQclear(result);
    if (number > 0) {
        TRY(pg_stores_find(places->stores, number, out, err));
        remember(places, shard, *out);
    }
    return RC_OK;
}

enum rc pg_places_find(struct pg_places *places, uint32_t shard, struct pg_store **out,
                       struct err *err)
{
    TRY(look_up(places, shard, out, err));
    if (!*out) {
        *out = places->stores->home;
    }
    return RC_OK;
}

enum rc pg_places_assign(struct pg_places *places, uint32_t shard, struct err *err)
{
    struct pg_store *store = NULL;
    TRY(look_up(places, shard, &store, err));
    if (store) {
        return RC_OK;
    }
    struct pg_pool *home = &places->stores->home->pool;
    struct pg_link *link = NULL;
    TRY(pg_pool_take(home, &link, err));
    enum rc rc =
        pg_tell(link, err,
                "SELECT " PG_LOCK_PLACES ";"
                "WITH usable AS (SELECT array_agg(store ORDER BY store) AS stores"
                "    FROM unnest('%s'::bigint[]) AS store"
                "    WHERE NOT EXISTS (SELECT FROM holdfast.nodes WHERE store <> ALL (stores)))"
                "  INSERT INTO holdfast.places"
                "    SELECT %" PRIu32 ", stores[%" PRIu32 " %% cardinality(stores) + 1] FROM usable"
                "  ON CONFLICT DO NOTHING",
                places->stores->numbers, shard, shard);
    pg_pool_give_back(home, link);
    return rc;
}

void pg_places_forget(struct pg_places *places, uint32_t shard)
{
    remember(places, shard, NULL);
}
