/* drain.h: shows that every message of the ledger is there for a receiver, and takes its bytes with
 * it when it goes. */
#pragma once

/* Nothing may be locked, scheduled or due. */
void drain_everything(void);
