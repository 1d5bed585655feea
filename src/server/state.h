/* state.h: what makes up a running server. Private to this folder. */
#pragma once

#include "audit/recorder.h"
#include "backup/exports.h"
#include "base/report.h"
#include "blob/service.h"
#include "cosmos/service.h"
#include "letters/returns.h"
#include "monitor/monitor.h"
#include "net/network.h"
#include "operations/service.h"
#include "outbox/relay.h"
#include "regions/regions.h"
#include "server/endpoints.h"
#include "server/keys.h"
#include "server/membership.h"
#include "server/region.h"
#include "servicebus/service.h"
#include "settings/declarations.h"

#include <limits.h>

enum {
    PORT_COUNT = 7
};

struct server {
    const struct server_options *options;
    struct report_source report_source;
    struct declarations declarations;
    struct home home;
    char machine_name[HOST_NAME_MAX + 1];
    char *node_name; /* In the audit log. */
    struct endpoints endpoints;
    struct server_keys keys;
    SSL_CTX *tls;

    uint32_t spread; /* On the embedded engine, if its store was restored; otherwise 0. */
    struct membership membership;
    struct region region;
    struct regions *regions;
    struct relay *relay;
    struct exports *exports;
    struct recorder *recorder;
    struct scaler *scaler;
    struct keeper *keeper; /* NULL on the embedded engine, and in a gateway. */
    struct meters meters;
    struct monitor *monitor;
    struct cosmos_service cosmos;
    struct servicebus_service servicebus;
    struct blob_service blobs;
    struct operations_service operations;
    struct pool *operators; /* Their own threads, as they wait for the region's. */
    struct returns_watch returns;
    struct pool *watchers; /* For the calls that only ask the monitor. */
    struct port ports[PORT_COUNT];
    struct network *network;

    pthread_mutex_t
        stopping; /* Guards this, so that no drill touches a network that has stopped. */
    bool is_stopping;
};

/* backends.c: what the monitor, operators and other regions can ask of it. */
struct monitor_config server_monitor_config(struct server *server);
struct operations_backend server_operations_backend(struct server *server);
struct regions_backend server_regions_backend(struct server *server);
