/* receiver.h: a receiver's insides, and what the processor needs beyond the public calls. */
#pragma once

#include "library/messaging/incoming.h"
#include "library/messaging/line.h"

struct hf_receiver {
    struct line line;
    uint64_t number; /* Unlike its address, no later receiver has it. */
    bool takes_any_session;
    char *session;                /* The one that is named, or held. NULL for none. */
    uint64_t renew_session_at_ms; /* Steady time. */
    struct list arrived;
    size_t unsettled; /* Of those that came on the present link. */

    /* While messages are being settled. */
    enum amqp_descriptor proposed;
    size_t unconfirmed;
    struct err refusal;
};

/* When a lock that lasts until that wall time should be renewed, in steady time. */
uint64_t renewal_time(uint64_t locked_until_ms);

enum rc receiver_renew_session(struct hf_receiver *receiver, struct err *err);

/* Whether it is time for hf_renew_lock. */
bool receiver_should_renew(const struct hf_receiver *receiver, const struct hf_message *message);

/* Gives a message back, as hf_abandon does. Holdfast counts no delivery for it. */
enum hf_code receiver_release(struct hf_receiver *receiver, struct hf_message *message,
                              struct hf_error *error);
