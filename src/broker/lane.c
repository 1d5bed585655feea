#include "broker/lane.h"

#include "base/random.h"
#include "broker/entity.h"
#include "broker/entries.h"

/* Each may have left a tombstone. */
enum {
    MAX_PASSED_NUMBERS = 65536
};

void lane_init(struct lane *lane, struct entity *entity, enum subqueue subqueue)
{
    *lane = (struct lane){.entity = entity, .subqueue = subqueue, .cursor = NEVER};
    for (enum message_state state = 0; state < MESSAGE_STATES; state++) {
        lane->shelves[state].head = NEVER;
    }
}

void lane_free(struct lane *lane)
{
    for (struct heap_node *node; (node = heap_lowest(&lane->held));) {
        message_forget(CONTAINER_OF(node, struct held_message, in_lane));
    }
    if (lane->stirred) {
        list_remove(&lane->entity->broker->stirred, &lane->stirred_node);
    }
    heap_free(&lane->held);
    heap_free(&lane->available);
    buffer_free(&lane->fresh);
}

void lane_put(struct buffer *out, const struct lane *lane)
{
    for (enum message_state state = 0; state < MESSAGE_STATES; state++) {
        put_varint(out, lane->shelves[state].count);
        put_varint_or_never(out, lane->shelves[state].head);
    }
}

void lane_take(struct reader *reader, struct lane *lane)
{
    for (enum message_state state = 0; state < MESSAGE_STATES; state++) {
        lane->shelves[state].count = take_varint(reader);
        lane->shelves[state].head = take_varint_or_never(reader);
    }
    lane->cursor = lane->shelves[MESSAGE_READY].head;
}

/* An empty shelf may yet get a message from one of the others. */
struct extent lane_extent(const struct lane *lane)
{
    struct extent extent = {.end = lane->entity->next_sequence};
    uint64_t lowest = NEVER;
    for (enum message_state state = 0; state < MESSAGE_STATES; state++) {
        lowest = min_u64(lowest, lane->shelves[state].head);
        extent.count += lane->shelves[state].count;
    }
    for (enum message_state state = 0; state < MESSAGE_STATES; state++) {
        uint64_t head = lane->shelves[state].head;
        extent.heads[state] = head == NEVER ? lowest : head;
    }
    return extent;
}

enum rc lane_find(const struct broker *broker, struct source source, struct lane **out,
                  struct err *err)
{
    struct entity *entity = NULL;
    TRY(entity_numbered(broker, source.entity, &entity, err));
    *out = &entity->lanes[source.subqueue];
    if (source.session_lock == 0) {
        return RC_OK;
    }
    struct map_node *node = map_find(&broker->sessions_by_lock, KEY_OF(source.session_lock));
    if (!node || CONTAINER_OF(node, struct session, by_lock)->lane.entity != entity) {
        return err_set(err, RC_SESSION_LOST, "the session's lock has expired or been released");
    }
    *out = &CONTAINER_OF(node, struct session, by_lock)->lane;
    return RC_OK;
}

struct slice lane_forward_target(const struct lane *lane)
{
    const struct entity_settings *settings = &lane->entity->settings;
    if (lane->subqueue == SUBQUEUE_ACTIVE) {
        return settings->forward_to;
    }
    return lane->subqueue == SUBQUEUE_DEAD_LETTERS ? settings->forward_dead_letters_to : SLICE_NONE;
}

bool lane_needs_session(const struct lane *lane)
{
    return lane->entity->settings.requires_session && lane->subqueue == SUBQUEUE_ACTIVE &&
           !lane->session;
}

enum rc lane_check_receivable(const struct lane *lane, bool wants_session, struct err *err)
{
    const struct entity *entity = lane->entity;
    struct slice target = lane_forward_target(lane);
    if (entity->kind == ENTITY_TOPIC) {
        return err_set(err, RC_FORBIDDEN, "'%s' is a topic; receive from one of its subscriptions",
                       entity->path);
    }
    if (entity->kind == ENTITY_HUB ||
        (entity->kind == ENTITY_CONSUMER_GROUP && lane->subqueue != SUBQUEUE_DEAD_LETTERS)) {
        return err_set(err, RC_FORBIDDEN,
                       "'%s' is a %s; read a partition, or a consumer group's dead letters",
                       entity->path, entity_kind_name(entity->kind));
    }
    TRY(entity_check_readable(entity, err));
    if (target.len > 0) {
        return err_set(err, RC_FORBIDDEN,
                       "'%s' forwards these messages to '%.*s', and so takes no receivers",
                       entity->path, SLICE_ARG(target));
    }
    if (lane_needs_session(lane) && !wants_session) {
        return err_set(err, RC_FORBIDDEN, "'%s' requires sessions; use a session receiver",
                       entity->path);
    }
    if (!lane_needs_session(lane) && wants_session) {
        return err_set(err, RC_FORBIDDEN, "'%s' has no sessions%s; use a plain receiver",
                       entity->path, lane->subqueue == SUBQUEUE_ACTIVE ? "" : " for dead letters");
    }
    return RC_OK;
}

void lane_stir(struct lane *lane)
{
    if (!lane->stirred && (lane->waiting.count > 0 || lane_forward_target(lane).len > 0)) {
        lane->stirred = true;
        list_append(&lane->entity->broker->stirred, &lane->stirred_node);
    }
}

void lane_count_in(struct lane *lane, const struct entry *entry)
{
    struct shelf *shelf = &lane->shelves[entry->state];
    shelf->count++;
    shelf->head = min_u64(shelf->head, entry->sequence);
    if (entry->state == MESSAGE_READY) {
        buffer_append(&lane->fresh, KEY_OF(entry->sequence));
        lane_stir(lane);
    }
}

void lane_count_out(struct lane *lane, const struct entry *entry)
{
    lane->shelves[entry->state].count--;
    if (lane->waiting.count > 0 && lane->shelves[MESSAGE_READY].count > 0) {
        lane_stir(lane); /* They may have been waiting for fewer locks. */
    }
}

void lane_finish_waiting(struct lane *lane, struct turn *turn, struct waiting_op *waiting)
{
    list_remove(&lane->waiting, &waiting->op.task.node);
    turn_finish(turn, &waiting->op);
    entity_access(lane->entity, turn);
}

void lane_fail_waiting(struct lane *lane, struct turn *turn, const struct err *cause)
{
    LIST_EACH (node, &lane->waiting) {
        waiting_at(node)->op.err = *cause;
        lane_finish_waiting(lane, turn, waiting_at(node));
    }
}

static bool has_fresh(const struct lane *lane)
{
    return lane->fresh_taken < lane->fresh.len;
}

static uint64_t take_fresh(struct lane *lane)
{
    uint64_t sequence = 0;
    memcpy(&sequence, lane->fresh.data + lane->fresh_taken, sizeof sequence);
    lane->fresh_taken += sizeof sequence;
    return sequence;
}

void lane_seal(struct lane *lane)
{
    /* A dead letter keeps its number, so this may move the cursor back over held messages. */
    while (has_fresh(lane)) {
        lane->cursor = min_u64(lane->cursor, take_fresh(lane));
    }
    buffer_free(&lane->fresh);
    lane->fresh_taken = 0;

    struct shelf *ready = &lane->shelves[MESSAGE_READY];
    const struct heap_node *first_held = heap_lowest(&lane->held);
    lane->cursor = ready->count > 0 ? lane->cursor : NEVER;
    ready->head = max_u64(ready->head, min_u64(lane->cursor, first_held ? first_held->key : NEVER));
    for (enum message_state state = 0; state < MESSAGE_STATES; state++) {
        if (lane->shelves[state].count == 0) {
            lane->shelves[state].head = NEVER;
        }
    }
}

static void hold_unless_held(struct lane *lane, struct turn *turn, struct slice record)
{
    struct entry entry;
    if (entry_decode(turn, record, &entry) && !message_held(lane->entity, entry.sequence)) {
        message_hold(lane, &entry);
    }
}

static void read_committed(struct lane *lane, struct turn *turn, size_t wanted)
{
    struct rows rows = entries_read(lane, turn, MESSAGE_READY, lane->cursor, wanted, VIEW_CURRENT);
    for (size_t i = 0; i < rows.count; i++) {
        hold_unless_held(lane, turn, rows.items[i].value);
    }
    lane->cursor = rows.more ? key_last_number(rows.items[rows.count - 1].key) + 1 : NEVER;
}

static void read_fresh(struct lane *lane, struct turn *turn)
{
    struct slice record = record_get(turn, entry_key(lane, turn, MESSAGE_READY, take_fresh(lane)));
    if (record.ptr) {
        hold_unless_held(lane, turn, record);
    }
}

/* A message that was put back is held at once, even where earlier ones have yet to be read. */
static bool first_may_be_unread(const struct lane *lane)
{
    const struct heap_node *first = heap_lowest(&lane->available);
    return lane->cursor < (first ? first->key : NEVER);
}

struct held_message *lane_first(struct lane *lane, struct turn *turn, size_t wanted)
{
    for (size_t rows = wanted; first_may_be_unread(lane); rows *= 2) {
        rows = min_u64(rows, lane->shelves[MESSAGE_READY].count + 1);
        read_committed(lane, turn, rows);
    }
    while (lane->available.count == 0 && has_fresh(lane)) {
        read_fresh(lane, turn);
    }
    struct heap_node *first = heap_lowest(&lane->available);
    return first ? CONTAINER_OF(first, struct held_message, heap_node) : NULL;
}

void lane_pass_removed(struct lane *lane, struct turn *turn, uint64_t end)
{
    if (lane->cursor >= end || end - lane->cursor > MAX_PASSED_NUMBERS) {
        return;
    }
    struct key_span span = {entry_key(lane, turn, MESSAGE_READY, lane->cursor),
                            entry_key(lane, turn, MESSAGE_READY, end)};
    struct rows rows = rows_read(turn, span, 1, VIEW_CURRENT);
    lane->cursor = rows.count > 0 ? key_last_number(rows.items[0].key) : end;
}

bool lane_may_have_more(const struct lane *lane)
{
    return lane->available.count > 0 || lane->cursor != NEVER || has_fresh(lane);
}

struct held_message *message_hold(struct lane *lane, const struct entry *entry)
{
    struct held_message *message = mem_zeroed(1, sizeof *message + entry_text_size(entry));
    message->lane = lane;
    message->entry = entry_copy(entry, message->text);
    map_add(&lane->entity->held, &message->by_sequence, KEY_OF(message->entry.sequence));
    heap_set(&lane->held, &message->in_lane, entry->sequence);
    heap_set(&lane->available, &message->heap_node, entry->sequence);
    return message;
}

struct held_message *message_held(const struct entity *entity, uint64_t sequence)
{
    struct map_node *node = map_find(&entity->held, KEY_OF(sequence));
    return node ? CONTAINER_OF(node, struct held_message, by_sequence) : NULL;
}

uint64_t message_renew(struct held_message *message, const struct turn *turn)
{
    const struct lane *lane = message->lane;
    if (lane->session) {
        return lane->session->lock_expiry.key;
    }
    uint64_t until_ms = turn->now_ms + lane->entity->settings.lock_ms;
    heap_set(&lane->entity->broker->lock_expiries, &message->heap_node, until_ms);
    return until_ms;
}

uint64_t message_lock(struct held_message *message, const struct turn *turn)
{
    heap_remove(&message->lane->available, &message->heap_node);
    message->locked = true;
    random_fill(&message->secret, sizeof message->secret);
    return message_renew(message, turn);
}

struct lock_token message_token(const struct held_message *message)
{
    struct lock_token token;
    binary_store(token.bytes, message->secret, sizeof(uint64_t));
    binary_store(token.bytes + sizeof(uint64_t), message->entry.sequence, sizeof(uint64_t));
    return token;
}

struct held_message *message_locked_by(const struct lane *lane, const struct lock_token *token)
{
    uint64_t secret = binary_load(token->bytes, sizeof secret);
    uint64_t sequence = binary_load(token->bytes + sizeof secret, sizeof sequence);
    struct held_message *message = message_held(lane->entity, sequence);
    bool matches = message && message->locked && message->secret == secret && message->lane == lane;
    return matches ? message : NULL;
}

void message_forget(struct held_message *message)
{
    struct lane *lane = message->lane;
    heap_remove(message->locked ? &lane->entity->broker->lock_expiries : &lane->available,
                &message->heap_node);
    heap_remove(&lane->held, &message->in_lane);
    map_remove(&lane->entity->held, &message->by_sequence);
    free(message);
}

struct entry message_take(struct held_message *message, struct turn *turn)
{
    struct entry entry = entry_in_arena(&message->entry, &turn->arena);
    message_forget(message);
    return entry;
}
