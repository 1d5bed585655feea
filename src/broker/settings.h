/* settings.h: what a client may choose about an entity.
 * Slices are borrowed, and empty where nothing is set. */
#pragma once

#include "base/binary.h"
#include "base/clock.h"
#include "base/error.h"

enum {
    ENTITY_MAX_NAME_SIZE = 260,
    SUBSCRIPTION_MAX_NAME_SIZE = 50, /* Also of a rule. */
    ENTITY_MAX_METADATA_SIZE = 1024,
    MAX_ACCESS_RULES = 12,
};

/* Azure's default, and the largest that an entity may raise it to. */
enum {
    DEFAULT_MESSAGE_KILOBYTES = 256,
    MAX_MESSAGE_KILOBYTES = 16 * 1024
};

#define DEFAULT_CONSUMER_GROUP "$Default"

/* The values of these three enums are stored. */
enum entity_kind {
    ENTITY_QUEUE,
    ENTITY_TOPIC,
    ENTITY_SUBSCRIPTION,
    ENTITY_HUB,
    ENTITY_CONSUMER_GROUP, /* Its only messages are its dead letters. */
    ENTITY_KINDS
};

static inline bool entity_kind_has_parent(enum entity_kind kind)
{
    return kind == ENTITY_SUBSCRIPTION || kind == ENTITY_CONSUMER_GROUP;
}

/* The one that every hub has. */
static inline bool entity_is_default_group(enum entity_kind kind, struct slice name)
{
    return kind == ENTITY_CONSUMER_GROUP && slice_is_nocase(name, DEFAULT_CONSUMER_GROUP);
}

enum entity_status {
    STATUS_ACTIVE = 0,
    STATUS_SEND_DISABLED = 1,
    STATUS_RECEIVE_DISABLED = 2,
    STATUS_DISABLED = STATUS_SEND_DISABLED | STATUS_RECEIVE_DISABLED,
    STATUS_COUNT
};

enum right {
    RIGHT_SEND = 1,
    RIGHT_LISTEN = 2,
    RIGHT_MANAGE = 4, /* Only together with the other two. */
    ALL_RIGHTS = RIGHT_SEND | RIGHT_LISTEN | RIGHT_MANAGE
};

struct access_rule {
    struct slice name;
    struct slice primary_key;
    struct slice secondary_key; /* May be empty. */
    unsigned rights;
};

struct access_rules {
    size_t count;
    struct access_rule rules[MAX_ACCESS_RULES];
};

/* A setting that an entity's kind does not have stays at its default. Durations may be NEVER. */
struct entity_settings {
    enum entity_status status;
    uint64_t time_to_live_ms;
    uint64_t idle_ms; /* After which it is deleted. */
    struct slice metadata;

    /* Queues and topics. A hub has the access rules, and the sizes for its events' dead letters. */
    uint64_t max_megabytes;
    uint64_t max_message_kilobytes;
    uint64_t duplicate_window_ms;
    bool detects_duplicates;
    bool partitioned; /* Its one effect: duplicates must also have the same partition key. */
    struct access_rules access;

    /* Queues and subscriptions. A consumer group has the lock, for its dead letters. */
    uint64_t lock_ms;
    uint64_t max_deliveries;
    bool requires_session;
    bool dead_letters_expired;
    struct slice forward_to; /* The name of a queue or topic, like the next. */
    struct slice forward_dead_letters_to;

    /* Subscriptions. */
    bool dead_letters_filter_errors;

    /* Hubs. */
    uint64_t partition_count;
    uint64_t retention_ms;
    uint64_t retention_megabytes; /* Shared evenly by its partitions. 0 for no limit. */

    /* Kept for clients to read back. They let Azure trade order or durability for speed, and
     * Holdfast never does. */
    bool batches_operations;
    bool express;
    bool supports_ordering;
};

struct entity_settings entity_settings_default(enum entity_kind kind);
enum rc entity_settings_check(const struct entity_settings *settings, struct err *err);
enum rc access_rules_check(const struct access_rules *access, struct err *err);

/* Each names the setting that is at fault, or is NULL: one that differs and cannot be changed, and
 * one that forwards to the queue or topic `own` itself. A subscription's dead letters may. */
const char *entity_settings_fixed_change(const struct entity_settings *before,
                                         const struct entity_settings *after);
const char *entity_settings_own_target(enum entity_kind kind, struct slice own,
                                       const struct entity_settings *settings);

enum rc entity_name_check(enum entity_kind kind, struct slice name, struct err *err);
enum rc rule_name_check(struct slice name, struct err *err);

/* True for the words that, after a slash, lead to the parts of an entity. */
bool entity_segment_is_reserved(struct slice segment);

/* Such as "queue" or "consumer group". */
const char *entity_kind_name(enum entity_kind kind);

/* What is taken points into the reader's bytes. */
void entity_settings_put(struct buffer *out, const struct entity_settings *settings);
void entity_settings_take(struct reader *reader, struct entity_settings *out);
void access_rules_put(struct buffer *out, const struct access_rules *access);
void access_rules_take(struct reader *reader, struct access_rules *out);
