/* Which paths a policy indexes, against a look at every rule. */
#include "documents/index/policy.h"
#include "support/check.h"
#include "support/dice.h"

enum {
    POLICIES = 200,
    MAX_RULES = 60,
    PATHS_PER_POLICY = 100,
    MAX_DEPTH = 4
};

static const char *const SPELLINGS[] = {"a", "ab", "b", "id", "[]", "\"\""};

struct rule {
    size_t steps[MAX_DEPTH]; /* Of SPELLINGS. */
    size_t depth;
    bool includes_below;
    bool indexed;
};

static struct rule random_rule(struct dice *dice)
{
    struct rule rule = {.depth = 1 + dice_below(dice, MAX_DEPTH)};
    for (size_t i = 0; i < rule.depth; i++) {
        rule.steps[i] = dice_below(dice, COUNT_OF(SPELLINGS));
    }
    rule.includes_below = dice_one_in(dice, 2);
    rule.indexed = dice_one_in(dice, 2);
    return rule;
}

static void write_pattern(struct buffer *out, const struct rule *rule)
{
    for (size_t i = 0; i < rule->depth; i++) {
        buffer_printf(out, "/%s", SPELLINGS[rule->steps[i]]);
    }
    buffer_text(out, rule->includes_below ? "/*" : "/?");
}

static bool applies(const struct rule *rule, const struct rule *path)
{
    return (rule->includes_below ? rule->depth <= path->depth : rule->depth == path->depth) &&
           memcmp(rule->steps, path->steps, rule->depth * sizeof *rule->steps) == 0;
}

/* The deepest rule wins, and at one depth the rule for the value alone. */
static bool is_indexed(const struct rule *rules, size_t count, const struct rule *path)
{
    const struct rule *best = &rules[0];
    for (const struct rule *rule = rules; rule < rules + count; rule++) {
        bool is_better =
            rule->depth > best->depth || (rule->depth == best->depth && !rule->includes_below);
        best = applies(rule, path) && is_better ? rule : best;
    }
    bool is_id = path->depth == 1 && strcmp(SPELLINGS[path->steps[0]], "id") == 0;
    return is_id || best->indexed;
}

/* A rule may be repeated, but not contradicted. */
static size_t random_rules(struct dice *dice, struct rule rules[MAX_RULES])
{
    size_t count = 1 + dice_below(dice, MAX_RULES);
    rules[0] = (struct rule){.includes_below = true, .indexed = dice_one_in(dice, 2)};
    for (size_t i = 1; i < count; i++) {
        rules[i] = random_rule(dice);
        for (const struct rule *earlier = rules; earlier < &rules[i]; earlier++) {
            if (earlier->depth == rules[i].depth && applies(earlier, &rules[i]) &&
                earlier->includes_below == rules[i].includes_below) {
                rules[i].indexed = earlier->indexed;
            }
        }
    }
    return count;
}

static void write_paths(struct buffer *out, const struct rule *rules, size_t count, bool indexed)
{
    struct buffer pattern = {0};
    json_write_name(out, indexed ? "includedPaths" : "excludedPaths");
    buffer_byte(out, '[');
    for (size_t i = 0; i < count; i++) {
        if (rules[i].indexed == indexed) {
            pattern.len = 0;
            write_pattern(&pattern, &rules[i]);
            json_write_separator(out);
            buffer_text(out, "{\"path\":");
            json_write_string(out, buffer_slice(&pattern));
            buffer_byte(out, '}');
        }
    }
    buffer_byte(out, ']');
    buffer_free(&pattern);
}

static void check_a_policy(struct dice *dice, size_t outcomes[2])
{
    struct arena arena = {0};
    struct buffer text = {0};
    struct rule rules[MAX_RULES];
    size_t count = random_rules(dice, rules);
    buffer_byte(&text, '{');
    write_paths(&text, rules, count, true);
    write_paths(&text, rules, count, false);
    buffer_byte(&text, '}');
    struct json definition;
    struct index_policy policy;
    assert_ok(json_parse(buffer_slice(&text), &arena, &definition, &test_err));
    assert_ok(index_policy_parse(&definition, &arena, &policy, &test_err));

    for (size_t i = 0; i < PATHS_PER_POLICY; i++) {
        struct rule wanted = random_rule(dice);
        struct query_path path;
        text.len = 0;
        write_pattern(&text, &wanted);
        assert_ok(path_parse_pattern(buffer_slice(&text), &arena, &path, &wanted.includes_below,
                                     &test_err));
        bool expected = is_indexed(rules, count, &wanted);
        assert_int_equal(index_policy_covers(&policy, path), expected);
        outcomes[expected]++;
    }
    buffer_free(&text);
    arena_free(&arena);
}

static void the_most_exact_rule_decides(void **state UNUSED)
{
    struct dice dice = dice_new();
    size_t outcomes[2] = {0};
    for (size_t i = 0; i < POLICIES; i++) {
        check_a_policy(&dice, outcomes);
    }
    assert_true(min_u64(outcomes[false], outcomes[true]) > POLICIES * PATHS_PER_POLICY / 4);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(the_most_exact_rule_decides)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
