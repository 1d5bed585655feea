#include "broker/arrival.h"

#include "broker/bodies.h"
#include "broker/entity.h"
#include "broker/entries.h"
#include "broker/transcribing.h"
#include "message/edits.h"
#include "message/encode.h"

/* A subscription's copy of a message. It lives in the turn's arena. */
struct copy {
    struct list_node node;
    struct entity *subscription;
    struct slice edits;
    const char *failure; /* Why a rule could not be evaluated; NULL if all could. */
};

void arrival_read(struct arrival *out, struct entity *entity, struct slice bytes)
{
    struct err checked_when_sent;
    out->entity = entity;
    out->bytes = bytes;
    out->hops = 0;
    out->resubmissions = 0;
    out->dead_letter_source = SLICE_NONE;
    out->born = transcript_birth(entity->broker);
    out->verdict = SLICE_NONE;
    amqp_message_split(bytes, &out->message, &checked_when_sent);
    if (entity->kind == ENTITY_TOPIC || entity->settings.requires_session ||
        entity->settings.detects_duplicates) {
        amqp_fields(&out->message.properties, out->fields, PROPERTY_FIELDS);
    }
}

static struct slice session_of(const struct arrival *arrival, struct slice edits)
{
    struct amqp_value id = arrival->fields[PROPERTY_GROUP_ID];
    edits_find_field(edits, PROPERTY_GROUP_ID, &id);
    return amqp_text(&id);
}

enum rc arrival_check(const struct arrival *arrival, struct err *err)
{
    if (arrival->entity->settings.requires_session && !session_of(arrival, SLICE_NONE).ptr) {
        return err_set(err, RC_FORBIDDEN,
                       "'%s' requires sessions, and the message has no SessionId",
                       arrival->entity->path);
    }
    return RC_OK;
}

uint64_t arrival_due_ms(const struct arrival *arrival)
{
    struct amqp_value due = amqp_lookup(&arrival->message.annotations, ANNOTATION_SCHEDULED_TIME);
    return due.type == AMQP_TIMESTAMP && (int64_t)due.number > 0 ? due.number : 0;
}

static uint64_t time_to_live_of(const struct arrival *arrival)
{
    return min_u64(azure_time_to_live_ms(&arrival->message),
                   arrival->entity->settings.time_to_live_ms);
}

uint64_t expiry_in(struct entity *entity, const struct turn *turn, uint64_t time_to_live_ms,
                   struct slice edits)
{
    edits_find_time_to_live(edits, &time_to_live_ms);
    uint64_t limit_ms =
        min_u64(entity->settings.time_to_live_ms, owner_of(entity)->settings.time_to_live_ms);
    uint64_t ms = min_u64(time_to_live_ms, limit_ms);
    /* SDKs cannot show a later time than the end of the year 9999. */
    const uint64_t last_ms = 253402300799999;
    return ms > last_ms - turn->now_ms ? NEVER : turn->now_ms + ms;
}

static struct entry entry_for(const struct arrival *arrival, const struct turn *turn,
                              uint64_t sequence)
{
    return (struct entry){
        .sequence = sequence,
        .enqueue_sequence = sequence,
        .enqueued_ms = turn->now_ms,
        .expires_ms = NEVER,
        .dead_letter_source = arrival->dead_letter_source,
        .body = sequence,
        .size = arrival->bytes.len,
        .hops = arrival->hops,
        .resubmissions = arrival->resubmissions,
        .born = arrival->born,
    };
}

static void store_alone(const struct arrival *arrival, struct turn *turn, struct entry *entry)
{
    body_store(owner_of(arrival->entity), turn, entry, arrival->bytes, 1);
    entry_insert(arrival->entity, turn, entry);
}

/* Topics */

static void add_copy(struct list *copies, struct turn *turn, struct copy copy)
{
    struct copy *added = arena_alloc(&turn->arena, sizeof *added);
    *added = copy;
    list_append(copies, &added->node);
}

static enum rc add_acted_copy(struct list *copies, struct turn *turn, struct entity *subscription,
                              const struct subscription_rule *rule,
                              const struct rule_subject *subject, struct err *err)
{
    struct buffer edits = {0};
    /* First, so that the action can override it. */
    edits_set_property(&edits, SLICE("RuleName"));
    amqp_put_string(&edits, rule->definition.name);
    enum rc rc = rule_act(rule->compiled, subject, &edits, err);
    if (rc == RC_OK && edits.len > MAX_EDITS_SIZE) {
        rc = err_set(err, RC_INVALID, "its action sets over %d bytes", MAX_EDITS_SIZE);
    }
    if (rc == RC_OK) {
        struct slice kept = arena_copy(&turn->arena, buffer_slice(&edits));
        add_copy(copies, turn, (struct copy){.subscription = subscription, .edits = kept});
    }
    buffer_free(&edits);
    return rc;
}

/* The matching rules without actions give one copy together, and each with an action its own. */
static void choose_copies(struct list *copies, struct turn *turn, struct entity *subscription,
                          const struct rule_subject *subject)
{
    bool has_plain_copy = false;
    const char *failure = NULL;
    for (struct map_node *node = map_first(&subscription->rules); node; node = map_next(node)) {
        const struct subscription_rule *rule =
            CONTAINER_OF(node, struct subscription_rule, by_name);
        bool matches = false;
        struct err err;
        enum rc rc = rule_matches(rule->compiled, subject, &matches, &err);
        if (rc == RC_OK && matches && rule->definition.action.len > 0) {
            rc = add_acted_copy(copies, turn, subscription, rule, subject, &err);
        } else if (rc == RC_OK && matches && !has_plain_copy) {
            add_copy(copies, turn, (struct copy){.subscription = subscription});
            has_plain_copy = true;
        }
        if (rc != RC_OK && !failure) {
            err_prefix(&err, "the rule '%.*s'", SLICE_ARG(rule->definition.name));
            failure = arena_copy(&turn->arena, slice_from(err.text)).ptr;
        }
    }
    if (failure && subscription->settings.dead_letters_filter_errors) {
        add_copy(copies, turn, (struct copy){.subscription = subscription, .failure = failure});
    }
}

static void store_copy(const struct arrival *arrival, struct turn *turn, const struct copy *copy,
                       struct entry entry, uint64_t ttl_ms)
{
    struct entity *subscription = copy->subscription;
    entry.sequence = subscription->next_sequence++;
    entry.edits = copy->edits;
    entry.expires_ms = expiry_in(subscription, turn, ttl_ms, copy->edits);
    if (subscription->settings.requires_session) {
        entry.session = session_of(arrival, copy->edits);
    }
    if (arrival->verdict.ptr) {
        entry.subqueue = SUBQUEUE_DEAD_LETTERS;
        entry_edit(&entry, turn, arrival->verdict);
    } else if (copy->failure) {
        entry.subqueue = SUBQUEUE_DEAD_LETTERS;
        entry_give_reason(&entry, turn, "FilterEvaluationException", copy->failure);
    } else if (subscription->settings.requires_session && !entry.session.ptr) {
        entry.subqueue = SUBQUEUE_DEAD_LETTERS;
        entry_give_reason(&entry, turn, transfer_failure_reason(RC_FORBIDDEN),
                          "The subscription requires sessions, and the message has no SessionId.");
    }
    subscription->traffic.enqueued++;
    subscription->traffic.dead_lettered += entry.subqueue != SUBQUEUE_ACTIVE;
    entry_insert(subscription, turn, &entry);
}

static void publish(const struct arrival *arrival, struct turn *turn, struct entry *entry)
{
    struct arena scratch = {0};
    struct rule_subject subject = {
        .message = &arrival->message,
        .fields = arrival->fields,
        .sequence = entry->sequence,
        .enqueued_ms = entry->enqueued_ms,
        .time_to_live_ms = time_to_live_of(arrival),
        .size = arrival->bytes.len,
        .arena = &scratch,
    };
    struct list copies = {0};
    LIST_EACH (node, &arrival->entity->subscriptions) {
        if (!(subscription_at(node)->settings.status & STATUS_SEND_DISABLED)) {
            choose_copies(&copies, turn, subscription_at(node), &subject);
        }
    }
    arena_free(&scratch);
    /* Rules that match nothing write nothing, yet must count toward the length of the turn. */
    turn->other_bytes += arrival->entity->rule_count * sizeof(struct copy);
    entity_touch(arrival->entity, true);
    if (copies.count == 0) {
        return;
    }
    entry->shares_body = copies.count > 1;
    body_store(arrival->entity, turn, entry, arrival->bytes, copies.count);
    LIST_EACH (node, &copies) {
        store_copy(arrival, turn, CONTAINER_OF(node, struct copy, node), *entry,
                   subject.time_to_live_ms);
    }
}

void arrival_enqueue(const struct arrival *arrival, struct turn *turn, uint64_t sequence)
{
    struct entry entry = entry_for(arrival, turn, sequence);
    entity_access(arrival->entity, turn);
    arrival->entity->traffic.enqueued++;
    if (arrival->entity->kind == ENTITY_TOPIC) {
        publish(arrival, turn, &entry);
        return;
    }
    entry.expires_ms =
        expiry_in(arrival->entity, turn, azure_time_to_live_ms(&arrival->message), SLICE_NONE);
    if (arrival->entity->settings.requires_session) {
        entry.session = session_of(arrival, SLICE_NONE);
    }
    store_alone(arrival, turn, &entry);
}

void arrival_schedule(const struct arrival *arrival, struct turn *turn, uint64_t sequence)
{
    struct entry entry = entry_for(arrival, turn, sequence);
    entry.state = MESSAGE_SCHEDULED;
    entry.timer_ms = arrival_due_ms(arrival);
    entity_access(arrival->entity, turn);
    store_alone(arrival, turn, &entry);
}

void arrival_keep_undelivered(const struct arrival *arrival, struct turn *turn, uint64_t sequence,
                              uint64_t bound_for, const struct err *cause)
{
    struct entry entry = entry_for(arrival, turn, sequence);
    entry.subqueue = SUBQUEUE_TRANSFER_DEAD_LETTERS;
    entry.bound_for = bound_for;
    entry_give_reason(&entry, turn, transfer_failure_reason(cause->code), cause->text);
    store_alone(arrival, turn, &entry);
}

static struct entry new_letter(const struct arrival *arrival, const struct turn *turn)
{
    struct entity *entity = arrival->entity;
    struct entry entry = entry_for(arrival, turn, entity->next_sequence++);
    entry.subqueue = SUBQUEUE_DEAD_LETTERS;
    entry.body = entity->topic ? entity->topic->next_sequence++ : entry.sequence;
    entity->traffic.dead_lettered++;
    return entry;
}

void arrival_park(const struct arrival *arrival, struct turn *turn)
{
    struct entry entry = new_letter(arrival, turn);
    store_alone(arrival, turn, &entry);
}

void arrival_take_back(struct arrival *arrival, struct turn *turn, const struct entry *letter)
{
    struct entity *entity = arrival->entity;
    if (entity->kind == ENTITY_TOPIC) {
        arrival->verdict = letter->edits;
        arrival_enqueue(arrival, turn, entity->next_sequence++);
        return;
    }
    struct entry entry = new_letter(arrival, turn);
    entry.subqueue = letter->bound_for != 0 ? SUBQUEUE_TRANSFER_DEAD_LETTERS : entry.subqueue;
    entry.bound_for = letter->bound_for;
    entry.enqueued_ms = letter->enqueued_ms;
    entry.deliveries = letter->deliveries;
    entry.resubmissions = letter->resubmissions;
    entry.edits = letter->edits;
    if (entity->settings.requires_session) {
        entry.session = session_of(arrival, entry.edits);
    }
    entity_access(entity, turn);
    store_alone(arrival, turn, &entry);
}

const char *transfer_failure_reason(enum rc code)
{
    switch (code) {
    case RC_NOT_FOUND:
        return "MessagingEntityNotFound";
    case RC_DISABLED:
        return "MessagingEntityDisabled";
    case RC_QUOTA:
        return "QuotaExceeded";
    case RC_FORBIDDEN:
        return "Session ID is null";
    default:
        return "MaxTransferHopCountExceeded";
    }
}
