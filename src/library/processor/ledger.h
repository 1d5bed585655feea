/* ledger.h: the $inbox and $outbox that stay in an item where no server relays them.
 *
 *     "$inbox": {"ids": [markers], "times": [when each was made, in seconds], "sending": true}
 *     "$outbox": [records that may not have been sent]
 *
 * `sending` is true while there are records, so that an index can find them. */
#pragma once

#include "json/json.h"

#define INBOX "$inbox"
#define OUTBOX "$outbox"

/* A zeroed one is empty. Each buffer is an array of struct json, which borrow. */
struct ledger {
    struct buffer markers;
    struct buffer times;
    struct buffer records;
};

bool item_has_ledger(const struct json *item);
bool item_has_marker(const struct json *item, struct slice marker);

/* When its newest marker was made; 0 if it has none. */
uint64_t item_marked_seconds(const struct json *item);

/* Never NULL: an array, which may be empty. */
const struct json *item_records(const struct json *item);

/* Takes in the item's records, and those of its markers that were made since then. */
void ledger_take_over(struct ledger *ledger, const struct json *item, uint64_t since_seconds);

void ledger_add_marker(struct ledger *ledger, struct slice marker, uint64_t now_seconds);
void ledger_add_record(struct ledger *ledger, const struct json *record);
void ledger_free(struct ledger *ledger);

/* What an item is to carry. Either may be undefined. */
struct cargo {
    struct json inbox;
    struct json outbox;
};

uint32_t cargo_marker_count(struct cargo cargo);

/* All of these give trees in the arena, which point into what they were made from. */
struct cargo ledger_cargo(const struct ledger *ledger, struct arena *arena);

/* The item with this cargo in place of its own. */
struct json item_with_cargo(const struct json *item, struct cargo cargo, struct arena *arena);

/* The changes of a patch that sets whatever is defined. */
struct json cargo_as_patch(struct cargo cargo, struct arena *arena);

/* The changes of a patch that leaves an item only these records. */
struct json records_as_patch(const struct ledger *left, bool server_relays, struct arena *arena);

/* The changes of a patch that leaves an item's records to the relay, and forgets its markers. */
struct json patch_to_drop_ledger(struct arena *arena);
