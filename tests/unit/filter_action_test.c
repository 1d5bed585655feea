/* The actions of rules, on the message of support/sample_message.c. */
#include "message/encode.h"
#include "support/check.h"
#include "support/sample_message.h"

#include <inttypes.h>

static struct sample_message sample;

static const char *const CODE_NAMES[UINT8_MAX + 1] = {
    [CODE_NULL] = "null",           [CODE_TRUE] = "true",
    [CODE_FALSE] = "false",         [CODE_BYTE] = "byte",
    [CODE_UBYTE] = "ubyte",         [CODE_SHORT] = "short",
    [CODE_USHORT] = "ushort",       [CODE_INT] = "int",
    [CODE_UINT] = "uint",           [CODE_LONG] = "long",
    [CODE_ULONG] = "ulong",         [CODE_FLOAT] = "float",
    [CODE_DOUBLE] = "double",       [CODE_CHAR] = "char",
    [CODE_TIMESTAMP] = "timestamp", [CODE_UUID] = "uuid",
    [CODE_BINARY8] = "binary",      [CODE_STRING8] = "string",
    [CODE_SYMBOL8] = "symbol",      [CODE_DECIMAL128] = "decimal",
    [CODE_LIST0] = "list",
};

static void describe_value(struct buffer *out, struct reader *reader)
{
    if (reader->rest.ptr[0] == CODE_DESCRIBED) {
        take_bytes(reader, 1);
        buffer_append(out, amqp_take(reader).bytes);
        buffer_byte(out, ' ');
    }
    struct amqp_value value = amqp_take(reader);
    buffer_text(out, CODE_NAMES[(uint8_t)value.encoded.ptr[0]]);
    if (amqp_text(&value).ptr) {
        buffer_printf(out, " '%.*s'", SLICE_ARG(value.bytes));
    } else if (value.type == AMQP_FLOATING) {
        buffer_printf(out, " %g", amqp_floating(&value));
    } else if (value.type == AMQP_UUID || value.type == AMQP_BINARY) {
        buffer_byte(out, ' ');
        hex_encode(out, value.bytes);
    } else if (value.bytes.len > 0 && value.bytes.len <= sizeof value.number) {
        buffer_printf(out, " %" PRId64, (int64_t)value.number);
    }
}

/* "name: type value" for a property, "#number: ..." for a field, and "-name" for a removal. */
static void describe_edits(struct buffer *out, struct slice edits)
{
    for (struct reader reader = {.rest = edits}; reader.rest.len > 0;) {
        buffer_text(out, out->len > 0 ? ", " : "");
        struct amqp_value key = amqp_take(&reader);
        if (key.type == AMQP_SYMBOL) {
            buffer_printf(out, "-%.*s", SLICE_ARG(key.bytes));
            amqp_take(&reader);
            continue;
        }
        if (key.type == AMQP_STRING) {
            buffer_printf(out, "%.*s: ", SLICE_ARG(key.bytes));
        } else {
            buffer_printf(out, "#%" PRIu64 ": ", key.number);
        }
        describe_value(out, &reader);
    }
}

static enum rc act(const char *text, struct slice parameters, struct buffer *edits)
{
    struct rule_definition definition = {.action = slice_from(text),
                                         .action_parameters = parameters};
    struct rule *rule = NULL;
    assert_ok(rule_compile(&definition, &rule, &test_err));
    enum rc rc = rule_act(rule, &sample.subject, edits, &test_err);
    rule_free(rule);
    return rc;
}

static void assert_effects(const char *text, struct slice parameters, const char *expected)
{
    struct buffer edits = {0};
    struct buffer description = {0};
    assert_ok(act(text, parameters, &edits));
    describe_edits(&description, buffer_slice(&edits));
    assert_slice_is(buffer_slice(&description), expected);
    buffer_free(&edits);
    buffer_free(&description);
}

static void check_examples(const char *const examples[][2], size_t count)
{
    for (size_t i = 0; i < count; i++) {
        assert_effects(examples[i][0], SLICE_NONE, examples[i][1]);
    }
}

static void a_new_property_takes_the_type_of_its_value(UNUSED void **state)
{
    static const char *const examples[][2] = {
        {"SET a = 1", "a: long 1"},
        {"set user.[a b] = 'it''s';", "a b: string 'it's'"},
        {"SET a = 1.5 SET b = TRUE, SET c = NULL", "a: double 1.5, b: true, c: null"},
        {"SET a = missing + 1", "a: null"},
        {"SET nothing = '5'", "nothing: string '5'"},
        {"SET a = sbyte; SET b = byte; SET c = short", "a: byte -7, b: ubyte 200, c: short -300"},
        {"SET a = ushort; SET b = char", "a: ushort 60000, b: char 65"},
        {"SET a = byte + sbyte; SET b = uint + byte", "a: int 193, b: uint 203"},
        {"SET a = uint + int; SET b = ulong + uint", "a: long 10, b: ulong 12"},
        {"SET a = float * 5; SET b = float * 0.0", "a: float 0.5, b: double 0"},
        {"SET a = guid", "a: uuid 00112233445566778899aabbccddeeff"},
        {"SET a = binary; SET b = list; SET c = price", "a: binary 0102, b: list, c: decimal"},
        {"SET a = midnight + halfday", "a: timestamp 1709294400000"},
        {"SET a = offset", "a: com.microsoft:datetime-offset long 638448912000000000"},
        {"SET a = sys.TimeToLive", "a: com.microsoft:timespan long 36000000000"},
        {"SET a = uri", "a: com.microsoft:uri string 'https://shop.example/'"},
    };
    check_examples(examples, COUNT_OF(examples));
}

static void an_existing_property_keeps_its_type_and_spelling(UNUSED void **state)
{
    static const char *const examples[][2] = {
        {"SET INT = int * 2", "int: int 14"},
        {"SET int = 2.5; SET int = 3.5; SET int = ' -8 '", "int: int 2, int: int 4, int: int -8"},
        {"SET ulong = maxulong; SET byte = TRUE", "ulong: ulong -1, byte: ubyte 1"},
        {"SET double = 1; SET float = '1e3'", "double: double 1, float: float 1000"},
        {"SET yes = 'FALSE'; SET no = 2", "yes: false, no: true"},
        {"SET color = 5; SET color = 1e20", "color: string '5', color: string '1E+20'"},
        {"SET color = guid", "color: string '00112233-4455-6677-8899-aabbccddeeff'"},
        {"SET color = NULL", "color: null"},
        {"SET char = 'é'", "char: char 233"},
        {"SET guid = 'FFEEDDCC-BBAA-9988-7766-554433221100'",
         "guid: uuid ffeeddccbbaa99887766554433221100"},
        {"SET noon = '1970-01-02'", "noon: timestamp 86400000"},
        {"SET noon = '1970-01-01T02:00:00.5+02:00'", "noon: timestamp 500"},
        {"SET offset = '0001-01-01T00:00:01Z'",
         "offset: com.microsoft:datetime-offset long 10000000"},
        {"SET midnight = offset", "midnight: timestamp 1709294400000"},
        {"SET halfday = '-1.0:0:0.25'", "halfday: com.microsoft:timespan long -864002500000"},
        {"SET uri = 'sb://north/'", "uri: com.microsoft:uri string 'sb://north/'"},
    };
    check_examples(examples, COUNT_OF(examples));
}

static void system_properties_are_set_as_the_sdks_expect_them(UNUSED void **state)
{
    static const char *const examples[][2] = {
        {"SET sys.MessageId = 5", "#0: string '5'"},
        {"SET sys.To = color; SET sys.label = NULL", "#2: string 'red', #3: null"},
        {"SET sys.ReplyTo = uri", "#4: string 'https://shop.example/'"},
        {"SET sys.CorrelationId = sys.MessageId", "#5: string 'm-1'"},
        {"SET sys.ContentType = 'text/csv'", "#6: symbol 'text/csv'"},
        {"SET sys.SessionId = 'a'; SET sys.ReplyToSessionId = 'b'",
         "#10: string 'a', #12: string 'b'"},
        {"SET sys.TimeToLive = '0:2:0'", "#13: ulong 120000"},
        {"SET sys.TimeToLive = '2'", "#13: ulong 172800000"},
        {"SET sys.TimeToLive = halfday", "#13: ulong 43200000"},
        {"SET sys.TimeToLive = '10675199.02:48:05.4775807'", "#13: ulong -1"},
    };
    check_examples(examples, COUNT_OF(examples));
}

static void a_statement_sees_the_earlier_ones(UNUSED void **state)
{
    static const char *const examples[][2] = {
        {"SET a = 1; SET A = a + 1.2; SET b = p('a')", "a: long 1, a: long 2, b: long 2"},
        {"REMOVE COLOR; SET a = color", "-color, a: null"},
        {"REMOVE color SET Color = 1", "-color, Color: long 1"},
        {"SET a = 1; REMOVE A; REMOVE missing", "a: long 1, -a, -missing"},
        {"SET sys.Label = 'a'; SET b = sys.Label + 'b'", "#3: string 'a', b: string 'ab'"},
        {"SET sys.TimeToLive = '0:0:1'; SET a = sys.ExpiresAtUtc",
         "#13: ulong 1000, a: timestamp 1709294401000"},
        {"SET a = sys.Label", "a: string 'new order'"},
    };
    check_examples(examples, COUNT_OF(examples));
}

static void an_action_has_parameters_of_its_own(UNUSED void **state)
{
    char id[130] = {0};
    for (size_t length = 128; length <= 129; length++) {
        struct buffer map = {0};
        size_t mark = amqp_open_map(&map);
        put_text_entry(&map, "@id", slice_of(memset(id, 'x', length), length));
        amqp_close_map(&map, mark);
        struct buffer edits = {0};
        enum rc rc = act("SET sys.SessionId = @id", buffer_slice(&map), &edits);
        if (length == 128) {
            assert_ok(rc);
            assert_contains(buffer_slice(&edits), id);
        } else {
            assert_fails(rc, RC_INVALID, "129 characters, and the limit is 128");
        }
        buffer_free(&edits);
        buffer_free(&map);
    }
}

static void an_action_that_fails_has_no_effect(UNUSED void **state)
{
    static const char *const failures[][2] = {
        {"SET a = 1; SET b = 1 / 0", "set b: attempted to divide by zero"},
        {"SET a = 1; SET a = 'one'", "'one' is not a value of type 'long'"},
        {"SET byte = 256", "out of the range of type 'byte'"},
        {"SET uint = -1", "out of the range of type 'uint'"},
        {"SET long = nan", "out of the range"},
        {"SET int = '2147483648'", "not a value of type 'int'"},
        {"SET double = '0x10'", "not a value of type 'double'"},
        {"SET char = 'ab'", "not a value of type 'char'"},
        {"SET noon = '2023-02-29'", "not a value of type 'DateTime'"},
        {"SET halfday = '24:00'", "not a value of type 'TimeSpan'"},
        {"SET halfday = '1:2:'", "not a value of type 'TimeSpan'"},
        {"SET uri = 'north'", "not a value of type 'Uri'"},
        {"SET binary = 1", "'long' cannot be converted to 'byte[]'"},
        {"SET sys.TimeToLive = 5", "set sys.TimeToLive: a value of type 'long' cannot"},
        {"SET sys.TimeToLive = '0:0:0'", "a millisecond or more"},
        {"SET sys.TimeToLive = missing", "a millisecond or more"},
        {"SET sys.MessageId = missing", "cannot be null or empty"},
        {"SET sys.CorrelationId = big", "the limit is 128"},
        {"SET sys.ContentType = 'é'", "must be ASCII"},
        {"SET a = big SET b = big SET c = big SET d = big", "limit of 64 KB"},
    };
    struct buffer edits = {0};
    buffer_text(&edits, "earlier");
    for (size_t i = 0; i < COUNT_OF(failures); i++) {
        assert_fails(act(failures[i][0], SLICE_NONE, &edits), RC_INVALID, failures[i][1]);
        assert_slice_is(buffer_slice(&edits), "earlier");
    }
    buffer_free(&edits);
}

static void what_can_never_work_is_refused_at_once(UNUSED void **state)
{
    static const struct {
        const char *text;
        enum rc rc;
        const char *words;
    } mistakes[] = {
        {" ", RC_INVALID, "the rule's action: it ends too soon"},
        {"UPDATE a = 1", RC_INVALID, "'UPDATE' at position 1 is not expected"},
        {"SET a = 1;;", RC_INVALID, "';' at position 11"},
        {"SET a = 1, b = 2", RC_INVALID, "'b' at position 12"},
        {"SET a = b = 1", RC_INVALID, "'=' at position 11"},
        {"SET sys.Color = 1", RC_INVALID, "is not a system property"},
        {"SET sys.size = 1", RC_INVALID, "sys.Size cannot be set"},
        {"REMOVE sys.Label", RC_INVALID, "sys.Label cannot be removed"},
        {"SET sys.PartitionKey = 'a'", RC_UNSUPPORTED, "does not support setting sys.PartitionKey"},
        {"SET sys.ScheduledEnqueueTimeUtc = noon", RC_UNSUPPORTED, "sys.ScheduledEnqueueTimeUtc"},
    };
    for (size_t i = 0; i < COUNT_OF(mistakes); i++) {
        struct rule_definition definition = {.action = slice_from(mistakes[i].text)};
        struct rule *rule = NULL;
        assert_fails(rule_compile(&definition, &rule, &test_err), mistakes[i].rc,
                     mistakes[i].words);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_new_property_takes_the_type_of_its_value),
        cmocka_unit_test(an_existing_property_keeps_its_type_and_spelling),
        cmocka_unit_test(system_properties_are_set_as_the_sdks_expect_them),
        cmocka_unit_test(a_statement_sees_the_earlier_ones),
        cmocka_unit_test(an_action_has_parameters_of_its_own),
        cmocka_unit_test(an_action_that_fails_has_no_effect),
        cmocka_unit_test(what_can_never_work_is_refused_at_once),
    };
    sample_message_write(&sample.encoded);
    sample_message_open(&sample);
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    sample_message_free(&sample);
    return failures;
}
