/* bodies.h: messages as they were sent. Private to this folder.
 * A queue or topic owns each one. It is stored once, and goes when the last entry lets go of it. */
#pragma once

#include "broker/records.h"

/* Any thread may call this one. */
struct short_key body_key_of(const struct broker *broker, uint64_t owner, uint64_t number);

/* Stores it under entry->body, for that many entries. entry->shares_body says if there are several.
 */
void body_store(struct entity *owner, struct turn *turn, const struct entry *entry,
                struct slice message, size_t shares);

/* It lasts for the turn. */
struct slice body_read(const struct entity *owner, struct turn *turn, const struct entry *entry);

/* Whether body_read would answer without the store. */
bool body_is_at_hand(const struct entity *owner, struct turn *turn, const struct entry *entry);

/* Fetches these bodies together, ahead of body_read; only the first ones if they are large. */
void bodies_prefetch(const struct entity *owner, struct turn *turn, const uint64_t *numbers,
                     size_t count);

/* The stored message with the edits made. It lasts for the turn. */
struct slice message_with_edits(struct turn *turn, struct slice stored, struct slice edits);

/* Fills in each delivery's message. */
void bodies_read(const struct entity *owner, struct turn *turn, struct deliveries *deliveries,
                 enum view view);

void body_release(struct entity *owner, struct turn *turn, const struct entry *entry);

/* Stores what this turn's releases come to. */
void bodies_seal(struct broker *broker, struct turn *turn);

/* A deleted subscription lets go of its bodies over the next turns, and of its keys after that. */
void bodies_drop_subscription(const struct entity *subscription, struct turn *turn);
bool bodies_load_dropped(struct broker *broker, struct slice key, struct slice record);

/* Call before anything else in a turn: it cannot see what the turn has added. */
void bodies_sweep_dropped(struct broker *broker, struct turn *turn);

void bodies_unload(struct broker *broker);
