/* entities.c: an object for each queue, topic, subscription, hub and consumer group. */
#include "broker/survey.h"
#include "server/api/areas.h"
#include "server/namespaces.h"
#include "json/json.h"

#include <inttypes.h>

static const char *const kinds[ENTITY_KINDS] = {
    [ENTITY_QUEUE] = "queue",
    [ENTITY_TOPIC] = "topic",
    [ENTITY_SUBSCRIPTION] = "subscription",
    [ENTITY_HUB] = "hub",
    [ENTITY_CONSUMER_GROUP] = "consumerGroup",
};

static void write_entity(struct buffer *out, struct slice space,
                         const struct surveyed_entity *entity, uint64_t now_ms)
{
    const struct message_counts *counts = &entity->counts;
    uint64_t age_ms = entity->oldest_ms == 0 ? 0 : now_ms - min_u64(entity->oldest_ms, now_ms);
    json_write_separator(out);
    buffer_text(out, "{\"namespace\":");
    json_write_string(out, space);
    json_write_name(out, "path");
    json_write_string(out, entity->path);
    buffer_printf(out, ",\"kind\":\"%s\",\"status\":\"%s\"", kinds[entity->kind],
                  entity_status_name(entity->status));
    buffer_printf(out, ",\"active\":%" PRIu64 ",\"scheduled\":%" PRIu64, counts->active,
                  counts->scheduled);
    buffer_printf(out, ",\"deadLetters\":%" PRIu64 ",\"transferDeadLetters\":%" PRIu64,
                  counts->dead_letters, counts->transfer_dead_letters);
    buffer_printf(out, ",\"sizeBytes\":%" PRIu64 ",\"oldestSeconds\":%" PRIu64, entity->bytes,
                  age_ms / SECOND_MS);
    buffer_printf(out, ",\"requiresSession\":%s,\"partitions\":%" PRIu64 "}",
                  entity->requires_session ? "true" : "false", entity->partition_count);
}

static int compare_paths(const void *a, const void *b)
{
    return slice_compare(((const struct surveyed_entity *)a)->path,
                         ((const struct surveyed_entity *)b)->path);
}

static enum rc write_namespace(struct buffer *out, const struct region *region,
                               const struct namespace *space, struct err *err)
{
    struct entity_survey survey;
    enum rc rc = broker_survey(space->broker, &survey, err);
    uint64_t now_ms = region->host.wall_ms();
    if (rc == RC_OK && survey.count > 0) {
        qsort(survey.entities, survey.count, sizeof *survey.entities, compare_paths);
        for (size_t i = 0; i < survey.count; i++) {
            write_entity(out, space->name, &survey.entities[i], now_ms);
        }
    }
    entity_survey_free(&survey);
    return rc;
}

enum rc answer_entities(struct server *server, struct api_request request, struct err *err)
{
    const struct namespaces *namespaces = &server->region.namespaces;
    struct buffer *out = &request.exchange->body;
    const struct namespace *only = NULL;
    struct slice name;
    TRY(api_expect_get(request, err));
    TRY(api_parameter(request.exchange, "namespace", &name, err));
    if (name.ptr) {
        TRY(namespaces_find(namespaces, name, &only, err));
    }
    buffer_byte(out, '[');
    for (size_t i = 0; i < namespaces->count; i++) {
        const struct namespace *space = &namespaces->items[i];
        if (only ? only == space : broker_serves(space->broker)) {
            TRY(write_namespace(out, &server->region, space, err));
        }
    }
    buffer_byte(out, ']');
    return RC_OK;
}
