/* forms.c: how the ops on partitions travel between nodes. */
#include "streams/state.h"

static void carry_partition(struct courier *courier, struct partition_id *id)
{
    CARRY(courier, id->hub);
    CARRY(courier, id->space);
    CARRY(courier, id->index);
}

static void carry_mark(struct courier *courier, struct producer_mark *mark)
{
    CARRY(courier, mark->is_numbered);
    CARRY(courier, mark->id);
    CARRY(courier, mark->epoch);
    CARRY(courier, mark->sequence);
}

static void carry_append(struct courier *courier, void *op)
{
    struct append_op *append = op;
    carry_partition(courier, &append->partition);
    carry_slice(courier, &append->key);
    append->events = carry_slices(courier, append->events, &append->count);
    carry_mark(courier, &append->producer);
    CARRY(courier, append->digest);
    carry_consignment(courier, &append->consignment, append->count);
    if (append->consignment.source != 0) {
        append->keys = carry_slices(courier, append->keys, &append->count);
    }
}

static void carry_entry(struct courier *courier, void *op)
{
    struct producer_op *entry = op;
    carry_partition(courier, &entry->partition);
    carry_mark(courier, &entry->producer);
    CARRY(courier, entry->has_sent);
}

static void carry_watch(struct courier *courier, void *op)
{
    struct watch_op *watch = op;
    carry_partition(courier, &watch->partition);
    CARRY(courier, watch->until_next);
}

static void carry_state(struct courier *courier, void *op)
{
    struct partition_state *state = &((struct watch_op *)op)->state;
    CARRY(courier, state->range.shard);
    CARRY(courier, state->range.range);
    CARRY(courier, state->first);
    CARRY(courier, state->next);
    CARRY(courier, state->last_enqueued_ms);
    CARRY(courier, state->resumes_at);
}

static void carry_membership(struct courier *courier, void *op)
{
    struct membership_op *membership = op;
    carry_partition(courier, &membership->partition);
    CARRY(courier, membership->group);
    CARRY(courier, membership->is_owner);
    CARRY(courier, membership->owner_level);
}

static void carry_leave(struct courier *courier, void *op)
{
    struct leave_op *leave = op;
    carry_partition(courier, &leave->partition);
    leave->membership = carry_reference(courier, leave->membership);
    leave->watch = carry_reference(courier, leave->watch);
}

void carry_partition_list(struct courier *courier, struct partition_list *list)
{
    list->items = carry_list(courier, list->items, &list->count, sizeof *list->items);
    for (size_t i = 0; i < list->count; i++) {
        struct listed_partition *partition = &list->items[i];
        carry_partition(courier, &partition->id);
        CARRY(courier, partition->range.shard);
        CARRY(courier, partition->range.range);
        carry_lineage(courier, &partition->lineage);
        CARRY(courier, partition->ledger_version);
    }
}

static void carry_listing(struct courier *courier, void *op)
{
    struct listing_op *listing = op;
    CARRY(courier, listing->space);
    CARRY(courier, listing->with_stints);
}

static void carry_listed(struct courier *courier, void *op)
{
    struct partition_list *list = &((struct listing_op *)op)->list;
    courier_unload_into(courier, &list->arena);
    carry_partition_list(courier, list);
}

void carry_piece(struct courier *courier, struct partition_piece *piece)
{
    carry_partition(courier, &piece->id);
    CARRY(courier, piece->after);
    CARRY(courier, piece->through);
    carry_slice(courier, &piece->entries);
    carry_slice(courier, &piece->stints);
    carry_slice(courier, &piece->ledger);
}

static void carry_mirror(struct courier *courier, void *op)
{
    carry_piece(courier, &((struct mirror_op *)op)->piece);
}

static struct streams *streams_of(void *home)
{
    return ((struct stream_shard *)home)->streams;
}

static void submit_append(void *home, void *op)
{
    streams_append(streams_of(home), op);
}

static void submit_entry(void *home, void *op)
{
    streams_enter_producer(streams_of(home), op);
}

static void submit_watch(void *home, void *op)
{
    streams_watch(streams_of(home), op);
}

static void submit_membership(void *home, void *op)
{
    streams_join(streams_of(home), op);
}

static void submit_leave(void *home, void *op)
{
    streams_leave(streams_of(home), op);
}

static void submit_mirror(void *home, void *op)
{
    streams_mirror(streams_of(home), op);
}

DEFINE_SUBMIT(listing_submit)

static void abandon_watch(void *home, void *op, void *room)
{
    struct leave_op *leave = room;
    leave->watch = op;
    leave->partition = leave->watch->partition;
    submit_leave(home, leave);
}

static void abandon_membership(void *home, void *op, void *room)
{
    struct leave_op *leave = room;
    leave->membership = op;
    leave->partition = leave->membership->partition;
    submit_leave(home, leave);
}

const struct op_form stream_forms[STREAM_FORMS] = {
    [FORM_APPEND] = {sizeof(struct append_op), submit_append, carry_append},
    [FORM_ENTER_PRODUCER] = {sizeof(struct producer_op), submit_entry, carry_entry, carry_entry},
    [FORM_WATCH] = {sizeof(struct watch_op), submit_watch, carry_watch, carry_state,
                    .abandon = abandon_watch, .abandon_size = sizeof(struct leave_op)},
    [FORM_JOIN] = {sizeof(struct membership_op), submit_membership, carry_membership,
                   .abandon = abandon_membership, .abandon_size = sizeof(struct leave_op)},
    [FORM_LEAVE] = {sizeof(struct leave_op), submit_leave, carry_leave, .ends_wait = true},
    [FORM_LIST] = {sizeof(struct listing_op), submit_listing_submit, carry_listing, carry_listed,
                   offsetof(struct listing_op, list.arena)},
    [FORM_MIRROR] = {sizeof(struct mirror_op), submit_mirror, carry_mirror},
};
