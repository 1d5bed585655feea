#include "store/postgres_schema.h"

#include "store/engine.h"

/* The number spells "holdfast". */
static const char LOCK_SCHEMA[] = "SELECT pg_advisory_lock(x'686f6c6466617374'::bigint)";

static const char ROSTER_TABLES[] =
    "CREATE TABLE holdfast.nodes (number bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,"
    "  identity text NOT NULL, address text NOT NULL, stores bigint[] NOT NULL,"
    "  beat bigint NOT NULL DEFAULT 0, offers bytea NOT NULL DEFAULT '');"
    "CREATE TABLE holdfast.leases (shard bigint PRIMARY KEY,"
    "  node bigint REFERENCES holdfast.nodes ON DELETE SET NULL,"
    "  term bigint NOT NULL, news bigint NOT NULL DEFAULT 0);";

/* A database's region is named by the identity of its home. A shard's row outlasts its stay, to
 * turn away nodes that come for it. */
static const char STORE_TABLES[] =
    "CREATE TABLE holdfast.identity (store uuid NOT NULL, region uuid, home_name text);"
    "INSERT INTO holdfast.identity VALUES (gen_random_uuid());"
    "CREATE TABLE holdfast.shards (shard bigint PRIMARY KEY, term bigint NOT NULL,"
    "  epoch bigint NOT NULL, commits bigint NOT NULL, is_here boolean NOT NULL,"
    "  brought_by_move bigint);"
    "CREATE TABLE holdfast.beacons (number bigint PRIMARY KEY);"
    "CREATE FUNCTION holdfast.count_absent(bigint[]) RETURNS bigint STABLE LANGUAGE plpgsql"
    "  AS 'BEGIN RETURN count(*) FROM holdfast.shards WHERE shard = ANY ($1) AND NOT is_here; "
    "END';";

/* These and the roster's stay empty, except in the home. */
static const char PLACE_TABLES[] =
    "CREATE TABLE holdfast.stores (number bigint PRIMARY KEY, identity uuid NOT NULL UNIQUE,"
    "  name text NOT NULL);"
    "CREATE TABLE holdfast.places (shard bigint PRIMARY KEY,"
    "  store bigint NOT NULL REFERENCES holdfast.stores);"
    "CREATE TABLE holdfast.moves (number bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,"
    "  shards bigint[] NOT NULL, source bigint NOT NULL, target bigint NOT NULL,"
    "  stage text NOT NULL DEFAULT 'waiting', is_over boolean NOT NULL DEFAULT false,"
    "  subscription bigint NOT NULL DEFAULT 0, reason text,"
    "  rows_copied bigint NOT NULL DEFAULT 0, rows_expected bigint NOT NULL DEFAULT 0);";

/* delete_some gives the key to go on from, or NULL at the end. sweep takes one such step through a
 * discarded span, if there is one. */
static const char DISCARD_TABLES[] =
    "CREATE TABLE holdfast.discards (shard bigint NOT NULL, family text, key bytea,"
    "  ending bytea NOT NULL, swept_to bytea, PRIMARY KEY (key, family));"
    "CREATE FUNCTION holdfast.delete_some(name text, first bytea, ending bytea) RETURNS bytea\n"
    "LANGUAGE plpgsql AS $body$ DECLARE rest bytea; BEGIN\n"
    "  EXECUTE format('SELECT key FROM holdfast.%I WHERE key >= $1 AND key < $2'\n"
    "    ' ORDER BY key OFFSET 2000 LIMIT 1', name) INTO rest USING first, ending;\n"
    "  EXECUTE format('DELETE FROM holdfast.%I WHERE key >= $1 AND key < $2', name)\n"
    "    USING first, coalesce(rest, ending);\n"
    "  RETURN rest;\n"
    "END $body$;"
    "CREATE FUNCTION holdfast.sweep() RETURNS boolean\n"
    "LANGUAGE plpgsql AS $body$ DECLARE span record; rest bytea; BEGIN\n"
    "  SELECT d.* INTO span FROM holdfast.discards AS d JOIN holdfast.shards USING (shard)\n"
    "    WHERE is_here LIMIT 1 FOR UPDATE OF d SKIP LOCKED;\n"
    "  IF NOT FOUND THEN\n"
    "    RETURN false;\n"
    "  END IF;\n"
    "  rest := holdfast.delete_some(span.family, coalesce(span.swept_to, span.key), span.ending);\n"
    "  IF rest IS NULL THEN\n"
    "    DELETE FROM holdfast.discards WHERE key = span.key AND family = span.family;\n"
    "  ELSE\n"
    "    UPDATE holdfast.discards SET swept_to = rest\n"
    "      WHERE key = span.key AND family = span.family;\n"
    "  END IF;\n"
    "  RETURN true;\n"
    "END $body$;";

const char *pg_keyed_table(size_t index)
{
    return index < FAMILY_COUNT ? family_name((enum family)index) : "discards";
}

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

static void write_family_deletions(struct buffer *sql, enum family family)
{
    const char *name = family_name(family);
    int bounds = parameter_number(family, PG_CLEARED_BOUNDS);
    int deleted = parameter_number(family, PG_DELETED_KEYS);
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
}

/* An insert that is ready for a conflict costs nearly twice as much. Outside the data a key is
 * seldom put twice, except by a run of the index that also deletes, so a plain one is tried first.
 */
static void write_family_puts(struct buffer *sql, enum family family)
{
    int keys = parameter_number(family, PG_PUT_KEYS);
    char *insert = mem_printf("INSERT INTO holdfast.%s SELECT unnest($%d), unnest($%d)",
                              family_name(family), keys, parameter_number(family, PG_PUT_VALUES));
    char *upsert = mem_printf("%s ON CONFLICT (key) DO UPDATE SET value = excluded.value", insert);
    if (family == FAMILY_DATA) {
        buffer_printf(sql, "  IF cardinality($%d) > 0 THEN %s;\n", keys, upsert);
    } else {
        buffer_printf(sql, "  IF cardinality($%d) = 0 THEN NULL;\n", keys);
        if (family == FAMILY_INDEX) {
            buffer_printf(sql, "  ELSIF cardinality($%d) > 0 THEN %s;\n",
                          parameter_number(family, PG_DELETED_KEYS), upsert);
        }
        buffer_printf(sql, "  ELSE BEGIN %s; EXCEPTION WHEN unique_violation THEN %s; END;\n",
                      insert, upsert);
    }
    buffer_text(sql, "  END IF;\n");
    free(insert);
    free(upsert);
}

static void write_discards(struct buffer *sql)
{
    int spans = PG_COMMIT_PARAMETERS;
    buffer_printf(sql,
                  "  FOR i IN 1 .. cardinality($%d) BY 3 LOOP\n"
                  "    INSERT INTO holdfast.discards AS known\n"
                  "      VALUES ($1, encode($%d[i], 'escape'), $%d[i + 1], $%d[i + 2])\n"
                  "      ON CONFLICT (key, family)\n"
                  "      DO UPDATE SET ending = greatest(known.ending, excluded.ending);\n"
                  "  END LOOP;\n",
                  spans, spans, spans, spans);
}

/* A function makes the whole commit one statement, which the shard's row fences. It gives NULL
 * if the shard is not here, or was not a moment ago. */
static void write_commit_function(struct buffer *sql)
{
    buffer_text(sql, "CREATE FUNCTION holdfast.commit(bigint, bigint, bigint");
    for (int i = 0; i < PG_COMMIT_ARRAYS; i++) {
        buffer_text(sql, ", bytea[]");
    }
    buffer_text(sql, ") RETURNS boolean LANGUAGE plpgsql AS $body$ BEGIN\n"
                     "  IF current_setting('fsync') <> 'on' THEN\n"
                     "    RAISE 'fsync is off, so commits would not be durable';\n"
                     "  END IF;\n"
                     "  UPDATE holdfast.shards SET commits = commits + 1\n"
                     "    WHERE shard = $1 AND epoch = $2 AND commits = $3 AND is_here;\n"
                     "  IF NOT FOUND THEN\n"
                     "    PERFORM FROM holdfast.shards\n"
                     "      WHERE shard = $1 AND (NOT is_here OR epoch = $2 AND commits = $3);\n"
                     "    IF FOUND THEN\n"
                     "      RETURN NULL;\n"
                     "    END IF;\n"
                     "    RAISE 'shard % has another writer', $1;\n"
                     "  END IF;\n");
    for (enum family family = 0; family < FAMILY_COUNT; family++) {
        write_family_deletions(sql, family);
        write_family_puts(sql, family);
    }
    write_discards(sql);
    buffer_text(sql, "  RETURN true;\nEND $body$;");
}

void pg_schema_write_commit_call(struct buffer *sql)
{
    buffer_text(sql, "SELECT holdfast.commit($1");
    for (int i = 2; i <= PG_COMMIT_PARAMETERS; i++) {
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
                  "INSERT INTO holdfast.format VALUES (%d);",
                  STORE_FORMAT);
    buffer_text(&sql, STORE_TABLES);
    buffer_text(&sql, PLACE_TABLES);
    buffer_text(&sql, DISCARD_TABLES);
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
