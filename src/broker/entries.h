/* entries.h: messages' entries in the store, and the counts, timers and session copies that go with
 * them. Private to this folder. No entry given here may be a held message's own. */
#pragma once

#include "broker/records.h"

/* The key of an entry in a subqueue's own lane. Any thread may call this, and entry_parse. */
struct short_key shelf_key(const struct broker *broker, uint64_t entity, enum subqueue subqueue,
                           enum message_state state, uint64_t sequence);

struct slice entry_key(const struct lane *lane, struct turn *turn, enum message_state state,
                       uint64_t sequence);

/* The entry points into the record. With the second, a damaged record fails the turn. */
bool entry_parse(struct slice record, struct entry *out);
bool entry_decode(struct turn *turn, struct slice record, struct entry *out);

/* False if the lane has no such message. */
bool entry_get(const struct lane *lane, struct turn *turn, enum message_state state,
               uint64_t sequence, struct entry *out);

struct rows entries_read(const struct lane *lane, struct turn *turn, enum message_state state,
                         uint64_t from_sequence, size_t max_count, enum view view);

/* `room` has entry_text_size bytes. */
size_t entry_text_size(const struct entry *entry);
struct entry entry_copy(const struct entry *entry, char *room);
struct entry entry_in_arena(const struct entry *entry, struct arena *arena);

/* The lane through which it is received. */
struct lane *entry_lane(struct entity *entity, struct turn *turn, const struct entry *entry);

/* A scheduled entry brings its timer_ms. For any other, this sets it. */
void entry_insert(struct entity *entity, struct turn *turn, struct entry *entry);

/* For a change that leaves it where it is. */
void entry_store(struct entity *entity, struct turn *turn, const struct entry *entry);

/* Ends any lock. The first leaves its body, and the second lets go of that too. */
void entry_remove(struct entity *entity, struct turn *turn, const struct entry *entry);
void entry_destroy(struct entity *entity, struct turn *turn, const struct entry *entry);

void entry_move(struct entity *entity, struct turn *turn, struct entry *entry,
                enum subqueue subqueue, enum message_state state);

/* Its edits then last for the turn. */
void entry_edit(struct entry *entry, struct turn *turn, struct slice edits);
void entry_give_reason(struct entry *entry, struct turn *turn, const char *reason,
                       const char *description);

/* Moves it on from the active subqueue to the dead letters, or from those to the last resort. */
void entry_dead_letter(struct entity *entity, struct turn *turn, struct entry *entry);

bool entry_has_expired(const struct entry *entry, const struct turn *turn);
void entry_expire(struct entity *entity, struct turn *turn, struct entry *entry);

/* A timer's value is its message's state. */
struct slice timer_key(const struct entity *entity, struct turn *turn, uint64_t due_ms,
                       uint64_t sequence);
