/* forms.h: the ops of the catalog and of the ranges, and how they travel between nodes.
 * Private to this folder. */
#pragma once

#include "documents/account.h"
#include "documents/replica/exchange.h"

enum range_form {
    FORM_WRITE_ITEMS,
    FORM_OPEN_RANGE,
    FORM_CLEAR_RANGE,
    FORM_OUTBOX,
    FORM_MERGE,
    FORM_WATCH,
    FORM_PEER_CLOCK,
    RANGE_FORMS
};

enum catalog_form {
    FORM_CHANGE_RESOURCE,
    FORM_ACCOUNT,
    CATALOG_FORMS
};

extern const struct op_form range_forms[RANGE_FORMS];
extern const struct op_form catalog_forms[CATALOG_FORMS];

enum account_action {
    ACCOUNT_MERGE_TOPOLOGY, /* The argument of these four is a topology. */
    ACCOUNT_JOIN,
    ACCOUNT_SET_DRILL,
    ACCOUNT_SET_DRAINING,
    ACCOUNT_MERGE_CATALOG,
    ACCOUNT_SURVEY,
};

/* Behind the calls in account.h. */
struct account_op {
    struct shard_op op;
    enum account_action action;
    struct slice argument;
    struct link_survey survey;
};

void account_op_submit(struct documents *documents, struct account_op *request);

/* Has a range loaded, and take up the container's settings. */
struct opening_op {
    struct shard_op op;
    const struct resource *container;
    struct range *range;

    bool follows_policy; /* Its index is the one that those settings call for. */
};

void range_submit_opening(struct opening_op *opening);

/* Deletes every key of a range that has been dropped, and forgets it. */
struct clearing_op {
    struct shard_op op;
    struct range_id id;
    bool keeps_log;
};

void range_submit_clearing(struct range_shard *home, struct clearing_op *clearing);
