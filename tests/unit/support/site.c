#include "support/site.h"

#include "base/encoding.h"
#include "base/file.h"
#include "base/random.h"

#include <libpq-fe.h>

static const char *superuser_url(void)
{
    const char *url = getenv("HOLDFAST_TEST_POSTGRES");
    if (!url || *url == '\0') {
        fail_msg("%s", "HOLDFAST_TEST_POSTGRES is not set. Run `make test`, or set it to the URL "
                       "of a PostgreSQL superuser, such as postgresql://postgres@127.0.0.1:5432");
    }
    return url;
}

/* Gives the first field as a number, if there is one. */
static uint64_t execute(const char *url, const char *sql)
{
    PGconn *connection = PQconnectdb(url);
    PGresult *result = PQexec(connection, sql);
    ExecStatusType status = PQresultStatus(result);
    if (status != PGRES_COMMAND_OK && status != PGRES_TUPLES_OK) {
        fail_msg("%s: %s", sql, PQerrorMessage(connection));
    }
    uint64_t number = 0;
    if (PQntuples(result) > 0 && PQnfields(result) > 0) {
        slice_to_u64(slice_from(PQgetvalue(result, 0, 0)), &number);
    }
    PQclear(result);
    PQfinish(connection);
    return number;
}

void site_execute(const struct site *site, const char *sql)
{
    execute(site->location, sql);
}

uint64_t site_ask_number(const struct site *site, const char *sql)
{
    return execute(site->location, sql);
}

void site_set_reachable(const struct site *site, bool is_reachable)
{
    char *sql = mem_printf("ALTER DATABASE %s ALLOW_CONNECTIONS %s", site->name,
                           is_reachable ? "true" : "false");
    execute(superuser_url(), sql);
    free(sql);
    if (!is_reachable) {
        /* All at once first, or those that are still to be ended would go on serving. */
        sql = mem_printf("SET client_min_messages = error;"
                         "SELECT pg_terminate_backend(pid) FROM pg_stat_activity"
                         "  WHERE datname = '%s';"
                         "SELECT pg_terminate_backend(pid, 60000) FROM pg_stat_activity"
                         "  WHERE datname = '%s'",
                         site->name, site->name);
        execute(superuser_url(), sql);
        free(sql);
    }
}

void site_sweep(const struct site *site)
{
    if (site->on_postgres) {
        site_execute(site, "DO $$ BEGIN WHILE holdfast.sweep() LOOP END LOOP; END $$");
    }
}

enum rc site_open(const struct site *site, struct store **out, struct err *err)
{
    const char *url = site->location;
    return site->on_postgres ? store_open_postgres(&url, 1, out, err)
                             : store_open_rocksdb(site->location, out, err);
}

void site_close(struct site *site)
{
    store_close(site->store);
    site->store = NULL;
}

void site_reopen(struct site *site)
{
    site_close(site);
    assert_ok(site_open(site, &site->store, &test_err));
}

int site_setup_rocksdb(void **state)
{
    const char *parent = getenv("TMPDIR");
    struct site *site = NEW(struct site);
    site->location = mem_printf("%s/holdfast-test-XXXXXX", parent ? parent : "/tmp");
    assert_non_null(mkdtemp(site->location));
    *state = site;
    site_reopen(site);
    return 0;
}

static char *new_database_name(void)
{
    char unique[8];
    random_fill(unique, sizeof unique);
    struct buffer name = {0};
    buffer_text(&name, "holdfast_test_");
    hex_encode(&name, slice_of(unique, sizeof unique));
    buffer_byte(&name, '\0');
    return name.data;
}

struct site *site_new_database(void)
{
    const char *url = superuser_url();
    struct site *site = NEW(struct site);
    site->on_postgres = true;
    site->name = new_database_name();
    /* A parameter overrides the database in the URL's path. */
    site->location = mem_printf("%s%cdbname=%s", url, strchr(url, '?') ? '&' : '?', site->name);
    char *create = mem_printf("CREATE DATABASE %s TEMPLATE template0", site->name);
    execute(url, create);
    free(create);
    return site;
}

int site_setup_postgres(void **state)
{
    *state = site_new_database();
    site_reopen(*state);
    return 0;
}

int site_teardown(void **state)
{
    struct site *site = *state;
    site_close(site);
    if (site->on_postgres) {
        char *drop = mem_printf("DROP DATABASE %s WITH (FORCE)", site->name);
        execute(superuser_url(), drop);
        free(drop);
    } else {
        path_remove_tree(site->location);
    }
    free(site->name);
    free(site->location);
    free(site);
    return 0;
}
