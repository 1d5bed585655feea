#include "broker/carrying.h"

void carry_name(struct courier *courier, struct entity_name *name)
{
    carry_slice(courier, &name->name);
    carry_slice(courier, &name->subscription);
    CARRY(courier, name->is_consumer_group);
}

void carry_source(struct courier *courier, struct source *source)
{
    CARRY(courier, source->entity);
    CARRY(courier, source->subqueue);
    CARRY(courier, source->session_lock);
}

void carry_lock_token(struct courier *courier, struct lock_token *token)
{
    if (!courier_takes(courier)) {
        buffer_append(courier->out, slice_of(token->bytes, sizeof token->bytes));
        return;
    }
    struct slice bytes = take_bytes(&courier->in, sizeof token->bytes);
    if (bytes.ptr) {
        memcpy(token->bytes, bytes.ptr, bytes.len);
    }
}

static void carry_entry(struct courier *courier, struct entry *entry)
{
    CARRY(courier, entry->sequence);
    CARRY(courier, entry->enqueue_sequence);
    CARRY(courier, entry->subqueue);
    CARRY(courier, entry->state);
    CARRY(courier, entry->enqueued_ms);
    CARRY(courier, entry->expires_ms);
    CARRY(courier, entry->deliveries);
    carry_slice(courier, &entry->edits);
    carry_slice(courier, &entry->dead_letter_source);
    carry_slice(courier, &entry->session);
    CARRY(courier, entry->body);
    CARRY(courier, entry->size);
    CARRY(courier, entry->shares_body);
    CARRY(courier, entry->hops);
    CARRY(courier, entry->bound_for);
    CARRY(courier, entry->resubmissions);
    CARRY(courier, entry->timer_ms);
    CARRY(courier, entry->born);
}

struct delivery *carry_deliveries(struct courier *courier, const struct delivery *items,
                                  size_t *count)
{
    struct delivery *deliveries = carry_list(courier, items, count, sizeof *items);
    for (size_t i = 0; i < *count; i++) {
        carry_entry(courier, &deliveries[i].entry);
        carry_slice(courier, &deliveries[i].message);
        CARRY(courier, deliveries[i].locked_until_ms);
        carry_lock_token(courier, &deliveries[i].token);
    }
    return deliveries;
}

void carry_settings(struct courier *courier, struct entity_settings *settings)
{
    if (courier_takes(courier)) {
        entity_settings_take(&courier->in, settings);
    } else {
        entity_settings_put(courier->out, settings);
    }
}

static void carry_counts(struct courier *courier, struct message_counts *counts)
{
    CARRY(courier, counts->active);
    CARRY(courier, counts->scheduled);
    CARRY(courier, counts->dead_letters);
    CARRY(courier, counts->transfer_dead_letters);
}

void carry_description(struct courier *courier, struct entity_description *description)
{
    CARRY(courier, description->number);
    CARRY(courier, description->kind);
    carry_name(courier, &description->name);
    carry_settings(courier, &description->settings);
    CARRY(courier, description->created_ms);
    CARRY(courier, description->updated_ms);
    CARRY(courier, description->accessed_ms);
    CARRY(courier, description->bytes);
    carry_counts(courier, &description->counts);
    CARRY(courier, description->subscription_count);
}

void carry_surveyed_entity(struct courier *courier, struct surveyed_entity *entity)
{
    carry_slice(courier, &entity->path);
    carry_counts(courier, &entity->counts);
    CARRY(courier, entity->number);
    CARRY(courier, entity->kind);
    CARRY(courier, entity->status);
    CARRY(courier, entity->requires_session);
    CARRY(courier, entity->forwards);
    CARRY(courier, entity->partition_count);
    CARRY(courier, entity->bytes);
    CARRY(courier, entity->max_bytes);
    CARRY(courier, entity->traffic.enqueued);
    CARRY(courier, entity->traffic.completed);
    CARRY(courier, entity->traffic.dead_lettered);
    CARRY(courier, entity->traffic.last_taken_ms);
    CARRY(courier, entity->receivers);
    CARRY(courier, entity->locked);
    CARRY(courier, entity->held_sessions);
    CARRY(courier, entity->deferred);
    CARRY(courier, entity->head);
}

void carry_rule(struct courier *courier, struct rule_definition *rule)
{
    if (courier_takes(courier)) {
        rule_definition_take(&courier->in, rule);
    } else {
        rule_definition_put(courier->out, rule);
    }
}
