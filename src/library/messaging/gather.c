#include "library/messaging/gather.h"

enum {
    /* Waiting is cut into spells, between which tokens and sessions are renewed. */
    LONGEST_SPELL_MS = 30000
};

static enum hf_code give_up(const struct line *line, enum rc rc, const struct err *cause,
                            struct hf_error *error)
{
    return fail(error, code_of_rc(rc), "receive from %s: %s", line->address, cause->text);
}

enum hf_code gather_begin(struct gatherer gatherer, struct hf_error *error)
{
    struct backoff backoff = backoff_start(gatherer.line->space->transport.patience_ms);
    struct err cause;
    enum rc rc;
    do {
        rc = gatherer.attach(gatherer.line, 0, &cause);
    } while (should_retry(rc, &backoff));
    return rc == RC_OK ? HF_OK : give_up(gatherer.line, rc, &cause, error);
}

enum hf_code gather(struct gatherer gatherer, struct hf_message **messages, size_t max,
                    uint32_t wait_ms, size_t *count, struct hf_error *error)
{
    *count = 0;
    if (max == 0) {
        return fail(error, HF_INVALID, "there must be room for a message");
    }
    struct line *line = gatherer.line;
    uint64_t patience_ms = line->space->transport.patience_ms;
    uint64_t until_ms = clock_steady_ms() + wait_ms;
    struct backoff backoff = backoff_start(patience_ms);
    for (bool is_over = false; !is_over && gatherer.arrived->count == 0;) {
        struct err cause;
        bool had_link = line->link.amqp != NULL;
        uint64_t spell_end_ms = min_u64(until_ms, clock_steady_ms() + LONGEST_SPELL_MS);
        enum rc rc = gatherer.listen(line, max, spell_end_ms, &cause);
        /* A link that was lost, or left with its session, is worth a fresh start. */
        bool has_lost_link = had_link && !line->link.amqp;
        backoff = has_lost_link || rc == RC_OK ? backoff_start(patience_ms) : backoff;
        if (rc != RC_OK && gatherer.arrived->count == 0 && !should_retry(rc, &backoff)) {
            return give_up(line, rc, &cause, error);
        }
        is_over = rc == RC_OK && !has_lost_link && clock_steady_ms() >= until_ms;
    }
    *count = received_take(gatherer.arrived, messages, max);
    return HF_OK;
}
