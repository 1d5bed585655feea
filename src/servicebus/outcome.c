/* outcome.c: turns what a client makes of a delivery into a settlement. */
#include "servicebus/consumer.h"
#include "servicebus/envelope.h"
#include "servicebus/transaction.h"

static enum rc read_rejection(const struct amqp_value *state, struct buffer *edits, struct err *err)
{
    struct amqp_value field;
    amqp_fields(state, &field, 1);
    struct amqp_error error = amqp_error_of(&field);
    if (slice_is(error.condition, AZURE_DEAD_LETTER)) {
        return envelope_read_changes(&error.info, edits, err);
    }
    return envelope_read_cause(error.condition, error.description, edits, err);
}

static enum rc read_outcome(const struct amqp_value *state, enum settlement *action,
                            struct buffer *edits, struct err *err)
{
    struct amqp_value fields[MODIFIED_FIELDS];
    switch (state->descriptor) {
    case AMQP_ACCEPTED:
        *action = SETTLE_COMPLETE;
        return RC_OK;
    case AMQP_REJECTED:
        *action = SETTLE_DEAD_LETTER;
        return read_rejection(state, edits, err);
    case AMQP_MODIFIED:
        amqp_fields(state, fields, MODIFIED_FIELDS);
        *action = amqp_is_true(&fields[MODIFIED_UNDELIVERABLE]) ? SETTLE_DEFER : SETTLE_ABANDON;
        return envelope_read_changes(&fields[MODIFIED_ANNOTATIONS], edits, err);
    case AMQP_RELEASED:
    case AMQP_RECEIVED:
    case AMQP_UNDESCRIBED:
        *action = SETTLE_RELEASE;
        return RC_OK;
    default:
        return err_unsupported(err, "outcomes beyond those of AMQP 1.0");
    }
}

/* SDKs wait for their own outcome to come back settled. */
static void confirm(struct call *call)
{
    link_answer(call->link, &call->receipt, &call->op.err);
}

static void settle_committed(struct call *call)
{
    link_answer(call->link, &call->receipt, &(struct err){RC_OK});
}

/* The delivery is settled only with the commit, since after a rollback the client still holds the
 * lock and may give another outcome. */
static void confirm_in_transaction(struct call *call)
{
    const struct receipt *receipt = &call->receipt;
    if (call->op.err.code != RC_OK || receipt->settled || !call->link->amqp) {
        confirm(call);
        return;
    }
    struct lock_token tag = azure_swap_token(call->token.bytes);
    amqp_link_confirm_in(call->link->amqp, receipt->id, tag.bytes, receipt->transaction,
                         receipt->outcome);
    call->committed = settle_committed;
}

void consumer_on_outcome(struct link *link, const struct amqp_outcome *outcome)
{
    struct call *call =
        call_new(link, outcome->transaction != 0 ? confirm_in_transaction : confirm);
    struct settle_op *settle = &call->settle;
    call->receipt = (struct receipt){outcome->id, outcome->settled, outcome->state.descriptor,
                                     outcome->transaction};
    if (transaction_join(call, outcome->transaction) != RC_OK ||
        read_outcome(&outcome->state, &settle->action, &call->bytes, &call->op.err) != RC_OK) {
        call_refuse(call);
        return;
    }
    call->token = azure_swap_token(outcome->tag);
    settle->source = link->source;
    settle->tokens = &call->token;
    settle->count = 1;
    settle->edits = buffer_slice(&call->bytes);
    broker_settle(call_start(call), settle);
}
