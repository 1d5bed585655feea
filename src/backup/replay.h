/* replay.h: gives ranges the writes that backups hold, as if another region had sent them. That
 * keeps their indexes, unique keys and outboxes as they would have been. It blocks, and a process
 * runs one at a time. */
#pragma once

#include "backup/plan.h"

/* The store's catalog must list `peer` as a region. It then never hears from that one, so it
 * collects no tombstone that a later write has yet to meet. */
enum rc replay_writes(const struct restore_plan *plan, struct store *store, uint32_t peer,
                      struct read_meter *meter, struct err *err);
