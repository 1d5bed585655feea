#include "letters/selection.h"

static enum interest judge(const void *context, const struct entry *entry)
{
    const struct selector *selector = context;
    const struct selection *selection = &selector->selection;
    struct slice reason = {0};
    bool asks_reason = selection->reason.ptr || selector->need == NEEDS_REASON;
    if (asks_reason && !entry_tells_reason(entry, &reason)) {
        return WANTS_BODY;
    }
    if (selection->reason.ptr && !slice_equal(reason, selection->reason)) {
        return WANTS_NOTHING;
    }
    return selector->need == NEEDS_BODY || selection->search.len > 0 ? WANTS_BODY : WANTS_ENTRY;
}

void selector_open(struct selector *selector, struct broker *broker, const struct open_op *opened,
                   struct selection selection, enum need need)
{
    *selector = (struct selector){selection, need};
    selector->walk = (struct shelf_walk){
        .broker = broker,
        .opened = opened,
        .from_sequence = opened->extent.count > 0 ? selection.from_sequence : NEVER,
        .sequences = selection.sequences,
        .sequence_count = selection.sequence_count,
        .judge = judge,
        .context = selector,
    };
    buffer_lowercase(&selector->folded_search, selection.search);
}

void selector_close(struct selector *selector)
{
    arena_free(&selector->batch.arena);
    buffer_free(&selector->folded_search);
    view_free(&selector->view);
}

static bool matches(struct selector *selector, const struct delivery *message)
{
    struct slice reason = selector->selection.reason;
    if (reason.ptr && !slice_equal(letter_reason(message), reason)) {
        return false;
    }
    if (selector->folded_search.len == 0) {
        return true;
    }
    view_read(&selector->view, message);
    return view_mentions(&selector->view, buffer_slice(&selector->folded_search));
}

static bool is_out_of_time(const struct selector *selector)
{
    uint64_t deadline_ms = selector->selection.deadline_ms;
    return selector->has_begun && deadline_ms != 0 && clock_steady_ms() >= deadline_ms;
}

enum rc selector_next(struct selector *selector, const struct delivery **out, struct err *err)
{
    for (;;) {
        while (selector->taken < selector->batch.count) {
            *out = &selector->batch.items[selector->taken++];
            if (matches(selector, *out)) {
                return RC_OK;
            }
        }
        *out = NULL;
        if (selector->walk.from_sequence == NEVER || is_out_of_time(selector)) {
            return RC_OK;
        }
        selector->has_begun = true;
        selector->taken = 0;
        TRY(shelf_walk_next(&selector->walk, &selector->batch, err));
    }
}

uint64_t selector_position(const struct selector *selector)
{
    if (selector->taken < selector->batch.count) {
        return selector->batch.items[selector->taken].entry.sequence;
    }
    return selector->walk.from_sequence;
}
