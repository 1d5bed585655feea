/* survey.h: what every entity of a namespace holds and is doing, for operators and metrics. */
#pragma once

#include "broker/administration.h"

/* Of the active subqueue, since this node loaded the namespace: they start again from 0 after a
 * restart or a takeover. A topic's `enqueued` counts what was published to it. */
struct entity_traffic {
    uint64_t enqueued;
    uint64_t completed; /* Also received and deleted, or forwarded. */
    uint64_t dead_lettered;
    uint64_t last_taken_ms; /* When a message was last handed out or completed; 0 if none was. */
};

struct surveyed_entity {
    uint64_t number;
    enum entity_kind kind;
    struct slice path;
    enum entity_status status;
    bool requires_session;
    bool forwards;            /* So it takes no receivers. */
    uint64_t partition_count; /* Of a hub, or of a consumer group's hub; otherwise 0. */
    struct message_counts counts;
    uint64_t bytes; /* A topic's include its subscriptions', whose own are 0. Likewise a hub's. */
    uint64_t max_bytes;
    struct entity_traffic traffic;

    /* Receivers that are waiting for a message or a session, or that hold a session. One that is
     * busy, and asks for no more, shows only in `locked`. */
    uint64_t receivers;
    uint64_t locked; /* Messages, outside sessions. */
    uint64_t held_sessions;
    uint64_t deferred; /* Among the active. */

    /* When its first message that is neither deferred nor scheduled came; 0 if there is none. */
    uint64_t oldest_ms;
    uint64_t head; /* The broker's own. */
};

/* Entities in the order that they were created. */
struct entity_survey {
    struct arena arena;
    struct surveyed_entity *entities;
    size_t count;
};

/* Blocks, on any node. The shard serves other ops between its steps, so a survey is not of one
 * moment. Call entity_survey_free whatever the result. */
enum rc broker_survey(struct broker *broker, struct entity_survey *out, struct err *err);
void entity_survey_free(struct entity_survey *survey);
