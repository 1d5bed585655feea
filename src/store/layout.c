#include "store/layout.h"

#include "store/postgres.h"
#include "store/postgres_text.h"

#include <inttypes.h>

static const char READ_PLACES[] =
    "SELECT shard, store, (SELECT max(target) FROM holdfast.moves"
    "    WHERE NOT is_over AND stage IN ('waiting', 'copying') AND shard = ANY (shards))"
    "  FROM holdfast.places ORDER BY shard";

static enum rc read_stores(const struct pg_stores *stores, struct pg_link *link,
                           struct layout *layout, struct err *err)
{
    PGresult *result = NULL;
    TRY(pg_ask(link, &result, err,
               "SELECT * FROM (SELECT s.number, name,"
               "    (SELECT count(*) FROM holdfast.places WHERE store = s.number) AS shards,"
               "    (SELECT count(*) FROM holdfast.nodes WHERE s.number = ANY (stores)) AS nodes,"
               "    (SELECT count(*) FROM holdfast.nodes WHERE s.number <> ALL (stores))"
               "  FROM holdfast.stores AS s) AS counted"
               "  WHERE shards > 0 OR nodes > 0 OR number = ANY ('%s') ORDER BY number",
               stores->numbers));
    layout->store_count = (size_t)PQntuples(result);
    layout->stores = arena_alloc(&layout->arena, layout->store_count * sizeof *layout->stores);
    for (int row = 0; row < PQntuples(result); row++) {
        uint32_t number = (uint32_t)pg_text_number(result, row, 0);
        layout->stores[row] = (struct layout_store){
            .number = number,
            .name = arena_copy(&layout->arena, pg_field(result, row, 1)),
            .is_home = number == stores->home->number,
            .shard_count = pg_text_number(result, row, 2),
            .nodes_with = pg_text_number(result, row, 3),
            .nodes_without = pg_text_number(result, row, 4),
        };
    }
    PQclear(result);
    return RC_OK;
}

static enum rc read_places(struct pg_link *link, struct layout *layout, struct err *err)
{
    PGresult *result = NULL;
    TRY(pg_execute(link, READ_PLACES, &result, err));
    layout->place_count = (size_t)PQntuples(result);
    layout->places = arena_alloc(&layout->arena, layout->place_count * sizeof *layout->places);
    for (int row = 0; row < PQntuples(result); row++) {
        layout->places[row] = (struct shard_place){
            .shard = (uint32_t)pg_text_number(result, row, 0),
            .store = (uint32_t)pg_text_number(result, row, 1),
            .moving_to = (uint32_t)pg_text_number(result, row, 2),
        };
    }
    PQclear(result);
    return RC_OK;
}

static enum rc read_both(struct store *store, struct pg_link *link, struct layout *layout,
                         struct err *err)
{
    TRY(pg_execute(link, "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY", NULL, err));
    TRY(read_stores(postgres_stores(store), link, layout, err));
    TRY(read_places(link, layout, err));
    return pg_execute(link, "COMMIT", NULL, err);
}

enum rc layout_read(struct store *store, struct layout *layout, struct err *err)
{
    *layout = (struct layout){0};
    struct pg_link *link = NULL;
    TRY(pg_pool_take(postgres_pool(store), &link, err));
    enum rc rc = read_both(store, link, layout, err);
    pg_pool_give_back(postgres_pool(store), link);
    return rc;
}

enum rc layout_find_store(const struct layout *layout, struct slice text,
                          const struct layout_store **out, struct err *err)
{
    uint64_t number = 0;
    bool is_number = slice_to_u64(text, &number);
    for (size_t i = 0; i < layout->store_count; i++) {
        const struct layout_store *store = &layout->stores[i];
        if (is_number ? store->number == number : slice_equal(store->name, text)) {
            *out = store;
            return RC_OK;
        }
    }
    /* Not quoted, in case it is a URL with a password. */
    return err_set(err, RC_NOT_FOUND,
                   "there is no such store; `holdfast shard stores` gives their numbers and names");
}

enum rc layout_find_shard(const struct layout *layout, uint32_t shard, struct shard_place **out,
                          struct err *err)
{
    for (size_t i = 0; i < layout->place_count; i++) {
        if (layout->places[i].shard == shard) {
            *out = &layout->places[i];
            return RC_OK;
        }
    }
    return err_set(err, RC_NOT_FOUND, "there is no shard %" PRIu32, shard);
}

/* What a store will have once the moves planned so far are made. */
struct load {
    uint32_t store;
    size_t of_kind;
    size_t in_all;
};

static bool is_lighter(const struct load *load, const struct load *other)
{
    return load->of_kind != other->of_kind ? load->of_kind < other->of_kind
                                           : load->in_all < other->in_all;
}

struct balancing {
    struct load *loads;
    size_t store_count;
    struct shard_place **kind; /* The shards of the kind that is being balanced. */
    size_t count;
};

/* False if the kind is even already. */
static bool plan_one_move(const struct balancing *balancing)
{
    struct load *lightest = balancing->loads;
    struct load *heaviest = balancing->loads;
    for (size_t i = 0; i < balancing->store_count; i++) {
        struct load *load = &balancing->loads[i];
        lightest = is_lighter(load, lightest) ? load : lightest;
        heaviest = is_lighter(heaviest, load) ? load : heaviest;
    }
    if (heaviest->of_kind <= lightest->of_kind + 1) {
        return false;
    }
    struct shard_place **chosen = balancing->kind + balancing->count - 1;
    while ((*chosen)->store != heaviest->store || (*chosen)->moving_to != 0) {
        chosen--;
    }
    (*chosen)->moving_to = lightest->store;
    heaviest->of_kind--;
    heaviest->in_all--;
    lightest->of_kind++;
    lightest->in_all++;
    return true;
}

static void balance_kind(const struct balancing *balancing)
{
    for (size_t store = 0; store < balancing->store_count; store++) {
        struct load *load = &balancing->loads[store];
        load->of_kind = 0;
        for (size_t i = 0; i < balancing->count; i++) {
            load->of_kind += balancing->kind[i]->store == load->store ? 1 : 0;
        }
    }
    while (plan_one_move(balancing)) {
    }
}

void layout_balance(struct layout *layout, unsigned (*kind_of)(uint32_t shard))
{
    struct balancing balancing = {
        .loads = arena_alloc(&layout->arena, layout->store_count * sizeof(struct load)),
        .store_count = layout->store_count,
        .kind = arena_alloc(&layout->arena, layout->place_count * sizeof(struct shard_place *)),
    };
    for (size_t i = 0; i < layout->store_count; i++) {
        const struct layout_store *store = &layout->stores[i];
        balancing.loads[i] = (struct load){store->number, .in_all = store->shard_count};
    }
    size_t balanced = 0;
    for (unsigned kind = 0; balanced < layout->place_count; kind++) {
        balancing.count = 0;
        for (size_t i = 0; i < layout->place_count; i++) {
            if (kind_of(layout->places[i].shard) == kind) {
                layout->places[i].moving_to = 0;
                balancing.kind[balancing.count++] = &layout->places[i];
            }
        }
        balance_kind(&balancing);
        balanced += balancing.count;
    }
}
