#include "broker/forms.h"

#include "broker/carrying.h"
#include "broker/change.h"
#include "broker/mending.h"
#include "broker/standing.h"
#include "broker/surveying.h"
#include "broker/transcript.h"
#include "broker/unshipped.h"

/* Changes */

static void carry_send(struct courier *courier, void *op)
{
    struct send_op *send = op;
    bool has_sequences = send->sequences != NULL;
    CARRY(courier, send->change.trial);
    CARRY(courier, send->entity);
    CARRY(courier, send->via);
    send->messages = carry_slices(courier, send->messages, &send->count);
    carry_consignment(courier, &send->consignment, send->count);
    CARRY(courier, has_sequences);
    if (has_sequences) {
        send->sequences = carry_numbers(courier, send->sequences, &send->count);
    }
}

static void carry_sent(struct courier *courier, void *op)
{
    struct send_op *send = op;
    for (size_t i = 0; send->sequences && i < send->count; i++) {
        CARRY(courier, send->sequences[i]);
    }
}

static void carry_cancel(struct courier *courier, void *op)
{
    struct cancel_op *cancel = op;
    CARRY(courier, cancel->change.trial);
    CARRY(courier, cancel->entity);
    cancel->sequences = carry_numbers(courier, cancel->sequences, &cancel->count);
}

static void carry_settle(struct courier *courier, void *op)
{
    struct settle_op *settle = op;
    CARRY(courier, settle->change.trial);
    carry_source(courier, &settle->source);
    CARRY(courier, settle->action);
    carry_slice(courier, &settle->edits);
    struct lock_token *tokens = carry_list(courier, settle->tokens, &settle->count, sizeof *tokens);
    for (size_t i = 0; i < settle->count; i++) {
        carry_lock_token(courier, &tokens[i]);
    }
    settle->tokens = tokens;
}

static void carry_settled(struct courier *courier, void *op)
{
    CARRY(courier, ((struct settle_op *)op)->locked_until_ms);
}

static void carry_use(struct courier *courier, void *op)
{
    struct session_op *use = op;
    CARRY(courier, use->change.trial);
    carry_source(courier, &use->source);
    CARRY(courier, use->action);
    carry_slice(courier, &use->state);
}

static void carry_used(struct courier *courier, void *op)
{
    struct session_op *use = op;
    CARRY(courier, use->locked_until_ms);
    if (use->action == SESSION_GET_STATE) {
        courier_unload_into(courier, &use->arena);
        carry_slice(courier, &use->state);
    }
}

static void carry_commit(struct courier *courier, void *op)
{
    struct list *changes = &((struct transaction_op *)op)->changes;
    size_t count = changes->count;
    CARRY(courier, count);
    if (!courier_takes(courier)) {
        LIST_EACH (node, changes) {
            struct change *change = CONTAINER_OF(node, struct change, in_transaction);
            put_varint(courier->out, (uint64_t)(change->op.form - broker_forms));
            change->op.form->carry_request(courier, change);
        }
        return;
    }
    while (changes->count < count && !courier->in.failed) {
        size_t form = take_below(&courier->in, CHANGE_FORMS);
        struct change *change = arena_zeroed(courier->arena, broker_forms[form].size);
        change->type = change_types[form];
        broker_forms[form].carry_request(courier, change);
        list_append(changes, &change->in_transaction);
    }
}

/* Receiving */

static void carry_open(struct courier *courier, void *op)
{
    struct open_op *open = op;
    carry_name(courier, &open->name);
    CARRY(courier, open->subqueue);
    CARRY(courier, open->purpose);
}

static void carry_opened(struct courier *courier, void *op)
{
    struct open_op *open = op;
    CARRY(courier, open->entity);
    CARRY(courier, open->max_message_size);
    CARRY(courier, open->kind);
    CARRY(courier, open->hub.number);
    CARRY(courier, open->hub.space);
    CARRY(courier, open->hub.partition_count);
    CARRY(courier, open->hub.created_ms);
    CARRY(courier, open->extent.end);
    CARRY(courier, open->extent.count);
    for (enum message_state state = 0; state < MESSAGE_STATES; state++) {
        CARRY(courier, open->extent.heads[state]);
    }
}

static void carry_waiting(struct courier *courier, struct waiting_op *waiting)
{
    carry_source(courier, &waiting->source);
    CARRY(courier, waiting->wait);
}

static void carry_delivered(struct courier *courier, struct deliveries *deliveries)
{
    courier_unload_into(courier, &deliveries->arena);
    deliveries->items = carry_deliveries(courier, deliveries->items, &deliveries->count);
}

static void carry_receive(struct courier *courier, void *op)
{
    struct receive_op *receive = op;
    carry_waiting(courier, &receive->waiting);
    CARRY(courier, receive->deletes);
    CARRY(courier, receive->max_count);
    CARRY(courier, receive->max_bytes);
}

static void carry_received(struct courier *courier, void *op)
{
    struct receive_op *receive = op;
    CARRY(courier, receive->waiting.wait);
    CARRY(courier, receive->exhausted);
    carry_delivered(courier, &receive->deliveries);
}

static void carry_accept(struct courier *courier, void *op)
{
    struct accept_op *accept = op;
    carry_waiting(courier, &accept->waiting);
    carry_slice(courier, &accept->session);
}

static void carry_accepted(struct courier *courier, void *op)
{
    struct accept_op *accept = op;
    courier_unload_into(courier, &accept->arena);
    carry_slice(courier, &accept->session);
    CARRY(courier, accept->session_lock);
    CARRY(courier, accept->locked_until_ms);
}

static void carry_stop(struct courier *courier, void *op)
{
    struct stop_waiting_op *stop = op;
    carry_source(courier, &stop->source);
    stop->waiting = carry_reference(courier, stop->waiting);
    CARRY(courier, stop->cancels);
}

static void abandon_waiting(void *broker, void *op, void *room)
{
    struct stop_waiting_op *stop = room;
    stop->waiting = op;
    stop->source = stop->waiting->source;
    stop->cancels = true;
    broker_stop_waiting(broker, stop);
}

static void carry_put_back(struct courier *courier, void *op)
{
    struct put_back_op *put_back = op;
    CARRY(courier, put_back->entity);
    put_back->deliveries = carry_deliveries(courier, put_back->deliveries, &put_back->count);
}

static void carry_deferred(struct courier *courier, void *op)
{
    struct receive_deferred_op *receive = op;
    carry_source(courier, &receive->source);
    CARRY(courier, receive->deletes);
    receive->sequences = carry_numbers(courier, receive->sequences, &receive->count);
}

static void carry_deferred_messages(struct courier *courier, void *op)
{
    carry_delivered(courier, &((struct receive_deferred_op *)op)->deliveries);
}

static void carry_peek(struct courier *courier, void *op)
{
    struct peek_op *peek = op;
    carry_source(courier, &peek->source);
    CARRY(courier, peek->from_sequence);
    CARRY(courier, peek->max_count);
}

static void carry_peeked(struct courier *courier, void *op)
{
    carry_delivered(courier, &((struct peek_op *)op)->deliveries);
}

static void carry_purge(struct courier *courier, void *op)
{
    struct purge_op *purge = op;
    carry_source(courier, &purge->source);
    CARRY(courier, purge->enqueued_before_ms);
    CARRY(courier, purge->max_count);
}

static void carry_purged(struct courier *courier, void *op)
{
    CARRY(courier, ((struct purge_op *)op)->count);
}

/* Administration */

static void carry_kept_settings(struct courier *courier, struct entity_op *entity)
{
    const struct setting **kept =
        carry_list(courier, entity->kept, &entity->kept_count, sizeof(void *));
    for (size_t i = 0; i < entity->kept_count; i++) {
        struct slice name = slice_from(kept[i] ? setting_name(kept[i]) : NULL);
        carry_slice(courier, &name);
        if (courier_takes(courier)) {
            kept[i] = setting_named(entity->kind, name);
            courier->in.failed |= kept[i] == NULL;
        }
    }
    entity->kept = kept;
}

static struct rule_definition *carry_rules(struct courier *courier,
                                           const struct rule_definition *items, size_t *count)
{
    struct rule_definition *rules = carry_list(courier, items, count, sizeof *rules);
    for (size_t i = 0; i < *count; i++) {
        carry_rule(courier, &rules[i]);
    }
    return rules;
}

static void carry_administer(struct courier *courier, void *op)
{
    struct entity_op *entity = op;
    bool has_rules = entity->rules != NULL;
    CARRY(courier, entity->action);
    carry_name(courier, &entity->name);
    CARRY(courier, entity->kind);
    CARRY(courier, entity->overlooks_hubs);
    carry_settings(courier, &entity->settings);
    carry_kept_settings(courier, entity);
    CARRY(courier, has_rules);
    if (has_rules) {
        entity->rules = carry_rules(courier, entity->rules, &entity->rule_count);
    }
}

static void carry_administered(struct courier *courier, void *op)
{
    struct entity_op *entity = op;
    courier_unload_into(courier, &entity->arena);
    carry_description(courier, &entity->description);
}

static void carry_page_wanted(struct courier *courier, struct page *page)
{
    CARRY(courier, page->skip);
    CARRY(courier, page->capacity);
}

static void carry_entity_list(struct courier *courier, void *op)
{
    struct list_op *list = op;
    CARRY(courier, list->kind);
    carry_slice(courier, &list->topic);
    carry_page_wanted(courier, &list->page);
}

static void carry_entities(struct courier *courier, void *op)
{
    struct list_op *list = op;
    courier_unload_into(courier, &list->arena);
    CARRY(courier, list->page.more);
    list->entities = carry_list(courier, list->entities, &list->page.count, sizeof *list->entities);
    for (size_t i = 0; i < list->page.count; i++) {
        carry_description(courier, &list->entities[i]);
    }
}

static void carry_rule_op(struct courier *courier, void *op)
{
    struct rule_op *rule = op;
    CARRY(courier, rule->action);
    carry_name(courier, &rule->subscription);
    carry_rule(courier, &rule->rule);
}

static void carry_rule_described(struct courier *courier, void *op)
{
    struct rule_op *rule = op;
    courier_unload_into(courier, &rule->arena);
    carry_rule(courier, &rule->description);
}

static void carry_rule_list(struct courier *courier, void *op)
{
    struct rule_list_op *list = op;
    carry_name(courier, &list->subscription);
    carry_page_wanted(courier, &list->page);
}

static void carry_rules_listed(struct courier *courier, void *op)
{
    struct rule_list_op *list = op;
    courier_unload_into(courier, &list->arena);
    CARRY(courier, list->page.more);
    list->rules = carry_rules(courier, list->rules, &list->page.count);
}

/* Operators */

static void carry_survey(struct courier *courier, void *op)
{
    CARRY(courier, ((struct survey_op *)op)->from_number);
}

static void carry_surveyed(struct courier *courier, void *op)
{
    struct survey_op *step = op;
    courier_unload_into(courier, &step->arena);
    CARRY(courier, step->next_number);
    step->entities = carry_list(courier, step->entities, &step->count, sizeof *step->entities);
    for (size_t i = 0; i < step->count; i++) {
        carry_surveyed_entity(courier, &step->entities[i]);
    }
}

static void carry_mend(struct courier *courier, void *op)
{
    struct mend_op *mend = op;
    CARRY(courier, mend->action);
    carry_source(courier, &mend->source);
    carry_slice(courier, &mend->edits);
    carry_slice(courier, &mend->replacement);
    struct chosen_letter *letters =
        carry_list(courier, mend->letters, &mend->count, sizeof *letters);
    for (size_t i = 0; i < mend->count; i++) {
        CARRY(courier, letters[i].sequence);
        CARRY(courier, letters[i].time_to_live_ms);
        carry_slice(courier, &letters[i].session);
    }
    mend->letters = letters;
}

static void carry_mended(struct courier *courier, void *op)
{
    struct mending_outcome *outcome = &((struct mend_op *)op)->outcome;
    CARRY(courier, outcome->count);
    CARRY(courier, outcome->missing);
    CARRY(courier, outcome->refused);
    carry_failure(courier, &outcome->first_refusal);
}

/* Pairing */

static void carry_pair(struct courier *courier, void *op)
{
    struct pair_op *pair = op;
    CARRY(courier, pair->action);
    carry_terms(courier, &pair->terms);
    carry_slice(courier, &pair->keys);
    carry_progress(courier, &pair->progress);
    CARRY(courier, pair->overwrites);
}

static void carry_paired(struct courier *courier, void *op)
{
    struct pair_op *pair = op;
    courier_unload_into(courier, &pair->arena);
    carry_standing(courier, &pair->standing);
    CARRY(courier, pair->has_changed_role);
    CARRY(courier, pair->position);
    CARRY(courier, pair->arrivals);
    CARRY(courier, pair->load);
}

static void carry_replayed(struct courier *courier, void *op)
{
    CARRY(courier, ((struct replay_op *)op)->draft);
}

DEFINE_SUBMIT(broker_send)
DEFINE_SUBMIT(broker_park)
DEFINE_SUBMIT(broker_cancel_scheduled)
DEFINE_SUBMIT(broker_settle)
DEFINE_SUBMIT(broker_use_session)
DEFINE_SUBMIT(broker_commit)
DEFINE_SUBMIT(broker_open_entity)
DEFINE_SUBMIT(broker_receive)
DEFINE_SUBMIT(broker_accept_session)
DEFINE_SUBMIT(broker_stop_waiting)
DEFINE_SUBMIT(broker_put_back)
DEFINE_SUBMIT(broker_receive_deferred)
DEFINE_SUBMIT(broker_peek)
DEFINE_SUBMIT(broker_purge)
DEFINE_SUBMIT(broker_administer)
DEFINE_SUBMIT(broker_list)
DEFINE_SUBMIT(broker_administer_rule)
DEFINE_SUBMIT(broker_list_rules)
DEFINE_SUBMIT(broker_survey_some)
DEFINE_SUBMIT(broker_mend)
DEFINE_SUBMIT(broker_pair)
DEFINE_SUBMIT(broker_replay)
DEFINE_SUBMIT(broker_take_back)

#define WAITS .abandon = abandon_waiting, .abandon_size = sizeof(struct stop_waiting_op)

const struct op_form broker_forms[BROKER_FORMS] = {
    [FORM_SEND] = {sizeof(struct send_op), submit_broker_send, carry_send, carry_sent},
    [FORM_PARK] = {sizeof(struct send_op), submit_broker_park, carry_send},
    [FORM_CANCEL] = {sizeof(struct cancel_op), submit_broker_cancel_scheduled, carry_cancel},
    [FORM_SETTLE] = {sizeof(struct settle_op), submit_broker_settle, carry_settle, carry_settled},
    [FORM_USE_SESSION] = {sizeof(struct session_op), submit_broker_use_session, carry_use,
                          carry_used, offsetof(struct session_op, arena)},
    [FORM_COMMIT] = {sizeof(struct transaction_op), submit_broker_commit, carry_commit},
    [FORM_OPEN] = {sizeof(struct open_op), submit_broker_open_entity, carry_open, carry_opened},
    [FORM_RECEIVE] = {sizeof(struct receive_op), submit_broker_receive, carry_receive,
                      carry_received, offsetof(struct receive_op, deliveries.arena), WAITS},
    [FORM_ACCEPT_SESSION] = {sizeof(struct accept_op), submit_broker_accept_session, carry_accept,
                             carry_accepted, offsetof(struct accept_op, arena), WAITS},
    [FORM_STOP_WAITING] = {sizeof(struct stop_waiting_op), submit_broker_stop_waiting, carry_stop,
                           .ends_wait = true},
    [FORM_PUT_BACK] = {sizeof(struct put_back_op), submit_broker_put_back, carry_put_back},
    [FORM_RECEIVE_DEFERRED] = {sizeof(struct receive_deferred_op), submit_broker_receive_deferred,
                               carry_deferred, carry_deferred_messages,
                               offsetof(struct receive_deferred_op, deliveries.arena)},
    [FORM_PEEK] = {sizeof(struct peek_op), submit_broker_peek, carry_peek, carry_peeked,
                   offsetof(struct peek_op, deliveries.arena)},
    [FORM_PURGE] = {sizeof(struct purge_op), submit_broker_purge, carry_purge, carry_purged},
    [FORM_ADMINISTER] = {sizeof(struct entity_op), submit_broker_administer, carry_administer,
                         carry_administered, offsetof(struct entity_op, arena)},
    [FORM_LIST] = {sizeof(struct list_op), submit_broker_list, carry_entity_list, carry_entities,
                   offsetof(struct list_op, arena)},
    [FORM_ADMINISTER_RULE] = {sizeof(struct rule_op), submit_broker_administer_rule, carry_rule_op,
                              carry_rule_described, offsetof(struct rule_op, arena)},
    [FORM_LIST_RULES] = {sizeof(struct rule_list_op), submit_broker_list_rules, carry_rule_list,
                         carry_rules_listed, offsetof(struct rule_list_op, arena)},
    [FORM_SURVEY] = {sizeof(struct survey_op), submit_broker_survey_some, carry_survey,
                     carry_surveyed, offsetof(struct survey_op, arena)},
    [FORM_MEND] = {sizeof(struct mend_op), submit_broker_mend, carry_mend, carry_mended},
    [FORM_PAIR] = {sizeof(struct pair_op), submit_broker_pair, carry_pair, carry_paired,
                   offsetof(struct pair_op, arena)},
    [FORM_REPLAY] = {sizeof(struct replay_op), submit_broker_replay, carry_replay, carry_replayed},
    [FORM_TAKE_BACK] = {sizeof(struct take_back_op), submit_broker_take_back, carry_take_back},
};
