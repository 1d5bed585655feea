/* policy.h: which of a container's paths are indexed. */
#pragma once

#include "documents/index/rules.h"

enum {
    COMPOSITE_MAX_PATHS = 8
};

/* Directions are kept relative to the last path's, since an index serves both ways. */
struct composite_index {
    struct query_order parts[COMPOSITE_MAX_PATHS];
    size_t count;
};

struct index_policy {
    bool enabled; /* False for the mode "none". */
    struct rule_list rules;
    struct composite_index *composites;
    size_t composite_count;
    struct slice text; /* As JSON, with the defaults filled in. */
};

/* From a container's "indexingPolicy", which may be undefined. It lives in the arena. */
enum rc index_policy_parse(const struct json *definition, struct arena *arena,
                           struct index_policy *out, struct err *err);

/* rules_match_step for a policy that is enabled, which always indexes `id` and `_ts`. */
struct rule_match index_policy_step(const struct rule_match *parent, struct slice step);

/* Whether a string, number, boolean or null at the path is indexed. */
bool index_policy_covers(const struct index_policy *policy, struct query_path path);

/* Whether the composite index, after its first `skipped` paths, is in this order or its reverse. */
bool composite_serves(const struct composite_index *composite, size_t skipped,
                      const struct query_order *order, size_t count);

/* Refuses an ORDER BY that Azure would refuse for want of an index. */
enum rc index_policy_check_order(const struct index_policy *policy, const struct query_order *order,
                                 size_t count, struct err *err);
