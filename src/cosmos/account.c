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
    ",\"enableMultipleWriteLocations\":false"
    ",\"userConsistencyPolicy\":{\"defaultConsistencyLevel\":\"Session\"}"
    ",\"userReplicationPolicy\":{\"asyncReplication\":false,\"minReplicaSetSize\":1,"
    "\"maxReplicasetSize\":1}"
    ",\"systemReplicationPolicy\":{\"minReplicaSetSize\":1,\"maxReplicasetSize\":1}"
    ",\"readPolicy\":{\"primaryReadCoefficient\":1,\"secondaryReadCoefficient\":1}";

/* The endpoint is whatever address the client reached us by, so it works behind a port mapping. */
static enum rc write_locations(struct call *call, const char *name)
{
    struct buffer *body = &call->exchange->body;
    json_write_name(body, name);
    buffer_text(body, "[{\"name\":");
    json_write_string(body, slice_from(call->service->region_name));
    buffer_text(body, ",\"databaseAccountEndpoint\":\"");
    TRY(http_write_origin(call->exchange, body, &call->err));
    buffer_text(body, "/\"}]");
    return RC_OK;
}

enum rc account_read(struct call *call)
{
    struct buffer *body = &call->exchange->body;
    buffer_text(body, "{\"id\":\"holdfast\",\"_rid\":\"holdfast\",\"_self\":\"\","
                      "\"_dbs\":\"//dbs/\",\"media\":\"//media/\",\"addresses\":\"//addresses/\"");
    TRY(write_locations(call, "writableLocations"));
    TRY(write_locations(call, "readableLocations"));
    buffer_text(body, POLICIES);
    json_write_name(body, "queryEngineConfiguration");
    json_write_string(body, slice_from(QUERY_ENGINE_CONFIGURATION));
    buffer_byte(body, '}');
    call_reply_status(call, HTTP_STATUS_OK);
    return call_reply_end(call);
}
