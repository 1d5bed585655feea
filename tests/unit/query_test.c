/* query_test.c: whole queries, with their pages, errors, limits and plans. */
#include "base/clock.h"
#include "support/check.h"
#include "support/shelf.h"

enum {
    MAX_PAGE_ROWS = 5,
    SMALL_PAGE_BYTES = 12,
    LONG_CHAIN = 5000,
    TOO_MANY_JOINS = 11,
    /* Room for leftovers: enough for one, whose share is then a few rows. */
    LITTLE_ROOM = 800,
    MANY_GROUPS = 40,
};

struct example {
    const char *sql;
    const char *outcome;
};

static struct shelf sample(void)
{
    struct shelf shelf = {.parameters = "[{'name':'@two','value':2},{'name':'@name','value':'n'}]"};
    shelf_add(&shelf, "{'id':'a','k':'y','n':3,'t':[1,2],'o':[2]}");
    shelf_add(&shelf, "{'id':'b','k':'x','n':1.0,'t':[2,2,3],'o':[1]}");
    shelf_add(&shelf, "{'id':'c','k':'y','n':0,'t':[],'o':[2]}");
    shelf_add(&shelf, "{'id':'d','n':2,'o':0}");
    return shelf;
}

/* However it is paged, and with an index and leftovers or without. */
static void check_rows(const struct example *examples, size_t count)
{
    struct shelf shelf = sample();
    for (size_t i = 0; i < count; i++) {
        for (shelf.max_rows = 0; shelf.max_rows <= MAX_PAGE_ROWS; shelf.max_rows++) {
            for (unsigned ways = 0; ways < 2 * 2 * 2 * 2; ways++) {
                leftovers_free(shelf.leftovers);
                shelf.leftovers = ways & (2 * 4) ? leftovers_new(LITTLE_ROOM) : NULL;
                shelf.pauses = ways & 1;
                shelf.has_index = ways & 2;
                shelf.max_bytes = ways & 4 ? SMALL_PAGE_BYTES : 0;
                shelf_expect(&shelf, examples[i].sql, examples[i].outcome);
            }
        }
    }
    shelf_free(&shelf);
}

static void expect_failure(struct shelf *shelf, const char *sql, enum rc code, const char *words)
{
    struct slice rows;
    assert_fails(shelf_query(shelf, sql, &rows), code, words);
}

static void check_errors(const struct example *examples, size_t count)
{
    struct shelf shelf = sample();
    for (size_t i = 0; i < count; i++) {
        expect_failure(&shelf, examples[i].sql, RC_INVALID, examples[i].outcome);
    }
    shelf_free(&shelf);
}

static enum rc plan_of(struct shelf *shelf, const char *sql, bool pass_through, struct slice *plan)
{
    struct query *query = NULL;
    assert_ok(shelf_compile(shelf, sql, &query));
    struct buffer text = {0};
    enum rc rc = query_write_plan(&text, query, pass_through, &test_err);
    *plan = arena_copy(&shelf->arena, buffer_slice(&text));
    buffer_free(&text);
    return rc;
}

/* Runs the rewritten query as an SDK would. */
static void check_rewrites(const struct example *examples, size_t count)
{
    static const char placeholder[] = "{documentdb-formattableorderbyquery-filter}";
    struct shelf shelf = sample();
    for (size_t i = 0; i < count; i++) {
        struct slice text;
        assert_ok(plan_of(&shelf, examples[i].sql, false, &text));
        struct json plan = shelf_json(&shelf, text);
        const char *rewritten = json_get_string(&plan, "rewrittenQuery").ptr;
        const char *gap = strstr(rewritten, placeholder);
        char *sql = gap ? mem_printf("%.*strue%s", (int)(gap - rewritten), rewritten,
                                     gap + strlen(placeholder))
                        : mem_printf("%s", rewritten);
        shelf_expect(&shelf, sql, examples[i].outcome);
        free(sql);
    }
    shelf_free(&shelf);
}

static void selections_and_sources(UNUSED void **state)
{
    static const struct example examples[] = {
        {"SELECT * FROM c WHERE c.n = 1", "[{'id':'b','k':'x','n':1.0,'t':[2,2,3],'o':[1]}]"},
        {"select c.id, c['n'], c.n + 1, c.z, 7 seven from root c where c.id = 'a'",
         "[{'id':'a','n':3,'$1':4,'seven':7}]"},
        {"SELECT VALUE c.k FROM c", "['y','x','y']"},
        {"SELECT * FROM c.t", "[[1,2],[2,2,3],[]]"},
        {"SELECT * FROM t IN c.t", "[1,2,2,2,3]"},
        {"SELECT VALUE [c.id, t + u] FROM c JOIN t IN c.t JOIN u IN c.t WHERE t < u",
         "[['a',3],['b',5],['b',5]]"},
        {"SELECT VALUE c.id FROM c WHERE c[@name] IN (@two, 3)", "['a','d']"},
        {"SELECT TOP @two VALUE t FROM t IN c.t", "[1,2]"},
        {"SELECT TOP 0 * FROM c", "[]"},
        {"SELECT VALUE t FROM t IN c.t OFFSET 1 LIMIT @two", "[2,2]"},
        {"SELECT VALUE c.id FROM c ORDER BY c.k DESC, c.n OFFSET 1 LIMIT 9", "['a','b','d']"},
    };
    check_rows(examples, COUNT_OF(examples));
}

static void subqueries(UNUSED void **state)
{
    static const struct example examples[] = {
        {"SELECT VALUE c.id FROM c WHERE EXISTS(SELECT VALUE t FROM t IN c.t WHERE t > 2)",
         "['b']"},
        {"SELECT VALUE ARRAY(SELECT DISTINCT VALUE -t FROM t IN c.t) FROM c",
         "[[-1,-2],[-2,-3],[],[]]"},
        {"SELECT VALUE (SELECT VALUE COUNT(1) FROM t IN c.t) FROM c", "[2,3,0,0]"},
        {"SELECT VALUE [FIRST(SELECT * FROM t IN c.t), LAST(SELECT * FROM t IN c.t)] FROM c",
         "[[1,2],[2,3],[],[]]"},
        {"SELECT VALUE ALL(SELECT * FROM t IN c.t WHERE t > 1) FROM c", "[false,true,true,true]"},
        {"SELECT VALUE j FROM c JOIN (SELECT VALUE t * 2 FROM t IN c.t WHERE t != 2) j", "[2,6]"},
        {"SELECT VALUE s.m FROM (SELECT c.n AS m FROM c WHERE c.k = 'y') s ORDER BY s.m", "[0,3]"},
        {"SELECT VALUE COUNT(1) FROM (SELECT DISTINCT VALUE t FROM t IN c.t)", "[3]"},
        {"SELECT VALUE [g.k, i] FROM (SELECT c.k, MAKELIST(c.id) ids FROM c GROUP BY c.k) g JOIN i "
         "IN g.ids",
         "[['d'],['x','b'],['y','a'],['y','c']]"},
    };
    check_rows(examples, COUNT_OF(examples));
}

static void groups_and_distinct_rows(UNUSED void **state)
{
    static const struct example examples[] = {
        {"SELECT VALUE [COUNT(1), COUNT(c.k), COUNTIF(c.n > 1), SUM(c.n), AVG(c.n), MAX(c.k), "
         "MIN(c.id)] FROM c",
         "[[4,3,2,6,1.5,'y','a']]"},
        {"SELECT COUNT(1), SUM(c.n), AVG(c.n), MIN(c.n) FROM c WHERE c.n > 9", "[{'$1':0,'$2':0}]"},
        {"SELECT SUM(c.k), MAX(c.t), MAKESET(c.k) FROM c", "[{'$3':['y','x']}]"},
        {"SELECT c.k, SUM(c.n) s FROM c GROUP BY c.k", "[{'s':2},{'k':'x','s':1},{'k':'y','s':3}]"},
        {"SELECT VALUE UPPER(c.k) FROM c GROUP BY c['k'] OFFSET 1 LIMIT 1", "['Y']"},
        {"SELECT DISTINCT VALUE COUNT(1) FROM c GROUP BY c.k", "[1,2]"},
        {"SELECT DISTINCT VALUE t FROM t IN c.t", "[1,2,3]"},
        {"SELECT DISTINCT c.k FROM c ORDER BY c.k DESC", "[{'k':'y'},{'k':'x'},{}]"},
        {"SELECT DISTINCT VALUE c.k FROM c ORDER BY c.n", "['y','x']"},
        {"SELECT DISTINCT VALUE c.o FROM c ORDER BY c.o DESC", "[[2],[1],0]"},
    };
    check_rows(examples, COUNT_OF(examples));
}

static void errors_give_the_position(UNUSED void **state)
{
    static const struct example examples[] = {
        {"SELECT * FORM c", "{\"errors\":[{\"severity\":\"Error\",\"location\":{\"start\":9,"
                            "\"end\":13},\"code\":\"SC1001\""},
        {"SELECT 'é', d.a FROM c", "\"start\":12,\"end\":13},\"code\":\"SC2001\""},
        {"SELECT * FROM", "\"start\":13,\"end\":13},\"code\":\"SC1002\""},
        {"SELECT c.value FROM c", "near 'value'"},
        {"SELECT # FROM c", "invalid token '#'"},
        {"SELECT 'a", "not closed"},
        {"SELECT '\\ud800'", "surrogate"},
        {"SELECT 1e999", "too large"},
        {"SELECT NOPE(1)", "not a recognized"},
        {"SELECT ABS(1, 2)", "cannot take 2 arguments"},
        {"SELECT @none", "'@none' was not given"},
        {"SELECT c.a, c.b.a FROM c", "'a' is used more than once"},
        {"SELECT 1 FROM c JOIN c IN c.t", "alias 'c'"},
        {"SELECT * FROM c JOIN t IN c.t", "single input set"},
        {"SELECT c.n, COUNT(1) FROM c GROUP BY c.k", "SC2102"},
        {"SELECT (SELECT VALUE SUM(c.n)) FROM c GROUP BY c.k", "SC2102"},
        {"SELECT * FROM c WHERE COUNT(1) > 1", "only in a selection"},
        {"SELECT c.k FROM c GROUP BY c.k ORDER BY c.k", "not supported with GROUP BY"},
        {"SELECT * FROM c ORDER BY c.n + 1", "document path"},
        {"SELECT t FROM t IN c.t ORDER BY t.a", "document path"},
        {"SELECT * FROM (SELECT TOP 1 * FROM c)", "in subqueries"},
        {"SELECT TOP 1.5 * FROM c", "must be an integer"},
        {"SELECT VALUE [1 / 0]", "NaN or Infinity"},
        {"SELECT (SELECT * FROM t IN c.t) FROM c", "more than one row"},
        {"SELECT REGEXMATCH(REPLICATE('a', 60) || 'b', '^(a|aa)+$')", "too costly"},
    };
    check_errors(examples, COUNT_OF(examples));
}

static void plans_rewrite_for_merging(UNUSED void **state)
{
    static const struct example examples[] = {
        {"SELECT TOP @two c.id FROM c WHERE c.n > 0 OR false ORDER BY c.n DESC",
         "[{'orderByItems':[{'item':3}],'payload':{'id':'a'}},{'orderByItems':[{'item':2}],'"
         "payload':{'id':'d'}}]"},
        {"SELECT VALUE s.k FROM (SELECT * FROM c) s ORDER BY s.k OFFSET 1 LIMIT 1",
         "[{'orderByItems':[{'item':'x'}],'payload':'x'},{'orderByItems':[{'item':'y'}],'payload':'"
         "y'}]"},
        {"SELECT VALUE AVG(c.n) FROM c", "[[{'item':{'sum':6,'count':4}}]]"},
        {"SELECT VALUE MIN(c.n) FROM c WHERE false", "[]"},
        {"SELECT COUNT(1), MAX(c.n) m FROM c",
         "[{'payload':{'$1':{'item':4},'m':{'item':3,'item2':{'max':3,'count':4}}}}]"},
        {"SELECT TOP 1 c.k, SUM(c.n) FROM c WHERE c.k > '' GROUP BY c.k",
         "[{'groupByItems':[{'item':'x'}],'payload':{'k':'x','$1':{'item':1}}},{'groupByItems':[{'"
         "item':'y'}],'payload':{'k':'y','$1':{'item':3}}}]"},
        {"SELECT c.id FROM c OFFSET 1 LIMIT @two", "[{'id':'a'},{'id':'b'},{'id':'c'}]"},
    };
    check_rewrites(examples, COUNT_OF(examples));
}

static void pages_stop_as_soon_as_they_can(UNUSED void **state)
{
    struct shelf shelf = sample();
    shelf.max_rows = 2;
    shelf_expect(&shelf, "SELECT VALUE c.id FROM c", "['a','b','c','d']");
    assert_int_equal(shelf.pages, 2);
    shelf_expect(&shelf, "SELECT TOP 2 VALUE c.id FROM c", "['a','b']");
    assert_int_equal(shelf.visited, 2);
    shelf.pauses = true;
    shelf_expect(&shelf, "SELECT * FROM c WHERE c.n > 9", "[]");
    assert_int_equal(shelf.pages, shelf.count);

    shelf.has_index = true;
    shelf_expect(&shelf, "SELECT VALUE [{item: COUNT(1)}] FROM c WHERE c.n > 0", "[[{'item':3}]]");
    assert_int_equal(shelf.visited, 0);
    shelf.texts[0] = SLICE("unparsed");
    shelf_expect(&shelf, "SELECT * FROM c WHERE c.id = 'a'", "[unparsed]");
    expect_failure(&shelf, "SELECT c.id FROM c", RC_CORRUPT, "stored item");
    shelf_free(&shelf);
}

/* Between the first row and the rest, the first item goes and another comes. */
static void check_changed(const char *sql, const char *expected)
{
    struct shelf shelf = sample();
    struct query *query = NULL;
    assert_ok(shelf_compile(&shelf, sql, &query));
    struct buffer rows = {0};
    buffer_byte(&rows, '[');
    struct slice continuation = SLICE_NONE;
    shelf.max_rows = 1;
    assert_ok(shelf_page(&shelf, query, &continuation, &rows));
    shelf.texts[0] = SLICE_NONE;
    shelf_add(&shelf, "{'id':'A','t':[9]}");
    shelf.max_rows = 0;
    shelf.now_ms++;
    assert_ok(shelf_page(&shelf, query, &continuation, &rows));
    assert_slice_equal(buffer_slice(&rows), shelf_quoted(&shelf, expected));
    buffer_free(&rows);
    shelf_free(&shelf);
}

static void pages_survive_changes(UNUSED void **state)
{
    check_changed("SELECT * FROM t IN c.t", "[1,2,2,3,9");
    check_changed("SELECT VALUE c.id FROM c GROUP BY c.id", "['a','b','c','d'");
    check_changed("SELECT TOP 2 VALUE [GETCURRENTTIMESTAMP(), GETCURRENTTIMESTAMPSTATIC()] FROM c",
                  "[[0,0],[1,0]");
}

static void later_pages_of_groups_read_no_items(UNUSED void **state)
{
    static const char sql[] = "SELECT VALUE [c.n, COUNT(1)] FROM c GROUP BY c.n";
    struct shelf shelf = {.max_rows = 2};
    for (size_t n = 0; n < MANY_GROUPS; n++) {
        char *item = mem_printf("{'n':%zu}", n);
        shelf_add(&shelf, item);
        free(item);
    }
    struct slice rows;
    assert_ok(shelf_query(&shelf, sql, &rows));
    size_t visited_without = shelf.visited;

    shelf.leftovers = leftovers_new(MIB);
    shelf_expect(&shelf, sql, rows.ptr);
    assert_int_equal(shelf.visited, MANY_GROUPS);

    leftovers_free(shelf.leftovers);
    shelf.leftovers = leftovers_new(LITTLE_ROOM);
    shelf_expect(&shelf, sql, rows.ptr);
    assert_in_range(shelf.visited, 2 * MANY_GROUPS, visited_without / 2);
    shelf_free(&shelf);
}

/* How many items the next page reads. The continuation stays as it is. */
static size_t visited_from(struct shelf *shelf, struct query *query, struct slice continuation)
{
    struct buffer rows = {0};
    buffer_byte(&rows, '[');
    shelf->visited = 0;
    assert_ok(shelf_page(shelf, query, &continuation, &rows));
    assert_slice_equal(buffer_slice(&rows), shelf_quoted(shelf, "['b'"));
    buffer_free(&rows);
    return shelf->visited;
}

static struct slice after_first_page(struct shelf *shelf, struct query *query)
{
    struct buffer rows = {0};
    struct slice continuation = SLICE_NONE;
    buffer_byte(&rows, '[');
    assert_ok(shelf_page(shelf, query, &continuation, &rows));
    buffer_free(&rows);
    return continuation;
}

static void leftovers_serve_one_question_once_and_for_a_minute(UNUSED void **state)
{
    struct shelf shelf = sample();
    struct query *query = NULL;
    shelf.leftovers = leftovers_new(MIB);
    shelf.max_rows = 1;
    assert_ok(shelf_compile(&shelf, "SELECT VALUE c.id FROM c GROUP BY c.id", &query));
    struct slice continuation = after_first_page(&shelf, query);
    shelf.question++;
    assert_int_equal(visited_from(&shelf, query, continuation), shelf.count);
    shelf.question--;
    assert_int_equal(visited_from(&shelf, query, continuation), 0);
    assert_int_equal(visited_from(&shelf, query, continuation), shelf.count);

    continuation = after_first_page(&shelf, query);
    shelf.now_ms += MINUTE_MS + 1;
    assert_int_equal(visited_from(&shelf, query, continuation), shelf.count);
    shelf_free(&shelf);
}

static void features_are_refused_by_name(UNUSED void **state)
{
    struct shelf shelf = {0};
    expect_failure(&shelf, "SELECT * FROM c WHERE NOT c.a = 1", RC_UNSUPPORTED, "parentheses");
    expect_failure(&shelf, "SELECT * FROM c WHERE NOT c.a IN (1)", RC_UNSUPPORTED, "parentheses");
    expect_failure(&shelf, "SELECT udf.f(1)", RC_UNSUPPORTED, "user-defined functions");
    expect_failure(&shelf, "SELECT st_area(c) FROM c", RC_UNSUPPORTED, "spatial");
    expect_failure(&shelf, "SELECT VectorDistance(1, 2)", RC_UNSUPPORTED, "vector");
    expect_failure(&shelf, "SELECT c.rank FROM c ORDER BY RANK RRF(1)", RC_UNSUPPORTED, "ranking");
    shelf_free(&shelf);
}

/* The start, then each of two pieces many times, around the middle. */
static const char *repeated(struct shelf *shelf, const char *start, const char *before,
                            const char *middle, const char *after, size_t times)
{
    struct buffer sql = {0};
    buffer_text(&sql, start);
    for (size_t i = 0; i <= 2 * times; i++) {
        const char *piece = i < times ? before : after;
        buffer_text(&sql, i == times ? middle : piece);
    }
    const char *copy = arena_copy(&shelf->arena, buffer_slice(&sql)).ptr;
    buffer_free(&sql);
    return copy;
}

static void limits_hold(UNUSED void **state)
{
    struct shelf shelf = sample();
    const char *where = "SELECT VALUE c.id FROM c WHERE ";
    const char *chain = repeated(&shelf, where, "(", "c.n = 3", " OR c.n = 9)", LONG_CHAIN);
    shelf_expect(&shelf, chain, "['a']");
    expect_failure(&shelf, repeated(&shelf, where, "[", "1", "]", LONG_CHAIN), RC_INVALID,
                   "nested");
    expect_failure(&shelf, repeated(&shelf, where, "(SELECT VALUE ", "1", ")", LONG_CHAIN),
                   RC_INVALID, "nested");
    expect_failure(&shelf, repeated(&shelf, where, " ", "true", "", MIB), RC_INVALID, "512 KB");
    expect_failure(&shelf, repeated(&shelf, "SELECT 1 FROM c", " JOIN c.t", "", "", TOO_MANY_JOINS),
                   RC_INVALID, "10 JOINs");
    const char *growing =
        repeated(&shelf, "SELECT VALUE ", "REPLACE(", "c.id", ", 'a', REPLICATE('a', 1000))", 3);
    expect_failure(&shelf, repeated(&shelf, growing, "", " FROM c", "", 0), RC_INVALID, "64 MB");
    const char *shared =
        repeated(&shelf, "SELECT * FROM ", "(SELECT VALUE [x, x, x, x, x, x] FROM ", "x", ") x",
                 TOO_MANY_JOINS);
    expect_failure(&shelf, shared, RC_INVALID, "64 MB");
    shelf.stops = true;
    expect_failure(&shelf, chain, RC_TIMEOUT, "out of time");
    expect_failure(&shelf, "SELECT REGEXMATCH(REPLICATE(c.id, 60), '^(a|aa)+[^a]') FROM c",
                   RC_TIMEOUT, "out of time");
    shelf_free(&shelf);
}

/* Each of the 8,100 pairs of numbers makes a key of 40 KB. */
static void groups_and_distinct_rows_have_a_memory_limit(void **state UNUSED)
{
    struct shelf shelf = {0};
    struct buffer item = {0};
    buffer_text(&item, "{'t':[0");
    for (int number = 1; number < 90; number++) {
        buffer_printf(&item, ",%d", number);
    }
    buffer_printf(&item, "],'text':'%040000d'}%c", 0, '\0');
    shelf_add(&shelf, item.data);
    buffer_free(&item);
    shelf_expect(&shelf,
                 "SELECT VALUE COUNT(1) FROM c JOIN a IN c.t JOIN b IN c.t WHERE a < 2 "
                 "GROUP BY a, c.text",
                 "[90,90]");
    expect_failure(&shelf,
                   "SELECT VALUE COUNT(1) FROM c JOIN a IN c.t JOIN b IN c.t GROUP BY a, b, c.text",
                   RC_INVALID, "256 MB");
    expect_failure(&shelf, "SELECT DISTINCT a, b, c.text FROM c JOIN a IN c.t JOIN b IN c.t",
                   RC_INVALID, "256 MB");
    shelf_free(&shelf);
}

static void expect_in_plan(struct shelf *shelf, const char *sql, bool pass_through,
                           const char *part)
{
    struct slice plan;
    assert_ok(plan_of(shelf, sql, pass_through, &plan));
    assert_contains(plan, shelf_quoted(shelf, part).ptr);
}

static void plans_describe_the_merge(UNUSED void **state)
{
    struct shelf shelf = sample();
    const char *sorted = "SELECT DISTINCT TOP @two c.k FROM c ORDER BY c.k DESC";
    expect_in_plan(&shelf, sorted, false,
                   "{'distinctType':'Ordered','top':2,'offset':null,'limit':null,"
                   "'orderBy':['Descending'],'orderByExpressions':['c.k']");
    expect_in_plan(&shelf, sorted, false, "'rewrittenQuery':'SELECT c._rid, [");
    expect_in_plan(&shelf, sorted, true, "{'distinctType':'None','top':null");
    expect_in_plan(&shelf, sorted, true, "'rewrittenQuery':''");
    expect_in_plan(&shelf, "SELECT VALUE AVG(c.n) FROM c", false, "'aggregates':['Average']");
    expect_in_plan(&shelf, "SELECT c.k, MIN(c.n) FROM c GROUP BY c.k", false,
                   "'groupByExpressions':['c.k'],'groupByAliases':['k','$1'],'aggregates':[],"
                   "'groupByAliasToAggregateType':{'k':null,'$1':'Min'}");
    struct slice plan;
    assert_fails(plan_of(&shelf, "SELECT VALUE COUNT(1) + 1 FROM c", false, &plan), RC_INVALID,
                 "Compositions");
    assert_fails(plan_of(&shelf, "SELECT * FROM (SELECT DISTINCT c.k FROM c)", false, &plan),
                 RC_INVALID, "cannot merge");
    shelf_free(&shelf);
}

static void filters_match_one_item(UNUSED void **state)
{
    struct shelf shelf = sample();
    struct query *filter = NULL;
    assert_ok(
        query_compile_filter(SLICE("from p where p.n > 2"), &shelf.arena, &filter, &test_err));
    for (size_t i = 0; i < shelf.count; i++) {
        bool matches = false;
        assert_ok(query_matches(filter, &shelf.items[i], 0, &matches, &test_err));
        assert_int_equal(matches, i == 0);
    }
    assert_fails(query_compile_filter(SLICE("p.n > 2"), &shelf.arena, &filter, &test_err),
                 RC_INVALID, "SC1001");
    shelf_free(&shelf);
}

static void a_query_names_the_members_that_it_looks_at(void **state UNUSED)
{
    static const char *const cases[][2] = {
        {"SELECT * FROM c", ""},
        {"SELECT * FROM c WHERE c.a.b > 1 ORDER BY c['x y']", "a,x y,"},
        {"SELECT c.k, SUM(c.n + c.n) FROM c GROUP BY c.k", "k,n,"},
        {"SELECT VALUE t FROM t IN c.tags", "tags,"},
        {"SELECT VALUE t FROM c JOIN t IN c.tags WHERE EXISTS(SELECT 1 FROM c.o)", "tags,o,"},
        {"SELECT VALUE s.b FROM (SELECT c.a AS b FROM c) s", "a,"},
        {"SELECT VALUE s.a FROM (SELECT * FROM c) s", NULL},
        {"SELECT VALUE d.a FROM c JOIN c d", NULL},
        {"SELECT VALUE c[c.key] FROM c", NULL},
        {"SELECT DISTINCT VALUE c FROM c", NULL},
        {"SELECT * FROM c WHERE CONTAINS(ToString(c), 'x')", NULL},
    };
    struct shelf shelf = sample();
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct query *query = NULL;
        assert_ok(shelf_compile(&shelf, cases[i][0], &query));
        const struct query_needs *needs = query_needs(query);
        assert_int_equal(needs->parses_whole_items, cases[i][1] == NULL);
        struct buffer names = {0};
        for (size_t name = 0; name < needs->members.count; name++) {
            buffer_printf(&names, "%.*s,", SLICE_ARG(needs->members.names[name]));
        }
        if (cases[i][1]) {
            assert_slice_is(arena_copy(&shelf.arena, buffer_slice(&names)), cases[i][1]);
        }
        buffer_free(&names);
    }
    shelf_free(&shelf);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(selections_and_sources),
        cmocka_unit_test(subqueries),
        cmocka_unit_test(a_query_names_the_members_that_it_looks_at),
        cmocka_unit_test(groups_and_distinct_rows),
        cmocka_unit_test(errors_give_the_position),
        cmocka_unit_test(plans_rewrite_for_merging),
        cmocka_unit_test(pages_stop_as_soon_as_they_can),
        cmocka_unit_test(pages_survive_changes),
        cmocka_unit_test(later_pages_of_groups_read_no_items),
        cmocka_unit_test(leftovers_serve_one_question_once_and_for_a_minute),
        cmocka_unit_test(features_are_refused_by_name),
        cmocka_unit_test(limits_hold),
        cmocka_unit_test(groups_and_distinct_rows_have_a_memory_limit),
        cmocka_unit_test(plans_describe_the_merge),
        cmocka_unit_test(filters_match_one_item),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
