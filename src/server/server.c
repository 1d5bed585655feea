#include "server/server.h"

#include "base/encoding.h"
#include "blob/service.h"
#include "cosmos/service.h"
#include "net/network.h"
#include "operations/service.h"
#include "server/endpoints.h"
#include "server/region.h"
#include "servicebus/service.h"

#include <limits.h>
#include <unistd.h>

enum {
    PORT_COUNT = 6
};

/* Microsoft publishes these for its emulators, so they protect nothing. */
static const char *const public_keys[KEY_USES] = {
    [KEY_COSMOS] =
        "C2y6yDjf5/R+ob0N8A7Cgv30VRDJIWEHLM+4QDU5DE2nQ9nDuVTqobD4b8mGGyPMbIZnqyMsEcaGQy67"
        "XIw/Jw==",
    [KEY_MESSAGING] = "SAS_KEY_VALUE",
    [KEY_BLOB] =
        "Eby8vdM02xNOcqFlqUwJPLlmEtlCDXJ1OUzFT50uSRZ6IFsuFq2UVErCz4I6tq/K1SZFPTOtr/KBHBeksoG"
        "MGw==",
};

struct server {
    const struct server_options *options;
    struct home home;
    char machine_name[HOST_NAME_MAX + 1];
    struct endpoints endpoints;
    struct buffer environment;
    struct signing_key *cosmos_key;
    struct signing_key *messaging_key;
    SSL_CTX *tls;

    struct region region;
    struct cosmos_service cosmos;
    struct servicebus_service servicebus;
    struct operations_service operations;
    struct port ports[PORT_COUNT];
    struct network *network;
};

static enum rc choose_keys(struct server *server, struct err *err)
{
    struct slice *keys = server->endpoints.keys;
    for (enum key_use use = 0; use < KEY_USES; use++) {
        keys[use] = server->home.keys[use];
        if (public_keys[use] && server->options->emulator) {
            keys[use] = slice_from(public_keys[use]);
        } else if (public_keys[use] && slice_is(keys[use], public_keys[use])) {
            return err_set(err, RC_INVALID,
                           "%s holds one of Microsoft's public development keys, which only "
                           "--emulator accepts",
                           home_file(&server->home, "node.json"));
        }
    }
    struct buffer secret = {0};
    bool valid = base64_decode(&secret, keys[KEY_COSMOS]);
    server->cosmos_key = signing_key_new(buffer_slice(&secret));
    server->messaging_key = signing_key_new(keys[KEY_MESSAGING]);
    buffer_free(&secret);
    return valid ? RC_OK
                 : err_set(err, RC_INVALID, "%s: cosmosKey must be a string in base64",
                           home_file(&server->home, "node.json"));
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
    endpoints_write_environment(&server->environment, endpoints);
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
        {PORT_AMQP, administration, amqp},
        {PORT_AMQP_TLS, administration, amqp},
        {PORT_ADMINISTRATION, administration, amqp},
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
    struct documents_config documents = {.ranges_per_container = 1};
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
    TRY(choose_keys(server, err));
    describe_endpoints(server);
    TRY(issue_certificate(server, err));
    TRY(bind_ports(server, err));
    TRY(open_region(server, err));

    cosmos_service_init(&server->cosmos, server->region.documents, server->cosmos_key, "local");
    servicebus_service_init(&server->servicebus, server->region.broker, server->messaging_key,
                            keys[KEY_MESSAGING]);
    operations_service_init(&server->operations, keys[KEY_OPERATOR],
                            buffer_slice(&server->environment));
    TRY(network_start(server->network, err));
    return announce(server, err);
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
    signing_key_free(server->cosmos_key);
    signing_key_free(server->messaging_key);
    buffer_free(&server->environment);
    home_close(&server->home);
    free(server);
}
