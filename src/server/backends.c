#include "server/container_api.h"
#include "server/joining.h"
#include "server/lag_report.h"
#include "server/namespaces.h"
#include "server/placement.h"
#include "server/region_api.h"
#include "server/state.h"
#include "json/json.h"

#include <stdio.h>

static enum rc write_own_environment(struct server *server, struct messaging_choice choice,
                                     const char *authority_file, struct buffer *out,
                                     struct err *err)
{
    const struct namespaces *namespaces = &server->region.namespaces;
    const struct namespace *space = NULL;
    const struct access_rule *rule = NULL;
    TRY(namespaces_find(namespaces, choice.space, &space, err));
    TRY(namespace_find_rule(space, choice.rule, &rule, err));

    struct endpoints endpoints = server->endpoints;
    server_keys_get(&server->keys, endpoints.keys);
    endpoints.keys[KEY_MESSAGING] = rule->primary_key;
    endpoints.messaging_rule = rule->name;
    endpoints.authority_file = authority_file;
    if (space != namespaces->items && space->host_count > 0) {
        endpoints.messaging_host = space->hosts[0].ptr;
    }
    endpoints_write_environment(out, &endpoints);
    return RC_OK;
}

static enum rc write_environment(void *context, struct messaging_choice choice, struct buffer *out,
                                 struct err *err)
{
    struct server *server = context;
    /* All regions have one authority, and another's file may be on another machine. */
    const char *authority_file = server->endpoints.authority_file;
    if (!choice.region.ptr) {
        return write_own_environment(server, choice, authority_file, out, err);
    }
    struct buffer question = {0};
    put_optional(&question, choice.space);
    put_optional(&question, choice.rule);
    put_sized(&question, slice_from(authority_file));
    enum rc rc = regions_ask(server->regions, choice.region, buffer_slice(&question), out, err);
    buffer_free(&question);
    return rc;
}

static void write_namespaces(void *context, struct buffer *out)
{
    namespaces_write_list(out, &((struct server *)context)->region.namespaces);
}

static enum rc write_lag(void *context, struct lag_choice choice, struct buffer *out,
                         struct err *err)
{
    return lag_report_write(out, &((struct server *)context)->region, choice, err);
}

static enum rc answer_placement(void *context, const struct placement_request *request,
                                struct buffer *out, struct err *err)
{
    struct server *server = context;
    if (server->options->store_count == 0) {
        return err_set(err, RC_INVALID, "only a server with --store has stores to place shards in");
    }
    return placement_answer(out, server->region.host.store, server->keeper, request, err);
}

static void write_keys(void *context, struct buffer *out)
{
    server_keys_write_account_keys(&((struct server *)context)->keys, out);
}

static enum rc rotate_key(void *context, struct slice name, struct err *err)
{
    struct server *server = context;
    struct documents *documents = server->region.documents;
    enum account_key which = 0;
    TRY(regions_check_staying(documents, err));
    TRY(server_keys_find_rotatable(&server->keys, name, &which, err));
    if (documents_view(documents).member_span == 1) {
        return server_keys_rotate(&server->keys, which, err);
    }
    struct topology topology;
    struct arena arena = {0};
    documents_topology(documents, &topology);
    struct shared_key *key = &topology.keys[which];
    snprintf(key->text, sizeof key->text, "%s", key_generate(key_use_of(which), &arena).ptr);
    key->changed_ms = max_u64(key->changed_ms + 1, clock_wall_ms());
    arena_free(&arena);
    return regions_change_topology(server->regions, &topology, err);
}

static enum rc write_leases(void *context, struct buffer *out, struct err *err)
{
    struct cluster *cluster = ((struct server *)context)->membership.cluster;
    if (!cluster) {
        return err_set(err, RC_INVALID,
                       "this server is on the embedded engine, and not in a cluster");
    }
    cluster_write_leases(cluster, out);
    return RC_OK;
}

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

static enum rc answer_regions(void *context, struct api_request request, struct err *err)
{
    return region_api_answer(((struct server *)context)->regions, request, err);
}

static struct container_request about_container(const struct server *server,
                                                struct api_request request)
{
    return (struct container_request){request, server->region.documents,
                                      &server->region.namespaces};
}

static enum rc answer_conflicts(void *context, struct api_request request, struct err *err)
{
    return container_api_answer(about_container(context, request), conflict_api_answer, err);
}

static enum rc answer_outbox(void *context, struct api_request request, struct err *err)
{
    return container_api_answer(about_container(context, request), outbox_api_answer, err);
}

static enum rc write_invitation(void *context, struct buffer *out, struct err *err)
{
    struct documents *documents = ((struct server *)context)->region.documents;
    TRY(regions_check_staying(documents, err));
    region_api_write_invitation(documents, out);
    return RC_OK;
}

struct operations_backend server_operations_backend(struct server *server)
{
    return (struct operations_backend){
        .workers = pool_executor(server->operators),
        .context = server,
        .write_environment = write_environment,
        .write_namespaces = write_namespaces,
        .write_lag = write_lag,
        .answer_placement = answer_placement,
        .write_keys = write_keys,
        .rotate_key = rotate_key,
        .write_leases = write_leases,
        .answer_regions = answer_regions,
        .answer_conflicts = answer_conflicts,
        .answer_outbox = answer_outbox,
        .write_invitation = write_invitation,
        .check_health = check_health,
    };
}

static void write_welcome(void *context, struct buffer *out)
{
    joining_write_welcome(&((struct server *)context)->keys, out);
}

/* The one question is for the environment, with a namespace and a rule that may be absent, and the
 * asker's path of the authority. */
static enum rc answer_region(void *context, struct slice question, struct buffer *out,
                             struct err *err)
{
    struct reader reader = {.rest = question};
    struct messaging_choice choice = {take_optional(&reader)};
    choice.rule = take_optional(&reader);
    struct slice path = take_sized(&reader);
    char *authority_file = mem_printf("%.*s", SLICE_ARG(path));
    enum rc rc = write_own_environment(context, choice, authority_file, out, err);
    free(authority_file);
    return rc;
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
    return (struct regions_backend){server, write_welcome, answer_region, follow_topology};
}
