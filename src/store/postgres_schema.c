#include "store/postgres_schema.h"

#include "store/engine.h"

/* The number spells "holdfast". */
static const char LOCK_SCHEMA[] = "SELECT pg_advisory_lock(x'686f6c6466617374'::bigint)";

static const char ROSTER_TABLES[] =
    "CREATE TABLE holdfast.nodes (number bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,"
    "  identity text NOT NULL, address text NOT NULL,"
    "  beat bigint NOT NULL DEFAULT 0, offers bytea NOT NULL DEFAULT '');"
    "CREATE TABLE holdfast.leases (shard bigint PRIMARY KEY,"
    "  node bigint REFERENCES holdfast.nodes ON DELETE SET NULL,"
    "  term bigint NOT NULL, news bigint NOT NULL DEFAULT 0);";

static int parameter_number(enum family family, enum pg_commit_array array)
{
    return PG_LEASE_PARAMETERS + (int)family * PG_ARRAYS_PER_FAMILY + (int)array + 1;
}

static void write_family_table(struct buffer *sql, enum family family)
{
    const char *name = family_name(family);
    buffer_printf(sql,
                  "CREATE TABLE holdfast.%s (key bytea PRIMARY KEY, value bytea NOT NULL)"
                  "  WITH (toast_tuple_target = 8160, autovacuum_vacuum_cost_delay = 0);"
                  /* Compressing a value with pglz costs more than writing it. */
                  "ALTER TABLE holdfast.%s ALTER value SET STORAGE EXTERNAL;",
                  name, name);
}

static void write_family_changes(struct buffer *sql, enum family family)
{
    const char *name = family_name(family);
    int bounds = parameter_number(family, PG_CLEARED_BOUNDS);
    int deleted = parameter_number(family, PG_DELETED_KEYS);
    int keys = parameter_number(family, PG_PUT_KEYS);
    int values = parameter_number(family, PG_PUT_VALUES);
    buffer_printf(sql,
                  "  FOR i IN 1 .. cardinality($%d) BY 2 LOOP\n"
                  "    DELETE FROM holdfast.%s WHERE key >= $%d[i] AND key < $%d[i + 1];\n"
                  "  END LOOP;\n",
                  bounds, name, bounds, bounds);
    buffer_printf(sql,
                  "  IF cardinality($%d) > 0 THEN\n"
                  "    DELETE FROM holdfast.%s WHERE key = ANY ($%d);\n"
                  "  END IF;\n",
                  deleted, name, deleted);
    buffer_printf(sql,
                  "  IF cardinality($%d) > 0 THEN\n"
                  "    INSERT INTO holdfast.%s SELECT unnest($%d), unnest($%d)\n"
                  "      ON CONFLICT (key) DO UPDATE SET value = excluded.value;\n"
                  "  END IF;\n",
                  keys, name, keys, values);
}

/* A function makes the whole commit one statement, which the shard's row fences. */
static void write_commit_function(struct buffer *sql)
{
    buffer_text(sql, "CREATE FUNCTION holdfast.commit(bigint, bigint, bigint");
    for (int i = 0; i < FAMILY_COUNT * PG_ARRAYS_PER_FAMILY; i++) {
        buffer_text(sql, ", bytea[]");
    }
    buffer_text(sql, ") RETURNS void LANGUAGE plpgsql AS $body$ BEGIN\n"
                     "  IF current_setting('fsync') <> 'on' THEN\n"
                     "    RAISE 'fsync is off, so commits would not be durable';\n"
                     "  END IF;\n"
                     "  UPDATE holdfast.shards SET commits = commits + 1\n"
                     "    WHERE shard = $1 AND epoch = $2 AND commits = $3;\n"
                     "  IF NOT FOUND THEN\n"
                     "    RAISE 'shard % has another writer', $1;\n"
                     "  END IF;\n");
    for (enum family family = 0; family < FAMILY_COUNT; family++) {
        write_family_changes(sql, family);
    }
    buffer_text(sql, "END $body$;");
}

void pg_schema_write_commit_call(struct buffer *sql)
{
    buffer_text(sql, "SELECT holdfast.commit($1");
    for (int i = 2; i <= PG_LEASE_PARAMETERS + FAMILY_COUNT * PG_ARRAYS_PER_FAMILY; i++) {
        buffer_printf(sql, ", $%d", i);
    }
    buffer_text(sql, ")");
}

/* Statements sent together run as one transaction, so the schema is either whole or absent. */
static enum rc create_schema(struct pg_link *link, struct err *err)
{
    struct buffer sql = {0};
    buffer_printf(&sql,
                  "DO $$ BEGIN IF to_regnamespace('holdfast') IS NULL THEN"
                  "  CREATE SCHEMA holdfast; END IF; END $$;"
                  "CREATE TABLE holdfast.format (version integer NOT NULL);"
                  "INSERT INTO holdfast.format VALUES (%d);"
                  "CREATE TABLE holdfast.shards (shard bigint PRIMARY KEY,"
                  "  term bigint NOT NULL, epoch bigint NOT NULL, commits bigint NOT NULL);",
                  STORE_FORMAT);
    buffer_text(&sql, ROSTER_TABLES);
    for (enum family family = 0; family < FAMILY_COUNT; family++) {
        write_family_table(&sql, family);
    }
    write_commit_function(&sql);
    buffer_byte(&sql, '\0');
    enum rc rc = pg_execute(link, sql.data, NULL, err);
    buffer_free(&sql);
    return rc;
}

enum rc pg_schema_prepare(struct pg_link *link, struct err *err)
{
    PGresult *result = NULL;
    TRY(pg_execute(link, LOCK_SCHEMA, NULL, err));
    TRY(pg_execute(link, "SELECT to_regclass('holdfast.format')", &result, err));
    bool exists = pg_field(result, 0, 0).ptr != NULL;
    PQclear(result);
    if (!exists) {
        return create_schema(link, err);
    }
    TRY(pg_execute(link, "SELECT max(version) FROM holdfast.format", &result, err));
    enum rc rc = store_check_format(pg_field(result, 0, 0), err);
    PQclear(result);
    return rc;
}
