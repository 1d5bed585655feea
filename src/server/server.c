#include "server/server.h"

#include "blob/service.h"
#include "cosmos/service.h"
#include "net/network.h"
#include "operations/service.h"
#include "server/endpoints.h"
#include "server/keys.h"
#include "server/region.h"
#include "servicebus/service.h"

#include <limits.h>
#include <unistd.h>

enum {
    PORT_COUNT = 6,
    /* A cluster spreads a container over its shards, and one machine need not. */
    EMBEDDED_RANGES = 1,
    CLUSTER_RANGES = 16,
};

static const char *const AMQP_SUBPROTOCOLS[] = {"AMQPWSB10", "amqp", NULL};
static const struct websocket_route AMQP_WEBSOCKET = {"/$servicebus/websocket", AMQP_SUBPROTOCOLS};

struct server {
    const struct server_options *options;
    struct home home;
    char machine_name[HOST_NAME_MAX + 1];
    struct endpoints endpoints;
    struct server_keys keys;
    SSL_CTX *tls;

    struct region region;
    struct namespace space;
    struct namespaces namespaces;
    struct cosmos_service cosmos;
    struct servicebus_service servicebus;
    struct operations_service operations;
    struct port ports[PORT_COUNT];
    struct network *network;
};

static void write_environment(void *context, struct buffer *out)
{
    struct server *server = context;
    struct endpoints endpoints = server->endpoints;
    server_keys_get(&server->keys, endpoints.keys);
    endpoints_write_environment(out, &endpoints);
}

static void write_keys(void *context, struct buffer *out)
{
    server_keys_write_account_keys(&((struct server *)context)->keys, out);
}

static enum rc rotate_key(void *context, struct slice name, struct err *err)
{
    return server_keys_rotate(&((struct server *)context)->keys, name, err);
}

static void describe_endpoints(struct server *server)
{
    const struct server_options *options = server->options;
    struct endpoints *endpoints = &server->endpoints;
    bool wildcard = address_is_wildcard(options->listen_address);
    if (gethostname(server->machine_name, sizeof server->machine_name - 1) != 0 ||
        !slice_is_alphanumeric_or(slice_from(server->machine_name), ".-")) {
        strcpy(server->machine_name, "localhost");
    }
    endpoints->host = wildcard ? server->machine_name : options->listen_address;
    if (options->hostname) {
        endpoints->host = options->hostname;
    }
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
    return tls_server_context(server->home.authority, names, count, &server->tls, err);
}

static enum rc bind_ports(struct server *server, struct err *err)
{
    const struct server_options *options = server->options;
    struct service administration = {&http_protocol, &server->servicebus.http};
    struct service amqp = {&servicebus_amqp_protocol, &server->servicebus};
    const struct port ports[PORT_COUNT] = {
        {PORT_DOCUMENTS, {&http_protocol, &server->cosmos.http}},
        {PORT_AMQP, administration, amqp, &AMQP_WEBSOCKET},
        {PORT_AMQP_TLS, administration, amqp, &AMQP_WEBSOCKET},
        {PORT_ADMINISTRATION, administration, amqp, &AMQP_WEBSOCKET},
        {PORT_BLOBS, {&http_protocol, (void *)&blob_service}},
        {PORT_OPERATIONS, {&http_protocol, &server->operations.http}},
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
    return network_open(&config, &server->network, err);
}

static enum rc open_region(struct server *server, struct err *err)
{
    const char *url = server->options->store_url;
    struct store *store = NULL;
    TRY(url ? store_open_postgres(url, &store, err)
            : store_open_rocksdb(home_file(&server->home, "store"), &store, err));
    struct documents_config documents = {url ? CLUSTER_RANGES : EMBEDDED_RANGES};
    if (server->options->ranges > 0) {
        documents.ranges_per_container = server->options->ranges;
    }
    return region_open(&server->region, store, documents, clock_wall_ms, err);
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
    const char *engine = options->store_url ? "postgresql" : "embedded";
    TRY(home_open(options->data_directory, engine, &server->home, err));
    TRY(server_keys_open(&server->keys, &server->home, options->emulator, err));
    describe_endpoints(server);
    TRY(issue_certificate(server, err));
    TRY(bind_ports(server, err));
    TRY(open_region(server, err));

    cosmos_service_init(&server->cosmos, server->region.documents, &server->keys.cosmos, "local");
    server->space.name = SLICE("default");
    server->space.access.count = 1;
    server->space.access.rules[0] =
        (struct access_rule){SLICE(ROOT_KEY_NAME), keys[KEY_MESSAGING], SLICE(""), ALL_RIGHTS};
    server->space.broker = server->region.broker;
    server->namespaces = (struct namespaces){&server->space, 1};
    servicebus_service_init(&server->servicebus, &server->namespaces);
    struct operations_backend backend = {pool_executor(server->region.host.readers), server,
                                         write_environment, write_keys, rotate_key};
    operations_service_init(&server->operations, keys[KEY_OPERATOR], backend);
    /* The ports are bound, so a command that comes this instant only waits. */
    TRY(announce(server, err));
    return network_start(server->network, err);
}

enum rc server_start(const struct server_options *options, struct server **out, struct err *err)
{
    struct server *server = NEW(struct server);
    server->options = options;
    if (start(server, err) != RC_OK) {
        server_stop(server);
        return err->code;
    }
    *out = server;
    return RC_OK;
}

void server_write_summary(struct buffer *out, const struct server *server)
{
    endpoints_write_summary(out, &server->endpoints);
}

void server_stop(struct server *server)
{
    if (server->network) {
        network_stop(server->network);
    }
    region_close(&server->region);
    network_free(server->network);
    SSL_CTX_free(server->tls);
    server_keys_close(&server->keys);
    home_close(&server->home);
    free(server);
}
