/* dice.h: random choices that a seed repeats. */
#pragma once

#include "base/buffer.h"

struct dice {
    uint64_t rolls;
    uint64_t seed;
};

/* Takes the seed from HOLDFAST_TEST_SEED, or else a fixed one, and prints it. */
struct dice dice_new(void);

uint64_t dice_roll(struct dice *dice);

/* From 0 to bound - 1. */
size_t dice_below(struct dice *dice, size_t bound);

bool dice_one_in(struct dice *dice, size_t chances);

/* Appends `len` random bytes. */
void dice_bytes(struct dice *dice, struct buffer *out, size_t len);
