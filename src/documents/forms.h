/* forms.h: the ops of the catalog and of the ranges, and how they travel between nodes.
 * Private to this folder. */
#pragma once

#include "documents/documents.h"
#include "shard/courier.h"

enum range_form {
    FORM_WRITE_ITEMS,
    FORM_OPEN_RANGE,
    FORM_CLEAR_RANGE,
    RANGE_FORMS
};

extern const struct op_form range_forms[RANGE_FORMS];
extern const struct op_form catalog_form;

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
};

void range_submit_clearing(struct range_shard *home, struct clearing_op *clearing);
