#include "letters/returns.h"

#include "base/report.h"
#include "broker/mending.h"
#include "broker/pairing.h"
#include "broker/shelves.h"
#include "broker/survey.h"
#include "message/edits.h"
#include "outbox/delivery.h"

#include <xxhash.h>

enum {
    EVENTS_PER_RUN = 256
};
static const uint64_t WATCH_INTERVAL_MS = SECOND_MS;

/* Like the outbox's sources, among which its receipts are kept, it is a hash that is not 0. */
static uint64_t source_of(const struct open_op *group)
{
    return max_u64(XXH3_64bits_withSeed(RESUBMITTED_FOR, strlen(RESUBMITTED_FOR), group->entity),
                   1);
}

/* The partition is the one that it was parked from, which was checked then. */
static struct parcel parcel_of(const struct delivery *event, struct arena *arena)
{
    struct parcel parcel = {event->entry.sequence};
    struct amqp_message message;
    struct err checked_when_sent;
    struct buffer edited = {0};
    amqp_message_split(event->message, &message, &checked_when_sent);
    azure_read_whole_number(&message.application_properties, PARKED_PARTITION, &parcel.partition);
    edits_write_message(&edited, &message, event->entry.edits);
    parcel.message = arena_copy(arena, buffer_slice(&edited));
    buffer_free(&edited);
    return parcel;
}

static enum rc deliver_run(const struct namespace *space, const struct open_op *group,
                           struct deliveries *run, struct err *err)
{
    struct parcel *parcels = arena_alloc(&run->arena, run->count * sizeof *parcels);
    struct chosen_letter *delivered = arena_alloc(&run->arena, run->count * sizeof *delivered);
    for (size_t i = 0; i < run->count; i++) {
        parcels[i] = parcel_of(&run->items[i], &run->arena);
        delivered[i] = (struct chosen_letter){parcels[i].number};
    }
    struct destination hub = {space, {.kind = ENTITY_HUB, .hub = group->hub}};
    TRY(destination_deliver(&hub, source_of(group), 0, parcels, run->count, err));
    struct mend_op forget = {.action = MEND_DELETE,
                             .source = {group->entity, SUBQUEUE_ACTIVE},
                             .letters = delivered,
                             .count = run->count};
    SHARD_AWAIT(&forget.op, broker_mend(space->broker, &forget));
    *err = forget.op.err;
    return err->code;
}

/* A receipt covers every lower number, so runs go from the head, and stop at the first failure. */
enum rc returns_deliver(const struct namespace *space, struct entity_name group, struct err *err)
{
    struct open_op opened;
    TRY(broker_locate(space->broker, group, SUBQUEUE_ACTIVE, &opened, err));
    struct shelf_walk walk = {space->broker, &opened};
    struct deliveries run = {0};
    enum rc rc = RC_OK;
    while (rc == RC_OK && walk.from_sequence != NEVER) {
        walk.batch_size = EVENTS_PER_RUN;
        rc = shelf_walk_next(&walk, &run, err);
        if (rc == RC_OK && run.count > 0) {
            rc = deliver_run(space, &opened, &run, err);
        }
    }
    arena_free(&run.arena);
    return rc;
}

/* One group's failure does not keep the others waiting. It is left in `failure`. */
static void deliver_all(const struct namespace *space, struct err *failure)
{
    struct entity_survey survey;
    struct err err;
    if (broker_survey(space->broker, &survey, &err) != RC_OK) {
        *failure = err;
    }
    for (size_t i = 0; i < survey.count; i++) {
        const struct surveyed_entity *entity = &survey.entities[i];
        if (entity->kind == ENTITY_CONSUMER_GROUP && entity->counts.active > 0 &&
            returns_deliver(space, entity_name_of_group(entity->path), &err) != RC_OK) {
            err_prefix(&err, "%.*s", SLICE_ARG(entity->path));
            *failure = err;
        }
    }
    entity_survey_free(&survey);
}

static void look(struct alarm *alarm)
{
    struct returns_watch *watch = CONTAINER_OF(alarm, struct returns_watch, alarm);
    struct err failure = {RC_OK};
    for (size_t i = 0; i < watch->namespaces->count; i++) {
        const struct namespace *space = &watch->namespaces->items[i];
        bool has_news = broker_take_news_of_returns(space->broker) || watch->is_failing;
        if (has_news && broker_serves(space->broker)) {
            deliver_all(space, &failure);
        }
    }
    if (failure.code != RC_OK && !watch->is_failing) {
        report(SEVERITY_WARNING, "resubmitted events are waiting for their hub: %s", failure.text);
    }
    watch->is_failing = failure.code != RC_OK;
    pool_set_alarm(watch->pool, alarm, WATCH_INTERVAL_MS);
}

void returns_watch_start(struct returns_watch *watch, struct pool *pool,
                         const struct namespaces *namespaces)
{
    *watch = (struct returns_watch){{.ring = look}, pool, namespaces};
    pool_set_alarm(pool, &watch->alarm, 0);
}
