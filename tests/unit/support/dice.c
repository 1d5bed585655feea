#include "support/dice.h"

#include "support/check.h"

#include <inttypes.h>
#include <xxhash.h>

struct dice dice_new(void)
{
    struct dice dice = {.seed = 1};
    const char *chosen = getenv("HOLDFAST_TEST_SEED");
    if (chosen && !slice_to_u64(slice_from(chosen), &dice.seed)) {
        fail_msg("HOLDFAST_TEST_SEED is not a number: %s", chosen);
    }
    print_message("HOLDFAST_TEST_SEED=%" PRIu64 "\n", dice.seed);
    return dice;
}

uint64_t dice_roll(struct dice *dice)
{
    dice->rolls++;
    return XXH64(&dice->rolls, sizeof dice->rolls, dice->seed);
}

size_t dice_below(struct dice *dice, size_t bound)
{
    return dice_roll(dice) % bound;
}

bool dice_one_in(struct dice *dice, size_t chances)
{
    return dice_below(dice, chances) == 0;
}

void dice_bytes(struct dice *dice, struct buffer *out, size_t len)
{
    for (size_t i = 0; i < len; i++) {
        buffer_byte(out, (uint8_t)dice_roll(dice));
    }
}
