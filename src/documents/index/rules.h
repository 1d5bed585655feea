/* rules.h: a policy's included and excluded paths, kept in order so that they can be followed a
 * step at a time. Deciding a value then costs little however many rules there are. */
#pragma once

#include "documents/path.h"

struct index_rule {
    struct query_path path;
    bool includes_below;
    bool indexed;
};

/* The owner gives `rules` room for all that it will add. */
struct rule_list {
    struct index_rule *rules;
    size_t count;
};

/* The rule with the same path and reach; NULL if there is none. */
const struct index_rule *rules_find(struct rule_list list, const struct index_rule *like);

/* There must be none like it yet. */
void rules_add(struct rule_list *list, const struct index_rule *rule);

/* What the rules say of one path. A deeper rule beats a shallower one, and at one depth the rule
 * for the value alone wins. */
struct rule_match {
    struct rule_list deeper; /* The rules for longer paths that start with it. */
    size_t depth;
    bool indexes_value; /* A string, number, boolean or null at the path. */
    bool indexes_below; /* Unless a deeper rule says otherwise. */
};

struct rule_match rules_match_root(struct rule_list list);
struct rule_match rules_match_step(const struct rule_match *parent, struct slice step);
