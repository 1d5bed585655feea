/* operation.h: how the outcome of one operation on an item reads, alone or in a batch.
 * Private to this folder. */
#pragma once

#include "cosmos/call.h"
#include "documents/write.h"

/* With 409, for an $inbox that has been seen before. Azure has no such number. */
enum {
    SUBSTATUS_REPEATED_INBOX = 9001
};

/* Whether a write's header says that it relies on the outbox. Fails if that is not enabled. */
enum rc call_needs_outbox(struct call *call, bool *out);

unsigned operation_status(const struct item_operation *operation);

/* Whether its answer carries the item. */
bool operation_returns_item(const struct item_operation *operation, bool minimal);
