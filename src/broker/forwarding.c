/* forwarding.c: moves a lane's messages to the entity that it forwards to. One that cannot go there
 * becomes a dead letter or, if it was one already, a transfer dead letter. */
#include "broker/bodies.h"
#include "broker/chores.h"
#include "broker/dispatch.h"
#include "broker/duplicates.h"
#include "broker/entity.h"
#include "broker/entries.h"
#include "broker/lane.h"
#include "message/edits.h"

enum {
    MAX_HOPS = 4,
    FORWARD_ROWS = 256
};

/* The message with its edits made. It lasts for the turn. */
static struct slice edited_message(struct entity *source, struct turn *turn, struct entry entry)
{
    struct slice stored = body_read(owner_of(source), turn, &entry);
    if (entry.subqueue != SUBQUEUE_ACTIVE) {
        /* It may be a dead letter for having expired, and must not vanish at the target. */
        struct buffer edits = {0};
        edits_set_time_to_live(&edits, NEVER);
        entry_edit(&entry, turn, buffer_slice(&edits));
        buffer_free(&edits);
    }
    return message_with_edits(turn, stored, entry.edits);
}

static enum rc pass_on(struct lane *lane, struct turn *turn, const struct entry *entry,
                       struct err *err)
{
    struct entity *target = NULL;
    if (entry->hops >= MAX_HOPS) {
        return err_set(err, RC_INVALID, "a message may be forwarded %d times", MAX_HOPS);
    }
    TRY(entity_find(turn->tenant, (struct entity_name){lane_forward_target(lane)}, &target, err));
    TRY(entity_check_sendable(target, err));
    TRY(entity_check_room(target, entry->size, err));
    struct arrival arrival;
    arrival_read(&arrival, target, edited_message(lane->entity, turn, *entry));
    TRY(arrival_check(&arrival, err));
    arrival.hops = entry->hops + 1;
    arrival.dead_letter_source = entry->subqueue == SUBQUEUE_ACTIVE
                                     ? entry->dead_letter_source
                                     : slice_from(lane->entity->path);
    arrival.resubmissions = entry->resubmissions;
    arrival.born = entry->born;
    bool is_repeat = duplicates_check_in(&arrival, turn, target->next_sequence) != 0;
    if (!is_repeat || entry->resubmissions > 0) { /* An operator meant it to come again. */
        arrival_enqueue(&arrival, turn, target->next_sequence++);
    }
    return RC_OK;
}

/* A dead letter keeps the reason that made it one. */
static void keep_back(struct entity *entity, struct turn *turn, struct entry *entry,
                      const struct err *cause)
{
    if (entry->subqueue == SUBQUEUE_ACTIVE) {
        entry_give_reason(entry, turn, transfer_failure_reason(cause->code), cause->text);
    }
    entry_dead_letter(entity, turn, entry);
}

/* The front of the heap has about those that come next, and the very next one first. */
static void prefetch_bodies(const struct lane *lane, struct turn *turn)
{
    const struct entity *owner = owner_of(lane->entity);
    uint64_t numbers[FORWARD_ROWS];
    size_t count = 0;
    for (size_t i = 0; i < min_u64(lane->available.count, FORWARD_ROWS); i++) {
        const struct entry *entry =
            &CONTAINER_OF(lane->available.nodes[i], struct held_message, heap_node)->entry;
        if (!body_is_at_hand(owner, turn, entry)) {
            numbers[count++] = entry->body;
        }
    }
    bodies_prefetch(owner, turn, numbers, count);
}

bool dispatch_to_target(struct lane *lane, struct turn *turn)
{
    struct entity *entity = lane->entity;
    struct err err;
    if (lane_forward_target(lane).len == 0 || entity_check_readable(entity, &err) != RC_OK) {
        return true;
    }
    for (struct held_message *first;
         (first = lane_first_unexpired(lane, turn, FORWARD_ROWS)) && chore_begin(turn);) {
        if (!body_is_at_hand(owner_of(entity), turn, &first->entry)) {
            prefetch_bodies(lane, turn);
        }
        struct entry entry = message_take(first, turn);
        entity_access(entity, turn);
        if (pass_on(lane, turn, &entry, &err) == RC_OK) {
            entity_count_taking(entity, turn, &entry, true);
            entry_destroy(entity, turn, &entry);
        } else {
            keep_back(entity, turn, &entry, &err);
        }
    }
    return lane->available.count == 0;
}
