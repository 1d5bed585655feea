/* A transaction is held by its client's connection until it is committed. Then all of its changes
 * are checked before any is made, in one turn and so in one batch. */
#include "broker/change.h"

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

void change_submit(struct broker *broker, struct change *change, const struct change_type *type)
{
    change->type = type;
    change->op.apply = apply_change;
    shard_submit(broker->shard, &change->op);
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
    transaction->op.apply = apply_transaction;
    shard_submit(broker->shard, &transaction->op);
}
