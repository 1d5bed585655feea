/* account.c: the document that tells an SDK where to send its requests. */
#include "cosmos/call.h"

/* SDKs read these to decide which queries they may send. It is JSON inside a string. */
static const char QUERY_ENGINE_CONFIGURATION[] =
    "{\"allowNewKeywords\":true,\"maxJoinsPerSqlQuery\":10,\"maxSqlQueryInputLength\":524288,"
    "\"maxInExpressionItemsCount\":2147483647,\"maxLogicalAndPerSqlQuery\":2000,"
    "\"maxLogicalOrPerSqlQuery\":2000,\"maxUdfRefPerSqlQuery\":10,\"sqlAllowTop\":true,"
    "\"sqlAllowLike\":true,\"sqlAllowSubQuery\":true,\"sqlAllowScalarSubQuery\":true,"
    "\"sqlAllowGroupByClause\":true,\"sqlAllowAggregateFunctions\":true}";

static const char POLICIES[] =
    ",\"userConsistencyPolicy\":{\"defaultConsistencyLevel\":\"Session\"}"
    ",\"userReplicationPolicy\":{\"asyncReplication\":false,\"minReplicaSetSize\":1,"
    "\"maxReplicasetSize\":1}"
    ",\"systemReplicationPolicy\":{\"minReplicaSetSize\":1,\"maxReplicasetSize\":1}"
    ",\"readPolicy\":{\"primaryReadCoefficient\":1,\"secondaryReadCoefficient\":1}";

/* This region's is whatever address the client reached it by, so it works behind a port mapping. */
static enum rc write_location(struct call *call, const struct member *member, bool is_own)
{
    struct buffer *body = &call->exchange->body;
    json_write_separator(body);
    buffer_text(body, "{\"name\":");
    json_write_string(body, slice_from(member->name));
    buffer_text(body, ",\"databaseAccountEndpoint\":");
    struct buffer url = {0};
    enum rc rc = is_own ? http_write_origin(call->exchange, &url, &call->err) : RC_OK;
    if (!is_own) {
        bool is_tls = connection_is_tls(call->exchange->connection);
        buffer_printf(&url, "%s://%s", is_tls ? "https" : "http", member->endpoint);
    }
    buffer_byte(&url, '/');
    json_write_string(body, buffer_slice(&url));
    buffer_free(&url);
    buffer_byte(body, '}');
    return rc;
}

/* A failed region leaves itself out, unless there is nowhere else to go. */
static enum rc write_locations(struct call *call, const struct topology *topology, const char *name)
{
    struct buffer *body = &call->exchange->body;
    struct region_view view = topology_view(topology);
    uint32_t members[MAX_REGIONS];
    size_t count = topology_list(topology, members);
    json_write_name(body, name);
    buffer_byte(body, '[');
    for (size_t i = 0; i < count; i++) {
        const struct member *member = &topology->members[members[i]];
        bool is_own = members[i] == view.own && view.state != MEMBER_REMOVED;
        if (member->state == MEMBER_ACTIVE && !(is_own && view.is_failed && count > 1)) {
            TRY(write_location(call, member, is_own));
        }
    }
    buffer_byte(body, ']');
    return RC_OK;
}

enum rc account_read(struct call *call)
{
    struct buffer *body = &call->exchange->body;
    buffer_text(body, "{\"id\":\"holdfast\",\"_rid\":\"holdfast\",\"_self\":\"\","
                      "\"_dbs\":\"//dbs/\",\"media\":\"//media/\",\"addresses\":\"//addresses/\"");
    struct topology topology;
    documents_topology(call->service->documents, &topology);
    TRY(write_locations(call, &topology, "writableLocations"));
    TRY(write_locations(call, &topology, "readableLocations"));
    json_write_name(body, "enableMultipleWriteLocations");
    buffer_text(body, topology_view(&topology).peers != 0 ? "true" : "false");
    buffer_text(body, POLICIES);
    json_write_name(body, "queryEngineConfiguration");
    json_write_string(body, slice_from(QUERY_ENGINE_CONFIGURATION));
    buffer_byte(body, '}');
    call_reply_status(call, HTTP_STATUS_OK);
    return call_reply_end(call);
}
