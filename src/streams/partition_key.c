/* partition_key.c: Bob Jenkins's lookup3 hash with both seeds 0, used as Azure's SDKs use it. Their
 * buffered producers choose a key's partition themselves, so the server must choose the same. */
#include "streams/streams.h"

enum {
    WORDS = 3,
    BLOCK_SIZE = WORDS * sizeof(uint32_t),
    WORD_BITS = 32,
};

static const uint32_t INITIAL_STATE = 0xDEADBEEF;
static const unsigned MIX_ROTATIONS[] = {4, 6, 8, 16, 19, 4};
static const unsigned FINAL_ROTATIONS[] = {14, 11, 25, 16, 4, 14, 24};

static uint32_t rotate(uint32_t word, unsigned bits)
{
    return word << bits | word >> (WORD_BITS - bits);
}

/* As little-endian words. A short block counts as if it ended in zeros. */
static void absorb(uint32_t state[WORDS], struct slice block)
{
    for (size_t i = 0; i < block.len; i++) {
        uint32_t byte = (uint8_t)block.ptr[i];
        state[i / sizeof(uint32_t)] += byte << (i % sizeof(uint32_t) * CHAR_BIT);
    }
}

static void mix(uint32_t state[WORDS])
{
    for (size_t step = 0; step < COUNT_OF(MIX_ROTATIONS); step++) {
        uint32_t *word = &state[step % WORDS];
        uint32_t *previous = &state[(step + 2) % WORDS];
        *word = (*word - *previous) ^ rotate(*previous, MIX_ROTATIONS[step]);
        *previous += state[(step + 1) % WORDS];
    }
}

static void finish(uint32_t state[WORDS])
{
    for (size_t step = 0; step < COUNT_OF(FINAL_ROTATIONS); step++) {
        uint32_t *word = &state[(step + 2) % WORDS];
        uint32_t previous = state[(step + 1) % WORDS];
        *word = (*word ^ previous) - rotate(previous, FINAL_ROTATIONS[step]);
    }
}

uint32_t partition_for_key(struct slice key, uint32_t partition_count)
{
    uint32_t start = INITIAL_STATE + (uint32_t)key.len;
    uint32_t state[WORDS] = {start, start, start};
    for (; key.len > BLOCK_SIZE; key = slice_after(key, BLOCK_SIZE)) {
        absorb(state, slice_head(key, BLOCK_SIZE));
        mix(state);
    }
    if (key.len > 0) {
        absorb(state, key);
        finish(state);
    }
    int16_t hash = (int16_t)(state[1] ^ state[2]);
    return (uint32_t)abs(hash % (int)partition_count);
}
