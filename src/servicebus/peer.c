/* peer.c: joins a network connection to the AMQP state machine. */
#include "broker/pairing.h"
#include "servicebus/link.h"

static const uint64_t FIRST_TOKEN_TIMEOUT_MS = 20 * SECOND_MS;

/* Time for an SDK to take in a refusal, and less than any waits before it tries again. */
static const uint64_t PASSIVE_GRACE_MS = 200;

/* Reading pauses while this much is waiting to be committed. */
static const size_t MAX_BYTES_IN_FLIGHT = 8 * MIB;

/* A connection may hold this much even when the server's allowance of memory is spent. */
static const size_t UNRESERVED_INCOMING_BYTES = 16 * KIB;
static const size_t UNRESERVED_OUTGOING_BYTES = 4 * MIB;

static void close_with(struct peer *peer, const char *condition, const char *description)
{
    amqp_close(peer->amqp, &(struct amqp_error){slice_from(condition), slice_from(description)});
}

/* Steady time. */
static uint64_t next_deadline_ms(struct peer *peer)
{
    uint64_t now_ms = connection_now_ms(peer->connection);
    const struct heap_node *wake = heap_lowest(&peer->link_wakes);
    uint64_t deadline_ms = min_u64(amqp_tick(peer->amqp, now_ms), peer->token_due_ms);
    deadline_ms = min_u64(deadline_ms, peer->leaves_at_ms > now_ms ? peer->leaves_at_ms : NEVER);
    uint64_t expiry_ms = claims_are_empty(&peer->claims) ? NEVER : peer->claims.next_expiry_ms;
    if (expiry_ms != NEVER) {
        uint64_t wall_ms = clock_wall_ms();
        deadline_ms = min_u64(deadline_ms, now_ms + max_u64(expiry_ms, wall_ms) - wall_ms);
    }
    return min_u64(deadline_ms, wake ? wake->key : NEVER);
}

void peer_wake_by(struct peer *peer, uint64_t steady_ms)
{
    if (steady_ms < peer->deadline_ms) {
        peer->deadline_ms = steady_ms;
        connection_set_deadline(peer->connection, steady_ms);
    }
}

void peer_note_refusal(struct peer *peer)
{
    if (peer->amqp && peer->leaves_at_ms == NEVER && peer->claims.space &&
        !broker_serves(peer_broker(peer))) {
        peer->leaves_at_ms = connection_now_ms(peer->connection) + PASSIVE_GRACE_MS;
        peer_wake_by(peer, peer->leaves_at_ms);
    }
}

/* It gets no close frame. The JavaScript SDK may dial again between that and the end of the socket,
 * and then takes the end for a failure that it does not retry. */
static bool is_due_to_leave(const struct peer *peer)
{
    return connection_now_ms(peer->connection) >= peer->leaves_at_ms && peer->writes_in_flight == 0;
}

/* Brings the connection in line with the state machine, after anything that may have moved it. */
static void synchronise(struct peer *peer)
{
    struct connection *connection = peer->connection;
    if (peer->stopping && peer->writes_in_flight == 0) {
        close_with(peer, "amqp:connection:forced", "the server is stopping");
    }
    peer->deadline_ms = next_deadline_ms(peer);
    connection_set_deadline(connection, peer->deadline_ms);
    connection_set_paused(connection,
                          peer->stopping || peer->bytes_in_flight >= MAX_BYTES_IN_FLIGHT);
    if (amqp_is_closed(peer->amqp) || is_due_to_leave(peer)) {
        connection_finish(connection);
    }
}

static size_t excess(size_t bytes, size_t threshold)
{
    return bytes > threshold ? bytes - threshold : 0;
}

/* Makes the connection's share of the server's memory match what it holds. Back-pressure alone does
 * not bound what is outgoing, since every link that is already waiting gets at least one message.
 */
static void account_for_memory(struct peer *peer)
{
    size_t incoming =
        peer->bytes_in_flight + peer->transaction_bytes + amqp_partial_bytes(peer->amqp);
    size_t outgoing = peer->batch_bytes + connection_unsent_bytes(peer->connection);
    size_t held =
        excess(incoming, UNRESERVED_INCOMING_BYTES) + excess(outgoing, UNRESERVED_OUTGOING_BYTES);
    if (held <= peer->reserved_bytes) {
        connection_unreserve(peer->connection, peer->reserved_bytes - held);
    } else if (!connection_reserve(peer->connection, held - peer->reserved_bytes)) {
        close_with(peer, "com.microsoft:server-busy", "the server has too many messages in flight");
        return;
    }
    peer->reserved_bytes = held;
}

void peer_check_memory(struct peer *peer)
{
    if (peer->amqp) {
        account_for_memory(peer);
        synchronise(peer);
    }
}

void peer_begin_write(struct peer *peer, size_t bytes)
{
    peer->writes_in_flight++;
    peer->bytes_in_flight += bytes;
}

void peer_end_write(struct peer *peer, size_t bytes)
{
    bool was_full = peer->bytes_in_flight >= MAX_BYTES_IN_FLIGHT;
    peer->writes_in_flight--;
    peer->bytes_in_flight -= bytes;
    if (was_full || peer->writes_in_flight == 0) {
        peer_check_memory(peer);
    }
}

enum rc peer_put_token(struct peer *peer, struct slice token, struct slice path, struct err *err)
{
    TRY(claims_add_token(&peer->claims, token, path, clock_wall_ms(), err));
    peer->token_due_ms = NEVER;
    return RC_OK;
}

static void close_links_without_rights(struct peer *peer, const char *why)
{
    claims_review(&peer->claims, clock_wall_ms());
    if (claims_are_empty(&peer->claims) && peer->token_due_ms == NEVER) {
        peer->token_due_ms = connection_now_ms(peer->connection) + FIRST_TOKEN_TIMEOUT_MS;
    }
    LIST_EACH (node, &peer->links) {
        struct link *link = link_at(node);
        struct err cause;
        if (link_check_rights(link, &cause) != RC_OK) {
            err_set(&cause, RC_UNAUTHORIZED, "the token for '%s' %s", link->path, why);
            link_fail(link, &cause);
        }
    }
}

void peer_review_keys(struct peer *peer)
{
    struct err cause;
    if (claims_check_current(&peer->claims, &cause) != RC_OK) {
        LIST_EACH (node, &peer->links) {
            link_fail(link_at(node), &cause);
        }
    } else if (claims_need_review(&peer->claims)) {
        close_links_without_rights(peer, "has expired, or its key has been changed or removed");
    }
}

/* Events of the state machine */

static bool check_password(void *context, struct slice host, struct slice name,
                           struct slice password)
{
    struct peer *peer = context;
    if (!claims_add_key(&peer->claims, host, name, password)) {
        return false;
    }
    peer->token_due_ms = NEVER;
    return true;
}

static void on_attached(void *context, struct amqp_link *amqp, const struct amqp_attach *attach)
{
    link_open(context, amqp, attach);
}

static void on_flow(void *user)
{
    struct link *link = user;
    if (link->accepted && link->type->flow) {
        link->type->flow(link);
    }
}

static void on_message(void *user, const struct amqp_incoming *incoming)
{
    struct link *link = user;
    link->type->message(link, incoming);
}

static void on_outcome(void *user, const struct amqp_outcome *outcome)
{
    struct link *link = user;
    link->type->outcome(link, outcome);
}

static void on_detached(void *user, const struct amqp_error *error)
{
    (void)error;
    link_on_detached(user);
}

static const struct amqp_events events = {
    .check_password = check_password,
    .attached = on_attached,
    .flow = on_flow,
    .message = on_message,
    .outcome = on_outcome,
    .detached = on_detached,
};

/* Hooks of the network connection */

static void *open_peer(struct connection *connection, void *service)
{
    struct peer *peer = NEW(struct peer);
    uint64_t now_ms = connection_now_ms(connection);
    peer->connection = connection;
    peer->claims.namespaces = ((const struct servicebus_service *)service)->namespaces;
    peer->meters = ((const struct servicebus_service *)service)->meters;
    peer->token_due_ms = now_ms + FIRST_TOKEN_TIMEOUT_MS;
    peer->leaves_at_ms = NEVER;
    struct amqp_config config = {
        .is_server = true,
        .events = &events,
        .context = peer,
        .output = connection_output(connection),
    };
    peer->amqp = amqp_new(&config, now_ms);
    if (connection_needs_tls(connection)) {
        amqp_write_tls_demand(config.output);
        amqp_close(peer->amqp, NULL);
    }
    synchronise(peer);
    return peer;
}

static size_t receive(void *session, struct slice bytes)
{
    struct peer *peer = session;
    peer_review_keys(peer);
    size_t used = amqp_receive(peer->amqp, bytes, connection_now_ms(peer->connection));
    peer_check_memory(peer);
    return used;
}

static void flush(void *session)
{
    amqp_flush(((struct peer *)session)->amqp);
}

static void writable(void *session)
{
    struct peer *peer = session;
    peer_review_keys(peer);
    LIST_EACH (node, &peer->links) {
        on_flow(link_at(node));
    }
    peer_check_memory(peer);
}

static void deadline_passed(void *session)
{
    struct peer *peer = session;
    uint64_t now_ms = connection_now_ms(peer->connection);
    if (now_ms >= peer->token_due_ms) {
        close_with(peer, "amqp:unauthorized-access", "no valid token was put within 20 seconds");
    } else if (!claims_are_empty(&peer->claims) && clock_wall_ms() >= peer->claims.next_expiry_ms) {
        close_links_without_rights(peer, "has expired");
    }
    for (struct heap_node *due; (due = heap_lowest(&peer->link_wakes)) && due->key <= now_ms;) {
        struct link *link = CONTAINER_OF(due, struct link, wake);
        heap_remove(&peer->link_wakes, due);
        link->type->woken(link);
    }
    synchronise(peer);
}

static void stopping(void *session)
{
    struct peer *peer = session;
    peer->stopping = true;
    synchronise(peer);
}

static void closed(void *session)
{
    struct peer *peer = session;
    struct amqp_connection *amqp = peer->amqp;
    peer->amqp = NULL;
    amqp_free(amqp);
}

static void free_peer(void *session)
{
    struct peer *peer = session;
    claims_free(&peer->claims);
    heap_free(&peer->link_wakes);
    buffer_free(&peer->scratch);
    free(peer);
}

const struct protocol servicebus_amqp_protocol = {
    .open = open_peer,
    .receive = receive,
    .flush = flush,
    .writable = writable,
    .deadline_passed = deadline_passed,
    .stopping = stopping,
    .closed = closed,
    .free = free_peer,
};
