#include "server/api/areas.h"
#include "server/joining.h"

static enum rc check_node(void *context, struct err *err)
{
    struct cluster *cluster = ((struct server *)context)->membership.cluster;
    return cluster ? cluster_check_health(cluster, err) : RC_OK;
}

static size_t count_connections(void *context)
{
    return network_connection_count(((struct server *)context)->network);
}

struct monitor_config server_monitor_config(struct server *server)
{
    const struct region *region = &server->region;
    return (struct monitor_config){
        .sources = {region->documents, region->checkpoints, &region->namespaces},
        .meters = &server->meters,
        .data_directory =
            server->membership.cluster ? NULL : home_file(&server->home, HOME_STORE_DIRECTORY),
        .context = server,
        .check_node = check_node,
        .count_connections = count_connections,
    };
}

struct operations_backend server_operations_backend(struct server *server)
{
    return (struct operations_backend){
        .context = server,
        .workers_for = api_workers_for,
        .answer = api_answer,
        .deed_of = api_deed_of,
        .recorder = server->recorder,
        .node = server->node_name,
        .monitor = server->monitor,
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
    const struct region *region = &server->region;
    struct side side = {region->documents, region->checkpoints, &region->namespaces,
                        server->endpoints.keys[KEY_BLOB]};
    return (struct regions_backend){server, write_welcome, answer_region_for_environment,
                                    follow_topology, side};
}
