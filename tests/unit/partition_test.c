/* Partition keys and resource ids, which SDKs compute or take apart for themselves. */
#include "base/encoding.h"
#include "documents/identity.h"
#include "documents/partition.h"
#include "support/check.h"

#define V1 "{\"paths\":[\"/k\"]}"
#define V2 "{\"paths\":[\"/k\"],\"kind\":\"Hash\",\"version\":2}"
#define TWO_LEVELS "{\"paths\":[\"/k\",\"/in/side\"],\"kind\":\"MultiHash\",\"version\":2}"
#define HASH_OF_A "3a5381e1114eb8d3fcc90795045b49b7"
#define HASH_OF_5 "19c08621b135968252fb34b4cf66f811"

static struct arena arena;
static struct buffer out;
static struct partition_scheme scheme;
static struct partition partition;

static const struct json *json_of(const char *text)
{
    struct json *value = ARENA_NEW(&arena, struct json);
    assert_ok(json_parse(slice_from(text), &arena, value, &test_err));
    return value;
}

static enum rc use_scheme(const char *definition)
{
    return partition_scheme_parse(json_of(definition), &arena, &scheme, &test_err);
}

static enum rc place_item(const char *item)
{
    return partition_of_item(&scheme, json_of(item), &partition, &test_err);
}

static enum rc place_values(const char *array)
{
    const struct json *values = json_of(array);
    return partition_from_values(&scheme, values->items, values->count, &partition, &test_err);
}

static struct slice effective_key(void)
{
    out.len = 0;
    hex_encode(&out, partition_slice(&partition));
    return buffer_slice(&out);
}

static void effective_keys_match_the_sdks(void **state UNUSED)
{
    static const struct {
        const char *item;
        const char *values;
        const char *keys[2];
    } cases[] = {
        {"{\"k\":\"a\"}", "[\"a\"]", {"05c1d78593652c086200", HASH_OF_A}},
        {"{\"k\":\"\xc3\xa9\"}",
         "[\"\\u00e9\"]",
         {"05c1b3cd91912008c4aa00", "007199f104e04116ee25af912ca4889b"}},
        {"{\"k\":5}", "[0.5e1]", {"05c1d9c1c5517c05c014", HASH_OF_5}},
        {"{\"k\":null}", "[null]", {"05c1ed45d7475601", "378867e4430e67857ace5c908374fe16"}},
        {"{}", "[{}]", {"05c1d529e345dc00", "11622daa78f835834610abe56eff5cb5"}},
    };
    for (size_t version = 0; version < 2; version++) {
        assert_ok(use_scheme(version == 0 ? V1 : V2));
        for (size_t i = 0; i < COUNT_OF(cases); i++) {
            assert_ok(place_item(cases[i].item));
            assert_slice_is(effective_key(), cases[i].keys[version]);
            assert_ok(place_values(cases[i].values));
            assert_slice_is(effective_key(), cases[i].keys[version]);
        }
    }
}

static void a_hierarchy_joins_the_hashes_of_its_levels(void **state UNUSED)
{
    assert_ok(use_scheme(TWO_LEVELS));
    assert_ok(place_item("{\"in\":{\"side\":5},\"k\":\"a\"}"));
    assert_slice_is(effective_key(), HASH_OF_A HASH_OF_5);
    assert_ok(place_values("[\"a\"]"));
    assert_slice_is(effective_key(), HASH_OF_A);
    assert_int_equal(partition.levels, 1);
    assert_fails(place_values("[1,2,3]"), RC_INVALID, "3 components");
}

static void the_longest_keys_fit_and_other_values_are_refused(void **state UNUSED)
{
    for (size_t version = 0; version < 2; version++) {
        assert_ok(use_scheme(version == 0 ? V1 : V2));
        for (size_t excess = 0; excess <= 1; excess++) {
            out.len = 0;
            buffer_text(&out, excess ? "[\"x" : "[\"");
            for (size_t i = 0; i < PARTITION_MAX_VALUE_SIZE / 4; i++) {
                buffer_text(&out, "\xf0\x9f\x98\x80");
            }
            buffer_append(&out, SLICE("\"]\0"));
            assert_int_equal(place_values(out.data), excess ? RC_INVALID : RC_OK);
            assert_in_range(partition.len, 0, PARTITION_MAX_SIZE);
        }
        assert_fails(place_values("[[1]]"), RC_INVALID, "a partition key must be");
    }
}

static void malformed_schemes_are_refused(void **state UNUSED)
{
    assert_fails(use_scheme("{\"paths\":[]}"), RC_INVALID, "1 to 3 paths");
    assert_fails(use_scheme("{\"paths\":[\"k\"]}"), RC_INVALID, "not a property path");
    assert_fails(use_scheme("{\"paths\":[\"/a\",\"/b\"]}"), RC_INVALID, "MultiHash");
    assert_fails(use_scheme("{\"paths\":[\"/k\"],\"version\":3}"), RC_INVALID, "1 or 2");
    assert_fails(use_scheme("{\"paths\":[\"/k\"],\"kind\":\"Range\"}"), RC_INVALID, "kind");
}

static void ranges_ascend_and_share_the_keys_evenly(void **state UNUSED)
{
    enum {
        RANGES = 4
    };
    for (size_t version = 0; version < 2; version++) {
        assert_ok(use_scheme(version == 0 ? V1 : V2));
        assert_int_equal(partition_boundary(&scheme, 0, RANGES).len, 0);
        size_t at_or_above[RANGES] = {0};
        for (int key = 0; key < 1000; key++) {
            struct json value = {.type = JSON_NUMBER, .number = key};
            assert_ok(partition_from_values(&scheme, &value, 1, &partition, &test_err));
            for (size_t i = 0; i < RANGES; i++) {
                struct partition start = partition_boundary(&scheme, i, RANGES);
                at_or_above[i] +=
                    slice_compare(partition_slice(&partition), partition_slice(&start)) >= 0;
            }
        }
        for (size_t i = 0; i < RANGES; i++) {
            assert_in_range(at_or_above[i], 950 - 250 * i, 1050 - 250 * i);
        }
    }
}

static void resource_ids_have_the_layout_that_sdks_expect(void **state UNUSED)
{
    struct rid rid = {.database = 0xffffff, .container = 2, .child = rid_child_of_range(0)};
    static const struct {
        enum rid_level level;
        const char *text;
    } cases[] = {
        {RID_DATABASE, "----AA=="},              /* ff ff ff 00 */
        {RID_CONTAINER, "----AIAAAAI="},         /* + 80 00 00 02 */
        {RID_CHILD, "----AIAAAAIBAAAAAAAAUA=="}, /* + 01 00 00 00 00 00 00 50 */
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        out.len = 0;
        rid_write(&out, rid, cases[i].level);
        assert_slice_is(buffer_slice(&out), cases[i].text);
        struct rid parsed;
        assert_false(rid_parse(buffer_slice(&out), cases[(i + 1) % 3].level, &parsed));
        assert_true(rid_parse(buffer_slice(&out), cases[i].level, &parsed));
        assert_int_equal(parsed.database, rid.database);
        assert_int_equal(parsed.container, i >= 1 ? rid.container : 0);
        assert_int_equal(parsed.child, i >= 2 ? rid.child : 0);
    }
    assert_false(rid_parse(SLICE("database"), RID_DATABASE, &rid));
    assert_false(rid_parse(SLICE(""), RID_DATABASE, &rid));
}

static void item_ids_rise_differ_and_keep_their_kind(void **state UNUSED)
{
    uint64_t first = rid_child_of_item((struct version_name){UINT32_MAX, 1}, 255);
    assert_int_equal(first >> 60, 0);
    assert_true(rid_child_of_item((struct version_name){UINT32_MAX, 2}, 0) > first);
    assert_int_not_equal(rid_child_of_item((struct version_name){UINT32_MAX, 1}, 254), first);
    assert_int_not_equal(rid_child_of_item((struct version_name){1, 1}, 255), first);
}

static void a_precondition_holds_only_for_its_own_version(void **state UNUSED)
{
    struct version_name name = {1, 2};
    out.len = 0;
    buffer_byte(&out, '"');
    etag_write(&out, name, 3);
    buffer_byte(&out, '"');
    struct slice etag = buffer_slice(&out);
    assert_true(etag_matches(etag, name, 3));
    assert_true(etag_matches(slice_trim(etag, "\""), name, 3));
    assert_true(etag_matches(SLICE("*"), name, 3));
    assert_false(etag_matches(etag, name, 4));
    assert_false(etag_matches(etag, (struct version_name){2, 2}, 3));
    assert_false(etag_matches(etag, (struct version_name){1, 3}, 3));

    assert_true(precondition_holds((struct precondition){0}, name, 3));
    assert_true(precondition_holds((struct precondition){.if_match = etag}, name, 3));
    assert_false(precondition_holds((struct precondition){.if_match = etag}, name, 4));
    assert_false(precondition_holds((struct precondition){.if_none_match = etag}, name, 3));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(effective_keys_match_the_sdks),
        cmocka_unit_test(a_hierarchy_joins_the_hashes_of_its_levels),
        cmocka_unit_test(the_longest_keys_fit_and_other_values_are_refused),
        cmocka_unit_test(malformed_schemes_are_refused),
        cmocka_unit_test(ranges_ascend_and_share_the_keys_evenly),
        cmocka_unit_test(resource_ids_have_the_layout_that_sdks_expect),
        cmocka_unit_test(item_ids_rise_differ_and_keep_their_kind),
        cmocka_unit_test(a_precondition_holds_only_for_its_own_version),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
