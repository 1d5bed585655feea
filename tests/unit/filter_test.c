/* The filters of rules, on the message of support/sample_message.c. Actions have a file of their
 * own, except in the random test at the end. */
#include "base/clock.h"
#include "message/edits.h"
#include "message/encode.h"
#include "support/check.h"
#include "support/dice.h"
#include "support/sample_message.h"

static struct sample_message sample;

static enum rc run(const struct rule_definition *definition, bool *matches)
{
    struct rule *rule = NULL;
    if (rule_compile(definition, &rule, &test_err) != RC_OK) {
        fail_msg("%.*s: %s", SLICE_ARG(definition->expression), test_err.text);
    }
    enum rc rc = rule_matches(rule, &sample.subject, matches, &test_err);
    rule_free(rule);
    return rc;
}

static bool passes(struct rule_definition definition)
{
    bool matches = false;
    if (run(&definition, &matches) != RC_OK) {
        fail_msg("%.*s: %s", SLICE_ARG(definition.expression), test_err.text);
    }
    return matches;
}

static struct rule_definition sql(const char *text)
{
    return (struct rule_definition){.kind = FILTER_SQL, .expression = slice_from(text)};
}

/* 'T', 'F' or 'U'. What is unknown matches neither as it is nor negated. */
static char truth_of(const char *text)
{
    char *negated = mem_printf("NOT (%s)", text);
    bool holds = passes(sql(text));
    bool opposite_holds = passes(sql(negated));
    free(negated);
    assert_false(holds && opposite_holds);
    return "UTF"[holds + 2 * opposite_holds];
}

struct example {
    const char *text;
    char truth;
};

static void check_examples(const struct example *examples, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        char found = truth_of(examples[i].text);
        if (found != examples[i].truth) {
            fail_msg("%s: %c, and not %c", examples[i].text, found, examples[i].truth);
        }
    }
}

static void logic_has_three_values(UNUSED void **state)
{
    static const char *const operands[] = {"1 = 1", "1 = 0", "missing = 1"};
    static const char *const and_table[] = {"TFU", "FFF", "UFU"};
    static const char *const or_table[] = {"TTT", "TFU", "TUU"};
    for (size_t left = 0; left < 3; left++) {
        for (size_t right = 0; right < 3; right++) {
            char *both = mem_printf("%s AND %s", operands[left], operands[right]);
            char *either = mem_printf("%s OR %s", operands[left], operands[right]);
            assert_int_equal(truth_of(both), and_table[left][right]);
            assert_int_equal(truth_of(either), or_table[left][right]);
            free(both);
            free(either);
        }
    }
    static const struct example examples[] = {
        {"1 = 1 OR 1 = 0 AND 1 = 0", 'T'}, {"(1 = 1 OR 1 = 0) AND 1 = 0", 'F'},
        {"NOT 1 = 1 AND 1 = 0", 'F'},      {"not NOT 1=1", 'T'},
        {"1 = 1 OR 1 / 0 = 1", 'T'},       {"1 = 0 AND 1 / 0 = 1", 'F'},
    };
    check_examples(examples, COUNT_OF(examples));
}

static void a_missing_property_is_unknown_and_a_null_one_is_a_value(UNUSED void **state)
{
    static const struct example examples[] = {
        {"missing <> 1", 'U'},        {"-missing + 1 > 0", 'U'},
        {"'a' + missing = 'a'", 'U'}, {"missing = NULL", 'U'},
        {"missing IN (1)", 'U'},      {"missing NOT LIKE 'a'", 'U'},
        {"color LIKE missing", 'U'},  {"color LIKE 'r' ESCAPE missing", 'U'},
        {"missing IS NULL", 'T'},     {"EXISTS(missing)", 'F'},
        {"p(missing) = 1", 'U'},      {"nothing IS NULL", 'T'},
        {"EXISTS(nothing)", 'T'},     {"color IS NOT NULL", 'T'},
        {"nothing = NULL", 'T'},      {"nothing <> 'a'", 'T'},
        {"color = NULL", 'F'},        {"nothing <= NULL", 'F'},
        {"nothing < 1", 'F'},         {"nothing * 2 = NULL", 'T'},
        {"nothing + 'a' = 'a'", 'T'}, {"nothing LIKE '%'", 'F'},
    };
    check_examples(examples, COUNT_OF(examples));
}

static void names_ignore_case_and_can_be_delimited(UNUSED void **state)
{
    static const struct example examples[] = {
        {"COLOR = 'red'", 'T'},
        {"User.color = 'red'", 'T'},
        {"color = 'Red'", 'F'},
        {"[two words] = 'x'", 'T'},
        {"user.\"TWO words\" = 'x'", 'T'},
        {"[a]]b] = 'bracket'", 'T'},
        {"\"a\"\"b\" = 'quote'", 'T'},
        {"[Shop.Kind] = 'dotted'", 'T'},
        {"GRÖße = 'groß'", 'T'},
        {"owner = 'O''Neil'", 'T'},
        {"set = 'a keyword'", 'T'},
        {"empty = ''", 'T'},
        {"twin = 'lower' AND TWIN = 'upper'", 'T'},
        {"property('COL' + 'OR') = 'red'", 'T'},
        {"P(which) = 'red'", 'T'},
        {"p('sys.Label') = 'new order'", 'U'},
        {"Label = 'new order'", 'U'},
        {"sys = 1 OR user = 1", 'U'},
    };
    check_examples(examples, COUNT_OF(examples));
}

static void numbers_are_promoted_as_in_c_sharp(UNUSED void **state)
{
    static const struct example examples[] = {
        {"sbyte = -7 AND byte = 200 AND short = -300 AND ushort = 60000", 'T'},
        {"int = 7 AND uint = 3 AND zero = 0 AND long = -2 AND char = 65", 'T'},
        {"int >= 7 AND int <= 7 AND int > 6.5 AND int < 8 AND int != 8", 'T'},
        {"int > 7 OR int < 7 OR int <> 7.0", 'F'},
        {"byte + byte = 400", 'T'},
        {"maxint + 1 = 2147483648", 'T'},
        {"maxuint + int = 4294967302", 'T'},
        {"uint > sbyte AND -uint = -3", 'T'},
        {"ulong > uint AND maxulong > 1e19", 'T'},
        {"+ulong = uint * uint", 'T'},
        {"2 + 3 * 4 = 14 AND (2 + 3) * 4 = 20 AND 10 - 3 - 2 = 5", 'T'},
        {"7 / 2 = 3 AND -7 / 2 = -3 AND -7 % 3 = -1 AND 7 / 2.0 = 3.5", 'T'},
        {"double % 2 = 0.5 AND --double = 25E-1 AND 1.5e2 = 150", 'T'},
        {"9007199254740993 > 9007199254740992", 'T'},
        {"9007199254740993 = 9007199254740992.0", 'T'},
        {"float = 0.1", 'F'},
        {"float * 10 = 1", 'T'},
        {"float * 0 + 16777216 = 16777217", 'T'},
        {"double / 0 > 1e308", 'T'},
        {"nan = nan OR nan < 1 OR nan >= 1", 'F'},
        {"nan <> nan", 'T'},
        {"price > 10 AND price < 11 AND price = shortprice", 'T'},
    };
    check_examples(examples, COUNT_OF(examples));
}

static void other_types_compare_with_their_like(UNUSED void **state)
{
    static const struct example examples[] = {
        {"yes = TRUE AND no = false AND yes <> no", 'T'},
        {"symbol = color", 'T'},
        {"guid = '00112233-4455-6677-8899-AABBCCDDEEFF'", 'T'},
        {"'{00112233445566778899aabbccddee00}' = guid", 'F'},
        {"newid() = newid()", 'F'},
        {"newid() LIKE '________-____-4___-____-____________'", 'T'},
        {"binary = binary AND uri = uri", 'T'},
        {"list = NULL", 'F'},
        {"noon > midnight AND noon = offset", 'T'},
        {"noon - midnight = halfday", 'T'},
        {"midnight + halfday = offset AND offset - halfday = midnight", 'T'},
        {"-halfday < halfday AND halfday + halfday > halfday", 'T'},
        {"color + '-' + int + yes + double + char + float = 'red-7True2.5A0.1'", 'T'},
        {"1 + 2 + 'a' = '3a'", 'T'},
        {"'' + noon = '03/01/2024 12:00:00'", 'T'},
        {"'' + -(halfday + halfday + halfday) = '-1.12:00:00'", 'T'},
    };
    check_examples(examples, COUNT_OF(examples));
}

static void in_and_like(UNUSED void **state)
{
    static const struct example examples[] = {
        {"color IN ('blue', 'red')", 'T'},
        {"color NOT IN ('blue', NULL)", 'T'},
        {"int IN (1, 3 + 4)", 'T'},
        {"color IN ('red', 1)", 'T'},
        {"color IN (missing, 'red')", 'T'},
        {"color IN (missing, 'blue')", 'U'},
        {"color LIKE 'r_d'", 'T'},
        {"color LIKE 'R%'", 'F'},
        {"color LIKE 're'", 'F'},
        {"color LIKE '%r%e%d%'", 'T'},
        {"color NOT LIKE 'red_'", 'T'},
        {"color LIKE '[r]ed'", 'F'},
        {"'[r]' LIKE '[r]'", 'T'},
        {"empty LIKE '%'", 'T'},
        {"Größe LIKE 'gro_'", 'T'},
        {"lines LIKE 'a%b'", 'T'},
        {"color LIKE 'r' + '%'", 'T'},
        {"sale LIKE '50\\%\\_%' ESCAPE '\\'", 'T'},
        {"'500_off' LIKE '50!%%' ESCAPE '!'", 'F'},
        {"'a!' LIKE 'a!!' ESCAPE '!'", 'T'},
        {"ushort LIKE '6%'", 'T'},
        {"uri LIKE 'https://%'", 'T'},
        {"big LIKE '%a%a%a%a%a%a%a%a%a%a%a%a%b'", 'F'},
    };
    check_examples(examples, COUNT_OF(examples));
}

static void system_properties_can_be_read(UNUSED void **state)
{
    static const struct example examples[] = {
        {"sys.MessageId = 'm-1' AND SYS.to = 'depot' AND sys.[Label] LIKE '%order'", 'T'},
        {"sys.CorrelationId = '77' AND sys.ContentType = 'text/plain'", 'T'},
        {"sys.SessionId = 's-1' AND sys.ReplyToSessionId = 's-2'", 'T'},
        {"sys.ReplyTo IS NULL AND EXISTS(sys.ReplyTo) AND sys.ReplyTo <> 'a'", 'T'},
        {"sys.PartitionKey = 'north' AND sys.ViaPartitionKey IS NULL", 'T'},
        {"sys.SequenceNumber = 42 AND sys.EnqueuedSequenceNumber = 42 AND sys.Size = 512", 'T'},
        {"sys.EnqueuedTimeUtc = noon AND sys.TimeToLive LIKE '01:00:00'", 'T'},
        {"sys.ExpiresAtUtc = noon + sys.TimeToLive", 'T'},
        {"sys.ScheduledEnqueueTimeUtc LIKE '01/01/0001%'", 'T'},
        {"sys.DeliveryCount = 1 AND sys.State = 'Active' AND sys.ForcePersistence = FALSE", 'T'},
        {"sys.LockToken IS NULL AND sys.LockedUntilUtc IS NULL AND sys.DeadLetterSource IS NULL",
         'T'},
    };
    check_examples(examples, COUNT_OF(examples));

    sample.subject.time_to_live_ms = NEVER;
    assert_int_equal(truth_of("sys.TimeToLive LIKE '10675199.02:48:05.4775807'"), 'T');
    assert_int_equal(truth_of("sys.ExpiresAtUtc LIKE '12/31/9999 23:59:59'"), 'T');
    sample.subject.time_to_live_ms = HOUR_MS;
}

static void an_evaluation_can_fail(UNUSED void **state)
{
    static const char *const failures[][2] = {
        {"int / zero = 1", "divide by zero"},
        {"1 % 0 = 1 OR 1 = 1", "divide by zero"},
        {"maxint + int > 0", "overflows type 'int'"},
        {"-minint > 0", "overflows type 'int'"},
        {"zero - uint > 0", "overflows type 'uint'"},
        {"9223372036854775807 + 1 > 0", "overflows type 'long'"},
        {"(-9223372036854775807 - 1) / -1 > 0", "overflows type 'long'"},
        {"maxulong * maxulong > zero", "overflows type 'ulong'"},
        {"sys.ScheduledEnqueueTimeUtc - halfday < noon", "overflows type 'DateTime'"},
        {"ulong = 9", "'ulong' and 'long'"},
        {"-ulong = 9", "operand of type 'ulong'"},
        {"digits = 27", "'=' cannot be applied to operands of type 'string' and 'long'"},
        {"color < 's'", "'<' cannot be applied to operands of type 'string' and 'string'"},
        {"color IN (1, 'red')", "'string' and 'long'"},
        {"yes = 1", "'bool' and 'long'"},
        {"yes > no", "'bool' and 'bool'"},
        {"char = 'A'", "'char' and 'string'"},
        {"noon > '2024-01-01'", "'DateTime' and 'string'"},
        {"noon + noon > noon", "'DateTime' and 'DateTime'"},
        {"price > 1.5", "'decimal' and 'double'"},
        {"price * 2 > 1", "does not support arithmetic on decimals"},
        {"list = list", "'object' and 'object'"},
        {"guid = 'red'", "'red' is not a value of type 'Guid'"},
        {"guid = '0011-22334455-6677-8899-aabbccddeeff'", "not a value of type 'Guid'"},
        {"p(1) = 1", "needs a string"},
        {"color LIKE int", "pattern that is a string"},
        {"color LIKE 'r' ESCAPE color", "one character"},
        {"binary LIKE '%'", "cannot be converted"},
        {"big + big = ''", "the limit is 32 KB"},
        {"big LIKE '%________________________________________________________________b'", "steps"},
    };
    for (size_t i = 0; i < COUNT_OF(failures); i++) {
        struct rule_definition definition = sql(failures[i][0]);
        bool matches = true;
        assert_fails(run(&definition, &matches), RC_INVALID, failures[i][1]);
        assert_false(matches);
    }
}

static void assert_refused(struct rule_definition definition, const char *words)
{
    struct rule *rule = NULL;
    assert_fails(rule_compile(&definition, &rule, &test_err), RC_INVALID, words);
    assert_null(rule);
}

static void a_mistake_is_refused_with_its_position(UNUSED void **state)
{
    static const char *const mistakes[][2] = {
        {"", "the rule's filter: it ends too soon, at position 1"},
        {"TRUE", "ends too soon"},
        {"(a = 1", "ends too soon, at position 7"},
        {"größe == 1", "'=' at position 8 is not expected"},
        {"a = 1 b", "'b' at position 7 is not expected"},
        {"a = 1;", "';' at position 6"},
        {"a = 1 = 1", "'=' at position 7"},
        {"a + 1 IS NULL", "'IS' at position 7"},
        {"a IN ()", "')' at position 7"},
        {"EXISTS('a')", "position 8"},
        {"in = 1", "'in' at position 1"},
        {"a = .5", "'.' at position 5"},
        {"a = 'red", "position 5 is never closed"},
        {"[a = 1", "position 1 is never closed"},
        {"a # 1", "'#' at position 3 is not part of the language"},
        {"_a = 1", "needs square brackets"},
        {"a€ = 1", "needs square brackets"},
        {"Shop.Kind = 1", "'Shop' at position 1 is neither sys nor user"},
        {"sys.Subject = 'a'", "'Subject' at position 5 is not a system property"},
        {"upper(a) = 'A'", "'upper' at position 1 is not a function"},
        {"newid(1) = a", "takes no argument"},
        {"p() = a", "takes one argument"},
        {"p(a, b) = a", "takes one argument"},
        {"a = 9223372036854775808", "too large"},
        {"a = 1e999", "too large"},
        {"a = @b", "'@b' at position 5 is not among the parameters"},
        {"a LIKE 1", "pattern that is a string"},
        {"a LIKE 'b' ESCAPE 'cd'", "one character"},
        {"a = '\xFF'", "not valid UTF-8"},
    };
    for (size_t i = 0; i < COUNT_OF(mistakes); i++) {
        assert_refused(sql(mistakes[i][0]), mistakes[i][1]);
    }
}

static void repeat(struct buffer *out, const char *text, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        buffer_text(out, text);
    }
}

static void an_expression_may_have_1024_characters_however_deep(UNUSED void **state)
{
    static const struct {
        const char *before;
        const char *core;
        const char *after;
        size_t count;
    } shapes[] = {
        {"(", "1 =1", ")", 510},
        {"-", "1 =1", "", 1020},
        {"0+", "1 =1", "", 510},
        {"", "'é'='é' ", " ", 1016},
    };
    for (size_t i = 0; i < COUNT_OF(shapes); i++) {
        struct buffer text = {0};
        repeat(&text, shapes[i].before, shapes[i].count);
        buffer_text(&text, shapes[i].core);
        repeat(&text, shapes[i].after, shapes[i].count);
        struct rule_definition definition = {.kind = FILTER_SQL, .expression = buffer_slice(&text)};
        assert_true(passes(definition));
        buffer_byte(&text, ' ');
        definition.expression = buffer_slice(&text);
        assert_refused(definition, "1025 characters, and the limit is 1024");
        buffer_free(&text);
    }
}

/* A map of one entry, which lasts until the next call. */
static struct slice map_of(const char *name, const char *hex)
{
    static struct buffer map;
    map.len = 0;
    size_t mark = amqp_open_map(&map);
    put_hex_entry(&map, name, hex);
    amqp_close_map(&map, mark);
    return buffer_slice(&map);
}

static void parameters_stand_for_values_of_any_type(UNUSED void **state)
{
    struct rule_definition definition = sql("noon > @since AND midnight > @SINCE");
    definition.values = map_of("@since", "830000000000000001");
    assert_true(passes(definition));
    definition.values = map_of("@since", "837fffffffffffffff");
    assert_false(passes(definition));

    definition.values = map_of("since", "5401");
    assert_refused(definition, "'@since' at position 8 is not among the parameters");
    definition.values = map_of("@since", "45");
    assert_refused(definition, "must be scalars");
    definition.values = SLICE("\xC1\x09");
    assert_refused(definition, "not a well-formed map");

    definition = sql("1 = 1");
    definition.values = map_of("@spare", "5401");
    assert_refused(definition, "does not use the parameter '@spare'");
}

static void true_and_false_filters(UNUSED void **state)
{
    assert_true(passes((struct rule_definition){.kind = FILTER_TRUE}));
    assert_false(passes((struct rule_definition){.kind = FILTER_FALSE}));
}

static void a_correlation_filter_needs_every_field_to_be_equal(UNUSED void **state)
{
    static const char *const values[CORRELATION_FIELDS] = {
        "77", "m-1", "depot", NULL, "new order", "s-1", "s-2", "text/plain",
    };
    struct rule_definition all = {.kind = FILTER_CORRELATION};
    assert_refused(all, "at least one condition");
    for (size_t i = 0; i < CORRELATION_FIELDS; i++) {
        all.fields[i] = slice_from(values[i]);
    }
    assert_true(passes(all));
    for (size_t i = 0; i < CORRELATION_FIELDS; i++) {
        struct rule_definition one_off = all;
        one_off.fields[i] = SLICE("New order");
        assert_false(passes(one_off));
    }
    all.values = map_of("int", "5408");
    assert_false(passes(all));
}

static void a_correlation_filter_never_fails_on_a_type(UNUSED void **state)
{
    static const struct {
        const char *name;
        const char *hex;
        bool matches;
    } properties[] = {
        {"COLOR", "a103726564", true},  {"color", "a103526564", false},
        {"symbol", "a103726564", true}, {"uint", "5403", true},
        {"ulong", "5409", true},        {"int", "82401c000000000000", true},
        {"digits", "541b", false},      {"yes", "41", true},
        {"yes", "5401", false},         {"nothing", "40", true},
        {"missing", "40", false},       {"missing", "5401", false},
    };
    for (size_t i = 0; i < COUNT_OF(properties); i++) {
        struct slice values = map_of(properties[i].name, properties[i].hex);
        struct rule_definition definition = {.kind = FILTER_CORRELATION, .values = values};
        assert_int_equal(passes(definition), properties[i].matches);
    }
}

static void evaluations_do_not_add_up_in_the_arena(UNUSED void **state)
{
    struct rule_definition definition = sql("big + 1 + 2 + 3 + 4 + 5 + 6 <> ''");
    struct slice callers = arena_copy(&sample.arena, SLICE("kept"));
    for (int warm_up = 0; warm_up < 8; warm_up++) {
        assert_true(passes(definition));
    }
    struct arena settled = sample.arena;
    for (int i = 0; i < 100; i++) {
        assert_true(passes(definition));
    }
    assert_ptr_equal(sample.arena.newest, settled.newest);
    assert_int_equal(sample.arena.used, settled.used);
    assert_slice_is(callers, "kept");
}

/* Random rules */

#define PICK(dice, choices) ((choices)[dice_below((dice), COUNT_OF(choices))])

static const char *const PROPERTIES[] = {
    "yes",
    "nothing",
    "sbyte",
    "ushort",
    "int",
    "minint",
    "zero",
    "maxuint",
    "long",
    "maxulong",
    "float",
    "double",
    "nan",
    "char",
    "guid",
    "binary",
    "list",
    "price",
    "noon",
    "offset",
    "halfday",
    "uri",
    "color",
    "empty",
    "missing",
    "sys.Label",
    "sys.MessageId",
    "sys.TimeToLive",
    "sys.ContentType",
    "sys.ReplyTo",
};

static void write_expression(struct dice *dice, struct buffer *out, size_t depth)
{
    static const char *const constants[] = {
        "0",
        "1",
        "9223372036854775807",
        "0.5",
        "1e308",
        "NULL",
        "TRUE",
        "''",
        "'%é_'",
        "'-1'",
        "'1.2:3:4.5'",
        "'2024-02-29'",
        "newid()",
        "sys.ExpiresAtUtc",
    };
    if (depth == 0 || dice_one_in(dice, 2)) {
        buffer_text(out, dice_one_in(dice, 3) ? PICK(dice, constants) : PICK(dice, PROPERTIES));
        return;
    }
    static const char *const openers[] = {"(", "(", "-(", "+(", "p("};
    static const char *const signs[] = {" + ", " + ", " - ", " * ", " / ", " % "};
    buffer_text(out, PICK(dice, openers));
    write_expression(dice, out, depth - 1);
    buffer_text(out, PICK(dice, signs));
    write_expression(dice, out, depth - 1);
    buffer_text(out, ")");
}

static void write_filter(struct dice *dice, struct buffer *out)
{
    static const char *const tests[] = {" = (", " <> (", " < (", " >= (", " LIKE (", " NOT IN (1,"};
    static const char *const junctions[] = {" AND ", " OR ", " AND NOT "};
    write_expression(dice, out, 3);
    buffer_text(out, PICK(dice, tests));
    write_expression(dice, out, 3);
    buffer_text(out, ")");
    if (dice_one_in(dice, 3)) {
        buffer_text(out, PICK(dice, junctions));
        write_filter(dice, out);
    }
}

static void write_action(struct dice *dice, struct buffer *out)
{
    do {
        bool removes = dice_one_in(dice, 5);
        buffer_printf(out, "%s %s", removes ? "REMOVE" : "SET", PICK(dice, PROPERTIES));
        if (!removes) {
            buffer_text(out, " = ");
            write_expression(dice, out, 2);
        }
        buffer_text(out, "; ");
    } while (dice_one_in(dice, 3));
}

static void mutate(struct dice *dice, struct buffer *text)
{
    static const char marks[] = "'\"[]().,;@%-e0 ";
    size_t at = dice_below(dice, text->len);
    if (dice_one_in(dice, 4)) {
        text->len = at + 1;
    }
    text->data[at] = (char)(dice_one_in(dice, 4) ? (int)dice_below(dice, 256) : PICK(dice, marks));
}

static void assert_edits_make_a_message(struct slice edits)
{
    struct sample_message edited = {0};
    edits_write_message(&edited.encoded, &sample.message, edits);
    sample_message_open(&edited);
    assert_int_equal(edited.fields[PROPERTY_MESSAGE_ID].type, AMQP_STRING);
    assert_in_set(edited.fields[PROPERTY_SUBJECT].type, ((uintmax_t[]){AMQP_STRING, AMQP_NULL}), 2);
    sample_message_free(&edited);
}

/* True if it ran without an error. */
static bool try_rule(struct slice text, bool is_action)
{
    struct rule_definition definition = {.kind = FILTER_SQL, .expression = text};
    if (is_action) {
        definition = (struct rule_definition){.kind = FILTER_TRUE, .action = text};
    }
    struct rule *rule = NULL;
    struct buffer edits = {0};
    bool matches = false;
    bool ran = rule_compile(&definition, &rule, &test_err) == RC_OK &&
               rule_matches(rule, &sample.subject, &matches, &test_err) == RC_OK &&
               rule_act(rule, &sample.subject, &edits, &test_err) == RC_OK;
    if (!ran) {
        assert_int_equal(test_err.code, RC_INVALID);
        assert_int_equal(edits.len, 0);
    } else if (is_action) {
        assert_edits_make_a_message(buffer_slice(&edits));
    }
    rule_free(rule);
    buffer_free(&edits);
    return ran;
}

static void random_rules_give_an_answer_or_an_error(UNUSED void **state)
{
    const size_t rounds = 40000;
    struct dice dice = dice_new();
    size_t answers = 0;
    for (size_t round = 0; round < rounds; round++) {
        bool is_action = dice_one_in(&dice, 2);
        struct buffer text = {0};
        (is_action ? write_action : write_filter)(&dice, &text);
        while (dice_one_in(&dice, 3)) {
            mutate(&dice, &text);
        }
        answers += try_rule(buffer_slice(&text), is_action);
        buffer_free(&text);
    }
    assert_in_range(answers, rounds / 20, rounds - rounds / 20);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(logic_has_three_values),
        cmocka_unit_test(a_missing_property_is_unknown_and_a_null_one_is_a_value),
        cmocka_unit_test(names_ignore_case_and_can_be_delimited),
        cmocka_unit_test(numbers_are_promoted_as_in_c_sharp),
        cmocka_unit_test(other_types_compare_with_their_like),
        cmocka_unit_test(in_and_like),
        cmocka_unit_test(system_properties_can_be_read),
        cmocka_unit_test(an_evaluation_can_fail),
        cmocka_unit_test(a_mistake_is_refused_with_its_position),
        cmocka_unit_test(an_expression_may_have_1024_characters_however_deep),
        cmocka_unit_test(parameters_stand_for_values_of_any_type),
        cmocka_unit_test(true_and_false_filters),
        cmocka_unit_test(a_correlation_filter_needs_every_field_to_be_equal),
        cmocka_unit_test(a_correlation_filter_never_fails_on_a_type),
        cmocka_unit_test(evaluations_do_not_add_up_in_the_arena),
        cmocka_unit_test(random_rules_give_an_answer_or_an_error),
    };
    sample_message_write(&sample.encoded);
    sample_message_open(&sample);
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    sample_message_free(&sample);
    return failures;
}
