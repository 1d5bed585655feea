/* browsing.c: ops that go through messages in order without locking them. */
#include "broker/bodies.h"
#include "broker/entity.h"
#include "broker/entries.h"
#include "broker/forms.h"
#include "broker/lane.h"

static const size_t MAX_PEEK_BYTES = 4 * MIB; /* The first message is given whatever its size. */

/* Azure's limit. */
enum {
    MAX_PURGED = 4000
};

static enum rc find_readable(struct turn *turn, struct source source, struct lane **out,
                             struct err *err)
{
    TRY(lane_find(turn->tenant, source, out, err));
    TRY(entity_check_readable((*out)->entity, err));
    entity_access((*out)->entity, turn);
    return RC_OK;
}

/* Takes the row with the lowest number from the shelves. NULL at the end, or where a shelf has more
 * than was read, since what it has next may be the lowest. */
static const struct row *take_lowest(struct rows shelves[MESSAGE_STATES])
{
    struct rows *lowest = NULL;
    for (struct rows *shelf = shelves; shelf < shelves + MESSAGE_STATES; shelf++) {
        if (shelf->count == 0 && shelf->more) {
            return NULL;
        }
        if (shelf->count > 0 &&
            (!lowest || key_last_number(shelf->items->key) < key_last_number(lowest->items->key))) {
            lowest = shelf;
        }
    }
    if (!lowest) {
        return NULL;
    }
    lowest->count--;
    return lowest->items++;
}

/* It sees the messages as they were before this turn, so none is missed on its way between states.
 */
static enum rc peek_messages(struct shard_op *op, struct turn *turn)
{
    struct peek_op *peek = CONTAINER_OF(op, struct peek_op, op);
    struct deliveries *found = &peek->deliveries;
    struct lane *lane = NULL;
    TRY(find_readable(turn, peek->source, &lane, &op->err));
    struct rows shelves[MESSAGE_STATES];
    size_t total = 0;
    for (enum message_state state = 0; state < MESSAGE_STATES; state++) {
        shelves[state] =
            entries_read(lane, turn, state, peek->from_sequence, peek->max_count, VIEW_COMMITTED);
        total += shelves[state].count;
    }
    size_t max_count = min_u64(total, peek->max_count);
    found->items = arena_zeroed(&found->arena, max_count * sizeof(struct delivery));
    size_t bytes = 0;
    struct entry entry;
    for (const struct row *row; found->count < max_count && (row = take_lowest(shelves)) &&
                                entry_decode(turn, row->value, &entry);) {
        bytes += entry.size;
        if (found->count > 0 && bytes > MAX_PEEK_BYTES) {
            break;
        }
        found->items[found->count++].entry = entry_in_arena(&entry, &found->arena);
    }
    bodies_read(owner_of(lane->entity), turn, found, VIEW_COMMITTED);
    turn->other_bytes += bytes;
    return RC_OK;
}

void broker_peek(struct broker *broker, struct peek_op *peek)
{
    broker_submit(broker, &peek->op, FORM_PEEK, peek_messages);
}

/* Returns false once it has reached a message that is to stay. */
static bool purge_rows(struct purge_op *purge, struct entity *entity, struct turn *turn,
                       struct rows rows)
{
    for (size_t i = 0; i < rows.count; i++) {
        struct entry entry;
        if (purge->count == purge->max_count || !entry_decode(turn, rows.items[i].value, &entry) ||
            entry.enqueued_ms >= purge->enqueued_before_ms) {
            return false;
        }
        const struct held_message *held = message_held(entity, entry.sequence);
        if (!held || !held->locked) {
            entry_destroy(entity, turn, &entry);
            purge->count++;
        }
    }
    return rows.more;
}

static enum rc purge_messages(struct shard_op *op, struct turn *turn)
{
    struct purge_op *purge = CONTAINER_OF(op, struct purge_op, op);
    struct lane *lane = NULL;
    if (purge->max_count == 0 || purge->max_count > MAX_PURGED) {
        return err_set(&op->err, RC_INVALID, "1 to %d messages can be deleted at once", MAX_PURGED);
    }
    TRY(find_readable(turn, purge->source, &lane, &op->err));
    for (uint64_t from = 0;;) {
        struct rows rows = entries_read(lane, turn, MESSAGE_READY, from, MAX_PURGED, VIEW_CURRENT);
        if (!purge_rows(purge, lane->entity, turn, rows)) {
            return RC_OK;
        }
        from = key_last_number(rows.items[rows.count - 1].key) + 1;
    }
}

void broker_purge(struct broker *broker, struct purge_op *purge)
{
    broker_submit(broker, &purge->op, FORM_PURGE, purge_messages);
}
