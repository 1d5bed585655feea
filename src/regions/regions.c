#include "regions/state.h"
#include "tls/shared_key.h"

enum {
    RELAY_THREADS = 16
};

enum rc regions_open(const char *listen_address, uint16_t port, struct regions **out,
                     struct err *err)
{
    struct regions *regions = NEW(struct regions);
    pthread_mutex_init(&regions->mutex, NULL);
    pthread_mutex_init(&regions->editing, NULL);
    *out = regions;
    return listener_open(&regions->listener, listen_address, port, err);
}

/* It runs before the change is answered, so a drill or a new key holds from that moment. */
static void follow_topology(struct account_hooks *hooks)
{
    struct regions *regions = CONTAINER_OF(hooks, struct regions, hooks);
    struct topology topology;
    pthread_mutex_lock(&regions->mutex);
    documents_topology(regions->documents, &topology);
    if (!regions->is_stopping) {
        atomic_store(&regions->conditions.is_isolated, topology.drill.is_isolated);
        atomic_store(&regions->conditions.delay_ms, topology.drill.delay_ms);
        regions->backend.follow_topology(regions->backend.context, &topology);
        guests_wake(regions);
    }
    struct region_view view = topology_view(&topology);
    for (uint32_t member = 0; member < MAX_REGIONS && !regions->is_stopping; member++) {
        if (regions->pursuits[member].is_started) {
            trunk_wake(&regions->pursuits[member].wire.trunk);
        } else if (view_has_peer(view, member)) {
            pursuit_start(regions, member);
            liaisons_start(regions);
        }
    }
    pthread_mutex_unlock(&regions->mutex);
}

void regions_start(struct regions *regions, struct documents *documents,
                   struct regions_backend backend)
{
    struct topology topology;
    documents_topology(documents, &topology);
    memcpy(regions->secret_text, topology.secret, sizeof topology.secret);
    regions->secret = slice_from(regions->secret_text);
    regions->dialing_tls = tls_shared_key_client(&regions->secret);
    regions->listening_tls = tls_shared_key_server(&regions->secret);
    regions->documents = documents;
    regions->backend = backend;
    regions->relays = pool_new("relay", RELAY_THREADS);
    regions->hooks = (struct account_hooks){follow_topology, relay_catalog_change};
    documents_set_hooks(documents, &regions->hooks);
    follow_topology(&regions->hooks);
    listener_start(&regions->listener, guests_admit);
}

void regions_retire(struct regions *regions)
{
    if (regions) {
        regions->is_retiring = true;
    }
}

void regions_stop(struct regions *regions)
{
    if (!regions || !regions->documents) {
        return;
    }
    /* From here on only this thread and the listener's touch the pursuits and the guests. */
    pthread_mutex_lock(&regions->mutex);
    regions->is_stopping = true;
    pthread_mutex_unlock(&regions->mutex);
    pool_free(regions->relays);
    guests_stop(regions);
    pursuits_stop(regions);
    liaisons_stop(regions);
}

void regions_free(struct regions *regions)
{
    if (!regions) {
        return;
    }
    listener_close(&regions->listener);
    SSL_CTX_free(regions->dialing_tls);
    SSL_CTX_free(regions->listening_tls);
    pthread_mutex_destroy(&regions->mutex);
    pthread_mutex_destroy(&regions->editing);
    free(regions);
}
