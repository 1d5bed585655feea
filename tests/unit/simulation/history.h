/* history.h: one account's life, from its founding through any number of mishaps to the verdict. */
#pragma once

#include "simulation/world.h"

/* history.c. It fails the test if a promise is broken. */
void history_run(uint64_t seed, bool traces);

/* events.c: draws how often each kind of event happens in this history, and then has them happen.
 */
void events_run(void);

/* plots.c: sequences of events that chance alone would seldom put together. */
void plot_absence(struct region *region);
void plot_copy_from_only_holder(struct region *holder);
void plot_loss_of_sender(void);
void plot_late_rival(struct region *doomed);

/* verdict.c: mends everything, waits until all is quiet, and checks what the regions hold. */
void verdict_reach(void);
