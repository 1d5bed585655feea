/* audit.h: compares what the broker shows with what the ledger holds. */
#pragma once

#include "support/ledger.h"

extern const char *const session_names[LEDGER_SESSIONS + 1]; /* NULL for NO_SESSION. */

void audit_delivery(const struct delivery *found, const struct ledger_message *expected);
void audit_peek(const struct peek_op *peek, struct ledger *of, struct place place);

/* These two take turns of their own, so nothing may be due. */
void audit_counts(void);
void audit_contents(void);
