#include "reports/answer.h"

#include "reports/casts.h"
#include "reports/upkeep.h"
#include "reports/view.h"

#define ANSWER_TABLE OWN_NAME_PREFIX "answer"
#define MIXED_ADVICE "has values of several types; take its .number, .string, .boolean or .json"

static const size_t PAGE_BYTES = MIB;

static enum rc hold(const struct answer *answer, struct copy *copy, struct err *err)
{
    if (!answer->is_as_is) {
        return copy_hold_current(copy, err);
    }
    TRY(copy_hold_as_it_is(copy, err));
    return copy->state.is_whole ? RC_OK
                                : err_set(err, RC_NOT_FOUND,
                                          "%s has no complete copy; a report that catches up "
                                          "makes one",
                                          copy->name.ptr);
}

static enum rc make_view(struct answer *answer, size_t index, const struct words *words,
                         struct err *err)
{
    const struct named_table *table = &answer->tables.list[index];
    const struct copy *copy = answer->copies[index];
    struct buffer rows = {0};
    copy_write_rows(&rows, copy);
    buffer_byte(&rows, '\0');
    struct view view = {&copy->state.shape, copy->state.horizon, rows.data, words};
    struct buffer sql = {0};
    buffer_text(&sql, "CREATE SCHEMA IF NOT EXISTS ");
    sql_name(&sql, table->schema);
    buffer_text(&sql, "; CREATE VIEW ");
    sql_name(&sql, table->schema);
    buffer_byte(&sql, '.');
    sql_name(&sql, table->container);
    buffer_text(&sql, " AS ");
    view_write(&sql, &view);
    answer->has_mixed = answer->has_mixed || view.has_mixed;
    answer->mixed_name = view.mixed_name.ptr ? view.mixed_name : answer->mixed_name;
    enum rc rc = engine_run(&answer->workshop->engine, err, "%.*s", SLICE_ARG(buffer_slice(&sql)));
    buffer_free(&sql);
    buffer_free(&rows);
    if (rc == RC_OK && view.ambiguous_name.ptr) {
        return err_set(err, RC_INVALID,
                       "'%s' differs only in case from another property that the report names; use "
                       "the numbered names that DESCRIBE shows, which end in #1 and #2",
                       view.ambiguous_name.ptr);
    }
    return rc;
}

static enum rc check_casts(struct answer *answer, struct err *err)
{
    struct miscast miscast;
    TRY(casts_find_mistaken(&answer->workshop->engine, answer->tables.statement, &answer->arena,
                            &miscast, err));
    if (!miscast.is_found) {
        return RC_OK;
    }
    struct slice name = miscast.name.len > 0 ? miscast.name : answer->mixed_name;
    return name.ptr ? err_set(err, RC_INVALID, "'%s' " MIXED_ADVICE, name.ptr)
                    : err_set(err, RC_INVALID, "a property " MIXED_ADVICE);
}

enum rc answer_prepare(struct answer *answer, struct err *err)
{
    struct workshop *workshop = answer->workshop;
    struct arena *arena = &answer->arena;
    struct words words;
    struct names known;
    TRY(words_find(answer->sql, arena, &words, err));
    TRY(answer->is_as_is ? shelf_list(&workshop->shelf, arena, &known, err)
                         : upkeep_list_containers(workshop, arena, &known, err));
    answer->copies = arena_zeroed(arena, words.count * sizeof(struct copy *));
    TRY(tables_find(&words, &known, arena, &answer->tables, err));
    for (size_t i = 0; i < answer->tables.count; i++) {
        TRY(copy_open(workshop, answer->tables.list[i].name, &answer->copies[i], err));
        TRY(hold(answer, answer->copies[i], err));
        TRY(make_view(answer, i, &words, err));
    }
    return answer->has_mixed ? check_casts(answer, err) : RC_OK;
}

static enum rc explain(const struct answer *answer, struct err *err)
{
    struct err cause = *err;
    struct slice text = slice_from(cause.text);
    if (cause.code == RC_NOT_FOUND) {
        return err_wrap(err, "a table is written database.container, and must %s",
                        answer->is_as_is ? "have a copy" : "exist");
    }
    if (slice_starts_with(text, SLICE("Parser Error"))) {
        return err_wrap(err, "a report is one query, which changes nothing");
    }
    if (answer->mixed_name.ptr && strstr(cause.text, "STRUCT")) {
        return err_wrap(err, "'%s' " MIXED_ADVICE, answer->mixed_name.ptr);
    }
    return cause.code;
}

/* As a subquery it can only read. */
static enum rc run_query(struct answer *answer, const char *before, const char *after,
                         struct err *err)
{
    enum rc rc = engine_run(&answer->workshop->engine, err, "%s FROM (%s)%s", before,
                            answer->tables.statement.ptr, after);
    return rc == RC_OK ? RC_OK : explain(answer, err);
}

static enum rc take_wide_column(void *context, struct slice name, struct err *err)
{
    (void)err;
    struct buffer *replacements = context;
    buffer_text(replacements, replacements->len == 0 ? " REPLACE (" : ", ");
    sql_name(replacements, name);
    buffer_text(replacements, "::DECIMAL(38) AS ");
    sql_name(replacements, name);
    return RC_OK;
}

/* A sum of integers is a HUGEINT, which DuckDB would write as a double. */
enum rc answer_in_parquet(struct answer *answer, int file, struct err *err)
{
    static const char wide_columns[] =
        "SELECT column_name FROM (DESCRIBE " ANSWER_TABLE ") WHERE column_type LIKE '%HUGEINT'";
    TRY(run_query(answer, "CREATE TEMP TABLE " ANSWER_TABLE " AS", " LIMIT 0", err));
    struct buffer replacements = {0};
    enum rc rc =
        engine_read(&answer->workshop->engine, wide_columns, take_wide_column, &replacements, err);
    buffer_text(&replacements, replacements.len > 0 ? ")" : "");
    char *before = mem_printf("COPY (SELECT *%.*s", SLICE_ARG(buffer_slice(&replacements)));
    char *after = mem_printf(") TO '/dev/fd/%d' (FORMAT parquet, USE_TMP_FILE false)", file);
    if (rc == RC_OK) {
        rc = run_query(answer, before, after, err);
    }
    free(after);
    free(before);
    buffer_free(&replacements);
    return rc;
}

struct pager {
    rows_taker take;
    void *context;
    struct buffer page; /* An open array. */
};

static enum rc hand_over_page(struct pager *pager, struct err *err)
{
    struct arena arena = {0};
    struct json rows;
    buffer_byte(&pager->page, ']');
    enum rc rc = json_parse_wrapped(buffer_slice(&pager->page), JSON_MAX_DEPTH, &arena, &rows, err);
    if (rc != RC_OK) {
        err_prefix(err, "cannot print the rows; does each member of a struct have a name?");
    }
    for (uint32_t i = 0; rc == RC_OK && i < rows.count; i++) {
        for (uint32_t column = 0; column < rows.items[i].count; column++) {
            view_unwrap_mixed(&rows.items[i].members[column].value);
        }
    }
    if (rc == RC_OK) {
        rc = pager->take(pager->context, &rows, err);
    }
    arena_free(&arena);
    buffer_set(&pager->page, SLICE("["));
    return rc;
}

static enum rc take_row(void *context, struct slice row, struct err *err)
{
    struct pager *pager = context;
    json_write_separator(&pager->page);
    engine_append_json(&pager->page, row);
    return pager->page.len < PAGE_BYTES ? RC_OK : hand_over_page(pager, err);
}

/* Through a table, so that a failure prints no rows, and a slow reader holds no copy. */
enum rc answer_in_rows(struct answer *answer, rows_taker take, void *context, struct err *err)
{
    TRY(run_query(answer, "CREATE TEMP TABLE " ANSWER_TABLE " AS SELECT to_json(" ANSWER_TABLE ")",
                  " AS " ANSWER_TABLE, err));
    for (size_t i = 0; i < answer->tables.count; i++) {
        copy_release(answer->copies[i]);
    }
    struct pager pager = {take, context};
    buffer_byte(&pager.page, '[');
    enum rc rc =
        engine_read(&answer->workshop->engine, "FROM " ANSWER_TABLE, take_row, &pager, err);
    if (rc == RC_OK) {
        rc = hand_over_page(&pager, err);
    }
    buffer_free(&pager.page);
    return rc;
}

void answer_free(struct answer *answer)
{
    for (size_t i = 0; i < answer->tables.count && answer->copies[i]; i++) {
        struct copy *copy = answer->copies[i];
        struct err ignored; /* The answer is right without it, and the next report tries again. */
        if (copy->has_changes_beside && copy->state.is_whole) {
            copy_release(copy);
            copy_refresh(copy, &ignored);
        }
        copy_close(copy);
    }
    arena_free(&answer->arena);
}
