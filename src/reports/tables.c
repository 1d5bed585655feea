#include "reports/tables.h"

#include "reports/engine.h"

static const char *const RESERVED_SCHEMAS[] = {"information_schema", "memory", "pg_catalog",
                                               "system", "temp"};

/* What the word and the one before it name; NULL if that is no container. */
static enum rc find_name(const struct word *word, const struct names *known,
                         const struct slice **out, struct err *err)
{
    *out = NULL;
    if (!word->follows_dot) {
        return RC_OK;
    }
    char *written = mem_printf("%.*s/%.*s", SLICE_ARG(word[-1].name), SLICE_ARG(word->name));
    bool is_exact = names_have(known, slice_from(written));
    enum rc rc = RC_OK;
    for (size_t i = 0; i < known->count && rc == RC_OK; i++) {
        struct slice name = known->list[i];
        if (is_exact ? !slice_is(name, written) : !slice_is_nocase(name, written)) {
            continue;
        }
        if (*out && !is_exact) {
            rc = err_set(err, RC_INVALID, "%s could be %s or %s; spell one of them exactly",
                         written, (*out)->ptr, name.ptr);
        }
        *out = &known->list[i];
    }
    free(written);
    return rc;
}

static bool needs_other_schema(const struct tables *earlier, struct slice name,
                               struct slice database)
{
    for (size_t i = 0; i < COUNT_OF(RESERVED_SCHEMAS); i++) {
        if (slice_is_nocase(database, RESERVED_SCHEMAS[i])) {
            return true;
        }
    }
    for (size_t i = 0; i < earlier->count; i++) {
        if (slice_equal_nocase(earlier->list[i].name, name)) {
            return true;
        }
    }
    return slice_is_nocase(slice_head(database, strlen(OWN_NAME_PREFIX)), OWN_NAME_PREFIX);
}

static const struct named_table *table_named(struct tables *tables, struct slice name,
                                             struct arena *arena)
{
    for (size_t i = 0; i < tables->count; i++) {
        if (slice_equal(tables->list[i].name, name)) {
            return &tables->list[i];
        }
    }
    struct named_table table = {name, .container = name};
    table.schema = slice_cut(&table.container, '/');
    if (needs_other_schema(tables, name, table.schema)) {
        /* No database's name has a '#'. */
        char *other = mem_printf("%.*s#%zu", SLICE_ARG(table.schema), tables->count + 1);
        table.schema = arena_copy(arena, slice_from(other));
        free(other);
    }
    tables->list[tables->count] = table;
    return &tables->list[tables->count++];
}

static int compare_tables(const void *a, const void *b)
{
    return slice_compare(((const struct named_table *)a)->name,
                         ((const struct named_table *)b)->name);
}

enum rc tables_find(const struct words *words, const struct names *known, struct arena *arena,
                    struct tables *out, struct err *err)
{
    *out = (struct tables){arena_alloc(arena, words->count * sizeof *out->list)};
    struct buffer statement = {0};
    struct slice rest = words->statement;
    enum rc rc = RC_OK;
    for (size_t i = 1; i < words->count && rc == RC_OK; i++) {
        const struct word *database = &words->list[i - 1];
        const struct slice *name = NULL;
        rc = find_name(&words->list[i], known, &name, err);
        const struct named_table *table = name ? table_named(out, *name, arena) : NULL;
        if (table && !slice_equal_nocase(table->schema, database->name)) {
            size_t before = (size_t)(database->written.ptr - rest.ptr);
            buffer_append(&statement, slice_head(rest, before));
            sql_name(&statement, table->schema);
            rest = slice_after(rest, before + database->written.len);
        }
    }
    buffer_append(&statement, rest);
    out->statement = arena_copy(arena, buffer_slice(&statement));
    buffer_free(&statement);
    qsort(out->list, out->count, sizeof *out->list, compare_tables);
    return rc;
}
