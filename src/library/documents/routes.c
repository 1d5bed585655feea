#include "library/documents/routes.h"

#include "base/clock.h"

/* Each kind has ranks of its own, from this one up. */
enum {
    PREFERRED_RANK = 0,
    GIVEN_RANK = 1000,
    LISTED_RANK = 2000
};

static const uint64_t LEARNING_INTERVAL_MS = 5 * MINUTE_MS;
static const uint64_t SHORTEST_LEARNING_INTERVAL_MS = SECOND_MS;
static const char SPACE[] = " \t\r\n";

/* NULL if there are too many. */
static struct route *route_to(struct routes *routes, struct endpoint endpoint)
{
    for (struct route *route = routes->all; route < routes->all + routes->count; route++) {
        if (route->endpoint.port == endpoint.port &&
            slice_is_nocase(slice_from(route->endpoint.host), endpoint.host)) {
            return route;
        }
    }
    if (routes->count == MAX_ROUTES) {
        return NULL;
    }
    transport_apply(&routes->transport, &endpoint);
    routes->all[routes->count].endpoint = endpoint;
    return &routes->all[routes->count++];
}

enum hf_code routes_init(struct routes *routes, const struct hf_account_options *options,
                         struct hf_error *error)
{
    *routes = (struct routes){
        .key = mem_string(slice_trim(slice_from(options->key), SPACE)),
        .preferred = mem_string(slice_from(options->preferred_regions)),
        .stays = options->stays_at_endpoint,
    };
    pthread_mutex_init(&routes->mutex, NULL);
    transport_init(&routes->transport, &options->transport);
    struct signing_key *key = signing_key_from_base64(slice_from(routes->key));
    bool has_key = key && routes->key[0] != '\0';
    signing_key_free(key);
    if (!has_key) {
        return fail(error, HF_INVALID, "the account's key is missing, or is not in base64");
    }
    for (struct slice urls = slice_from(options->endpoint); urls.len > 0;) {
        struct endpoint endpoint;
        struct err cause;
        enum rc rc =
            endpoint_parse(slice_trim(slice_cut(&urls, ','), SPACE), NULL, &endpoint, &cause);
        TRY_HF(pass_on(rc, &cause, error));
        struct route *route = route_to(routes, endpoint);
        if (!route) {
            return fail(error, HF_INVALID, "an account has at most %d endpoints", MAX_ROUTES);
        }
        route->rank = GIVEN_RANK + (size_t)(route - routes->all);
        route->is_given = true;
        route->takes_writes = true;
    }
    return routes->count > 0 ? HF_OK : fail(error, HF_INVALID, "the account's endpoint is missing");
}

static void close_connection(struct connection *connection)
{
    http_client_close(&connection->http);
    cosmos_account_close(&connection->signer);
    buffer_free(&connection->session);
    free(connection);
}

static void close_connections(struct list *connections)
{
    for (struct list_node *node; (node = list_shift(connections));) {
        close_connection(CONTAINER_OF(node, struct connection, in_idle));
    }
}

void routes_free(struct routes *routes)
{
    for (size_t i = 0; i < routes->count; i++) {
        close_connections(&routes->all[i].idle);
    }
    pthread_mutex_destroy(&routes->mutex);
    transport_free(&routes->transport);
    free(routes->key);
    free(routes->preferred);
}

static uint64_t bit_of(const struct routes *routes, const struct route *route)
{
    return (uint64_t)1 << (route - routes->all);
}

static struct route *best_outside(struct routes *routes, bool writes, uint64_t set)
{
    struct route *best = NULL;
    for (struct route *route = routes->all; route < routes->all + routes->count; route++) {
        bool serves = (route->is_given || route->is_listed) && (route->takes_writes || !writes);
        if (serves && !(set & bit_of(routes, route)) && (!best || route->rank < best->rank)) {
            best = route;
        }
    }
    return best;
}

struct route *routes_choose(struct routes *routes, bool writes, uint64_t *tried)
{
    pthread_mutex_lock(&routes->mutex);
    struct route *last_resort = best_outside(routes, writes, *tried);
    struct route *route = last_resort;
    for (uint64_t passed = *tried; route && !standing_allows(&route->standing);) {
        passed |= bit_of(routes, route);
        route = best_outside(routes, writes, passed);
    }
    route = route ? route : last_resort;
    if (!route && *tried == 0) {
        route = &routes->all[0]; /* None says that it takes writes. Its refusal will say why. */
    }
    pthread_mutex_unlock(&routes->mutex);
    *tried |= route ? bit_of(routes, route) : 0;
    return route;
}

void routes_note_failure(struct routes *routes, struct route *route, const char *cause)
{
    pthread_mutex_lock(&routes->mutex);
    bool has_others = routes->count > 1;
    routes->learn_at_ms = routes->learnt_ms + SHORTEST_LEARNING_INTERVAL_MS;
    pthread_mutex_unlock(&routes->mutex);
    if (standing_note_failure(&route->standing) && has_others) {
        give_warning("passing over the region at %s port %u: %s", route->endpoint.host,
                     route->endpoint.port, cause);
    }
}

bool routes_should_learn(struct routes *routes)
{
    uint64_t now_ms = clock_steady_ms();
    pthread_mutex_lock(&routes->mutex);
    bool is_due = !routes->stays && now_ms >= routes->learn_at_ms;
    if (is_due) {
        routes->learnt_ms = now_ms;
        routes->learn_at_ms = now_ms + SHORTEST_LEARNING_INTERVAL_MS;
    }
    pthread_mutex_unlock(&routes->mutex);
    return is_due;
}

static struct route *route_of_location(struct routes *routes, const struct route *source,
                                       const struct json *location)
{
    struct endpoint endpoint;
    struct err malformed;
    struct slice url = json_get_string(location, "databaseAccountEndpoint");
    if (endpoint_parse(url, NULL, &endpoint, &malformed) != RC_OK) {
        return NULL;
    }
    endpoint.use_tls |= source->endpoint.use_tls;
    return route_to(routes, endpoint);
}

static size_t rank_of(const struct routes *routes, const struct route *route, struct slice name,
                      size_t place)
{
    struct slice preferred = slice_from(routes->preferred);
    for (size_t rank = PREFERRED_RANK; preferred.len > 0; rank++) {
        if (slice_equal_nocase(slice_trim(slice_cut(&preferred, ','), SPACE), name)) {
            return rank;
        }
    }
    return route->is_given ? GIVEN_RANK + (size_t)(route - routes->all) : LISTED_RANK + place;
}

void routes_learn(struct routes *routes, const struct route *source, const struct json *account)
{
    const struct json *readable = json_get(account, SLICE("readableLocations"));
    const struct json *writable = json_get(account, SLICE("writableLocations"));
    const struct json *has_many = json_get(account, SLICE("enableMultipleWriteLocations"));
    if (has_many->type == JSON_BOOLEAN) {
        routes->writes_may_conflict = has_many->boolean;
    }
    if (routes->stays || readable->type != JSON_ARRAY || writable->type != JSON_ARRAY) {
        return;
    }
    pthread_mutex_lock(&routes->mutex);
    routes->learn_at_ms = routes->learnt_ms + LEARNING_INTERVAL_MS;
    /* A region that has failed leaves itself out, and may be back soon. */
    for (struct route *route = routes->all; route < routes->all + routes->count; route++) {
        route->is_listed &= route == source;
    }
    for (uint32_t i = 0; i < readable->count; i++) {
        struct route *route = route_of_location(routes, source, &readable->items[i]);
        if (route) {
            route->rank = rank_of(routes, route, json_get_string(&readable->items[i], "name"), i);
            route->is_listed = true;
            route->takes_writes = false;
        }
    }
    for (uint32_t i = 0; i < writable->count; i++) {
        struct route *route = route_of_location(routes, source, &writable->items[i]);
        if (route) {
            route->takes_writes = true;
        }
    }
    pthread_mutex_unlock(&routes->mutex);
}

/* The one that was used last, so that the others can time out. */
static struct connection *take_idle(struct routes *routes, struct route *route)
{
    pthread_mutex_lock(&routes->mutex);
    struct list_node *node = list_pop(&route->idle);
    pthread_mutex_unlock(&routes->mutex);
    return node ? CONTAINER_OF(node, struct connection, in_idle) : NULL;
}

enum rc connection_take(struct routes *routes, struct route *route, bool must_be_live,
                        struct connection **out, struct err *err)
{
    while ((*out = take_idle(routes, route))) {
        if (!must_be_live || http_client_is_usable(&(*out)->http)) {
            return RC_OK;
        }
        close_connection(*out);
    }
    struct connection *connection = NEW(struct connection);
    connection->route = route;
    connection->signer.key = signing_key_from_base64(slice_from(routes->key));
    if (http_client_connect(&connection->http, &route->endpoint, err) != RC_OK) {
        close_connection(connection);
        return err->code;
    }
    *out = connection;
    return RC_OK;
}

void connection_give_back(struct routes *routes, struct connection *connection)
{
    if (!connection->http.parser.message.keep_alive) {
        close_connection(connection);
        return;
    }
    pthread_mutex_lock(&routes->mutex);
    list_append(&connection->route->idle, &connection->in_idle);
    pthread_mutex_unlock(&routes->mutex);
}

void connection_discard(struct routes *routes, struct connection *connection)
{
    struct list stale = {0};
    pthread_mutex_lock(&routes->mutex);
    list_splice(&stale, &connection->route->idle);
    pthread_mutex_unlock(&routes->mutex);
    close_connections(&stale);
    close_connection(connection);
}
