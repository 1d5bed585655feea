/* broker.h: the entities of one namespace, all on one shard. Hubs' events are in the streams.
 * Each request, in administration.h and messaging.h, is an op: fill in its arguments, op.reply_to
 * and op.done, and hand it over from any thread. What it points to must last until it is answered.
 * Results that vary in size are put in the op's arena, which the submitter frees. */
#pragma once

#include "broker/settings.h"
#include "shard/shard.h"

struct broker;
struct streams;

/* Blocks. Borrows the host and the streams, which it keeps told of its hubs unless they are NULL.
 */
enum rc broker_open(const struct shard_host *host, uint32_t shard, struct streams *streams,
                    struct broker **out, struct err *err);

/* Call once the host's pools have been freed. Accepts NULL. */
void broker_close(struct broker *broker);

/* Case never matters in a name. */
struct entity_name {
    struct slice name;         /* Of a queue, topic or hub. */
    struct slice subscription; /* Absent unless it names a subscription or a consumer group. */
    bool is_consumer_group;
};

/* Whether the name has the form that such an entity's has. */
static inline bool entity_name_suits(struct entity_name name, enum entity_kind kind)
{
    return entity_kind_has_parent(kind) == (name.subscription.ptr != NULL) &&
           (kind == ENTITY_CONSUMER_GROUP) == name.is_consumer_group;
}

/* Such as "t/Subscriptions/s". The caller frees it. */
char *entity_name_path(struct entity_name name);

/* The reverse, for the path of a consumer group that exists. It borrows the path. */
struct entity_name entity_name_of_group(struct slice path);

/* Visits the committed access rules of the queue or topic with that name, or of all of them if the
 * name is absent, until `visit` returns false. Any thread may call; it never waits for a commit. */
void broker_visit_access_rules(struct broker *broker, struct slice name,
                               bool (*visit)(void *context, struct slice entity,
                                             const struct access_rule *rule),
                               void *context);

/* Changes whenever those rules do. Any thread may call. */
uint64_t broker_access_version(struct broker *broker);

/* Fails while this node may have missed a change to them. Any thread may call. */
enum rc broker_check_access_rules(struct broker *broker, struct err *err);

/* SDKs recognise a missing entity by this wording. */
#define ENTITY_NOT_FOUND_START "The messaging entity '"
enum rc entity_not_found(struct slice path, struct err *err);
