/* monitoring.c: the metrics and the overview. */
#include "server/api/monitoring.h"

#include "monitor/metrics.h"
#include "json/json.h"

#include <inttypes.h>

enum rc monitoring_read_seconds(struct api_request request, const char *name, uint64_t *ms,
                                struct err *err)
{
    static const uint64_t MAX_SECONDS = DAY_MS / SECOND_MS;
    struct slice text;
    uint64_t seconds = 0;
    TRY(api_parameter(request.exchange, name, &text, err));
    if (text.ptr && (!slice_to_u64(text, &seconds) || seconds == 0 || seconds > MAX_SECONDS)) {
        return err_set(err, RC_INVALID, "%s must be a number of seconds from 1 to %" PRIu64, name,
                       MAX_SECONDS);
    }
    *ms = text.ptr ? seconds * SECOND_MS : *ms;
    return RC_OK;
}

enum rc answer_metrics(struct server *server, struct api_request request, struct err *err)
{
    struct slice scope;
    TRY(api_expect_get(request, err));
    TRY(api_parameter(request.exchange, "scope", &scope, err));
    bool has_node = !scope.ptr || slice_is(scope, "node");
    bool has_region = !scope.ptr || slice_is(scope, "region");
    if (!has_node && !has_region) {
        return err_set(err, RC_INVALID, "scope must be node or region");
    }
    struct observation observation;
    (has_node ? monitor_examine : monitor_observe)(server->monitor, &observation);
    struct exposition exposition = {&request.exchange->body,
                                    {"region", slice_from(observation.region)}};
    if (has_node) {
        metrics_write_node(&exposition, &observation);
    }
    if (has_region) {
        metrics_write_region(&exposition, &observation);
    }
    observation_release(&observation);
    api_set_content_type(request, EXPOSITION_CONTENT_TYPE);
    return RC_OK;
}

static void write_disk(struct buffer *out, const struct vitals *vitals)
{
    if (vitals->disk_total_bytes == 0) {
        buffer_text(out, ",\"diskFreeBytes\":null,\"diskTotalBytes\":null");
    } else {
        buffer_printf(out, ",\"diskFreeBytes\":%" PRIu64 ",\"diskTotalBytes\":%" PRIu64,
                      vitals->disk_free_bytes, vitals->disk_total_bytes);
    }
}

enum rc answer_overview(struct server *server, struct api_request request, struct err *err)
{
    TRY(api_expect_get(request, err));
    struct buffer *out = &request.exchange->body;
    struct observation observation;
    monitor_observe(server->monitor, &observation);
    buffer_text(out, "{\"region\":");
    json_write_string(out, slice_from(observation.region));
    buffer_printf(out, ",\"version\":\"%s\",\"engine\":\"%s\",\"uptimeSeconds\":%" PRIu64,
                  HOLDFAST_VERSION, server->home.engine, observation.uptime_ms / SECOND_MS);
    write_disk(out, &observation.vitals);
    json_write_name(out, "history");
    monitor_write_timeline(server->monitor, out);
    buffer_byte(out, '}');
    observation_release(&observation);
    return RC_OK;
}
