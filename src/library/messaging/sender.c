/* sender.c: sends to an entity in one region or two. Each thread that is sending has a connection
 * to itself, and leaves it for the next. */
#include "library/messaging/sender.h"

#include "library/messaging/line.h"
#include "library/messaging/outgoing.h"

#include <pthread.h>

enum {
    MAX_DESTINATIONS = 2,
    /* One that has been idle longer is looked at first, since its server may have closed it. */
    TRUSTED_IDLE_MS = 100
};

struct sending_line {
    struct line line;
    struct list_node in_idle;
    uint64_t used_ms;
    bool is_answered;
    struct err outcome;
};

struct destination {
    struct hf_namespace *space; /* NULL for the second of a sender that is not a pair. */
    struct standing standing;
    struct list idle;
};

struct hf_sender {
    char *entity;
    enum hf_pairing pairing;
    pthread_mutex_t mutex; /* Guards the idle lines. */
    struct destination destinations[MAX_DESTINATIONS];
};

/* One call's progress at one destination. */
struct leg {
    struct destination *destination;
    struct sending_line *line; /* While it waits for the answer. */
    uint64_t deadline_ms;
    bool was_tried;
    struct err result;
};

struct sending {
    struct hf_sender *sender;
    uint32_t format;
    struct slice encoded;
    struct leg legs[MAX_DESTINATIONS];
    bool is_accepted;
    bool is_in_doubt;
};

struct hf_sender *hf_sender_open_pair(struct hf_namespace *first, struct hf_namespace *second,
                                      const char *entity, enum hf_pairing pairing)
{
    struct hf_sender *sender = NEW(struct hf_sender);
    sender->entity = mem_string(slice_from(entity));
    sender->pairing = pairing;
    pthread_mutex_init(&sender->mutex, NULL);
    sender->destinations[0].space = first;
    sender->destinations[1].space = second;
    return sender;
}

struct hf_sender *hf_sender_open(struct hf_namespace *space, const char *entity)
{
    return hf_sender_open_pair(space, NULL, entity, HF_ACTIVE_PASSIVE);
}

void hf_sender_close(struct hf_sender *sender)
{
    if (!sender) {
        return;
    }
    for (size_t i = 0; i < MAX_DESTINATIONS; i++) {
        for (struct list_node *node; (node = list_shift(&sender->destinations[i].idle));) {
            struct sending_line *line = CONTAINER_OF(node, struct sending_line, in_idle);
            line_free(&line->line);
            free(line);
        }
    }
    pthread_mutex_destroy(&sender->mutex);
    free(sender->entity);
    free(sender);
}

static void on_outcome(struct client_link *link, const struct amqp_outcome *outcome)
{
    struct sending_line *line = CONTAINER_OF(link, struct sending_line, line.link);
    line->is_answered = true;
    line->outcome.code = messaging_check_outcome(outcome, AMQP_ACCEPTED, &line->outcome);
}

static struct sending_line *take_line(struct hf_sender *sender, struct destination *destination)
{
    pthread_mutex_lock(&sender->mutex);
    struct list_node *node = list_pop(&destination->idle);
    pthread_mutex_unlock(&sender->mutex);
    if (!node) {
        struct sending_line *line = NEW(struct sending_line);
        line_init(&line->line, destination->space, slice_from(sender->entity));
        line->line.link.outcome = on_outcome;
        return line;
    }
    struct sending_line *line = CONTAINER_OF(node, struct sending_line, in_idle);
    struct err ignored;
    bool may_have_news = clock_steady_ms() > line->used_ms + TRUSTED_IDLE_MS;
    while (may_have_news && line->line.is_connected) {
        may_have_news = line_listen(&line->line, 0, &ignored) == RC_OK;
    }
    return line;
}

static enum rc transmit(const struct sending *sending, struct leg *leg)
{
    struct line *line = &leg->line->line;
    TRY(line_attach(line, (struct amqp_link_request){.we_send = true}, 0, &leg->result));
    leg->deadline_ms = messaging_deadline(&line->client);
    while (!amqp_link_can_send(line->link.amqp)) {
        TRY(line_await(line, leg->deadline_ms, &leg->result));
    }
    leg->line->is_answered = false;
    amqp_link_send(line->link.amqp, (char[AMQP_TAG_SIZE]){0}, sending->format, sending->encoded);
    struct err noticed_later;
    channel_write(&line->client.channel, &noticed_later);
    return RC_OK;
}

static void begin_leg(const struct sending *sending, struct leg *leg)
{
    leg->was_tried = true;
    leg->line = take_line(sending->sender, leg->destination);
    leg->result.code = transmit(sending, leg);
}

/* No other region would take it either. */
static bool is_fault_of_message(enum rc rc)
{
    return rc == RC_INVALID || rc == RC_TOO_BIG;
}

static void await_outcome(struct sending *sending, struct leg *leg)
{
    while (!leg->line->is_answered && leg->result.code == RC_OK) {
        leg->result.code = line_await(&leg->line->line, leg->deadline_ms, &leg->result);
    }
    if (leg->line->is_answered) {
        leg->result = leg->line->outcome;
    }
    enum rc rc = leg->result.code;
    sending->is_accepted |= rc == RC_OK;
    /* Azure refuses one that is too big by closing the link. Any other close says nothing of it. */
    bool is_unanswered = !leg->line->is_answered && rc != RC_TOO_BIG;
    sending->is_in_doubt |=
        is_unanswered || rc == RC_UNAVAILABLE || rc == RC_TIMEOUT || rc == RC_CORRUPT;
}

static void finish_leg(struct sending *sending, struct leg *leg)
{
    struct hf_sender *sender = sending->sender;
    struct destination *destination = leg->destination;
    if (leg->result.code == RC_OK) {
        await_outcome(sending, leg);
    }
    leg->line->used_ms = clock_steady_ms();
    pthread_mutex_lock(&sender->mutex);
    list_append(&destination->idle, &leg->line->in_idle);
    pthread_mutex_unlock(&sender->mutex);
    leg->line = NULL;

    const struct endpoint *endpoint = &destination->space->remote.endpoint;
    if (leg->result.code == RC_OK || is_fault_of_message(leg->result.code)) {
        standing_note_success(&destination->standing);
    } else if (sender->destinations[1].space && standing_note_failure(&destination->standing)) {
        give_warning("passing over %s at %s port %u: %s", sender->entity, endpoint->host,
                     endpoint->port, leg->result.text);
    }
}

static bool is_settled(const struct sending *sending)
{
    return sending->is_accepted || is_fault_of_message(sending->legs[0].result.code) ||
           is_fault_of_message(sending->legs[1].result.code);
}

/* With `is_choosy`, only those in good standing; without, those that have not been tried. */
static void try_legs(struct sending *sending, bool is_choosy)
{
    const struct hf_sender *sender = sending->sender;
    for (struct leg *leg = sending->legs; leg < sending->legs + MAX_DESTINATIONS; leg++) {
        if (!leg->destination->space || is_settled(sending) || leg->was_tried ||
            (is_choosy && !standing_allows(&leg->destination->standing))) {
            continue;
        }
        begin_leg(sending, leg);
        if (sender->pairing == HF_ACTIVE_PASSIVE) {
            finish_leg(sending, leg);
        }
    }
    for (struct leg *leg = sending->legs; leg < sending->legs + MAX_DESTINATIONS; leg++) {
        if (leg->line) {
            finish_leg(sending, leg);
        }
    }
}

/* The failure that decides what comes next: the message's own, or else one that may pass. */
static const struct err *telling_failure(const struct sending *sending)
{
    const struct err *first = &sending->legs[0].result;
    const struct err *second = &sending->legs[1].result;
    bool second_tells =
        is_fault_of_message(second->code) ||
        (code_may_pass(code_of_rc(second->code)) && !is_fault_of_message(first->code));
    return second_tells ? second : first;
}

enum hf_code sender_send_encoded(struct hf_sender *sender, uint32_t format, struct slice encoded,
                                 struct hf_error *error)
{
    struct sending sending = {sender, format, encoded};
    struct backoff backoff = backoff_start(sender->destinations[0].space->transport.patience_ms);
    do {
        for (size_t i = 0; i < MAX_DESTINATIONS; i++) {
            sending.legs[i] = (struct leg){&sender->destinations[i]};
        }
        try_legs(&sending, true);
        try_legs(&sending, false);
    } while (!sending.is_accepted && should_retry(telling_failure(&sending)->code, &backoff));
    if (sending.is_accepted) {
        return HF_OK;
    }
    const struct err *cause = telling_failure(&sending);
    return fail(error, sending.is_in_doubt ? HF_UNCERTAIN : code_of_rc(cause->code),
                "send to %s: %s", sender->entity, cause->text);
}

enum hf_code hf_send(struct hf_sender *sender, const struct hf_message *messages, size_t count,
                     struct hf_error *error)
{
    struct buffer encoded = {0};
    enum hf_code code = outgoing_encode(&encoded, messages, count, error);
    if (code == HF_OK && count > 0) {
        code = sender_send_encoded(sender, count > 1 ? AMQP_FORMAT_BATCH : 0,
                                   buffer_slice(&encoded), error);
    }
    buffer_free(&encoded);
    return code;
}
