#include "documents/outbox/inbox.h"

#include <openssl/sha.h>

static const uint64_t WEEK_MS = 7 * DAY_MS;

enum {
    WEEK_SIZE = 2,
    DIGEST_SIZE = 20,
    /* The last, this, and the next: another region's clock may be ahead, or this one set back. */
    WEEKS_THAT_COUNT = 3
};

static struct short_key week_key(const struct range *range, uint64_t week)
{
    struct short_key key = key_of_kind(range->id, KEY_INBOX);
    key_add(&key, week, WEEK_SIZE);
    return key;
}

/* No whole partition key starts another, so the two parts need nothing between them. */
struct slice inbox_marker(const struct partition *partition, struct slice id, struct arena *arena)
{
    uint8_t *digest = arena_alloc(arena, SHA256_DIGEST_LENGTH);
    struct slice text = key_join(arena, partition_slice(partition), id);
    SHA256((const uint8_t *)text.ptr, text.len, digest);
    return slice_of(digest, DIGEST_SIZE);
}

static void list_keys(struct turn *turn, const struct range *range, struct slice marker,
                      struct slice keys[WEEKS_THAT_COUNT])
{
    for (uint64_t i = 0; i < WEEKS_THAT_COUNT; i++) {
        struct short_key prefix = week_key(range, turn->now_ms / WEEK_MS + i - 1);
        keys[i] = key_join(&turn->arena, key_slice(&prefix), marker);
    }
}

struct item_address inbox_address(struct turn *turn, struct range *range, struct slice marker)
{
    struct slice keys[WEEKS_THAT_COUNT];
    list_keys(turn, range, marker, keys);
    return (struct item_address){range, keys[1]};
}

void inbox_want(struct turn *turn, struct range *range, struct slice marker, struct buffer *keys)
{
    struct slice weeks[WEEKS_THAT_COUNT];
    list_keys(turn, range, marker, weeks);
    buffer_append(keys, slice_of(weeks, sizeof weeks));
}

enum rc inbox_has(struct turn *turn, struct range *range, struct slice marker, bool *out,
                  struct err *err)
{
    struct slice keys[WEEKS_THAT_COUNT];
    list_keys(turn, range, marker, keys);
    *out = false;
    for (size_t i = 0; i < WEEKS_THAT_COUNT && !*out; i++) {
        struct slice stored;
        TRY(turn_get(turn, FAMILY_DATA, keys[i], &stored, err));
        *out = stored.ptr != NULL;
    }
    return RC_OK;
}

static bool note_any(void *has_any, struct slice key, struct slice value)
{
    (void)key;
    (void)value;
    *(bool *)has_any = true;
    return false;
}

enum rc inbox_expire(struct turn *turn, struct range *range, uint64_t agreed_ms, struct err *err)
{
    uint64_t week = agreed_ms / WEEK_MS;
    struct short_key first = week_key(range, 0);
    struct short_key end = week_key(range, max_u64(week, 1) - 1);
    bool has_any = false;
    struct store_scan scan = {
        .family = FAMILY_DATA,
        .span = {key_slice(&first), key_slice(&end)},
        .expected_rows = 1,
        .visit = note_any,
        .context = &has_any,
    };
    if (week > 1) {
        TRY(turn_scan_committed(turn, &scan, err));
    }
    if (has_any) {
        batch_discard_span(&turn->batch, FAMILY_DATA, scan.span);
    }
    return RC_OK;
}
