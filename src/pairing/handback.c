#include "pairing/handback.h"

#include "broker/shelves.h"
#include "broker/transcript.h"
#include "letters/view.h"
#include "message/edits.h"
#include "message/encode.h"

#include <xxhash.h>

static const size_t EVENT_BYTES_AT_ONCE = MIB;
static const size_t MAX_QUOTED_REASON = 128;

/* The checkpoint of a consumer group on a partition; the lowest, if it has several. */
struct checkpoint {
    struct map_node by_name;
    uint64_t sequence;
    uint64_t written_ms;
};

struct handback {
    const struct side *side;
    struct pair_op described;
    char region[REGION_NAME_SIZE];
    struct inventory inventory;
    struct arena arena;
    struct lineage transcript;
    uint64_t shared; /* Of the transcript. */
    uint64_t *kept;  /* Of each partition: how far the partner has, or need not have, its events. */
    struct map checkpoints;
    struct buffer scratch;

    /* Where it is. An entity's parts are its subqueues, and then a group's partitions. */
    size_t entity;
    uint64_t part;
    uint64_t from;
    struct deliveries letters;
};

static bool has_unshipped_messages(const struct handback *handback)
{
    const struct pair_standing *standing = &handback->described.standing;
    return standing->has_copy &&
           (standing->has_leftovers || handback->transcript.end > handback->shared);
}

bool handback_needs_copy(const struct handback *handback)
{
    return !handback->described.standing.has_copy || has_unshipped_messages(handback);
}

static bool partner_has_known(const struct handback *handback, uint64_t entity)
{
    const struct stored_entity *stored =
        stored_entity_numbered(&handback->inventory.entities, entity);
    return handback->described.standing.has_copy && stored && stored->born <= handback->shared;
}

/* A hub that the partner has known and does not list was deleted there, or does not replicate. */
static uint64_t position_kept(const struct handback *handback,
                              const struct partners_holdings *theirs,
                              const struct listed_partition *own)
{
    const struct listed_partition *other = partition_list_find(&theirs->partitions, own->id);
    if (other) {
        return lineage_shared(own->lineage, other->lineage);
    }
    return partner_has_known(handback, own->id.hub) ? own->lineage.end : 0;
}

static uint64_t recall_kept(void *context, const struct listed_partition *partition)
{
    const struct handback *handback = context;
    return handback->kept[partition - handback->inventory.partitions.items];
}

/* Checkpoints */

static struct slice checkpoint_name(struct buffer *hub_and_group, uint64_t partition)
{
    put_fixed(hub_and_group, partition, sizeof partition);
    return buffer_slice(hub_and_group);
}

static bool may_be_anothers(const struct side *side, const struct mark *mark)
{
    size_t owners = 0;
    for (size_t i = 0; i < side->namespaces->count; i++) {
        owners += mark_may_belong_to(mark, side->namespaces, &side->namespaces->items[i]);
    }
    return owners > 1;
}

static void note_checkpoint(void *context, const struct mark *mark)
{
    struct handback *handback = context;
    if (mark->is_ownership || !mark->has_sequence || may_be_anothers(handback->side, mark)) {
        return;
    }
    buffer_set(&handback->scratch, mark->hub_and_group);
    struct slice name = checkpoint_name(&handback->scratch, mark->partition);
    struct map_node *node = map_find(&handback->checkpoints, name);
    if (!node) {
        struct checkpoint *added = ARENA_NEW(&handback->arena, struct checkpoint);
        *added = (struct checkpoint){.sequence = NEVER, .written_ms = NEVER};
        node = &added->by_name;
        map_add(&handback->checkpoints, node, arena_copy(&handback->arena, name));
    }
    struct checkpoint *checkpoint = CONTAINER_OF(node, struct checkpoint, by_name);
    checkpoint->sequence = min_u64(checkpoint->sequence, mark->sequence);
    checkpoint->written_ms = min_u64(checkpoint->written_ms, mark->written_ms);
}

/* The first event that the group has not surely dealt with. */
static uint64_t first_outstanding(struct handback *handback, const struct stored_entity *group,
                                  const struct listed_partition *partition)
{
    struct buffer *name = &handback->scratch;
    name->len = 0;
    buffer_lowercase(name, group->name.name);
    buffer_byte(name, '/');
    buffer_lowercase(name, group->name.subscription);
    struct map_node *node =
        map_find(&handback->checkpoints, checkpoint_name(name, partition->id.index));
    const struct checkpoint *checkpoint =
        node ? CONTAINER_OF(node, struct checkpoint, by_name) : NULL;
    bool counts = checkpoint && checkpoint->written_ms >= group->owner.created_ms &&
                  checkpoint->sequence < partition->lineage.end;
    return counts ? checkpoint->sequence + 1 : 0;
}

enum rc handback_begin(const struct side *side, const struct partners_holdings *theirs,
                       struct handback **out, struct err *err)
{
    struct handback *handback = NEW(struct handback);
    struct topology topology;
    *out = handback;
    handback->side = side;
    documents_topology(side->documents, &topology);
    memcpy(handback->region, topology.members[topology.own].name, sizeof handback->region);
    TRY(side_describe(side, &handback->described, err));
    if (handback->described.standing.terms.role != ROLE_PASSIVE) {
        return err_set(err, RC_PRECONDITION, "the namespace is not passive here");
    }
    TRY(transcript_fetch_lineage(side->space->broker, &handback->described, &handback->arena,
                                 &handback->transcript, err));
    handback->shared = lineage_shared(handback->transcript, theirs->transcript);
    TRY(inventory_take(side, &handback->inventory, err));
    const struct partition_list *partitions = &handback->inventory.partitions;
    handback->kept = arena_alloc(&handback->arena, partitions->count * sizeof *handback->kept);
    for (size_t i = 0; i < partitions->count; i++) {
        handback->kept[i] = position_kept(handback, theirs, &partitions->items[i]);
    }
    return own_marks_visit(side_marks(side), note_checkpoint, handback, err);
}

/* Letters */

static void describe_fate(struct buffer *out, const struct handback *handback,
                          const struct delivery *letter)
{
    const struct entry *entry = &letter->entry;
    buffer_printf(out, "The region '%s' accepted it, and stopped serving before it was replicated.",
                  handback->region);
    if (entry->subqueue != SUBQUEUE_ACTIVE) {
        struct slice reason = letter_reason(letter);
        buffer_printf(out, " It was a dead letter there: %.*s",
                      SLICE_ARG(reason.len <= MAX_QUOTED_REASON ? reason : SLICE("...")));
    } else if (entry->state == MESSAGE_DEFERRED) {
        buffer_text(out, " It had been deferred.");
    } else if (entry->state == MESSAGE_SCHEDULED) {
        buffer_text(out, " It was scheduled for ");
        clock_write_iso_date(out, entry->timer_ms);
        buffer_byte(out, '.');
    }
}

static void give_reason(struct handback *handback, struct delivery *letter)
{
    struct buffer description = {0};
    struct buffer cause = {0};
    describe_fate(&description, handback, letter);
    edits_set_cause(&cause, SLICE(UNSHIPPED_REASON), buffer_slice(&description));
    handback->scratch.len = 0;
    edits_merge(&handback->scratch, letter->entry.edits, buffer_slice(&cause));
    letter->entry.edits = arena_copy(&handback->letters.arena, buffer_slice(&handback->scratch));
    buffer_free(&cause);
    buffer_free(&description);
}

static enum interest judge(const void *context, const struct entry *entry)
{
    const struct handback *handback = context;
    bool is_unshipped =
        handback->described.standing.has_leftovers || entry->born > handback->shared;
    return is_unshipped ? WANTS_BODY : WANTS_NOTHING;
}

static enum rc read_messages(struct handback *handback, const struct stored_entity *entity,
                             struct err *err)
{
    struct open_op opened = {
        .entity = entity->number,
        .subqueue = (enum subqueue)handback->part,
        .hub = entity->owner,
        .extent = entity->extents[handback->part],
    };
    struct shelf_walk walk = {handback->side->space->broker, &opened, handback->from,
                              .judge = judge, .context = handback};
    TRY(shelf_walk_next(&walk, &handback->letters, err));
    handback->from = walk.from_sequence;
    for (size_t i = 0; i < handback->letters.count; i++) {
        struct entry *entry = &handback->letters.items[i].entry;
        /* The partner may have given that number to another entity. */
        entry->bound_for = partner_has_known(handback, entry->bound_for) ? entry->bound_for : 0;
    }
    return RC_OK;
}

/* As if its consumer had parked it. */
static struct delivery letter_of_event(struct handback *handback, struct event event,
                                       uint32_t partition)
{
    struct buffer origin = {0};
    struct amqp_message message;
    struct err checked_when_sent;
    edits_set_property(&origin, SLICE(PARKED_PARTITION));
    amqp_put_long(&origin, partition);
    edits_set_property(&origin, SLICE(PARKED_SEQUENCE));
    amqp_put_long(&origin, (int64_t)event.sequence);
    amqp_message_split(event.message, &message, &checked_when_sent);
    handback->scratch.len = 0;
    edits_write_message(&handback->scratch, &message, buffer_slice(&origin));
    buffer_free(&origin);
    return (struct delivery){
        {.sequence = event.sequence + 1, .enqueued_ms = event.enqueued_ms},
        arena_copy(&handback->letters.arena, buffer_slice(&handback->scratch)),
    };
}

static enum rc read_events(struct handback *handback, const struct listed_partition *partition,
                           struct err *err)
{
    struct deliveries *letters = &handback->letters;
    struct fetch_op fetch = {.state = {partition->range, .next = partition->lineage.end},
                             .from = handback->from,
                             .max_bytes = EVENT_BYTES_AT_ONCE};
    SHARD_AWAIT(&fetch.op, streams_fetch(handback->side->space->streams, &fetch));
    struct buffer made = {0};
    arena_free(&letters->arena);
    for (struct reader events = {buffer_slice(&fetch.events)}; events.rest.len > 0;) {
        struct delivery letter =
            letter_of_event(handback, event_take(&events), partition->id.index);
        buffer_append(&made, slice_of(&letter, sizeof letter));
    }
    letters->items = (void *)arena_copy(&letters->arena, buffer_slice(&made)).ptr;
    letters->count = made.len / sizeof *letters->items;
    handback->from = fetch.from < partition->lineage.end ? fetch.from : NEVER;
    buffer_free(&made);
    buffer_free(&fetch.events);
    *err = fetch.op.err;
    return err->code;
}

/* NULL while it is at a subqueue, or if the group has no such partition. */
static const struct listed_partition *current_partition(const struct handback *handback,
                                                        const struct stored_entity *entity)
{
    struct partition_id id = {entity->owner.number, .index = (uint32_t)handback->part - SUBQUEUES};
    return handback->part < SUBQUEUES ? NULL
                                      : partition_list_find(&handback->inventory.partitions, id);
}

static bool part_has_more(struct handback *handback, const struct stored_entity *entity)
{
    if (handback->part < SUBQUEUES) {
        return handback->from != NEVER && has_unshipped_messages(handback) &&
               entity->extents[handback->part].count > 0;
    }
    const struct listed_partition *partition = current_partition(handback, entity);
    if (!partition) {
        return false;
    }
    handback->from = max_u64(handback->from, recall_kept(handback, partition));
    handback->from = max_u64(handback->from, first_outstanding(handback, entity, partition));
    return handback->from < partition->lineage.end;
}

bool handback_is_done(const struct handback *handback)
{
    return !handback->described.standing.has_copy ||
           handback->entity == handback->inventory.entities.count;
}

/* NULL at the end. */
static const struct stored_entity *move_to_next_part(struct handback *handback)
{
    while (!handback_is_done(handback)) {
        const struct stored_entity *entity = &handback->inventory.entities.items[handback->entity];
        if (part_has_more(handback, entity)) {
            return entity;
        }
        bool is_group = entity->kind == ENTITY_CONSUMER_GROUP;
        handback->from = 0;
        if (++handback->part == SUBQUEUES + (is_group ? entity->owner.partition_count : 0)) {
            handback->part = 0;
            handback->entity++;
        }
    }
    return NULL;
}

enum rc handback_next(struct handback *handback, struct take_back_op *out, struct err *err)
{
    const struct stored_entity *entity = move_to_next_part(handback);
    *out = (struct take_back_op){.pairing = handback->described.standing.terms.id};
    if (!entity) {
        return RC_OK;
    }
    const struct listed_partition *partition = current_partition(handback, entity);
    TRY(partition ? read_events(handback, partition, err) : read_messages(handback, entity, err));
    for (size_t i = 0; i < handback->letters.count; i++) {
        give_reason(handback, &handback->letters.items[i]);
    }
    /* The stint names this very state of the store. */
    const uint64_t source[] = {
        lineage_last_stint(partition ? partition->lineage : handback->transcript),
        entity->number,
        handback->part,
    };
    out->source = max_u64(XXH3_64bits(source, sizeof source), 1);
    out->name = entity->name;
    out->kind = entity->kind;
    out->letters = handback->letters.items;
    out->count = handback->letters.count;
    return RC_OK;
}

enum rc handback_finish(struct handback *handback, struct err *err)
{
    return inventory_cut_back(handback->side, &handback->inventory, recall_kept, handback, err);
}

void handback_free(struct handback *handback)
{
    if (handback) {
        map_clear(&handback->checkpoints);
        inventory_free(&handback->inventory);
        arena_free(&handback->letters.arena);
        arena_free(&handback->arena);
        buffer_free(&handback->scratch);
        free(handback);
    }
}
