#include "server/api/areas.h"

static const struct {
    const char *path;
    api_area *answer;
} areas[] = {
    {"/api/administration", answer_administration},
    {"/api/audit", answer_audit},
    {"/api/backup", answer_backup},
    {"/api/cluster", answer_cluster},
    {"/api/conflicts", answer_conflicts},
    {"/api/documents", answer_documents},
    {"/api/dead-letters", answer_dead_letters},
    {"/api/deltas", answer_deltas},
    {"/api/drain", answer_drain},
    {"/api/entities", answer_entities},
    {"/api/env", answer_environment},
    {"/api/health", answer_health},
    {"/api/invitation", answer_invitation},
    {"/api/keys", answer_keys},
    {"/api/lag", answer_lag},
    {"/api/messages", answer_messages},
    {"/api/namespaces", answer_namespaces},
    {"/api/outbox", answer_outbox},
    {"/api/overview", answer_overview},
    {"/api/pairing", answer_pairing},
    {"/api/placement", answer_placement},
    {"/api/regions", answer_regions},
    {"/api/restore", answer_restore},
    {"/api/workers", answer_workers},
    {"/metrics", answer_metrics},
};

enum rc api_answer(void *context, struct api_request request, struct err *err)
{
    for (size_t i = 0; i < COUNT_OF(areas); i++) {
        struct slice rest = request.path;
        if (slice_strip_prefix(&rest, areas[i].path) && (rest.len == 0 || rest.ptr[0] == '/')) {
            request.path = rest;
            return areas[i].answer(context, request, err);
        }
    }
    return api_refuse_route(request.exchange->request, err);
}

/* Other calls may wait for ever on a store that is stuck, which is when these are needed most. */
struct executor *api_workers_for(void *context, const struct http_message *request)
{
    static const char *const watching[] = {"/api/health", "/api/overview", "/api/workers",
                                           "/metrics"};
    struct server *server = context;
    for (size_t i = 0; i < COUNT_OF(watching); i++) {
        if (slice_is(request->path, watching[i])) {
            return pool_executor(server->watchers);
        }
    }
    bool is_for_reports = slice_is(request->path, "/api/deltas/page");
    return pool_executor(is_for_reports ? server->region.host.stragglers : server->operators);
}
