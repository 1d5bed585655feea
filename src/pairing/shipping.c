#include "pairing/shipping.h"

static const size_t BYTES_PER_ROUND = 4 * MIB; /* Of each part. */
static const size_t BYTES_PER_PIECE = MIB;
static const size_t KEPT_MEMORY = 8 * MIB;
static const uint64_t MARKS_INTERVAL_MS = 200;

enum {
    PIECES_PER_ROUND = 256
};

/* What the follower has of a partition. */
struct shipped_partition {
    struct map_node by_id;
    struct partition_id id; /* Without its space, which differs between regions. */
    uint64_t end;
    struct buffer stints;
    uint64_t ledger_version;
};

static struct shipped_partition *find_shipped(const struct shipping *shipping,
                                              struct partition_id id)
{
    id.space = 0;
    struct map_node *node = map_find(&shipping->partitions, KEY_OF(id));
    return node ? CONTAINER_OF(node, struct shipped_partition, by_id) : NULL;
}

static struct shipped_partition *enter_shipped(struct shipping *shipping, struct partition_id id)
{
    struct shipped_partition *shipped = find_shipped(shipping, id);
    if (!shipped) {
        shipped = NEW(struct shipped_partition);
        shipped->id = (struct partition_id){id.hub, .index = id.index};
        map_add(&shipping->partitions, &shipped->by_id, KEY_OF(shipped->id));
    }
    return shipped;
}

void shipping_begin(struct shipping *shipping, const struct subscription *subscription)
{
    shipping->cursor = subscription->cursor;
    shipping->copy = subscription->wants_copy ? COPY_WANTED : COPY_NONE;
    for (size_t i = 0; i < subscription->partitions.count; i++) {
        const struct listed_partition *held = &subscription->partitions.items[i];
        struct shipped_partition *shipped = enter_shipped(shipping, held->id);
        shipped->end = held->lineage.end;
        buffer_set(&shipped->stints, held->lineage.stints);
    }
    buffer_set(&shipping->marks, subscription->marks);
}

void shipping_free(struct shipping *shipping)
{
    for (struct map_node *node; (node = map_first(&shipping->partitions));) {
        struct shipped_partition *shipped = CONTAINER_OF(node, struct shipped_partition, by_id);
        map_remove(&shipping->partitions, node);
        buffer_free(&shipped->stints);
        free(shipped);
    }
    buffer_free(&shipping->walk.last_key);
    buffer_free(&shipping->part.items);
    buffer_free(&shipping->part.changes);
    buffer_free(&shipping->marks);
    buffer_free(&shipping->scratch);
}

/* The transcript */

static void empty_part(struct transcript_part *part)
{
    buffer_reset(&part->items, KEPT_MEMORY);
    buffer_reset(&part->changes, KEPT_MEMORY);
}

static void send_replay(struct shipping *shipping, enum replay_action action, uint64_t after)
{
    struct replay_op replay = {.action = action,
                               .after = after,
                               .through = shipping->cursor,
                               .items = buffer_slice(&shipping->part.items),
                               .changes = buffer_slice(&shipping->part.changes)};
    struct courier frame = outlet_begin(shipping->outlet, FRAME_REPLAY);
    carry_replay(&frame, &replay);
    outlet_send_to_be_stored(shipping->outlet);
    empty_part(&shipping->part);
}

static enum rc advance_copy(struct shipping *shipping, const struct pair_op *described,
                            struct err *err)
{
    if (shipping->copy == COPY_WALKED) {
        shipping->whole_at = described->position;
        shipping->copy = COPY_CATCHING_UP;
    }
    if (shipping->copy == COPY_WANTED) {
        shipping->cursor = (struct transcript_cursor){described->position, described->arrivals};
        buffer_free(&shipping->walk.last_key);
        shipping->walk = (struct transcript_walk){0};
        shipping->copy = COPY_WALKING;
        send_replay(shipping, REPLAY_BEGIN_DRAFT, 0);
    }
    if (shipping->copy == COPY_WALKING) {
        TRY(transcript_walk_on(shipping->side->space->broker, described, &shipping->walk,
                               BYTES_PER_ROUND, &shipping->part.items, err));
        shipping->copy = shipping->walk.has_ended ? COPY_WALKED : COPY_WALKING;
        send_replay(shipping, REPLAY_INTO_DRAFT, 0);
    }
    return RC_OK;
}

/* They go on during a copy, which could otherwise outlast the transcript. */
static enum rc send_changes(struct shipping *shipping, const struct pair_op *described,
                            struct err *err)
{
    uint64_t after = shipping->cursor.position;
    enum rc rc = transcript_read(shipping->side->space->broker, described, &shipping->cursor,
                                 BYTES_PER_ROUND, &shipping->part, err);
    if (rc == RC_NOT_FOUND) {
        shipping->copy = COPY_WANTED;
        empty_part(&shipping->part);
        return RC_OK;
    }
    if (rc == RC_OK) {
        send_replay(shipping, shipping->copy == COPY_NONE ? REPLAY_CHANGES : REPLAY_INTO_DRAFT,
                    after);
    }
    return rc;
}

enum rc ship_transcript(struct shipping *shipping, const struct pair_op *described,
                        bool *is_complete, struct err *err)
{
    TRY(advance_copy(shipping, described, err));
    if (shipping->cursor.position < described->position) {
        TRY(send_changes(shipping, described, err));
    }
    if (shipping->copy == COPY_CATCHING_UP && shipping->cursor.position >= shipping->whole_at) {
        shipping->copy = COPY_NONE;
        send_replay(shipping, REPLAY_END_DRAFT, 0);
    }
    *is_complete = shipping->copy == COPY_NONE && shipping->cursor.position == described->position;
    return RC_OK;
}

/* Events */

static bool lacks_some(const struct shipped_partition *shipped,
                       const struct listed_partition *partition)
{
    uint64_t end = partition->lineage.end;
    return end > 0 &&
           (!shipped || shipped->end < end || shipped->ledger_version != partition->ledger_version);
}

/* The stints are read after each load of the partition, whose store may have gone back in time. */
static enum rc check_descent(const struct shipped_partition *shipped,
                             const struct partition_piece *piece, struct err *err)
{
    struct lineage held = {buffer_slice(&shipped->stints), shipped->end};
    if (piece->stints.ptr &&
        lineage_shared(held, (struct lineage){piece->stints, piece->through}) != shipped->end) {
        return err_set(err, RC_PRECONDITION, "a partition has lost events that were shipped");
    }
    return RC_OK;
}

static enum rc add_piece(struct shipping *shipping, const struct listed_partition *partition,
                         struct courier *frame, struct err *err)
{
    struct shipped_partition *shipped = enter_shipped(shipping, partition->id);
    struct piece_request request = {partition, shipped->end, BYTES_PER_PIECE,
                                    shipped->ledger_version != partition->ledger_version};
    struct arena arena = {0};
    struct partition_piece piece;
    enum rc rc = streams_read_piece(shipping->side->space->streams, request, &arena, &piece, err);
    if (rc == RC_OK) {
        rc = check_descent(shipped, &piece, err);
    }
    if (rc == RC_OK) {
        carry_piece(frame, &piece);
        shipped->end = piece.through;
        shipped->ledger_version =
            piece.ledger.ptr ? partition->ledger_version : shipped->ledger_version;
    }
    if (rc == RC_OK && piece.stints.ptr) {
        buffer_set(&shipped->stints, piece.stints);
    }
    arena_free(&arena);
    return rc == RC_NOT_FOUND ? RC_OK : rc;
}

enum rc ship_events(struct shipping *shipping, const struct partition_list *list, bool *is_complete,
                    struct err *err)
{
    struct courier frame = outlet_begin(shipping->outlet, FRAME_PIECES);
    size_t first = shipping->next_partition;
    size_t pieces = 0;
    *is_complete = true;
    for (size_t i = 0; i < list->count; i++) {
        const struct listed_partition *partition = &list->items[(first + i) % list->count];
        bool has_room = pieces < PIECES_PER_ROUND && frame.out->len < BYTES_PER_ROUND;
        if (has_room && lacks_some(find_shipped(shipping, partition->id), partition)) {
            TRY(add_piece(shipping, partition, &frame, err));
            shipping->next_partition = (first + i + 1) % list->count;
            pieces++;
        }
        *is_complete &= !lacks_some(find_shipped(shipping, partition->id), partition);
    }
    if (pieces > 0) {
        outlet_send_to_be_stored(shipping->outlet);
    }
    return RC_OK;
}

uint64_t events_shipped(const struct shipping *shipping, const struct partition_list *list)
{
    uint64_t count = 0;
    for (size_t i = 0; i < list->count; i++) {
        const struct shipped_partition *shipped = find_shipped(shipping, list->items[i].id);
        count += shipped ? without_gaps(min_u64(shipped->end, list->items[i].lineage.end)) : 0;
    }
    return count;
}

/* Checkpoints */

enum rc ship_checkpoints(struct shipping *shipping, bool is_urgent, struct err *err)
{
    const struct side *side = shipping->side;
    uint64_t began_ms = clock_steady_ms();
    if (began_ms < shipping->marks_due_ms && !is_urgent) {
        return RC_OK;
    }
    uint64_t blobs_version = 0;
    uint64_t hubs_version = broker_access_version(side->space->broker);
    TRY(checkpoints_version(side->checkpoints, &blobs_version, err));
    if (blobs_version == shipping->blobs_version && hubs_version == shipping->hubs_version) {
        return RC_OK;
    }
    struct buffer *marks = &shipping->scratch;
    TRY(own_marks_collect(side_marks(side), marks, err));
    struct buffer *changes = outlet_begin(shipping->outlet, FRAME_MARKS).out;
    size_t empty_len = changes->len;
    mark_sets_compare(buffer_slice(&shipping->marks), buffer_slice(marks), changes);
    if (changes->len > empty_len) {
        outlet_send_to_be_stored(shipping->outlet);
    }
    buffer_set(&shipping->marks, buffer_slice(marks));
    marks->len = 0;
    shipping->blobs_version = blobs_version;
    shipping->hubs_version = hubs_version;
    shipping->marks_due_ms =
        began_ms + max_u64(MARKS_INTERVAL_MS, REST_FACTOR * (clock_steady_ms() - began_ms));
    return RC_OK;
}
