#include "broker/entries.h"

#include "broker/bodies.h"
#include "broker/entity.h"
#include "broker/lane.h"
#include "broker/session.h"
#include "message/edits.h"

struct short_key shelf_key(const struct broker *broker, uint64_t entity, enum subqueue subqueue,
                           enum message_state state, uint64_t sequence)
{
    struct short_key key = part_prefix(broker, entity, PART_MESSAGE);
    key_add(&key, subqueue, 1);
    key_add(&key, state, 1);
    key_add(&key, sequence, sizeof sequence);
    return key;
}

struct slice entry_key(const struct lane *lane, struct turn *turn, enum message_state state,
                       uint64_t sequence)
{
    const struct entity *entity = lane->entity;
    if (!lane->session) {
        struct short_key key =
            shelf_key(entity->broker, entity->number, lane->subqueue, state, sequence);
        return arena_copy(&turn->arena, key_slice(&key));
    }
    struct short_key end = {0};
    key_add(&end, state, 1);
    key_add(&end, sequence, sizeof sequence);
    struct short_key start = part_prefix(entity->broker, entity->number, PART_SESSION_MESSAGE);
    key_add(&start, lane->session->id.len, sizeof(uint16_t));
    return key_join(&turn->arena, named_key(turn, start, lane->session->id), key_slice(&end));
}

static void entry_put(struct buffer *out, const struct entry *entry)
{
    put_varint(out, entry->sequence);
    put_varint(out, entry->enqueue_sequence);
    put_varint(out, entry->subqueue);
    put_varint(out, entry->state);
    put_varint(out, entry->enqueued_ms);
    put_varint_or_never(out, entry->expires_ms);
    put_varint_or_never(out, entry->timer_ms);
    put_varint(out, entry->deliveries);
    put_varint(out, entry->body);
    put_varint(out, entry->size);
    put_varint(out, entry->shares_body);
    put_varint(out, entry->hops);
    put_varint(out, entry->bound_for);
    put_varint(out, entry->resubmissions);
    put_varint(out, entry->born);
    put_sized(out, entry->edits);
    put_optional(out, entry->session);
    put_optional(out, entry->dead_letter_source);
}

bool entry_parse(struct slice record, struct entry *out)
{
    struct reader reader = {.rest = record};
    out->sequence = take_varint(&reader);
    out->enqueue_sequence = take_varint(&reader);
    out->subqueue = (enum subqueue)take_below(&reader, SUBQUEUES);
    out->state = (enum message_state)take_below(&reader, MESSAGE_STATES);
    out->enqueued_ms = take_varint(&reader);
    out->expires_ms = take_varint_or_never(&reader);
    out->timer_ms = take_varint_or_never(&reader);
    out->deliveries = take_varint(&reader);
    out->body = take_varint(&reader);
    out->size = take_varint(&reader);
    out->shares_body = take_varint(&reader) != 0;
    out->hops = take_varint(&reader);
    out->bound_for = take_varint(&reader);
    out->resubmissions = take_varint(&reader);
    out->born = take_varint(&reader);
    out->edits = take_sized(&reader);
    out->session = take_optional(&reader);
    out->dead_letter_source = take_optional(&reader);
    return !reader.failed;
}

bool entry_decode(struct turn *turn, struct slice record, struct entry *out)
{
    bool is_sound = entry_parse(record, out);
    if (!is_sound) {
        struct err err;
        turn_corrupt(turn, "a message", &err);
    }
    return is_sound;
}

bool entry_get(const struct lane *lane, struct turn *turn, enum message_state state,
               uint64_t sequence, struct entry *out)
{
    struct slice record = record_get(turn, entry_key(lane, turn, state, sequence));
    return record.ptr && entry_decode(turn, record, out);
}

struct rows entries_read(const struct lane *lane, struct turn *turn, enum message_state state,
                         uint64_t from_sequence, size_t max_count, enum view view)
{
    uint64_t first = max_u64(from_sequence, lane->shelves[state].head);
    if (first == NEVER) {
        return (struct rows){0};
    }
    return rows_read(turn, span_from_numbered(&turn->arena, entry_key(lane, turn, state, first)),
                     max_count, view);
}

size_t entry_text_size(const struct entry *entry)
{
    return entry->edits.len + entry->session.len + entry->dead_letter_source.len;
}

static struct slice copy_text(struct slice text, char **room)
{
    if (text.len == 0) {
        return text.ptr ? SLICE("") : text;
    }
    struct slice copy = slice_of(memcpy(*room, text.ptr, text.len), text.len);
    *room += text.len;
    return copy;
}

struct entry entry_copy(const struct entry *entry, char *room)
{
    struct entry copy = *entry;
    copy.edits = copy_text(entry->edits, &room);
    copy.session = copy_text(entry->session, &room);
    copy.dead_letter_source = copy_text(entry->dead_letter_source, &room);
    return copy;
}

struct entry entry_in_arena(const struct entry *entry, struct arena *arena)
{
    return entry_copy(entry, arena_alloc(arena, entry_text_size(entry)));
}

struct lane *entry_lane(struct entity *entity, struct turn *turn, const struct entry *entry)
{
    struct lane *lane = &entity->lanes[entry->subqueue];
    if (lane_needs_session(lane) && entry->state != MESSAGE_SCHEDULED) {
        return &session_get(entity, turn, entry->session)->lane;
    }
    return lane;
}

/* Acts on the subqueue's lane, and on the session's if it has a copy. */
static void in_each_lane(struct entity *entity, struct turn *turn, const struct entry *entry,
                         void (*act)(struct lane *, struct turn *, const struct entry *))
{
    struct lane *received_through = entry_lane(entity, turn, entry);
    act(&entity->lanes[entry->subqueue], turn, entry);
    if (received_through->session) {
        act(received_through, turn, entry);
        received_through->session->changed = true;
    }
    entity_touch(entity, true);
}

static void store_in(struct lane *lane, struct turn *turn, const struct entry *entry)
{
    entry_put(&lane->entity->broker->record, entry);
    record_store(turn, entry_key(lane, turn, entry->state, entry->sequence));
}

static void insert_in(struct lane *lane, struct turn *turn, const struct entry *entry)
{
    store_in(lane, turn, entry);
    lane_count_in(lane, entry);
}

static void remove_from(struct lane *lane, struct turn *turn, const struct entry *entry)
{
    record_delete(turn, entry_key(lane, turn, entry->state, entry->sequence));
    lane_count_out(lane, entry);
}

struct slice timer_key(const struct entity *entity, struct turn *turn, uint64_t due_ms,
                       uint64_t sequence)
{
    struct short_key prefix = part_prefix(entity->broker, entity->number, PART_TIMER);
    key_add(&prefix, due_ms, sizeof due_ms);
    return numbered_key(turn, prefix, sequence);
}

/* Messages that expire in the order they came are found at the head of their lane, at no cost in
 * writes. Only the others need a timer. */
static uint64_t plan_expiry(struct entity *entity, const struct entry *entry)
{
    if (entry->subqueue != SUBQUEUE_ACTIVE || entry->state != MESSAGE_READY) {
        return NEVER;
    }
    if (entity->lanes[SUBQUEUE_ACTIVE].shelves[MESSAGE_READY].count == 0) {
        entity->latest_expiry_ms = 0;
    }
    bool is_newest = entry->sequence + 1 == entity->next_sequence;
    bool is_in_order = is_newest && entry->expires_ms >= entity->latest_expiry_ms;
    entity->latest_expiry_ms = max_u64(entity->latest_expiry_ms, entry->expires_ms);
    if (entity->settings.requires_session || !is_in_order) {
        return entry->expires_ms;
    }
    entity->expiry_check_ms = min_u64(entity->expiry_check_ms, entry->expires_ms);
    return NEVER;
}

void entry_insert(struct entity *entity, struct turn *turn, struct entry *entry)
{
    if (entry->state != MESSAGE_SCHEDULED) {
        entry->timer_ms = plan_expiry(entity, entry);
    }
    if (entry->timer_ms != NEVER) {
        buffer_byte(&entity->broker->record, entry->state);
        record_store(turn, timer_key(entity, turn, entry->timer_ms, entry->sequence));
        entity->new_timer_ms = min_u64(entity->new_timer_ms, entry->timer_ms);
    }
    in_each_lane(entity, turn, entry, insert_in);
}

void entry_store(struct entity *entity, struct turn *turn, const struct entry *entry)
{
    in_each_lane(entity, turn, entry, store_in);
}

void entry_remove(struct entity *entity, struct turn *turn, const struct entry *entry)
{
    struct held_message *held = message_held(entity, entry->sequence);
    if (held) {
        message_forget(held);
    }
    if (entry->timer_ms != NEVER) {
        record_delete(turn, timer_key(entity, turn, entry->timer_ms, entry->sequence));
    }
    in_each_lane(entity, turn, entry, remove_from);
}

void entry_destroy(struct entity *entity, struct turn *turn, const struct entry *entry)
{
    entry_remove(entity, turn, entry);
    body_release(owner_of(entity), turn, entry);
}

void entry_move(struct entity *entity, struct turn *turn, struct entry *entry,
                enum subqueue subqueue, enum message_state state)
{
    entry_remove(entity, turn, entry);
    entry->subqueue = subqueue;
    entry->state = state;
    entry_insert(entity, turn, entry);
}

void entry_edit(struct entry *entry, struct turn *turn, struct slice edits)
{
    if (edits.len > 0) {
        struct buffer merged = {0};
        edits_merge(&merged, entry->edits, edits);
        entry->edits = arena_copy(&turn->arena, buffer_slice(&merged));
        buffer_free(&merged);
    }
}

void entry_give_reason(struct entry *entry, struct turn *turn, const char *reason,
                       const char *description)
{
    struct buffer edits = {0};
    edits_set_cause(&edits, slice_from(reason), slice_from(description));
    entry_edit(entry, turn, buffer_slice(&edits));
    buffer_free(&edits);
}

void entry_dead_letter(struct entity *entity, struct turn *turn, struct entry *entry)
{
    bool is_active = entry->subqueue == SUBQUEUE_ACTIVE;
    entity->traffic.dead_lettered += is_active;
    entry_move(entity, turn, entry,
               is_active ? SUBQUEUE_DEAD_LETTERS : SUBQUEUE_TRANSFER_DEAD_LETTERS, MESSAGE_READY);
}

bool entry_has_expired(const struct entry *entry, const struct turn *turn)
{
    return entry->subqueue == SUBQUEUE_ACTIVE && entry->expires_ms <= turn->now_ms;
}

void entry_expire(struct entity *entity, struct turn *turn, struct entry *entry)
{
    if (entity->settings.dead_letters_expired) {
        entry_give_reason(entry, turn, "TTLExpiredException",
                          "The message expired and was dead lettered.");
        entry_dead_letter(entity, turn, entry);
    } else {
        entry_destroy(entity, turn, entry);
    }
}
