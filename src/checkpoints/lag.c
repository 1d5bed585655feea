#include "checkpoints/survey.h"
#include "shard/lineage.h"

/* A consumer that dies leaves its claim behind. Live ones renew theirs far more often than this. */
static const uint64_t OWNERSHIP_LIFETIME_MS = 3 * MINUTE_MS;

static enum rc refuse_unknown(const struct lag_query *query, struct err *err)
{
    if (!query->group.ptr) {
        return err_set(err, RC_NOT_FOUND, "there is no hub '%.*s'", SLICE_ARG(query->hub));
    }
    if (!query->hub.ptr) {
        return err_set(err, RC_NOT_FOUND, "no hub has the consumer group '%.*s'",
                       SLICE_ARG(query->group));
    }
    return err_set(err, RC_NOT_FOUND, "there is no hub '%.*s' with the consumer group '%.*s'",
                   SLICE_ARG(query->hub), SLICE_ARG(query->group));
}

static enum rc drop_other_namespaces(struct survey *survey, struct err *err)
{
    const struct lag_query *query = survey->query;
    LIST_EACH (node, &survey->hubs) {
        if (query->space && hub_at(node)->space != query->space) {
            list_remove(&survey->hubs, node);
        }
    }
    bool names_something = query->hub.ptr || query->group.ptr;
    return names_something && survey->hubs.count == 0 ? refuse_unknown(query, err) : RC_OK;
}

/* All at once, so that they wait for one turn of each shard. */
static void watch_partitions(struct survey *survey)
{
    LIST_EACH (node, &survey->hubs) {
        struct surveyed_hub *hub = hub_at(node);
        struct hub_facts facts = hub->open.hub;
        hub->watches = arena_zeroed(&survey->arena, facts.partition_count * sizeof *hub->watches);
        for (uint32_t index = 0; index < facts.partition_count; index++) {
            struct watch_op *watch = &hub->watches[index];
            watch->partition =
                (struct partition_id){.hub = facts.number, .space = facts.space, .index = index};
            survey_expect(survey, &watch->op);
            streams_watch(hub->space->streams, watch);
        }
    }
    survey_wait(survey);
}

static enum lag_doubt doubt_of(const struct partition_marks *marks, uint64_t hub_created_ms,
                               uint64_t next_sequence)
{
    const struct mark *checkpoint = &marks->checkpoint;
    if (!checkpoint->has_sequence) {
        return marks->has_shared_checkpoint ? DOUBT_SHARED_HOST : DOUBT_NONE;
    }
    if (checkpoint->written_ms < hub_created_ms) {
        return DOUBT_OLDER_THAN_HUB;
    }
    return checkpoint->sequence >= next_sequence ? DOUBT_PAST_THE_END : DOUBT_NONE;
}

static void apply_marks(struct lag *lag, const struct partition_marks *marks,
                        uint64_t hub_created_ms, uint64_t now_ms)
{
    lag->doubt = doubt_of(marks, hub_created_ms, lag->next_sequence);
    lag->has_checkpoint = marks->checkpoint.has_sequence && lag->doubt == DOUBT_NONE;
    lag->checkpoint = marks->checkpoint.sequence;
    if (marks->ownership.written_ms + OWNERSHIP_LIFETIME_MS > now_ms) {
        lag->owner = marks->ownership.owner;
    }
}

/* From the oldest event that is outstanding and still there. */
static enum rc measure_backlog(struct survey *survey, struct lag *lag, struct partition_state state,
                               struct err *err)
{
    uint64_t from = max_u64(state.first, lag->has_checkpoint ? lag->checkpoint + 1 : 0);
    if (from == state.next) {
        return RC_OK;
    }
    struct fetch_op fetch = {.state = state, .from = from, .max_bytes = 1};
    survey_expect(survey, &fetch.op);
    streams_fetch(lag->space->streams, &fetch);
    survey_wait(survey);
    if (fetch.op.err.code == RC_OK && fetch.events.len > 0) {
        struct reader events = {.rest = buffer_slice(&fetch.events)};
        struct event oldest = event_take(&events);
        lag->events = without_gaps(state.next) - without_gaps(oldest.sequence);
        lag->age_ms = max_u64(survey->query->wall_ms(), oldest.enqueued_ms) - oldest.enqueued_ms;
    }
    buffer_free(&fetch.events);
    return survey_check(&fetch.op, err);
}

static enum rc measure_group(struct survey *survey, const struct surveyed_group *group,
                             struct err *err)
{
    const struct lag_query *query = survey->query;
    const struct surveyed_hub *hub = group->hub;
    for (uint32_t index = 0; index < hub->open.hub.partition_count; index++) {
        const struct watch_op *watch = &hub->watches[index];
        if (watch->op.err.code != RC_OK) {
            return survey_check(&watch->op, err);
        }
        struct lag lag = {
            .space = hub->space,
            .hub = hub->open.name.name,
            .group = group->name,
            .partition = index,
            .next_sequence = watch->state.next,
        };
        if (group->marks) {
            apply_marks(&lag, &group->marks[index], hub->open.hub.created_ms, query->wall_ms());
        }
        TRY(measure_backlog(survey, &lag, watch->state, err));
        TRY(query->visit(query->context, &lag, err));
    }
    return RC_OK;
}

static enum rc measure(struct survey *survey, struct err *err)
{
    TRY(survey_find_groups(survey, err));
    TRY(drop_other_namespaces(survey, err));
    if (survey->hubs.count == 0) {
        return RC_OK;
    }
    /* In this order, so that a consumer that keeps up never seems to be past the end. */
    TRY(survey_find_marks(survey, err));
    watch_partitions(survey);
    LIST_EACH (hub, &survey->hubs) {
        LIST_EACH (group, &hub_at(hub)->groups) {
            TRY(measure_group(survey, CONTAINER_OF(group, struct surveyed_group, node), err));
        }
    }
    return RC_OK;
}

enum rc lag_measure(const struct lag_query *query, struct err *err)
{
    struct survey survey;
    survey_init(&survey, query);
    enum rc rc = measure(&survey, err);
    survey_free(&survey);
    return rc;
}
