#include "store/postgres_stores.h"

#include "store/postgres_schema.h"
#include "store/postgres_text.h"

#include <inttypes.h>
#include <stdio.h>

static const char READ_IDENTITY[] = "SELECT store, region, home_name FROM holdfast.identity";

/* It always writes, so that the answer is durable. */
static const char JOIN_REGION[] =
    "UPDATE holdfast.identity SET region = $1::text::uuid, home_name = $2"
    "  WHERE coalesce(region, $1::text::uuid) = $1::text::uuid RETURNING 1";

static const char REGISTER[] =
    "INSERT INTO holdfast.stores"
    "  SELECT coalesce(max(number), 0) + 1, $1::text::uuid, $2 FROM holdfast.stores"
    "  ON CONFLICT (identity) DO UPDATE SET name = excluded.name RETURNING number";

static const char FIND_MISSING[] =
    "SELECT number, name FROM holdfast.stores WHERE number <> ALL ($1::text::bigint[])"
    "  AND number IN (SELECT store FROM holdfast.places UNION"
    "    SELECT unnest(ARRAY[source, target]) FROM holdfast.moves WHERE NOT is_over)"
    "  ORDER BY number";

/* What a database said of itself when this node started. */
struct introduction {
    char region[PG_IDENTITY_SIZE]; /* Empty if it has none. */
    char *home_name;
};

static const char *option_or(const PQconninfoOption *options, const char *keyword,
                             const char *fallback)
{
    for (; options && options->keyword; options++) {
        if (strcmp(options->keyword, keyword) == 0 && options->val && *options->val) {
            return options->val;
        }
    }
    return fallback;
}

static char *name_in(const char *url)
{
    PQconninfoOption *options = PQconninfoParse(url, NULL);
    char *name = mem_printf("%s:%s/%s", option_or(options, "host", "localhost"),
                            option_or(options, "port", "5432"),
                            option_or(options, "dbname", option_or(options, "user", "")));
    PQconninfoFree(options);
    return name;
}

static enum rc introduce(struct pg_store *store, struct introduction *out, struct err *err)
{
    struct pg_link *link = NULL;
    TRY(pg_pool_take(&store->pool, &link, err));
    PGresult *result = NULL;
    enum rc rc = pg_schema_prepare(link, err);
    if (rc == RC_OK) {
        rc = pg_execute(link, READ_IDENTITY, &result, err);
    }
    pg_link_close(link);
    TRY(rc);
    snprintf(store->identity, sizeof store->identity, "%s", PQgetvalue(result, 0, 0));
    snprintf(out->region, sizeof out->region, "%s", PQgetvalue(result, 0, 1));
    out->home_name = mem_string(slice_from(PQgetvalue(result, 0, 2)));
    PQclear(result);
    return RC_OK;
}

static enum rc check_distinct(const struct pg_stores *stores, struct err *err)
{
    const struct pg_store *end = stores->items + stores->count;
    for (const struct pg_store *one = stores->items; one < end; one++) {
        for (const struct pg_store *other = one + 1; other < end; other++) {
            if (strcmp(one->identity, other->identity) == 0) {
                return err_set(err, RC_INVALID,
                               "%s and %s are the same store, or one is a copy of the other",
                               one->name, other->name);
            }
        }
    }
    return RC_OK;
}

/* Gives one of the stores that have a region, or NULL. */
static enum rc find_member(const struct pg_stores *stores, const struct introduction *introductions,
                           const struct introduction **out, struct err *err)
{
    const struct introduction *member = NULL;
    for (size_t i = 0; i < stores->count; i++) {
        const struct introduction *other = &introductions[i];
        if (*other->region && member && strcmp(other->region, member->region) != 0) {
            return err_set(err, RC_INVALID, "the stores %s and %s belong to different regions",
                           stores->items[member - introductions].name, stores->items[i].name);
        }
        member = *other->region ? other : member;
    }
    *out = member;
    return RC_OK;
}

/* Nodes that found a region at the same moment agree on its home: the least identity. */
static enum rc choose_home(struct pg_stores *stores, const struct introduction *introductions,
                           struct err *err)
{
    const struct introduction *member = NULL;
    TRY(find_member(stores, introductions, &member, err));
    for (size_t i = 0; member && i < stores->count; i++) {
        if (strcmp(stores->items[i].identity, member->region) == 0) {
            stores->home = &stores->items[i];
            return RC_OK;
        }
    }
    if (member) {
        return err_set(err, RC_INVALID, "the region's home store, %s, is missing; add its --store",
                       member->home_name);
    }
    stores->home = stores->items;
    for (size_t i = 0; i < stores->count; i++) {
        if (strcmp(stores->items[i].identity, stores->home->identity) < 0) {
            stores->home = &stores->items[i];
        }
    }
    return RC_OK;
}

static enum rc join_region(struct pg_store *store, const struct pg_store *home, struct err *err)
{
    struct slice parameters[] = {slice_from(home->identity), slice_from(home->name)};
    PGresult *result = NULL;
    TRY(pg_pool_run(&store->pool, JOIN_REGION, parameters, COUNT_OF(parameters), &result, err));
    bool has_joined = PQntuples(result) > 0;
    PQclear(result);
    return has_joined
               ? RC_OK
               : err_set(err, RC_INVALID, "the store %s belongs to another region", store->name);
}

static enum rc take_number(struct pg_store *store, struct pg_link *home, struct err *err)
{
    struct slice parameters[] = {slice_from(store->identity), slice_from(store->name)};
    PGresult *result = NULL;
    TRY(pg_execute(home, "BEGIN; SELECT " PG_LOCK_PLACES, NULL, err));
    TRY(pg_run(home, REGISTER, parameters, COUNT_OF(parameters), &result, err));
    store->number = (uint32_t)pg_bigint_field(result, 0, 0);
    PQclear(result);
    return pg_execute(home, "COMMIT", NULL, err);
}

static enum rc enrol(struct pg_stores *stores, struct pg_link *home, struct err *err)
{
    TRY(join_region(stores->home, stores->home, err));
    TRY(take_number(stores->home, home, err));
    uint32_t numbers[PG_MAX_STORES];
    for (size_t i = 0; i < stores->count; i++) {
        struct pg_store *store = &stores->items[i];
        if (store != stores->home) {
            TRY(join_region(store, stores->home, err));
            TRY(take_number(store, home, err));
        }
        numbers[i] = store->number;
    }
    stores->numbers = pg_number_list(numbers, stores->count);
    return RC_OK;
}

static enum rc form_region(struct pg_stores *stores, struct introduction *introductions,
                           struct err *err)
{
    for (size_t i = 0; i < stores->count; i++) {
        if (introduce(&stores->items[i], &introductions[i], err) != RC_OK) {
            /* A malformed URL gives no name. */
            return err->code == RC_INVALID ? RC_INVALID
                                           : err_wrap(err, "the store %s", stores->items[i].name);
        }
    }
    TRY(check_distinct(stores, err));
    TRY(choose_home(stores, introductions, err));
    struct pg_link *home = NULL;
    TRY(pg_pool_take(&stores->home->pool, &home, err));
    enum rc rc = enrol(stores, home, err);
    pg_link_close(home);
    return rc == RC_OK ? pg_stores_check_complete(stores, err) : rc;
}

enum rc pg_stores_open(struct pg_stores *stores, const char *const *urls, size_t count,
                       struct err *err)
{
    if (count == 0 || count > PG_MAX_STORES) {
        return err_set(err, RC_INVALID, "a region has 1 to %d stores", PG_MAX_STORES);
    }
    *stores = (struct pg_stores){mem_zeroed(count, sizeof *stores->items), count};
    struct introduction *introductions = mem_zeroed(count, sizeof *introductions);
    for (size_t i = 0; i < count; i++) {
        stores->items[i].url = mem_string(slice_from(urls[i]));
        stores->items[i].name = name_in(urls[i]);
        pg_pool_init(&stores->items[i].pool, urls[i]);
    }
    enum rc rc = form_region(stores, introductions, err);
    for (size_t i = 0; i < count; i++) {
        free(introductions[i].home_name);
    }
    free(introductions);
    return rc;
}

void pg_stores_close(struct pg_stores *stores)
{
    for (size_t i = 0; i < stores->count; i++) {
        pg_pool_destroy(&stores->items[i].pool);
        free(stores->items[i].url);
        free(stores->items[i].name);
    }
    free(stores->items);
    free(stores->numbers);
}

enum rc pg_stores_check_complete(struct pg_stores *stores, struct err *err)
{
    struct slice numbers = slice_from(stores->numbers);
    PGresult *result = NULL;
    TRY(pg_pool_run(&stores->home->pool, FIND_MISSING, &numbers, 1, &result, err));
    enum rc rc = RC_OK;
    if (PQntuples(result) > 0) {
        rc = err_set(err, RC_INVALID,
                     "store %" PRIu64 " of this region, %s, has shards and is missing; "
                     "add its --store",
                     pg_bigint_field(result, 0, 0), PQgetvalue(result, 0, 1));
    }
    PQclear(result);
    return rc;
}

enum rc pg_stores_find(const struct pg_stores *stores, uint64_t number, struct pg_store **out,
                       struct err *err)
{
    for (size_t i = 0; i < stores->count; i++) {
        if (stores->items[i].number == number) {
            *out = &stores->items[i];
            return RC_OK;
        }
    }
    return err_set(err, RC_UNAVAILABLE, "this node was started without store %" PRIu64, number);
}
