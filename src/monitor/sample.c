#include "monitor/sample.h"

#include "checkpoints/lag.h"
#include "documents/archive.h"
#include "shard/lineage.h"

struct sampling {
    struct sample_sources sources;
    struct sample *sample;
    const struct sample *previous;
    bool has_hubs;

    /* The consumer group whose partitions are being visited. */
    struct entity_sample *group;
    struct flow_reading reading;
    struct map owners;
    bool has_consumers;
};

static uint64_t age_of(const struct sampling *sampling, uint64_t wall_ms)
{
    return counted_since(documents_host(sampling->sources.documents)->wall_ms(), wall_ms);
}

static void write_key(struct buffer *key, const struct namespace *space, struct slice path)
{
    buffer_append(key, space->name);
    buffer_byte(key, '/');
    buffer_lowercase(key, path);
}

static struct entity_sample *find_by_key(const struct sample *sample, struct slice key)
{
    struct map_node *node = map_find(&sample->entities_by_path, key);
    return node ? CONTAINER_OF(node, struct entity_sample, by_path) : NULL;
}

const struct entity_sample *sample_find(const struct sample *sample, const struct namespace *space,
                                        struct slice path)
{
    struct buffer key = {0};
    write_key(&key, space, path);
    const struct entity_sample *found = find_by_key(sample, buffer_slice(&key));
    buffer_free(&key);
    return found;
}

/* What it counts from. That is nothing for an entity that is new, and itself if that is unknown. */
static const struct entity_sample *earlier_self(const struct sampling *sampling,
                                                const struct entity_sample *entity)
{
    static const struct entity_sample unborn = {.has_events = true};
    const struct entity_sample *earlier =
        sample_find(sampling->previous, entity->space, entity->facts.path);
    if (earlier && earlier->facts.number == entity->facts.number) {
        return earlier;
    }
    return sampling->previous->failure.code == RC_OK ? &unborn : entity;
}

static void advance_flow(const struct sampling *sampling, struct entity_sample *entity,
                         const struct entity_sample *earlier, struct flow_reading reading)
{
    entity->flow = earlier->flow;
    if (earlier->facts.number == 0 && reading.partitions == 0) {
        flow_advance(&entity->flow, (struct flow_reading){0}, sampling->previous->taken_ms);
    }
    flow_advance(&entity->flow, reading, sampling->sample->taken_ms);
    entity->has_flow = true;
}

/* Entities */

static void count_messages(struct sampling *sampling, struct entity_sample *entity)
{
    const struct surveyed_entity *facts = &entity->facts;
    const struct entity_sample *earlier = earlier_self(sampling, entity);
    struct region_totals *totals = &sampling->sample->totals;
    totals->active_messages += facts->counts.active;
    totals->dead_letters += dead_letters_of(entity);
    totals->messages_out +=
        counted_since(facts->traffic.completed, earlier->facts.traffic.completed);
    if (facts->kind == ENTITY_QUEUE || facts->kind == ENTITY_TOPIC) {
        totals->messages_in +=
            counted_since(facts->traffic.enqueued, earlier->facts.traffic.enqueued);
    }
    if (facts->kind == ENTITY_QUEUE || facts->kind == ENTITY_SUBSCRIPTION) {
        struct flow_reading reading = {
            .arrived = facts->traffic.enqueued,
            .completed = facts->traffic.completed,
            .backlog = facts->counts.active - facts->deferred,
            .oldest_ms = entity->oldest_ms,
            .workers = facts->requires_session ? facts->held_sessions : facts->locked,
        };
        advance_flow(sampling, entity, earlier, reading);
    }
}

static void add_entity(struct sampling *sampling, const struct namespace *space,
                       const struct surveyed_entity *facts)
{
    struct sample *sample = sampling->sample;
    struct buffer key = {0};
    write_key(&key, space, facts->path);
    /* It may have been deleted and made again while the survey went on. */
    if (!find_by_key(sample, buffer_slice(&key))) {
        struct entity_sample *entity = ARENA_NEW(&sample->arena, struct entity_sample);
        entity->space = space;
        entity->facts = *facts;
        entity->facts.path = arena_copy(&sample->arena, facts->path);
        entity->oldest_ms = facts->oldest_ms > 0 ? age_of(sampling, facts->oldest_ms) : 0;
        list_append(&sample->entities, &entity->node);
        map_add(&sample->entities_by_path, &entity->by_path,
                arena_copy(&sample->arena, buffer_slice(&key)));
        count_messages(sampling, entity);
        sampling->has_hubs |= facts->kind == ENTITY_HUB;
    }
    buffer_free(&key);
}

static enum rc survey_namespace(struct sampling *sampling, const struct namespace *space,
                                struct err *err)
{
    struct entity_survey survey = {0};
    enum rc rc = broker_serves(space->broker) ? broker_survey(space->broker, &survey, err) : RC_OK;
    for (size_t i = 0; rc == RC_OK && i < survey.count; i++) {
        add_entity(sampling, space, &survey.entities[i]);
    }
    entity_survey_free(&survey);
    return rc == RC_OK ? RC_OK : err_wrap(err, "the namespace '%.*s'", SLICE_ARG(space->name));
}

/* Consumer groups */

static struct entity_sample *find_named(const struct sampling *sampling,
                                        const struct namespace *space, struct entity_name name)
{
    char *path = entity_name_path(name);
    const struct entity_sample *found = sample_find(sampling->sample, space, slice_from(path));
    free(path);
    return (struct entity_sample *)found;
}

static void count_events(struct sampling *sampling, struct entity_sample *hub, uint64_t events)
{
    if (hub && !hub->has_events) {
        hub->events = events;
        hub->has_events = true;
        const struct entity_sample *earlier = earlier_self(sampling, hub);
        sampling->sample->totals.events_in +=
            earlier->has_events ? counted_since(events, earlier->events) : 0;
    }
}

static void begin_group(struct sampling *sampling, const struct lag *lag)
{
    struct entity_name name = {lag->hub, lag->group, .is_consumer_group = true};
    struct entity_sample *group = find_named(sampling, lag->space, name);
    sampling->group = group;
    sampling->reading = (struct flow_reading){0};
    sampling->has_consumers = false;
    map_clear(&sampling->owners);
    if (group) {
        group->partitions = arena_zeroed(&sampling->sample->arena,
                                         group->facts.partition_count * sizeof *group->partitions);
    }
}

static void end_group(struct sampling *sampling, const struct lag *lag)
{
    struct entity_sample *group = sampling->group;
    struct flow_reading reading = sampling->reading;
    reading.workers = map_count(&sampling->owners);
    reading.partitions = group->facts.partition_count;
    count_events(sampling, find_named(sampling, lag->space, (struct entity_name){lag->hub}),
                 reading.arrived);
    advance_flow(sampling, group, earlier_self(sampling, group), reading);
    group->is_unused = !sampling->has_consumers;
}

/* A group's partitions come in order. Groups that are newer than the survey are passed over. */
static enum rc add_partition(void *context, const struct lag *lag, struct err *err)
{
    (void)err;
    struct sampling *sampling = context;
    struct arena *arena = &sampling->sample->arena;
    if (lag->partition == 0) {
        begin_group(sampling, lag);
    }
    struct entity_sample *group = sampling->group;
    if (!group || lag->partition >= group->facts.partition_count) {
        return RC_OK;
    }
    struct flow_reading *reading = &sampling->reading;
    group->partitions[lag->partition] = (struct partition_sample){lag->events, lag->age_ms};
    reading->arrived += without_gaps(lag->next_sequence);
    reading->completed += lag->has_checkpoint ? without_gaps(lag->checkpoint + 1) : 0;
    reading->backlog += lag->events;
    reading->oldest_ms = max_u64(reading->oldest_ms, lag->age_ms);
    sampling->has_consumers |= lag->has_checkpoint || lag->owner.ptr;
    if (lag->owner.ptr && !map_find(&sampling->owners, lag->owner)) {
        map_add(&sampling->owners, ARENA_NEW(arena, struct map_node),
                arena_copy(arena, lag->owner));
    }
    if (lag->partition + 1 == group->facts.partition_count) {
        end_group(sampling, lag);
    }
    return RC_OK;
}

static enum rc survey_groups(struct sampling *sampling, struct err *err)
{
    struct lag_query query = {
        .checkpoints = sampling->sources.checkpoints,
        .namespaces = sampling->sources.namespaces,
        .wall_ms = documents_host(sampling->sources.documents)->wall_ms,
        .visit = add_partition,
        .context = sampling,
    };
    enum rc rc = sampling->has_hubs ? lag_measure(&query, err) : RC_OK;
    map_clear(&sampling->owners);
    return rc == RC_OK ? RC_OK : err_wrap(err, "the consumer groups");
}

/* Documents */

static void list_containers(struct sampling *sampling)
{
    struct documents *documents = sampling->sources.documents;
    struct sample *sample = sampling->sample;
    struct resource_list databases = documents_list(documents, ACCOUNT_NUMBER);
    for (size_t i = 0; i < databases.count; i++) {
        struct resource_list children = documents_list(documents, databases.members[i]->number);
        resource_list_add(&sample->resources, resource_share(databases.members[i]));
        for (size_t child = 0; child < children.count; child++) {
            if (children.members[child]->kind == RESOURCE_CONTAINER) {
                struct container_sample *added = ARENA_NEW(&sample->arena, struct container_sample);
                resource_list_add(&sample->resources, resource_share(children.members[child]));
                added->database = databases.members[i];
                added->container = children.members[child];
                list_append(&sample->containers, &added->node);
            }
        }
        resource_list_free(&children);
    }
    resource_list_free(&databases);
}

static enum rc survey_outboxes(struct sampling *sampling, struct err *err)
{
    LIST_EACH (node, &sampling->sample->containers) {
        struct container_sample *sampled = CONTAINER_OF(node, struct container_sample, node);
        if (!sampled->container->outbox.was_enabled) {
            continue;
        }
        if (backlog_total(sampled->container->ranges, &sampled->outbox, err) != RC_OK) {
            return err_wrap(err, "the outboxes");
        }
        sampled->has_outbox = true;
        sampled->outbox_age_ms = age_of(sampling, sampled->outbox.oldest_ms);
        sampling->sample->totals.outbox_backlog += sampled->outbox.waiting;
    }
    return RC_OK;
}

static enum rc survey_links(struct sampling *sampling, struct err *err)
{
    struct documents *documents = sampling->sources.documents;
    struct sample *sample = sampling->sample;
    struct region_view view = documents_view(documents);
    struct topology topology;
    struct link_survey survey;
    if (view.peers == 0) {
        return RC_OK;
    }
    if (documents_survey_links(documents, SLICE_NONE, &survey, err) != RC_OK) {
        return err_wrap(err, "the other regions");
    }
    documents_topology(documents, &topology);
    for (uint32_t member = 0; member < MAX_REGIONS; member++) {
        if (view_has_peer(view, member)) {
            struct link_sample *link = &sample->links[sample->link_count++];
            memcpy(link->from, topology.members[member].name, sizeof link->from);
            link->is_connected = survey.links[member].is_connected;
            link->lag_ms = survey.links[member].lag_ms;
            sample->totals.replication_lag_ms =
                max_u64(sample->totals.replication_lag_ms, link->lag_ms);
        }
    }
    return RC_OK;
}

static enum rc survey_backups(struct sampling *sampling, struct err *err)
{
    struct sample *sample = sampling->sample;
    struct follower_note last;
    if (archive_last_backup(sampling->sources.documents, &last, err) != RC_OK) {
        return err_wrap(err, "the last backup");
    }
    sample->has_backup = last.reached_ms > 0;
    sample->backup_age_ms = age_of(sampling, last.reached_ms);
    sample->backup_interval_ms = last.interval_ms;
    return RC_OK;
}

static enum rc survey_pairs(struct sampling *sampling, struct err *err)
{
    struct sample_sources sources = sampling->sources;
    struct side side = {sources.documents, sources.checkpoints, sources.namespaces};
    for (size_t i = 0; i < sources.namespaces->count; i++) {
        side.space = &sources.namespaces->items[i];
        if (broker_role(side.space->broker) == ROLE_UNPAIRED) {
            continue;
        }
        struct pair_sample *pair = ARENA_NEW(&sampling->sample->arena, struct pair_sample);
        pair->space = side.space;
        if (side_report(&side, &pair->report, err) != RC_OK) {
            return err_wrap(err, "the pairing of '%.*s'", SLICE_ARG(side.space->name));
        }
        list_append(&sampling->sample->pairs, &pair->node);
    }
    return RC_OK;
}

struct sample *sample_new(void)
{
    struct sample *sample = NEW(struct sample);
    sample->references = 1;
    sample->taken_ms = clock_steady_ms();
    return sample;
}

/* A part that fails leaves the others to be sampled. */
static void keep_first_failure(struct sample *sample, enum rc rc, const struct err *err)
{
    if (rc != RC_OK && sample->failure.code == RC_OK) {
        sample->failure = *err;
    }
}

struct sample *sample_take(struct sample_sources sources, const struct sample *previous,
                           const atomic_bool *is_stopping)
{
    static enum rc (*const parts[])(struct sampling *, struct err *) = {
        survey_groups, survey_outboxes, survey_links, survey_backups, survey_pairs};
    struct sample *sample = sample_new();
    struct sampling sampling = {sources, sample, previous};
    struct err err;
    sample->totals = (struct region_totals){
        previous->totals.messages_in, previous->totals.messages_out, previous->totals.events_in};
    list_containers(&sampling);
    for (size_t i = 0; i < sources.namespaces->count && !*is_stopping; i++) {
        enum rc rc = survey_namespace(&sampling, &sources.namespaces->items[i], &err);
        keep_first_failure(sample, rc, &err);
    }
    for (size_t i = 0; i < COUNT_OF(parts) && !*is_stopping; i++) {
        keep_first_failure(sample, parts[i](&sampling, &err), &err);
    }
    return sample;
}

struct sample *sample_share(struct sample *sample)
{
    atomic_fetch_add(&sample->references, 1);
    return sample;
}

void sample_release(struct sample *sample)
{
    if (atomic_fetch_sub(&sample->references, 1) == 1) {
        map_clear(&sample->entities_by_path);
        resource_list_free(&sample->resources);
        arena_free(&sample->arena);
        free(sample);
    }
}
