/* The order is by path, with a path before those that it starts; and for one path, the rule that
 * includes what is below comes first. */
#include "documents/index/rules.h"

/* An array's elements come before every property. */
static int compare_steps(struct slice a, struct slice b)
{
    return a.ptr && b.ptr ? slice_compare(a, b) : (a.ptr != NULL) - (b.ptr != NULL);
}

static int compare_rules(const struct index_rule *a, const struct index_rule *b)
{
    for (size_t i = 0; i < a->path.count && i < b->path.count; i++) {
        int order = compare_steps(a->path.steps[i], b->path.steps[i]);
        if (order != 0) {
            return order;
        }
    }
    if (a->path.count != b->path.count) {
        return a->path.count < b->path.count ? -1 : 1;
    }
    return b->includes_below - a->includes_below;
}

/* How many rules at the start of the list pass the test, which none after them do. */
static size_t count_leading(struct rule_list list,
                            bool (*test)(const struct index_rule *rule, const void *context),
                            const void *context)
{
    size_t low = 0;
    for (size_t high = list.count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (test(&list.rules[middle], context)) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return low;
}

static bool comes_before(const struct index_rule *rule, const void *other)
{
    return compare_rules(rule, other) < 0;
}

const struct index_rule *rules_find(struct rule_list list, const struct index_rule *like)
{
    size_t place = count_leading(list, comes_before, like);
    bool found = place < list.count && compare_rules(&list.rules[place], like) == 0;
    return found ? &list.rules[place] : NULL;
}

void rules_add(struct rule_list *list, const struct index_rule *rule)
{
    size_t place = count_leading(*list, comes_before, rule);
    memmove(&list->rules[place + 1], &list->rules[place], (list->count - place) * sizeof *rule);
    list->rules[place] = *rule;
    list->count++;
}

/* Takes the rules whose paths start with the one being matched. */
static struct rule_match apply_rules(struct rule_list list, size_t depth, bool inherited)
{
    struct rule_match match = {list, depth, inherited, inherited};
    while (match.deeper.count > 0 && match.deeper.rules->path.count == depth) {
        const struct index_rule *rule = match.deeper.rules++;
        match.deeper.count--;
        match.indexes_value = rule->indexed;
        if (rule->includes_below) {
            match.indexes_below = rule->indexed;
        }
    }
    return match;
}

struct rule_match rules_match_root(struct rule_list list)
{
    return apply_rules(list, 0, false);
}

struct step_at {
    struct slice step;
    size_t depth;
};

static bool has_earlier_step(const struct index_rule *rule, const void *context)
{
    const struct step_at *wanted = context;
    return compare_steps(rule->path.steps[wanted->depth], wanted->step) < 0;
}

static bool has_same_step(const struct index_rule *rule, const void *context)
{
    const struct step_at *wanted = context;
    return compare_steps(rule->path.steps[wanted->depth], wanted->step) == 0;
}

struct rule_match rules_match_step(const struct rule_match *parent, struct slice step)
{
    struct step_at wanted = {step, parent->depth};
    size_t earlier = count_leading(parent->deeper, has_earlier_step, &wanted);
    struct rule_list rest = {parent->deeper.rules + earlier, parent->deeper.count - earlier};
    rest.count = count_leading(rest, has_same_step, &wanted);
    return apply_rules(rest, parent->depth + 1, parent->indexes_below);
}
