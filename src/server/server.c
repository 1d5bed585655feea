#include "server/server.h"

#include "backup/restoration.h"
#include "base/report.h"
#include "operations/probe.h"
#include "server/isolation.h"
#include "server/joining.h"
#include "server/namespaces.h"
#include "server/provision.h"
#include "server/scaler.h"
#include "server/state.h"
#include "store/keeper.h"

#include <unistd.h>

enum {
    OPERATOR_THREADS = 4,
    WATCHER_THREADS = 4,
    /* A cluster spreads a container over its shards, and one machine need not. */
    EMBEDDED_RANGES = 1,
    CLUSTER_RANGES = 16,
};

static const char *const AMQP_SUBPROTOCOLS[] = {"AMQPWSB10", "amqp", NULL};
static const struct websocket_route AMQP_WEBSOCKET = {"/$servicebus/websocket", AMQP_SUBPROTOCOLS};

static void report_warning(void *context, const char *warning)
{
    (void)context;
    report(SEVERITY_WARNING, "%s", warning);
}

static void find_machine_name(struct server *server)
{
    if (gethostname(server->machine_name, sizeof server->machine_name - 1) != 0 ||
        !slice_is_alphanumeric_or(slice_from(server->machine_name), ".-")) {
        strcpy(server->machine_name, "localhost");
    }
}

static const char *own_host(const struct server *server)
{
    const char *listen_address = server->options->listen_address;
    return address_is_wildcard(listen_address) ? server->machine_name : listen_address;
}

static void describe_endpoints(struct server *server)
{
    const struct server_options *options = server->options;
    struct endpoints *endpoints = &server->endpoints;
    endpoints->host = options->hostname ? options->hostname : own_host(server);
    endpoints->messaging_host = endpoints->host;
    endpoints->port_offset = options->port_offset;
    endpoints->use_tls = !address_is_loopback(options->listen_address) && !options->emulator &&
                         !options->allow_plain;
    endpoints->blob_account = options->emulator ? "devstoreaccount1" : "holdfast";
    endpoints->authority_file = home_file(&server->home, HOME_AUTHORITY_FILE);
    server_keys_get(&server->keys, endpoints->keys);
}

static enum rc issue_certificate(struct server *server, struct err *err)
{
    const char *listen_address = server->options->listen_address;
    const char *const names[] = {
        "localhost",    "127.0.0.1", "::1", server->machine_name, server->endpoints.host,
        listen_address,
    };
    size_t count = COUNT_OF(names) - (address_is_wildcard(listen_address) ? 1 : 0);
    struct buffer all = {0};
    buffer_append(&all, slice_of(names, count * sizeof *names));
    LIST_EACH (space, &server->declarations.namespaces) {
        LIST_EACH (host, &DECLARED(space, struct declared_namespace)->hosts) {
            const char *name = DECLARED(host, struct declared_host)->declared.name.ptr;
            buffer_append(&all, slice_of(&name, sizeof name));
            count++;
        }
    }
    enum rc rc = tls_server_context(server->home.authority, (const char *const *)all.data, count,
                                    &server->tls, err);
    buffer_free(&all);
    return rc;
}

static enum rc check_isolation(const struct server *server, struct err *err)
{
    struct isolation isolation = {
        .declarations = &server->declarations,
        .own_host = slice_from(server->endpoints.host),
        .root_key = server->endpoints.keys[KEY_MESSAGING],
        .allows_public_keys = server->options->emulator,
    };
    return isolation_check(&isolation, err);
}

static enum rc bind_ports(struct server *server, struct err *err)
{
    const struct server_options *options = server->options;
    struct service administration = {&http_protocol, &server->servicebus.http};
    struct service amqp = {&servicebus_amqp_protocol, &server->servicebus};
    const struct port ports[PORT_COUNT] = {
        {PORT_DOCUMENTS, {&http_protocol, &server->cosmos.http}, .stays_open = true},
        {PORT_AMQP, administration, amqp, &AMQP_WEBSOCKET},
        {PORT_AMQP_TLS, administration, amqp, &AMQP_WEBSOCKET},
        {(uint16_t)options->administration_port, administration, amqp, &AMQP_WEBSOCKET},
        {PORT_BLOBS, {&http_protocol, &server->blobs.http}},
        {PORT_OPERATIONS, {&http_protocol, &server->operations.http}, .stays_open = true},
        {PORT_PROBE, {&http_protocol, (void *)&probe_service}},
    };
    for (size_t i = 0; i < PORT_COUNT; i++) {
        server->ports[i] = ports[i];
        server->ports[i].number = (uint16_t)(ports[i].number + options->port_offset);
    }
    struct network_config config = {
        .address = options->listen_address,
        .ports = server->ports,
        .port_count = PORT_COUNT,
        .tls = server->tls,
        .allow_plain = options->allow_plain || options->emulator,
    };
    if (options->emulator && network_open(&config, &server->network, err) == RC_OK) {
        return RC_OK;
    }
    /* The probe comes last, and can be done without: many a laptop has its port in use. */
    config.port_count--;
    struct err without_probe;
    if (network_open(&config, &server->network, &without_probe) != RC_OK) {
        *err = without_probe;
        return err->code;
    }
    if (options->emulator) {
        report(SEVERITY_WARNING, "going on without the /ready probe: %s", err->text);
    }
    return RC_OK;
}

/* A start without --region keeps the name that is stored. */
static void name_region_in_reports(struct server *server)
{
    struct topology topology;
    struct err err;
    if (!server->report_source.region) {
        bool is_stored =
            documents_peek_topology(server->region.host.store, &topology, &err) == RC_OK;
        const char *name = is_stored ? topology.members[topology.own].name : DEFAULT_REGION_NAME;
        server->report_source.region = arena_copy(&server->home.arena, slice_from(name)).ptr;
    }
}

/* Before the keys are used, since a cluster's are in its store. */
static enum rc open_store(struct server *server, struct err *err)
{
    const struct server_options *options = server->options;
    struct store **store = &server->region.host.store;
    if (options->store_count == 0) {
        TRY(store_open_rocksdb(home_file(&server->home, HOME_STORE_DIRECTORY), store, err));
        TRY(restoration_check(*store, &server->spread, err));
        name_region_in_reports(server);
        return joining_prepare(options, *store, &server->home, err);
    }
    TRY(store_open_postgres(options->store_urls, options->store_count, store, err));
    name_region_in_reports(server);
    store_each_warning(*store, report_warning, NULL);
    /* Before any shard is read, since one may be held by a move that was interrupted. */
    server->keeper = options->is_gateway ? NULL : keeper_start(*store);
    TRY(joining_prepare(options, *store, &server->home, err));
    const char *host = options->node_address ? options->node_address : own_host(server);
    return membership_open(&server->membership, options, host, *store, &server->home, err);
}

static enum rc open_region(struct server *server, struct err *err)
{
    struct region *region = &server->region;
    struct cluster *cluster = server->membership.cluster;
    struct region_config config = {
        {EMBEDDED_RANGES}, clock_wall_ms, server->spread > 0 ? server->spread : DEFAULT_SPREAD};
    if (cluster) {
        config = (struct region_config){{CLUSTER_RANGES},
                                        clock_wall_ms,
                                        server->membership.constants.spread,
                                        cluster_router(cluster)};
    }
    if (server->options->ranges > 0) {
        config.documents.ranges_per_container = server->options->ranges;
    }
    TRY(region_open(region, region->host.store, config, err));
    TRY(namespaces_open(region, &server->declarations, server->endpoints.keys[KEY_MESSAGING], err));
    if (cluster) {
        TRY(shared_keys_open(&region->host, &server->keys, err));
        TRY(cluster_start(cluster, region->host.readers, err));
    }
    TRY(joining_finish(server->options, &server->endpoints, region->documents, err));
    regions_start(server->regions, region->documents, server_regions_backend(server));
    regions_meet_partners(server->regions);
    TRY(provision(region, &server->declarations, err));
    server->relay = relay_start(region->documents, &region->namespaces);
    membership_finish_starting(&server->membership);
    regions_await_joining(server->regions);
    struct err reason;
    if (documents_check_serving(region->documents, &reason) != RC_OK) {
        report(SEVERITY_WARNING, "turning clients away: %s", reason.text);
    }
    return RC_OK;
}

/* Commands on this machine can always use plain loopback, unless that is not listened on. */
static enum rc announce(struct server *server, struct err *err)
{
    const char *listen_address = server->options->listen_address;
    struct endpoints local = server->endpoints;
    local.host = listen_address;
    if (address_is_wildcard(listen_address)) {
        local.host = strchr(listen_address, ':') ? "::1" : "127.0.0.1";
    }
    local.use_tls = !address_is_loopback(local.host);
    struct buffer url = {0};
    endpoints_write_url(&url, &local, PORT_OPERATIONS);
    enum rc rc = home_announce(&server->home, buffer_slice(&url), err);
    buffer_free(&url);
    return rc;
}

static enum rc start(struct server *server, struct err *err)
{
    const struct server_options *options = server->options;
    const struct slice *keys = server->endpoints.keys;
    const char *engine = options->store_count > 0 ? "postgresql" : "embedded";
    TRY(declarations_read(options->settings_files, options->settings_file_count,
                          &server->declarations, err));
    TRY(home_check_restored(options->data_directory, err));
    TRY(home_open(options->data_directory, engine, &server->home, err));
    find_machine_name(server);
    TRY(open_store(server, err));
    TRY(server_keys_open(&server->keys, &server->home, options->emulator, err));
    describe_endpoints(server);
    TRY(check_isolation(server, err));
    TRY(issue_certificate(server, err));
    TRY(bind_ports(server, err));
    TRY(regions_open(options->listen_address, (uint16_t)(PORT_REGIONS + options->port_offset),
                     &server->regions, err));
    TRY(open_region(server, err));

    server->monitor = monitor_start(server_monitor_config(server));
    cosmos_service_init(&server->cosmos, server->region.documents, &server->keys.cosmos,
                        &server->meters);
    if (options->emulator) {
        server->cosmos.emulator_certificate = server->home.authority.certificate;
    }
    servicebus_service_init(&server->servicebus, &server->region.namespaces, &server->meters);
    blob_service_init(
        &server->blobs, server->region.checkpoints, pool_executor(server->region.host.searchers),
        slice_from(server->endpoints.blob_account), server->keys.blobs, &server->region.namespaces);
    server->scaler = scaler_start(&server->region.namespaces);
    server->node_name =
        mem_printf("%s:%d", server->machine_name, PORT_OPERATIONS + options->port_offset);
    TRY(recorder_start(&server->region.audit, home_file(&server->home, "audit-backlog"),
                       &server->recorder, err));
    server->exports = exports_new(server->region.documents, options->store_count > 1);
    server->operators = pool_new("operator", OPERATOR_THREADS);
    server->watchers = pool_new_unhurried("watcher", WATCHER_THREADS);
    returns_watch_start(&server->returns, server->operators, &server->region.namespaces);
    struct access access = {keys[KEY_OPERATOR], server->endpoints.host};
    operations_service_init(&server->operations, access, server_operations_backend(server));
    /* The ports are bound, so a command that comes this instant only waits. */
    TRY(announce(server, err));
    return network_start(server->network, err);
}

enum rc server_start(const struct server_options *options, struct server **out, struct err *err)
{
    struct server *server = NEW(struct server);
    server->options = options;
    server->report_source.region = options->region_name;
    report_set_source(&server->report_source);
    server->home.lock = -1;
    pthread_mutex_init(&server->stopping, NULL);
    if (start(server, err) != RC_OK) {
        server_stop(server);
        return err->code;
    }
    report_set_source(NULL);
    *out = server;
    return RC_OK;
}

void server_write_summary(struct buffer *out, const struct server *server)
{
    endpoints_write_summary(out, &server->endpoints);
}

void server_write_invitation(const struct server *server, struct buffer *address,
                             struct buffer *secret)
{
    struct topology topology;
    documents_topology(server->region.documents, &topology);
    buffer_text(address, topology.members[topology.own].addresses);
    buffer_text(secret, topology.secret);
}

void server_stop(struct server *server)
{
    report_set_source(&server->report_source);
    pthread_mutex_lock(&server->stopping);
    server->is_stopping = true;
    pthread_mutex_unlock(&server->stopping);
    atomic_store(&server->cosmos.is_stopping, true);
    regions_retire(server->regions);
    if (server->membership.cluster) {
        cluster_retire(server->membership.cluster);
    }
    if (server->network) {
        network_stop(server->network);
    }
    pool_free(server->operators);
    pool_free(server->watchers);
    exports_free(server->exports);
    monitor_stop(server->monitor);
    scaler_stop(server->scaler);
    recorder_stop(server->recorder);
    free(server->node_name);
    cosmos_service_destroy(&server->cosmos);
    relay_stop(server->relay);
    regions_stop(server->regions);
    keeper_stop(server->keeper);
    cluster_stop(server->membership.cluster);
    region_close(&server->region);
    regions_free(server->regions);
    shard_close(server->keys.shard);
    membership_close(&server->membership);
    network_free(server->network);
    SSL_CTX_free(server->tls);
    server_keys_close(&server->keys);
    report_set_source(NULL);
    home_close(&server->home);
    declarations_free(&server->declarations);
    pthread_mutex_destroy(&server->stopping);
    free(server);
}
