/* state.h: what a namespace keeps in memory. Private to this folder, and for its shard's turns.
 * Memory follows the number of entities and of locks, never the length of a backlog.
 * A failed read fails the turn and finds nothing, so code here need only take care to end. */
#pragma once

#include "broker/access.h"
#include "broker/administration.h"
#include "broker/messaging.h"
#include "broker/pairing.h"
#include "broker/survey.h"
#include "filter/rule.h"
#include "shard/log.h"

#include <stdatomic.h>

/* The messages of a lane that are in one state, as the store has them. */
struct shelf {
    uint64_t count;
    /* No message has a lower sequence number. Without it, a scan would step over the tombstone of
     * every message that was ever completed. */
    uint64_t head;
};

/* Messages that receivers take in order: those of a subqueue, or of a session. */
struct lane {
    struct entity *entity;
    struct session *session; /* NULL in a subqueue's own lane. */
    enum subqueue subqueue;
    struct shelf shelves[MESSAGE_STATES];

    /* A ready message is held, or committed at or after the cursor, or fresh. */
    struct heap held; /* By sequence number, like the next. */
    struct heap available;
    uint64_t cursor;
    struct buffer fresh; /* The sequence numbers that this turn has added. */
    size_t fresh_taken;

    struct list waiting; /* Receives; or accepts, where the entity's sessions have the messages. */
    bool has_impatient;  /* One of them may not wait. */
    bool stirred;
    struct list_node stirred_node;
};

/* A message that has been read from the store: available, or locked. */
struct held_message {
    struct lane *lane;
    struct entry entry; /* It points into `text`. */
    struct map_node by_sequence;
    struct heap_node in_lane;
    /* In its lane's `available` or, while it has a lock that expires by itself, in the broker's
     * `lock_expiries`. */
    struct heap_node heap_node;
    bool locked;
    uint64_t secret;        /* The half of its lock token that is not its sequence number. */
    uint64_t checked_round; /* Keeps one transaction from settling it twice. */
    char text[];
};

/* In memory while it is locked, and for a turn that uses it. */
struct session {
    struct lane lane;
    uint64_t ticket; /* Its place in the line of sessions with messages; 0 if it has none. */
    uint64_t state_size;
    uint64_t state_set_ms; /* 0 if it has no state. */

    uint64_t lock; /* 0 while it is free. */
    struct map_node by_lock;
    struct heap_node lock_expiry;
    bool was_released; /* In this turn, so it goes to the back of the line. */

    bool touched;
    bool changed;
    struct list_node touched_node;
    struct map_node by_id;
    struct slice id; /* It points into `text`. */
    char text[];
};

struct subscription_rule {
    struct map_node by_name;
    struct rule *compiled;
    struct rule_definition definition; /* It points into `record`. */
    struct buffer record;
    struct buffer folded_name;
};

/* Message ids are kept in two generations, so that old ones can be dropped all at once. */
struct history {
    uint64_t generation;
    uint64_t started_ms;
    bool has_current;
    bool has_previous;
};

struct entity {
    struct broker *broker;
    uint64_t number;
    enum entity_kind kind;
    struct entity *topic; /* Of a subscription; or the hub of a consumer group. */
    struct slice name;    /* It and the settings point into `definition`. */
    struct entity_settings settings;
    uint64_t created_ms;
    uint64_t updated_ms;
    struct buffer definition;

    char *path;
    struct buffer folded_path;
    struct map_node by_path;
    struct map_node by_number;
    struct list subscriptions;
    struct list_node in_topic;
    struct map rules;
    size_t rule_count; /* A topic counts those of all its subscriptions. */

    /* These are stored with every commit that changes them. */
    uint64_t born; /* As a message's entry has it. */
    uint64_t accessed_ms;
    uint64_t bytes; /* Of the bodies it owns and of session states. A topic's include these. */
    uint64_t next_sequence;
    uint64_t next_ticket;
    uint64_t latest_expiry_ms; /* Of the ready messages. */
    uint64_t timers_from_ms;   /* No timer is due earlier. */
    struct history history;
    struct lane lanes[SUBQUEUES];

    struct entity_traffic traffic;
    struct map held;
    struct map sessions;
    struct list touched_sessions;
    uint64_t ticket_cursor; /* Sessions with earlier tickets are locked. */

    uint64_t timers_from_sequence; /* Among those due at timers_from_ms. */
    uint64_t new_timer_ms;         /* The earliest that this turn has set. */
    uint64_t passed_timer_ms;      /* The earliest that was left because its message was locked. */
    uint64_t expiry_check_ms;      /* When the first ready message may have expired. */
    struct heap_node wake;

    bool touched;
    bool changed;
    struct list_node touched_node;
};

/* No other entity's number will ever be as high. */
static const uint64_t PROBE_QUEUE = INT64_MAX;

/* Apart from the others, so that it neither replicates nor goes with a copy that is replaced. */
static const uint32_t PROBE_RANGE = INT32_MAX;

/* See spent.h. */
struct spent_bodies {
    uint64_t oldest; /* No stored list has an earlier position. NEVER if there is none. */
    uint64_t oldest_ms;
    uint64_t bytes;       /* Of those that have been listed since the load, and wait. */
    struct buffer listed; /* These two in this turn. */
    uint64_t listed_bytes;
};

struct broker {
    const struct shard_host *host;
    struct shard *shard;
    uint32_t number;        /* Of its shard. */
    _Atomic uint32_t range; /* Another for each copy that it takes from a partner. */
    struct access_table access;
    struct streams *streams;
    bool has_news;           /* This turn has changed a hub or a key. */
    bool hubs_changed;       /* Since they were published. */
    atomic_bool has_returns; /* See mending.h. */

    _Atomic enum pair_role role; /* These two as they have been committed. */
    _Atomic uint64_t partner;

    struct pair_standing standing; /* Its keys are in `key_sets`. */
    struct buffer key_sets;
    bool standing_changed;
    uint64_t standing_stored_ms;
    bool is_serving;   /* Otherwise the probe's queue is the only entity in memory. */
    bool must_reload;  /* After this turn, for its new role or range. */
    bool must_publish; /* It does not serve, and its definitions have changed. */

    struct log transcript;
    bool keeps_transcript;
    bool has_stint; /* Since it was loaded. */
    uint64_t new_arrivals;
    struct spent_bodies spent;

    uint64_t load; /* Random. */
    uint64_t loaded_ms;
    uint64_t last_entity_number;
    struct map entities_by_path;
    struct map entities_by_number;
    struct entity *probe_queue; /* It is in neither map. */
    struct list dropped_subscriptions;

    struct map sessions_by_lock;
    struct heap session_expiries;
    struct heap lock_expiries;
    struct heap wakes; /* Of entities. */
    uint64_t check_round;

    /* For this turn. Lanes that it has no time for stay stirred. */
    struct list stirred;
    struct list touched;
    struct map released_bodies;
    size_t chores_left;
    size_t chore_byte_limit;
    struct buffer record; /* Scratch space for the record being written. */
};

/* Any thread may call these two. */
static inline struct range_id broker_range(const struct broker *broker)
{
    return (struct range_id){broker->number, broker->range};
}

static inline struct range_id range_of_entity(const struct broker *broker, uint64_t entity)
{
    return (struct range_id){broker->number, entity == PROBE_QUEUE ? PROBE_RANGE : broker->range};
}

/* The queue or topic that stores the entity's bodies. */
static inline struct entity *owner_of(struct entity *entity)
{
    return entity->topic ? entity->topic : entity;
}

static inline struct entity *subscription_at(struct list_node *node)
{
    return CONTAINER_OF(node, struct entity, in_topic);
}

static inline struct waiting_op *waiting_at(struct list_node *node)
{
    return CONTAINER_OF(node, struct waiting_op, op.task.node);
}
