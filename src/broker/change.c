/* A transaction is held by its client's connection until it is committed. Then all of its changes
 * are checked before any is made, in one turn and so in one batch. */
#include "broker/change.h"

const struct change_type *const change_types[CHANGE_FORMS] = {
    [FORM_SEND] = &send_change,
    [FORM_PARK] = &park_change,
    [FORM_CANCEL] = &cancel_change,
    [FORM_SETTLE] = &settle_change,
    [FORM_USE_SESSION] = &use_session_change,
};

static enum rc apply_change(struct shard_op *op, struct turn *turn)
{
    struct change *change = CONTAINER_OF(op, struct change, op);
    struct broker *broker = turn->tenant;
    broker->check_round++;
    TRY(change->type->check(change, turn, &op->err));
    if (!change->trial) {
        change->type->make(change, turn);
    } else if (change->type->prepare) {
        change->type->prepare(change, turn);
    }
    return RC_OK;
}

void change_submit(struct broker *broker, struct change *change, enum broker_form form)
{
    change->type = change_types[form];
    broker_submit(broker, &change->op, form, apply_change);
}

static enum rc apply_transaction(struct shard_op *op, struct turn *turn)
{
    const struct transaction_op *transaction = CONTAINER_OF(op, struct transaction_op, op);
    struct broker *broker = turn->tenant;
    broker->check_round++;
    LIST_EACH (node, &transaction->changes) {
        struct change *change = CONTAINER_OF(node, struct change, in_transaction);
        TRY(change->type->check(change, turn, &op->err));
    }
    LIST_EACH (node, &transaction->changes) {
        struct change *change = CONTAINER_OF(node, struct change, in_transaction);
        change->type->make(change, turn);
    }
    return RC_OK;
}

void broker_commit(struct broker *broker, struct transaction_op *transaction)
{
    broker_submit(broker, &transaction->op, FORM_COMMIT, apply_transaction);
}
