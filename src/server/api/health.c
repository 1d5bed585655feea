/* health.c: the health model, and taking the region out of rotation. */
#include "monitor/assessment.h"
#include "server/api/monitoring.h"

static void write_health(struct monitor *monitor, uint64_t patience_ms, struct buffer *out)
{
    struct observation observation;
    struct assessment assessment;
    monitor_examine(monitor, &observation);
    assessment_make(&assessment, &observation, patience_ms);
    buffer_printf(out, "{\"status\":\"%s\",\"serving\":%s,\"draining\":%s,\"reasons\":",
                  health_level_name(assessment.level),
                  observation.diagnosis.failing ? "false" : "true",
                  observation.is_draining ? "true" : "false");
    assessment_write_reasons(&assessment, out);
    buffer_byte(out, '}');
    assessment_free(&assessment);
    observation_release(&observation);
}

enum rc answer_health(struct server *server, struct api_request request, struct err *err)
{
    uint64_t patience_ms = DEFAULT_PATIENCE_MS;
    TRY(api_expect_get(request, err));
    TRY(monitoring_read_seconds(request, "patience", &patience_ms, err));
    write_health(server->monitor, patience_ms, &request.exchange->body);
    return RC_OK;
}

enum rc answer_drain(struct server *server, struct api_request request, struct err *err)
{
    bool begins = api_is(request, HTTP_POST, "");
    if (!begins && !api_is(request, HTTP_POST, "/end")) {
        return api_refuse_route(request.exchange->request, err);
    }
    TRY(documents_set_draining(server->region.documents, begins, err));
    write_health(server->monitor, DEFAULT_PATIENCE_MS, &request.exchange->body);
    return RC_OK;
}
