/* query_function_test.c: the value of each operator and function. */
#include "base/clock.h"
#include "support/check.h"
#include "support/shelf.h"

struct example {
    const char *expression;
    const char *value;
};

static void check_values(const struct example *examples, size_t count)
{
    struct shelf shelf = {.now_ms = SECOND_MS};
    for (size_t i = 0; i < count; i++) {
        char *sql = mem_printf("SELECT VALUE %s", examples[i].expression);
        char *rows = mem_printf("[%s]", examples[i].value);
        shelf_expect(&shelf, sql, rows);
        free(sql);
        free(rows);
    }
    shelf_free(&shelf);
}

static void operators_follow_their_ranks(UNUSED void **state)
{
    static const struct example examples[] = {
        {"[1 + 2 * 3, (1 + 2) * 3, 7 % 4, -2 - -3, 1 / 4, 0x10, 1.50]", "[7,9,3,1,0.25,16,1.5]"},
        {"[6 & 3, 6 | 3, 6 ^ 3, ~0, 1 << 31, -8 >> 1, -1 >>> 28, 4294967297 | 0]",
         "[2,7,5,-1,-2147483648,-4,15,1]"},
        {"[0.1 + 0.2, 1e21, 5e-324, -9007199254740993]",
         "[0.30000000000000004,1e+21,5e-324,-9007199254740993]"},
        {"[true OR false AND false, 1 < 2 = true, false ? 1 : true ? 2 : 3]", "[true,true,2]"},
        {"['a' || 'b', '\\u00e9\\ud83d\\ude00\\n'] -- to the end", "['ab','é😀\\n']"},
        {"[2 BETWEEN 1 AND 2 AND true, 3 NOT BETWEEN 1 AND 2, 2 IN (1, 2), 2 NOT IN (1)]",
         "[true,true,true,true]"},
    };
    check_values(examples, COUNT_OF(examples));
}

static void undefined_spreads_and_drops_out(UNUSED void **state)
{
    static const struct example examples[] = {
        {"[1 = '1', 1 < '1', 1 + '1', NOT 1, 'a' || 1, [1] < [2], undefined = undefined]", "[]"},
        {"[true AND undefined, false OR 1, 2 IN (1, 'a'), [1][1], [1][-1], ABS('1')]", "[]"},
        {"[false AND undefined, undefined OR true, 1 != null, null = null, false < true]",
         "[false,true,true,true,true]"},
        {"[undefined ?? 1, null ?? 1, {a: undefined, b: 1}]", "[1,null,{'b':1}]"},
        {"[{a: 1, b: [2]} = {b: [2], a: 1}, [1, 2] = [2, 1], NaN = NaN, NaN <= 1]",
         "[true,false,false,false]"},
    };
    check_values(examples, COUNT_OF(examples));
}

static void like_has_wildcards_sets_and_escapes(UNUSED void **state)
{
    static const struct example examples[] = {
        {"['abcbc' LIKE 'a%bc', 'é' LIKE '_', 'c' LIKE '[a-f]', '' LIKE '%', '[' LIKE '[']",
         "[true,true,true,true,true]"},
        {"['abcb' LIKE 'a%bc', 'a' LIKE '[^a]', 'A' LIKE 'a', 'ab' LIKE '_', 1 LIKE '%']",
         "[false,false,false,false]"},
        {"['5%' LIKE '5!%' ESCAPE '!', '55' LIKE '5!%' ESCAPE '!', '%' LIKE '[%]']",
         "[true,false,true]"},
    };
    check_values(examples, COUNT_OF(examples));
}

static void mathematics(UNUSED void **state)
{
    static const struct example examples[] = {
        {"[ABS(-2), CEILING(1.2), FLOOR(-1.2), TRUNC(-1.8), SIGN(-9), SQRT(9), SQUARE(3)]",
         "[2,2,-2,-1,-1,3,9]"},
        {"[ROUND(-0.5), ROUND(1.26, 1), POWER(2, 5), EXP(0), LOG(1), LOG(4, 2), LOG10(1000)]",
         "[-1,1.3,32,1,0,2,3]"},
        {"[SIN(PI() / 2), COS(PI()), ROUND(TAN(1), 2), ROUND(COT(1), 2), RADIANS(180) = PI()]",
         "[1,-1,1.56,0.64,true]"},
        {"[DEGREES(ASIN(1)), DEGREES(ACOS(-1)), DEGREES(ATAN(1)), DEGREES(ATN2(1, 0))]",
         "[90,180,45,90]"},
        {"[NUMBERBIN(47, 5), NUMBERBIN(-0.5), NUMBERBIN(1, 0), RAND() < 1, RAND() = RAND()]",
         "[45,-1,true,false]"},
        {"[INTADD(9007199254740992, 1), INTSUB(1, 3), INTMUL(2, 3), INTDIV(-7, 2), INTMOD(-7, 2)]",
         "[9007199254740993,-2,6,-3,-1]"},
        {"[INTBITAND(6, 3), INTBITOR(6, 3), INTBITXOR(6, 3), INTBITNOT(0)]", "[2,7,5,-1]"},
        {"[INTBITLEFTSHIFT(1, 40), INTBITRIGHTSHIFT(-8, 2)]", "[1099511627776,-2]"},
        {"[INTADD(9223372036854775807, 1), INTDIV(1, 0), INTMUL(1.5, 2), INTBITLEFTSHIFT(1, 64)]",
         "[]"},
    };
    check_values(examples, COUNT_OF(examples));
}

static void strings(UNUSED void **state)
{
    static const struct example examples[] = {
        {"[UPPER('`az{é@ıx'), LOWER('@AZ[É`X'), STRINGEQUALS('aςK', 'AΣk', true)]",
         "['`AZ{É@IX','@az[é`x',true]"},
        {"['xéaxab' LIKE '%ab', 'xéaxa' LIKE '%ab', 'xxé' LIKE '%é', 'xx%' LIKE '%!%' ESCAPE '!', "
         "'xxb' LIKE '%[ab]', 'xxx' LIKE '%a%']",
         "[true,false,true,true,true,false]"},
        {"[LENGTH('né'), UPPER('né'), lower('NÉ'), REVERSE('né'), CONCAT('a', 'b', 'c')]",
         "[2,'NÉ','né','én','abc']"},
        {"[LEFT('été', 2), RIGHT('été', 1), SUBSTRING('étés', 1, 2), LEFT('a', -1)]",
         "['ét','é','té','']"},
        {"[TRIM(' a '), LTRIM(' a '), RTRIM(' a '), TRIM('éaxé', 'xé')]", "['a','a ',' a','a']"},
        {"[REPLACE('aXaX', 'X', 'yy'), REPLICATE('ab', 2), REPLICATE('ab', 5001), CONCAT('a', 1)]",
         "['ayyayy','abab']"},
        {"[STRINGSPLIT('a,,b', ','), STRINGJOIN(['a', 'b'], '-'), STRINGJOIN(['a', 1], '')]",
         "[['a','','b'],'a-b']"},
        {"[CONTAINS('École', 'éc', true), STARTSWITH('ab', 'A'), ENDSWITH('ab', 'b'), "
         "STRINGEQUALS('ab', 'a')]",
         "[true,false,true,false]"},
        {"[CONTAINS_ALL_CI('ab', 'A', 'B'), CONTAINS_ALL_CS('ab', 'a', 'B')]", "[true,false]"},
        {"[CONTAINS_ANY_CI('ab', 'x', 'B'), CONTAINS_ANY_CS('ab', 'x', 'B'), CONTAINS_ANY_CS('a', "
         "1)]",
         "[true,false]"},
        {"[INDEX_OF('éaéa', 'a', 2), INDEX_OF('a', 'b'), LASTINDEXOF('éaéa', 'éa'), "
         "LASTINDEXOF('éaéa', 'éa', 2)]",
         "[3,-1,2,0]"},
        {"[SUBSTRINGBEFORE('a.b.c', '.'), SUBSTRINGAFTER('a.b.c', '.')]", "['a','b.c']"},
        {"[LASTSUBSTRINGBEFORE('a.b.c', '.'), LASTSUBSTRINGAFTER('a.b.c', '.')]", "['a.b','c']"},
        {"[REGEXMATCH('É', '^é$', 'i'), REGEXMATCH('a', 'b'), REGEXMATCH('a', '('), "
         "REGEXMATCH('a', 'a', 'q')]",
         "[true,false]"},
        {"[REGEXEXTRACT('a12', 'a(.)', '', 1), REGEXEXTRACTALL('1é23', '[0-9]*')]",
         "['1',['1','','23','']]"},
    };
    check_values(examples, COUNT_OF(examples));
}

static void arrays_and_sets(UNUSED void **state)
{
    static const struct example examples[] = {
        {"[ARRAY_LENGTH([1, undefined]), ARRAY_CONCAT([1], [], [2]), ARRAY_SLICE([1, 2, 3], -2, "
         "1)]",
         "[1,[1,2],[2]]"},
        {"[ARRAY_CONTAINS([{a: 1, b: 2}], {a: 1}), ARRAY_CONTAINS([{a: 1, b: 2}], {a: 1}, true)]",
         "[false,true]"},
        {"[ARRAY_CONTAINS_ALL([1, 2], 2, 3), ARRAY_CONTAINS_ANY([1, 2], 2, 3)]", "[false,true]"},
        {"[ARRAY_SUM([1, 2]), ARRAY_AVG([1, 2]), ARRAY_MEDIAN([9, 1, 2, 4]), ARRAY_SUM([1, 'a'])]",
         "[3,1.5,3]"},
        {"[ARRAY_MIN(['a', 1, null]), ARRAY_MAX(['a', 1, null]), OBJECTTOARRAY({a: 1})]",
         "[null,'a',[{'k':'a','v':1}]]"},
        {"[SETUNION([1, 1], [2]), SETINTERSECT([1, 2, 3], [3, 1]), SETDIFFERENCE([1, 1, 2], [2])]",
         "[[1,2],[3,1],[1]]"},
        {"[SETEQUAL([1, 2, 2], [2, 1]), SETEQUAL([1], [1, 2])]", "[true,false]"},
    };
    check_values(examples, COUNT_OF(examples));
}

static void types_and_choices(UNUSED void **state)
{
    static const struct example examples[] = {
        {"[IS_ARRAY([]), IS_BOOL(false), IS_NULL(null), IS_NUMBER(1), IS_OBJECT({}), "
         "IS_STRING('')]",
         "[true,true,true,true,true,true]"},
        {"[IS_DEFINED({}.a), IS_PRIMITIVE([]), IS_INTEGER(1.5), IS_FINITE_NUMBER(1 / 0), "
         "IS_NULL(0)]",
         "[false,false,false,false,false]"},
        {"[STRINGTOARRAY('[1]'), STRINGTOBOOLEAN(' true'), STRINGTONULL('null'), "
         "STRINGTONUMBER('2'), STRINGTOOBJECT('{}'), STRINGTONUMBER('[]')]",
         "[[1],true,null,2,{}]"},
        {"[TOSTRING([1, null]), TOSTRING(-1 / 0), IIF(1, 'a', 'b'), CHOOSE(2, 'a', 'b'), CHOOSE(3, "
         "'a')]",
         "['[1,null]','-Infinity','b','b']"},
        {"DOCUMENTID({_rid: 'AQAAAIAAAAEHAQAAAAAAAA=='})", "263"},
    };
    check_values(examples, COUNT_OF(examples));
}

static void dates(UNUSED void **state)
{
    static const struct example examples[] = {
        {"[DATETIMEADD('mm', 1, '2024-01-31'), DATETIMEADD('yyyy', 9000, '2024-01-31')]",
         "['2024-02-29T00:00:00.0000000Z']"},
        {"[DATETIMEDIFF('dd', '2023-12-31T23:59:59', '2024-01-01'), DATETIMEDIFF('m', "
         "'2024-03-01', '2023-12-31')]",
         "[1,-3]"},
        {"[DATETIMEBIN('1969-12-31T22:10:00', 'hh', 3), DATETIMEBIN('2024-05-09', 'month', 3)]",
         "['1969-12-31T21:00:00.0000000Z','2024-04-01T00:00:00.0000000Z']"},
        {"[DATETIMEFROMPARTS(1, 1, 1, 2), DATETIMEFROMPARTS(2023, 2, 29)]",
         "['0001-01-01T02:00:00.0000000Z']"},
        {"[DATETIMEPART('ms', '2024-05-09 01:02:03.45Z'), YEAR('2024-05-09'), MONTH('2024-05-09'), "
         "DAY('2024-05-09')]",
         "[450,2024,5,9]"},
        {"DATETIMEFORMAT('2024-05-09T13:02:03.45', 'ddd d MMMM yy h:mm tt FFF \\\\d')",
         "'Thu 9 May 24 1:02 PM 45 d'"},
        {"TICKSTODATETIME(DATETIMETOTICKS('2024-05-09T01:02:03.1234567'))",
         "'2024-05-09T01:02:03.1234567Z'"},
        {"[DATETIMETOTIMESTAMP('1970-01-02'), TIMESTAMPTODATETIME(-1)]",
         "[86400000,'1969-12-31T23:59:59.9990000Z']"},
        {"[IS_DATETIME('2024-02-29Z'), IS_DATETIME('2024-02-29T10'), IS_DATETIME(1)]",
         "[true,false,false]"},
        {"[GETCURRENTTIMESTAMP(), GETCURRENTTICKS(), GETCURRENTTIMESTAMPSTATIC(), "
         "GETCURRENTTICKSSTATIC()]",
         "[1000,10000000,1000,10000000]"},
        {"[GETCURRENTDATETIME(), NOW() = GETCURRENTDATETIMESTATIC(), YEAR(NOW('yy', 2)), "
         "DAY(AGO('d', 1))]",
         "['1970-01-01T00:00:01.0000000Z',true,1972,31]"},
    };
    check_values(examples, COUNT_OF(examples));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(operators_follow_their_ranks),
        cmocka_unit_test(undefined_spreads_and_drops_out),
        cmocka_unit_test(like_has_wildcards_sets_and_escapes),
        cmocka_unit_test(mathematics),
        cmocka_unit_test(strings),
        cmocka_unit_test(arrays_and_sets),
        cmocka_unit_test(types_and_choices),
        cmocka_unit_test(dates),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
