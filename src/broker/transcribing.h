/* transcribing.h: the transcript's part in a turn. Private to this folder. */
#pragma once

#include "broker/state.h"

static const struct log_retention TRANSCRIPT_RETENTION = {.max_age_ms = DAY_MS,
                                                          .max_bytes = 1024 * MIB};

enum rc transcript_load(struct turn *turn, struct err *err);
void transcript_trim(struct turn *turn);

/* Call last in a turn: it takes what the batch has. */
void transcript_seal(struct turn *turn);

/* Has this turn add a change, so that the transcript is not empty. */
void transcript_mark_start(struct turn *turn);

/* The position of the change that this turn will add; 0 if it keeps no transcript. What is born
 * after the last position that a partner shares has never reached that partner. */
static inline uint64_t transcript_birth(const struct broker *broker)
{
    return broker->keeps_transcript ? broker->transcript.last_position + 1 : 0;
}

/* How many messages have been stored, up to its last position. */
uint64_t transcript_arrivals(const struct broker *broker);

void transcript_drop_draft(struct turn *turn);

/* Moves to a new range that has the definitions and nothing else. */
enum rc transcript_keep_definitions(struct turn *turn, struct err *err);
