/* change.h: how an op that can be part of a transaction is written. Private to this folder. */
#pragma once

#include "broker/forms.h"

struct change_type {
    /* Writes nothing. */
    enum rc (*check)(struct change *change, struct turn *turn, struct err *err);
    /* Follows the check, in a trial. May be NULL. */
    void (*prepare)(struct change *change, struct turn *turn);
    /* Follows the checks of the whole transaction, and the making of its earlier changes. */
    void (*make)(struct change *change, struct turn *turn);
};

extern const struct change_type send_change;
extern const struct change_type park_change;
extern const struct change_type cancel_change;
extern const struct change_type settle_change;
extern const struct change_type use_session_change;

/* By their forms. */
extern const struct change_type *const change_types[CHANGE_FORMS];

void change_submit(struct broker *broker, struct change *change, enum broker_form form);
