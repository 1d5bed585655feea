/* inbox.h: the markers of the messages that a partition has had. Private to the documents' folder.
 *
 *     KEY_INBOX | week (2) | digest of the partition and the id
 *
 * A marker counts in its own week and the next, and whole weeks are then cleared at once. Each
 * region does that for itself. */
#pragma once

#include "documents/replica/holding.h"

/* The digest, in the arena. Any thread may call. */
struct slice inbox_marker(const struct partition *partition, struct slice id, struct arena *arena);

/* Where a marker would go now. It lives in the turn's arena. */
struct item_address inbox_address(struct turn *turn, struct range *range, struct slice marker);

/* Adds the keys that inbox_has will read to a buffer of slices. */
void inbox_want(struct turn *turn, struct range *range, struct slice marker, struct buffer *keys);

/* It does not see the markers of a transaction that is being staged. */
enum rc inbox_has(struct turn *turn, struct range *range, struct slice marker, bool *out,
                  struct err *err);

/* Clears the weeks that no longer count at a time that every region has reached. */
enum rc inbox_expire(struct turn *turn, struct range *range, uint64_t agreed_ms, struct err *err);
