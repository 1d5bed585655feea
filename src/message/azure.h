/* azure.h: what Service Bus and Event Hubs add to AMQP, and both ends must agree on. */
#pragma once

#include "base/encoding.h"
#include "message/sections.h"

enum {
    MAX_ID_CHARACTERS = 128 /* Of a message id, a session id or a partition key. */
};

#define ANNOTATION_SEQUENCE_NUMBER "x-opt-sequence-number"
#define ANNOTATION_ENQUEUE_SEQUENCE_NUMBER "x-opt-enqueue-sequence-number"
#define ANNOTATION_ENQUEUED_TIME "x-opt-enqueued-time"
#define ANNOTATION_SCHEDULED_TIME "x-opt-scheduled-enqueue-time"
#define ANNOTATION_PARTITION_KEY "x-opt-partition-key"
#define ANNOTATION_OFFSET "x-opt-offset"
#define ANNOTATION_LOCKED_UNTIL "x-opt-locked-until"
#define ANNOTATION_LOCK_TOKEN "x-opt-lock-token"
#define ANNOTATION_DEAD_LETTER_SOURCE "x-opt-deadletter-source"
#define ANNOTATION_MESSAGE_STATE "x-opt-message-state"

/* The application properties that say why a message is a dead letter. */
#define DEAD_LETTER_REASON "DeadLetterReason"
#define DEAD_LETTER_DESCRIPTION "DeadLetterErrorDescription"

/* An event that is sent to a consumer group's dead letters needs the reason, and these. */
#define PARKED_PARTITION "PartitionId"
#define PARKED_SEQUENCE "SequenceNumber"

/* Properties of links. */
#define AZURE_OWNER_LEVEL "com.microsoft:epoch"
#define AZURE_SESSION_TIMEOUT "com.microsoft:timeout"
#define AZURE_SESSION_LOCKED_UNTIL "com.microsoft:locked-until-utc"

/* The condition of a rejection that asks for a dead letter. */
#define AZURE_DEAD_LETTER "com.microsoft:dead-letter"

struct lock_token {
    char bytes[UUID_SIZE];
};

/* A delivery's tag is its lock token in the byte order of a .NET GUID. This turns either into the
 * other. */
struct lock_token azure_swap_token(const char *bytes);

/* .NET counts time in ticks from the year 1. */
int64_t azure_ticks_of_ms(uint64_t wall_ms);
uint64_t azure_ms_of_ticks(int64_t ticks);

/* The one that its sender gave it; NEVER for none. */
uint64_t azure_time_to_live_ms(const struct amqp_message *message);

/* SDKs differ in whether they give a partition's id or a long number as text. */
bool azure_read_whole_number(const struct amqp_value *properties, const char *name, uint64_t *out);

struct slice azure_condition_of(enum rc code);

/* RC_UNAVAILABLE for a condition that it does not know. */
enum rc azure_code_of(struct slice condition);
