#include "monitor/metrics.h"

static double value_if(bool is_present, uint64_t value)
{
    return is_present ? (double)value : NO_VALUE;
}

static void write_standing(struct exposition *exposition, const struct observation *observation)
{
    static const struct metric metrics[] = {
        {"holdfast_draining", GAUGE, "1 while the region has been taken out of rotation."},
        {"holdfast_sample_age_seconds", GAUGE, "How old the rest of the region's metrics are."},
        {"holdfast_sample_complete", GAUGE, "0 if some of them are missing, or overdue."},
    };
    const struct sample *sample = observation->sample;
    const double values[COUNT_OF(metrics)] = {
        observation->is_draining,
        seconds_of(observation->vitals.taken_ms - sample->taken_ms),
        sample->failure.code == RC_OK && !observation->is_stale,
    };
    exposition_begin_table(exposition, metrics, COUNT_OF(metrics));
    exposition_add_row(exposition, NO_LABELS, values);
    exposition_end_table(exposition);
}

static const struct metric entity_metrics[] = {
    {"holdfast_active_messages", GAUGE, "Messages that are ready, locked or deferred."},
    {"holdfast_oldest_message_age_seconds", GAUGE, "How long the first that is ready has waited."},
    {"holdfast_scheduled_messages", GAUGE, "Messages that are not yet due."},
    {"holdfast_dead_letters", GAUGE, "Dead letters, with those of failed transfers."},
    {"holdfast_entity_size_bytes", GAUGE, "What a queue, topic or hub holds, apart from events."},
    {"holdfast_entity_max_size_bytes", GAUGE, "What it may hold."},
    {"holdfast_incoming_messages_total", COUNTER, "Messages enqueued, or events sent to a hub."},
    {"holdfast_completed_messages_total", COUNTER, "Messages completed, or events checkpointed."},
    {"holdfast_busy_workers", GAUGE,
     "Messages or sessions that are locked, or partitions' owners."},
    {"holdfast_recommended_workers", GAUGE, "Workers to keep up, and catch up within a minute."},
};

static void add_entity(struct exposition *exposition, const struct entity_sample *entity)
{
    const struct surveyed_entity *facts = &entity->facts;
    const struct flow *flow = &entity->flow;
    bool is_hub = facts->kind == ENTITY_HUB;
    bool is_group = facts->kind == ENTITY_CONSUMER_GROUP;
    bool is_read = facts->kind == ENTITY_QUEUE || facts->kind == ENTITY_SUBSCRIPTION;
    bool has_parent = entity_kind_has_parent(facts->kind);
    const double values[COUNT_OF(entity_metrics)] = {
        value_if(is_read, facts->counts.active),
        is_read ? seconds_of(entity->oldest_ms) : NO_VALUE,
        value_if(!has_parent && !is_hub, facts->counts.scheduled),
        value_if(is_read || is_group, dead_letters_of(entity)),
        value_if(!has_parent, facts->bytes),
        value_if(!has_parent, facts->max_bytes),
        is_hub ? value_if(entity->has_events, entity->events)
               : value_if(!is_group, facts->traffic.enqueued),
        value_if(entity->has_flow && !entity->is_unused, flow->last.completed),
        value_if(entity->has_flow, flow->last.workers),
        value_if(entity->has_flow, flow_recommend_workers(flow, DEFAULT_CATCH_UP_MS)),
    };
    struct slice kind =
        is_group ? SLICE("consumerGroup") : slice_from(entity_kind_name(facts->kind));
    exposition_add_row(
        exposition,
        LABELS({"namespace", entity->space->name}, {"entity", facts->path}, {"kind", kind}),
        values);
}

static void write_entities(struct exposition *exposition, const struct sample *sample)
{
    exposition_begin_table(exposition, entity_metrics, COUNT_OF(entity_metrics));
    LIST_EACH (node, &sample->entities) {
        add_entity(exposition, entity_sample_at(node));
    }
    exposition_end_table(exposition);
}

static void add_partitions(struct exposition *exposition, const struct entity_sample *group)
{
    for (uint64_t index = 0; index < group->facts.partition_count; index++) {
        const struct partition_sample *partition = &group->partitions[index];
        const double values[] = {(double)partition->lag, seconds_of(partition->lag_ms)};
        char digits[DECIMAL_MAX_SIZE];
        exposition_add_row(exposition,
                           LABELS({"namespace", group->space->name}, {"entity", group->facts.path},
                                  {"partition", decimal_of(index, digits)}),
                           values);
    }
}

/* A group that nobody uses would seem to be further behind with every event. */
static void write_partitions(struct exposition *exposition, const struct sample *sample)
{
    static const struct metric metrics[] = {
        {"holdfast_consumer_lag_events", GAUGE, "Retained events after the group's checkpoint."},
        {"holdfast_consumer_lag_seconds", GAUGE, "The age of the oldest of them."},
    };
    exposition_begin_table(exposition, metrics, COUNT_OF(metrics));
    LIST_EACH (node, &sample->entities) {
        const struct entity_sample *entity = entity_sample_at(node);
        if (entity->has_flow && entity->partitions && !entity->is_unused) {
            add_partitions(exposition, entity);
        }
    }
    exposition_end_table(exposition);
}

void metrics_write_payer(struct buffer *out, const struct container_sample *sampled)
{
    buffer_append(out, sampled->database->settings.name);
    if (sampled->container->throughput.units_per_second > 0 ||
        sampled->database->throughput.units_per_second == 0) {
        buffer_byte(out, '/');
        buffer_append(out, sampled->container->settings.name);
    }
}

static void add_provision(struct exposition *exposition, struct slice payer,
                          const struct resource *resource)
{
    uint64_t units = resource->throughput.units_per_second;
    exposition_add_row(exposition, LABELS({"payer", payer}), &(double){value_if(units > 0, units)});
}

static void write_provisions(struct exposition *exposition, const struct sample *sample)
{
    static const struct metric metric = {"holdfast_provisioned_request_units", GAUGE,
                                         "Request units a second, or the maximum of autoscale."};
    struct buffer payer = {0};
    exposition_begin_table(exposition, &metric, 1);
    for (size_t i = 0; i < sample->resources.count; i++) {
        const struct resource *resource = sample->resources.members[i];
        if (resource->kind == RESOURCE_DATABASE) {
            add_provision(exposition, resource->settings.name, resource);
        }
    }
    LIST_EACH (node, &sample->containers) {
        payer.len = 0;
        metrics_write_payer(&payer, container_sample_at(node));
        add_provision(exposition, buffer_slice(&payer), container_sample_at(node)->container);
    }
    exposition_end_table(exposition);
    buffer_free(&payer);
}

static void write_outboxes(struct exposition *exposition, const struct sample *sample)
{
    static const struct metric metrics[] = {
        {"holdfast_outbox_waiting_records", GAUGE, "Records that have yet to be sent."},
        {"holdfast_outbox_oldest_age_seconds", GAUGE, "How long the oldest of them has waited."},
        {"holdfast_outbox_parked_records", GAUGE, "Records that could not be delivered."},
    };
    exposition_begin_table(exposition, metrics, COUNT_OF(metrics));
    LIST_EACH (node, &sample->containers) {
        const struct container_sample *sampled = container_sample_at(node);
        const double values[COUNT_OF(metrics)] = {
            (double)sampled->outbox.waiting,
            seconds_of(sampled->outbox_age_ms),
            (double)sampled->outbox.parked,
        };
        if (sampled->has_outbox) {
            exposition_add_row(exposition,
                               LABELS({"database", sampled->database->settings.name},
                                      {"container", sampled->container->settings.name}),
                               values);
        }
    }
    exposition_end_table(exposition);
}

static void write_links(struct exposition *exposition, const struct sample *sample)
{
    static const struct metric metrics[] = {
        {"holdfast_replication_lag_seconds", GAUGE, "How far behind another region this one is."},
        {"holdfast_replication_connected", GAUGE, "1 while it is following that region."},
    };
    exposition_begin_table(exposition, metrics, COUNT_OF(metrics));
    for (const struct link_sample *link = sample->links; link < sample->links + sample->link_count;
         link++) {
        const double values[COUNT_OF(metrics)] = {seconds_of(link->lag_ms), link->is_connected};
        exposition_add_row(exposition, LABELS({"from", slice_from(link->from)}), values);
    }
    exposition_end_table(exposition);
}

static void write_backups(struct exposition *exposition, const struct sample *sample)
{
    static const struct metric metrics[] = {
        {"holdfast_backup_age_seconds", GAUGE, "How old the last complete backup is."},
        {"holdfast_backup_interval_seconds", GAUGE, "How often its command takes one."},
    };
    const double values[COUNT_OF(metrics)] = {
        sample->has_backup ? seconds_of(sample->backup_age_ms) : NO_VALUE,
        sample->backup_interval_ms > 0 ? seconds_of(sample->backup_interval_ms) : NO_VALUE,
    };
    exposition_begin_table(exposition, metrics, COUNT_OF(metrics));
    exposition_add_row(exposition, NO_LABELS, values);
    exposition_end_table(exposition);
}

static void write_pairs(struct exposition *exposition, const struct sample *sample)
{
    static const struct metric metrics[] = {
        {"holdfast_pairing_active", GAUGE, "1 while this region serves the paired namespace."},
        {"holdfast_pairing_connected", GAUGE, "1 while the passive side follows the active one."},
        {"holdfast_pairing_lag_seconds", GAUGE, "How far behind the passive side is."},
        {"holdfast_pairing_lag_messages", GAUGE, "Messages that it lacks."},
        {"holdfast_pairing_lag_events", GAUGE, "Events that it lacks."},
    };
    exposition_begin_table(exposition, metrics, COUNT_OF(metrics));
    LIST_EACH (node, &sample->pairs) {
        const struct pair_report *report = &pair_sample_at(node)->report;
        const double values[COUNT_OF(metrics)] = {
            report->terms.role == ROLE_ACTIVE, report->is_connected,
            seconds_of(report->lag_ms),        (double)report->lag.messages,
            (double)report->lag.events,
        };
        exposition_add_row(exposition,
                           LABELS({"namespace", pair_sample_at(node)->space->name},
                                  {"partner", slice_from(report->partner)}),
                           values);
    }
    exposition_end_table(exposition);
}

void metrics_write_region(struct exposition *exposition, const struct observation *observation)
{
    write_standing(exposition, observation);
    write_entities(exposition, observation->sample);
    write_partitions(exposition, observation->sample);
    write_provisions(exposition, observation->sample);
    write_outboxes(exposition, observation->sample);
    write_links(exposition, observation->sample);
    write_backups(exposition, observation->sample);
    write_pairs(exposition, observation->sample);
}
