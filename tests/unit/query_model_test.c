/* query_model_test.c: conditions against the evaluator, on random items and queries, and damaged
 * queries and continuations. */
#include "support/check.h"
#include "support/dice.h"
#include "support/shelf.h"

enum {
    ROUNDS = 4000,
    ITEMS = 40,
    MIN_EXACT_ROUNDS = 333, /* That find items; with fewer, the test would prove little. */
    MAX_DEPTH = 3,
};

/* In a form, %v is a value, %p a path, %o a comparison and %f a filter. Values are also JSON. */
static const char *const VALUES[] = {
    "0",    "1",    "2",    "-1.5", "null", "true",    "false",   "''",       "'a'",
    "'ab'", "'a%'", "'_b'", "'b'",  "[]",   "[%v,%v]", "[%v,%v]", "{'a':%v}", "[{'a':%v}]",
};
static const char *const PATHS[] = {"c.a", "c.a", "c.b", "c['b']", "c.a.a", "c.b[0]", "j", "j.a"};
static const char *const COMPARISONS[] = {"=", "=", "!=", "<", "<=", ">", ">="};
static const char *const FILTERS[] = {
    "%p %o %v",
    "%v %o %p",
    "%p",
    "NOT %p",
    "%p IN (%v, %v, undefined)",
    "%p BETWEEN %v AND %v",
    "%v BETWEEN %p AND %p",
    "%p LIKE %v",
    "STARTSWITH(%p, %v)",
    "STRINGEQUALS(%p, %v, %v)",
    "IS_NULL(%p)",
    "ARRAY_CONTAINS(%p, %v)",
    "ARRAY_CONTAINS(%p, %v, true)",
    "ARRAY_CONTAINS(%v, %p)",
    "ARRAY_CONTAINS_ALL(%p, %v, %v)",
    "ARRAY_CONTAINS_ANY(%p, %v, %v)",
    "(SELECT VALUE %p WHERE %f) = %v",
    "EXISTS(SELECT 1 FROM j IN %p WHERE %f)",
    "EXISTS(SELECT COUNT(1) FROM j IN %p WHERE %f)",
    "NOT (%f)",
    "(%f) = true",
    "(%f AND %f)",
    "(%p %o %v AND %p %o %v)",
    "(%f OR %f)",
    "(%f OR %f)",
};
static const char *const QUERIES[] = {
    "SELECT * FROM c WHERE %f",
    "SELECT * FROM c WHERE %f",
    "SELECT c.id FROM c WHERE %f ORDER BY c.a",
    "SELECT VALUE COUNT(1) FROM c WHERE %f",
    "SELECT c.id, j FROM c JOIN j IN %p WHERE %f OFFSET 1 LIMIT 9",
    "SELECT c.id, j FROM c JOIN (SELECT VALUE j FROM j IN c.a WHERE %f) j ORDER BY c.b DESC",
    "SELECT DISTINCT VALUE c.a FROM c WHERE %f ORDER BY c.a",
    "SELECT DISTINCT c.a FROM c WHERE %f ORDER BY c.b",
    "SELECT c.a, MAX(c.id) FROM (SELECT c.id, c.b AS a FROM c) c WHERE %f GROUP BY c.a",
};

#define PICK(dice, choices) ((choices)[dice_below((dice), COUNT_OF(choices))])

static void expand(struct dice *dice, struct buffer *out, const char *form, size_t depth)
{
    for (; *form != '\0'; form++) {
        const char *choice = NULL;
        if (strncmp(form, "%v", 2) == 0) {
            choice = depth > MAX_DEPTH ? "1" : PICK(dice, VALUES);
        } else if (strncmp(form, "%p", 2) == 0) {
            choice = PICK(dice, PATHS);
        } else if (strncmp(form, "%o", 2) == 0) {
            choice = PICK(dice, COMPARISONS);
        } else if (strncmp(form, "%f", 2) == 0) {
            choice = depth > MAX_DEPTH ? FILTERS[0] : PICK(dice, FILTERS);
        }
        if (choice) {
            expand(dice, out, choice, depth + 1);
            form++;
        } else {
            buffer_byte(out, (uint8_t)*form);
        }
    }
}

static char *make(struct dice *dice, struct shelf *shelf, const char *form)
{
    struct buffer text = {0};
    expand(dice, &text, form, 0);
    buffer_byte(&text, '\0');
    char *copy = memcpy(arena_alloc(&shelf->arena, text.len), text.data, text.len);
    buffer_free(&text);
    return copy;
}

/* Fills the shelf, and returns a query whose aliases are all in sight. */
static char *make_round(struct dice *dice, struct shelf *shelf, struct query **query)
{
    for (size_t i = 0; i < ITEMS; i++) {
        char *form = mem_printf("{'id':%zu,'%c':%%v,'b':%%v}", i, i == 0 ? 'z' : 'a');
        shelf_add(shelf, make(dice, shelf, form));
        free(form);
    }
    for (;;) {
        char *sql = make(dice, shelf, PICK(dice, QUERIES));
        if (shelf_compile(shelf, sql, query) == RC_OK) {
            return sql;
        }
        assert_contains(slice_from(test_err.text), "'j' could not be resolved");
    }
}

/* With an index, the shelf withholds what fails the condition, and the query takes the rest on
 * trust if the condition is exact. */
static void conditions_and_pages_change_no_result(UNUSED void **state)
{
    struct dice dice = dice_new();
    size_t exact_with_rows = 0;
    for (size_t round = 0; round < ROUNDS; round++) {
        struct shelf shelf = {0};
        struct query *query = NULL;
        const char *sql = make_round(&dice, &shelf, &query);
        struct slice scanned;
        assert_ok(shelf_query(&shelf, sql, &scanned));
        shelf.has_index = true;
        shelf.pauses = dice_one_in(&dice, 2);
        shelf.max_rows = dice_below(&dice, 4);
        shelf.leftovers = dice_one_in(&dice, 2) ? leftovers_new(dice_below(&dice, 2 * KIB)) : NULL;
        shelf_expect(&shelf, sql, scanned.ptr);
        exact_with_rows += query_needs(query)->condition_is_exact && shelf.visited > 0;
        shelf_free(&shelf);
    }
    assert_true(exact_with_rows > MIN_EXACT_ROUNDS);
}

static const struct query_needs *needs_of(struct shelf *shelf, const char *sql)
{
    struct query *query = NULL;
    assert_ok(shelf_compile(shelf, sql, &query));
    return query_needs(query);
}

static void conditions_are_tight(UNUSED void **state)
{
    struct shelf shelf = {.parameters = "[{'name':'@p','value':1}]"};
    const struct query_needs *needs =
        needs_of(&shelf, "SELECT * FROM c WHERE c.n > 0 AND (4 > c.n AND true) AND c.n >= @p + 1");
    assert_true(needs->condition_is_exact && needs->condition.kind == CONDITION_RANGE);
    assert_true(needs->condition.low.value.number == 2 && needs->condition.low.inclusive);
    assert_true(needs->condition.high.value.number == 4 && !needs->condition.high.inclusive);

    needs = needs_of(&shelf, "SELECT * FROM c WHERE c.a IN (1, 2) OR c.b OR c.s LIKE 'x%'");
    assert_true(needs->condition_is_exact && needs->condition.kind == CONDITION_ANY);
    assert_int_equal(needs->condition.part_count, 4);
    assert_int_equal(needs->condition.parts[3].kind, CONDITION_PREFIX);

    needs = needs_of(&shelf, "SELECT t FROM c JOIN t IN c.tags WHERE t.k = 'a' AND c.x[0] = 1");
    assert_true(!needs->condition_is_exact && needs->condition.kind == CONDITION_EQUAL);
    assert_int_equal(needs->condition.path.count, 3);
    assert_null(needs->condition.path.steps[1].ptr);

    assert_false(needs_of(&shelf, "SELECT VALUE c.a FROM c")->condition_is_exact);
    assert_true(needs_of(&shelf, "SELECT SUM(c.a) FROM c")->takes_any_order);
    assert_false(needs_of(&shelf, "SELECT MAKELIST(c.a) FROM c")->takes_any_order);
    assert_false(needs_of(&shelf, "SELECT 1")->reads_items);
    shelf_free(&shelf);
}

static void damage(struct dice *dice, char *text)
{
    size_t len = strlen(text);
    size_t to = dice_below(dice, len);
    size_t from = dice_below(dice, len);
    if (dice_one_in(dice, 2)) {
        text[to] = (char)(dice_one_in(dice, 2) ? (uint8_t)text[from] : dice_roll(dice));
    } else {
        memmove(text + to, text + from, dice_below(dice, len - max_u64(to, from)));
    }
}

static void damaged_input_is_refused_or_answered(UNUSED void **state)
{
    struct dice dice = dice_new();
    for (size_t round = 0; round < ROUNDS; round++) {
        struct shelf shelf = {.max_rows = 1};
        struct query *query = NULL;
        char *sql = make_round(&dice, &shelf, &query);
        struct buffer rows = {0};
        buffer_byte(&rows, '[');
        struct slice token = SLICE_NONE;
        assert_ok(shelf_page(&shelf, query, &token, &rows));
        char *damaged = mem_string(token);
        /* The last four characters have bits that decoding ignores. */
        if (token.len > 0) {
            damage(&dice, damaged);
            if (damaged[0] != '\0' && strncmp(damaged, token.ptr, token.len - 4) != 0) {
                token = slice_from(damaged);
                assert_fails(shelf_page(&shelf, query, &token, &rows), RC_INVALID, "continuation");
            }
        }
        free(damaged);
        buffer_free(&rows);

        damage(&dice, sql);
        struct slice result;
        enum rc rc = shelf_query(&shelf, sql, &result);
        if (rc == RC_OK) {
            assert_int_equal(shelf_json(&shelf, result).type, JSON_ARRAY);
        } else if (rc == RC_UNSUPPORTED) {
            assert_contains(slice_from(test_err.text), "NOT before a comparison");
        } else {
            assert_int_equal(rc, RC_INVALID);
        }
        shelf_free(&shelf);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(conditions_are_tight),
        cmocka_unit_test(conditions_and_pages_change_no_result),
        cmocka_unit_test(damaged_input_is_refused_or_answered),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
