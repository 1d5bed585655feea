/* transaction.h: gathers a client's changes until it commits them. Private to this folder.
 * Each change is tried when it comes, so that the client hears of a fault at once. One that fails
 * makes the commit fail too. Nothing is stored before the commit. */
#pragma once

#include "servicebus/call.h"

/* Makes the call's change a trial for the transaction, unless the number is 0. */
enum rc transaction_join(struct call *call, uint64_t number);

/* For a change that failed before it could have a call. Accepts any number. */
void transaction_spoil(struct peer *peer, uint64_t number, const struct err *cause);

enum rc transaction_count_messages(struct transaction *transaction, size_t count, struct err *err);

/* Takes ownership of a call that has joined, once it has been answered. */
void transaction_take(struct transaction *transaction, struct call *call);
