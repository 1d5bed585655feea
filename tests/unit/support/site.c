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

static void execute(const char *url, const char *sql)
{
    PGconn *connection = PQconnectdb(url);
    PGresult *result = PQexec(connection, sql);
    ExecStatusType status = PQresultStatus(result);
    if (status != PGRES_COMMAND_OK && status != PGRES_TUPLES_OK) {
        fail_msg("%s: %s", sql, PQerrorMessage(connection));
    }
    PQclear(result);
    PQfinish(connection);
}

void site_execute(const struct site *site, const char *sql)
{
    execute(site->location, sql);
}

enum rc site_open(const struct site *site, struct store **out, struct err *err)
{
    return site->on_postgres ? store_open_postgres(site->location, out, err)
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

int site_setup_postgres(void **state)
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
    *state = site;
    site_reopen(site);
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
