/* history.h: one account's life, from its founding through any number of mishaps to the verdict. */
#pragma once

#include "base/memory.h"

/* history.c. It fails the test if a promise is broken. */
void history_run(uint64_t seed, bool traces);

/* events.c: draws how often each kind of event happens in this history, and then has them happen.
 */
void events_run(void);

/* verdict.c: mends everything, waits until all is quiet, and checks what the regions hold. */
void verdict_reach(void);
