#include "servicebus/atom/layouts.h"

/* Each kind's elements, in the order in which Azure writes them. Holdfast's own come last. */
static const char *const queue_elements[] = {
    "LockDuration",
    "MaxSizeInMegabytes",
    "RequiresDuplicateDetection",
    "RequiresSession",
    "DefaultMessageTimeToLive",
    "DeadLetteringOnMessageExpiration",
    "DuplicateDetectionHistoryTimeWindow",
    "MaxDeliveryCount",
    "EnableBatchedOperations",
    "SizeInBytes",
    "MessageCount",
    "IsAnonymousAccessible",
    "AuthorizationRules",
    "Status",
    "ForwardTo",
    "CreatedAt",
    "UpdatedAt",
    "AccessedAt",
    "UserMetadata",
    "SupportOrdering",
    "CountDetails",
    "AutoDeleteOnIdle",
    "EnablePartitioning",
    "EntityAvailabilityStatus",
    "ForwardDeadLetteredMessagesTo",
    "EnableExpress",
    "MaxMessageSizeInKilobytes",
};
static const char *const topic_elements[] = {
    "DefaultMessageTimeToLive",
    "MaxSizeInMegabytes",
    "RequiresDuplicateDetection",
    "DuplicateDetectionHistoryTimeWindow",
    "EnableBatchedOperations",
    "SizeInBytes",
    "FilteringMessagesBeforePublishing",
    "IsAnonymousAccessible",
    "AuthorizationRules",
    "Status",
    "CreatedAt",
    "UpdatedAt",
    "AccessedAt",
    "UserMetadata",
    "SupportOrdering",
    "CountDetails",
    "SubscriptionCount",
    "AutoDeleteOnIdle",
    "EnablePartitioning",
    "EntityAvailabilityStatus",
    "EnableSubscriptionPartitioning",
    "EnableExpress",
    "MaxMessageSizeInKilobytes",
};
static const char *const subscription_elements[] = {
    "LockDuration",
    "RequiresSession",
    "DefaultMessageTimeToLive",
    "DeadLetteringOnMessageExpiration",
    "DeadLetteringOnFilterEvaluationExceptions",
    "DefaultRuleDescription",
    "MessageCount",
    "MaxDeliveryCount",
    "EnableBatchedOperations",
    "Status",
    "ForwardTo",
    "CreatedAt",
    "UpdatedAt",
    "AccessedAt",
    "CountDetails",
    "UserMetadata",
    "ForwardDeadLetteredMessagesTo",
    "AutoDeleteOnIdle",
    "EntityAvailabilityStatus",
};
static const char *const hub_elements[] = {
    "MessageRetentionInDays",
    "AuthorizationRules",
    "Status",
    "CreatedAt",
    "UpdatedAt",
    "UserMetadata",
    "PartitionCount",
    "PartitionIds",
    "EntityAvailabilityStatus",
    "RetentionTime",
    "RetentionSizeInMegabytes",
    "MaxMessageSizeInKilobytes",
    "MaxSizeInMegabytes",
};
static const char *const group_elements[] = {
    "CreatedAt", "UpdatedAt", "UserMetadata", "LockDuration", "DeadLetterMessageCount",
};

/* Azure's clients cannot send back Holdfast's own elements, and a default retention could drop
 * events that nobody asked to drop. */
static const char *const kept_of_hub[] = {
    "PartitionCount",     "RetentionTime", "RetentionSizeInMegabytes", "MaxMessageSizeInKilobytes",
    "MaxSizeInMegabytes",
};
static const char *const kept_of_group[] = {"LockDuration"};

#define COUNTED(names) (names), COUNT_OF(names)

const struct layout *layout_of(enum entity_kind kind)
{
    static const struct layout layouts[ENTITY_KINDS] = {
        [ENTITY_QUEUE] = {"QueueDescription", "Queues", COUNTED(queue_elements)},
        [ENTITY_TOPIC] = {"TopicDescription", "Topics", COUNTED(topic_elements)},
        [ENTITY_SUBSCRIPTION] = {"SubscriptionDescription", "Subscriptions",
                                 COUNTED(subscription_elements)},
        [ENTITY_HUB] = {"EventHubDescription", "EventHubs", COUNTED(hub_elements),
                        COUNTED(kept_of_hub)},
        [ENTITY_CONSUMER_GROUP] = {"ConsumerGroupDescription", "ConsumerGroups",
                                   COUNTED(group_elements), COUNTED(kept_of_group)},
    };
    return &layouts[kind];
}
