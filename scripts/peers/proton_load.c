/* proton_load.c: load on any AMQP 1.0 broker, from Qpid Proton, which belongs to none of them.
 * It keeps a window of durable 1 KB messages in flight. A message leaves the window when the broker
 * accepts it, or with "receive", when a second connection has received and accepted it. */
#include "base/clock.h"
#include "bench/meter.h"
#include "bench/workload.h"

#include <proton/connection.h>
#include <proton/delivery.h>
#include <proton/link.h>
#include <proton/message.h>
#include <proton/proactor.h>
#include <proton/sasl.h>
#include <proton/session.h>
#include <proton/transport.h>
#include <stdio.h>

enum argument {
    MODE = 1,
    HOST_AND_PORT,
    USER,
    PASSWORD,
    ADDRESS,
    WINDOW,
    SECONDS,
    ARGUMENT_COUNT
};

enum {
    BODY_SIZE = 1024,
    MAX_MESSAGE_SIZE = 4096,
    MAX_WINDOW = 10000,
    MEDIAN = 50,
    TAIL = 99
};

struct load {
    char **arguments;
    bool receives;
    uint64_t window;
    pn_proactor_t *proactor;
    pn_link_t *sender;
    char message[MAX_MESSAGE_SIZE];
    size_t message_size;
    uint64_t sent;
    uint64_t sent_ns[MAX_WINDOW]; /* A ring, since messages leave the window in order. */
    struct meter meter;
};

static _Noreturn void give_up(const char *what, pn_condition_t *condition)
{
    const char *reason = pn_condition_get_description(condition);
    (void)fprintf(stderr, "%s: %s\n", what, reason ? reason : "no reason was given");
    exit(EXIT_FAILURE);
}

static void encode_message(struct load *load)
{
    struct buffer body = {0};
    bench_write_filler(&body, BODY_SIZE, 0);
    pn_message_t *message = pn_message();
    pn_message_set_durable(message, true);
    pn_message_set_inferred(message, true);
    pn_data_put_binary(pn_message_body(message), pn_bytes(body.len, body.data));
    load->message_size = sizeof load->message;
    pn_message_encode(message, load->message, &load->message_size);
    pn_message_free(message);
    buffer_free(&body);
}

static pn_link_t *connect_link(struct load *load, pn_link_t *(*make)(pn_session_t *, const char *))
{
    pn_connection_t *connection = pn_connection();
    pn_connection_set_container(connection, make == pn_sender ? "sender" : "receiver");
    pn_connection_set_user(connection, load->arguments[USER]);
    pn_connection_set_password(connection, load->arguments[PASSWORD]);
    pn_connection_open(connection);
    pn_session_t *session = pn_session(connection);
    pn_session_open(session);
    pn_link_t *link = make(session, "load");
    pn_terminus_set_address(pn_link_is_sender(link) ? pn_link_target(link) : pn_link_source(link),
                            load->arguments[ADDRESS]);
    pn_link_set_snd_settle_mode(link, PN_SND_UNSETTLED);
    pn_link_open(link);
    if (pn_link_is_receiver(link)) {
        pn_link_flow(link, (int)load->window);
    }
    pn_transport_t *transport = pn_transport();
    pn_sasl_allowed_mechs(pn_sasl(transport), "PLAIN");
    pn_sasl_set_allow_insecure_mechs(pn_sasl(transport), true);
    pn_proactor_connect2(load->proactor, connection, transport, load->arguments[HOST_AND_PORT]);
    return link;
}

static void fill_window(struct load *load)
{
    while (load->sent - load->meter.count < load->window && pn_link_credit(load->sender) > 0) {
        pn_delivery(load->sender, pn_dtag((const char *)&load->sent, sizeof load->sent));
        pn_link_send(load->sender, load->message, load->message_size);
        pn_link_advance(load->sender);
        load->sent_ns[load->sent++ % load->window] = clock_steady_ns();
    }
}

static void count_one(struct load *load)
{
    meter_record(&load->meter, load->sent_ns[load->meter.count % load->window]);
}

static void take_outcome(struct load *load, pn_delivery_t *delivery)
{
    if (pn_delivery_remote_state(delivery) != PN_ACCEPTED) {
        give_up("a message was refused", pn_disposition_condition(pn_delivery_remote(delivery)));
    }
    pn_delivery_settle(delivery);
    if (!load->receives) {
        count_one(load);
    }
}

static void take_message(struct load *load, pn_link_t *receiver, pn_delivery_t *delivery)
{
    char message[MAX_MESSAGE_SIZE];
    pn_link_recv(receiver, message, sizeof message);
    pn_delivery_update(delivery, PN_ACCEPTED);
    pn_delivery_settle(delivery);
    count_one(load);
    int credit = pn_link_credit(receiver);
    if ((uint64_t)credit <= load->window / 2) {
        pn_link_flow(receiver, (int)load->window - credit);
    }
}

static void handle(struct load *load, pn_event_t *event)
{
    pn_link_t *link = pn_event_link(event);
    switch (pn_event_type(event)) {
    case PN_DELIVERY:
        if (link == load->sender) {
            take_outcome(load, pn_event_delivery(event));
        } else if (!pn_delivery_partial(pn_event_delivery(event))) {
            take_message(load, link, pn_event_delivery(event));
        }
        break;
    case PN_LINK_REMOTE_CLOSE:
        give_up("the link was closed", pn_link_remote_condition(link));
    case PN_SESSION_REMOTE_CLOSE:
        give_up("the session was ended", pn_session_remote_condition(pn_event_session(event)));
    case PN_TRANSPORT_CLOSED:
        give_up("the connection was closed", pn_transport_condition(pn_event_transport(event)));
    default:
        break;
    }
}

/* A connection may be used only within a batch of its own events. */
static void handle_batch(struct load *load)
{
    pn_connection_t *sending = pn_session_connection(pn_link_session(load->sender));
    pn_event_batch_t *batch = pn_proactor_wait(load->proactor);
    bool was_sending = false;
    for (pn_event_t *event; (event = pn_event_batch_next(batch));) {
        handle(load, event);
        was_sending = pn_event_connection(event) == sending;
        if (was_sending) {
            fill_window(load);
        }
    }
    pn_proactor_done(load->proactor, batch);
    if (!was_sending) {
        pn_connection_wake(sending);
    }
}

int main(int count, char **arguments)
{
    static struct load load;
    uint64_t seconds = 0;
    if (count != ARGUMENT_COUNT || !slice_to_u64(slice_from(arguments[SECONDS]), &seconds) ||
        !slice_to_u64(slice_from(arguments[WINDOW]), &load.window) || load.window == 0 ||
        load.window > MAX_WINDOW) {
        (void)fputs(
            "usage: proton-load send|receive HOST:PORT USER PASSWORD ADDRESS WINDOW SECONDS\n",
            stderr);
        return EXIT_FAILURE;
    }
    load.arguments = arguments;
    load.receives = slice_is(slice_from(arguments[MODE]), "receive");
    load.proactor = pn_proactor();
    encode_message(&load);
    load.sender = connect_link(&load, pn_sender);
    if (load.receives) {
        connect_link(&load, pn_receiver);
    }
    meter_start(&load.meter, arguments[MODE], seconds * SECOND_MS);
    while (meter_is_running(&load.meter)) {
        handle_batch(&load);
    }
    printf("{\"perSecond\":%.0f,\"p50Ms\":%.3f,\"p99Ms\":%.3f}\n", meter_rate(&load.meter),
           meter_percentile_ms(&load.meter, MEDIAN), meter_percentile_ms(&load.meter, TAIL));
    return EXIT_SUCCESS;
}
