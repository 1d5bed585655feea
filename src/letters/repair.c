#include "letters/repair.h"

/* A send waits for one step at most. */
enum {
    LETTERS_PER_STEP = 256
};
static const size_t BYTES_PER_STEP = MIB;

struct step {
    struct mend_op mend;
    struct chosen_letter letters[LETTERS_PER_STEP];
    size_t bytes; /* That the turn will have to read. */
    struct arena arena;
    struct buffer replacement;
};

static enum rc add_letter(struct step *step, const struct repair *repair,
                          const struct delivery *letter, struct err *err)
{
    const struct entry *entry = &letter->entry;
    struct chosen_letter *chosen = &step->letters[step->mend.count++];
    *chosen = (struct chosen_letter){entry->sequence};
    step->bytes += entry->edits.len + (entry->bound_for != 0 ? entry->size : 0);
    if (repair->action != MEND_RESUBMIT) {
        return RC_OK;
    }
    struct amqp_message message;
    TRY(amqp_message_split(letter->message, &message, err));
    chosen->time_to_live_ms = azure_time_to_live_ms(&message);
    chosen->session = entry->session.ptr ? arena_copy(&step->arena, entry->session) : SLICE_NONE;
    if (repair->body.ptr) {
        step->replacement.len = 0;
        TRY(content_replace(&step->replacement, &message, repair->body, err));
        step->mend.replacement = buffer_slice(&step->replacement);
    }
    return RC_OK;
}

static bool is_full(const struct step *step)
{
    return step->mend.count == LETTERS_PER_STEP || step->bytes >= BYTES_PER_STEP ||
           step->mend.replacement.ptr;
}

static enum rc take_step(struct step *step, struct broker *broker, struct mending_outcome *total,
                         struct err *err)
{
    struct mend_op *mend = &step->mend;
    mend->op = (struct shard_op){0};
    SHARD_AWAIT(&mend->op, broker_mend(broker, mend));
    if (mend->op.err.code != RC_OK) {
        *err = mend->op.err;
        return err->code;
    }
    if (total->refused == 0) {
        total->first_refusal = mend->outcome.first_refusal;
    }
    total->count += mend->outcome.count;
    total->missing += mend->outcome.missing;
    total->refused += mend->outcome.refused;
    mend->count = 0;
    mend->replacement = SLICE_NONE;
    step->bytes = 0;
    arena_free(&step->arena);
    return RC_OK;
}

static enum rc take_steps(struct step *step, struct repair *repair, struct selector *selector,
                          struct err *err)
{
    const struct delivery *letter = NULL;
    do {
        TRY(selector_next(selector, &letter, err));
        if (letter) {
            TRY(add_letter(step, repair, letter, err));
        }
        if (letter ? is_full(step) : step->mend.count > 0) {
            TRY(take_step(step, selector->walk.broker, &repair->outcome, err));
        }
    } while (letter);
    return RC_OK;
}

enum rc repair_selected(struct repair *repair, struct selector *selector, struct err *err)
{
    const struct open_op *opened = selector->walk.opened;
    struct buffer edits = {0};
    letter_remove_cause(&edits);
    buffer_append(&edits, repair->edits);
    struct step step = {.mend = {
                            .action = repair->action,
                            .source = {opened->entity, opened->subqueue},
                            .letters = step.letters,
                            .edits = buffer_slice(&edits),
                        }};
    enum rc rc = take_steps(&step, repair, selector, err);
    arena_free(&step.arena);
    buffer_free(&step.replacement);
    buffer_free(&edits);
    return rc;
}
