/* attempts.c: runs the handler on one message, again and again until there is a verdict. */
#include "library/processor/work.h"

#include "base/clock.h"

static bool is_hopeless(enum hf_code code)
{
    return code == HF_INVALID || code == HF_TOO_BIG;
}

static bool is_own_failure(enum hf_code code)
{
    return code != HF_OK && code != HF_REPEATED && !is_outage(code);
}

const char *poison_reason(const struct hf_error *error)
{
    return is_hopeless(error->code) ? "InvalidMessage" : "MaxAttemptsExceeded";
}

static enum hf_code run_handler(struct hf_work *work, const struct received *received,
                                struct hf_error *error)
{
    const struct hf_processor_options *options = &work->processor->options;
    error->message[0] = '\0';
    enum hf_code code = options->handler(options->context, &received->message, work, error);
    if (work->has_failed) {
        *error = work->failure;
        return error->code;
    }
    if (code != HF_OK) {
        error->message[HF_ERROR_SIZE - 1] = '\0';
        return fail(error, code, "%s", error->message[0] ? error->message : hf_code_name(code));
    }
    return work_commit(work, error);
}

/* A handler may fail because it sees what it did at an earlier delivery. */
static enum hf_code confirm_failure(struct hf_work *work, struct hf_error *error)
{
    struct hf_error finding;
    enum hf_code code = work->container ? work_look_for_marker(work, &finding) : HF_OK;
    if (code == HF_REPEATED || is_outage(code)) {
        *error = finding;
    }
    return error->code;
}

enum fate process_message(struct hf_processor *processor, const struct received *received,
                          struct slice partition, struct hf_error *error)
{
    struct identity identity = identity_of(processor->options.name, received, partition);
    struct backoff backoff = backoff_start(NEVER);
    for (uint32_t failures = 0;;) {
        struct hf_work work = {processor, &identity};
        enum hf_code code = run_handler(&work, received, error);
        bool has_failed = is_own_failure(code) && !work.has_lost_race;
        if (has_failed) {
            code = confirm_failure(&work, error);
            has_failed = is_own_failure(code);
        }
        work_free(&work);
        if (code == HF_OK || code == HF_REPEATED) {
            ++*(code == HF_OK ? &processor->handled : &processor->repeated);
            return FATE_DONE;
        }
        if (has_failed && (is_hopeless(code) || ++failures >= processor->options.max_attempts)) {
            return FATE_POISON;
        }
        if (!work.has_lost_race) {
            give_warning("a message from %s will be tried again: %s", processor->options.entity,
                         error->message);
        }
        processor->retried++;
        if (!backoff_pause(&backoff, 0)) {
            return FATE_INTERRUPTED;
        }
    }
}
