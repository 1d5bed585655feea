/* forms.h: how the broker's ops travel between nodes. Private to this folder. */
#pragma once

#include "broker/state.h"
#include "shard/courier.h"

enum broker_form {
    FORM_SEND,
    FORM_PARK,
    FORM_CANCEL,
    FORM_SETTLE,
    FORM_USE_SESSION,
    CHANGE_FORMS,
    FORM_COMMIT = CHANGE_FORMS,
    FORM_OPEN,
    FORM_RECEIVE,
    FORM_ACCEPT_SESSION,
    FORM_STOP_WAITING,
    FORM_PUT_BACK,
    FORM_RECEIVE_DEFERRED,
    FORM_PEEK,
    FORM_PURGE,
    FORM_ADMINISTER,
    FORM_LIST,
    FORM_ADMINISTER_RULE,
    FORM_LIST_RULES,
    FORM_SURVEY,
    FORM_MEND,
    FORM_PAIR,
    FORM_REPLAY,
    FORM_TAKE_BACK,
    BROKER_FORMS
};

extern const struct op_form broker_forms[BROKER_FORMS];

static inline void broker_submit(struct broker *broker, struct shard_op *op, enum broker_form form,
                                 enum rc (*apply)(struct shard_op *, struct turn *))
{
    op->form = &broker_forms[form];
    op->apply = apply;
    shard_submit(broker->shard, op);
}
