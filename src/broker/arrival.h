/* arrival.h: a message on its way into a queue or topic, whether it was sent, forwarded or has come
 * due. Private to this folder. */
#pragma once

#include "broker/state.h"

/* It borrows the message. */
struct arrival {
    struct entity *entity;
    struct slice bytes;
    struct amqp_message message;
    struct amqp_value fields[PROPERTY_FIELDS]; /* Read only where the entity has a use for them. */
    uint64_t hops;
    uint64_t resubmissions;
    struct slice dead_letter_source;
    uint64_t born;        /* Now, unless it has been in the namespace before. */
    struct slice verdict; /* If present, the edits with which a topic's copies are dead letters. */
};

void arrival_read(struct arrival *out, struct entity *entity, struct slice bytes);

/* Whether the entity takes this particular message. */
enum rc arrival_check(const struct arrival *arrival, struct err *err);

/* When it asks to be enqueued; 0 if it does not. */
uint64_t arrival_due_ms(const struct arrival *arrival);

/* Each stores it under a sequence number that was taken from the entity. */
void arrival_enqueue(const struct arrival *arrival, struct turn *turn, uint64_t sequence);
void arrival_schedule(const struct arrival *arrival, struct turn *turn, uint64_t sequence);
void arrival_keep_undelivered(const struct arrival *arrival, struct turn *turn, uint64_t sequence,
                              uint64_t bound_for, const struct err *cause);

/* Stores it as a consumer group's dead letter. */
void arrival_park(const struct arrival *arrival, struct turn *turn);

/* Stores it as a dead letter that is like that one, which a partner never shipped. A topic's, which
 * was scheduled, goes to the subscriptions whose rules take it. */
void arrival_take_back(struct arrival *arrival, struct turn *turn, const struct entry *letter);

/* When a message that comes now expires in that queue or subscription. A rule's edits may replace
 * the time to live that it came with. */
uint64_t expiry_in(struct entity *entity, const struct turn *turn, uint64_t time_to_live_ms,
                   struct slice edits);

/* Azure's word for why a message could not be passed on. */
const char *transfer_failure_reason(enum rc code);
