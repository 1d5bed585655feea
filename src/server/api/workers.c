/* workers.c: how many workers each queue, subscription and consumer group should have. */
#include "server/api/monitoring.h"
#include "server/namespaces.h"
#include "json/json.h"

#include <inttypes.h>

struct workers_request {
    const struct namespace *space; /* NULL for all. */
    struct slice path;             /* Absent for all. */
    uint64_t catch_up_ms;
    struct buffer *out;
};

static void write_recommendation(const struct workers_request *request,
                                 const struct entity_sample *entity)
{
    const struct flow *flow = &entity->flow;
    struct buffer *out = request->out;
    buffer_text(out, "{\"namespace\":");
    json_write_string(out, entity->space->name);
    json_write_name(out, "entity");
    json_write_string(out, entity->facts.path);
    buffer_printf(out, ",\"workers\":%" PRIu64 ",\"busy\":%" PRIu64 ",\"backlog\":%" PRIu64,
                  flow_recommend_workers(flow, request->catch_up_ms), flow->last.workers,
                  flow->last.backlog);
    buffer_printf(out, ",\"arrivalsPerSecond\":%.2f,\"completionsPerSecond\":%.2f",
                  flow_arrival_rate(flow), flow_completion_rate(flow));
    json_write_name(out, "secondsEach");
    if (flow->seconds_each > 0) {
        buffer_printf(out, "%.3g}", flow->seconds_each);
    } else {
        buffer_text(out, "null}");
    }
}

static enum rc write_all(const struct workers_request *request, const struct sample *sample,
                         struct err *err)
{
    if (sample->failure.code != RC_OK) {
        return err_set(err, RC_UNAVAILABLE, "cannot look at %s", sample->failure.text);
    }
    buffer_byte(request->out, '[');
    LIST_EACH (node, &sample->entities) {
        const struct entity_sample *entity = entity_sample_at(node);
        if (entity->has_flow && (!request->space || entity->space == request->space)) {
            json_write_separator(request->out);
            write_recommendation(request, entity);
        }
    }
    buffer_byte(request->out, ']');
    return RC_OK;
}

static enum rc write_one(const struct workers_request *request,
                         const struct observation *observation, struct err *err)
{
    const struct sample *sample = observation->sample;
    const struct namespace *space =
        request->space ? request->space : observation->sources.namespaces->items;
    const struct entity_sample *entity = sample_find(sample, space, request->path);
    if (entity && entity->has_flow) {
        write_recommendation(request, entity);
        return RC_OK;
    }
    if (entity && (entity->facts.kind == ENTITY_TOPIC || entity->facts.kind == ENTITY_HUB)) {
        return err_set(err, RC_INVALID, "'%.*s' is a %s; name one of its %s",
                       SLICE_ARG(request->path), entity_kind_name(entity->facts.kind),
                       entity->facts.kind == ENTITY_HUB ? "consumer groups" : "subscriptions");
    }
    if (sample->failure.code != RC_OK) {
        return err_set(err, RC_UNAVAILABLE, "cannot look at %s", sample->failure.text);
    }
    return entity_not_found(request->path, err);
}

enum rc answer_workers(struct server *server, struct api_request api, struct err *err)
{
    struct workers_request request = {.catch_up_ms = DEFAULT_CATCH_UP_MS,
                                      .out = &api.exchange->body};
    struct slice space;
    TRY(api_expect_get(api, err));
    TRY(api_parameter(api.exchange, "namespace", &space, err));
    TRY(api_parameter(api.exchange, "entity", &request.path, err));
    TRY(monitoring_read_seconds(api, "within", &request.catch_up_ms, err));
    if (space.ptr) {
        TRY(namespaces_find(&server->region.namespaces, space, &request.space, err));
    }
    struct observation observation;
    monitor_observe(server->monitor, &observation);
    enum rc rc = RC_OK;
    /* A scaler that gets an error leaves things as they are, which is better than an old count. */
    if (observation.is_stale) {
        rc = err_set(err, RC_UNAVAILABLE, "the shards are too slow to answer");
    } else if (request.path.ptr) {
        rc = write_one(&request, &observation, err);
    } else {
        rc = write_all(&request, observation.sample, err);
    }
    observation_release(&observation);
    return rc;
}
