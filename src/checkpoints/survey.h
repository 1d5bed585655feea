/* survey.h: the consumer groups that a lag query is about, and their newest marks.
 * Private to this folder. It all lives in the survey's arena, and belongs to the querying thread.
 */
#pragma once

#include "base/inbox.h"
#include "broker/messaging.h"
#include "checkpoints/lag.h"
#include "checkpoints/marks.h"
#include "streams/streams.h"

struct surveyed_hub {
    struct list_node node;
    const struct namespace *space;
    struct list groups;
    struct open_op open;      /* Has its name, and then its facts. */
    struct watch_op *watches; /* One for each partition. */
};

static inline struct surveyed_hub *hub_at(struct list_node *node)
{
    return CONTAINER_OF(node, struct surveyed_hub, node);
}

struct partition_marks {
    /* A version of 0 means that there is none. Of their slices, only `owner` is kept. */
    struct mark checkpoint;
    struct mark ownership;
    bool has_shared_checkpoint; /* One that might as well be another namespace's. */
};

struct surveyed_group {
    struct list_node node;
    struct surveyed_hub *hub;
    struct slice name;
    struct map_node by_path;
    struct surveyed_group *namesake; /* The next with that hub and name, in another namespace. */
    struct partition_marks *marks;   /* One for each partition; NULL until one is found. */
};

struct survey {
    const struct lag_query *query;
    struct arena arena;
    /* Of every namespace, whichever is asked for: they decide whose a mark is. */
    struct list hubs;
    struct map groups; /* By "hub/group" in lower case. */

    struct inbox inbox;
    size_t unanswered;
};

void survey_init(struct survey *survey, const struct lag_query *query);
void survey_free(struct survey *survey);

/* Addresses an op's answer to the survey. Submit it, and call survey_wait before anything else. */
void survey_expect(struct survey *survey, struct shard_op *op);
void survey_wait(struct survey *survey);

/* An op's outcome, where something that has been deleted meanwhile is no failure. */
enum rc survey_check(const struct shard_op *op, struct err *err);

enum rc survey_find_groups(struct survey *survey, struct err *err);
enum rc survey_find_marks(struct survey *survey, struct err *err);
