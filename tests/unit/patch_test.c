/* Patches, as text in and text out. */
#include "documents/patch.h"
#include "support/check.h"

static struct arena arena;

static struct json *parsed(const char *text)
{
    struct json *value = ARENA_NEW(&arena, struct json);
    assert_ok(json_parse(slice_from(text), &arena, value, &test_err));
    return value;
}

/* Reads ' as ", which keeps the cases legible. */
static const char *requoted(const char *text)
{
    char *copy = (char *)arena_copy(&arena, slice_from(text)).ptr;
    for (char *quote = copy; (quote = strchr(quote, '\''));) {
        *quote = '"';
    }
    return copy;
}

static void assert_written_as(const struct json *value, const char *expected)
{
    struct buffer text = {0};
    json_write(&text, value);
    assert_slice_is(buffer_slice(&text), requoted(expected));
    buffer_free(&text);
}

static enum rc apply(const char *operations, struct json *item)
{
    struct patch *patch = NULL;
    TRY(patch_parse(parsed(requoted(operations)), &arena, &patch, &test_err));
    return patch_apply(patch, item, &arena, &test_err);
}

static void gives(const char *before, const char *operations, const char *after)
{
    struct json *item = parsed(requoted(before));
    assert_ok(apply(operations, item));
    assert_written_as(item, after);
}

static void refuses(const char *before, const char *operations, const char *words)
{
    assert_fails(apply(operations, parsed(requoted(before))), RC_INVALID, words);
}

static const char *repeated(const char *before, const char *part, size_t count, const char *after)
{
    struct buffer text = {0};
    buffer_text(&text, before);
    for (size_t i = 0; i < count; i++) {
        buffer_text(&text, part);
    }
    buffer_text(&text, after);
    const char *result = arena_copy(&arena, buffer_slice(&text)).ptr;
    buffer_free(&text);
    return result;
}

static void add_inserts_into_arrays_and_overwrites_properties(void **state UNUSED)
{
    gives("{'a':1}", "[{'op':'add','path':'/b','value':null}]", "{'a':1,'b':null}");
    gives("{'a':1,'b':2}", "[{'op':'add','path':'/a','value':[]}]", "{'a':[],'b':2}");
    gives("{'a':[1,2]}", "[{'op':'add','path':'/a/0','value':9}]", "{'a':[9,1,2]}");
    gives("{'a':[1,2]}", "[{'op':'add','path':'/a/2','value':9}]", "{'a':[1,2,9]}");
    gives("{'a':[]}", "[{'op':'add','path':'/a/-','value':9}]", "{'a':[9]}");
    refuses("{'a':[1,2]}", "[{'op':'add','path':'/a/3','value':9}]", "index 3 is outside");
    refuses("{}", "[{'op':'add','path':'/a/b','value':9}]", "'a' does not exist");
    refuses("{'a':1}", "[{'op':'add','path':'/a/b','value':9}]", "neither an object nor");
}

static void set_overwrites_elements(void **state UNUSED)
{
    gives("{'a':[1,2]}", "[{'op':'set','path':'/a/0','value':9}]", "{'a':[9,2]}");
    gives("{'a':[1,2]}", "[{'op':'set','path':'/a/2','value':9}]", "{'a':[1,2,9]}");
    gives("{'a':[{}]}", "[{'op':'set','path':'/a/0/b','value':9}]", "{'a':[{'b':9}]}");
}

static void replace_and_remove_need_their_target(void **state UNUSED)
{
    gives("{'a':null}", "[{'op':'replace','path':'/a','value':9}]", "{'a':9}");
    gives("{'a':[1,2]}", "[{'op':'replace','path':'/a/1','value':9}]", "{'a':[1,9]}");
    gives("{'a':1,'b':2,'c':3}", "[{'op':'remove','path':'/b'}]", "{'a':1,'c':3}");
    gives("{'a':[1,2,3]}", "[{'op':'remove','path':'/a/0'}]", "{'a':[2,3]}");
    refuses("{}", "[{'op':'replace','path':'/a','value':9}]", "does not exist");
    refuses("{}", "[{'op':'remove','path':'/a'}]", "does not exist");
    refuses("{'a':[1]}", "[{'op':'remove','path':'/a/1'}]", "does not exist");
    refuses("{'a':[1]}", "[{'op':'replace','path':'/a/-','value':9}]", "does not exist");
}

static void move_removes_and_then_adds(void **state UNUSED)
{
    gives("{'a':1,'b':{}}", "[{'op':'move','from':'/a','path':'/b/c'}]", "{'b':{'c':1}}");
    gives("{'a':1,'b':2}", "[{'op':'move','from':'/a','path':'/b'}]", "{'b':1}");
    gives("{'a':{'b':1}}", "[{'op':'move','from':'/a/b','path':'/a'}]", "{'a':1}");
    gives("{'a':1}", "[{'op':'move','from':'/a','path':'/ab'}]", "{'ab':1}");
    gives("{'a':[1,2,3]}", "[{'op':'move','from':'/a/0','path':'/a/2'}]", "{'a':[2,3,1]}");
    refuses("{}", "[{'op':'move','from':'/a','path':'/b'}]", "'a' does not exist");
    refuses("{'a':{}}", "[{'op':'move','from':'/a','path':'/a/b'}]", "into itself");
}

static void increments(const char *start, const char *step, const char *sum)
{
    struct json *item = parsed(requoted(repeated("{'n':", start, 1, "}")));
    assert_ok(apply(repeated("[{'op':'incr','path':'/n','value':", step, 1, "}]"), item));
    const struct json *found = json_get(item, SLICE("n"));
    assert_slice_is(found->text, sum);
    assert_true(found->number == parsed(sum)->number);
}

static void incr_keeps_integers_exact(void **state UNUSED)
{
    increments("1", "-3", "-2");
    increments("9007199254740992", "1", "9007199254740993");
    increments("9223372036854775806", "1", "9223372036854775807");
    increments("-9223372036854775808", "1", "-9223372036854775807");
    increments("9223372036854775807", "1", "9.223372036854776e+18");
    increments("0.1", "0.2", "0.30000000000000004");
    increments("1e2", "0.1", "100.1");
    gives("{}", "[{'op':'incr','path':'/n','value':2.50}]", "{'n':2.50}");
    gives("{'n':[5]}", "[{'op':'incr','path':'/n/0','value':13}]", "{'n':[18]}");
    refuses("{'n':1e308}", "[{'op':'incr','path':'/n','value':1e308}]", "too large");
    refuses("{'n':null}", "[{'op':'incr','path':'/n','value':1}]", "'n' is not a number");
    refuses("{'n':1}", "[{'op':'incr','path':'/n','value':'1'}]", "'value' must be a number");
}

static void paths_are_json_pointers(void **state UNUSED)
{
    gives("{}", "[{'op':'set','path':'/a~1b~01','value':1}]", "{'a/b~1':1}");
    gives("{'a':{}}", "[{'op':'set','path':'/a/-','value':1}]", "{'a':{'-':1}}");
    gives("{'':{}}", "[{'op':'set','path':'//07','value':1}]", "{'':{'07':1}}");
    refuses("{}", "[{'op':'set','path':'/a~','value':1}]", "~0");
    refuses("{}", "[{'op':'set','path':'a','value':1}]", "must start with /");
    refuses("{}", "[{'op':'set','path':'/','value':1}]", "must start with /");
    refuses("{'a':{}}", "[{'op':'set','path':'/a/','value':1}]", "end with a name");
    refuses("{'a':[1,2]}", "[{'op':'remove','path':'/a/01'}]", "not an array index");
    refuses("{'a':[1]}", "[{'op':'remove','path':'/a/4294967296'}]", "outside an array");
}

static void the_id_and_system_properties_are_out_of_reach(void **state UNUSED)
{
    refuses("{'id':'x'}", "[{'op':'set','path':'/id','value':'y'}]", "'id' cannot be patched");
    refuses("{'id':'x'}", "[{'op':'move','from':'/id','path':'/a'}]", "'id' cannot be patched");
    refuses("{}", "[{'op':'set','path':'/_ts/a','value':1}]", "'_ts' cannot be patched");
    gives("{'a':{}}", "[{'op':'set','path':'/a/id','value':1}]", "{'a':{'id':1}}");
    gives("{}", "[{'op':'set','path':'/_own','value':1}]", "{'_own':1}");
}

static void malformed_patches_are_refused(void **state UNUSED)
{
    const char *more = "{'op':'incr','path':'/n','value':1},";
    const char *last = "{'op':'incr','path':'/n','value':1}]";
    gives("{}", repeated("[", more, 9, last), "{'n':10}");
    refuses("{}", repeated("[", more, 10, last), "1 to 10 operations");
    refuses("{}", "[]", "1 to 10 operations");
    refuses("{}", "{'op':'remove'}", "1 to 10 operations");
    refuses("{}", "[7]", "'op' must be");
    refuses("{}", "[{'op':'copy','from':'/a','path':'/b'}]", "'op' must be");
    refuses("{}", "[{'op':'set','path':'/a'}]", "'value' is missing");
    refuses("{}", "[{'op':'move','path':'/a'}]", "'from' must");
    refuses("{}", repeated("[", more, 1, "{'op':'remove','path':'/x'}]"),
            "patch operation 2 (remove '/x')");
}

static void the_result_stays_within_the_depth_limit(void **state UNUSED)
{
    size_t arrays = JSON_MAX_DEPTH - 1;
    const char *deepest = repeated(repeated("{'b':{},'a':", "[", arrays, ""), "]", arrays, "}");
    const char *append = repeated("[{'op':'add','path':'/a", "/0", arrays, "','value':");
    assert_ok(apply(repeated(append, "1", 1, "}]"), parsed(requoted(deepest))));
    assert_ok(apply("[{'op':'move','from':'/a','path':'/c'}]", parsed(requoted(deepest))));
    refuses(deepest, repeated(append, "[]", 1, "}]"), "deeper than 128");
    refuses(deepest, "[{'op':'move','from':'/a','path':'/b/a'}]", "deeper than 128");
    refuses("{}", repeated("[{'op':'remove','path':'", "/a", 129, "'}]"), "more than 128 levels");
}

static void a_patch_can_be_applied_again(void **state UNUSED)
{
    const char *text = "[{'op':'add','path':'/a','value':{'n':[1,2]}},"
                       "{'op':'set','path':'/b','value':[[1]]},"
                       "{'op':'replace','path':'/c','value':[1]},"
                       "{'op':'remove','path':'/a/n/0'},"
                       "{'op':'incr','path':'/b/0/0','value':1},"
                       "{'op':'incr','path':'/c/0','value':1}]";
    const struct json *operations = parsed(requoted(text));
    struct patch *patch = NULL;
    assert_ok(patch_parse(operations, &arena, &patch, &test_err));
    for (int round = 0; round < 2; round++) {
        struct json *item = parsed("{\"c\":0}");
        assert_ok(patch_apply(patch, item, &arena, &test_err));
        assert_written_as(item, "{'c':[2],'a':{'n':[2]},'b':[[2]]}");
        assert_written_as(operations, text);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(add_inserts_into_arrays_and_overwrites_properties),
        cmocka_unit_test(set_overwrites_elements),
        cmocka_unit_test(replace_and_remove_need_their_target),
        cmocka_unit_test(move_removes_and_then_adds),
        cmocka_unit_test(incr_keeps_integers_exact),
        cmocka_unit_test(paths_are_json_pointers),
        cmocka_unit_test(the_id_and_system_properties_are_out_of_reach),
        cmocka_unit_test(malformed_patches_are_refused),
        cmocka_unit_test(the_result_stays_within_the_depth_limit),
        cmocka_unit_test(a_patch_can_be_applied_again),
    };
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    arena_free(&arena);
    return failures;
}
