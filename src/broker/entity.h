/* entity.h: a queue's, topic's or subscription's place in memory and in the store, and what its
 * settings allow. Private to this folder. */
#pragma once

#include "broker/state.h"

struct entity_definition {
    enum entity_kind kind;
    uint64_t topic; /* Its number, for a subscription. */
    struct slice name;
    uint64_t created_ms;
    uint64_t updated_ms;
    struct entity_settings settings;
};

void definition_put(struct buffer *out, const struct entity_definition *definition);
bool definition_decode(struct slice record, struct entity_definition *out);

/* Each copies the definition. Any topic that it names exists. */
struct entity *entity_add(struct broker *broker, uint64_t number,
                          const struct entity_definition *definition);
void entity_redefine(struct entity *entity, const struct entity_definition *definition);

/* Adds one that has been checked, under the next number, and stores it. */
struct entity *entity_create(struct turn *turn, enum entity_kind kind, const struct entity *parent,
                             struct slice name, struct entity_settings settings);

/* Frees it and any subscriptions, and fails their waiting ops with the cause. */
void entity_remove(struct entity *entity, struct turn *turn, const struct err *cause);

/* Removes it from the store too. */
void entity_delete(struct entity *entity, struct turn *turn);

struct entity *entity_named(const struct broker *broker, struct entity_name name);
enum rc entity_find(const struct broker *broker, struct entity_name name, struct entity **out,
                    struct err *err);
enum rc entity_numbered(const struct broker *broker, uint64_t number, struct entity **out,
                        struct err *err);

/* Has it sealed with this turn. `changed` means that its state must be stored. */
void entity_touch(struct entity *entity, bool changed);

/* Notes a use that keeps it, and its topic, from being idle. */
void entity_access(struct entity *entity, const struct turn *turn);

void entity_store_definition(const struct entity *entity, struct turn *turn);
void entity_store_state(const struct entity *entity, struct turn *turn);
bool entity_decode_state(struct entity *entity, struct slice record);

struct message_counts entity_counts(const struct entity *entity);

/* Notes in its traffic that a message has been handed out, or is done with. */
void entity_count_taking(struct entity *entity, const struct turn *turn, const struct entry *entry,
                         bool completes);

enum rc entity_check_status(const struct entity *entity, enum entity_status bar, struct err *err);
enum rc entity_check_sendable(const struct entity *entity, struct err *err);
enum rc entity_check_readable(const struct entity *entity, struct err *err);
enum rc entity_check_room(const struct entity *owner, uint64_t bytes, struct err *err);
