#include "server/api/areas.h"
#include "server/joining.h"
#include "json/json.h"

static void write_warning(void *out, const char *warning)
{
    json_write_separator(out);
    json_write_string(out, slice_from(warning));
}

static enum rc check_health(void *context, struct buffer *warnings, struct err *err)
{
    struct server *server = context;
    struct cluster *cluster = server->membership.cluster;
    store_each_warning(server->region.host.store, write_warning, warnings);
    TRY(documents_check_serving(server->region.documents, err));
    return cluster ? cluster_check_health(cluster, err) : RC_OK;
}

struct operations_backend server_operations_backend(struct server *server)
{
    return (struct operations_backend){
        .workers = pool_executor(server->operators),
        .context = server,
        .answer = api_answer,
        .deed_of = api_deed_of,
        .recorder = server->recorder,
        .node = server->node_name,
        .check_health = check_health,
    };
}

static void write_welcome(void *context, struct buffer *out)
{
    joining_write_welcome(&((struct server *)context)->keys, out);
}

static void follow_topology(void *context, const struct topology *topology)
{
    struct server *server = context;
    server_keys_follow(&server->keys, topology);
    pthread_mutex_lock(&server->stopping);
    if (!server->is_stopping) {
        network_set_shut(server->network, topology->drill.is_failed);
    }
    pthread_mutex_unlock(&server->stopping);
}

struct regions_backend server_regions_backend(struct server *server)
{
    return (struct regions_backend){server, write_welcome, answer_region_for_environment,
                                    follow_topology};
}
