/* locks.c: settles the messages that a receiver holds, and renews their locks. */
#include "library/messaging/receiver.h"

#include "base/text.h"
#include "library/value.h"
#include "message/encode.h"

enum {
    /* Between these, in case the server's clock is not ours. */
    SOONEST_RENEWAL_MS = 100,
    LATEST_RENEWAL_MS = 10000,
    MAX_CAUSE_CHARACTERS = 4096
};

uint64_t renewal_time(uint64_t locked_until_ms)
{
    uint64_t now_ms = clock_wall_ms();
    uint64_t half_ms = (max_u64(locked_until_ms, now_ms) - now_ms) / 2;
    return clock_steady_ms() + min_u64(max_u64(half_ms, SOONEST_RENEWAL_MS), LATEST_RENEWAL_MS);
}

static enum hf_code check_held(const struct hf_receiver *receiver, const struct received *received,
                               struct hf_error *error)
{
    if (received->receiver != receiver->number) {
        return fail(error, HF_INVALID, "the message has been settled, or is not this receiver's");
    }
    if (received->attachment != receiver->line.attachment || !receiver->line.link.amqp) {
        return fail(error, HF_LOCK_LOST, "the link that the message came on has been lost");
    }
    return HF_OK;
}

static enum hf_code await_confirmations(struct hf_receiver *receiver, struct hf_error *error)
{
    struct err cause;
    uint64_t deadline_ms = messaging_deadline(&receiver->line.client);
    while (receiver->unconfirmed > 0) {
        enum rc rc = line_await(&receiver->line, deadline_ms, &cause);
        if (rc != RC_OK && receiver->unconfirmed > 0) {
            return fail(error, rc == RC_SESSION_LOST ? HF_LOCK_LOST : HF_UNCERTAIN, "%s",
                        cause.text);
        }
    }
    return pass_on(receiver->refusal.code, &receiver->refusal, error);
}

/* Settles all that it can, and tells of one failure. */
static enum hf_code settle(struct hf_receiver *receiver, struct hf_message *const *messages,
                           size_t count, enum amqp_descriptor outcome,
                           const struct amqp_error *rejection, struct hf_error *error)
{
    enum hf_code code = HF_OK;
    receiver->proposed = outcome;
    receiver->unconfirmed = 0;
    receiver->refusal.code = RC_OK;
    for (size_t i = 0; i < count; i++) {
        struct received *received = received_of(messages[i]);
        if (check_held(receiver, received, error) != HF_OK) {
            code = error->code;
            continue;
        }
        amqp_link_propose(receiver->line.link.amqp, received->delivery, received->token.bytes,
                          outcome, rejection);
        received->receiver = 0;
        receiver->unsettled--;
        receiver->unconfirmed++;
    }
    if (receiver->unconfirmed > 0) {
        TRY_HF(await_confirmations(receiver, error));
    }
    return code;
}

enum hf_code hf_complete(struct hf_receiver *receiver, struct hf_message *const *messages,
                         size_t count, struct hf_error *error)
{
    return settle(receiver, messages, count, AMQP_ACCEPTED, NULL, error);
}

enum hf_code hf_abandon(struct hf_receiver *receiver, struct hf_message *message,
                        struct hf_error *error)
{
    return settle(receiver, &message, 1, AMQP_MODIFIED, NULL, error);
}

enum hf_code receiver_release(struct hf_receiver *receiver, struct hf_message *message,
                              struct hf_error *error)
{
    return settle(receiver, &message, 1, AMQP_RELEASED, NULL, error);
}

static void put_cause(struct buffer *out, const char *name, const char *text)
{
    struct slice whole = slice_from(text);
    if (text) {
        amqp_put_symbol(out, slice_from(name));
        amqp_put_string(out, slice_head(whole, text_offset(whole, MAX_CAUSE_CHARACTERS)));
    }
}

enum hf_code hf_dead_letter(struct hf_receiver *receiver, struct hf_message *message,
                            const char *reason, const char *description, struct hf_error *error)
{
    TRY_HF(text_check(reason, "the reason", error));
    TRY_HF(text_check(description, "the description", error));
    struct buffer info = {0};
    size_t map = amqp_open_map(&info);
    put_cause(&info, DEAD_LETTER_REASON, reason);
    put_cause(&info, DEAD_LETTER_DESCRIPTION, description);
    amqp_close_map(&info, map);
    struct amqp_error rejection = {SLICE(AZURE_DEAD_LETTER), SLICE(""),
                                   amqp_decode(buffer_slice(&info))};
    enum hf_code code = settle(receiver, &message, 1, AMQP_REJECTED, &rejection, error);
    buffer_free(&info);
    return code;
}

/* The receiver must have its link. Frees the body. */
static enum rc ask(struct hf_receiver *receiver, struct slice operation, struct buffer *body,
                   struct amqp_value *answer, struct err *err)
{
    char *address = mem_printf("%s/$management", receiver->line.address);
    char room[AMQP_LINK_NAME_SIZE];
    struct node_request request = {
        .address = slice_from(address),
        .purpose = "to renew the lock",
        .properties = {{"operation", operation},
                       {"associated-link-name", amqp_link_name(receiver->line.link.amqp, room)}},
        .body = buffer_slice(body),
    };
    enum rc rc = line_ask(&receiver->line, &request, answer, err);
    free(address);
    buffer_free(body);
    return rc;
}

enum rc receiver_renew_session(struct hf_receiver *receiver, struct err *err)
{
    struct buffer body = {0};
    size_t map = amqp_open_map(&body);
    amqp_put_string(&body, SLICE("session-id"));
    amqp_put_string(&body, slice_from(receiver->session));
    amqp_close_map(&body, map);
    struct amqp_value answer;
    receiver->renew_session_at_ms = renewal_time(0);
    TRY(ask(receiver, SLICE("com.microsoft:renew-session-lock"), &body, &answer, err));
    receiver->renew_session_at_ms = renewal_time(amqp_lookup(&answer, "expiration").number);
    return RC_OK;
}

static enum rc renew_message(struct hf_receiver *receiver, struct received *received,
                             struct err *err)
{
    struct buffer body = {0};
    size_t map = amqp_open_map(&body);
    amqp_put_string(&body, SLICE("lock-tokens"));
    size_t array = amqp_open_array(&body, CODE_UUID);
    buffer_append(&body, slice_of(received->token.bytes, UUID_SIZE));
    amqp_close_array(&body, array, 1);
    amqp_close_map(&body, map);
    struct amqp_value answer;
    received->renew_at_ms = renewal_time(0);
    TRY(ask(receiver, SLICE("com.microsoft:renew-lock"), &body, &answer, err));
    struct amqp_value expirations = amqp_lookup(&answer, "expirations");
    struct amqp_items items = amqp_items_of(&expirations);
    struct amqp_value until = {0};
    amqp_next(&items, &until);
    received->renew_at_ms = renewal_time(until.number);
    return RC_OK;
}

bool receiver_should_renew(const struct hf_receiver *receiver, const struct hf_message *message)
{
    return clock_steady_ms() >=
           (receiver->session ? receiver->renew_session_at_ms : received_of(message)->renew_at_ms);
}

enum hf_code hf_renew_lock(struct hf_receiver *receiver, struct hf_message *message,
                           struct hf_error *error)
{
    TRY_HF(check_held(receiver, received_of(message), error));
    struct err cause;
    enum rc rc = receiver->session ? receiver_renew_session(receiver, &cause)
                                   : renew_message(receiver, received_of(message), &cause);
    return pass_on(rc, &cause, error);
}
