/* staging.h: turns an item's effects into hidden records, in the item's own transaction.
 * Private to the documents' folder. */
#pragma once

#include "documents/replica/holding.h"

/* It lives in the turn's arena. */
struct hidden_write {
    struct item_address address;
    struct version version;
};

/* Names the records and gives them bodies, and stores nothing. Items of one transaction may share a
 * marker. */
enum rc effects_make_records(struct workspace *space, const struct outbox_settings *settings,
                             struct range *range, const struct item_draft *draft,
                             struct hidden_write **out, size_t *count, struct err *err);
