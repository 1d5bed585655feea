/* reading.c: who may read a partition, and the ops that wait for its next event. */
#include "streams/state.h"

#include <inttypes.h>

/* Of one consumer group on one partition. Azure's limit. */
enum {
    MAX_READERS = 5
};

static struct shard_op *op_at(struct list_node *node)
{
    return CONTAINER_OF(node, struct shard_op, task.node);
}

static struct membership_op *member_at(struct list_node *node)
{
    return CONTAINER_OF(op_at(node), struct membership_op, op);
}

static void park(struct list *list, struct shard_op *op)
{
    op->parked = true;
    list_append(list, &op->task.node);
}

static void fail(struct list *list, struct list_node *node, struct turn *turn,
                 const struct err *cause)
{
    list_remove(list, node);
    op_at(node)->err = *cause;
    turn_finish(turn, op_at(node));
}

void readers_fail(struct partition *partition, struct turn *turn, const struct err *cause)
{
    LIST_EACH (node, &partition->members) {
        fail(&partition->members, node, turn, cause);
    }
    LIST_EACH (node, &partition->watches) {
        fail(&partition->watches, node, turn, cause);
    }
}

static enum rc watch_partition(struct shard_op *op, struct turn *turn)
{
    const struct watch_op *watch = CONTAINER_OF(op, struct watch_op, op);
    struct partition *partition = NULL;
    TRY(partition_find(turn, watch->partition, &partition, &op->err));
    park(&partition->watches, op);
    partition_touch(partition, turn);
    return RC_OK;
}

void streams_watch(struct streams *streams, struct watch_op *watch)
{
    partition_submit(streams, watch->partition, &watch->op, FORM_WATCH, watch_partition);
}

void readers_wake(struct partition *partition, struct turn *turn)
{
    const struct log *log = &partition->log;
    LIST_EACH (node, &partition->watches) {
        struct watch_op *watch = CONTAINER_OF(op_at(node), struct watch_op, op);
        if (log->last_position >= watch->until_next) {
            watch->state = (struct partition_state){
                log->range, log->trimmed_through, log->last_position, log->last_entry_ms,
                moved_to_era(log->last_position, partition->era)};
            list_remove(&partition->watches, node);
            turn_finish(turn, &watch->op);
        }
    }
}

static enum rc refuse_disabled(struct err *err)
{
    return err_set(err, RC_DISABLED, "the hub is disabled for receiving");
}

static enum rc stolen_by(const struct membership_op *owner, struct err *err)
{
    return err_set(err, RC_STOLEN,
                   "a reader with the owner level %" PRId64
                   " has this partition for the consumer group",
                   owner->owner_level);
}

static enum rc check_room(const struct partition *partition, const struct membership_op *joining,
                          struct err *err)
{
    size_t readers = 0;
    LIST_EACH (node, &partition->members) {
        const struct membership_op *member = member_at(node);
        if (member->group != joining->group) {
            continue;
        }
        if (member->is_owner &&
            (!joining->is_owner || joining->owner_level < member->owner_level)) {
            return stolen_by(member, err);
        }
        readers++;
    }
    if (!joining->is_owner && readers >= MAX_READERS) {
        return err_set(err, RC_QUOTA, "a consumer group may have %d readers on a partition",
                       MAX_READERS);
    }
    return RC_OK;
}

static enum rc join(struct shard_op *op, struct turn *turn)
{
    const struct membership_op *joining = CONTAINER_OF(op, struct membership_op, op);
    struct partition *partition = NULL;
    TRY(partition_find(turn, joining->partition, &partition, &op->err));
    if (!partition->takes_readers) {
        return refuse_disabled(&op->err);
    }
    TRY(check_room(partition, joining, &op->err));
    LIST_EACH (node, &partition->members) {
        if (joining->is_owner && member_at(node)->group == joining->group) {
            struct err cause;
            stolen_by(joining, &cause);
            fail(&partition->members, node, turn, &cause);
        }
    }
    park(&partition->members, op);
    return RC_OK;
}

void streams_join(struct streams *streams, struct membership_op *membership)
{
    partition_submit(streams, membership->partition, &membership->op, FORM_JOIN, join);
}

static bool has_group(const struct hub_definition *hub, uint64_t group)
{
    size_t i = 0;
    while (i < hub->group_count && hub->groups[i] != group) {
        i++;
    }
    return i < hub->group_count;
}

void readers_review(struct partition *partition, struct turn *turn,
                    const struct hub_definition *hub)
{
    LIST_EACH (node, &partition->members) {
        struct err cause = {RC_OK};
        if (partition->is_passive) {
            refuse_passive(&cause);
        } else if (!has_group(hub, member_at(node)->group)) {
            err_set(&cause, RC_NOT_FOUND, "the consumer group has been deleted");
        } else if (!hub->takes_readers) {
            refuse_disabled(&cause);
        }
        if (cause.code != RC_OK) {
            fail(&partition->members, node, turn, &cause);
        }
    }
}

/* Unless it is found here, the op is back with its submitter and must not be touched. */
static void cancel(struct list *list, struct turn *turn, const struct shard_op *op)
{
    LIST_EACH (node, list) {
        if (op_at(node) == op) {
            struct err cause;
            err_set(&cause, RC_TIMEOUT, "the reader has left");
            fail(list, node, turn, &cause);
        }
    }
}

static enum rc leave_partition(struct shard_op *op, struct turn *turn)
{
    const struct leave_op *leave = CONTAINER_OF(op, struct leave_op, op);
    struct partition *partition = partition_look_up(turn->tenant, leave->partition);
    if (partition) {
        cancel(&partition->members, turn, (const struct shard_op *)leave->membership);
        cancel(&partition->watches, turn, (const struct shard_op *)leave->watch);
    }
    return RC_OK;
}

void streams_leave(struct streams *streams, struct leave_op *leave)
{
    partition_submit(streams, leave->partition, &leave->op, FORM_LEAVE, leave_partition);
}
