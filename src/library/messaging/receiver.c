/* receiver.c: takes messages from a queue or a subscription. Credit lasts for one call, so nothing
 * is locked that the caller has not been given. */
#include "library/messaging/receiver.h"

#include "library/messaging/gather.h"
#include "library/messaging/outgoing.h"
#include "message/encode.h"

enum {
    MAX_CREDIT = 5000
};

static _Atomic uint64_t receivers_opened;

static struct hf_receiver *receiver_of(struct client_link *link)
{
    return CONTAINER_OF(link, struct hf_receiver, line.link);
}

static void on_accepted(struct client_link *link, const struct amqp_attach *attach)
{
    struct hf_receiver *receiver = receiver_of(link);
    struct amqp_value until = amqp_lookup(&attach->properties, AZURE_SESSION_LOCKED_UNTIL);
    receiver->unsettled = 0;
    receiver->renew_session_at_ms = renewal_time(azure_ms_of_ticks((int64_t)until.number));
    if (receiver->takes_any_session) {
        struct amqp_value source[SOURCE_FIELDS];
        amqp_fields(&attach->source, source, SOURCE_FIELDS);
        free(receiver->session);
        receiver->session =
            mem_string(amqp_lookup(&source[SOURCE_FILTER], AMQP_SESSION_FILTER).bytes);
    }
}

static void on_message(struct client_link *link, const struct amqp_incoming *incoming)
{
    struct hf_receiver *receiver = receiver_of(link);
    struct received *received = received_new(incoming);
    received->receiver = receiver->number;
    received->attachment = receiver->line.attachment;
    received->renew_at_ms = renewal_time(received->locked_until_ms);
    list_append(&receiver->arrived, &received->in_arrived);
    receiver->unsettled++;
}

static void on_outcome(struct client_link *link, const struct amqp_outcome *outcome)
{
    struct hf_receiver *receiver = receiver_of(link);
    receiver->unconfirmed--;
    /* A broker may confirm any outcome by echoing it, or by accepting it. */
    if (receiver->refusal.code == RC_OK && outcome->state.descriptor != AMQP_ACCEPTED) {
        messaging_check_outcome(outcome, receiver->proposed, &receiver->refusal);
    }
}

/* If no session comes free in time, it succeeds without a link. */
static enum rc attach(struct line *line, uint64_t until_ms, struct err *err)
{
    struct hf_receiver *receiver = receiver_of(&line->link);
    struct amqp_link_request request = {.we_send = false};
    if (line->link.amqp || !(receiver->session || receiver->takes_any_session)) {
        return line_attach(line, request, 0, err);
    }
    uint64_t now_ms = clock_steady_ms();
    uint64_t wait_ms = max_u64(until_ms, now_ms + 1) - now_ms;
    struct buffer filters = {0};
    struct buffer properties = {0};
    messaging_write_session_filter(
        &filters, receiver->takes_any_session ? SLICE_NONE : slice_from(receiver->session));
    size_t map = amqp_open_map(&properties);
    amqp_put_symbol(&properties, SLICE(AZURE_SESSION_TIMEOUT));
    amqp_put_uint(&properties, (uint32_t)wait_ms);
    amqp_close_map(&properties, map);
    request.filters = buffer_slice(&filters);
    request.properties = receiver->takes_any_session ? buffer_slice(&properties) : SLICE_NONE;
    enum rc rc = line_attach(line, request, wait_ms, err);
    buffer_free(&filters);
    buffer_free(&properties);
    return rc == RC_TIMEOUT && line->is_connected ? RC_OK : rc;
}

/* Leaves the link without credit, and with no message on its way. */
static enum rc take(struct hf_receiver *receiver, size_t max, uint64_t until_ms, struct err *err)
{
    struct line *line = &receiver->line;
    if (receiver->session && clock_steady_ms() >= receiver->renew_session_at_ms) {
        TRY(receiver_renew_session(receiver, err));
    }
    if (!line->link.amqp) {
        return RC_OK;
    }
    until_ms = receiver->session ? min_u64(until_ms, receiver->renew_session_at_ms) : until_ms;
    amqp_link_grant(line->link.amqp, (uint32_t)min_u64(max, MAX_CREDIT));
    while (receiver->arrived.count == 0 && clock_steady_ms() < until_ms) {
        enum rc rc = line_listen(line, until_ms, err);
        TRY(rc == RC_TIMEOUT && line->link.amqp ? RC_OK : rc);
    }
    if (amqp_link_credit(line->link.amqp) > 0) {
        amqp_link_ask_to_drain(line->link.amqp);
    }
    for (uint64_t deadline_ms = messaging_deadline(&line->client);
         amqp_link_expects_more(line->link.amqp);) {
        TRY(line_await(line, deadline_ms, err));
    }
    return RC_OK;
}

static enum rc listen_for_a_spell(struct line *line, size_t max, uint64_t until_ms, struct err *err)
{
    struct hf_receiver *receiver = receiver_of(&line->link);
    TRY(attach(line, until_ms, err));
    if (!line->link.amqp) {
        return RC_OK;
    }
    bool may_move_on = receiver->takes_any_session && receiver->unsettled == 0;
    enum rc rc = take(receiver, max, may_move_on ? 0 : until_ms, err);
    if (rc == RC_SESSION_LOST || (rc == RC_OK && may_move_on && receiver->arrived.count == 0)) {
        messaging_detach(&line->link);
        return RC_OK;
    }
    return rc;
}

static struct gatherer gatherer_of(struct hf_receiver *receiver)
{
    return (struct gatherer){&receiver->line, &receiver->arrived, attach, listen_for_a_spell};
}

enum hf_code hf_receive(struct hf_receiver *receiver, struct hf_message **messages, size_t max,
                        uint32_t wait_ms, size_t *count, struct hf_error *error)
{
    return gather(gatherer_of(receiver), messages, max, wait_ms, count, error);
}

enum hf_code hf_receiver_open(struct hf_namespace *space, const struct hf_receiver_options *options,
                              struct hf_receiver **out, struct hf_error *error)
{
    *out = NULL;
    if (!options->entity || (options->session_id && options->takes_any_session)) {
        return fail(error, HF_INVALID,
                    "a receiver needs an entity, and cannot both name a session and take any");
    }
    TRY_HF(outgoing_check_id(options->session_id, "a session's id", error));
    struct hf_receiver *receiver = NEW(struct hf_receiver);
    receiver->number = ++receivers_opened;
    line_init(&receiver->line, space, slice_from(options->entity));
    receiver->line.link.accepted = on_accepted;
    receiver->line.link.message = on_message;
    receiver->line.link.outcome = on_outcome;
    receiver->takes_any_session = options->takes_any_session;
    receiver->session = options->session_id ? mem_string(slice_from(options->session_id)) : NULL;
    if (gather_begin(gatherer_of(receiver), error) != HF_OK) {
        hf_receiver_close(receiver);
        return error->code;
    }
    *out = receiver;
    return HF_OK;
}

void hf_receiver_close(struct hf_receiver *receiver)
{
    if (receiver) {
        line_free(&receiver->line);
        received_free_all(&receiver->arrived);
        free(receiver->session);
        free(receiver);
    }
}
